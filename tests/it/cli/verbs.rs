//! The verbs that edit a fiber, with no daemon.

use e2e::{Run, Sandbox};
use serde_json::json;

use super::{read, shuttle};

fn with_task() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.add_task("release-notes", "claude-haiku");
    sandbox
}

#[test]
fn a_oneshot_goes_round_its_states() {
    let sandbox = with_task();
    let block = json!({"kind": "oneshot", "host": e2e::HOST, "project_dir": sandbox.project(), "agent": "claude-haiku"});
    assert_eq!(read(&sandbox, "release-notes")["shuttle"], block);
    for (line, status, tempered) in [
        ("pause release-notes --no-kill", "open", json!(null)),
        ("resume release-notes --local", "active", json!(null)),
        ("close release-notes", "closed", json!(null)),
        (
            "close release-notes --tempered=false",
            "closed",
            json!(false),
        ),
        ("reopen release-notes --as-draft", "open", json!(null)),
        ("close --tempered true release-notes", "closed", json!(true)),
        ("reopen release-notes", "active", json!(null)),
    ] {
        assert_eq!(
            shuttle(&sandbox, &format!("-j {line}")).json()["status"],
            status,
            "{line}"
        );
        assert_eq!(
            read(&sandbox, "release-notes")["tempered"],
            tempered,
            "{line}"
        );
    }
    shuttle(&sandbox, "uninstall release-notes").ok();
    assert_eq!(read(&sandbox, "release-notes").get("shuttle"), None);
}

#[test]
fn roles_are_installed_reshaped_and_accepted() {
    let sandbox = Sandbox::new();
    sandbox.add_fiber("digest");
    let repeat = [
        "repeat",
        "digest",
        "-s",
        "0 9 * * *",
        "-z",
        "Asia/Tokyo",
        "--project-dir",
        "~",
    ];
    assert!(sandbox.shuttle(repeat).ok().ends_with("T09:00:00+09:00\n"));
    assert_eq!(
        read(&sandbox, "digest")["shuttle"]["project_dir"],
        json!(sandbox.env().home())
    );
    shuttle(&sandbox, "reshape digest -z UTC").ok();
    assert_eq!(
        read(&sandbox, "digest")["shuttle"]["schedule"],
        json!({"expr": "0 9 * * *", "tz": "UTC"})
    );
    shuttle(&sandbox, "close digest").ok();
    assert_eq!(
        shuttle(&sandbox, "accept digest -j").json()["status"],
        "active"
    );
    shuttle(&sandbox, "reshape digest pinned").ok();
    assert_eq!(read(&sandbox, "digest")["shuttle"].get("schedule"), None);

    sandbox.add_fiber("helper");
    assert_eq!(
        shuttle(&sandbox, "pin helper --project-dir . -j").json()["status"],
        "open"
    );
}

#[test]
fn launch_settings_change_one_at_a_time() {
    let sandbox = with_task();
    let axes = || {
        let block = read(&sandbox, "release-notes")["shuttle"].take();
        json!([block["agent"], block["effort"], block["chrome"]])
    };
    shuttle(
        &sandbox,
        "set-agent release-notes --effort high --chrome claude-sonnet",
    )
    .ok();
    assert_eq!(axes(), json!(["claude-sonnet", "high", true]));
    shuttle(&sandbox, "set-model release-notes claude-opus").ok();
    assert_eq!(axes(), json!(["claude-opus", "high", true]));
    shuttle(&sandbox, "set-agent release-notes --effort= --chrome=false").ok();
    assert_eq!(axes(), json!(["claude-opus", null, null]));

    shuttle(
        &sandbox,
        "mark-runtime release-notes --session s1 --dispatched-at 2026-10-01T12:00:00+02:00",
    )
    .ok();
    let runtime = json!({"dispatched_at": "2026-10-01T10:00:00Z", "session_uuid": "s1"});
    assert_eq!(
        read(&sandbox, "release-notes")["shuttle"]["runtime"],
        runtime
    );
}

#[test]
fn an_outcome_comes_from_the_flag_or_stdin() {
    let sandbox = with_task();
    sandbox
        .shuttle(["set-outcome", "release-notes", "--outcome", "- done: yes"])
        .ok();
    assert_eq!(read(&sandbox, "release-notes")["outcome"], "- done: yes");
    let mut command = sandbox.command("shuttle");
    Run::with_stdin(
        command.args(["set-outcome", "release-notes"]),
        "\u{feff}one\r\ntwo\r\n\r\n",
    )
    .ok();
    assert_eq!(read(&sandbox, "release-notes")["outcome"], "one\ntwo");
}

#[test]
fn a_refusal_names_the_fault_and_leaves_the_file_alone() {
    let sandbox = with_task();
    sandbox.add_fiber("new");
    let before = ["new", "release-notes"].map(|id| sandbox.fiber_text(id));
    for (line, said) in [
        ("install new --host hub", "--project-dir"),
        ("install new --project-dir nowhere", "project_dir: "),
        (
            "install new --project-dir . -m nobody",
            "agent: unknown agent",
        ),
        ("install new --project-dir . --surface app", "surface: "),
        ("install new --project-dir . --host me@hub", "host: "),
        ("repeat new --project-dir . -s daily", "schedule.expr: "),
        ("repeat new --project-dir .", "--schedule"),
        ("pause new", "no shuttle block"),
        (
            "install release-notes --project-dir .",
            "already has a shuttle block",
        ),
        ("accept release-notes", "--tempered=true"),
        ("close release-notes --tempered=maybe", "maybe"),
        ("reopen release-notes --message hi", "shuttle dispatch"),
        (
            "reshape release-notes weekly",
            "oneshot, standing or pinned",
        ),
        ("set-agent release-notes --effort huge", "allowed: low"),
        ("mark-runtime release-notes", "--session"),
        ("pasue release-notes", "pause"),
    ] {
        shuttle(&sandbox, line).fails_with(said);
    }
    assert_eq!(
        ["new", "release-notes"].map(|id| sandbox.fiber_text(id)),
        before
    );
}

#[test]
fn verbs_that_launch_or_kill_refuse_a_guess() {
    let sandbox = with_task();
    let before = sandbox.fiber_text("release-notes");
    for verb in [
        "install", "pin", "pause", "resume", "close", "accept", "reopen", "handoff", "dispatch",
        "forget", "attach",
    ] {
        shuttle(&sandbox, &format!("{verb} release")).fails_with("if you meant release-notes");
    }
    assert_eq!(sandbox.fiber_text("release-notes"), before);
    shuttle(&sandbox, "set-outcome release --outcome guessed").ok();
}

#[test]
fn outside_any_store_a_fiber_is_found_in_the_daemons() {
    let sandbox = with_task();
    let from_home = |line: &str| {
        Run::of(
            sandbox
                .command("shuttle")
                .current_dir(sandbox.env().home())
                .args(line.split(' ')),
        )
    };
    let said = from_home("pause release-notes").ok();
    assert_eq!(
        said,
        format!(
            "Paused release-notes (in {})\n",
            sandbox.project().display()
        )
    );
    from_home("pause release").fails_with("-C");

    sandbox.write(
        "second/.felt/release-notes/release-notes.md",
        "---\nname: Twin\n---\n",
    );
    config::DirList::Stores
        .add(sandbox.env(), &sandbox.root().join("second"))
        .unwrap();
    from_home("resume release-notes").fails_with("is in both");
    assert_eq!(
        from_home("-C ../project resume release-notes").ok(),
        "Armed release-notes\n"
    );
}

#[test]
fn a_handoff_means_the_workers_own_fiber_unless_it_names_another_exactly() {
    let mut sandbox = with_task();
    sandbox.add_task("release", "claude-haiku");
    sandbox.set_env("SHUTTLE_FIBER_PATH", sandbox.fiber_path("release-notes"));
    for (argument, stamped) in [
        ("typo", "release-notes"),
        ("releas", "release-notes"),
        ("release", "release"),
    ] {
        assert_eq!(
            sandbox.shuttle(["handoff", argument, "-j"]).json()["fiber_id"],
            stamped
        );
        assert!(read(&sandbox, stamped)["shuttle"]["runtime"]["handed_off_at"].is_string());
    }
}

#[test]
fn assign_adds_to_the_roster_and_checks_its_names() {
    let sandbox = with_task();
    for id in [
        "editor",
        "reviewer",
        "reviewer/quick",
        "reviewer/strict",
        "editor/strict",
    ] {
        sandbox.add_fiber(&format!("roles/{id}"));
    }
    let assign = |flags: &str| shuttle(&sandbox, &format!("assign release-notes {flags}"));
    let map = || read(&sandbox, "release-notes")["collaboration"].take();
    assign("--collaborator strict").fails_with("editor/strict");
    assign("--role author").fails_with("no role");
    assign("--json-assignment []").fails_with("map each role");
    assign("--role editor --collaborator quick").ok();
    assign("--role reviewer --collaborator strict --collaborator reviewer/quick").ok();
    assert_eq!(
        map(),
        json!({"editor": [], "reviewer": ["quick", "strict"]})
    );
    assign(r#"--json-assignment {"editor":["strict"]}"#).ok();
    assert_eq!(map(), json!({"editor": ["strict"]}));
    assign("--clear").ok();
    assert_eq!(map(), json!(null));
}

#[test]
fn assignments_made_at_once_all_stay() {
    let sandbox = with_task();
    let roles: Vec<_> = (0..8).map(|n| format!("roles/r{n}")).collect();
    roles.iter().for_each(|role| sandbox.add_fiber(role));
    std::thread::scope(|scope| {
        for role in &roles {
            scope.spawn(|| {
                sandbox
                    .shuttle(["assign", "release-notes", "--role", role])
                    .ok()
            });
        }
    });
    assert_eq!(
        read(&sandbox, "release-notes")["collaboration"]
            .as_object()
            .unwrap()
            .len(),
        8
    );
}

#[test]
fn a_switch_may_be_given_a_boolean() {
    let sandbox = Sandbox::new();
    sandbox.add_fiber("release-notes");
    shuttle(&sandbox, "install release-notes --disabled=maybe").fails_with("--disabled");
    shuttle(
        &sandbox,
        "install release-notes --disabled=false --host far",
    )
    .fails_with("project_dir");
    let installed = shuttle(&sandbox, "install release-notes --disabled=true --json=1").json();
    assert_eq!(installed["status"], "open");
    shuttle(
        &sandbox,
        "set-outcome release-notes --outcome --local=true --local=true",
    )
    .ok();
    assert_eq!(read(&sandbox, "release-notes")["outcome"], "--local=true");
    assert!(sandbox.felt(["ls", "--json=true"]).json().is_array());
}
