//! The ordinary life of a oneshot.

use std::os::unix::fs::PermissionsExt;

use e2e::{Sandbox, wait_for, wait_until};
use serde_json::json;

#[test]
fn a_worker_hands_off_and_its_successor_closes_the_task() {
    let sandbox = Sandbox::with_puppet();
    let _daemon = sandbox.start_daemon();
    sandbox.add_task("docs", "puppet");

    let first = sandbox.started("docs", 1);
    sandbox.tell(
        &first,
        r#"echo "$SHUTTLE_FIBER_PATH $PWD" > seen; shuttle handoff docs"#,
    );
    let second = sandbox.started("docs", 2);
    assert!(!sandbox.is_alive(first.pid));
    let expected = format!(
        "{} {}\n",
        sandbox.fiber_path("docs").display(),
        sandbox.project().display()
    );
    assert_eq!(sandbox.read("project/seen"), expected);

    sandbox.tell(&second, "shuttle close docs; exit");
    wait_until("the session is gone", || sandbox.tmux_sessions().is_empty());
    sandbox.wait_for_reason("docs", "Closed;");
    assert_eq!(sandbox.starts("docs").len(), 2);
}

#[test]
fn a_task_typed_by_hand_with_no_uid_gets_one_and_runs_once() {
    let sandbox = Sandbox::with_puppet();
    let _daemon = sandbox.start_daemon();
    let text = "---\r\nname: Typed\r\nStatus: Active\r\nshuttle: {host: testhost, agent: puppet}\r\n---\r\nNotes.\r\n";
    sandbox.write(sandbox.fiber_path("deep/er/v1.2"), text);

    sandbox.started("deep/er/v1.2", 1);
    sandbox.wait_for_reason("deep/er/v1.2", "Running");
    let uid = sandbox.felt(["show", "deep/er/v1.2", "--field", "id"]).ok();
    assert_eq!(
        sandbox.tmux_sessions(),
        [format!("v1_2-{}-shuttle", uid.trim())]
    );
    assert_eq!(sandbox.starts("deep/er/v1.2").len(), 1);
}

#[test]
fn a_run_changes_only_the_bytes_of_its_own_keys() {
    let sandbox = Sandbox::with_puppet();
    let _daemon = sandbox.start_daemon();
    let head = "---\n# mine\nid: 01K5ZQ0000000000000000000A\ntags: [a,  b]\ndue: 2026-03-01\n\nstatus: open # for now\n";
    let block = "mood:   'calm'\nshuttle:\n   host: testhost\n   review: keep\n   project_dir: ~\n   agent: puppet\n".replace('~', "'~'");
    sandbox.write(
        sandbox.fiber_path("docs"),
        &format!("{head}{block}---\n\n  Body.\n"),
    );

    sandbox.shuttle(["resume", "docs"]).ok();
    sandbox.started("docs", 1);
    sandbox.shuttle(["pause", "docs"]).ok();

    let text = sandbox.fiber_text("docs");
    let runtime = text
        .strip_prefix(&format!("{head}{block}"))
        .and_then(|rest| rest.strip_suffix("---\n\n  Body.\n"));
    let keys: Vec<_> = runtime
        .unwrap_or_else(|| panic!("{text}"))
        .lines()
        .map(|line| line.split(':').next().unwrap())
        .collect();
    assert_eq!(keys, ["   runtime", "      dispatched_at", "      host"]);
}

#[test]
fn twenty_edits_land_while_the_daemon_writes_the_same_fiber() {
    let sandbox = Sandbox::with_puppet();
    let _daemon = sandbox.start_daemon();
    sandbox.write_task("docs", "open", "");
    std::thread::scope(|scope| {
        for n in 0..20 {
            let sandbox = &sandbox;
            scope.spawn(move || {
                sandbox
                    .felt(["edit", "docs", "-t", &format!("tag{n}")])
                    .ok()
            });
        }
        for _ in 0..4 {
            sandbox
                .post(
                    "/dispatch",
                    json!({"fiber_id": "docs", "force": true, "resume_mode": "fresh"}),
                )
                .ok();
        }
    });
    let fiber = sandbox.felt(["show", "docs", "-j"]).json();
    assert_eq!(fiber["tags"].as_array().unwrap().len(), 20);
    assert!(fiber["shuttle"]["runtime"]["dispatched_at"].is_string());
}

#[test]
fn every_byte_of_a_long_message_reaches_the_agent_through_a_private_file() {
    let sandbox = Sandbox::new();
    sandbox.script_agent(
        "puppet",
        r#"printf %s "$PROMPT" > prompt.tmp; mv prompt.tmp prompt; read -r"#,
    );
    let _daemon = sandbox.start_daemon();
    sandbox.write_task("docs", "open", "");
    let message = "it's \"$(touch injected)\" `touch injected` #{pid} é\t\\n;\n".repeat(1100);
    assert!(message.len() > 60_000);

    sandbox
        .post(
            "/dispatch",
            json!({"fiber_id": "docs", "force": true, "user_message": message}),
        )
        .ok();
    let prompt = wait_for("the agent has its prompt", || {
        Some(sandbox.read("project/prompt")).filter(|text| !text.is_empty())
    });
    assert_eq!(prompt.split_once("\n\nFrom User:\n").unwrap().1, message);
    assert!(!sandbox.project().join("injected").exists());

    let data = sandbox.paths().data_dir;
    let holders = || {
        sandbox
            .run("grep", ["-rl", "touch injected", data.to_str().unwrap()])
            .stdout
    };
    let mode = std::fs::metadata(holders().trim())
        .unwrap()
        .permissions()
        .mode();
    assert_eq!(mode & 0o777, 0o600);
    sandbox.shuttle(["pause", "docs"]).ok();
    assert_eq!(holders(), "", "the message is not kept");
}

#[test]
fn on_a_shared_host_the_message_is_in_no_argument() {
    let sandbox = Sandbox::with_puppet();
    let host = json!({"class": "shared-multi-user"});
    sandbox.write(sandbox.paths().host_config, &host.to_string());
    sandbox.script_agent(
        "reader",
        r#"printf %s "$PROMPT" > argument; cp "${PROMPT##* }" prompt; read -r"#,
    );
    let _daemon = sandbox.start_daemon();
    sandbox.write_task("docs", "open", "agent: reader");

    sandbox
        .shuttle(["dispatch", "docs", "--ad-hoc", "--message", "a secret"])
        .ok();
    wait_until("the agent has read its prompt", || {
        sandbox.read("project/prompt").ends_with("a secret")
    });
    assert!(!sandbox.read("project/argument").contains("secret"));
}

#[test]
fn a_directory_with_awkward_characters_is_used_as_written() {
    let sandbox = Sandbox::with_puppet();
    let _daemon = sandbox.start_daemon();
    let dir = sandbox.env().home().join("a $HOME #{pid} 'b';");
    std::fs::create_dir(&dir).unwrap();
    sandbox.write_task("docs", "active", r#"project_dir: "~/a $HOME #{pid} 'b';""#);

    sandbox.tell(&sandbox.started("docs", 1), r#"echo "$PROMPT" > prompt"#);
    let command = format!("shuttle -C {} handoff docs", sandbox.project().display());
    wait_until("the prompt says how to reach the store", || {
        sandbox.read(dir.join("prompt")).contains(&command)
    });
}

#[test]
fn max_workers_queues_the_rest_and_can_be_raised_without_a_restart() {
    let sandbox = Sandbox::with_puppet();
    sandbox.write(sandbox.paths().host_config, r#"{"max_workers": 1}"#);
    let _daemon = sandbox.start_daemon();
    for id in ["a", "b", "c"] {
        sandbox.add_task(id, "puppet");
    }
    sandbox.wait_for_reason("c", "max_workers");
    sandbox.tell(&sandbox.started("a", 1), "shuttle close a; exit");
    sandbox.started("b", 1);
    assert_eq!(sandbox.starts("c"), []);

    sandbox.write(sandbox.paths().host_config, r#"{"max_workers": 2}"#);
    sandbox.started("c", 1);
}

#[test]
fn an_agent_that_always_fails_is_parked_with_its_status_and_output_even_across_a_restart() {
    let sandbox = Sandbox::new();
    sandbox.script_agent("failing", "echo x >> tries; echo 'no credit left'; exit 3");
    let daemon = sandbox.start_daemon();
    sandbox.add_task("docs", "failing");

    let status = sandbox.wait_for_reason("docs", "5 rapid exits");
    assert!(
        status.contains("no credit left") && status.contains('3'),
        "{status}"
    );
    daemon.kill();
    let _daemon = sandbox.start_daemon();
    sandbox.wait_for_reason("docs", "5 rapid exits");
    assert_eq!(sandbox.read("project/tries").lines().count(), 5);

    sandbox.shuttle(["resume", "docs"]).ok();
    wait_until("it is tried again", || {
        sandbox.read("project/tries").lines().count() > 5
    });
}

#[test]
fn claude_code_resumes_its_conversation_after_a_crash() {
    let sandbox = Sandbox::new();
    let mock = sandbox.install_harnesses(json!({"turns": [
        {"when": "Fiber: docs", "steps": [{"shell": "echo $PPID > agent.pid"}, {"text": "remember-this"}]},
        {"when": "Mode: resume", "steps": [{"shell": "shuttle close docs"}]},
    ]}));
    let _daemon = sandbox.start_daemon();
    sandbox.add_task("docs", "mock-claude");
    let session = || {
        sandbox.felt(["show", "docs", "-j"]).json()["shuttle"]["runtime"]["session_uuid"].clone()
    };
    let transcripts = sandbox.paths().claude_projects;
    wait_until("the first turn is on disk", || {
        sandbox
            .run(
                "grep",
                ["-rq", "remember-this", transcripts.to_str().unwrap()],
            )
            .code
            == Some(0)
    });
    let first = session();

    sandbox
        .run("kill", ["-KILL", sandbox.read("project/agent.pid").trim()])
        .ok();
    wait_until("the resumed agent closes the task", || {
        sandbox.fiber_text("docs").contains("status: closed")
    });
    assert_eq!(session(), first);
    assert!(
        mock.requests()
            .iter()
            .map(ToString::to_string)
            .any(|body| body.contains("remember-this") && body.contains("Mode: resume"))
    );
}

#[cfg(target_os = "linux")]
#[test]
fn quiet_workers_and_readers_cause_no_write_and_no_question_to_tmux() {
    let sandbox = Sandbox::with_puppet();
    sandbox.write(sandbox.paths().host_config, r#"{"max_workers": 30}"#);
    let tmux = e2e::find_program("tmux").unwrap();
    sandbox.write_program(
        "tmux",
        &format!(
            "echo \"$*\" >> {}/tmux-calls; exec {} \"$@\"",
            sandbox.root().display(),
            tmux.display()
        ),
    );
    let _daemon = sandbox.start_daemon();
    let ids: Vec<_> = (0..30).map(|n| format!("t{n}")).collect();
    ids.iter()
        .for_each(|id| drop(sandbox.write_task(id, "active", "")));
    wait_until("all are running", || {
        sandbox.get("/state").ok()["eligible"]
            .as_array()
            .unwrap()
            .len()
            == ids.len()
    });

    let (marker, calls) = (
        sandbox.write("marker", ""),
        sandbox.read("tmux-calls").lines().count(),
    );
    for _ in 0..2 {
        let beat = sandbox.read(sandbox.paths().heartbeat);
        sandbox.run("grep", ["-r", "name", ".felt"]).ok();
        wait_until("the heart beats", || {
            sandbox.read(sandbox.paths().heartbeat) != beat
        });
    }
    let (data, project) = (sandbox.paths().data_dir, sandbox.project());
    let written = sandbox
        .run(
            "find",
            [
                data.as_path(),
                &project,
                "-type".as_ref(),
                "f".as_ref(),
                "-newer".as_ref(),
                &marker,
                "!".as_ref(),
                "-name".as_ref(),
                "*.tmp".as_ref(),
            ],
        )
        .stdout;
    let written: Vec<_> = written
        .lines()
        .filter(|path| !path.ends_with("/claim"))
        .collect();
    assert_eq!(written, [sandbox.paths().heartbeat.to_str().unwrap()]);
    let later_calls: Vec<_> = sandbox
        .read("tmux-calls")
        .lines()
        .skip(calls)
        .map(str::to_owned)
        .collect();
    assert!(
        later_calls.len() <= 2
            && later_calls
                .iter()
                .all(|call| call.contains("list-panes -a")),
        "{later_calls:?}"
    );
}
