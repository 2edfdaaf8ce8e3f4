//! Armed tasks that must not start, and what lets them.

use e2e::Sandbox;
use serde_json::{Value, json};

fn git(sandbox: &Sandbox, args: &str) {
    sandbox.run("git", args.split(' ')).ok();
}

#[test]
fn the_first_boot_holds_what_was_armed_until_released_even_across_a_restart() {
    let sandbox = Sandbox::with_puppet();
    for id in ["old", "named"] {
        sandbox.write_task(id, "active", "");
    }
    let daemon = sandbox.start_daemon();
    sandbox.wait_for_reason("old", "first start");
    sandbox.write_task("new", "active", "");
    sandbox.shuttle(["resume", "named"]).ok();
    sandbox.started("new", 1);
    sandbox.started("named", 1);

    daemon.terminate();
    let _daemon = sandbox.start_daemon();
    let state = sandbox.get("/state").ok();
    assert_eq!(
        (
            &state["boot_quarantine"],
            &state["pending_launch"][0]["fiber_id"]
        ),
        (&json!(true), &json!("old"))
    );
    assert_eq!(sandbox.starts("old"), []);

    sandbox.shuttle(["daemon", "release"]).ok();
    sandbox.started("old", 1);
    sandbox.shuttle(["daemon", "release"]).ok();
}

#[test]
fn a_store_that_the_first_boot_could_not_reach_is_held_when_it_appears() {
    let sandbox = Sandbox::with_puppet();
    sandbox.write_task("old", "active", "");
    let (store, away) = (sandbox.project().join(".felt"), sandbox.root().join("away"));
    std::fs::rename(&store, &away).unwrap();
    sandbox.start_daemon().terminate();

    std::fs::rename(&away, &store).unwrap();
    let _daemon = sandbox.start_daemon();
    sandbox.wait_for_reason("old", "first start");
    sandbox.write_task("new", "active", "");
    sandbox.started("new", 1);
    assert_eq!(sandbox.starts("old"), []);
}

#[test]
fn an_ordinary_restart_holds_nothing_but_a_long_absence_does() {
    let sandbox = Sandbox::with_puppet();
    sandbox.start_daemon().kill();
    sandbox.write_task("a", "active", "");
    let daemon = sandbox.start_daemon();
    sandbox.started("a", 1);
    daemon.terminate();

    let mut beat: Value = serde_json::from_str(&sandbox.read(sandbox.paths().heartbeat)).unwrap();
    beat["at"] = (beat["at"].as_i64().unwrap() - 25 * 3_600_000).into();
    sandbox.write(sandbox.paths().heartbeat, &beat.to_string());
    sandbox.write_task("b", "active", "");
    let _daemon = sandbox.start_daemon();
    sandbox.wait_for_reason("b", "more than a day");
    sandbox.tell(&sandbox.started("a", 1), "shuttle handoff a");
    sandbox.started("a", 2);
}

#[test]
fn a_repository_in_mid_merge_starts_nothing_new_but_restarts_a_crashed_worker() {
    let sandbox = Sandbox::with_puppet();
    git(&sandbox, "init -q -b main");
    git(&sandbox, "commit -q --allow-empty -m root");
    for branch in ["side", "main"] {
        git(&sandbox, &format!("checkout -q -B {branch} main"));
        sandbox.write("project/clash", branch);
        git(&sandbox, "add clash");
        git(&sandbox, "commit -q -m clash");
    }
    let _daemon = sandbox.start_daemon();
    sandbox.write_task("old", "active", "");
    let worker = sandbox.started("old", 1);

    assert_eq!(sandbox.run("git", ["merge", "side"]).code, Some(1));
    sandbox.write_task("new", "active", "");
    sandbox.wait_for_reason("new", "merge");
    sandbox.tell(&worker, "exit 1");
    sandbox.started("old", 2);
    assert_eq!(sandbox.starts("new"), []);

    git(&sandbox, "merge --abort");
    sandbox.started("new", 1);
}

#[test]
fn an_old_commit_that_comes_back_does_not_run_again_until_a_verb() {
    let sandbox = Sandbox::with_puppet();
    sandbox.write_task("docs", "active", "");
    for command in ["init -q", "add .", "commit -q -m armed"] {
        git(&sandbox, command);
    }
    let _daemon = sandbox.start_daemon();
    sandbox.shuttle(["daemon", "release"]).ok();
    sandbox.tell(&sandbox.started("docs", 1), "shuttle close docs; exit");
    sandbox.wait_for_reason("docs", "Closed;");

    git(&sandbox, "checkout -q .");
    sandbox.wait_for_reason("docs", "older than its last run");
    assert_eq!(sandbox.starts("docs").len(), 1);
    sandbox.shuttle(["resume", "docs"]).ok();
    sandbox.started("docs", 2);
}

#[test]
fn a_task_that_loses_the_uid_it_was_given_keeps_its_worker_and_does_not_run_again() {
    let sandbox = Sandbox::with_puppet();
    let _daemon = sandbox.start_daemon();
    let typed = "---\nstatus: active\nshuttle: {host: testhost, agent: puppet}\n---\n";
    let save = || sandbox.write(sandbox.fiber_path("docs"), typed);
    save();
    let worker = sandbox.started("docs", 1);

    save();
    e2e::wait_until("the uid is back", || {
        sandbox.fiber_text("docs").contains("\nid: ")
    });
    sandbox
        .shuttle(["dispatch", "docs"])
        .fails_with("already has a worker");
    sandbox.shuttle(["pause", "docs"]).ok();
    assert!(!sandbox.is_alive(worker.pid));

    save();
    sandbox.wait_for_reason("docs", "older than its last run");
    assert_eq!(sandbox.starts("docs").len(), 1);
}

#[test]
fn a_uid_in_two_files_runs_in_neither_until_one_is_chosen() {
    let sandbox = Sandbox::with_puppet();
    let _daemon = sandbox.start_daemon();
    sandbox.write_task("docs", "open", "");
    sandbox.write(sandbox.fiber_path("copy"), &sandbox.fiber_text("docs"));
    sandbox.wait_for_reason("copy", "draft");
    for id in ["docs", "copy"] {
        sandbox.edit_by_hand(id, "status: open", "status: active");
    }
    sandbox.wait_for_reason("docs", "copy/copy.md");
    sandbox.wait_for_reason("copy", "docs/docs.md");
    assert_eq!(sandbox.read("starts"), "");

    e2e::wait_until("the daemon has noted the pair", || {
        sandbox.shuttle(["resume", "copy"]).code == Some(0) && !sandbox.starts("copy").is_empty()
    });
    sandbox.wait_for_reason("docs", "copy/copy.md");
    assert_eq!(sandbox.read("starts").lines().count(), 1);
}

#[test]
fn a_run_begun_on_another_host_is_awaited() {
    let sandbox = Sandbox::with_puppet();
    let _daemon = sandbox.start_daemon();
    sandbox.write_task(
        "docs",
        "active",
        "runtime:\n  host: cluster\n  dispatched_at: '2026-01-01T10:00:00Z'",
    );
    sandbox.wait_for_reason("docs", "began on cluster");
    assert_eq!(sandbox.starts("docs"), []);

    sandbox.edit_by_hand(
        "docs",
        "host: cluster",
        "host: cluster\n    handed_off_at: '2026-01-01T11:00:00Z'",
    );
    sandbox.started("docs", 1);
}

#[test]
fn a_worker_on_another_node_of_this_home_is_unknown_until_forgotten() {
    let sandbox = Sandbox::with_puppet();
    let daemon = sandbox.start_daemon();
    sandbox.add_task("docs", "puppet");
    let worker = sandbox.started("docs", 1);
    sandbox.wait_for_reason("docs", "Running");
    daemon.terminate();
    sandbox.tmux(["kill-server"]).ok();
    sandbox.wait_for_death(worker.pid);
    let uid = sandbox.felt(["show", "docs", "--field", "id"]).ok();
    let path = sandbox
        .paths()
        .data_dir
        .join(format!("records/{}.json", uid.trim()));
    let mut record: Value = serde_json::from_str(&sandbox.read(&path)).unwrap();
    record["run"]["node"] = json!({"name": "login2", "boot": "another"});
    sandbox.write(&path, &record.to_string());

    let _daemon = sandbox.start_daemon();
    sandbox.shuttle(["resume", "docs"]).ok();
    assert_eq!(
        sandbox
            .post(
                "/dispatch",
                json!({"fiber_id": "docs", "force": true, "resume_mode": "fresh"})
            )
            .status,
        409
    );
    sandbox.wait_for_reason("docs", "login2");
    assert_eq!(sandbox.starts("docs").len(), 1);

    sandbox.shuttle(["forget", "docs"]).ok();
    sandbox.started("docs", 2);
}
