//! One task's whole life on each harness.

use e2e::{Sandbox, wait_for, wait_until};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde_json::{Value, json};

use super::{TASK, press, runtime, sandbox_with, wait_for_phase, wait_for_runs};

/// What the agent's one shell call does in its first, second and third run.
const WORK: &str = r#"
echo "$SHUTTLE_RUN" >> ../calls
case $(($(wc -l < ../calls))) in
1) shuttle send-file ../calls && shuttle handoff job ;;
2) ;;
3) shuttle close job; until [ -e ../go ]; do sleep 0.05; done; touch ../pushed ;;
esac"#;

fn crash(sandbox: &Sandbox, worker: &Value) {
    let pane = format!("={}:", worker["tmux_session"].as_str().unwrap());
    let group = sandbox
        .tmux(["display", "-p", "-t", &pane, "#{pane_pid}"])
        .ok();
    killpg(
        Pid::from_raw(group.trim().parse().unwrap()),
        Signal::SIGKILL,
    )
    .unwrap();
}

fn lives_a_whole_life(agent: &str, harness: &str, prepare: impl FnOnce(&Sandbox)) {
    // Codex would otherwise leave a slow command running, and go on with its turn.
    let patience = if harness == "codex" {
        json!({"yield_time_ms": 30_000})
    } else {
        json!({})
    };
    let (mock, sandbox) =
        sandbox_with(json!([{"shell": "work", "input": patience}, {"text": "turn-over"}]));
    sandbox.write_program("work", WORK);
    prepare(&sandbox);
    let daemon = sandbox.start_daemon();
    sandbox.add_task(TASK, agent);

    let first = wait_for_runs(&sandbox, 1).remove(0);
    assert_eq!(first["ending"], "handed_off");
    let second = wait_for_phase(&sandbox, "waiting", "");
    assert!(
        second["started_at"].as_i64() > first["started_at"].as_i64(),
        "a worker that was hung up on is not waiting"
    );
    let session = wait_for("the session is known", || {
        runtime(&sandbox)["session_uuid"]
            .as_str()
            .map(str::to_owned)
    });
    assert!(
        first["session"].is_string() && first["session"] != session,
        "{first}"
    );
    assert!(sandbox.fiber_text(TASK).contains(&session));
    wait_until("the transcript has the reply", || {
        sandbox
            .read(sandbox.shuttle(["transcript", &session]).stdout.trim())
            .contains("turn-over")
    });

    daemon.kill();
    assert_eq!(sandbox.shuttle(["ps", "-j"]).json()[0]["phase"], "waiting");
    assert_eq!(
        sandbox.shuttle(["sessions", "-j"]).json()["sessions"][0]["id"],
        session
    );
    let daemon = sandbox.start_daemon();
    wait_for_phase(&sandbox, "waiting", "");

    crash(&sandbox, &second);
    wait_until("the resumed worker closes its task", || {
        sandbox.fiber_text(TASK).contains("status: closed")
    });
    assert_eq!(
        wait_for_phase(&sandbox, "working", "")["session_uuid"],
        session
    );
    let has_both = |request: &Value| {
        request.to_string().contains("turn-over") && request.to_string().contains("Mode: resume")
    };
    assert!(mock.requests().iter().any(has_both));
    daemon.kill();
    let _daemon = sandbox.start_daemon();
    wait_for_phase(&sandbox, "working", "");

    sandbox.write("go", "");
    let runs = wait_for_runs(&sandbox, 3);
    assert!(
        sandbox.root().join("pushed").exists(),
        "it was ended in mid-turn"
    );
    assert_eq!(sandbox.tmux_sessions(), [""; 0]);
    let endings: Vec<_> = runs.iter().map(|run| &run["ending"]).collect();
    assert_eq!(endings, ["handed_off", "crashed", "closed"]);
    // Two replies each, and the resumed run is not charged for the one before it.
    for run in &runs[1..] {
        assert_eq!(
            run["tokens"],
            json!({"input": 200, "output": 20, "cache_read": 0, "cache_write": 0}),
            "{run}"
        );
    }

    let mut tokens: Vec<_> = sandbox.read("calls").lines().map(Value::from).collect();
    tokens.dedup();
    assert_eq!(
        tokens,
        runs.iter()
            .map(|run| run["run"].clone())
            .collect::<Vec<_>>(),
        "each command ran in its own worker"
    );
    let rows = sandbox.get("/sessions").ok()["records"].take();
    let rows: Vec<_> = (rows.as_array().unwrap().iter())
        .map(|row| json!([row["kind"], row["session"], row["harness"]]))
        .collect();
    assert_eq!(
        rows,
        [
            json!(["dispatch", first["session"], harness]),
            json!(["dispatch", session, harness]),
            json!(["resume", session, harness])
        ]
    );
    assert_eq!(
        sandbox.get("/sent-files?uid=job").ok()["files"][0]["basename"],
        "calls"
    );
    assert!(
        sandbox
            .read(sandbox.paths().events)
            .contains(r#""type":"stop""#)
    );
}

#[test]
fn claude_code() {
    lives_a_whole_life("mock-claude", "claude-code", |_| ());
}

/// Its default is to run turns in a shared server, which it starts if there is none.
#[test]
fn codex_with_its_default_server_setting() {
    lives_a_whole_life("mock-codex", "codex", |sandbox| {
        let (file, setting) = ("home/.codex/config.toml", ", daemon_auto_start = false");
        assert!(sandbox.read(file).contains(setting));
        sandbox.write(file, &sandbox.read(file).replace(setting, ""));
    });
}

#[test]
fn pi() {
    lives_a_whole_life("mock-pi", "pi", |_| ());
}

#[test]
fn opencode_as_the_built_in_agent() {
    lives_a_whole_life("opencode", "opencode", |_| ());
}

#[test]
fn the_built_in_claude_and_codex_agents_take_a_turn() {
    let (_mock, sandbox) = sandbox_with(json!([{"text": "turn-over"}]));
    let _daemon = sandbox.start_daemon();
    sandbox.felt(["add", TASK, TASK]).ok();
    sandbox
        .shuttle(["install", TASK, "--project-dir", ".", "--disabled"])
        .ok();
    for (count, agent) in [(1, "claude-opus"), (2, "codex-sol")] {
        sandbox
            .shuttle(["set-agent", TASK, agent, "--surface", "cli"])
            .ok();
        sandbox.shuttle(["resume", TASK]).ok();
        wait_until("the agent has its worker", || {
            runtime(&sandbox)["agent"] == agent
        });
        if agent == "codex-sol" {
            let worker = wait_for_phase(&sandbox, "attention", "newer model");
            press(&sandbox, &worker, &["Down", "Enter"]);
        }
        wait_for_phase(&sandbox, "waiting", "");
        sandbox.shuttle(["pause", TASK]).ok();
        assert!(wait_for_runs(&sandbox, count)[count - 1]["session"].is_string());
    }
}

#[test]
fn a_turn_that_the_users_own_hook_prolongs_has_not_ended() {
    let (_mock, sandbox) =
        sandbox_with(json!([{"shell": "shuttle close job"}, {"text": "turn-over"}]));
    sandbox.write_program(
        "linger",
        "touch ../stopping; until [ -e ../go ]; do sleep 0.05; done; touch ../pushed",
    );
    let settings =
        json!({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "linger"}]}]}})
            .to_string();
    sandbox.write("home/.claude/settings.json", &settings);
    let _daemon = sandbox.start_daemon();
    sandbox.add_task(TASK, "mock-claude");

    wait_until("both hooks have heard of the stop", || {
        sandbox.root().join("stopping").exists()
            && sandbox
                .read(sandbox.paths().events)
                .contains(r#""type":"stop""#)
    });
    assert_eq!(
        sandbox.shuttle(["status", TASK, "-j"]).json()["phase"],
        "working"
    );
    sandbox.write("go", "");
    wait_for_runs(&sandbox, 1);
    assert!(sandbox.root().join("pushed").exists());
    assert_eq!(sandbox.read("home/.claude/settings.json"), settings);
}

#[test]
fn an_installed_plugin_doubles_neither_an_event_nor_a_commit() {
    let commit = "git init -q && echo one > a && git add a && git commit -qm 'Add a'";
    let (_mock, sandbox) =
        sandbox_with(json!([{"shell": commit}, {"shell": "true"}, {"text": "turn-over"}]));
    let hook = |name: &str| json!({"type": "command", "command": format!("shuttle hook {name}")});
    let (event, both) = (
        json!([{"hooks": [hook("event")]}]),
        json!([{"hooks": [hook("event"), hook("commit")]}]),
    );
    let hooks =
        json!({"UserPromptSubmit": event, "PreToolUse": event, "PostToolUse": both, "Stop": event});
    sandbox.write(
        "home/.claude/settings.json",
        &json!({"hooks": hooks}).to_string(),
    );
    let _daemon = sandbox.start_daemon();
    sandbox.add_task(TASK, "mock-claude");
    let worker = wait_for_phase(&sandbox, "waiting", "");

    let events = sandbox.read(sandbox.paths().events);
    let events: Vec<Value> = events.lines().map(|line| line.parse().unwrap()).collect();
    let kinds: Vec<_> = events.iter().map(|event| &event["type"]).collect();
    let call = ["pre_tool_use", "post_tool_use"];
    assert_eq!(
        kinds,
        [
            &["session_start", "user_prompt_submit"][..],
            &call,
            &call,
            &["stop"]
        ]
        .concat()
    );
    assert_eq!(events[1]["machine"], true);
    let commits = sandbox.get("/commits").ok()["records"].take();
    assert_eq!(commits.as_array().unwrap().len(), 1);
    assert_eq!(commits[0]["tmux"], worker["tmux_session"]);
    let found = sandbox
        .shuttle([
            "sessions",
            "--commit",
            &commits[0]["sha"].as_str().unwrap()[..8],
            "-j",
        ])
        .json();
    assert_eq!(found["owner"]["fiber"], TASK);
}
