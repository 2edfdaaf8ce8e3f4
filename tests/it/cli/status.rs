//! `status` and `check`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use e2e::{Sandbox, wait_until};
use serde_json::{Value, json};

use super::{add_idler, await_worker, shuttle};

fn write_task(sandbox: &Sandbox, id: &str, status: &str, block: &str) {
    sandbox.write(
        sandbox.fiber_path(id),
        &format!("---\nname: {id}\nstatus: {status}\nshuttle: {{{block}}}\n---\n"),
    );
}

fn reason(sandbox: &Sandbox, id: &str) -> Value {
    sandbox.shuttle(["status", id, "-j"]).json()["reason_code"].take()
}

#[test]
fn the_table_says_why_a_task_is_not_running() {
    let sandbox = Sandbox::new();
    sandbox.add_fiber("plain-note");
    write_task(&sandbox, "armed", "active", "kind: oneshot, host: testhost");
    write_task(
        &sandbox,
        "away",
        "active",
        "kind: oneshot, host: hub, agent: pi",
    );
    write_task(&sandbox, "done", "closed", "kind: oneshot, host: testhost");
    write_task(&sandbox, "draft", "open", "kind: pinned, host: testhost");
    let expected = format!(
        "\
FIBER  KIND     STATE   NEXT_DUE_AT  AGENT        NOTE
armed  oneshot  idle    -            claude-opus  It cannot start, as no daemon is running at {}; start one with `shuttle up`.
away   oneshot  idle    -            pi           It runs on hub.
draft  pinned   paused  -            claude-opus

Awaiting review: done
`shuttle diff` shows the work, `shuttle accept` takes it, and `shuttle review` sends it back.
",
        sandbox.url()
    );
    assert_eq!(shuttle(&sandbox, "status").ok(), expected);
    assert!(
        shuttle(&sandbox, "status --closed")
            .ok()
            .contains("\ndone ")
    );
    let rows = shuttle(&sandbox, "status -j").json();
    let states = rows.as_array().unwrap().iter().map(|row| &row["state"]);
    assert_eq!(
        states.collect::<Vec<_>>(),
        ["idle", "idle", "closed", "paused"]
    );
    shuttle(&sandbox, "status plain-note").fails_with("no shuttle block");
}

#[test]
fn one_task_is_set_out_with_its_standing_first() {
    let sandbox = Sandbox::new();
    write_task(
        &sandbox,
        "role",
        "open",
        "kind: pinned, host: testhost, project_dir: /srv",
    );
    let expected = format!(
        "\
role
A pinned role, parked as a draft; `shuttle dispatch --ad-hoc` starts it.

State      paused
Kind       pinned
Agent      claude-opus
Host       testhost
Directory  /srv
File       {}
",
        sandbox.fiber_path("role").display()
    );
    assert_eq!(shuttle(&sandbox, "status role").ok(), expected);
}

#[test]
fn reasons_that_only_the_daemon_knows_are_shown() {
    let sandbox = Sandbox::new();
    add_idler(&sandbox);
    sandbox.add_agent(json!({"id": "missing", "wrapper": "no-such-program"}));
    sandbox.add_task("held", "idler");
    let _daemon = sandbox.start_daemon();
    assert_eq!(reason(&sandbox, "held"), "boot_quarantine");
    shuttle(&sandbox, "daemon release").ok();
    await_worker(&sandbox, "held");

    sandbox.add_task("refused", "missing");
    wait_until("the refusal shows", || {
        reason(&sandbox, "refused") == "wrapper_unresolved"
    });
    assert!(shuttle(&sandbox, "status").ok().contains("no-such-program"));
}

#[test]
fn a_worker_that_died_while_the_daemon_was_down_is_not_said_to_run() {
    let sandbox = Sandbox::with_puppet();
    let _daemon = sandbox.start_daemon();
    sandbox.add_task("docs", "puppet");
    let worker = sandbox.started("docs", 1);
    sandbox.wait_for_reason("docs", "Running");
    shuttle(&sandbox, "daemon stop").ok();
    sandbox.tell(&worker, "exit 1");
    sandbox.wait_for_reason("docs", "`shuttle up`");
}

#[test]
fn a_store_that_the_daemon_does_not_watch_is_pointed_out() {
    let sandbox = Sandbox::bare();
    assert!(shuttle(&sandbox, "status").ok().contains("`shuttle up`"));
    sandbox.add_fiber("task");
    assert!(
        shuttle(&sandbox, "install task --project-dir .")
            .exits(0)
            .stderr
            .contains("`shuttle up`")
    );
    assert_eq!(reason(&sandbox, "task"), "store_not_registered");
}

#[test]
fn watching_prints_each_change() {
    let sandbox = Sandbox::new();
    write_task(&sandbox, "task", "open", "kind: oneshot, host: testhost");
    let mut command = sandbox.command("shuttle");
    let mut watch = command
        .args(["status", "--watch"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(watch.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    assert!(lines.any(|line| line.contains("paused")));
    write_task(&sandbox, "task", "active", "kind: oneshot, host: testhost");
    assert!(lines.any(|line| line.contains("idle")));

    drop(lines);
    write_task(&sandbox, "task", "open", "kind: oneshot, host: testhost");
    assert!(watch.wait().unwrap().success(), "a closed pipe is no error");
}

#[test]
fn check_reports_every_fault_with_its_level() {
    let sandbox = Sandbox::new();
    write_task(&sandbox, "sound", "active", "kind: oneshot, host: testhost");
    assert_eq!(shuttle(&sandbox, "check").ok(), "Check OK\n");
    write_task(
        &sandbox,
        "drift",
        "active",
        "kind: oneshot, host: TestHost.local",
    );
    assert!(
        shuttle(&sandbox, "check")
            .ok()
            .starts_with("warning  drift  host: ")
    );

    write_task(
        &sandbox,
        "faulty",
        "open",
        "kind: standing, host: testhost, agent: nobody, project_dir: gone",
    );
    sandbox.write(
        sandbox.fiber_path("unreadable"),
        "---\nshuttle:\n  kind: [\n---\n",
    );
    let issues: Value =
        serde_json::from_str(&shuttle(&sandbox, "check -j").exits(1).stdout).unwrap();
    let is_reported = |id: &str, said: &str| {
        issues.as_array().unwrap().iter().any(|issue| {
            issue["level"] == "error"
                && issue["path"] == json!(sandbox.fiber_path(id))
                && issue["message"].as_str().unwrap().contains(said)
        })
    };
    for (id, said) in [
        ("faulty", "agent: "),
        ("faulty", "schedule: "),
        ("faulty", "gone"),
        ("unreadable", "line "),
    ] {
        assert!(is_reported(id, said), "{id} {said} in {issues:#}");
    }
}

#[test]
fn control_characters_in_a_fiber_never_reach_the_terminal() {
    let sandbox = Sandbox::new();
    let nasty = r#""\e]0;title\a\x9b2J\r""#;
    write_task(
        &sandbox,
        "task",
        "active",
        &format!("kind: oneshot, host: {nasty}, agent: {nasty}, project_dir: {nasty}"),
    );
    for line in [
        "status",
        "status task",
        "status task -j",
        "check",
        "pause task",
    ] {
        let run = shuttle(&sandbox, line);
        let said = run.stdout + &run.stderr;
        assert!(said.contains("title"), "{line}: {said}");
        assert!(
            !said.contains(|c: char| c.is_control() && c != '\n'),
            "{line}: {said:?}"
        );
    }
    assert_eq!(
        shuttle(&sandbox, "status task -j").json()["host"],
        "\x1b]0;title\x07\u{9b}2J"
    );
}

#[test]
fn the_fleet_of_a_lone_host_is_itself() {
    let sandbox = Sandbox::new();
    sandbox.add_fiber("task");
    shuttle(&sandbox, "install task --disabled").ok();
    let host = shuttle(&sandbox, "host -j").json()["id"].take();
    for flags in ["--all", "--remote local"] {
        assert_eq!(
            shuttle(&sandbox, &format!("status -j {flags}")).json()[0]["origin"],
            host
        );
    }
    shuttle(&sandbox, "status --remote far").fails_with("knows no host");

    let _daemon = sandbox.start_daemon();
    assert_eq!(shuttle(&sandbox, "validate-identity").ok(), "Identity OK\n");
    sandbox.write(sandbox.fiber_path("copy"), &sandbox.fiber_text("task"));
    sandbox.write(
        sandbox.fiber_path("bare"),
        "---\nname: Bare\nshuttle: {kind: oneshot}\n---\n",
    );
    let report = shuttle(&sandbox, "validate-identity -j").exits(1).stdout;
    for kind in ["duplicate_uid", "missing_uid", "hostless"] {
        assert_eq!(report.matches(kind).count(), 1, "{report}");
    }
}
