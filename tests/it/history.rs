//! The ledgers, their hooks, and the verbs and routes that read them.

use e2e::{HOST, Run, Sandbox};
use serde_json::{Value, json};

const UID: &str = "01K5ZQ0000000000000000000A";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.paths().create_data_dir().unwrap();
    sandbox
}

#[track_caller]
fn hook(sandbox: &Sandbox, name: &str, payload: impl ToString) {
    let run = Run::with_stdin(
        sandbox.command("shuttle").args(["hook", name]),
        &payload.to_string(),
    )
    .exits(0);
    assert_eq!((&*run.stdout, &*run.stderr), ("", ""));
}

fn rows(text: &str) -> Vec<Value> {
    text.lines().filter_map(|line| line.parse().ok()).collect()
}

fn lines(rows: impl IntoIterator<Item = Value>) -> String {
    rows.into_iter().map(|row| format!("{row}\n")).collect()
}

fn column(rows: &Value, key: &str) -> Value {
    rows.as_array()
        .unwrap()
        .iter()
        .map(|row| row[key].clone())
        .collect()
}

#[test]
fn a_hook_is_silent_and_records_nothing_that_it_cannot_read() {
    let sandbox = Sandbox::new();
    let stop = json!({"hook_event_name": "Stop", "session_id": "s"});
    hook(&sandbox, "event", &stop);
    assert!(!sandbox.paths().data_dir.exists());

    sandbox.paths().create_data_dir().unwrap();
    for bad in [
        "",
        "{",
        "[]",
        "null",
        r#"{"hook_event_name": "Novel", "session_id": "s"}"#,
        r#"{"hook_event_name": "Stop"}"#,
    ] {
        hook(&sandbox, "event", bad);
        hook(&sandbox, "commit", bad);
    }
    hook(&sandbox, "novel", &stop);
    assert!(!sandbox.paths().events.exists());
}

#[test]
fn events_are_shrunk_and_survive_a_torn_line_and_a_rotation() {
    let mut sandbox = sandbox();
    let events = sandbox.write(sandbox.paths().events, r#"{"timestamp": 1, "ty"#);
    let input = json!({"file_path": "/a", "content": "x".repeat(9000)});
    hook(
        &sandbox,
        "event",
        json!({"hook_event_name": "PreToolUse", "session_id": "s", "cwd": "/p", "tool_name": "Write", "tool_input": input}),
    );
    let event = rows(&sandbox.read(&events)).remove(0);
    assert_eq!(
        event["toolInput"],
        json!({"file_path": "/a", "truncated": true})
    );
    assert_eq!(
        json!([
            event["type"],
            event["harness"],
            event["originName"],
            event["cwd"]
        ]),
        json!(["pre_tool_use", "claude-code", HOST, "/p"])
    );

    // Twenty writers at once, across one rotation.
    sandbox.set_env("SHUTTLE_EVENTS_MAX_BYTES", "3000");
    std::thread::scope(|scope| {
        for n in 0..20 {
            let sandbox = &sandbox;
            scope.spawn(move || {
                hook(
                    sandbox,
                    "event",
                    json!({"hook_event_name": "Stop", "session_id": n.to_string(), "cwd": "/p"}),
                )
            });
        }
    });
    let older = rows(&sandbox.read(events.with_added_extension("1"))).len();
    assert!(older > 0);
    assert_eq!(older + rows(&sandbox.read(&events)).len(), 21);
}

#[test]
fn a_commit_is_recorded_once_wherever_the_command_made_it() {
    let sandbox = sandbox();
    sandbox.write("project/sub dir/a", "one\ntwo\n");
    sandbox
        .run(
            "bash",
            [
                "-c",
                "cd 'sub dir' && git init -q && git add a && git commit -qm 'Add a'",
            ],
        )
        .ok();
    let call = |command: &str| {
        hook(
            &sandbox,
            "commit",
            json!({"session_id": "s", "cwd": sandbox.project(), "tool_input": {"command": command}}),
        )
    };
    call("cd 'sub dir' && git log --grep commit");
    assert!(!sandbox.paths().commits.exists());

    call("git -C 'sub dir' commit -m \"it's; done\"");
    let commit = rows(&sandbox.read(sandbox.paths().commits)).remove(0);
    assert_eq!(
        json!([
            commit["subject"],
            commit["files"],
            commit["insertions"],
            commit["deletions"],
            commit["session"]
        ]),
        json!(["Add a", 1, 2, 0, "s"])
    );
    assert_eq!(commit["repo"], json!(sandbox.project().join("sub dir")));
    call("cd 'sub dir' && git commit");
    assert_eq!(rows(&sandbox.read(sandbox.paths().commits)).len(), 1);
    sandbox
        .shuttle(["sessions", "--commit", commit["sha"].as_str().unwrap()])
        .fails_with("no fiber's worker");
}

/// Ledgers and a transcript as the original leaves them.
fn with_sessions() -> Sandbox {
    let sandbox = sandbox();
    sandbox.write(
        sandbox.fiber_path("docs"),
        &format!("---\nid: {UID}\nname: Docs\nstatus: closed\n---\n"),
    );
    let row = |session: &str, host: &str, at: i64, kind: &str| json!({"fiber": "old-name", "uid": UID, "session": session, "harness": "claude-code", "host": host, "tmux": null, "at": at, "kind": kind, "model": "opus"});
    let ledger = sandbox.paths().sessions;
    sandbox.write(
        ledger.with_added_extension("1"),
        &lines([row("near", HOST, 1000, "dispatch")]),
    );
    sandbox.write(
        ledger,
        &format!(
            "damaged\n{}",
            lines([
                row("near", HOST, 2000, "resume"),
                row("far", "other", 3000, "dispatch")
            ])
        ),
    );
    sandbox.write("home/.claude/projects/-p/near.jsonl", "abc");
    sandbox
}

const SHA256_OF_ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

#[test]
fn the_verbs_find_a_fibers_sessions_and_their_transcripts() {
    let sandbox = with_sessions();
    let sessions = sandbox.shuttle(["sessions", "docs", "-j"]).json();
    assert_eq!(
        column(&sessions, "address"),
        json!([
            "shuttle://testhost/claude/near",
            "shuttle://other/claude/far"
        ])
    );
    assert_eq!(
        column(&sessions[0]["events"], "kind"),
        json!(["dispatch", "resume"])
    );
    assert_eq!(sessions[0]["transcript"]["sha256"], SHA256_OF_ABC);

    let found = sandbox
        .shuttle(["sessions", "far", "--materialize", "--dir", "out", "-j"])
        .json();
    assert_eq!(
        json!([found["owner"]["fiber"], found["owner"]["status"]]),
        json!(["docs", "closed"])
    );
    assert_eq!(sandbox.read("project/out/near.jsonl"), "abc");
    let into = |dir| sandbox.shuttle(["sessions", "far", "--materialize", "--dir", dir]);
    into("out").ok();
    let own = sandbox.write("project/manifest.json", r#"{"name": "an app"}"#);
    into(".").fails_with("name another --dir");
    assert!(sandbox.read(own).contains("an app"));
    assert!(
        sandbox
            .read(found["manifest"].as_str().unwrap())
            .contains("host_unreachable")
    );

    assert_eq!(
        sandbox.read(sandbox.shuttle(["transcript", "near"]).ok().trim()),
        "abc"
    );
    sandbox
        .shuttle(["transcript", "far"])
        .fails_with("ran on other");
    assert_eq!(
        sandbox.shuttle(["transcript", "../-p/near", "-j"]).json()["availability"],
        "transcript_missing"
    );
    std::fs::remove_file(sandbox.fiber_path("docs")).unwrap();
    assert!(
        sandbox
            .shuttle(["sessions", UID])
            .ok()
            .contains("Sessions of old-name")
    );
}

#[test]
fn the_routes_serve_sessions_and_transcripts() {
    let sandbox = with_sessions();
    let link = json!({"type": "system", "subtype": "bridge_status", "url": "https://claude.ai/code/session_1"});
    sandbox.write(
        "home/.claude/projects/-p/bridged.jsonl",
        &lines([link.clone()]),
    );
    let _daemon = sandbox.start_daemon();

    let all = sandbox.get(&format!("/sessions/composite?uid={UID}")).ok();
    assert_eq!(column(&all["records"], "at"), json!([1000, 2000, 3000]));
    assert_eq!(
        (&all["records"][0]["model"], &all["origins"][HOST]["kind"]),
        (&json!("opus"), &json!("local"))
    );
    assert_eq!(
        column(
            &sandbox.get("/sessions?since_ms=2000").ok()["records"],
            "at"
        ),
        json!([2000, 3000])
    );
    assert_eq!(sandbox.get("/sessions?since_ms=soon").status, 400);

    let raw = sandbox.get("/transcript/raw?session=near");
    assert_eq!(
        (
            &*raw.text,
            raw.headers["x-transcript-sha256"].to_str().unwrap()
        ),
        ("abc", SHA256_OF_ABC)
    );
    assert_eq!(
        sandbox.get("/transcript?session=near&host=local").ok()["byte_count"],
        3
    );
    assert_eq!(sandbox.get("/transcript/raw?session=far").status, 503);
    assert_eq!(sandbox.get("/transcript/raw?session=none").status, 404);
    assert_eq!(
        column(
            &sandbox.get("/sessions/links?sessions=near,bridged").ok()["links"],
            "url"
        ),
        json!([null, link["url"]])
    );
}

#[test]
fn sent_files_are_listed_for_their_fiber() {
    let sandbox = with_sessions();
    sandbox.write("project/plot.png", "");
    sandbox
        .shuttle(["send-file", "plot.png"])
        .fails_with("--session");
    sandbox
        .shuttle(["send-file", "plot.png", ".", "--session", "near"])
        .fails_with("not a regular file");
    sandbox
        .shuttle(["send-file", "plot.png", "--session", "near"])
        .ok();
    let sending = json!({"hook_event_name": "PreToolUse", "session_id": "near", "cwd": "/p", "tool_name": "SendUserFile", "tool_input": {"files": ["report.html"]}});
    hook(&sandbox, "event", sending);
    sandbox
        .shuttle(["send-file", "plot.png", "--session", "near"])
        .ok();
    sandbox
        .shuttle(["send-file", "plot.png", "--session", "stranger"])
        .ok();
    let _daemon = sandbox.start_daemon();

    let files = sandbox.get(&format!("/sent-files?uid={UID}")).ok()["files"].take();
    assert_eq!(
        column(&files, "fullPath"),
        json!([sandbox.project().join("plot.png"), "/p/report.html"])
    );
    let all = sandbox.get("/sent-files/all/composite").ok()["files"].take();
    assert_eq!(
        (column(&all, "uid"), &all[0]["host"]),
        (json!([UID, UID, UID, null]), &json!(HOST))
    );
}

#[test]
fn activity_counts_who_worked_in_each_minute() {
    let sandbox = sandbox();
    let event = |second: i64, kind: &str, machine: bool| json!({"timestamp": second * 1000, "type": kind, "tmuxSession": "w", "cwd": "/p", "machine": machine});
    let events = [
        event(60, "user_prompt_submit", true),
        event(61, "notification", false),
        // The clock was wrong for a moment.
        event(1, "pre_tool_use", false),
        event(121, "notification", false),
        event(122, "user_prompt_submit", false),
        event(123, "pre_tool_use", false),
        event(124, "stop", false),
        event(300, "stop", false),
    ];
    sandbox.write(sandbox.paths().events, &lines(events));
    let _daemon = sandbox.start_daemon();

    let bucket = |m: i64, k: &str, n: u32| json!({"m": m, "s": "w", "cwd": "/p", "k": k, "n": n});
    let expected = [
        bucket(60_000, "agent", 1),
        bucket(60_000, "notify", 1),
        bucket(120_000, "agent", 2),
        bucket(120_000, "attention", 1),
        bucket(120_000, "reply", 1),
    ];
    assert_eq!(
        sandbox.get("/activity?from_ms=60000&to_ms=180000").ok()["buckets"],
        json!(expected)
    );
    for bad in [
        "from_ms=0",
        "from_ms=9&to_ms=1",
        "from_ms=0&to_ms=99999999999",
    ] {
        assert_eq!(sandbox.get(&format!("/activity?{bad}")).status, 400);
    }
}
