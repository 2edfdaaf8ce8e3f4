use e2e::{Run, Sandbox, wait_until};
use serde_json::json;

use super::{held, held_pid, repository};

fn accept(sandbox: &Sandbox, id: &str) -> Run {
    sandbox.shuttle(["review", id, "--accept"])
}

#[test]
fn a_merge_keeps_uncommitted_work_and_never_brings_back_the_old_store() {
    let (_daemon, sandbox) = repository();
    sandbox.add_fiber("note");
    sandbox.sh("git add -A; git commit -qm Note");
    sandbox
        .shuttle(["project", "--check", "test -e new -a -e later"])
        .ok();
    sandbox.add_worktree_task("job", &[]);
    let tamper =
        "echo stale >> .felt/job/job.md; git rm -qr .felt/note; mkdir .felt/x; touch .felt/x/x.md";
    sandbox.finish_work("job", 1, &format!("echo new > new; {tamper}"));
    sandbox.sh("felt edit note -o Later; touch later; git add -A; git commit -qm Later; felt edit note -o Unsaved; echo mine >> list.txt");
    let (store, tree) = (
        sandbox.sh("git rev-parse main:.felt"),
        sandbox.worktree("job"),
    );

    sandbox
        .post(
            "/transition",
            json!({"fiber_id": "job", "target": "tempered"}),
        )
        .ok();
    sandbox.wait_for_stage("job", "worktree_removed");
    assert!(sandbox.is_accepted("job") && !sandbox.fiber_text("job").contains("stale"));
    assert!(sandbox.fiber_text("note").contains("Unsaved"));
    assert_eq!(sandbox.sh("git rev-parse main:.felt"), store);
    assert_eq!(
        sandbox.sh("cat new list.txt; git log -1 --format=%s"),
        "new\none\ntwo\nmine\nMerge shuttle/job"
    );
    assert_eq!(
        sandbox.sh("git for-each-ref --format='%(refname)'; git worktree list | grep -c ."),
        "refs/heads/main\n1"
    );
    assert!(!tree.exists());
    assert_eq!(
        sandbox.shuttle(["diff", "job", "--stat"]).ok(),
        "new (new, +1 -0)\n"
    );
}

#[test]
fn a_worker_that_accepts_its_own_branch_only_leaves_it_for_review() {
    let (_daemon, sandbox) = repository();
    sandbox.add_worktree_task("job", &[]);
    let (worker, main) = (sandbox.started("job", 1), sandbox.sh("git rev-parse main"));
    let work = "touch new; git add -A; git commit -qm New; shuttle close job --tempered";
    let said = sandbox.ask(&worker, work);
    assert!(said.contains("cannot accept its own branch"), "{said}");
    assert_eq!(sandbox.review("job")["worktree"]["stage"], "worktree_ready");
    assert!(sandbox.fiber_text("job").contains("status: closed") && !sandbox.is_accepted("job"));
    assert_eq!(sandbox.sh("git rev-parse main"), main);

    sandbox.tell(&worker, "exit");
    accept(&sandbox, "job").ok();
    assert!(sandbox.project().join("new").exists());
}

#[test]
fn a_failed_check_a_conflict_and_loose_files_go_back_to_the_worker() {
    let (_daemon, sandbox) = repository();
    sandbox
        .shuttle(["project", "--check", "! grep bug list.txt"])
        .ok();
    sandbox.add_worktree_task("job", &[]);
    sandbox.finish_work("job", 1, "echo a bug >> list.txt");
    let main = sandbox.sh("git rev-parse main");
    accept(&sandbox, "job").fails_with("the check `! grep bug list.txt` failed");
    assert_eq!(sandbox.sh("git rev-parse main"), main);
    let prompt = sandbox.finish_work("job", 2, "sed -i.old s/bug/fix/ list.txt; rm list.txt.old");
    assert!(prompt.contains("Its output ends:\na bug"), "{prompt}");

    sandbox.sh("echo mine >> list.txt; git commit -qm Mine list.txt");
    accept(&sandbox, "job").fails_with("conflicts with main, in list.txt");
    assert_eq!(
        sandbox.sh("git status --porcelain list.txt; cat list.txt"),
        "one\ntwo\nmine"
    );
    let prompt = sandbox.finish_work("job", 3, "git merge main; echo both > list.txt");
    assert!(
        prompt.contains("git merge main") && !prompt.contains("a bug"),
        "{prompt}"
    );

    sandbox.write(sandbox.worktree("job").join("forgotten"), "");
    accept(&sandbox, "job").fails_with("uncommitted changes, in forgotten");
    assert!(!sandbox.is_accepted("job"));
    sandbox.finish_work("job", 4, "true");
    accept(&sandbox, "job").ok();
    assert_eq!(sandbox.sh("cat list.txt forgotten"), "both");
}

#[test]
fn the_users_own_changes_in_the_way_block_the_merge_and_start_no_worker() {
    let (_daemon, sandbox) = repository();
    sandbox.add_worktree_task("job", &[]);
    sandbox.finish_work("job", 1, "echo theirs >> list.txt; echo theirs > local");
    sandbox.sh(
        "git config merge.autoStash true; echo local > .git/info/exclude; echo mine >> list.txt",
    );
    accept(&sandbox, "job").fails_with("list.txt");
    sandbox.wait_for_reason("job", "It was not merged");
    assert_eq!(sandbox.sh("cat list.txt; git stash list"), "one\ntwo\nmine");

    sandbox.sh("git checkout -q list.txt; echo ignored > local");
    accept(&sandbox, "job").fails_with("local");
    assert_eq!(sandbox.sh("cat local list.txt"), "ignored\none\ntwo");

    sandbox.sh("git checkout -qb elsewhere");
    accept(&sandbox, "job").ok();
    assert_eq!(
        sandbox.sh("cat local; git show main:local"),
        "ignored\ntheirs"
    );
    assert_eq!(sandbox.starts("job").len(), 1);
}

#[test]
fn accepts_take_turns_and_survive_the_daemon() {
    let (daemon, sandbox) = repository();
    let check = format!(
        "ls *.new | xargs >> {}/checked; {}",
        sandbox.root().display(),
        held(&sandbox, "checks")
    );
    sandbox.shuttle(["project", "--check", &check]).ok();
    for id in ["a", "b"] {
        sandbox.add_worktree_task(id, &[]);
        sandbox.finish_work(id, 1, &format!("touch {id}.new"));
    }
    sandbox.shuttle(["close", "a", "--tempered"]).ok();
    let first = held_pid(&sandbox, "checks", 1);
    sandbox.shuttle(["close", "b", "--tempered"]).ok();
    sandbox.wait_for_reason("b", "its turn");
    daemon.kill();
    sandbox.wait_for_death(first);
    assert!(!sandbox.is_accepted("a"));

    let _daemon = sandbox.start_daemon();
    held_pid(&sandbox, "checks", 2);
    sandbox.sh("touch user.new; git add user.new; git commit -qm Meanwhile");
    sandbox.write("go", "");
    wait_until("both are accepted", || {
        sandbox.is_accepted("a") && sandbox.is_accepted("b")
    });
    assert_eq!(
        sandbox.read("checked"),
        "a.new\na.new\na.new user.new\na.new b.new user.new\n"
    );
}

#[test]
fn a_daemon_killed_as_the_target_moves_merges_once() {
    for state in ["prepared", "committed"] {
        let (daemon, sandbox) = repository();
        sandbox.add_worktree_task("job", &[]);
        sandbox.finish_work("job", 1, "echo new > new; echo three >> list.txt");
        // git has written the files by then. Refused, the update leaves them as a killed git would.
        let hook = format!(
            "#!/bin/bash\n[ $1 = {state} ] && grep -q refs/heads/main || exit 0\nrm $0; kill -9 {}; exit 1\n",
            daemon.pid()
        );
        sandbox.write("project/.git/hooks/reference-transaction", &hook);
        sandbox.sh("chmod +x .git/hooks/reference-transaction");
        sandbox.shuttle(["close", "job", "--tempered"]).ok();
        daemon.wait();
        wait_until("git has ended", || {
            sandbox.sh("find .git -name '*.lock'").is_empty()
        });
        sandbox.sh("git reset -q");
        assert!(!sandbox.is_accepted("job"));

        let _daemon = sandbox.start_daemon();
        sandbox.wait_for_stage("job", "worktree_removed");
        assert!(sandbox.is_accepted("job"));
        assert_eq!(
            sandbox.sh(
                "git rev-list --merges --count main; git status --porcelain new list.txt; cat new"
            ),
            "1\nnew"
        );
    }
}

#[test]
fn a_task_that_leaves_review_is_not_merged() {
    let (_daemon, sandbox) = repository();
    sandbox
        .shuttle(["project", "--check", &held(&sandbox, "checks")])
        .ok();
    sandbox.add_worktree_task("job", &[]);
    sandbox.finish_work("job", 1, "touch new");
    sandbox.shuttle(["close", "job", "--tempered"]).ok();
    let check = held_pid(&sandbox, "checks", 1);
    sandbox.shuttle(["reopen", "job"]).ok();
    sandbox.wait_for_death(check);
    sandbox.write("go", "");
    sandbox.finish_work("job", 2, "touch unreviewed");
    assert_eq!(sandbox.review("job")["worktree"]["stage"], "worktree_ready");
    assert!(!sandbox.project().join("new").exists());
}

#[test]
fn without_merging_a_dependent_still_starts_from_the_accepted_branch() {
    let (_daemon, sandbox) = repository();
    sandbox.shuttle(["project", "--merge", "false"]).ok();
    sandbox.add_worktree_task("first", &[]);
    sandbox.finish_work(
        "first",
        1,
        "echo one > first; echo stale >> .felt/first/first.md",
    );
    accept(&sandbox, "first").ok();
    assert!(sandbox.is_accepted("first") && !sandbox.project().join("first").exists());

    sandbox.shuttle(["project", "--merge", "true"]).ok();
    sandbox.add_worktree_task("second", &["--after", "first"]);
    sandbox.finish_work("second", 1, "cp first second");
    assert_eq!(
        sandbox.shuttle(["diff", "second", "--stat"]).ok(),
        "second (new, +1 -0)\n"
    );
    accept(&sandbox, "second").ok();
    assert_eq!(
        sandbox.sh("cat first second; git grep -c stale main || true"),
        "one\none"
    );
}

#[test]
fn a_role_is_merged_run_by_run() {
    let (_daemon, sandbox) = repository();
    sandbox.write_task("role", "open", "kind: pinned\nworktree: true");
    for run in 1..=2 {
        sandbox.shuttle(["dispatch", "role", "--ad-hoc"]).ok();
        sandbox.finish_work("role", run, &format!("echo {run} >> runs"));
        accept(&sandbox, "role").ok();
        sandbox.wait_for_stage("role", "worktree_removed");
        assert!(sandbox.fiber_text("role").contains("status: open"));
    }
    assert_eq!(sandbox.sh("cat runs"), "1\n2");
}

#[test]
fn no_verb_accepts_a_role_and_leaves_its_work_unmerged() {
    let (_daemon, sandbox) = repository();
    let block = "kind: standing\nworktree: true\nschedule: {expr: 0 0 29 2 *, tz: UTC}";
    sandbox.write_task("role", "open", block);
    sandbox.shuttle(["dispatch", "role", "--ad-hoc"]).ok();
    sandbox.finish_work("role", 1, "echo 1 >> runs");
    sandbox
        .shuttle(["close", "role", "--tempered"])
        .fails_with("commits that are not in main");
    sandbox.shuttle(["resume", "role"]).fails_with("not merged");
    sandbox.shuttle(["accept", "role"]).ok();
    sandbox.wait_for_stage("role", "worktree_removed");

    sandbox.shuttle(["dispatch", "role", "--ad-hoc"]).ok();
    let worker = sandbox.started("role", 2);
    sandbox.ask(&worker, "echo 2 >> runs; git commit -qam More");
    sandbox.shuttle(["accept", "role"]).ok();
    sandbox.tell(&worker, "exit");
    sandbox.wait_for_stage("role", "worktree_removed");
    assert_eq!(sandbox.sh("cat runs"), "1\n2");
    assert!(sandbox.fiber_text("role").contains("status: active"));
}

#[test]
fn a_branch_is_merged_though_its_worktree_cannot_be_made_again() {
    let (_daemon, sandbox) = repository();
    sandbox.add_worktree_task("job", &[]);
    sandbox.finish_work("job", 1, "echo new > new");
    std::fs::remove_dir_all(sandbox.worktree("job")).unwrap();
    sandbox.shuttle(["project", "--setup", "false"]).ok();
    sandbox.shuttle(["reopen", "job"]).ok();
    sandbox.wait_for_stage("job", "worktree_failed");
    sandbox.sh("cp .git/config sound; echo [broken > .git/config");
    let close = sandbox.shuttle(["close", "job", "--tempered"]);
    close.fails_with("bad config");
    sandbox.sh("mv sound .git/config");
    accept(&sandbox, "job").ok();
    assert_eq!(sandbox.sh("cat new"), "new");
}

#[test]
fn a_checkout_that_changes_branch_under_a_merge_is_left_alone() {
    let (_daemon, sandbox) = repository();
    sandbox.add_worktree_task("job", &[]);
    sandbox.finish_work("job", 1, "touch new");
    let before = sandbox.sh("git branch other; git rev-parse other; touch .git/index.lock");
    let has_left = |stages: &[&str]| {
        let stage = sandbox.review("job")["worktree"]["stage"].take();
        stages.iter().all(|each| stage != *each)
    };
    sandbox.shuttle(["close", "job", "--tempered"]).ok();
    wait_until("the merge has begun", || has_left(&["merge_queued"]));
    sandbox.sh("git symbolic-ref HEAD refs/heads/other; rm .git/index.lock");
    wait_until("the merge is over", || has_left(&["merging"]));
    assert_eq!(sandbox.sh("git rev-parse other"), before);
}

#[test]
fn a_waiting_worktree_gets_what_its_prerequisite_adds_on_a_second_run() {
    let (_daemon, sandbox) = repository();
    sandbox.add_worktree_task("first", &[]);
    sandbox.finish_work("first", 1, "echo one > first");
    sandbox.add_worktree_task("second", &["--after", "first", "--wait-for", "closed"]);
    sandbox.finish_work("second", 1, "true");
    sandbox.shuttle(["reopen", "first"]).ok();
    sandbox.started("first", 2);
    sandbox.shuttle(["reopen", "second"]).ok();
    sandbox.wait_for_reason("second", "Waiting for first");
    sandbox.finish_work("first", 2, "echo two > first");
    let tip = sandbox.sh("git rev-parse shuttle/first");
    let prompt = sandbox.finish_work("second", 2, "true");
    assert!(prompt.contains(&format!("git merge {tip}")), "{prompt}");
}
