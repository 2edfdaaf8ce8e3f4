//! A hub and a far host, joined by real ssh, autossh and systemd.

use e2e::{Sandbox, binary, wait_for, wait_until};
use serde_json::{Value, json};

use crate::sshd::Sshd;
use crate::systemd::Manager;

const UNIT: &str = "shuttle-tunnel-far";

/// A hub that lists `far`, which listens on a port. `tunnel` is that key of its entry.
fn pair(tunnel: Value) -> (Sandbox, Sandbox, Sshd) {
    let (hub, mut far) = (crate::sandbox(), Sandbox::with_puppet());
    far.set_env("SHUTTLE_HOST", "far");
    let sshd = Sshd::start(&hub, &far);
    let entry = json!({
        "name": "far",
        "local_socket": near_end(&hub),
        "remote_port": far.port(),
        "poll_interval_ms": 200,
        "request_timeout_ms": 20_000,
        "tunnel": tunnel,
    });
    hub.write(hub.paths().remotes, &json!([entry]).to_string());
    (hub, far, sshd)
}

fn near_end(hub: &Sandbox) -> String {
    format!("{}/sock/far.sock", hub.paths().data_dir.display())
}

/// The process that answers through the tunnel.
fn far_pid(hub: &Sandbox) -> Option<u64> {
    let url = "http://localhost/api/v1/version";
    let reply = hub.run("curl", ["-sm", "20", "--unix-socket", &near_end(hub), url]);
    serde_json::from_str::<Value>(&reply.stdout).ok()?["pid"].as_u64()
}

#[track_caller]
fn await_recovery(hub: &Sandbox, state: &str, last_action: &str) -> Value {
    wait_for(&format!("far is {state} after a {last_action}"), || {
        let recovery = hub.get("/fleet").ok()["remotes"][0]["health"]["recovery"].take();
        (recovery["state"] == state && recovery["last_action"] == last_action).then_some(recovery)
    })
}

#[test]
fn a_stopped_tunnel_is_bounced_and_a_dead_daemon_is_launched() {
    let (mut hub, far, _sshd) = pair(json!({}));
    let _manager = Manager::start(&mut hub);
    let far_daemon = far.start_daemon();
    let first = u64::from(far_daemon.pid());
    hub.shuttle(["tunnels", "install"]).ok();
    assert_eq!(wait_for("the tunnel is open", || far_pid(&hub)), first);
    assert_eq!(hub.run("stat", ["-c", "%a", &near_end(&hub)]).ok(), "600\n");

    hub.run("systemctl", ["--user", "stop", UNIT]).ok();
    let hub_daemon = hub.start_daemon();
    await_recovery(&hub, "healthy", "bounce");
    assert_eq!(far_pid(&hub), Some(first));

    far_daemon.kill();
    await_recovery(&hub, "healthy", "restart");
    let second = far_pid(&hub).unwrap();
    assert_ne!(second, first);
    let composite = hub.get("/state/composite").ok();
    assert_eq!(
        composite["remotes"]["far"]["recovery"]["last_action"],
        "restart"
    );

    // An upstream hub looks for this session, and may run the script at any time.
    hub.run("ssh", ["far", "$HOME/.local/bin/shuttle-launch"])
        .ok();
    assert_eq!(far.tmux_sessions(), ["shuttle-daemon"]);
    assert_eq!(far_pid(&hub), Some(second));

    hub_daemon.kill();
    hub.shuttle(["remotes", "rm", "far"]).ok();
    hub.shuttle(["tunnels", "install"]).ok();
    assert_eq!(far_pid(&hub), None);
}

#[test]
fn a_daemon_that_is_well_is_left_alone_when_there_is_no_way_to_it() {
    let (hub, far, sshd) = pair(json!({"manager": "none"}));
    let _daemons = [far.start_daemon(), hub.start_daemon()];
    let recovery = await_recovery(&hub, "unreachable", "check");
    assert_eq!(
        recovery["last_error"],
        "the daemon runs, but cannot be reached from here"
    );
    let said = hub.shuttle(["fleet"]).ok();
    assert!(
        said.contains("the daemon runs, but") && said.contains("recovery: "),
        "{said}"
    );
    assert!(recovery["next_retry_at"].is_string() && sshd.logins() > 0);
    assert_eq!(far.tmux_sessions(), [""; 0]);
}

#[test]
fn a_shared_connection_carries_the_tunnel_and_the_recovery_and_nothing_logs_in() {
    let (mut hub, _far, sshd) = pair(json!({"multiplex": true}));
    let _manager = Manager::start(&mut hub);
    hub.shuttle(["tunnels", "install", "--unit-dir", "elsewhere"])
        .ok();
    let hub_daemon = hub.start_daemon();
    let recovery = await_recovery(&hub, "unreachable", "check");
    assert!(
        recovery["last_error"]
            .as_str()
            .unwrap()
            .contains("log in with `ssh far`")
    );
    assert_eq!(sshd.logins(), 0);
    hub_daemon.kill();

    let log_in = || {
        hub.tmux(["new-session", "-d", "ssh -M -N far; sleep 600"])
            .ok();
        wait_until("the user is logged in", || {
            hub.run("ssh", ["-O", "check", "far"]).code == Some(0)
        });
    };
    log_in();
    let hub_daemon = hub.start_daemon();
    await_recovery(&hub, "healthy", "restart");
    assert_eq!(sshd.logins(), 1);

    // The connection that ends leaves its socket in the way of the next.
    hub.run("ssh", ["-O", "exit", "far"]).ok();
    wait_until("the tunnel is closed", || far_pid(&hub).is_none());
    log_in();
    wait_for("the tunnel is open again", || far_pid(&hub));
    hub_daemon.kill();
    hub.shuttle(["remotes", "rm", "far"]).ok();
    hub.shuttle(["tunnels", "install", "--unit-dir", "elsewhere"])
        .ok();
    assert_eq!((far_pid(&hub), sshd.logins()), (None, 2));
    hub.run("ssh", ["-O", "check", "far"]).ok();
}

#[test]
fn a_port_is_opened_only_once_the_hub_is_declared_single_user() {
    let (mut hub, far, _sshd) = pair(json!({}));
    let _manager = Manager::start(&mut hub);
    far.shuttle(["host", "class", "shared-multi-user"]).ok();
    let spare = Sandbox::bare();
    let (port, dir) = (spare.port(), far.paths().data_dir);
    let add = format!(
        "remotes add far --port {port} --remote-socket {}/sock/daemon.sock",
        dir.display()
    );
    hub.shuttle(add.split(' ')).ok();
    let _daemon = hub.start_daemon();
    hub.post("/tunnels", json!({"action": "install"})).ok();
    await_recovery(&hub, "healthy", "restart");
    assert_eq!(hub.get("/config?origin=far").ok()["host"], "far");
    let is_open = || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok();
    assert!(!is_open());

    hub.shuttle(["host", "class", "single-user"]).ok();
    hub.shuttle(["tunnels", "install"]).ok();
    wait_until("the port is open", is_open);
    assert_eq!(hub.get("/config?origin=far").ok()["host"], "far");

    let past = json!({"session": "no-such-session", "shuttle_host": "far"});
    let refusal = spare.post("/sessions/resume", past.clone()).json();
    let refusal = refusal["reason"].as_str().unwrap();
    assert_eq!(
        hub.post("/attach", past).json()["reason"],
        format!("far: {refusal}")
    );
}

#[test]
fn a_worker_on_another_host_is_joined_through_ssh() {
    let (hub, far, _sshd) = pair(json!({"manager": "none"}));
    let _daemons = [far.start_daemon(), hub.start_daemon()];
    far.add_task("docs", "puppet");
    far.started("docs", 1);
    hub.write(hub.fiber_path("docs"), &far.fiber_text("docs"));
    let type_into = |terminal: &str, command: &str| {
        hub.tmux(["new-session", "-d", "-s", terminal, command])
            .ok();
        wait_until("the worker's screen is shown", || {
            hub.screen(terminal).contains("[docs")
        });
        hub.tmux([
            "send-keys",
            "-t",
            terminal,
            &format!("touch {terminal}"),
            "Enter",
        ])
        .ok();
        wait_until("the worker has the keys", || {
            far.project().join(terminal).exists()
        });
    };
    type_into(
        "verb",
        &format!("{} attach docs", binary("shuttle").display()),
    );

    let session = "it's $HOME; `x`";
    far.tmux(["rename-session", session]).ok();
    far.tmux(["set-option", "-g", "status-left", "[docs"]).ok();
    let session = &far.tmux_sessions()[0];
    let refused = hub.post(
        "/attach",
        json!({"tmux_session": session, "shuttle_host": "far"}),
    );
    assert_eq!(refused.status, 502);
    let reason = refused.json()["reason"].take();
    type_into(
        "route",
        reason
            .as_str()
            .unwrap()
            .split_once("in a terminal: ")
            .unwrap()
            .1,
    );
}
