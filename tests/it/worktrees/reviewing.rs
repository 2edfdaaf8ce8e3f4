use e2e::wait_until;
use serde_json::{Value, json};

use super::repository;

#[test]
fn the_diff_is_the_whole_branch_by_file_and_line() {
    let (_daemon, sandbox) = repository();
    sandbox.sh("seq 20 > old; echo x > doomed; echo x > link; git add -A; git commit -qm More");
    sandbox.add_worktree_task("job", &[]);
    let puppet = sandbox.started("job", 1);
    sandbox.ask(&puppet, "printf 'one\\n-- 2\\r\\n\\033[2Jthree' > list.txt; git mv old 'new name'; echo 21 >> 'new name'; git commit -qam First");
    sandbox.finish_work("job", 1, r#"rm doomed; ln -sf list.txt link; printf '\0' > bin; seq 6000 > big; echo é > $'od"d\n é'; touch empty"#);
    sandbox.sh("echo x > later; git add later; git commit -qm Later");
    sandbox.write(sandbox.worktree("job").join("loose"), "");

    let diff = sandbox.get("/fiber/diff?fiber_id=job").ok();
    let summary = |file: &Value| {
        let hunks = file["hunks"].as_array().unwrap().iter();
        let lines = hunks.flat_map(|hunk| hunk["lines"].as_array().unwrap());
        let changed = lines.filter(|line| line["old"].is_null() || line["new"].is_null());
        let changed: Vec<_> = changed
            .map(|line| json!([line["old"], line["new"], line["text"]]))
            .collect();
        json!([file["path"], file["change"], file["omitted"], changed])
    };
    assert_eq!(
        diff["files"]
            .as_array()
            .unwrap()
            .iter()
            .map(summary)
            .collect::<Value>(),
        json!([
            ["big", "added", "too_large", []],
            ["bin", "added", "binary", []],
            ["doomed", "deleted", null, [[1, null, "x"]]],
            ["empty", "added", null, []],
            [
                "link",
                "modified",
                null,
                [[1, null, "x"], [null, 1, "list.txt"]]
            ],
            [
                "list.txt",
                "modified",
                null,
                [
                    [2, null, "two"],
                    [null, 2, "-- 2"],
                    [null, 3, "\u{1b}[2Jthree"]
                ]
            ],
            ["new name", "renamed", null, [[null, 21, "21"]]],
            ["od\"d\n é", "added", null, [[null, 1, "é"]]],
        ])
    );
    assert_eq!(diff["uncommitted"], json!(["loose"]));
    let shown = sandbox.shuttle(["diff", "job"]).ok();
    assert!(
        shown.contains("    2       -two\n          2 +-- 2\n") && !shown.contains('\u{1b}'),
        "{shown}"
    );
}

#[test]
fn comments_reach_every_worker_until_one_closes_the_task() {
    let (daemon, sandbox) = repository();
    sandbox.add_worktree_task("job", &[]);
    let first = sandbox.started("job", 1);
    sandbox.ask(
        &first,
        "printf 'one\\n2\\n' > list.txt; git commit -qam Digits; shuttle close job",
    );
    let review = |flags: &[&str]| sandbox.shuttle([&["review", "job"], flags].concat());
    review(&["-r"]).fails_with("nothing to send");
    review(&["-c", "other.txt:1", "Hm"]).fails_with("is not in its diff");
    review(&["-c", "list.txt:2", &"x".repeat(20_000)]).fails_with("limit of 16 KiB");
    review(&[
        "-c",
        "list.txt:-2",
        "Keep $(this)",
        "-c",
        "list.txt",
        "Withdrawn",
    ])
    .ok();
    let comment = json!({"fiber_id": "job", "path": "list.txt", "line": 2, "text": "Draft"});
    assert_eq!(
        sandbox.post("/fiber/comment", comment).ok()["comments"][2]["id"],
        3
    );
    sandbox
        .post(
            "/fiber/comment",
            json!({"fiber_id": "job", "id": 3, "text": "Spell it"}),
        )
        .ok();
    let card = sandbox.get("/fibers?shuttle=true").ok()["fibers"][0]["card"].take();
    assert_eq!(
        (&card["comments"], &card["worktree"]["branch"]),
        (&json!(3), &json!("shuttle/job"))
    );

    daemon.kill();
    review(&["--delete", "2", "-r", "--message", "Nearly."]).ok();
    assert!(!sandbox.is_alive(first.pid));
    let _daemon = sandbox.start_daemon();
    sandbox.tell(&sandbox.started("job", 2), "shuttle handoff job");
    let prompt = sandbox.finish_work("job", 3, "git checkout main list.txt");
    let expected = "Nearly.\n\nlist.txt:2 (before the change)\n> two\nKeep $(this)\n\nlist.txt:2\n> 2\nSpell it";
    assert!(prompt.ends_with(expected), "{prompt}");

    sandbox
        .post(
            "/fiber/request-changes",
            json!({"fiber_id": "job", "message": "Once more."}),
        )
        .ok();
    let prompt = sandbox.finish_work("job", 4, "true");
    assert!(
        prompt.ends_with("Once more.") && !prompt.contains("Nearly"),
        "{prompt}"
    );
}

#[test]
fn a_task_without_a_worktree_is_reviewed_by_its_commits() {
    let (_daemon, sandbox) = repository();
    sandbox.add_task("job", "puppet");
    let hook = json!({"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_input": {"command": "git commit"}});
    let work = format!(
        "echo three >> list.txt; git commit -qm Three list.txt; echo '{hook}' | shuttle hook commit"
    );
    sandbox.ask(&sandbox.started("job", 1), &work);
    assert!(sandbox.shuttle(["diff", "job"]).ok().contains("3 +three"));

    // When git fails, that is not taken for there being no work.
    let settings = sandbox.project().join(".git/config");
    let sound = sandbox.read(&settings);
    sandbox.write(&settings, "[broken");
    sandbox.shuttle(["diff", "job"]).fails_with("bad config");
    let work = sandbox.get("/fiber/work?fiber_id=job").text;
    assert!(work.contains("bad config"), "{work}");
    sandbox.write(&settings, &sound);
    sandbox.sh("ln -s loop loop");
    let armed = "project_dir: loop\nruntime: {dispatched_at: 2020-01-01T00:00:00Z}";
    sandbox.write_task("astray", "closed", armed);
    wait_until("an error of the disk is told too", || {
        (sandbox.get("/fiber/work?fiber_id=astray").text).contains("cannot be reached")
    });

    sandbox
        .shuttle(["review", "job", "-c", "list.txt:3", "Why?", "-r"])
        .ok();
    assert!(
        sandbox
            .finish_work("job", 2, "true")
            .ends_with("list.txt:3\n> three\nWhy?")
    );
    sandbox.shuttle(["review", "job", "--accept"]).ok();
    assert!(sandbox.is_accepted("job"));
}
