use serde_json::json;

use crate::rig::{Home, ULID, assert_includes};

#[tokio::test]
async fn a_worker_is_dispatched_shown_refused_a_twin_and_killed() {
    let home = Home::new();
    home.add_task("task", &format!("id: {ULID}\nstatus: open"));
    let daemon = home.start().await;
    let (task, session) = (json!({"fiber_id": ULID}), format!("task-{ULID}-shuttle"));
    daemon.post("/dispatch", &task).await.expect(
        422,
        json!({"dispatched": false, "reason": "not_eligible", "detail": "disabled"}),
    );
    let forced = json!({"fiber_id": "task", "force": true, "resume_mode": null});
    daemon.post("/dispatch", &forced).await.expect(
        200,
        json!({"dispatched": true, "surface": "cli", "tmux_session": session}),
    );
    daemon.post("/dispatch", &forced).await.expect(
        409,
        json!({"reason": "already_running", "tmux_session": session, "agent": "idler"}),
    );

    let runtime = json!({"tmux_session": session, "agent": "idler", "state": "running"});
    assert_includes(
        &daemon.only_row().await,
        &json!({"runtime": runtime, "card": {"column": "inFlight"}}),
    );
    let state = json!({"claimed_count": 1, "eligible": [{"fiber_id": "task", "uid": ULID}], "running_detail": [{"session": session}]});
    daemon.get("/state").await.expect(200, state);

    daemon
        .post("/kill", &task)
        .await
        .expect(200, json!({"killed": true, "session": session}));
    assert_includes(
        &daemon.only_row().await,
        &json!({"runtime": null, "card": {"reason": {"code": "killed"}}}),
    );
    daemon
        .post("/kill", &task)
        .await
        .expect(200, json!({"killed": false}));
}

#[tokio::test]
async fn a_transition_moves_the_card_or_says_why_not() {
    let home = Home::new();
    home.write(
        "project/.felt/task/task.md",
        &home.task_text("status: closed").replace("idler", "nobody"),
    );
    let daemon = home.start().await;
    let drop_on = async |fiber, target| {
        daemon
            .post("/transition", json!({"fiber_id": fiber, "target": target}))
            .await
    };
    for (target, action) in [
        ("tempered", "close-tempered"),
        ("composted", "close-composted"),
        ("awaitingReview", "close-awaiting-review"),
        ("drafts", "reopen-draft"),
    ] {
        drop_on("task", target).await.expect(
            200,
            json!({"invoked": true, "action": action, "origin": "here"}),
        );
        assert_eq!(daemon.only_row().await["card"]["column"], target);
    }
    drop_on("task", "bin")
        .await
        .expect(400, json!({"invoked": false, "error": "unknown_target"}));
    drop_on("tas", "drafts")
        .await
        .expect(404, json!({"invoked": false, "error": "not_found"}));
    let refusal = drop_on("task", "queued")
        .await
        .expect(422, json!({"invoked": false, "action": "reopen"}));
    assert!(
        refusal["error"].as_str().unwrap().contains("nobody"),
        "{refusal}"
    );
}

#[tokio::test]
async fn the_boot_quarantine_shows_until_it_is_released() {
    let home = Home::new();
    home.add_task("task", "status: active");
    home.write(".config/shuttle/host.json", r#"{"max_workers": 0}"#);
    let daemon = home.start().await;
    assert_eq!(daemon.only_row().await["held"], true);
    daemon.get("/state").await.expect(
        200,
        json!({"boot_quarantine": true, "pending_launch": [{"fiber_id": "task"}], "blocked": []}),
    );
    assert_eq!(
        daemon.stream().await.next().await["daemon"]["quarantine"]["held"],
        1
    );

    daemon
        .post("/quarantine/release", json!({"origin": "there"}))
        .await
        .expect(400, json!({"error": "bad_request"}));
    for body in ["", "{}"] {
        daemon
            .post("/quarantine/release", body)
            .await
            .expect(200, json!({"ok": true, "boot_quarantine": false}));
        assert_includes(
            &daemon.only_row().await,
            &json!({"held": null, "card": {"reason": {"code": "queued"}}}),
        );
    }
}

#[tokio::test]
async fn each_verb_reaches_the_file() {
    let home = Home::new();
    home.write("project/.felt/task/task.md", "---\nname: A note\n---\n");
    home.write(".config/shuttle/host.json", r#"{"max_workers": 0}"#);
    let daemon = home.start().await;
    let dir = &daemon.home.root;
    for (mut request, written) in [
        (
            json!({"action": "install", "disabled": true, "project_dir": dir, "model": "idler"}),
            "status: open",
        ),
        (json!({"action": "resume"}), "status: active"),
        (json!({"action": "pause", "no_kill": null}), "status: open"),
        (
            json!({"action": "close", "tempered": false}),
            "tempered: false",
        ),
        (
            json!({"action": "reopen", "as_draft": true}),
            "status: open",
        ),
        (
            json!({"action": "set-model", "agent": "claude-opus"}),
            "agent: claude-opus",
        ),
        (
            json!({"action": "set-agent", "effort": "high"}),
            "effort: high",
        ),
        (
            json!({"action": "reshape", "kind": "pinned"}),
            "kind: pinned",
        ),
        (json!({"action": "uninstall"}), "name: A note"),
        (
            json!({"action": "pin", "project_dir": dir, "model": "idler"}),
            "kind: pinned",
        ),
        (json!({"action": "uninstall"}), "name: A note"),
        (
            json!({"action": "repeat", "schedule": "0 9 29 2 *", "project_dir": dir, "model": "idler"}),
            "tz: UTC",
        ),
        (json!({"action": "close"}), "status: closed"),
        (json!({"action": "accept"}), "status: active"),
    ] {
        request["fiber"] = "task".into();
        let reply = daemon.post("/lifecycle", &request).await;
        assert_eq!(reply.status, 200, "{request}: {}", reply.text());
        assert!(
            daemon.home.read("task").contains(written),
            "{request}: {}",
            daemon.home.read("task")
        );
    }
    daemon.get("/state").await.expect(
        200,
        json!({"standing_roles": [{"state": "scheduled", "schedule": {"tz": "UTC"}}]}),
    );

    for (request, status, start) in [
        (
            json!({"fiber": "task", "action": "explode"}),
            400,
            "unknown variant `explode`",
        ),
        (
            json!({"fiber_id": "task", "action": "pause"}),
            400,
            "missing field `fiber`",
        ),
        (
            json!({"fiber": "task", "action": "pin"}),
            422,
            "shuttle exited 1: task already has",
        ),
    ] {
        let reply = daemon.post("/lifecycle", request).await;
        assert!(
            reply.status == status && reply.text().starts_with(start),
            "{}",
            reply.text()
        );
    }
}

#[tokio::test]
async fn a_cards_address_never_reaches_its_namesake_or_its_copy() {
    let mut home = Home::new();
    for id in ["first", "copy"] {
        home.add_task(id, &format!("id: {ULID}\nstatus: open"));
    }
    home.add_task("twin", "status: open");
    home.write("second/.felt/twin/twin.md", &home.task_text("status: open"));
    home.env = home.env.clone().with(
        "SHUTTLE_STORES",
        format!("{0}/project,{0}/second", home.root.display()),
    );
    let daemon = home.start().await;
    let rows = daemon
        .get("/fibers/composite")
        .await
        .expect(200, json!({"fibers": [{}, {}, {}, {}]}))["fibers"]
        .take();
    for card in rows.as_array().unwrap().iter().map(|row| &row["card"]) {
        daemon
            .post(
                "/transition",
                json!({"fiber_id": card["address"], "target": "composted"}),
            )
            .await
            .expect(200, json!({}));
        assert!(
            std::fs::read_to_string(card["key"].as_str().unwrap())
                .unwrap()
                .contains("status: closed"),
            "{card}"
        );
    }
}
