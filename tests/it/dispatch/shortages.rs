//! A daemon that runs out of descriptors for a while.

use std::time::{Duration, Instant};

use e2e::{Sandbox, wait_until};
use nix::sys::signal::Signal;

#[test]
fn what_could_not_be_read_for_want_of_descriptors_is_read_again() {
    let sandbox = Sandbox::with_puppet();
    sandbox.write_task("docs", "open", "");
    let daemon = sandbox.start_daemon();
    sandbox.write_task("busy", "active", "");
    let busy = sandbox.started("busy", 1);
    sandbox.wait_for_reason("busy", "Running");

    daemon.signal(Signal::SIGSTOP);
    sandbox.shuttle(["resume", "docs"]).ok();
    // Not a wait for anything: a reading of a younger file is never trusted.
    std::thread::sleep(Duration::from_millis(2100));
    daemon.limit_descriptors(3);
    let heartbeats = || {
        sandbox
            .read(sandbox.paths().log)
            .matches("heartbeat")
            .count()
    };
    daemon.signal(Signal::SIGCONT);
    wait_until("the dispatcher has gone without", || heartbeats() > 0);
    daemon.limit_descriptors(1024);

    sandbox.started("docs", 1);
    assert_eq!(sandbox.starts("busy"), [busy]);
    assert!(!sandbox.read(sandbox.paths().log).contains("actor failed"));
}

#[test]
fn a_listener_that_cannot_accept_says_so_once() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.start_daemon();
    let warnings = || (sandbox.read(sandbox.paths().log).matches("cannot accept")).count();
    sandbox.get("/version").ok();
    let began = Instant::now();
    daemon.limit_descriptors(3);
    let _client = std::net::TcpStream::connect(("127.0.0.1", sandbox.port())).unwrap();
    wait_until("it says so", || warnings() > 0);
    // Not a wait for anything: it tries several times meanwhile.
    std::thread::sleep(Duration::from_millis(300));
    daemon.limit_descriptors(1024);
    sandbox.get("/version").ok();
    assert!(warnings() as u64 <= 1 + began.elapsed().as_secs() / 60);
}

#[test]
fn a_stop_with_no_descriptor_left_is_not_counted_as_a_crash() {
    let sandbox = Sandbox::new();
    let paths = sandbox.paths();
    let boots = || {
        let beat = std::fs::read(&paths.heartbeat).ok()?;
        let beat: lifecycle::Heartbeat = serde_json::from_slice(&beat).unwrap();
        Some((beat.pid, beat.boots.len()))
    };
    for _ in 0..2 {
        let daemon = sandbox.start_daemon();
        wait_until("it has a heartbeat", || {
            boots().is_some_and(|(pid, _)| pid == daemon.pid())
        });
        assert_eq!(boots(), Some((daemon.pid(), 1)));
        daemon.limit_descriptors(3);
        assert!(daemon.terminate().success());
    }
}
