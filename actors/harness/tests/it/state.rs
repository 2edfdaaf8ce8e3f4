//! States and token counts that the real harnesses cannot be made to hold still for.
//! The files follow what the pinned versions write.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use config::Env;
use harness::{Harness, Heard, Meter, Sessions, Started, Subject, Tokens};
use jiff::Timestamp;
use lifecycle::{Activity, Phase};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

const LAUNCH: i64 = 100;
const CODEX_FILE: &str = ".codex/sessions/1970/01/01/rollout-t-S.jsonl";

fn at(millisecond: i64) -> Timestamp {
    Timestamp::from_millisecond(millisecond).unwrap()
}

fn home_with(files: &[(&str, &[Value])]) -> tempfile::TempDir {
    let home = tempfile::tempdir().unwrap();
    for (name, lines) in files {
        let path = home.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(
            path,
            lines
                .iter()
                .map(|line| format!("{line}\n"))
                .collect::<String>(),
        )
        .unwrap();
    }
    home
}

/// The phase of a resumed run in session `S`.
fn phase(harness: Harness, home: &Path, heard: &Heard) -> Phase {
    let started = Started {
        cwd: home,
        at: at(LAUNCH),
        fiber_id: "job",
        prompt_path: &PathBuf::new(),
    };
    let subject = Subject {
        started,
        is_resumed: true,
        session: Some("S"),
        heard,
    };
    harness
        .read_state(&Env::with_home(home).paths(), &subject)
        .activity
        .phase
}

#[test]
fn claude_code_is_waiting_only_when_its_own_status_says_so_after_a_prompt() {
    let status = |word: &str, updated: i64| json!({"sessionId": "S", "startedAt": LAUNCH, "status": word, "statusUpdatedAt": updated, "promptedAt": 200});
    let left_by_the_last_run = json!({"sessionId": "S", "startedAt": 1, "status": "idle", "statusUpdatedAt": 3, "promptedAt": 2});
    let unprompted =
        json!({"sessionId": "S", "startedAt": LAUNCH, "status": "idle", "statusUpdatedAt": 400});
    for (status, hook_at_300, expected) in [
        (status("idle", 400), "Stop", Phase::Waiting),
        // Esc fires no hook.
        (status("idle", 400), "PermissionRequest", Phase::Waiting),
        (status("idle", 250), "UserPromptSubmit", Phase::Working),
        (status("idle", 150), "SessionStart", Phase::Unknown),
        (status("idle", 400), "SessionEnd", Phase::Unknown),
        (status("busy", 250), "Stop", Phase::Working),
        (status("waiting", 400), "PreToolUse", Phase::Attention),
        (status("novel", 400), "Stop", Phase::Unknown),
        (unprompted, "SessionStart", Phase::Unknown),
        (left_by_the_last_run, "Stop", Phase::Unknown),
    ] {
        let home = home_with(&[(".claude/sessions/7.json", std::slice::from_ref(&status))]);
        let mut heard = Heard::default();
        heard.add(
            &serde_json::from_value(json!({"hook_event_name": hook_at_300})).unwrap(),
            at(300),
        );
        assert_eq!(
            phase(Harness::Claude, home.path(), &heard),
            expected,
            "{status} {hook_at_300}"
        );
    }
}

#[test]
fn claude_code_that_exits_before_its_hook_reports_a_limit_is_still_limited() {
    for (millisecond, error, expected) in [
        (250, json!("rate_limit"), Phase::Limited),
        (50, json!("rate_limit"), Phase::Unknown),
        (250, json!("server_error"), Phase::Unknown),
        (250, Value::Null, Phase::Unknown),
    ] {
        let reply = json!({"type": "assistant", "timestamp": at(millisecond), "error": error});
        let transcript = ".claude/projects/p/S.jsonl";
        let home = home_with(&[(transcript, std::slice::from_ref(&reply))]);
        let mut heard = Heard::default();
        for (hook, millisecond) in [("UserPromptSubmit", 200), ("SessionEnd", 300)] {
            let payload =
                json!({"hook_event_name": hook, "transcript_path": home.path().join(transcript)});
            heard.add(&serde_json::from_value(payload).unwrap(), at(millisecond));
        }
        assert_eq!(
            phase(Harness::Claude, home.path(), &heard),
            expected,
            "{reply}"
        );
    }
}

#[test]
fn claude_code_that_is_prompted_after_a_limit_is_working() {
    let reply = json!({"type": "assistant", "timestamp": at(250), "error": "rate_limit"});
    let transcript = ".claude/projects/p/S.jsonl";
    let home = home_with(&[(transcript, &[reply])]);
    let path = home.path().join(transcript);
    let prompt = json!({"hook_event_name": "UserPromptSubmit", "transcript_path": path});
    let mut heard = Heard::default();
    for (millisecond, expected) in [(200, Phase::Limited), (300, Phase::Working)] {
        heard.add(
            &serde_json::from_value(prompt.clone()).unwrap(),
            at(millisecond),
        );
        assert_eq!(phase(Harness::Claude, home.path(), &heard), expected);
    }
}

fn codex_line(millisecond: i64, payload: Value) -> Value {
    json!({"timestamp": at(millisecond), "type": "event_msg", "payload": payload})
}

#[test]
fn codex_is_not_waiting_on_the_strength_of_an_earlier_run() {
    let ended = |error: Value| json!({"type": "task_complete", "error": error});
    for (millisecond, payload, expected) in [
        (50, ended(Value::Null), Phase::Unknown),
        (150, ended(Value::Null), Phase::Waiting),
        (150, json!({"type": "task_started"}), Phase::Working),
        (
            150,
            ended(json!({"message": "Try later.", "codex_error_info": "usage_limit_exceeded"})),
            Phase::Limited,
        ),
        (
            150,
            ended(json!({"message": "request 14290 failed"})),
            Phase::Attention,
        ),
    ] {
        let home = home_with(&[(CODEX_FILE, &[codex_line(millisecond, payload.clone())])]);
        assert_eq!(
            phase(Harness::Codex, home.path(), &Heard::default()),
            expected,
            "{payload}"
        );
    }
}

#[test]
fn only_a_dialog_on_the_screen_needs_the_user() {
    for (screen, expected) in [
        (
            "• It once asked: Trust this folder?\n› Ask Codex to do anything",
            Phase::Waiting,
        ),
        (
            "› 1. First do this\n• Done.\n› Ask Codex to do anything",
            Phase::Waiting,
        ),
        (
            "Something new\n› 1. Yes\n  2. No\n  Press enter to confirm or esc to cancel\n\n",
            Phase::Attention,
        ),
        (
            "• Working (3s • esc to interrupt)\n› Ask Codex to do anything",
            Phase::Unknown,
        ),
    ] {
        let waiting = Activity {
            phase: Phase::Waiting,
            ..Activity::default()
        };
        assert_eq!(
            Harness::Codex.with_screen(waiting, screen).phase,
            expected,
            "{screen}"
        );
    }
}

fn tokens(harness: Harness, files: &[(&str, &[Value])]) -> Option<Tokens> {
    let home = home_with(files);
    let mut meter = Meter::default();
    count(&mut meter, harness, home.path());
    meter.tokens()
}

fn count(meter: &mut Meter, harness: Harness, home: &std::path::Path) {
    let sessions = Sessions {
        harness,
        ids: &["S".to_owned()],
        transcript: None,
        since: at(LAUNCH),
    };
    meter.catch_up(&Env::with_home(home).paths(), &sessions);
}

#[test]
fn claude_codes_reply_is_counted_once_and_its_subagents_too() {
    let reply = |millisecond, id: &str, output: u64| {
        let usage = json!({"input_tokens": 10, "output_tokens": output, "cache_read_input_tokens": 100, "cache_creation_input_tokens": 1});
        json!({"timestamp": at(millisecond), "message": {"id": id, "usage": usage}})
    };
    let files: [(_, &[_]); 2] = [
        (
            ".claude/projects/p/S.jsonl",
            &[
                reply(50, "old", 1000),
                reply(150, "a", 1),
                reply(151, "a", 5),
            ],
        ),
        (
            ".claude/projects/p/S/subagents/agent-1.jsonl",
            &[reply(160, "b", 2)],
        ),
    ];
    assert_eq!(
        tokens(Harness::Claude, &files),
        Some(Tokens {
            input: 20,
            output: 7,
            cache_read: 200,
            cache_write: 2
        })
    );
    assert_eq!(tokens(Harness::Claude, &[]), None);
}

#[test]
fn codexs_repeated_total_is_counted_once_and_its_cached_input_apart() {
    let count = |millisecond, total: u64| {
        let last = json!({"input_tokens": 100, "cached_input_tokens": 60, "output_tokens": 10});
        codex_line(
            millisecond,
            json!({"type": "token_count", "info": {"total_token_usage": {"total_tokens": total}, "last_token_usage": last}}),
        )
    };
    let lines = [
        count(50, 110),
        count(150, 110),
        count(160, 220),
        count(170, 220),
        count(180, 330),
    ];
    assert_eq!(
        tokens(Harness::Codex, &[(CODEX_FILE, &lines)]),
        Some(Tokens {
            input: 80,
            output: 20,
            cache_read: 120,
            cache_write: 0
        })
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_count_is_the_same_however_the_writes_and_the_restarts_fall(cuts in prop::collection::vec(1..300_usize, 1..40)) {
        let line = |n: u64| json!({"timestamp": at(200), "message": {"id": (n / 2).to_string(), "usage": {"input_tokens": 10, "output_tokens": n % 2}}});
        let text: String = (0..20).map(|n| format!("{}\n", line(n))).collect();
        let home = home_with(&[(".claude/projects/p/S.jsonl", &[])]);
        let (mut meter, mut written) = (Meter::default(), 0);
        for cut in cuts.into_iter().chain([text.len()]) {
            written = text.len().min(written + cut);
            std::fs::write(home.path().join(".claude/projects/p/S.jsonl"), &text[..written]).unwrap();
            meter = serde_json::from_value(json!(meter)).unwrap();
            count(&mut meter, Harness::Claude, home.path());
        }
        prop_assert_eq!(meter.metered().tokens, 110);
    }

    #[test]
    fn a_file_read_backwards_has_the_same_lines(lengths in prop::collection::vec(prop_oneof![0..3_usize, 16_382..16_386_usize, 0..70_000_usize], 0..8)) {
        let lines: Vec<_> = lengths.iter().zip(b'a'..).map(|(length, letter)| vec![letter; *length]).collect();
        let mut file = tempfile::tempfile().unwrap();
        std::io::Write::write_all(&mut file, &lines.join(&b'\n')).unwrap();
        let mut read = Vec::new();
        harness::lines_backwards(&file, |line| {
            read.insert(0, line.to_vec());
            ControlFlow::<()>::Continue(())
        });
        prop_assert!(read.iter().eq(lines.iter().filter(|line| !line.is_empty())));
    }
}
