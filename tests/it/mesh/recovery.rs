use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use e2e::{HOST, Sandbox, wait_until};
use mesh::{Client, Request, Summary};
use serde_json::json;

use super::{configure, none};

#[test]
fn sends_are_spooled_while_the_daemon_is_down_and_outlive_their_sender() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.start_daemon();
    let [mut ann, bob, mut cy] = ["ann", "bob", "cy"].map(|name| sandbox.scripted(name));
    daemon.kill();
    assert_eq!(
        ann.call("whoami", none()),
        format!("ann@{HOST} (connected: false)")
    );
    ann.fails_with(
        "send_message",
        json!({"to": "a b", "message": "hi"}),
        "invalid_address",
    );
    cy.fails_with("list_rooms", none(), "start it with `shuttle up`");
    cy.send("#nowhere", "lost");
    let bodies: Vec<_> = (0..12).map(|n| format!("number {n}")).collect();
    for body in &bodies {
        assert!(
            ann.call("send_message", json!({"to": "bob", "message": body}))
                .ends_with(": spooled")
        );
    }
    drop(ann);

    // A daemon that died between the commit and the removal would leave the files as they are.
    let spool = sandbox.paths().mesh_dir.join("spool");
    let paths = std::fs::read_dir(&spool)
        .unwrap()
        .map(|file| file.unwrap().path());
    let files: Vec<_> = paths.map(|path| (sandbox.read(&path), path)).collect();
    let (broken, newer) = (
        sandbox.write(spool.join("0-broken.json"), "{"),
        sandbox.write(spool.join("0-newer.json"), r#"{"version": 2}"#),
    );
    let daemon = sandbox.start_daemon();
    assert!(bob.received("number 11").contains("from=\"ann@"));
    cy.received("was not delivered: no_route");
    daemon.kill();
    files
        .iter()
        .for_each(|(text, path)| drop(sandbox.write(path, text)));
    let _daemon = sandbox.start_daemon();
    cy.send("bob", "last");
    bob.received("last");
    assert_eq!(bob.bodies(), [bodies, vec!["last".to_owned()]].concat());
    assert!(newer.exists() && broken.with_extension("bad").exists());
    cy.send("cy", "last");
    cy.received("last");
    assert_eq!(cy.history().len(), 2, "one bounce");
}

#[test]
fn a_pause_holds_messages_through_a_restart() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.start_daemon();
    let mut ann = sandbox.scripted("ann");
    let pause =
        |is_paused| Client::ask::<()>(sandbox.env(), &Request::SetPaused { is_paused }).unwrap();
    pause(true);
    ann.send("ann", "held");
    daemon.kill();
    let _daemon = sandbox.start_daemon();
    let ann = ann.joined();
    let summary: Summary = Client::ask(sandbox.env(), &Request::Summary).unwrap();
    assert_eq!(
        (
            summary.is_paused,
            summary.counts.queued,
            ann.history().len()
        ),
        (true, 1, 0)
    );
    pause(false);
    ann.received("held");
}

#[test]
fn whatever_is_killed_every_accepted_message_arrives_once_and_in_order() {
    let sandbox = Sandbox::new();
    configure(
        &sandbox,
        json!({"limits": {"per_second": 100_000, "burst": 100_000}}),
    );
    let mut daemon = Some(sandbox.start_daemon());
    let names = ["left", "right"];
    let mut recipients = names.map(|name| Some(sandbox.scripted(name)));
    let mut senders = ["a", "b", "c"].map(|name| (name, sandbox.scripted(name)));
    let (sent, kills, is_over) = (
        AtomicUsize::new(0),
        AtomicUsize::new(0),
        AtomicBool::new(false),
    );
    let mut random = fastrand::Rng::with_seed(7);

    let counts: Vec<_> = std::thread::scope(|scope| {
        let threads = senders.each_mut().map(|(name, sender)| {
            let (name, sent, kills, is_over) = (*name, &sent, &kills, &is_over);
            scope.spawn(move || {
                let mut count = 0;
                while !is_over.load(Ordering::SeqCst) {
                    // Paced by the kills, so that a slow machine is not buried.
                    if count > 25 * (kills.load(Ordering::SeqCst) + 1) {
                        std::thread::sleep(std::time::Duration::from_millis(1));
                        continue;
                    }
                    names
                        .iter()
                        .for_each(|to| drop(sender.send(to, &format!("{name} {count}"))));
                    count += 1;
                    sent.fetch_add(1, Ordering::SeqCst);
                }
                (name, count)
            })
        });
        let stop = OnDrop(|| is_over.store(true, Ordering::SeqCst));
        for _ in 0..16 {
            let goal = sent.load(Ordering::SeqCst) + random.usize(1..40);
            kills.fetch_add(1, Ordering::SeqCst);
            wait_until("more are sent", || sent.load(Ordering::SeqCst) >= goal);
            match random.usize(..6) {
                index @ 0..2 => {
                    recipients[index] = None;
                    recipients[index] =
                        Some(sandbox.spawn_scripted(json!({"session_id": names[index]})));
                }
                2 if daemon.is_some() => drop(sandbox.post(
                    "/tree/kill",
                    json!({"path": random.choice(["mesh/ledger", "mesh/socket"])}),
                )),
                _ if daemon.is_some() => daemon = None,
                _ => daemon = Some(sandbox.start_daemon()),
            }
        }
        drop(stop);
        threads.map(|thread| thread.join().unwrap()).into()
    });

    let _daemon = daemon.unwrap_or_else(|| sandbox.start_daemon());
    for recipient in recipients.iter().flatten() {
        for (name, count) in &counts {
            recipient.received(&format!("\n{name} {}\n", count - 1));
            let own: Vec<_> = recipient
                .bodies()
                .into_iter()
                .filter(|body| body.starts_with(name))
                .collect();
            assert_eq!(
                own,
                (0..*count)
                    .map(|n| format!("{name} {n}"))
                    .collect::<Vec<_>>()
            );
        }
    }
}

/// Stops the senders even when the test fails.
struct OnDrop<F: Fn()>(F);

impl<F: Fn()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

#[test]
fn a_spool_that_could_not_be_read_is_tried_again_though_nobody_calls() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.start_daemon();
    let [mut ann, bob] = ["ann", "bob"].map(|name| sandbox.scripted(name));
    daemon.kill();
    ann.send("bob", "kept waiting");
    let (spool, aside) = (
        sandbox.paths().mesh_dir.join("spool"),
        sandbox.root().join("aside"),
    );
    std::fs::rename(&spool, &aside).unwrap();
    let _daemon = sandbox.start_daemon();
    let bob = bob.joined();

    let obstacle = "0-obstacle.json";
    std::fs::create_dir(aside.join(obstacle)).unwrap();
    std::fs::rename(&aside, &spool).unwrap();
    sandbox.shuttle(["room"]).ok();
    std::fs::remove_dir(spool.join(obstacle)).unwrap();
    bob.received("kept waiting");
}
