use serde_json::json;

use crate::rig::{Home, assert_includes};

#[tokio::test]
async fn a_snapshot_is_followed_by_only_what_changed() {
    let home = Home::new();
    home.add_task("a", "status: open");
    home.add_task("b", "status: open");
    let daemon = home.start().await;
    let mut stream = daemon.stream().await;
    assert_includes(
        &stream.next().await,
        &json!({"type": "snapshot", "daemon": {"host": "here", "problems": []}, "rows": [{}, {}]}),
    );

    daemon.home.add_task("b", "status: closed");
    let row = json!({"fiber": {"id": "b"}, "card": {"column": "awaitingReview"}});
    assert_includes(
        &stream.next().await,
        &json!({"type": "changes", "daemon": null, "rows": [row], "removed": []}),
    );

    std::fs::remove_file(daemon.home.file("a")).unwrap();
    assert_includes(
        &stream.next().await,
        &json!({"rows": [], "removed": [daemon.home.file("a")]}),
    );

    daemon.home.write(".config/shuttle/agents.json", "[{");
    let message = stream.next().await;
    assert!(
        message["daemon"]["problems"][0]
            .as_str()
            .unwrap()
            .contains("agents.json"),
        "{message}"
    );
}

#[tokio::test]
async fn a_write_names_the_revision_that_shows_it() {
    let home = Home::new();
    home.add_task("task", "status: closed");
    let daemon = home.start().await;
    let mut stream = daemon.stream().await;
    let mut message = stream.next().await;
    let reply = daemon
        .post(
            "/transition",
            json!({"fiber_id": "task", "target": "tempered"}),
        )
        .await;
    let revision: u64 = reply.header("x-shuttle-revision").unwrap().parse().unwrap();
    while message["revision"].as_u64().unwrap() < revision {
        message = stream.next().await;
    }
    assert_eq!(message["rows"][0]["card"]["column"], "tempered");
}

#[tokio::test]
async fn a_client_that_stops_reading_holds_up_nobody_and_then_skips_ahead() {
    const EDITS: usize = 60;
    let home = Home::new();
    home.add_task("task", "status: open");
    // A Unix socket's buffer is small and fixed, so these rows are sure to fill it.
    home.write(
        ".config/shuttle/host.json",
        r#"{"class": "shared-multi-user"}"#,
    );
    let daemon = home.start().await;
    let (mut stalled, mut lively) = (daemon.stream().await, daemon.stream().await);
    lively.next().await;
    for edit in 1..=EDITS {
        daemon.home.add_task(
            "task",
            &format!(
                "status: open\nedit: {edit}\noutcome: {}",
                "x".repeat(50_000)
            ),
        );
        assert_eq!(lively.next().await["rows"][0]["fiber"]["edit"], edit);
    }
    let mut messages = 1;
    while stalled.next().await["rows"][0]["fiber"]["edit"] != EDITS {
        messages += 1;
    }
    assert!(messages < EDITS, "{messages} messages were queued");
}
