//! End-to-end tests that need root on Linux: a second user, and a second machine on the same home.
#![cfg(target_os = "linux")]

mod carriers;
mod faults;
mod partitions;
mod sshd;
mod systemd;
mod tunnels;

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use e2e::{Run, Sandbox, binary, wait_until};

const STRANGER: u32 = 54_321;

fn sandbox() -> Sandbox {
    assert!(
        nix::unistd::geteuid().is_root(),
        "run this with `sudo -E make test-system`"
    );
    Sandbox::new()
}

fn as_stranger(mut command: Command) -> Command {
    command.uid(STRANGER).gid(STRANGER).current_dir("/");
    command
}

#[test]
fn another_user_is_refused_by_a_daemon_with_default_settings() {
    let sandbox = sandbox();
    let _daemon = sandbox.start_daemon();
    let fetch = |mut curl: Command, path: &str| {
        Run::of(curl.args(["-s", "-w", " %{http_code}", &(sandbox.url() + path)])).ok()
    };
    for path in ["/", "/api/v1/state", "/metrics"] {
        assert!(fetch(sandbox.command("curl"), path).ends_with(" 200"));
        let refusal = fetch(as_stranger(sandbox.command("curl")), path);
        assert!(
            refusal.contains("peer_refused") && refusal.ends_with(" 403"),
            "{refusal}"
        );
    }
    let mut ls = as_stranger(sandbox.command("ls"));
    assert!(
        Run::of(ls.arg(sandbox.paths().data_dir))
            .stderr
            .contains("Permission denied")
    );
}

#[test]
fn the_cli_sends_nothing_to_another_users_daemon_on_its_port() {
    let (ours, mut theirs) = (sandbox(), sandbox());
    theirs.set_env("SHUTTLE_PORT", ours.port().to_string());
    is_refused_by_the_cli(&ours, &theirs);
}

#[test]
fn the_cli_sends_nothing_to_another_users_daemon_on_its_socket() {
    let (mut ours, mut theirs) = (sandbox(), sandbox());
    let listen = format!("unix://{}/sock/daemon.sock", theirs.root().display());
    ours.set_env("SHUTTLE_LISTEN", &listen);
    theirs.set_env("SHUTTLE_LISTEN", &listen);
    is_refused_by_the_cli(&ours, &theirs);
}

fn is_refused_by_the_cli(ours: &Sandbox, theirs: &Sandbox) {
    // The build may be under a home that the stranger cannot enter.
    let program = theirs.root().join("bin/shuttle");
    theirs.run("cp", [binary("shuttle"), program.clone()]).ok();
    Run::of(
        theirs
            .command("chown")
            .args(["-hR", &STRANGER.to_string()])
            .arg(theirs.root()),
    )
    .ok();
    Run::of(as_stranger(theirs.command(program)).args(["daemon", "start", "--background"])).ok();

    for verb in [["daemon", "release"], ["host", "check-owner"]] {
        ours.shuttle(verb).fails_with("belongs to another user");
    }
}

#[test]
fn a_daemon_on_another_machine_with_this_home_is_left_alone() {
    let sandbox = sandbox();
    let mut unshare = sandbox.command("unshare");
    unshare.args(["--uts", "--pid", "--kill-child", "sh", "-c"]);
    // The shell stays as the namespace's first process, so that killing it ends the daemon.
    unshare.arg(r#"hostname node2 && "$0" daemon start; exit"#);
    let mut other = unshare
        .arg(binary("shuttle"))
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("the other machine's daemon is ready", || {
        sandbox
            .read(sandbox.paths().daemon_lock)
            .ends_with("node2\nready\n")
    });

    sandbox.shuttle(["daemon", "start"]).fails_with("on node2");
    for line in ["daemon stop", "daemon start --force", "up"] {
        sandbox
            .shuttle(line.split(' '))
            .fails_with("the daemon runs on node2");
    }
    assert_eq!(other.try_wait().unwrap(), None);
    other.kill().unwrap();
    other.wait().unwrap();
}

#[test]
fn a_worker_on_another_machine_with_this_home_is_not_started_again() {
    let sandbox = Sandbox::with_puppet();
    sandbox.write_task("docs", "active", "");
    let on_node2 = |line: &str| {
        let mut unshare = sandbox.command("unshare");
        unshare.args(["--uts", "sh", "-c", r#"hostname node2 && exec "$0" "$@""#]);
        Run::of(unshare.arg(binary("shuttle")).args(line.split(' '))).ok();
    };
    on_node2("daemon start --background");
    on_node2("daemon release");
    let worker = sandbox.started("docs", 1);
    on_node2("daemon stop");

    // From here, a process on that machine cannot be seen.
    sandbox.tmux(["kill-server"]).ok();
    sandbox.wait_for_death(worker.pid);
    let _daemon = sandbox.start_daemon();
    sandbox.wait_for_reason("docs", "started on node2");
    assert_ne!(sandbox.shuttle(["dispatch", "docs"]).code, Some(0));
    assert_eq!(sandbox.starts("docs").len(), 1);

    sandbox.shuttle(["forget", "docs"]).ok();
    sandbox.shuttle(["resume", "docs"]).ok();
    sandbox.started("docs", 2);
}

#[test]
fn with_no_inotify_watches_left_the_daemon_says_so_and_a_scan_finds_the_change() {
    works_without("watches");
}

#[test]
fn with_no_inotify_instances_left_the_daemon_says_so_and_a_scan_finds_the_change() {
    works_without("instances");
}

fn works_without(limit: &str) {
    let mut sandbox = Sandbox::with_puppet();
    // In a user namespace the limit is the daemon's alone, and so is the listener's idea of uids.
    sandbox.set_env(
        "SHUTTLE_LISTEN",
        format!(
            "unix://{}/daemon.sock",
            sandbox.root().join("sock").display()
        ),
    );
    let mut unshare = sandbox.command("unshare");
    unshare.args(["--map-root-user", "sh", "-c"]);
    unshare.arg(format!(
        r#"echo 0 > /proc/sys/user/max_inotify_{limit} && exec "$0" daemon start --background"#,
    ));
    Run::of(unshare.arg(binary("shuttle"))).ok();
    wait_until("doctor gives the remedy", || {
        sandbox
            .shuttle(["doctor"])
            .stdout
            .contains(&format!("max_user_{limit}"))
    });

    sandbox.write_task("docs", "active", "");
    sandbox.started("docs", 1);
}

#[test]
fn promtool_finds_no_fault_in_the_metrics() {
    let (sandbox, away) = (Sandbox::with_puppet(), Sandbox::bare());
    sandbox.list_remotes([("away".to_owned(), away.url())]);
    let _daemon = sandbox.start_daemon();
    sandbox.add_task("task", "puppet");
    sandbox.started("task", 1);
    let metrics = e2e::Response::get(&(sandbox.url() + "/metrics")).text;
    assert!(metrics.contains("\nprocess_resident_memory_bytes "));
    let promtool = e2e::find_program("promtool").expect("this test needs promtool");
    Run::with_stdin(
        sandbox.command(promtool).args(["check", "metrics"]),
        &metrics,
    )
    .ok();
}
