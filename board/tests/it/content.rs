//! Making, editing, moving and finding fibers.

use serde_json::json;

use crate::rig::{Home, ULID};

#[tokio::test]
async fn an_edit_lands_whole_or_not_at_all() {
    let home = Home::new();
    home.add_task(
        "task",
        &format!("id: {ULID}\nstatus: open # for now\ntags: [old]\ncold: true"),
    );
    home.write(
        "project/.felt/roles/editor/editor.md",
        "---\nname: Editor\n---\n",
    );
    home.write(
        "project/.felt/roles/editor/quick/quick.md",
        "---\nname: Quick\n---\n",
    );
    let daemon = home.start().await;
    let edit = json!({
        "fiber_id": ULID, "add": ["new"], "remove": ["old"], "set": {"horizon": "stashed", "weight": 3},
        "unset": ["cold"], "due": "2031-05-06", "name": "Renamed", "body": "Other words.", "origin": "elsewhere",
    });
    let reply = daemon.post("/felt-edit", edit).await;
    assert_eq!(reply.text(), "Updated task (body overwritten)\n");
    let edited = json!({"name": "Renamed", "tags": ["new"], "horizon": "stashed", "weight": 3, "cold": null});
    daemon
        .get("/fibers/composite")
        .await
        .expect(200, json!({"fibers": [{"fiber": edited}]}));
    assert!(daemon.home.read("task").contains("status: open # for now"));
    assert!(daemon.only_row().await["fiber"]["due"].is_string());
    daemon
        .post("/felt-edit", json!({"fiber_id": "task", "due": null}))
        .await;
    assert!(daemon.only_row().await["fiber"]["due"].is_null());

    let before = daemon.home.read("task");
    for (status, mut request) in [
        (422, json!({"name": "Lost", "due": "soon"})),
        (422, json!({"set": {"status": "active"}})),
        (422, json!({"collaboration": {"nobody": []}})),
        (400, json!({"set": {"list": []}})),
        (400, json!({"add": "tag"})),
        (400, json!({"name": "Lost", "collaboration": {}})),
    ] {
        request["fiber_id"] = "task".into();
        let reply = daemon.post("/felt-edit", &request).await;
        assert_eq!(reply.status, status, "{request}: {}", reply.text());
    }
    let guessed = daemon
        .post("/felt-edit", json!({"fiber_id": "tas", "body": ""}))
        .await;
    assert!(guessed.text().starts_with("felt exited 1: "));
    assert_eq!(daemon.home.read("task"), before);

    let team = json!({"editor": ["quick"]});
    daemon
        .post(
            "/felt-edit",
            json!({"fiber_id": "task", "collaboration": team}),
        )
        .await;
    assert_eq!(daemon.only_row().await["fiber"]["collaboration"], team);
}

#[tokio::test]
async fn a_nested_task_keeps_its_worker_and_stays_in_its_store() {
    let mut home = Home::new();
    home.add_task("task", &format!("id: {ULID}\nstatus: open"));
    home.write("project/.felt/area/area.md", "---\nname: Area\n---\n");
    home.write("other/.felt/far/far.md", "---\nname: Far\n---\n");
    let stores = format!("{0}/project,{0}/other", home.root.display());
    home.env = home.env.clone().with("SHUTTLE_STORES", stores);
    let daemon = home.start().await;
    let started = daemon
        .post("/dispatch", json!({"fiber_id": ULID, "force": true}))
        .await;
    let session = &started.json()["tmux_session"];
    let nest = async |parent| {
        daemon
            .post("/felt-nest", json!({"fiber_id": ULID, "parent": parent}))
            .await
    };

    assert_eq!(
        nest(json!("area")).await.text(),
        "Nested task under area as area/task\n"
    );
    let row = daemon.only_row().await;
    assert_eq!(
        (&row["fiber"]["slug"], &row["runtime"]["tmux_session"]),
        (&json!("area/task"), session)
    );
    let one = json!({"fibers": [{"fiber": {"id": ULID, "body": "The body."}, "runtime": {"tmux_session": session}}]});
    daemon
        .get("/fibers/area/task?body=true")
        .await
        .expect(200, one);

    assert!(nest(json!("far")).await.text().contains("different stores"));
    assert_eq!(
        daemon
            .post("/felt-nest", json!({"fiber_id": ULID}))
            .await
            .status,
        400
    );
    assert_eq!(
        nest(json!(null)).await.text(),
        "Promoted area/task to task\n"
    );
    assert_eq!(daemon.only_row().await["fiber"]["slug"], "task");
}

#[tokio::test]
async fn a_created_fiber_is_checked_and_then_shown() {
    let daemon = Home::new().start().await;
    let (project, fresh) = (
        daemon.home.root.join("project"),
        daemon.home.root.join("fresh"),
    );
    std::fs::create_dir(&fresh).unwrap();
    let create = async |id: &str, keys| {
        let request = json!({"id": id, "name": "New", "body": "Words.", "frontmatter": keys});
        daemon.post("/fiber/create", request).await
    };
    for (id, block) in [
        ("../out", json!({"project_dir": fresh})),
        ("a//b", json!({"project_dir": fresh})),
        ("/top", json!({"project_dir": fresh})),
        ("new", json!({"project_dir": fresh, "host": "there"})),
        ("new", json!({"project_dir": fresh, "agent": "nobody"})),
        ("new", json!({"project_dir": fresh.join("missing")})),
        ("new", json!({"kind": "oneshot"})),
    ] {
        let reply = create(id, json!({"shuttle": block})).await;
        assert_eq!(reply.status, 400, "{id} {block}: {}", reply.text());
    }
    assert!(!fresh.join(".felt").exists() && !daemon.home.file("new").exists());

    let keys = json!({"tags": ["a"], "shuttle": {"agent": "idler", "project_dir": project}});
    let made = json!({"id": "new", "path": daemon.home.file("new"), "watched": true});
    create("new", keys.clone()).await.expect(200, made);
    let shown = json!({"status": "active", "tags": ["a"], "shuttle": {"host": "here"}});
    daemon
        .get("/fibers/composite")
        .await
        .expect(200, json!({"fibers": [{"fiber": shown}]}));
    assert_eq!(create("new", keys).await.status, 400);
    // A launch that outlasted the test would start a tmux server that nothing ends.
    let mut stream = daemon.stream().await;
    while daemon.only_row().await["runtime"]["state"] != "running" {
        assert!(!stream.next().await.is_null());
    }

    let keys = json!({"status": "open", "shuttle": {"project_dir": fresh}});
    let made = json!({"path": fresh.join(".felt/far/far.md"), "watched": false});
    create("far", keys).await.expect(200, made);
}

#[tokio::test]
async fn fibers_are_found_by_name_and_by_their_words() {
    let home = Home::new();
    home.add_task(
        "kiln",
        &format!("id: {ULID}\nstatus: closed\ntempered: true"),
    );
    home.add_task("glaze", "status: open\noutcome: Needs the kiln");
    let long = format!("{} the KILN cracked {}", "é ".repeat(99), "é ".repeat(99));
    home.write(
        "project/.felt/shed/shed.md",
        &(home.task_text("status: open") + &long),
    );
    home.write(
        "project/.felt/note/note.md",
        "---\nname: A kiln note\n---\nIts body.\n",
    );
    let daemon = home.start().await;

    let results = json!([
        {"id": "kiln", "uid": ULID, "tempered": true, "rank": 0},
        {"id": "glaze", "where": ["outcome"], "excerpt": "Needs the kiln"},
        {"id": "shed", "where": ["body"]},
    ]);
    let found = daemon
        .get("/search?q=kiln")
        .await
        .expect(200, json!({"results": results, "errors": []}));
    let excerpt = found["results"][2]["excerpt"].as_str().unwrap();
    assert!(
        excerpt.starts_with('…') && excerpt.contains("the KILN cracked") && excerpt.len() < 200
    );
    for (query, results) in [
        ("q=kiln&limit=1", json!([{"id": "kiln"}])),
        ("q=cracked+shed", json!([{"id": "shed"}])),
        ("q=", json!([])),
        ("q=(", json!([])),
    ] {
        daemon
            .get(&format!("/search?{query}"))
            .await
            .expect(200, json!({"results": results}));
    }

    let kiln =
        json!({"slug": "kiln", "body": null, "shuttle": {"resolved": {"agent": {"id": "idler"}}}});
    daemon
        .get(&format!("/fibers/{ULID}"))
        .await
        .expect(200, json!({"host": "here", "fibers": [{"fiber": kiln}]}));
    let note = json!({"path": "note/note.md", "fiber": {"body": "Its body."}});
    daemon
        .get("/fibers/note?body=1")
        .await
        .expect(200, json!({"fibers": [note]}));
    for unknown in ["kil", "no/such", "..%2F..%2Fetc"] {
        daemon
            .get(&format!("/fibers/{unknown}"))
            .await
            .expect(200, json!({"fibers": []}));
    }
    let state = json!({"local": {"host": "here", "running_detail": null}, "remotes": {}});
    daemon.get("/state/composite").await.expect(200, state);
}

#[tokio::test]
async fn a_forms_empty_fields_count_as_absent() {
    let home = Home::new();
    home.write("project/.felt/task/task.md", "---\nname: Task\n---\n");
    let daemon = home.start().await;
    for request in [
        json!({"fiber": "task", "action": "repeat", "schedule": "0 0 30 2 *", "project_dir": "~", "tz": "", "model": "", "surface": ""}),
        json!({"fiber": "task", "action": "set-agent", "agent": "idler", "project_dir": "", "surface": ""}),
        json!({"fiber": "task", "action": "reshape", "kind": "pinned", "schedule": "", "tz": ""}),
    ] {
        let reply = daemon.post("/lifecycle", &request).await;
        assert_eq!(reply.status, 200, "{request}: {}", reply.text());
    }
    let launch = json!({"fiber_id": "task", "force": true, "resume_mode": "", "project_dir": ""});
    daemon
        .post("/dispatch", launch)
        .await
        .expect(200, json!({"dispatched": true}));
}
