use serde_json::json;

use super::repository;

#[test]
fn cleanup_removes_only_what_is_merged_and_clean() {
    let (daemon, sandbox) = repository();
    let closed = [
        "by-hand", "detached", "dirty", "gone", "reviewed", "unmerged",
    ];
    for id in closed {
        sandbox.add_worktree_task(id, &[]);
        sandbox.finish_work(id, 1, &format!("echo work > {id}"));
        if id != "reviewed" {
            sandbox.shuttle(["close", id, "--tempered=false"]).ok();
        }
        sandbox.wait_for_reason(id, "Closed;");
    }
    sandbox.add_worktree_task("running", &[]);
    sandbox.started("running", 1);
    sandbox.sh("git merge -q shuttle/by-hand shuttle/dirty shuttle/detached");
    sandbox.write(sandbox.worktree("dirty").join("notes"), "unsaved");
    sandbox.sh(&format!(
        "git -C {} checkout -q --detach",
        sandbox.worktree("detached").display()
    ));
    let trees = closed.map(|id| sandbox.worktree(id));
    sandbox.felt(["rm", "gone"]).ok();

    let listed = sandbox.get("/worktrees").ok();
    assert!(
        listed["worktrees"]
            .as_array()
            .unwrap()
            .iter()
            .all(|row| row["bytes"].as_u64() > Some(0))
    );
    assert!(
        sandbox
            .shuttle(["worktrees"])
            .ok()
            .contains("merged and clean")
    );
    daemon.kill();
    let rows = sandbox.shuttle(["worktrees", "--clean", "-j"]).json();
    let mut found: Vec<_> = rows
        .as_array()
        .unwrap()
        .iter()
        .map(|row| json!([row["branch"], row["kept_because"]]))
        .collect();
    found.sort_by_key(ToString::to_string);
    assert_eq!(
        json!(found),
        json!([
            ["shuttle/by-hand", null],
            [
                "shuttle/detached",
                "it is not on the branch shuttle/detached"
            ],
            ["shuttle/dirty", "it has uncommitted changes, in notes"],
            ["shuttle/gone", "it has commits that are not in main"],
            ["shuttle/reviewed", "its task awaits review"],
            ["shuttle/running", "it has a worker"],
            ["shuttle/unmerged", "it has commits that are not in main"],
        ])
    );
    assert_eq!(
        trees.map(|tree| tree.exists()),
        [false, true, true, true, true, true]
    );
    assert_eq!(
        sandbox.sh("git branch --list shuttle/by-hand; git branch --list 'shuttle/*' | grep -c ."),
        "6"
    );
}

#[test]
fn work_left_among_the_setups_own_files_keeps_a_merged_worktree() {
    let (_daemon, sandbox) = repository();
    sandbox
        .shuttle(["project", "--setup", "mkdir -p out; touch out/made"])
        .ok();
    for (id, work, stage) in [
        ("plain", "true", "worktree_removed"),
        ("busy", "echo results > out/table", "worktree_done"),
    ] {
        sandbox.add_worktree_task(id, &[]);
        let worker = sandbox.started(id, 1);
        sandbox.ask(
            &worker,
            &format!("{work}; touch {id}; git add {id}; git commit -qm Work; shuttle close {id}"),
        );
        sandbox.tell(&worker, "exit");
        sandbox.shuttle(["review", id, "--accept"]).ok();
        sandbox.wait_for_stage(id, stage);
    }
    let listed = sandbox.shuttle(["worktrees", "--clean"]).ok();
    assert!(listed.contains("uncommitted changes, in out/"), "{listed}");
    assert!(sandbox.worktree("busy").join("out/table").exists());
}

#[test]
fn the_listings_need_neither_the_marks_nor_a_fiber_that_stays_put() {
    let (daemon, sandbox) = repository();
    sandbox.add_worktree_task("work", &[]);
    sandbox.started("work", 1);
    e2e::wait_until("the run is recorded", || {
        sandbox.shuttle(["status", "work", "-j"]).json()["running"] == true
    });
    daemon.kill();
    let check = |id: &str| {
        for verb in ["worktrees", "ps"] {
            assert_eq!(sandbox.shuttle([verb, "-j"]).json()[0]["fiber_id"], id);
        }
        let status = sandbox.shuttle(["status", id, "-j"]).json();
        assert_eq!(status["running"], true);
    };
    check("work");
    let marks = sandbox.paths().data_dir.join("records/busy");
    std::fs::remove_dir_all(&marks).unwrap();
    check("work");
    sandbox.start_daemon().kill();
    assert!(marks.join("all-marked").exists());
    check("work");
    sandbox.add_fiber("area");
    sandbox.felt(["nest", "work", "area"]).ok();
    check("area/work");
}
