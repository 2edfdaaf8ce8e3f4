//! Tokens counted as they are used, and the providers' usage limits.

use e2e::{MockModel, Sandbox, wait_for, wait_until};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{TASK, runtime, sandbox_with, script, wait_for_phase, wait_for_runs};
use crate::metrics::metric;

fn card(sandbox: &Sandbox) -> Value {
    sandbox.get("/fibers?shuttle=true").ok()["fibers"][0]["card"].clone()
}

/// Each reply is 110 tokens, and each call waits for the test.
fn is_stopped_by_its_tokens(agent: &str) {
    let call = |gate: &str| {
        let command = format!("until [ -e ../{gate} ]; do sleep 0.05; done");
        json!({"shell": command, "input": if agent == "mock-codex" { json!({"yield_time_ms": 300_000}) } else { json!({}) }})
    };
    let (_mock, sandbox) = sandbox_with(
        json!([{"shell": "true"}, call("go"), {"shell": "true"}, {"shell": "true"}, call("never")]),
    );
    let daemon = sandbox.start_daemon();
    sandbox.add_fiber(TASK);
    sandbox
        .shuttle([
            "install",
            TASK,
            "--project-dir",
            ".",
            "-m",
            agent,
            "--budget",
            "400 tokens",
        ])
        .ok();
    // Codex writes a reply's count only once its call has returned.
    let seen = wait_for("the live run shows its tokens", || {
        runtime(&sandbox)["tokens"].as_u64()
    });
    daemon.kill();
    let usage = sandbox.shuttle(["usage", "-j"]).json();
    assert!(
        usage["by_fiber"][0]["tokens"]["input"].as_u64() >= Some(100),
        "{usage}"
    );
    let _daemon = sandbox.start_daemon();
    assert!(runtime(&sandbox)["tokens"].as_u64() >= Some(seen));
    assert!(metric(&sandbox, "shuttle_worker_tokens") >= Some(seen as f64));

    sandbox.write("go", "");
    let run = wait_for_runs(&sandbox, 1).remove(0);
    assert_eq!(run["ending"], "over_budget");
    assert!(run["tokens"]["output"].as_u64() >= Some(40), "{run}");
    for kind in ["input", "output", "cache_read", "cache_write"] {
        let series = format!("shuttle_tokens_total{{kind=\"{kind}\"}}");
        assert_eq!(metric(&sandbox, &series), run["tokens"][kind].as_f64());
    }
    sandbox.wait_for_reason(TASK, "its budget of 400 tokens is spent");
    wait_until("the card is parked", || {
        card(&sandbox)["reason"]["code"] == "over_budget"
    });
    let used = card(&sandbox)["used"]["tokens"].take();
    assert!(used == 440 || used == 550, "{used}");
    assert_eq!(sandbox.tmux_sessions(), [""; 0]);
    sandbox.shuttle(["dispatch", TASK]).fails_with("is spent");
}

#[test]
fn claude_code_is_stopped_by_its_tokens() {
    is_stopped_by_its_tokens("mock-claude");
}

#[test]
fn codex_is_stopped_by_its_tokens() {
    is_stopped_by_its_tokens("mock-codex");
}

/// The limit resets after `seconds`. The resumed worker closes its task.
fn limited_for(seconds: i64) -> (MockModel, Sandbox, Timestamp) {
    let (mock, sandbox) = sandbox_with(json!([]));
    sandbox.log_claude_in_to_a_plan(&mock);
    let reset = Timestamp::from_second(Timestamp::now().as_second() + seconds).unwrap();
    let mut limited = script(json!([]));
    limited["limited_until"] = json!(reset);
    mock.set_script(limited);
    (mock, sandbox, reset)
}

fn is_resumed_after_a_limit(agent: &str, prepare: impl FnOnce(&Sandbox)) {
    let (mock, sandbox, reset) = limited_for(3 * 3600);
    prepare(&sandbox);
    let _daemon = sandbox.start_daemon();
    sandbox.add_task(TASK, agent);
    let until = (reset + SignedDuration::from_secs(5)).as_millisecond();
    wait_until("the reset is known", || {
        card(&sandbox)["reason"]["until"] == until
    });
    sandbox.add_task("other", agent);
    sandbox.wait_for_reason("other", "Waiting for the usage limit");
    sandbox.shuttle(["pause", "other"]).ok();

    // The second try is told of a reset that is near, and the third comes by itself.
    let mut nearly_over = script(json!([{"shell": "shuttle close job"}, {"text": "turn-over"}]));
    nearly_over["limited_until"] = json!(Timestamp::now() + SignedDuration::from_secs(8));
    mock.set_script(nearly_over);
    sandbox.shuttle(["resume", TASK]).ok();
    let runs = wait_for("the task is closed", || {
        Some(wait_for_runs(&sandbox, 2)).filter(|runs| runs.last().unwrap()["ending"] == "closed")
    });
    let (last, earlier) = runs.split_last().unwrap();
    assert!(
        earlier
            .iter()
            .all(|run| run["ending"] == "limited" && run["session"] == last["session"]),
        "{runs:#?}"
    );
    assert_eq!(last["resumed"], true);
    wait_until("the runs count as one", || {
        card(&sandbox)["used"]["runs"] == 1
    });
}

#[test]
fn claude_code_is_resumed_after_a_usage_limit() {
    is_resumed_after_a_limit("mock-claude", |_| ());
}

#[test]
fn claude_code_with_no_screen_exits_at_a_limit_and_has_not_crashed() {
    is_resumed_after_a_limit("headless", |sandbox| {
        sandbox.add_agent(
            json!({"id": "headless", "alias_of": "mock-claude", "axes": {"headless": true}}),
        );
    });
}

#[test]
fn codex_is_resumed_after_a_usage_limit() {
    is_resumed_after_a_limit("mock-codex", |_| ());
}

#[test]
fn a_limit_that_names_no_reset_is_tried_again_in_a_minute() {
    let (_mock, sandbox) = sandbox_with(json!([{"status": 429}]));
    let _daemon = sandbox.start_daemon();
    sandbox.add_task(TASK, "mock-codex");
    let met_at = wait_for_phase(&sandbox, "limited", "429")["last_activity_at"].as_i64();
    assert_eq!(
        card(&sandbox)["reason"]["until"].as_i64(),
        met_at.map(|at| at + 60_000)
    );
}
