//! A fleet with an upstream daemon in it, played by a stand-in that has only its documented routes.

use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use e2e::wait_until;
use serde_json::{Value, json};

use super::hosts::{Host, is_running};

const UID: &str = "01ARZ3NDEKTSV4RRFFQ69G5FAV";

#[derive(Default)]
struct Upstream {
    is_running: bool,
    /// `cold`, `garbled`, `huge`, `misaddressed` or `slow`.
    trouble: &'static str,
    not_modified: usize,
    /// What its receipts give as a transcript's path.
    named_file: String,
    posts: Vec<Value>,
}

type Shared = Arc<Mutex<Upstream>>;

impl Upstream {
    fn start() -> (Shared, String) {
        let shared = Shared::default();
        let router = Router::new().fallback(answer).with_state(shared.clone());
        (shared, e2e::serve(router))
    }

    fn feed(&self) -> Value {
        let mut row = json!({
            "felt_store": "/home/u/notes", "path": "task/task.md", "dir": "/home/u/notes/.felt/task",
            "fiber": {
                "id": UID, "uid": UID, "slug": "task", "name": "Task",
                "status": if self.is_running { "active" } else { "open" },
                "shuttle": {"kind": "oneshot", "host": "old", "resolved": {"agent": {"cli": "claude"}}},
            },
        });
        if self.is_running {
            row["runtime"] = json!({"tmux_session": "task-shuttle", "session_uuid": "s1", "agent": "claude-opus", "phase": "working"});
        }
        let is_cold = self.trouble == "cold";
        json!({
            "host": "old",
            "cache": {"state": if is_cold { "cold" } else { "fresh" }},
            "stores": {"kind": "local", "felt_stores": ["/home/u/notes"], "expanded_felt_stores": []},
            "fibers": if is_cold { json!([]) } else { json!([row]) },
        })
    }
}

async fn answer(
    State(shared): State<Shared>,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let stalls = uri.path().ends_with("/commits") && shared.lock().unwrap().trouble == "slow";
    while stalls && shared.lock().unwrap().trouble == "slow" {
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
    let mut upstream = shared.lock().unwrap();
    let etag = format!("\"{}\"", upstream.is_running);
    match (uri.path().trim_start_matches("/api/v1"), upstream.trouble) {
        ("/state", _) => {
            let running = Vec::from_iter(upstream.is_running.then(|| json!({"uid": UID})));
            let state = json!({"host": "old", "max_concurrent": 10, "build": {"mix_vsn": "1.1.0"}, "eligible": running});
            state.to_string().into_response()
        }
        ("/fibers", "garbled") => "<html>".into_response(),
        ("/fibers", "huge") => Body::from(vec![b' '; 33 << 20]).into_response(),
        ("/fibers", "cold") => upstream.feed().to_string().into_response(),
        ("/fibers", _)
            if headers
                .get("if-none-match")
                .is_some_and(|known| *known == etag) =>
        {
            upstream.not_modified += 1;
            StatusCode::NOT_MODIFIED.into_response()
        }
        ("/fibers", _) => ([("etag", etag)], upstream.feed().to_string()).into_response(),
        ("/transition", _) => {
            upstream.posts.push(serde_json::from_slice(&body).unwrap());
            upstream.is_running = true;
            json!({"invoked": true}).to_string().into_response()
        }
        ("/peers", trouble) => {
            let address = if trouble == "misaddressed" {
                "s1"
            } else {
                "shuttle://its-own-name/claude/s1"
            };
            let session = json!({"address": address, "host": "its-own-name", "harness": "claude", "id": "s1", "title": null, "capabilities": ["wake"]});
            let gap = json!({"host": "its-own-name", "harness": "pi", "error": "no pi"});
            json!({"host": "its-own-name", "sessions": [session], "gaps": [gap]})
                .to_string()
                .into_response()
        }
        ("/messages" | "/messages/files", trouble) => {
            let message: Value = serde_json::from_slice(&body).unwrap();
            let id = if trouble == "misaddressed" {
                &Value::Null
            } else {
                &message["message_id"]
            };
            let status = if message["wake"] == false {
                "context_added"
            } else {
                "accepted"
            };
            let receipt = json!({"message_id": id, "address": message["address"], "status": status, "transport": "claude-inbox"});
            upstream.posts.push(message);
            receipt.to_string().into_response()
        }
        ("/commits", _) => json!({"records": [{"at": 1}]}).to_string().into_response(),
        ("/sessions", _) => {
            let record = json!({"fiber": "task", "uid": UID, "session": "../planted", "host": "old", "at": 1, "kind": "dispatch"});
            json!({"records": [record]}).to_string().into_response()
        }
        ("/transcript", "huge") => {
            let padded = json!({"availability": "available_local", "pad": " ".repeat(33 << 20)});
            padded.to_string().into_response()
        }
        ("/transcript", _) => {
            let receipt =
                json!({"availability": "transcript_missing", "source_path": upstream.named_file});
            receipt.to_string().into_response()
        }
        ("/file", _) => {
            let headers = [
                ("content-type", "text/html"),
                (
                    "content-security-policy",
                    "sandbox allow-scripts allow-same-origin",
                ),
                ("set-cookie", "a=b"),
            ];
            (headers, uri.query().unwrap().to_owned()).into_response()
        }
        _ => StatusCode::NOT_FOUND.into_response(),
    }
}

#[test]
fn an_upstream_daemon_is_polled_shown_and_operated() {
    let (hub, (upstream, url)) = (Host::start("hub"), Upstream::start());
    hub.follow(&[("old", url.clone())]);
    let card = hub.row("old", "task").unwrap()["card"].take();
    assert_eq!(
        (&card["column"], &card["address"]),
        (&json!("drafts"), &json!(UID))
    );
    assert!(
        card["moves"]
            .as_array()
            .unwrap()
            .contains(&json!("inFlight"))
    );
    wait_until("an ETag is used", || {
        upstream.lock().unwrap().not_modified > 0
    });

    hub.post(
        "/transition",
        json!({"fiber_id": UID, "target": "inFlight", "origin": "old"}),
    )
    .ok();
    assert_eq!(
        upstream.lock().unwrap().posts,
        [json!({"fiber_id": UID, "target": "inFlight"})]
    );
    assert!(is_running(&hub.row("old", "task").unwrap()));
    let fleet = hub.shuttle(["fleet"]).ok();
    assert!(
        fleet.contains("polled") && fleet.contains("1.1.0"),
        "{fleet}"
    );
    let sessions = hub.shuttle(["sessions", "-j"]).json();
    assert_eq!(
        sessions["sessions"][0]["address"],
        "shuttle://old/claude/s1"
    );
    assert_eq!(
        hub.get("/sent-files/all/composite").ok()["origins"]["old"]["stale"],
        true
    );

    let file = hub.get("/file?origin=old&path=%2Fa%26b");
    assert_eq!(file.text, "path=%2Fa%26b");
    let policy = file.headers["content-security-policy"].to_str().unwrap();
    assert!(policy.starts_with("sandbox allow-scripts; default-src data:"));
    assert_eq!(file.headers["x-content-type-options"], "nosniff");
    assert!(!file.headers.contains_key("set-cookie"));

    hub.list_with_patience(&[("old", url)], 2);
    for (trouble, words) in [
        ("cold", "yet to read"),
        ("garbled", "nonsense"),
        ("huge", "larger than"),
    ] {
        upstream.lock().unwrap().trouble = trouble;
        wait_until(&format!("a {trouble} feed is noticed"), || {
            hub.wait_for_origin("old", true)["last_error"]
                .to_string()
                .contains(words)
        });
        assert!(hub.row("old", "task").is_some());
    }
    upstream.lock().unwrap().trouble = "";
    hub.wait_for_origin("old", false);
}

#[test]
fn an_upstream_hub_can_poll_and_operate_this_daemon_and_learns_only_its_own_rows() {
    let (a, b) = Host::pair();
    let uid = a.add("task", "open");
    b.add("other", "open");
    a.wait_for_row("b", "other", |_| true);
    let version = a.get("/version").ok();
    assert_eq!(
        (&version["host"], &version["ready"]),
        (&json!("a"), &json!(true))
    );
    assert!(a.get("/state").ok().is_object());

    let first = a.get("/fibers?shuttle=true");
    assert_eq!(first.ok()["fibers"].as_array().unwrap().len(), 1);
    let known = [("if-none-match", first.headers["etag"].to_str().unwrap())];
    let poll = || {
        a.request("GET", "/api/v1/fibers?shuttle=true", &known, "")
            .unwrap()
    };
    b.add("more", "open");
    a.wait_for_row("b", "more", |_| true);
    assert_eq!(poll().status, 304);
    a.post(
        "/dispatch",
        json!({"fiber_id": uid, "force": true, "ad_hoc": true, "resume_mode": "fresh"}),
    )
    .ok();
    assert!(is_running(&poll().ok()["fibers"][0]));
}

#[test]
fn a_peers_receipt_names_no_file_here_and_is_not_read_past_a_limit() {
    let (hub, (upstream, url)) = (Host::start("hub"), Upstream::start());
    let private = hub.write("home/private", "Not a transcript.");
    upstream.lock().unwrap().named_file = private.display().to_string();
    hub.follow(&[("old", url)]);

    let line = format!("sessions {UID} --materialize --dir out");
    hub.shuttle(line.split(' ')).ok();
    assert!(hub.read("project/out/manifest.json").contains("../planted"));
    assert!(!hub.project().join("planted.jsonl").exists());

    let route = "/transcript?host=old&session=11111111-2222-4333-8444-555555555555";
    upstream.lock().unwrap().trouble = "huge";
    assert_eq!(hub.get(route).status, 502);
}

#[test]
fn a_peer_that_was_late_is_not_waited_for_and_its_answer_serves_the_next_reader() {
    let (hub, (upstream, url)) = (Host::start("hub"), Upstream::start());
    upstream.lock().unwrap().trouble = "slow";
    hub.follow(&[("old", url)]);
    let commits = || hub.get("/commits/composite").ok();
    let error = commits()["origins"]["old"]["last_error"].to_string();
    assert!(error.contains("takes more than"), "{error}");

    upstream.lock().unwrap().trouble = "";
    wait_until("its commits are shown", || {
        commits()["records"][0]["host"] == "old"
    });
}

#[test]
fn rules_are_not_given_to_a_host_that_would_ignore_them() {
    let (_upstream, url) = Upstream::start();
    let hub = Host::start("hub");
    hub.follow(&[("old", url)]);
    hub.add_fiber("new");
    hub.add("own", "open");
    hub.shuttle(["set-rules", "own", "--budget", "1h"]).ok();
    for command in [
        "install new --host old --project-dir /p --budget 1h",
        "set-rules task --priority 1",
        "move own old",
    ] {
        hub.shuttle(command.split(' '))
            .fails_with("old runs an upstream daemon");
    }
    for request in [
        json!({"action": "install", "origin": "old", "fiber": "x", "worktree": true}),
        json!({"action": "move", "fiber": "own", "host": "old"}),
    ] {
        assert_eq!(hub.post("/lifecycle", request).status, 422);
    }
    for block in [json!({"budget": "1h"}), json!({"budget": "lots"})] {
        let request = json!({"origin": "old", "name": "x", "frontmatter": {"shuttle": block}});
        assert_eq!(hub.post("/fiber/create", request).status, 422);
    }
    assert!(
        !hub.fiber_text("new").contains("shuttle:") && hub.fiber_text("own").contains("host: hub")
    );
    hub.shuttle("install new --host old --project-dir /p".split(' '))
        .ok();
}

#[test]
fn an_upstream_daemons_sessions_are_listed_and_sent_messages() {
    let (hub, (upstream, url)) = (Host::start("hub"), Upstream::start());
    hub.follow(&[("old", url)]);
    let peers = hub.get("/peers").ok();
    assert_eq!(peers["sessions"][0]["host"], "old");
    assert_eq!(
        peers["gaps"],
        json!([{"host": "old", "harness": "pi", "error": "no pi"}])
    );

    let sent = hub.shuttle([
        "message",
        "s1",
        "hello",
        "--message-id",
        "m1",
        "--context-only",
        "-j",
    ]);
    assert_eq!(
        sent.json(),
        json!({"message_id": "m1", "address": "shuttle://old/claude/s1", "status": "context_added", "transport": "claude-inbox"})
    );
    assert_eq!(
        upstream.lock().unwrap().posts.pop().unwrap(),
        json!({"address": "shuttle://local/claude/s1", "text": "hello", "message_id": "m1", "from": "operator@hub", "wake": false})
    );
    assert_eq!(
        hub.shuttle(["reply", "task", "go on"]).ok(),
        "Delivered to task\n"
    );
    assert_eq!(
        upstream.lock().unwrap().posts.pop().unwrap()["address"],
        "shuttle://local/claude/..%2Fplanted"
    );

    upstream.lock().unwrap().trouble = "misaddressed";
    let unsure = hub
        .shuttle(["message", "shuttle://old/claude/s1", "hello", "-j"])
        .exits(1);
    assert!(unsure.stdout.contains("\"unknown\""), "{}", unsure.stdout);
    wait_until("its whole list is dropped", || {
        hub.get("/peers").ok()["sessions"] == json!([])
    });
}
