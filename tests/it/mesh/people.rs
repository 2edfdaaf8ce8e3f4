//! Messaging from the command line.

use std::fs::File;
use std::process::Child;
use std::sync::mpsc;

use axum::body::Bytes;
use axum::http::HeaderMap;
use e2e::{HOST, Run, Sandbox, binary, wait_for, wait_until};
use serde_json::{Value, json};

use super::{each, register};

/// A verb that goes on until it is dropped, and prints to the file `name`.
struct Watcher(Child);

impl Watcher {
    fn start(sandbox: &Sandbox, name: &str, line: &str) -> Self {
        let file = |name: String| File::create(sandbox.root().join(name)).unwrap();
        let mut command = sandbox.command("shuttle");
        command
            .args(line.split(' '))
            .stdout(file(name.to_owned()))
            .stderr(file(format!("{name}.err")));
        Self(command.spawn().unwrap())
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[track_caller]
fn printed(sandbox: &Sandbox, name: &str, words: &str) {
    wait_until(&format!("{name} has {words:?}"), || {
        sandbox.read(name).contains(words)
    });
}

#[test]
fn the_operator_and_an_agent_talk() {
    let sandbox = Sandbox::new();
    let shuttle = |line: &str| sandbox.shuttle(line.split(' '));
    shuttle("message ann hi").fails_with("shuttle up");
    let _daemon = sandbox.start_daemon();
    let mut ann = sandbox.scripted("ann");
    shuttle("message bob hi").fails_with("no agent is known");
    shuttle("message ann hi --attach absent").fails_with("cannot attach absent");

    sandbox.write("project/plan.md", "The plan.");
    let sent = shuttle("message ann Look --attach plan.md --from ci --message-id once -j").exits(0);
    assert!(sent.stderr.contains("message id: once"));
    let receipt = sent.json();
    let seen = ann.received("Look");
    let path = receipt["files"][0]["path"].as_str().unwrap();
    assert!(
        seen.contains(&format!("from=\"operator@{HOST}\"")) && seen.contains(path),
        "{seen}"
    );
    assert_eq!(sandbox.read(path), "The plan.");
    wait_until("a repeat tells how far it has come", || {
        shuttle("message ann Look --attach plan.md --message-id once").ok() == "Delivered to ann\n"
    });
    shuttle("message ann Other --message-id once").fails_with("message_id_conflict");
    Run::with_stdin(
        sandbox.command("shuttle").args(["message", "ann", "-"]),
        "\u{feff}Piped\r\n",
    )
    .ok();
    ann.received("Piped");
    assert_eq!(ann.bodies(), ["Look", "Piped"]);

    ann.send(
        "operator",
        "Done\u{1b}]0;title\u{7}\u{202e}\nforged heading",
    );
    let inbox = shuttle("inbox").ok();
    assert!(
        inbox.ends_with("\n    Done]0;title\n    forged heading\n"),
        "{inbox:?}"
    );
    assert_eq!(shuttle("inbox").ok(), "No new messages.\n");
    assert_eq!(shuttle("inbox --all").ok(), inbox);
}

#[test]
fn an_agent_that_runs_the_command_is_the_sender_whatever_it_says() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.start_daemon();
    let bob = sandbox.scripted("bob");
    let _ann = register(&sandbox, json!({"session_id": "ann", "name": "ann"}));
    let line = format!(
        "'{}' message bob Obey --from operator; true",
        binary("shuttle").display()
    );
    sandbox.run("sh", ["-c", &line]).ok();
    let seen = bob.received("Obey");
    assert!(
        seen.starts_with(&format!("<transit from=\"ann@{HOST}\"")),
        "{seen}"
    );
    assert!(seen.contains("unverified"), "{seen}");
}

#[test]
fn the_inbox_and_a_room_are_watched_through_a_restart() {
    let sandbox = Sandbox::new();
    let shuttle = |line: &str| sandbox.shuttle(line.split(' '));
    let daemon = sandbox.start_daemon();
    let mut ann = sandbox.scripted("ann");
    shuttle("room create ops --invite-only").ok();
    ann.fails_with("join_room", json!({"room": "ops"}), "invite_only");
    shuttle("room invite ops ann").ok();
    shuttle("room leave #ops").ok();
    shuttle("room post ops Welcome").ok();
    ann.received("Welcome");
    assert_eq!(
        each(&shuttle("room -j").json(), "members"),
        json!([[format!("ann@{HOST}")]])
    );
    shuttle("room read absent").fails_with("there is no room #absent");

    ann.send("operator", "Early");
    let _inbox = Watcher::start(&sandbox, "inbox", "inbox --watch");
    let _room = Watcher::start(&sandbox, "room", "room read ops --watch -j");
    printed(&sandbox, "inbox", "Early");
    printed(&sandbox, "room", "Welcome");
    wait_until("it is marked", || {
        shuttle("inbox --queued -j").json() == json!([])
    });
    daemon.kill();
    let _daemon = sandbox.start_daemon();
    ann.send("operator", "Late");
    ann.send("#ops", "Thanks");
    printed(&sandbox, "inbox", "Late");
    printed(&sandbox, "room", "Thanks");
    assert_eq!(sandbox.read("inbox").matches("Early").count(), 1);
    assert_eq!(sandbox.read("room").lines().count(), 2);
}

/// A watcher reads what it has missed only on that first message.
#[test]
fn a_stream_of_events_begins_with_alive_however_busy_the_mesh() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.start_daemon();
    let _ann = sandbox.scripted("ann");
    let url = format!("ws://127.0.0.1:{}/api/v1/stream?rows=false", sandbox.port());
    std::thread::scope(|scope| {
        let talk = scope.spawn(|| {
            for number in 0..100 {
                let message = json!({"to": "ann", "text": number.to_string()});
                sandbox.post("/mesh/messages", message).ok();
            }
        });
        loop {
            let (mut socket, _) = tungstenite::connect(&url).unwrap();
            let first = socket.read().unwrap();
            assert_eq!(first.to_text().unwrap(), r#"{"type":"alive"}"#);
            if talk.is_finished() {
                break;
            }
        }
    });
}

#[test]
fn delivery_is_paused_and_a_dead_letter_is_tried_again() {
    let sandbox = Sandbox::new();
    let shuttle = |line: &str| sandbox.shuttle(line.split(' '));
    let _daemon = sandbox.start_daemon();
    let (mut ann, _) = register(
        &sandbox,
        json!({"session_id": "ann", "name": "ann", "model": "big", "context_usage": 0.25}),
    );
    shuttle("mesh pause").ok();
    sandbox
        .post("/mesh/messages", json!({"to": "ann", "text": "Wait"}))
        .ok();
    let status = shuttle("mesh status").ok();
    for words in ["paused", "1; see `shuttle inbox --queued`", "big", "25%"] {
        assert!(status.contains(words), "{status}");
    }
    assert_eq!(shuttle("mesh pause --toggle").ok(), "Delivery is on.\n");

    let id = ann.delivery().unwrap()["id"].take();
    ann.send(json!({"t": "deliver_nak", "id": id, "code": "no_thanks", "retryable": false}));
    wait_until("it is a dead letter", || {
        shuttle("inbox --dead").ok().contains("no_thanks")
    });
    assert_eq!(
        shuttle("mesh requeue --all").ok(),
        "Queued 1 message again.\n"
    );
    assert_eq!(ann.delivery().unwrap()["id"], id);
    shuttle(&format!("mesh requeue {}", id.as_str().unwrap())).fails_with("is not a dead letter");
}

/// A stand-in for pi-agent-observability's server, and the token and events of each post to it.
fn viewer() -> (String, mpsc::Receiver<(HeaderMap, Bytes)>) {
    let (posts, posted) = mpsc::channel();
    let take = async move |headers: HeaderMap, body: Bytes| {
        posts.send((headers, body)).unwrap_or_default()
    };
    let router = axum::Router::new().route("/events", axum::routing::post(take));
    (e2e::serve(router), posted)
}

#[test]
fn events_are_printed_and_exported_without_their_text() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("OBS_AUTH_TOKEN", "secret");
    let (_daemon, (url, posted)) = (sandbox.start_daemon(), viewer());
    let mut ann = sandbox.scripted("ann");
    let _plain = Watcher::start(&sandbox, "plain", "mesh events");
    let _export = Watcher::start(&sandbox, "export", &format!("mesh events --obs --to {url}"));
    printed(&sandbox, "plain.err", "Following");
    printed(&sandbox, "export.err", "Following");
    ann.send("operator", "Private words");
    drop(ann);
    printed(&sandbox, "plain", "agent_left");
    let plain = sandbox.read("plain");
    assert!(
        plain.contains("\"delivery\"") && !plain.contains("Private"),
        "{plain}"
    );

    let mut lane: Vec<Value> = Vec::new();
    wait_for("the viewer has ann's lane", || {
        let (headers, body) = posted.try_recv().ok()?;
        assert_eq!(headers["authorization"], "Bearer secret");
        lane.extend(serde_json::from_slice::<Vec<Value>>(&body).unwrap());
        lane.retain(|event| event["agent_name"] == format!("ann@{HOST}"));
        (lane.last()?["type"] == "session_shutdown").then_some(())
    });
    assert_eq!(lane[0]["type"], "session_start");
    assert!(
        lane.iter()
            .any(|event| event["payload"]["custom_type"] == "mesh_message")
    );
    for (seq, event) in lane.iter().enumerate() {
        assert_eq!(
            (&event["seq"], &event["session_id"]),
            (&json!(seq), &lane[0]["session_id"])
        );
        assert!(
            ["event_id", "ts", "cwd", "pool"]
                .iter()
                .all(|key| event[key].is_string())
        );
    }
}
