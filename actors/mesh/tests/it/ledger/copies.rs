//! Bringing a member up to date, a page at a time.

use mesh::{Amendment, Caller, Ledger};

use super::hosts::{claim, with_hall};
use super::network::Net;

const POSTS: usize = 1500;

fn post_history(net: &mut Net) {
    for n in 0..POSTS {
        let body = format!("{n:2000}");
        net.rig(0).send("ann", "#general", &body).unwrap();
    }
}

fn newest(net: &Net, host: usize) -> Vec<(i64, String)> {
    let page = net
        .ledger(host)
        .read_room(&Caller::operator(), "general", None, 500, net.now);
    let posts = page.unwrap().posts.into_iter();
    posts.map(|post| (post.seq, post.content.body)).collect()
}

#[test]
fn a_joiners_copy_is_queued_and_taken_in_by_pages_through_restarts_and_new_posts() {
    let mut net = Net::apart(2, 1);
    post_history(&mut net);
    net.join(1, 0);
    let (mut steps, mut position) = (0, 0);
    while !net.ledger(1).membership().unwrap().is_current() {
        let queued = net.ledger(0).queue_for("b").unwrap().outbox;
        assert!(
            queued.get("log").is_none_or(|items| *items <= 20),
            "{queued:?}"
        );
        net.rig(0)
            .send("ann", "#general", &format!("meanwhile {steps}"))
            .unwrap();
        if steps % 3 == 2 {
            net.rig(steps % 2).ledger.restart().unwrap();
        }
        net.step(10);
        let before = std::mem::replace(&mut position, net.ledger(1).position().unwrap());
        assert!(position - before < POSTS as i64 * 2 / 3);
        steps += 1;
        assert!(steps < 500);
    }
    net.settle();
    assert!(newest(&net, 1) == newest(&net, 0));
    assert_eq!(net.ledger(1).position(), Ok((POSTS + steps) as i64));
}

#[test]
fn after_a_move_of_the_home_a_member_is_sent_only_what_it_lacks() {
    let mut net = with_hall(3);
    post_history(&mut net);
    net.settle();
    let before = net.bytes;
    net.nodes[2].side = 1;
    net.rig(0).send("ann", "#hall", "missed").unwrap();
    let heir = net.nodes[1].member.admission;
    net.on(0, |it, now| it.amend(Amendment::MoveHome(heir), now))
        .unwrap();
    net.part(&[0, 0, 1]);
    net.submit(0, "ann", claim("parser")).unwrap();
    net.part(&[0, 0, 1]);
    net.part(&[1, 0, 0]);
    assert_eq!(net.nodes[2].got, ["missed"]);
    net.on(2, Ledger::seize_home).unwrap();
    net.settle();
    assert!(net.bytes - before < 100_000, "{} bytes", net.bytes - before);
    for host in 0..3 {
        assert!(net.ledger(host).membership().unwrap().is_current());
        assert_eq!(net.ledger(host).claims().unwrap().len(), 1);
    }
}

#[test]
fn the_home_stays_until_its_heir_has_answered_with_the_whole_copy() {
    let mut net = Net::apart(2, 1);
    post_history(&mut net);
    net.join(1, 0);
    let heir = net.nodes[1].member.admission;
    net.on(0, |it, now| it.amend(Amendment::MoveHome(heir), now))
        .unwrap();
    net.has_hub = true;
    net.part(&[0, 1]);
    assert!(net.ledger(0).membership().unwrap().is_home());
    net.settle();
    assert!(net.ledger(1).membership().unwrap().is_home());
    assert_eq!(net.ledger(1).position(), Ok(POSTS as i64));
    assert!(newest(&net, 1) == newest(&net, 0));
}

#[test]
fn a_whole_copy_does_not_deliver_again_a_post_that_retention_has_just_taken() {
    let mut net = with_hall(3);
    net.rig(2).ledger.limits.retention_days = 30.try_into().unwrap();
    let id = net.rig(0).send("ann", "#hall", "once").unwrap().id;
    net.settle();
    net.part(&[0, 0, 1]);
    net.submit(0, "ann", claim("parts the logs")).unwrap();
    net.part(&[0, 0, 1]);
    net.step((7 * 24 * 60 + 1) * 60_000);
    net.on(1, Ledger::sweep).unwrap();
    assert!(net.ledger(1).record(&id).is_err());
    net.on(2, Ledger::seize_home).unwrap();
    net.settle();
    assert!(net.ledger(1).record(&id).is_ok());
    assert_eq!(net.nodes[1].got, ["once"]);
}
