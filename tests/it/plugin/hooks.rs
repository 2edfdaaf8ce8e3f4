//! The hooks' command lines, run by a shell as a harness would.

use e2e::{Run, Sandbox};
use serde_json::{Value, json};

use super::{put_on_path, source_dir, without_harnesses};

/// Runs every hook of an event, each of which must succeed in silence on stderr. Gives their output.
fn fire(sandbox: &Sandbox, event: &str) -> String {
    let payload = json!({
        "hook_event_name": event,
        "session_id": "one",
        "tool_name": "Bash",
        "cwd": sandbox.project(),
        "transcript_path": sandbox.env().home().join(".claude/projects/p/one.jsonl"),
    });
    let hooks = hooks();
    let groups = hooks[event].as_array().unwrap();
    let run = |hook: &Value| {
        let mut shell = sandbox.command("sh");
        shell
            .args(["-c", hook["command"].as_str().unwrap()])
            .env("CLAUDE_PLUGIN_ROOT", source_dir());
        let run = Run::with_stdin(&mut shell, &payload.to_string()).exits(0);
        assert_eq!(run.stderr, "");
        run.stdout
    };
    groups
        .iter()
        .flat_map(|group| group["hooks"].as_array().unwrap())
        .map(run)
        .collect()
}

fn hooks() -> Value {
    let json = std::fs::read(source_dir().join("hooks/hooks.json")).unwrap();
    serde_json::from_slice::<Value>(&json).unwrap()["hooks"].take()
}

#[test]
fn hooks_are_harmless_when_their_programs_are_missing_or_fail() {
    let sandbox = without_harnesses();
    let all = || -> String {
        hooks()
            .as_object()
            .unwrap()
            .keys()
            .map(|event| fire(&sandbox, event))
            .collect()
    };
    assert_eq!(all(), "");
    // Status 2 is how a hook blocks a tool.
    for name in ["felt", "shuttle"] {
        sandbox.write_program(name, "echo 'unknown verb' >&2; exit 2");
    }
    assert_eq!(all(), "");
}

#[test]
fn a_session_is_refused_one_tool_call_at_most_and_a_worker_none() {
    let mut sandbox = without_harnesses();
    put_on_path(&sandbox, &["felt"]);
    sandbox.set_env("SHUTTLE_FIBER_PATH", sandbox.fiber_path("task"));
    assert_eq!(fire(&sandbox, "PreToolUse"), "");
    sandbox.set_env("SHUTTLE_FIBER_PATH", "");
    assert!(fire(&sandbox, "PreToolUse").contains("deny"));
    assert_eq!(fire(&sandbox, "PreToolUse"), "");
}
