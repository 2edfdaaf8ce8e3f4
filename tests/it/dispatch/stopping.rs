//! Workers that are stopped, closed, or lose their fiber.

use e2e::{Sandbox, wait_for, wait_until};
use serde_json::json;

fn pid_in(sandbox: &Sandbox, file: &str) -> i32 {
    wait_for("the child has started", || {
        sandbox
            .read(sandbox.project().join(file))
            .trim()
            .parse()
            .ok()
    })
}

#[test]
fn pausing_ends_every_process_of_the_worker_and_no_namesake() {
    let sandbox = Sandbox::with_puppet();
    let _daemon = sandbox.start_daemon();
    sandbox.add_task("docs", "puppet");
    let worker = sandbox.started("docs", 1);
    sandbox.write_program("stubborn", r#"trap '' HUP; trap 'echo > "$1.termed"' TERM; echo $$ > "$1"; while :; do sleep 1 & wait; done"#);
    sandbox.tell(&worker, "stubborn attached & node -e \"child_process.spawn('stubborn', ['detached'], {detached: true})\" &");
    sandbox
        .tmux([
            "new-session",
            "-d",
            "-s",
            "mine",
            "-c",
            sandbox.project().to_str().unwrap(),
            "stubborn",
            "users-own",
        ])
        .ok();
    let [attached, detached, users_own] =
        ["attached", "detached", "users-own"].map(|file| pid_in(&sandbox, file));

    sandbox.shuttle(["pause", "docs"]).ok();

    assert_eq!(
        [worker.pid, attached, detached, users_own].map(|pid| sandbox.is_alive(pid)),
        [false, false, false, true]
    );
    assert!(
        sandbox.project().join("detached.termed").exists(),
        "TERM comes before KILL"
    );
    assert_eq!(sandbox.tmux_sessions(), ["mine"]);
    sandbox.wait_for_reason("docs", "draft");
    assert_eq!(sandbox.starts("docs").len(), 1);
}

#[test]
fn a_crashed_workers_leftovers_are_ended_before_it_runs_again() {
    let sandbox = Sandbox::with_puppet();
    let _daemon = sandbox.start_daemon();
    sandbox.add_task("docs", "puppet");
    let worker = sandbox.started("docs", 1);
    sandbox.tell(
        &worker,
        r#"bash -c 'trap "" HUP; echo $$ > child; exec sleep 600' &"#,
    );
    let child = pid_in(&sandbox, "child");

    sandbox.tell(&worker, "exit 1");
    sandbox.started("docs", 2);
    assert!(!sandbox.is_alive(child));
}

#[test]
fn stopping_writes_the_status_before_it_kills() {
    let sandbox = Sandbox::with_puppet();
    let _daemon = sandbox.start_daemon();
    sandbox.add_task("docs", "puppet");
    let worker = sandbox.started("docs", 1);
    sandbox.tell(&worker, r#"trap '[ -e last-seen ] || cp "$SHUTTLE_FIBER_PATH" last-seen; exit' HUP TERM; echo $$ > ready"#);
    pid_in(&sandbox, "ready");

    let reply = sandbox
        .post(
            "/transition",
            json!({"fiber_id": "docs", "target": "composted"}),
        )
        .ok();
    assert_eq!(reply["action"], "close-composted");
    assert!(!sandbox.is_alive(worker.pid));
    let last_seen = sandbox.read("project/last-seen");
    assert!(!last_seen.contains("status: active"), "{last_seen}");
    assert_eq!(sandbox.starts("docs").len(), 1);
}

#[test]
fn a_bare_kill_holds_the_task_until_its_next_verb_even_across_a_restart() {
    let sandbox = Sandbox::with_puppet();
    let daemon = sandbox.start_daemon();
    sandbox.add_task("docs", "puppet");
    let worker = sandbox.started("docs", 1);
    let text = sandbox.fiber_text("docs");

    assert_eq!(
        sandbox.post("/kill", json!({"fiber_id": "docs"})).ok()["killed"],
        true
    );
    assert!(!sandbox.is_alive(worker.pid));
    daemon.kill();
    let _daemon = sandbox.start_daemon();
    sandbox.wait_for_reason("docs", "stopped on purpose");
    assert_eq!(
        (sandbox.starts("docs").len(), sandbox.fiber_text("docs")),
        (1, text)
    );

    sandbox.shuttle(["resume", "docs"]).ok();
    sandbox.started("docs", 2);
}

#[test]
fn a_worker_that_closes_its_task_has_time_to_commit_and_is_then_ended() {
    let sandbox = Sandbox::with_puppet();
    let _daemon = sandbox.start_daemon();
    sandbox.add_task("docs", "puppet");
    let worker = sandbox.started("docs", 1);

    sandbox.tell(&worker, "shuttle close docs");
    sandbox.wait_for_reason("docs", "finishing up");
    sandbox
        .post(
            "/transition",
            json!({"fiber_id": "docs", "target": "tempered"}),
        )
        .ok();
    sandbox.tell(&worker, "echo $$ > pushed");
    pid_in(&sandbox, "pushed");

    sandbox.wait_for_death(worker.pid);
    wait_until("the run is concluded", || {
        sandbox.fiber_text("docs").contains("handed_off_at")
    });
}

#[test]
fn a_file_that_vanishes_or_moves_kills_no_worker_and_starts_no_other() {
    let sandbox = Sandbox::with_puppet();
    let _daemon = sandbox.start_daemon();
    sandbox.add_task("docs", "puppet");
    let worker = sandbox.started("docs", 1);
    let text = sandbox.fiber_text("docs");

    let mut elsewhere = sandbox.command("shuttle");
    elsewhere
        .arg("status")
        .current_dir(sandbox.root())
        .env("SHUTTLE_STORES", sandbox.root().join("tmp"));
    assert!(!e2e::Run::of(&mut elsewhere).stdout.contains("docs"));

    std::fs::remove_dir_all(sandbox.project().join(".felt/docs")).unwrap();
    wait_until("the card is gone", || {
        sandbox.get("/fibers/composite").ok()["fibers"] == json!([])
    });
    assert!(
        sandbox
            .shuttle(["status"])
            .ok()
            .contains("`tmux kill-session -t docs-")
    );
    sandbox.write(sandbox.fiber_path("moved/manual"), &text);
    sandbox.wait_for_reason("moved/manual", "Running");
    assert!(sandbox.is_alive(worker.pid));
    assert_eq!(sandbox.starts("moved/manual"), []);

    sandbox.tell(&worker, "shuttle handoff manual");
    sandbox.started("moved/manual", 1);
}

#[test]
fn a_task_that_is_closed_before_its_retry_does_not_start() {
    let sandbox = Sandbox::with_puppet();
    let _daemon = sandbox.start_daemon();
    sandbox.add_task("docs", "puppet");
    let worker = sandbox.started("docs", 1);

    // Written through a second name, the change raises no event: only the read before a launch finds it.
    let hidden = sandbox.root().join("second-name");
    sandbox.wait_for_reason("docs", "Running");
    std::fs::hard_link(sandbox.fiber_path("docs"), &hidden).unwrap();
    std::fs::write(
        &hidden,
        sandbox
            .fiber_text("docs")
            .replace("status: active", "status: closed"),
    )
    .unwrap();
    sandbox.tell(&worker, "exit 1");

    wait_until("the slot is free", || {
        sandbox.get("/state").ok()["claimed_count"] == 0
    });
    sandbox.wait_for_reason("docs", "Closed;");
    assert_eq!(sandbox.starts("docs").len(), 1);
}

#[test]
fn handoff_and_pause_need_no_daemon_and_spare_other_sessions() {
    let sandbox = Sandbox::with_puppet();
    let daemon = sandbox.start_daemon();
    let [a, b] = ["a", "b"].map(|id| {
        sandbox.add_task(id, "puppet");
        sandbox.started(id, 1)
    });
    daemon.terminate();

    sandbox.tell(&a, "shuttle handoff b; echo $$ > survived");
    pid_in(&sandbox, "survived");
    assert!(sandbox.fiber_text("b").contains("handed_off_at") && sandbox.is_alive(b.pid));

    sandbox.tell(&a, "shuttle handoff a");
    sandbox.wait_for_death(a.pid);
    sandbox.shuttle(["pause", "b"]).ok();
    assert!(!sandbox.is_alive(b.pid));
    assert_eq!(sandbox.tmux_sessions(), [""; 0]);
}
