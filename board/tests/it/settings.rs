//! Reading and writing the settings.

use serde_json::{Value, json};

use crate::rig::{Daemon, Home};

const HOST_WRITES: [&str; 7] = [
    "/fleet/remotes",
    "/tunnels",
    "/config/agents",
    "/agents/effort",
    "/felt-stores",
    "/projects",
    "/choose-folder",
];

async fn agent(daemon: &Daemon, id: &str) -> Value {
    let agents = daemon.get("/agents").await.json();
    let found = agents
        .as_array()
        .unwrap()
        .iter()
        .find(|agent| agent["id"] == id);
    found.cloned().unwrap_or_default()
}

#[tokio::test]
async fn a_write_is_in_force_when_answered_and_overwrites_nothing_unseen() {
    let daemon = Home::new().start().await;
    let files = json!([{"id": "stores", "overridden_by": "SHUTTLE_STORES"}, {"id": "projects"}, {"id": "agents", "exists": true}, {"id": "remotes"}, {"id": "host", "exists": false}]);
    daemon
        .get("/config")
        .await
        .expect(200, json!({"host": "here", "files": files}));
    let text = "{ \"max_workers\": 3 }\r\n";
    let first = json!({"text": text, "expected_digest": null});
    let written = daemon
        .post("/config/host", &first)
        .await
        .expect(200, json!({"ok": true, "text": text}));
    daemon
        .get("/state")
        .await
        .expect(200, json!({"max_concurrent": 3}));
    daemon.get("/config/host").await.expect(
        200,
        json!({"digest": written["digest"], "size": text.len()}),
    );
    for stale in [first, json!({"text": "{}", "expected_digest": "0"})] {
        daemon
            .post("/config/host", stale)
            .await
            .expect(409, json!({"conflict": true}));
    }
    let removal = json!({"text": "", "expected_digest": written["digest"]});
    daemon
        .post("/config/host", removal)
        .await
        .expect(200, json!({"exists": false, "digest": null}));
    daemon
        .get("/state")
        .await
        .expect(200, json!({"max_concurrent": 10}));

    for (effort, status, in_force) in [
        (json!("max"), 200, "max"),
        (json!("huge"), 400, "max"),
        (json!(null), 200, "medium"),
    ] {
        let reply = daemon
            .post(
                "/agents/effort",
                json!({"id": "claude-opus", "effort": effort}),
            )
            .await;
        assert_eq!(reply.status, status);
        assert_eq!(
            agent(&daemon, "claude-opus").await["default_effort"],
            in_force
        );
    }
}

#[tokio::test]
async fn a_text_that_would_not_load_or_adds_shell_syntax_is_refused() {
    let home = Home::new();
    let by_hand = json!({"id": "mine", "cli": "script", "wrapper": "sh -c \"$HOME/run\""});
    home.write(".config/shuttle/agents.json", &json!([by_hand]).to_string());
    let daemon = home.start().await;
    for (id, text) in [
        ("host", r#"{"max_workers": "#),
        ("host", r#"{"class": "exposed", "class": "single-user"}"#),
        ("host", r#"{"listen": "tcp://0.0.0.0:4000"}"#),
        ("stores", r#"{"stores": ["/a"]}"#),
        ("agents", r#"{"version": 2}"#),
        ("agents", r#"[{"id": "a", "cli": "claude", "aliases": 3}]"#),
        (
            "agents",
            r#"[{"id": "a", "cli": "claude", "wrapper": "claude; true"}]"#,
        ),
        ("agents", r#"[{"id": "a", "cli": "$(true)"}]"#),
        (
            "agents",
            r#"[{"id": "a", "cli": "claude", "wrapper": "-x"}]"#,
        ),
        (
            "agents",
            r#"[{"id": "mine", "cli": "claude", "extra_flags": "-p\ntrue"}]"#,
        ),
        ("remotes", r#"[{"name": "a b", "port": 4001}]"#),
        (
            "remotes",
            r#"[{"name": "a", "port": 4001, "ssh": "-oProxyCommand"}]"#,
        ),
        ("remotes", r#"[{"name": "a"}]"#),
    ] {
        let route = format!("/config/{id}");
        let before = daemon.get(&route).await.json();
        let reply = daemon.post(&route, json!({"text": text})).await;
        assert_eq!(reply.status, 400, "{text}: {}", reply.text());
        assert_eq!(daemon.get(&route).await.json(), before);
    }
    assert_eq!(daemon.get("/config/passwords").await.status, 400);

    let plain = json!({"id": "plain", "cli": "claude", "extra_flags": "--permission-mode auto"});
    let text = json!([by_hand, plain]).to_string();
    daemon
        .post("/config/agents", json!({"text": text}))
        .await
        .expect(200, json!({"text": text}));
    assert_eq!(agent(&daemon, "plain").await["source"], "user");
    let text =
        json!({"remotes": [{"name": "hub", "port": 4001, "ssh": "me@hub.example"}]}).to_string();
    assert_eq!(
        daemon
            .post("/config/remotes", json!({"text": text}))
            .await
            .status,
        200
    );
}

#[tokio::test]
async fn settings_are_written_only_by_local_callers_that_mean_this_host() {
    let home = Home::new();
    home.write(".config/shuttle/host.json", r#"{"class": "exposed"}"#);
    let daemon = home.start().await;
    let proxied = ["host: localhost", "x-forwarded-for: 192.0.2.1"];
    assert_eq!(
        daemon
            .raw("GET /api/v1/config/agents", &proxied, "")
            .await
            .status,
        200
    );
    for route in HOST_WRITES {
        let reply = daemon
            .raw(&format!("POST /api/v1{route}"), &proxied, "")
            .await;
        reply.expect(403, json!({"error": "local_only"}));
        let reply = daemon
            .post(route, json!({"origin": "there", "text": ""}))
            .await;
        assert!(
            reply.status == 400 && reply.text().contains("knows no host"),
            "{route}"
        );
    }
    for (origin, status) in [("", 200), ("local", 200), ("here", 200), ("there", 400)] {
        assert_eq!(
            daemon.get(&format!("/agents?origin={origin}")).await.status,
            status
        );
    }
    daemon
        .post("/felt-stores", json!({"felt_stores": []}))
        .await
        .expect(409, json!({"error": "overridden"}));
    assert_eq!(daemon.post("/choose-folder", "").await.status, 501);
}

#[tokio::test]
async fn stores_and_projects_are_listed_as_soon_as_they_are_added() {
    let mut home = Home::new();
    home.env = home.env.clone().with("SHUTTLE_STORES", "");
    home.add_task("task", "status: open");
    home.write("site/README", "");
    let (project, site) = (home.root.join("project"), home.root.join("site"));
    let daemon = home.start().await;

    let twice = json!({"felt_stores": ["~/project/", project], "expected_digest": null});
    daemon
        .post("/felt-stores", &twice)
        .await
        .expect(200, json!({"ok": true, "felt_stores": [project]}));
    assert_eq!(daemon.only_row().await["fiber"]["id"], "task");
    assert_eq!(daemon.post("/felt-stores", twice).await.status, 409);
    for bad in ["project", "~/missing"] {
        assert_eq!(
            daemon
                .post("/felt-stores", json!({"felt_stores": [bad]}))
                .await
                .status,
            400
        );
        assert_eq!(
            daemon.post("/projects", json!({"path": bad})).await.status,
            400
        );
    }
    for is_new in [true, false] {
        let added =
            json!({"path": site, "registered": is_new, "initialized": is_new, "projects": [site]});
        daemon
            .post("/projects", json!({"path": "~/site"}))
            .await
            .expect(200, added);
    }
    assert!(site.join(".felt").is_dir());
    let lists = json!({"kind": "local", "felt_stores": [project], "projects": [site]});
    daemon
        .get("/felt-stores")
        .await
        .expect(200, json!({"origins": {"here": lists}}));
    daemon
        .get("/config/projects")
        .await
        .expect(200, json!({"entries": [site]}));

    daemon
        .post("/projects", json!({"projects": []}))
        .await
        .expect(200, json!({"projects": []}));
    daemon
        .post("/felt-stores", json!({"felt_stores": []}))
        .await;
    daemon
        .get("/fibers/composite")
        .await
        .expect(200, json!({"fibers": []}));
}
