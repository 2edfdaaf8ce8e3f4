//! `/metrics`. Its format is checked by promtool, in the system tests.

use e2e::{Response, Sandbox, wait_until};
use serde_json::json;

/// The value of the series that is written so, labels and all.
pub(crate) fn metric(sandbox: &Sandbox, series: &str) -> Option<f64> {
    let text = Response::get(&(sandbox.url() + "/metrics")).text;
    text.lines()
        .find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
}

#[track_caller]
fn wait_for_metrics(sandbox: &Sandbox, expected: &[(&str, u8)]) {
    for (series, value) in expected {
        wait_until(&format!("{series} is {value}"), || {
            metric(sandbox, series) == Some((*value).into())
        });
    }
}

#[test]
fn metrics_follow_tasks_runs_messages_peers_and_restarts() {
    let (sandbox, away) = (Sandbox::with_puppet(), Sandbox::bare());
    let _daemon = sandbox.start_daemon();
    wait_for_metrics(
        &sandbox,
        &[
            ("shuttle_ready", 1),
            ("shuttle_launches_total", 0),
            ("shuttle_dead_letters", 0),
        ],
    );
    assert!(!sandbox.paths().mesh_dir.join("ledger.db").exists());
    assert!(metric(&sandbox, "process_open_fds") < metric(&sandbox, "process_max_fds"));

    sandbox.write_task("secret-name", "active", "");
    sandbox.write_task("draft", "open", "");
    sandbox.write_task("refused", "active", "project_dir: /no/such/dir");
    sandbox.tell(&sandbox.started("secret-name", 1), "exit 3");
    let worker = sandbox.started("secret-name", 2);
    sandbox.tell(&worker, r#"shuttle hook event <<<'{"phase": "attention"}'"#);
    sandbox.mcp().send("fiber:draft", "for later");
    sandbox.list_remotes([("away".to_owned(), away.url())]);
    sandbox.post("/tree/kill", json!({"path": "settings"})).ok();
    wait_for_metrics(
        &sandbox,
        &[
            (r#"shuttle_tasks{state="running"}"#, 1),
            (r#"shuttle_tasks{state="draft"}"#, 1),
            (r#"shuttle_workers{phase="attention"}"#, 1),
            ("shuttle_launches_total", 2),
            ("shuttle_launches_refused", 1),
            (r#"shuttle_runs_ended_total{ending="crashed"}"#, 1),
            (r#"shuttle_tokens_total{kind="output"}"#, 0),
            ("shuttle_messages_queued", 1),
            (r#"shuttle_peer_up{host="away"}"#, 0),
            (r#"shuttle_actor_restarts{branch="settings"}"#, 1),
        ],
    );
    assert!(
        !Response::get(&(sandbox.url() + "/metrics"))
            .text
            .contains("secret-name")
    );
    for foreign in [("host", "example.com"), ("origin", "https://example.com")] {
        assert_eq!(
            sandbox
                .request("GET", "/metrics", &[foreign], "")
                .unwrap()
                .status,
            403
        );
    }
}
