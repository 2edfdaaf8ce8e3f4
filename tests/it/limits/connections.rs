use std::io::Read;
use std::net::TcpStream;
use std::os::unix::net::UnixStream;

use e2e::{Adapter, Sandbox, wait_until};
use serde_json::json;
use tungstenite::{Message, WebSocket};

use super::{CAPS, assert_says, capped, last_words, open};
use crate::metrics::metric;

const VERSION: &str = "GET /api/v1/version HTTP/1.1\r\nHost: localhost\r\n\r\n";
const RESTARTS: &str = r#"shuttle_actor_restarts{branch="api"}"#;

/// So few descriptors that each listener's share is 40.
fn cramped() -> Sandbox {
    let mut sandbox = capped();
    sandbox.set_caps(&format!("{CAPS} -n 200"));
    sandbox
}

fn socket(port: u16, path: &str) -> Option<WebSocket<TcpStream>> {
    let opened = tungstenite::client(format!("ws://127.0.0.1:{port}{path}"), open(port, ""));
    Some(opened.ok()?.0)
}

#[test]
fn the_api_holds_so_many_connections_websockets_included_and_workers_still_start() {
    let sandbox = cramped();
    let _daemon = sandbox.start_daemon();
    let stream = |_| socket(sandbox.port(), "/api/v1/stream");
    let held: Vec<_> = (0..60).filter_map(stream).collect();
    assert_eq!(held.len(), 40);
    let refusal = last_words(open(sandbox.port(), VERSION));
    assert_says(&refusal, "HTTP/1.1 503");
    assert_says(&refusal, "40 connections");
    sandbox.shuttle(["snapshot"]).fails_with("40 connections");
    sandbox.write_task("task", "active", "");
    sandbox.started("task", 1);
    drop(held);
    wait_until("there is room again", || sandbox.daemon_is_ready());
}

#[test]
fn a_listener_that_restarts_in_a_shortage_has_all_its_seats_afterwards() {
    let sandbox = cramped();
    let daemon = sandbox.start_daemon();
    daemon.limit_descriptors(100);
    let kill = json!({"path": "api/listener"}).to_string();
    // It may die before it has answered.
    last_words(open(
        sandbox.port(),
        &format!(
            "POST /api/v1/tree/kill HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\
             Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{kill}",
            kill.len()
        ),
    ));
    wait_until("it has restarted", || {
        sandbox.daemon_is_ready() && metric(&sandbox, RESTARTS) == Some(1.0)
    });
    daemon.limit_descriptors(200);
    let stream = |_| socket(sandbox.port(), "/api/v1/stream");
    let held: Vec<_> = (0..30).filter_map(stream).collect();
    assert_eq!(held.len(), 30);
}

#[test]
fn agents_past_the_sockets_limit_are_told_and_their_sends_are_kept() {
    let sandbox = cramped();
    let _daemon = sandbox.start_daemon();
    let greet = |_| {
        let mut client = Adapter::connect(&sandbox.paths().agent_socket()).unwrap();
        client.send(json!({"t": "hello", "proto": 1}));
        (client.next_frame().unwrap(), client)
    };
    let mut held: Vec<_> = (0..300).map(greet).collect();
    assert_eq!(held[39].0["t"], "welcome");
    assert_says(&held[40].0.to_string(), "40 connections");
    sandbox.get("/version").ok();
    let mut mcp = sandbox.mcp();
    mcp.send("operator", "kept");
    held.clear();
    wait_until("it is sent once there is room", || {
        mcp.call("whoami", json!({}));
        sandbox.get("/mesh/messages").text.contains("kept")
    });
}

#[test]
fn a_flood_on_the_ingress_starves_neither_the_api_nor_the_workers() {
    let (sandbox, member) = (cramped(), Sandbox::named("member"));
    let ingress = sandbox.open_ingress();
    let _daemons = (sandbox.start_daemon(), member.start_daemon());
    member.list_remotes([(e2e::HOST.to_owned(), sandbox.url())]);
    wait_until("there is a mesh", || {
        member.shuttle(["mesh", "join", e2e::HOST]).code == Some(0)
    });
    ingress.wait();

    // Links that never show a key, and then plain connections that say nothing.
    let links: Vec<_> = (0..40)
        .filter_map(|_| socket(ingress.port(), "/mesh/link"))
        .collect();
    assert!(
        (1..40).contains(&links.len()),
        "{} links were taken",
        links.len()
    );
    let flood: Vec<_> = (0..180).map(|_| open(ingress.port(), "")).collect();
    sandbox.write_task("task", "active", "");
    sandbox.started("task", 1);
    sandbox.mcp().send("operator", "still here");
    assert!(metric(&sandbox, "process_open_fds") < Some(120.0));
    assert!(
        !sandbox
            .read(sandbox.paths().log)
            .contains("Too many open files")
    );
    flood.into_iter().map(last_words).for_each(drop);
}

/// They share one wait.
#[test]
fn slow_and_idle_clients_are_dropped() {
    let sandbox = capped();
    let large = sandbox.project().join(".felt/large.bin");
    std::fs::File::create(&large)
        .unwrap()
        .set_len(24 << 20)
        .unwrap();
    let _daemon = sandbox.start_daemon();
    let api = |bytes: &str| open(sandbox.port(), bytes);
    let mut deaf = api(&format!(
        "GET /api/v1/file?path={} HTTP/1.1\r\nHost: localhost\r\n\r\n",
        large.display()
    ));
    deaf.read_exact(&mut [0]).unwrap();
    let post =
        "POST /api/v1/dispatch HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n";
    let (silent, slow_head, idle) = (api(""), api(post), api(VERSION));
    let slow_body = api(&format!("{post}Content-Length: 9\r\n\r\n{{"));
    let path = sandbox.paths().agent_socket();
    let mute_agent = UnixStream::connect(&path).unwrap();
    let mut idle_agent = Adapter::connect(&path).unwrap();
    idle_agent.send(json!({"t": "hello", "proto": 1}));
    let mut mcp = sandbox.mcp();
    mcp.send("operator", "before");

    assert_says(&last_words(mute_agent), "within 10 s");
    assert_says(&last_words(idle_agent.stream), "welcome");
    assert_says(&last_words(slow_body), "must arrive within 30 s");
    assert_says(&last_words(idle), "HTTP/1.1 200");
    last_words(silent);
    last_words(slow_head);
    // Once the daemon has closed its end, a write to it is answered with a reset.
    wait_until("the client that reads nothing is dropped", || {
        std::io::Write::write(&mut deaf, b" ").is_err()
    });
    assert!(
        !mcp.call(
            "send_message",
            json!({"to": "operator", "message": "after"})
        )
        .contains("spooled")
    );
}

#[test]
fn a_websocket_is_closed_with_the_limit_that_its_message_was_past() {
    let sandbox = capped();
    let _daemon = sandbox.start_daemon();
    sandbox.write_task("task", "active", "");
    sandbox.wait_for_reason("task", "Running");
    for (route, limit) in [("stream", 1), ("terminal?fiber_id=task", 256)] {
        let mut socket = e2e::wait_for("it opens", || {
            socket(sandbox.port(), &format!("/api/v1/{route}"))
        });
        socket
            .send(Message::binary(vec![0; (limit << 10) + 1]))
            .ok();
        let frame = loop {
            if let Message::Close(frame) = socket.read().unwrap() {
                break frame.unwrap();
            }
        };
        assert_eq!(u16::from(frame.code), 1009);
        assert_says(&frame.reason, &format!("{limit} KiB at most"));
    }
}
