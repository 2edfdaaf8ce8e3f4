use crate::project::Project;

/// Two clones of one store, `here` and `there`. Commands run in `here`.
fn clones() -> Project {
    let mut project = Project::without_store();
    project.git("init --bare remote");
    project.git("clone remote here");
    project.ok(&["-C", "here", "init"]);
    project.ok(&["-C", "here", "add", "oar", "Oar"]);
    project.git("-C here add .");
    project.git("-C here commit -m Start");
    project.git("-C here push -u origin main");
    project.git("clone remote there");
    project.cwd = project.root.join("here");
    project
}

fn commit(project: &Project, clone: &str, args: &[&str]) {
    project.ok(&[&["-C", clone], args].concat());
    project.git(&format!("-C {clone} add ."));
    project.git(&format!("-C {clone} commit -m Work"));
}

#[test]
fn sync_merges_and_pushes_around_unstaged_work() {
    let project = clones();
    commit(&project, "../there", &["add", "sail", "Sail"]);
    project.git("-C ../there push");
    commit(&project, ".", &["add", "keel", "Keel"]);
    project.ok(&["edit", "oar", "-t", "unsaved"]);

    assert!(
        project
            .ok(&["sync", "--push"])
            .starts_with("Fetching origin/main\n")
    );
    assert_eq!(project.ids(&["ls", "-s", "all"]), "oar sail keel");
    assert_eq!(
        project.git("rev-parse HEAD"),
        project.git("-C ../remote rev-parse main")
    );
    assert_eq!(project.git("status --short"), " M .felt/oar/oar.md\n");
}

#[test]
fn an_ignored_file_is_never_overwritten() {
    for (theirs, ours) in [("env", "env"), ("env/key", "env"), ("env", "env/key")] {
        let project = clones();
        let write = |path: String, text: &str| {
            let path = project.root.join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(&path, text).unwrap();
            path
        };
        write(format!("there/{theirs}"), "theirs");
        commit(&project, "../there", &["add", "sail", "Sail"]);
        project.git("-C ../there push");
        write("here/.git/info/exclude".into(), "env");
        let ours = write(format!("here/{ours}"), "ours");
        commit(&project, ".", &["add", "keel", "Keel"]);

        project.refuses(&["sync"], "files that git ignores here");
        assert_eq!(std::fs::read_to_string(&ours).unwrap(), "ours");
        std::fs::remove_file(ours).unwrap();
        project.ok(&["sync"]);
    }
}

#[test]
fn a_branch_with_no_commit_keeps_its_ignored_files_too() {
    let project = clones();
    project.write("there/env", "theirs");
    commit(&project, "../there", &["add", "sail", "Sail"]);
    project.git("-C ../there push");
    project.git("update-ref -d HEAD");
    project.git("rm -r --force .felt/oar");
    project.git("rm -r --cached .");
    project.write("here/.git/info/exclude", "env");
    project.write("here/env", "ours");

    project.refuses(&["sync"], "files that git ignores here");
    assert_eq!(
        std::fs::read_to_string(project.cwd.join("env")).unwrap(),
        "ours"
    );
}

#[test]
fn nothing_is_merged_when_git_cannot_say_what_is_in_the_way() {
    let project = clones();
    commit(&project, "../there", &["add", "sail", "Sail"]);
    project.git("-C ../there push");
    project.git("config diff.orderFile missing");

    project.refuses(&["sync"], "git diff failed");
    assert_eq!(project.ids(&["ls", "-s", "all"]), "oar");
}

#[test]
fn a_conflict_is_left_to_be_resolved() {
    let project = clones();
    commit(&project, "../there", &["edit", "oar", "--name", "Theirs"]);
    project.git("-C ../there push");
    commit(&project, ".", &["edit", "oar", "--name", "Ours"]);

    project.refuses(&["sync", "--push"], "resolve any conflict");
    project.refuses(&["show", "oar"], "git conflict markers");
    project.refuses(&["sync"], "unmerged");
    project.git("checkout --ours .");
    project.git("add .");
    project.refuses(&["sync"], "merge is in progress");
    assert_eq!(
        fiber::git::operation_in_progress(&project.cwd),
        Some(fiber::git::Operation::Merge)
    );
}

#[test]
fn sync_says_why_it_cannot_start() {
    Project::new().refuses(&["sync"], "not in a git repository");
    let project = clones();
    project.write("here/outside-the-store", "");
    project.git("add .");
    project.refuses(&["sync"], "staged");
    project.git("reset");
    project.git("checkout --detach");
    project.refuses(&["sync"], "detached");
    project.git("checkout -b local --track main");
    project.refuses(&["sync"], "tracks no remote");
}

#[test]
fn a_worktree_has_operations_of_its_own() {
    let project = clones();
    project.git("worktree add ../side");
    project.write("here/.git/worktrees/side/index.lock", "");
    assert_eq!(
        fiber::git::operation_in_progress(&project.root.join("side/.felt")),
        Some(fiber::git::Operation::Checkout)
    );
    assert_eq!(fiber::git::operation_in_progress(&project.cwd), None);
}

#[test]
fn a_repository_that_git_refuses_is_not_taken_for_none() {
    let project = clones();
    project.write("here/.git/config", "[broken");
    project.refuses(&["sync"], "bad config");
}

#[test]
fn a_branch_that_is_set_to_squash_is_still_merged() {
    let project = clones();
    commit(&project, "../there", &["add", "sail", "Sail"]);
    project.git("-C ../there push");
    commit(&project, ".", &["add", "keel", "Keel"]);
    project.git("config branch.main.mergeOptions --squash");
    project.ok(&["sync", "--push"]);
    project.git("merge-base --is-ancestor origin/main HEAD");
}

/// As git 2.47 leaves it. Most gits in use cannot make such a repository.
#[test]
fn a_cherry_pick_is_seen_in_a_repository_that_keeps_its_heads_in_a_reftable() {
    let project = clones();
    let operation = || fiber::git::operation_in_progress(&project.cwd);
    project.write("here/.git/MERGE_MSG", "");
    assert_eq!(operation(), None);
    project.write("here/.git/reftable/tables.list", "");
    assert_eq!(operation(), Some(fiber::git::Operation::CherryPick));
}
