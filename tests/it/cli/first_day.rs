//! What a new user is told along the way, and what they may leave out.

use e2e::{Run, Sandbox};
use serde_json::json;

use super::{read, shuttle};

#[track_caller]
fn assert_notes(run: Run, words: &[&str]) {
    let said = run.exits(0).stderr;
    assert!(words.iter().all(|it| said.contains(it)), "{said}");
}

#[test]
fn the_bare_command_shows_the_first_verbs_and_the_way_to_the_rest() {
    let said = shuttle(&Sandbox::bare(), "").ok();
    assert!(said.contains("\n  install") && said.contains("shuttle --help"));
    assert!(!said.contains("mark-runtime"), "{said}");
}

#[test]
fn a_task_runs_in_the_project_that_its_user_is_in_and_is_never_guessed_another() {
    let sandbox = Sandbox::with_puppet();
    sandbox.add_fiber("docs");
    let from = |dir: &str| {
        let dir = sandbox.write(format!("{dir}/file"), "").with_file_name("");
        let install = ["install", "docs", "-m", "puppet"];
        Run::of(sandbox.command("shuttle").current_dir(dir).args(install))
    };
    from("elsewhere").fails_with("--project-dir");
    assert_notes(from("project/src"), &["shuttle up", "shuttle attach docs"]);
    let dir = &read(&sandbox, "docs")["shuttle"]["project_dir"];
    assert_eq!(*dir, json!(sandbox.project()));
}

#[test]
fn arming_says_what_stands_in_the_way() {
    let mut sandbox = Sandbox::with_puppet();
    sandbox.add_agent(json!({"id": "ghost", "cli": "no-such-program"}));
    sandbox.set_env("TZ", "Asia/Tokyo");
    for (line, words) in [
        (&["install", "a", "-m", "ghost"][..], "was not found"),
        (&["repeat", "b", "-s", "0 3 * * *"], "-z Asia/Tokyo"),
        (
            &["install", "c", "--host=far", "--project-dir=/"],
            "check the name",
        ),
    ] {
        sandbox.add_fiber(line[1]);
        assert_notes(sandbox.shuttle(line), &[words]);
    }
}

#[test]
fn work_that_awaits_review_is_pointed_out_and_accepted_by_that_name() {
    let sandbox = Sandbox::with_puppet();
    sandbox.write_task("docs", "open", "");
    sandbox.write_task("theirs", "closed", "host: far");
    shuttle(&sandbox, "accept docs").fails_with("does not await review");
    shuttle(&sandbox, "close docs").ok();
    let said = shuttle(&sandbox, "status").ok();
    assert!(
        said.contains("Awaiting review: docs\n") && !said.contains("theirs"),
        "{said}"
    );
    assert!(
        shuttle(&sandbox, "status docs")
            .ok()
            .contains("shuttle accept")
    );

    shuttle(&sandbox, "accept docs").ok();
    assert!(sandbox.is_accepted("docs"));
    assert!(!shuttle(&sandbox, "status").ok().contains("Awaiting"));
}

#[test]
fn a_task_that_was_written_as_closed_has_not_just_finished() {
    let sandbox = Sandbox::with_puppet();
    sandbox.write_task("old", "closed", "");
    let said = shuttle(&sandbox, "digest").ok();
    assert!(said.starts_with("Needs a decision\n  old"), "{said}");
}

#[test]
fn a_host_can_take_another_id_and_up_says_that_the_daemon_has_not() {
    let mut sandbox = Sandbox::new();
    shuttle(&sandbox, "host seed desk").fails_with("SHUTTLE_HOST");
    let _daemon = sandbox.start_daemon();
    sandbox.set_env("SHUTTLE_HOST", "");
    shuttle(&sandbox, "host seed a/b").fails_with("host id");
    assert_eq!(shuttle(&sandbox, "host seed desk -j").json()["id"], "desk");
    assert_notes(
        shuttle(&sandbox, "up --no-open"),
        &["out of date", "--force"],
    );
}

#[test]
fn the_ingress_is_set_without_an_editor() {
    let sandbox = Sandbox::new();
    let file = sandbox.write(sandbox.paths().mesh_config, r#"{"delivery": "require"}"#);
    let keys = || sandbox.read(&file).parse::<serde_json::Value>().unwrap();
    shuttle(&sandbox, "connector ingress 4001").fails_with("tcp://");
    shuttle(&sandbox, "connector ingress unix:///run/in.sock").ok();
    assert_eq!(keys()["ingress"], "unix:///run/in.sock");
    shuttle(&sandbox, "connector ingress off").ok();
    assert_eq!(keys(), json!({"delivery": "require"}));
}
