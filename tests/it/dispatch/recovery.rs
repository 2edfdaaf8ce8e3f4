//! Deaths of actors, of the daemon and of tmux.

use std::time::Duration;

use e2e::{Sandbox, find_program, wait_until};
use serde_json::{Value, json};

const BURST: usize = 12;

fn arm_a_burst(sandbox: &Sandbox, round: usize) -> Vec<String> {
    let ids: Vec<_> = (0..BURST).map(|n| format!("r{round}-{n}")).collect();
    ids.iter()
        .for_each(|id| drop(sandbox.write_task(id, "active", "")));
    ids
}

/// Every task has one worker, which the daemon knows, and has never had another.
fn assert_each_runs_once(sandbox: &Sandbox, ids: &[String]) {
    wait_until("the daemon has a worker for every task", || {
        let state = sandbox.get("/state").json();
        state["eligible"]
            .as_array()
            .is_some_and(|workers| workers.len() == ids.len())
            && ids.iter().all(|id| !sandbox.starts(id).is_empty())
    });
    for id in ids {
        let starts = sandbox.starts(id);
        assert_eq!(starts.len(), 1, "{id} was started twice");
        assert!(sandbox.is_alive(starts[0].pid), "{id} lost its worker");
    }
}

fn roomy_sandbox() -> Sandbox {
    let sandbox = Sandbox::with_puppet();
    sandbox.write(sandbox.paths().host_config, r#"{"max_workers": 500}"#);
    sandbox
}

#[test]
fn sigkill_at_any_moment_of_a_burst_loses_no_worker_and_starts_none_twice() {
    let sandbox = roomy_sandbox();
    let mut rng = fastrand::Rng::with_seed(2);
    let mut ids = Vec::new();
    for round in 0..10 {
        sandbox.start_daemon().terminate();
        ids.extend(arm_a_burst(&sandbox, round));
        let intents =
            || std::fs::read_dir(sandbox.paths().data_dir.join("runs")).map_or(0, Iterator::count);
        let begun = intents();
        let daemon = sandbox.spawn_daemon();
        wait_until("the burst begins", || intents() > begun);
        // Not a wait for anything: it chooses the moment of the kill.
        std::thread::sleep(Duration::from_micros(rng.u64(..60_000)));
        daemon.kill();
    }
    let _daemon = sandbox.start_daemon();
    assert_each_runs_once(&sandbox, &ids);
}

fn actors(node: &Value, prefix: &str, found: &mut Vec<String>) {
    for child in node["children"].as_array().into_iter().flatten() {
        let path = format!("{prefix}{}", child["name"].as_str().unwrap());
        actors(child, &format!("{path}/"), found);
        found.push(path);
    }
}

#[test]
fn killing_any_actor_in_a_burst_loses_no_worker_and_starts_none_twice() {
    let sandbox = roomy_sandbox();
    let _daemon = sandbox.start_daemon();
    let mut ids = vec!["first".to_owned()];
    sandbox.add_task("first", "puppet");
    assert_each_runs_once(&sandbox, &ids);
    let mut paths = Vec::new();
    wait_until("the worker has a watcher", || {
        paths.clear();
        actors(&sandbox.get("/tree").ok(), "", &mut paths);
        paths
            .iter()
            .any(|path| path.starts_with("dispatch/watchers/"))
    });
    assert!(paths.len() >= 10, "{paths:?}");

    for (round, path) in paths.iter().enumerate() {
        ids.extend(arm_a_burst(&sandbox, round));
        // The listener may die before it has answered.
        let body = json!({"path": path}).to_string();
        let url = format!("{}/api/v1/tree/kill", sandbox.url());
        let json = "Content-Type: application/json";
        // It may still be coming back from the kill of an elder.
        wait_until(&format!("{path} has been killed"), || {
            let args = ["-s", "-w", "%{http_code}", "-H", json, "-d", &body, &url];
            sandbox.run("curl", args).stdout.ends_with("200") || path.starts_with("api")
        });
        wait_until("the daemon serves again", || {
            sandbox.shuttle(["daemon", "status"]).code == Some(0)
        });
        ids[ids.len() - BURST..]
            .iter()
            .for_each(|id| drop(sandbox.started(id, 1)));
    }
    assert_each_runs_once(&sandbox, &ids);
    sandbox.tell(&sandbox.started("first", 1), "shuttle handoff first");
    sandbox.started("first", 2);
}

#[test]
fn a_new_daemon_adopts_the_living_and_restarts_those_that_died_meanwhile() {
    let sandbox = Sandbox::with_puppet();
    let daemon = sandbox.start_daemon();
    let [lives, dies] = ["lives", "dies"].map(|id| {
        sandbox.add_task(id, "puppet");
        sandbox.started(id, 1)
    });
    daemon.kill();
    sandbox.tell(&dies, "exit 1");
    sandbox.wait_for_death(dies.pid);

    let _daemon = sandbox.start_daemon();
    sandbox.started("dies", 2);
    assert_eq!(sandbox.starts("lives"), std::slice::from_ref(&lives));
    sandbox.tell(&lives, "exit 1");
    sandbox.started("lives", 2);
}

#[test]
fn sessions_that_another_daemon_started_are_adopted_and_not_started_again() {
    let sandbox = Sandbox::with_puppet();
    for id in ["named", "legacy"] {
        sandbox.write_task(
            id,
            "active",
            "runtime:\n  dispatched_at: '2026-01-01T10:00:00Z'",
        );
    }
    let uid = sandbox.felt(["show", "named", "--field", "id"]).ok();
    for session in [
        format!("renamed-{}-shuttle", uid.trim()),
        "legacy-shuttle".to_owned(),
        "strangers-shuttle".to_owned(),
    ] {
        sandbox
            .tmux(["new-session", "-d", "-s", &session, "sleep 600"])
            .ok();
    }
    let _daemon = sandbox.start_daemon();
    sandbox.shuttle(["daemon", "release"]).ok();
    wait_until("both are adopted", || {
        sandbox.get("/state").ok()["claimed_count"] == 2
    });
    assert_eq!(sandbox.read("starts"), "");

    sandbox.tmux(["kill-session", "-t", "=legacy-shuttle"]).ok();
    sandbox.started("legacy", 1);
    sandbox.shuttle(["pause", "named"]).ok();
    assert_eq!(sandbox.tmux_sessions().len(), 2);
}

#[test]
fn a_worker_dies_with_its_tmux_server_and_is_started_again() {
    let sandbox = Sandbox::with_puppet();
    let _daemon = sandbox.start_daemon();
    sandbox.add_task("docs", "puppet");
    let first = sandbox.started("docs", 1);
    sandbox.tmux(["kill-server"]).ok();
    sandbox.started("docs", 2);
    assert!(!sandbox.is_alive(first.pid));
}

#[test]
fn a_tmux_server_that_cannot_be_found_proves_nothing() {
    let sandbox = Sandbox::with_puppet();
    let daemon = sandbox.start_daemon();
    sandbox.add_task("docs", "puppet");
    let worker = sandbox.started("docs", 1);
    daemon.kill();
    let socket = sandbox.tmux(["display", "-p", "#{socket_path}"]).ok();
    let aside = sandbox.root().join("socket-aside");
    std::fs::rename(socket.trim(), &aside).unwrap();

    let _daemon = sandbox.start_daemon();
    sandbox.wait_for_reason("docs", "Running");
    std::fs::rename(&aside, socket.trim()).unwrap();
    assert_eq!(sandbox.starts("docs"), [worker]);
}

#[test]
fn a_boot_that_could_not_be_told_is_no_reboot() {
    let sandbox = Sandbox::with_puppet();
    let daemon = sandbox.start_daemon();
    sandbox.add_task("docs", "puppet");
    let worker = sandbox.started("docs", 1);
    sandbox.wait_for_reason("docs", "Running");
    daemon.kill();
    let uid = sandbox.felt(["show", "docs", "--field", "id"]).ok();
    let path = (sandbox.paths().data_dir).join(format!("records/{}.json", uid.trim()));
    let mut record: Value = sandbox.read(&path).parse().unwrap();
    *record.pointer_mut("/run/node/boot").unwrap() = "".into();
    sandbox.write(path, &record.to_string());

    sandbox.shuttle(["pause", "docs"]).ok();
    sandbox.wait_for_death(worker.pid);
}

#[test]
fn a_launch_that_tmux_never_answers_is_kept_if_it_began() {
    let sandbox = Sandbox::with_puppet();
    let tmux = find_program("tmux").unwrap();
    sandbox.write_program(
        "tmux",
        &format!(
            r#"{} "$@" || exit; [[ $* != *new-session* ]] || sleep 600"#,
            tmux.display()
        ),
    );
    let _daemon = sandbox.start_daemon();
    sandbox.write_task("docs", "active", "");
    assert_each_runs_once(&sandbox, &["docs".to_owned()]);
}

#[test]
fn a_launch_that_tmux_runs_too_late_does_nothing() {
    let sandbox = Sandbox::with_puppet();
    sandbox
        .tmux(["new-session", "-d", "-s", "mine", "sleep 600"])
        .ok();
    let server = sandbox.tmux(["display", "-p", "#{pid}"]).ok();
    let _daemon = sandbox.start_daemon();

    sandbox.run("kill", ["-STOP", server.trim()]).ok();
    sandbox.write_task("docs", "active", "");
    wait_until("the launch is given up", || {
        sandbox.get("/state").ok()["blocked"]
            .to_string()
            .contains("did not answer")
    });
    sandbox.run("kill", ["-CONT", server.trim()]).ok();
    assert_each_runs_once(&sandbox, &["docs".to_owned()]);
}
