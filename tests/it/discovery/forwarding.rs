//! Callers that a userspace tailscaled passes straight to the daemon's port.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use e2e::tailnet::OWNER;
use e2e::{Sandbox, Tailnet, wait_until};
use serde_json::{Value, json};

use super::inbound::user;
use super::set_defaults;

const GUEST: &str = "guest@example.com";
const AS_OWNER: &str = "tailscale-user-login: owner@example.com\r\nx-forwarded-for: 100.64.0.2\r\n";

/// A server with a node of its owner's, a guest's and a tagged one.
fn tailnet() -> (Tailnet, Sandbox, [Sandbox; 3]) {
    let tailnet = Tailnet::new();
    let server = tailnet.host("server");
    let others = ["own", "guest", "ci"].map(|name| tailnet.host(name));
    tailnet.edit("guest", |node| node.login = GUEST.to_owned());
    tailnet.edit("ci", |node| node.tags = vec!["tag:ci".to_owned()]);
    (tailnet, server, others)
}

fn connect(port: u16) -> TcpStream {
    let stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    let patience = Duration::from_secs(60);
    stream.set_read_timeout(Some(patience)).unwrap();
    stream
}

fn send(port: u16, line: &str, headers: &str) -> Value {
    let (mut stream, mut reply) = (connect(port), String::new());
    let head = format!("{line} HTTP/1.0\r\nhost: localhost\r\n{headers}\r\n");
    stream.write_all(head.as_bytes()).unwrap();
    stream.read_to_string(&mut reply).unwrap();
    serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap()
}

/// Who the daemon behind a port takes the caller for, or else why it refuses.
fn caller(port: u16, headers: &str) -> Value {
    let reply = send(port, "GET /api/v1/version", headers);
    reply.get("caller").unwrap_or(&reply["error"]).clone()
}

#[test]
fn a_forwarded_caller_is_who_tailscaled_says_and_never_local() {
    for settings in [json!({}), json!({"class": "single-user"})] {
        let (tailnet, server, _others) = tailnet();
        server.write(server.paths().host_config, &settings.to_string());
        let [own, guest, ci] =
            ["own", "guest", "ci"].map(|from| tailnet.forward(from, "server", server.port()));
        let _daemon = server.start_daemon();
        assert_eq!(caller(guest, ""), "user_refused");
        server.wait_for_peers(&[]);

        for claim in ["", AS_OWNER] {
            assert_eq!(caller(own, claim), user(OWNER));
            assert_eq!(caller(guest, claim), "user_refused");
            assert_eq!(caller(ci, claim), "forwarded_refused");
        }
        let write = send(own, "POST /api/v1/config/projects", "");
        assert_eq!(write["error"], "local_only");

        let listed = json!({"tailnet_users": [GUEST], "tailnet_tags": ["tag:ci"]});
        server.write(server.paths().host_config, &listed.to_string());
        wait_until("the guest is let in", || {
            caller(guest, AS_OWNER) == user(GUEST)
        });
        assert_eq!(caller(ci, "")["tag"], "tag:ci");
    }
}

#[test]
fn a_record_that_comes_late_is_waited_for_however_peers_are_dialled() {
    let (tailnet, server, _others) = tailnet();
    set_defaults(&server, json!({"tailscale_socket": "system"}));
    server.write(
        server.paths().host_config,
        &json!({"tailnet_users": [OWNER]}).to_string(),
    );
    tailnet.edit("server", |node| node.record_delay = Duration::from_secs(1));
    let _daemon = server.start_daemon();
    let guest = tailnet.forward("guest", "server", server.port());
    assert_eq!(caller(guest, AS_OWNER), "user_refused");
}

#[test]
fn a_fault_that_hides_the_socket_makes_nobody_local() {
    let (tailnet, server, _others) = tailnet();
    let elsewhere = server.root().join("ts.sock");
    std::fs::rename(server.tailscale_socket(), &elsewhere).unwrap();
    let guest = tailnet.forward("guest", "server", server.port());
    let sound = json!({"defaults": {"tailscale_socket": elsewhere}});
    let both = json!({"defaults": {"tailscale_socket": elsewhere, "https_proxy": "localhost:1"}});
    for faulty in [format!("{sound},"), both.to_string()] {
        server.write(server.paths().remotes, &faulty);
        let _daemon = server.spawn_daemon();
        wait_until("it refuses", || {
            let said = server.shuttle(["snapshot"]).stderr;
            said.contains("hides its tailscale_socket")
        });
        assert_eq!(caller(guest, ""), "peer_refused");
        server.write(server.paths().remotes, &sound.to_string());
        wait_until("it serves", || server.daemon_is_ready());
        assert_eq!(caller(guest, ""), "user_refused");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn what_tailscaled_does_not_vouch_for_is_refused_and_local_callers_never_wait_on_it() {
    let (tailnet, server, [own, ..]) = tailnet();
    let _daemon = server.start_daemon();
    server.wait_for_peers(&[]);
    let guest = tailnet.forward("guest", "server", server.port());
    let is_local = || caller(server.port(), "") == json!({"kind": "local"});
    assert!(is_local());
    assert_eq!(tailnet.node("server").lookups, 0);

    tailnet.edit("server", |node| node.serves_raw = Some(server.port()));
    assert_eq!(caller(guest, ""), "peer_refused");
    assert_eq!(caller(guest, AS_OWNER), "peer_refused");
    let served = tailnet.request(&own, &tailnet.url("server"), "/version", &[], None);
    assert!(served.unwrap().text.contains("serve --tcp"));
    assert!(is_local());

    tailnet.edit("server", |node| node.serves_raw = None);
    let unrecorded = tailnet.forward("no such node", "server", server.port());
    assert_eq!(caller(unrecorded, ""), "forwarded_refused");

    std::fs::remove_file(server.tailscale_socket()).unwrap();
    assert_eq!(caller(guest, AS_OWNER), "peer_refused");
    assert!(is_local());
}

#[test]
fn a_login_that_is_taken_off_the_list_loses_its_streams() {
    let (tailnet, server, _others) = tailnet();
    let listed = json!({"tailnet_users": [GUEST]});
    server.write(server.paths().host_config, &listed.to_string());
    let _daemon = server.start_daemon();
    server.wait_for_peers(&[]);
    let [mut own, mut guest] = ["own", "guest"].map(|from| {
        let stream = connect(tailnet.forward(from, "server", server.port()));
        let (mut socket, _) = tungstenite::client("ws://localhost/api/v1/stream", stream).unwrap();
        socket.read().unwrap();
        socket
    });

    server.write(server.paths().host_config, "{}");
    wait_until("the guest's stream ends", || match guest.read() {
        Err(tungstenite::Error::Io(error)) => error.kind() != std::io::ErrorKind::WouldBlock,
        other => other.is_err(),
    });
    own.send(tungstenite::Message::Ping("alive".into()))
        .unwrap();
    while !own.read().unwrap().is_pong() {}
}
