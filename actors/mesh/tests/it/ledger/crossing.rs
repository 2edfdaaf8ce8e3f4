//! Connectors' events on other hosts, and mail that follows its fiber.

use std::collections::HashSet;

use mesh::{Address, DeliveryState, PostState};

use super::hosts::with_hall;
use super::network::{NAMES, Net};

const KEY: &str = "01ARZ3NDEKTSV4RRFFQ69G5FAV";

impl Net {
    fn find_fiber_on(&mut self, host: usize, owner: usize) {
        let to = Address::fiber(KEY, NAMES[owner]);
        self.on(host, |it, now| it.follow_fiber(KEY, &to, now))
            .unwrap();
    }

    fn fiber_mail(&self, host: usize) -> Vec<String> {
        let mailbox = Address::fiber(KEY, NAMES[host]).to_string();
        let waiting = self.ledger(host).waiting(&[mailbox], &HashSet::new(), 100);
        let waiting = waiting.unwrap().into_iter();
        waiting.map(|it| it.envelope.content.body).collect()
    }
}

#[test]
fn an_event_is_reminded_of_where_its_agent_is_and_its_reply_comes_back() {
    let mut net = Net::joined(2, 1);
    let id = net.rig(0).queued("e1", "bob@b", true);
    net.faults = 0.3;
    (0..10).for_each(|_| net.step(2000));
    net.settle();
    assert_eq!(net.nodes[1].got.len(), 1);
    assert_eq!(net.nodes[0].rig.state(&id), Some(DeliveryState::Delivered));
    net.step(6 * 60_000);
    net.step(1);
    assert_eq!(net.nodes[1].got.len(), 2);
    assert_eq!(net.ledger(0).counts().unwrap().queued, 0);

    net.rig(1).reply("bob", &id, "c1", "yes").unwrap();
    net.settle();
    assert_eq!(net.ledger(1).replies_to_post("chat"), Ok(Vec::new()));
    let reply = net.ledger(0).replies_to_post("chat").unwrap()[0]
        .reply
        .clone()
        .unwrap();
    assert_eq!(
        (&*reply.agent, &*reply.message, reply.state),
        ("bob@b", "yes", PostState::Pending)
    );
}

#[test]
fn a_rooms_event_reaches_every_host_and_has_one_reply() {
    let mut net = with_hall(3);
    let id = net.rig(0).queued("e1", "#hall", true);
    net.settle();
    assert!(net.nodes.iter().all(|node| node.got.len() == 1));
    net.nodes[2].side = 1;
    net.rig(2).reply("bob", &id, "c1", "late").unwrap();
    net.rig(1).reply("bob", &id, "c1", "first").unwrap();
    net.part(&[0, 0, 1]);
    net.settle();
    assert_eq!(net.ledger(0).replies_to_post("chat").unwrap().len(), 1);
    for host in 0..3 {
        let again = net.rig(host).reply("bob", &id, "c1", "again");
        assert_eq!(again, Ok((true, "first".to_owned())));
    }
    net.step(3_600_000);
    net.step(1);
    assert_eq!([0, 1, 2].map(|host| net.nodes[host].got.len()), [1, 1, 2]);
    assert!(net.nodes[2].got[1].contains("was not posted"));
}

#[test]
fn mail_follows_its_fiber_in_order_and_waits_in_one_place() {
    let mut net = Net::joined(3, 1);
    let to = format!("fiber:{KEY}@b");
    let ids = ["one", "two"].map(|body| net.rig(0).send("bob", &to, body).unwrap().id);
    net.rig(0).queued("e1", &to, false);
    net.settle();
    let mail = net.fiber_mail(1);
    assert_eq!(mail.len(), 3);
    assert_eq!(net.ledger(1).fibers_with_mail().unwrap(), [KEY]);
    for (from, to) in [(1, 2), (2, 0), (0, 1)] {
        net.find_fiber_on(from, to);
        net.faults = 0.3;
        (0..10).for_each(|_| net.step(2000));
        net.settle();
        let mut arrived = net.fiber_mail(to);
        arrived.sort_by_key(|body| *body == mail[2]);
        assert_eq!((net.fiber_mail(from), arrived), (Vec::new(), mail.clone()));
    }
    let n = net.ledger(1).record(&ids[0]).unwrap().n;
    net.on(1, |it, now| it.acknowledge(n, &[to], now)).unwrap();
    net.settle();
    assert_eq!(
        net.nodes[0].rig.state(&ids[0]),
        Some(DeliveryState::Delivered)
    );
}

#[test]
fn hosts_that_disagree_about_a_fiber_pass_its_mail_slowly_and_then_bounce_it() {
    let mut net = Net::joined(2, 1);
    net.rig(0)
        .send("bob", &format!("fiber:{KEY}@b"), "hot")
        .unwrap();
    let quarrel = |net: &mut Net, rounds, millis| {
        for _ in 0..rounds {
            net.find_fiber_on(0, 1);
            net.find_fiber_on(1, 0);
            net.step(millis);
        }
    };
    let before = net.packets;
    quarrel(&mut net, 200, 10);
    assert!(net.packets - before < 20);
    quarrel(&mut net, 1500, 301_000);
    assert!(matches!(&net.nodes[0].got[..], [bounce] if bounce.contains("disagree")));
}

#[test]
fn an_event_whose_host_stays_away_is_a_dead_letter_that_can_be_sent_again() {
    let mut net = Net::joined(2, 1);
    net.part(&[0, 1]);
    let id = net.rig(0).queued("e1", "bob@b", true);
    net.step(31 * 24 * 3_600_000);
    assert_eq!(net.nodes[0].rig.state(&id), Some(DeliveryState::Dead));
    net.on(0, |it, now| it.requeue(&id, now)).unwrap();
    net.settle();
    assert_eq!(net.nodes[1].got.len(), 1);
}

#[test]
fn a_clock_that_is_set_back_does_not_put_off_a_retry() {
    let mut net = Net::joined(2, 1);
    net.rig(0).send("bob", "cy@b", "lost once").unwrap();
    net.on(0, mesh::Ledger::poll_outbox).unwrap();
    net.rig(0).ledger.take_news();
    net.step(-20 * 60_000);
    (0..60).for_each(|_| net.step(1000));
    assert_eq!(net.rig(1).deliver("cy"), ["lost once"]);
}
