use std::io::Write;

use e2e::{Adapter, Sandbox, wait_until};
use mesh::{Client, Query, Record, Request};
use serde_json::json;

use super::{configure, none, register};

#[test]
fn what_is_refused_is_named_and_not_stored() {
    let sandbox = Sandbox::new();
    configure(&sandbox, json!({"limits": {"per_second": 1, "burst": 3}}));
    let _daemon = sandbox.start_daemon();
    let mut ann = sandbox.scripted("ann");
    for (to, message, code) in [
        ("nobody", "hi".to_owned(), "no_route"),
        ("ann@elsewhere", "hi".to_owned(), "no_route"),
        ("#nowhere", "hi".to_owned(), "no_route"),
        ("shuttle://local/pi/nobody", "hi".to_owned(), "no_route"),
        ("transit", "hi".to_owned(), "reserved_name"),
        ("two words", "hi".to_owned(), "invalid_address"),
        ("ann", " ".to_owned(), "invalid_request"),
        ("ann", "x".repeat(mesh::BODY_LIMIT + 1), "body_too_large"),
    ] {
        ann.fails_with(
            "send_message",
            json!({"to": to, "message": message}),
            &format!("Error: {code}: "),
        );
    }
    assert_eq!(
        Client::ask::<Vec<Record>>(
            sandbox.env(),
            &Request::Records {
                query: Query::default()
            }
        ),
        Ok(vec![])
    );
    let refusal = (0..1000).find_map(|_| {
        ann.try_call("send_message", json!({"to": "ann", "message": "flood"}))
            .err()
    });
    assert!(refusal.unwrap().starts_with("Error: rate_limited: "));
    ann.send("operator", &"\u{1}".repeat(mesh::BODY_LIMIT));
}

#[test]
fn a_client_that_never_reads_or_sends_rubbish_harms_only_itself() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.start_daemon();
    let [mut ann, bob] = ["ann", "bob"].map(|name| sandbox.scripted(name));
    let connect = || Adapter::connect(&sandbox.paths().agent_socket()).unwrap();
    let (_deaf, _) = register(&sandbox, json!({"session_id": "deaf", "name": "deaf"}));
    let _silent = connect();
    // More than a socket's buffer holds.
    (0..90).for_each(|_| drop(ann.send("deaf", &"🦀".repeat(4000))));

    for rubbish in [
        b"\xff\xfe\0\n".to_vec(),
        b"[1]\n".to_vec(),
        vec![b'x'; 2 << 20],
    ] {
        let mut client = connect();
        client.stream.get_mut().write_all(&rubbish).ok();
        assert!(
            client
                .next_frame()
                .is_none_or(|frame| frame["t"] == "register_err")
        );
        assert_eq!(client.next_frame(), None);
    }
    let mut client = connect();
    client.send(json!({"t": "hello", "proto": 1}));
    client.send(json!({"t": "nonsense"}));
    assert_eq!(client.next_frame().unwrap()["t"], "welcome");
    assert_eq!(client.next_frame().unwrap()["code"], "invalid_request");

    ann.send("bob", "still here");
    bob.received("still here");
}

#[test]
fn a_newer_ledger_is_refused_untouched_and_the_daemon_runs_on() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.start_daemon();
    sandbox.mcp().send("operator", "hello");
    assert!(daemon.terminate().success());
    let path = sandbox.paths().mesh_dir.join("ledger.db");
    rusqlite::Connection::open(&path)
        .unwrap()
        .pragma_update(None, "user_version", 99)
        .unwrap();
    let before = std::fs::read(&path).unwrap();
    let _daemon = sandbox.start_daemon();
    sandbox
        .mcp()
        .fails_with("read_inbox", none(), "upgrade felt and shuttle");
    wait_until("the rest of the daemon serves", || {
        sandbox.daemon_is_ready()
    });
    assert!(std::fs::read(&path).unwrap() == before);
}
