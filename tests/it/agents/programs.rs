//! Workers that are none of the known harnesses, or do not behave like one.

use e2e::{Sandbox, find_program, wait_until};
use serde_json::json;

use super::{TASK, runtime, wait_for_phase, wait_for_runs};

#[test]
fn any_program_can_report_its_state() {
    let sandbox = Sandbox::with_puppet();
    let _daemon = sandbox.start_daemon();
    sandbox.add_task(TASK, "puppet");
    let puppet = sandbox.started(TASK, 1);
    let report = |payload: serde_json::Value| {
        sandbox.tell(&puppet, &format!("shuttle hook event <<< '{payload}'"))
    };
    assert!(sandbox.shuttle(["ps"]).ok().contains("unknown"));

    report(json!({"phase": "attention", "reason": "which\nbranch?"}));
    wait_for_phase(&sandbox, "attention", "which branch?");
    assert!(
        sandbox
            .shuttle(["doctor"])
            .stdout
            .contains("1 waiting for you")
    );
    report(json!({"hook_event_name": "PreToolUse"}));
    wait_for_phase(&sandbox, "working", "");

    sandbox.tell(&puppet, "shuttle close job");
    // An agent that the worker runs, and whose plugin reports too, does not speak for it.
    report(
        json!({"hook_event_name": "Stop", "session_id": "inner", "transcript_path": "/inner.jsonl"}),
    );
    wait_until("that is recorded", || {
        sandbox.read(sandbox.paths().events).contains("inner")
    });
    assert_eq!(
        sandbox.shuttle(["status", TASK, "-j"]).json()["phase"],
        "working"
    );

    report(json!({"phase": "waiting"}));
    let run = wait_for_runs(&sandbox, 1).remove(0);
    assert_eq!(
        (&run["ending"], &run["tokens"]),
        (&json!("closed"), &json!(null))
    );
    sandbox.wait_for_death(puppet.pid);
}

#[test]
fn a_run_is_remembered_with_its_exit_status() {
    let sandbox = Sandbox::with_puppet();
    let _daemon = sandbox.start_daemon();
    sandbox.add_task(TASK, "puppet");
    sandbox.tell(&sandbox.started(TASK, 1), "exit 7");
    let run = wait_for_runs(&sandbox, 1).remove(0);
    assert_eq!(
        (&run["ending"], &run["exit_status"]),
        (&json!("crashed"), &json!(7))
    );
}

/// A stand-in shows Claude Code's resume dialog, which the mock model's short sessions never raise.
#[test]
fn a_screen_is_read_when_it_changes_and_what_is_not_recognised_is_unknown() {
    let sandbox = Sandbox::new();
    let (tmux, log) = (
        find_program("tmux").unwrap(),
        sandbox.root().join("tmux-calls"),
    );
    sandbox.write_program(
        "tmux",
        &format!(r#"echo "$*" >> {log:?}; exec {tmux:?} "$@""#),
    );
    let looks = || sandbox.read(&log).matches("pipe-pane").count();
    let dialog = r"❯ 1. Resume from summary (instant, recommended)\n  2. Resume full session\n";
    sandbox.write_program(
        "claude",
        &format!("printf '{dialog}'; read -r < /dev/tty; clear; echo 'Something new'; sleep 600"),
    );
    sandbox.add_agent(json!({"id": "stand-in", "cli": "claude"}));
    let _daemon = sandbox.start_daemon();
    sandbox.add_task(TASK, "stand-in");

    let worker = wait_for_phase(&sandbox, "attention", "asks how to resume");
    let (before, beat) = (looks(), sandbox.read(sandbox.paths().heartbeat));
    wait_until("the daemon has beaten again", || {
        sandbox.read(sandbox.paths().heartbeat) != beat
    });
    // The dialog may have been seen between its two lines.
    assert!(looks() <= before + 1, "a still screen was polled");

    super::press(&sandbox, &worker, &["Enter"]);
    wait_until("the phase is unknown", || {
        runtime(&sandbox)["phase"].is_null()
    });
    assert_eq!(runtime(&sandbox)["state"], "running");
}

#[test]
fn a_closed_tasks_screen_is_not_read_at_every_pass() {
    let sandbox = Sandbox::new();
    let (tmux, log) = (
        find_program("tmux").unwrap(),
        sandbox.root().join("tmux-calls"),
    );
    sandbox.write_program(
        "tmux",
        &format!(r#"echo "$*" >> {log:?}; exec {tmux:?} "$@""#),
    );
    sandbox.write_program(
        "claude",
        "echo '❯ 1. Resume from summary (instant, recommended)'; sleep 600",
    );
    sandbox.add_agent(json!({"id": "stand-in", "cli": "claude"}));
    let _daemon = sandbox.start_daemon();
    sandbox.add_task(TASK, "stand-in");
    wait_for_phase(&sandbox, "attention", "asks how to resume");
    sandbox.shuttle(["close", TASK]).ok();

    let looks = || sandbox.read(&log).matches("capture-pane").count();
    let before = looks();
    for _ in 0..10 {
        sandbox.post("/quarantine/release", json!({})).ok();
    }
    assert!(looks() < before + 5, "{}", sandbox.read(&log));
}
