use e2e::Sandbox;
use serde_json::json;

use super::{held, held_pid, repository};

#[test]
fn a_worker_has_its_own_branch_and_the_real_store_and_keeps_them_across_a_handoff() {
    let (_daemon, sandbox) = repository();
    sandbox.sh("mkdir -p keys app; echo secret > .env; echo k > keys/k");
    let settings = [
        "project",
        "--setup",
        "cat .env keys/k > built",
        "--copy",
        ".env",
        "--copy",
        "keys",
        "--copy",
        "absent",
    ];
    sandbox.shuttle(settings).ok();
    sandbox.add_worktree_task("job", &[]);
    let (first, tree) = (sandbox.started("job", 1), sandbox.worktree("job"));
    assert!(tree.starts_with(sandbox.paths().data_dir));
    assert_eq!(
        sandbox.ask(&first, "pwd; git branch --show-current; cat built"),
        format!("{}\nshuttle/job\nsecret\nk", tree.display())
    );

    sandbox.ask(&first, "mkdir deep; (cd deep; felt edit job -o Halfway); felt -C . add found Found; felt init; echo x > draft");
    assert!(sandbox.fiber_text("job").contains("outcome: Halfway"));
    assert!(sandbox.fiber_path("found").exists());
    assert_eq!(sandbox.ask(&first, "git status --porcelain .felt"), "");
    // A store that the project's own tests make is not the user's.
    sandbox.ask(
        &first,
        "mkdir fixture; (cd fixture; felt init; felt add sample Sample)",
    );
    assert!(tree.join("fixture/.felt/sample").exists() && !sandbox.fiber_path("sample").exists());

    sandbox.tell(&first, "shuttle handoff job");
    let second = sandbox.started("job", 2);
    assert_eq!(sandbox.ask(&second, "cat draft"), "x");
    let prompt = sandbox.ask(&second, r#"echo "$PROMPT""#);
    assert!(
        prompt.contains("`felt show job`") && prompt.contains("on the branch shuttle/job"),
        "{prompt}"
    );
    assert!(!sandbox.project().join("draft").exists());
}

#[test]
fn a_store_outside_the_repository_is_reached_from_a_subdirectory_of_it() {
    let sandbox = Sandbox::with_puppet();
    sandbox.sh(
        "git init -q ../code; cd ../code; mkdir app; touch app/a; git add -A; git commit -qm Begin",
    );
    let _daemon = sandbox.start_daemon();
    sandbox.add_fiber("job");
    sandbox
        .shuttle([
            "install",
            "job",
            "--worktree",
            "--disabled",
            "--model",
            "puppet",
            "--project-dir",
            "../code/app",
        ])
        .ok();
    sandbox.shuttle(["dispatch", "job", "--ad-hoc"]).ok();
    let said = sandbox.ask(&sandbox.started("job", 1), "pwd; felt edit job -o Reached");
    assert!(
        said.starts_with(sandbox.worktree("job").join("app").to_str().unwrap()),
        "{said}"
    );
    assert!(sandbox.fiber_text("job").contains("outcome: Reached"));
}

#[test]
fn a_slow_setup_holds_up_nothing_else_and_survives_the_daemon() {
    let (daemon, sandbox) = repository();
    sandbox
        .shuttle(["project", "--setup", &held(&sandbox, "setups")])
        .ok();
    sandbox.add_worktree_task("job", &[]);
    let first = held_pid(&sandbox, "setups", 1);
    sandbox.wait_for_reason("job", "setup command is running");
    sandbox.add_task("other", "puppet");
    sandbox.started("other", 1);

    daemon.kill();
    sandbox.wait_for_death(first);
    let daemon = sandbox.start_daemon();
    let second = held_pid(&sandbox, "setups", 2);
    assert!(daemon.terminate().success());
    sandbox.wait_for_death(second);
    assert!(sandbox.starts("job").is_empty());

    sandbox.write("go", "");
    let _daemon = sandbox.start_daemon();
    sandbox.started("job", 1);
}

#[test]
fn a_setup_that_fails_or_hangs_holds_the_task_until_a_verb() {
    let (_daemon, sandbox) = repository();
    sandbox
        .shuttle(["project", "--setup", "echo no such package; exit 3"])
        .ok();
    sandbox.add_worktree_task("job", &[]);
    sandbox.wait_for_reason("job", "no such package");
    sandbox
        .shuttle([
            "project",
            "--setup",
            &held(&sandbox, "setups"),
            "--timeout-seconds",
            "1",
        ])
        .ok();
    sandbox.shuttle(["resume", "job"]).ok();
    sandbox.wait_for_reason("job", "was stopped after 1 seconds");
    sandbox.shuttle(["project", "--setup", ""]).ok();
    sandbox.shuttle(["resume", "job"]).ok();
    sandbox.started("job", 1);
}

#[test]
fn a_deleted_directory_is_made_again_from_its_branch() {
    let (_daemon, sandbox) = repository();
    sandbox.add_worktree_task("job", &[]);
    sandbox.finish_work("job", 1, "echo kept > new");
    std::fs::remove_dir_all(sandbox.worktree("job")).unwrap();
    sandbox
        .shuttle(["review", "job", "-r", "--message", "More"])
        .ok();
    assert_eq!(sandbox.ask(&sandbox.started("job", 2), "cat new"), "kept");
}

#[test]
fn no_repository_and_a_branch_that_exists_are_refused() {
    let sandbox = Sandbox::with_puppet();
    sandbox.add_fiber("job");
    let install = || sandbox.shuttle(["install", "job", "--worktree", "--project-dir", "."]);
    install().fails_with("is not in a git repository");
    sandbox.sh("git init -q -b main");
    install().fails_with("has no commit on a branch named main");
    sandbox.init_repository();
    sandbox.sh("git branch shuttle/job; git branch shuttle/by-hand");
    install().fails_with("already has a branch named shuttle/job");
    assert!(!sandbox.fiber_text("job").contains("shuttle:"));

    let _daemon = sandbox.start_daemon();
    sandbox.write_task("by-hand", "active", "worktree: true");
    sandbox.wait_for_reason("by-hand", "already has a branch named shuttle/by-hand");
    sandbox.sh("git branch -m shuttle/by-hand mine");
    sandbox.started("by-hand", 1);
}

#[test]
fn settings_that_cannot_be_meant_are_refused_and_never_ignored() {
    let (_daemon, sandbox) = repository();
    for path in ["../home", "/etc", ".", ".git/config"] {
        sandbox
            .shuttle(["project", "--copy", path])
            .fails_with("cannot copy");
    }
    sandbox.shuttle(["project", "--setup", "a && b"]).ok();
    let dir = sandbox.project();
    let set = |check: &str| {
        sandbox.post(
            "/project",
            json!({"dir": dir, "settings": {"setup": "a && b", "check": check}}),
        )
    };
    assert_eq!(set("make test; id").status, 422);
    set("make test").ok();
    assert_eq!(
        sandbox.get(&format!("/project?dir={}", dir.display())).ok()["settings"]["check"],
        "make test"
    );

    let file = config::WorktreeSettings::file(sandbox.env());
    sandbox.write(
        &file,
        &sandbox.read(&file).replace("\"check\"", "\"chekc\""),
    );
    sandbox.write_task("job", "active", "worktree: true");
    sandbox.wait_for_reason("job", "unknown field `chekc`");
    sandbox.write(&file, r#"{"version": 2, "projects": {}}"#);
    sandbox
        .shuttle(["project", "--check", "x"])
        .fails_with("only version 1");
}

#[test]
fn a_task_that_a_worker_adds_belongs_to_the_project_and_not_to_the_worktree() {
    let (_daemon, sandbox) = repository();
    sandbox.add_worktree_task("job", &[]);
    let add = "felt add next Next; shuttle install next --model puppet --project-dir .";
    sandbox.ask(&sandbox.started("job", 1), add);
    assert_eq!(
        sandbox.ask(&sandbox.started("next", 1), "pwd"),
        sandbox.project().to_str().unwrap()
    );
}

#[test]
fn a_prerequisite_that_comes_later_is_merged_by_the_worker() {
    let (_daemon, sandbox) = repository();
    sandbox
        .shuttle(["project", "--setup", "echo run >> setups"])
        .ok();
    for id in ["first", "second"] {
        sandbox.add_worktree_task(id, &[]);
        sandbox.started(id, 1);
    }
    sandbox.ask(&sandbox.started("second", 1), "touch draft");
    sandbox.shuttle(["pause", "second"]).ok();
    sandbox.finish_work("first", 1, "touch first; rm setups");
    sandbox.shuttle(["review", "first", "--accept"]).ok();
    sandbox
        .shuttle(["set-rules", "second", "--after", "first"])
        .ok();
    sandbox.shuttle(["resume", "second"]).ok();

    let said = sandbox.ask(
        &sandbox.started("second", 2),
        r#"echo "$PROMPT"; cat setups"#,
    );
    let merge = format!("git merge {}", sandbox.sh("git rev-parse main"));
    assert!(
        said.contains(&merge) && said.ends_with("conflicts.\nrun"),
        "{said}"
    );
    assert_eq!(
        sandbox.shuttle(["diff", "second", "-j"]).json()["uncommitted"],
        json!(["draft"])
    );
}
