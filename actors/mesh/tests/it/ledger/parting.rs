//! Mail for a host that goes out of the mesh.

use mesh::{Amendment, Caller, DeliveryState, Ledger};

use super::hosts::with_hall;
use super::network::Net;

#[test]
fn leaving_keeps_what_has_no_outcome_and_says_that_it_may_yet_arrive() {
    let mut net = Net::joined(2, 1);
    let stored = [(0, "cy@b"), (1, "cy@a")]
        .map(|(host, to)| net.rig(host).send("bob", to, "stored").unwrap().id);
    net.settle();
    let lost = net.rig(1).send("bob", "cy@a", "lost").unwrap().id;
    net.on(1, Ledger::poll_outbox).unwrap();
    net.rig(1).ledger.take_news();
    let held = net.rig(1).send("bob", "cy@a", "held").unwrap().id;
    (0..4).for_each(|_| net.step(1));
    assert_eq!(net.ledger(0).queue_for("b").unwrap().held, 1);

    let leave = Amendment::Leave(net.nodes[1].member.admission);
    net.on(0, |it, now| it.amend(leave, now)).unwrap();
    net.on(1, Ledger::go_alone).unwrap();
    for host in [0, 1] {
        assert_eq!(net.rig(host).deliver("cy"), ["stored"]);
    }
    let [from_a, from_b] = stored;
    for (host, ids) in [(0, vec![from_a]), (1, vec![from_b, lost, held])] {
        let bounces = net.rig(host).deliver("bob");
        assert_eq!(bounces.len(), ids.len());
        for (bounce, id) in bounces.iter().zip(&ids) {
            assert!(bounce.contains(&id.to_string()) && bounce.contains("may yet deliver"));
            assert_eq!(net.rig(host).state(id), Some(DeliveryState::Dead));
        }
    }
}

#[test]
fn a_revoked_hosts_mail_bounces_and_the_events_that_it_alone_had_go_to_the_operator() {
    let mut net = with_hall(2);
    let stored = net.rig(0).send("bob", "cy@b", "stored").unwrap().id;
    let events =
        [("e1", "bob@b"), ("e2", "cy@b")].map(|(key, to)| net.rig(0).queued(key, to, true));
    net.rig(0).queued("e3", "#hall", true);
    net.settle();
    assert_eq!(net.rig(0).state(&events[0]), Some(DeliveryState::Delivered));

    net.revoke(0, 1);
    assert_eq!(net.rig(0).state(&stored), Some(DeliveryState::Dead));
    let waiting = net.rig(0).waiting("operator").into_iter();
    assert_eq!(Vec::from_iter(waiting.map(|it| it.envelope.id)), events);
    for id in &events {
        assert_eq!(net.rig(0).state(id), Some(DeliveryState::Dead));
        net.on(0, |it, now| it.mark_handled(&Caller::operator(), id, now))
            .unwrap();
    }
    net.rig(0).pass_minutes(40 * super::DAY);
    assert_eq!(events.map(|id| net.rig(0).state(&id)), [None; 2]);
}
