//! The protocol between hosts, one case at a time.

use mesh::keys::HostKey;
use mesh::ladder::Rung;
use mesh::{
    Caller, Code, Content, DeliveryState, Draft, HOP_LIMIT, Ledger, Leg, MessageId, Operation,
    Policy, Reach, Upload,
};

use super::network::Net;

const DAY: i64 = 24 * 3600 * 1000;

pub(super) fn claim(target: &str) -> Operation {
    let (target, scope) = (target.to_owned(), None);
    Operation::Claim { target, scope }
}

pub(super) fn with_hall(hosts: usize) -> Net {
    let (mut net, room) = (Net::joined(hosts, 1), || "hall".to_owned());
    net.submit(
        0,
        "ann",
        Operation::Create {
            room: room(),
            policy: Policy::Open,
        },
    )
    .unwrap();
    for host in 0..hosts {
        net.submit(host, "bob", Operation::Join { room: room() })
            .unwrap();
    }
    net.settle();
    net
}

#[test]
fn a_backlog_goes_in_few_parcels() {
    let mut net = Net::joined(2, 1);
    let bodies: Vec<_> = (0..3000).map(|n| n.to_string()).collect();
    for body in &bodies {
        net.rig(0).send("ann", "bob@b", body).unwrap();
    }
    net.settle();
    assert!(net.nodes[1].got == bodies);
    assert_eq!(net.ledger(0).counts().unwrap().queued, 0);
    assert!(net.packets < 80, "{} parcels", net.packets);
    assert_eq!(net.ledger(0).next_poll(), None);
}

#[test]
fn a_replay_is_counted_and_never_delivered_however_late_it_comes() {
    let mut net = Net::joined(2, 1);
    net.rig(0).send("ann", "bob@b", "once").unwrap();
    net.nodes[1].side = 1;
    (net.has_hub, net.nodes[0].side) = (true, 0);
    net.step(1);
    let copies = net.wire.clone();
    net.settle();
    let before = net.ledger(1).dropped().unwrap()["replayed"];
    // By then the message itself is past its retention.
    for days in [20, 20] {
        net.step(days * DAY);
        net.wire.extend(copies.clone());
        net.settle();
    }
    assert_eq!(net.nodes[1].got, ["once"]);
    net.rig(1).ledger.restart().unwrap();
    let dropped = net.ledger(1).dropped().unwrap();
    assert_eq!((dropped["replayed"] - before, dropped["expired"]), (1, 1));
}

#[test]
fn a_gap_holds_its_own_lane_until_it_expires_and_then_bounces() {
    let mut net = Net::joined(2, 1);
    net.rig(0).send("bob", "bob@b", "lost").unwrap();
    net.on(0, Ledger::poll_outbox).unwrap();
    net.rig(0).ledger.take_news();
    net.rig(0).send("bob", "bob@b", "held").unwrap();
    net.rig(0).send("ann", "bob@b", "another lane").unwrap();
    net.step(1);
    net.step(1);
    assert_eq!(net.ledger(1).queue_for("a").unwrap().held, 1);
    net.nodes[1].side = 1;
    net.step(29 * DAY);
    assert_eq!(net.nodes[1].got, ["another lane"]);
    net.step(2 * DAY);
    net.settle();
    assert_eq!(net.nodes[1].got, ["another lane", "held"]);
    assert!(
        matches!(&net.nodes[0].got[..], [bounce] if bounce.contains("expired")),
        "{:?}",
        net.nodes[0].got
    );
}

#[test]
fn a_message_that_dies_on_the_other_host_bounces_and_can_be_requeued() {
    let mut net = Net::joined(2, 1);
    let id = net.rig(0).send("bob", "cy@b", "late").unwrap().id;
    net.settle();
    assert_eq!(net.nodes[0].rig.state(&id), Some(DeliveryState::Queued));
    net.step(2 * DAY);
    net.settle();
    assert!(net.nodes[0].got[0].contains("cy@b was not delivered: expired"));
    net.on(0, |it, now| it.requeue(&id, now)).unwrap();
    net.settle();
    assert_eq!(net.rig(1).deliver("cy"), ["late"]);
    net.settle();
    assert_eq!(net.nodes[0].rig.state(&id), Some(DeliveryState::Delivered));
}

#[test]
fn a_missed_deadline_moves_down_and_the_doubt_survives_a_restart() {
    let mut net = Net::joined(2, 1);
    net.has_hub = true;
    net.step(1);
    let id = net.rig(0).send("ann", "bob@b", "slow").unwrap().id;
    net.on(0, Ledger::poll_outbox).unwrap();
    net.rig(0).ledger.take_news();
    net.step(6000);
    net.settle();
    let steps = net.ledger(0).trace(&id).unwrap().steps;
    let way: Vec<_> = steps.iter().map(|step| (step.leg, step.rung)).collect();
    assert_eq!(
        way,
        [
            (Leg::Sent, Rung::Direct),
            (Leg::Sent, Rung::Nats),
            (Leg::Stored, Rung::Nats)
        ]
    );
    net.rig(0).ledger.restart().unwrap();
    for route in [Rung::Nats, Rung::Nats, Rung::Direct] {
        net.step(1);
        assert_eq!(net.ledger(0).queue_for("b").unwrap().route, Some(route));
        net.rig(0).send("ann", "bob@b", "probe").unwrap();
        net.settle();
    }
}

#[test]
fn attachments_cross_in_pieces_to_an_agent_a_room_and_a_late_joiner() {
    let mut net = Net::apart(3, 3);
    net.join(1, 0);
    net.settle();
    let bytes = (0..300_000u32).map(|n| (n % 251) as u8).collect();
    let upload = Upload {
        name: "data.bin".to_owned(),
        bytes,
    };
    let (file, send) = (
        upload.attachment(),
        |net: &mut Net, to: &str, bytes: &[u8]| -> MessageId {
            let content = Content {
                attachments: vec![upload.attachment()],
                ..Content::text("see")
            };
            let draft = Draft::new(to.parse().unwrap(), content);
            net.nodes[1]
                .files
                .store(&draft.id, &upload.attachment(), bytes)
                .unwrap();
            net.rig(1).send_draft("bob", draft).unwrap().id
        },
    );
    let (direct, post) = (
        send(&mut net, "bob@a", &upload.bytes),
        send(&mut net, "#general", &upload.bytes),
    );
    send(&mut net, "bob@a", b"changed on disk");
    net.faults = 0.3;
    (0..30).for_each(|_| net.step(2000));
    net.settle();
    net.join(2, 0);
    net.settle();
    for (host, id) in [(0, &direct), (0, &post), (2, &post)] {
        assert!(std::fs::read(net.nodes[host].files.path(id, &file)).unwrap() == upload.bytes);
    }
    assert_eq!(net.nodes[0].got, ["see"]);
    assert!(net.nodes[1].got[0].contains("an attachment was changed"));
}

#[test]
fn a_member_that_was_away_past_the_outbox_catches_up_from_a_copy() {
    let mut net = with_hall(2);
    net.nodes[1].side = 1;
    net.submit(0, "ann", claim("parser")).unwrap();
    net.step(31 * DAY);
    net.rig(0).send("ann", "#hall", "recent").unwrap();
    net.settle();
    assert_eq!(net.ledger(1).claims(), net.ledger(0).claims());
    assert_eq!(net.nodes[1].got, ["recent"]);
}

#[test]
fn a_joiner_keeps_its_own_posts_outside_the_rooms_order() {
    let mut net = Net::apart(2, 1);
    net.rig(0).send("ann", "#general", "the home's").unwrap();
    let own = net.rig(1).send("ann", "#general", "my own").unwrap().id;
    net.join(1, 0);
    net.settle();
    let page = net
        .ledger(1)
        .read_room(&Caller::operator(), "general", None, 50, net.now);
    let bodies: Vec<_> = page
        .unwrap()
        .posts
        .into_iter()
        .map(|it| it.content.body)
        .collect();
    assert_eq!(bodies, ["the home's"]);
    assert_eq!(
        net.ledger(1).record(&own).unwrap().envelope.content.body,
        "my own"
    );
}

#[test]
fn a_host_cannot_propose_for_an_agent_of_another() {
    let mut net = with_hall(3);
    let proposal = mesh::Proposal {
        id: MessageId::generate(),
        by: "ann@c".to_owned(),
        project: "default".to_owned(),
        operation: claim("parser"),
    };
    net.on(1, |it, now| it.submit(proposal.clone(), now))
        .unwrap();
    net.settle();
    assert_eq!(
        net.ledger(1).verdict(&proposal.id).unwrap_err().code,
        Code::NotOwner
    );
    assert_eq!(
        (
            net.ledger(0).claims().unwrap().len(),
            net.ledger(0).dropped().unwrap()["forged"]
        ),
        (0, 1)
    );
}

#[test]
fn behind_a_healthy_hub_only_receipts_show_that_a_host_is_there() {
    let mut net = Net::joined(2, 1);
    net.has_hub = true;
    net.step(1);
    assert!(!net.ledger(0).is_away("b"));
    net.part(&[0, 1]);
    let queue = net.ledger(0).queue_for("b").unwrap();
    assert!(net.ledger(0).is_away("b") && queue.route.is_none());
    assert_eq!(queue.outbox["probe"], 1);

    (net.has_links, net.nodes[1].side) = (false, 0);
    net.settle();
    assert_eq!(
        net.ledger(0).queue_for("b").unwrap().route,
        Some(Rung::Nats)
    );
    let packets = net.packets;
    net.step(DAY);
    assert_eq!((net.packets, net.ledger(0).is_away("b")), (packets, false));

    net.nodes[1].side = 1;
    net.rig(0).send("ann", "bob@b", "anyone?").unwrap();
    net.step(1);
    net.step(31_000);
    assert!(net.ledger(0).is_away("b"));
    net.settle();
    assert!(!net.ledger(0).is_away("b"));
}

#[test]
fn an_invite_lasts_fifteen_minutes() {
    let (mut net, key) = (Net::apart(2, 1), HostKey::from_seed([9; 32]).public());
    net.on(0, |it, now| it.add_invite(&key, now)).unwrap();
    net.step(15 * 60 * 1000);
    let member = net.nodes[1].member.clone();
    let refusal = net
        .on(0, |it, now| it.sponsor(member, Some(&key), now))
        .unwrap_err();
    assert!(refusal.message.contains("expired"));
}

#[test]
fn a_relay_goes_five_links_at_most_and_never_back() {
    let keys: Vec<_> = (1..=7)
        .map(|seed| HostKey::from_seed([seed; 32]).public())
        .collect();
    let mut chain = vec![Reach::default(); keys.len()];
    for _ in 0..keys.len() {
        for (from, to) in (1..keys.len()).flat_map(|at| [(at, at - 1), (at - 1, at)]) {
            let offer = chain[from].offer_to(&keys[to]);
            chain[to].0.insert(keys[from], offer);
        }
    }
    for hop in 0..HOP_LIMIT {
        assert_eq!(
            chain[hop].next_hop(&keys[HOP_LIMIT], &keys[..hop]),
            Some(keys[hop + 1])
        );
    }
    assert_eq!(chain[0].next_hop(&keys[HOP_LIMIT + 1], &[]), None);
    assert_eq!(
        chain[HOP_LIMIT].next_hop(&keys[HOP_LIMIT + 1], &keys[..HOP_LIMIT]),
        None
    );
    assert_eq!(chain[2].next_hop(&keys[5], &[keys[3]]), None);
}
