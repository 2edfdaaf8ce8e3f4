//! Events, replies and a fiber's mail between real daemons, and the reach of a relay.

use e2e::services::{Fake, Receiver, SECRET};
use e2e::{Ingress, wait_for, wait_until};
use serde_json::{Value, json};

use super::hosts::Host;

#[test]
fn a_connectors_event_reaches_another_host_and_its_reply_is_posted_from_the_first() {
    let (a, b, fake) = (
        Host::start("a"),
        Host::start("b"),
        Fake::<Receiver>::start(),
    );
    a.write("project/secret", SECRET);
    let add = format!(
        "connector add webhook ci --to bo@b --secret-file secret --url {}/replies",
        fake.url()
    );
    a.shuttle(add.split(' '))
        .fails_with("not in this host's mesh");
    b.join(&a);
    let (ingress, mut bo) = (a.open_ingress(), b.scripted("bo"));
    ingress.wait();
    a.shuttle(add.split(' ')).ok();
    let accepted = ingress.ingest("ci", &Ingress::event("e1", "the build broke"));
    let id = accepted.json()["delivery_id"].take();
    bo.received("the build broke");
    assert!(
        bo.call("read_message", json!({"id": id}))
            .contains("the build broke")
    );
    let reply = json!({"delivery_id": id, "conversation_id": "conversation", "message": "mended"});
    bo.call("chat_reply", reply);
    let (_, posted) = wait_for("the reply is posted", || {
        fake.with(|it| it.replies.first().cloned())
    });
    assert_eq!(
        (&posted["agent"], &posted["message"]),
        (&json!("bo@b"), &json!("mended"))
    );
}

#[test]
fn a_fibers_waiting_mail_follows_it_there_and_back() {
    let (a, b) = (Host::start("a"), Host::start("b"));
    b.join(&a);
    let uid = a.add("task", "open");
    let (mut ana, mut bo) = (a.scripted("ana"), b.scripted("bo"));
    let ids = [
        ana.send("fiber:task", "from a"),
        bo.send("fiber:task@a", "from b"),
    ];
    let waits_on = |host: &Host| {
        wait_until(&format!("both wait on {}", host.name), || {
            ids.iter().all(|id| {
                let trace = host.get(&format!("/mesh/trace?id={id}")).json();
                trace["to"] == format!("fiber:{uid}@{}", host.name) && trace["state"] == "queued"
            })
        });
    };
    waits_on(&a);
    a.edit_by_hand("task", "host: a", "host: b");
    a.copy_to(&b, "task");
    waits_on(&b);
    b.edit_by_hand("task", "host: b", "host: a");
    b.copy_to(&a, "task");
    waits_on(&a);
}

#[test]
fn a_relay_crosses_five_links_and_no_more_and_a_loop_keeps_no_route_alive() {
    let mut chain = ["a", "b", "c", "d", "e", "f", "g"].map(Host::start);
    for (joiner, member) in [(2, 3), (1, 2), (0, 1), (4, 3), (5, 4), (6, 5)] {
        chain[joiner].join(&chain[member]);
    }
    let [a, b, _, d, _, f, g] = &chain;
    let (mut ana, fay, gus) = (a.scripted("ana"), f.scripted("fay"), g.scripted("gus"));
    b.wait_for_route("g", "relay");
    let near = ana.send("fay@f", "five links");
    assert_eq!(
        a.wait_for_trace(&near, "delivered").last().unwrap(),
        "stored relay"
    );
    let far = ana.send("gus@g", "six links");
    assert_eq!(a.wait_for_route("g", Value::Null)["outbox"]["message"], 1);

    // This makes a loop of b, c and d, and the way one link shorter.
    b.follow(&[("c", chain[2].url()), ("d", d.url())]);
    a.wait_for_trace(&far, "delivered");
    assert_eq!(
        [fay.bodies(), gus.bodies()],
        [["five links"], ["six links"]]
    );
    chain[6].daemon = None;
    for host in &chain[..6] {
        host.wait_for_route("g", Value::Null);
    }
}
