//! What is left of deleted tasks.

use std::time::{Duration, SystemTime};

use e2e::{Sandbox, wait_until};

#[test]
fn a_deleted_tasks_runs_go_after_a_week_and_its_old_commit_is_still_held() {
    let sandbox = Sandbox::with_puppet();
    let daemon = sandbox.start_daemon();
    let mut armed = String::new();
    let [recent, kept, old] = ["recent", "kept", "old"].map(|id| {
        sandbox.write_task(id, "active", "");
        let worker = sandbox.started(id, 1);
        armed = sandbox.fiber_text(id);
        sandbox.tell(&worker, &format!("shuttle close {id}; exit"));
        wait_until("the run is settled", || {
            sandbox.shuttle(["status", id, "--json"]).json()["last_ending"] == "closed"
        });
        let uid = sandbox.felt(["show", id, "--field", "id"]).ok();
        uid.trim().to_owned()
    });
    daemon.terminate();
    let data = sandbox.paths().data_dir;
    let record = |uid: &str| data.join(format!("records/{uid}.json"));
    for uid in [&kept, &old] {
        let long_ago = SystemTime::now() - Duration::from_secs(8 * 24 * 60 * 60);
        let file = std::fs::File::open(record(uid)).unwrap();
        file.set_modified(long_ago).unwrap();
    }
    for id in ["recent", "old"] {
        std::fs::remove_file(sandbox.fiber_path(id)).unwrap();
    }

    let daemon = sandbox.start_daemon();
    wait_until("the record is put away", || !record(&old).exists());
    daemon.terminate();
    let has_runs = [&recent, &kept, &old].map(|uid| data.join("runs").join(uid).exists());
    assert_eq!(has_runs, [true, true, false]);

    sandbox.write(sandbox.fiber_path("old"), &armed);
    let status = sandbox.shuttle(["status", "old", "--json"]).json();
    assert_eq!(status["reason_code"], "rolled_back");
    let _daemon = sandbox.start_daemon();
    assert_eq!(
        sandbox.get("/state").ok()["blocked"][0]["reason"],
        "rolled_back"
    );
    assert_eq!(sandbox.starts("old").len(), 1);
    sandbox.shuttle(["resume", "old"]).ok();
    sandbox.started("old", 2);
}

#[test]
fn a_task_that_is_closed_and_then_deleted_loses_its_worker_and_does_not_run_again() {
    let sandbox = Sandbox::with_puppet();
    let _daemon = sandbox.start_daemon();
    sandbox.write_task("docs", "active", "");
    let worker = sandbox.started("docs", 1);
    let report = |phase: &str| format!(r#"shuttle hook event <<<'{{"phase": "{phase}"}}'"#);
    sandbox.ask(&worker, &report("working"));
    let armed = sandbox.fiber_text("docs");
    sandbox.ask(&worker, "shuttle close docs");
    let uid = sandbox.felt(["show", "docs", "--field", "id"]).ok();
    let record = format!("records/{}.json", uid.trim());
    wait_until("the close is noted", || {
        (sandbox.read(sandbox.paths().data_dir.join(&record))).contains("by_user")
    });
    std::fs::remove_file(sandbox.fiber_path("docs")).unwrap();
    wait_until("the daemon has no card for it", || {
        sandbox.get("/fibers?shuttle=true").ok()["fibers"][0].is_null()
    });
    assert!(sandbox.is_alive(worker.pid));
    sandbox.tell(&worker, &report("waiting"));
    sandbox.wait_for_death(worker.pid);
    wait_until("the run is settled", || {
        (sandbox.read(sandbox.paths().data_dir.join(&record))).contains("ended_at")
    });

    sandbox.write(sandbox.fiber_path("docs"), &armed);
    wait_until("it is held", || {
        sandbox.get("/state").ok()["blocked"][0]["reason"] == "rolled_back"
    });
    assert_eq!(sandbox.starts("docs").len(), 1);
}
