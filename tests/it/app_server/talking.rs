//! Replies, approvals, interrupts, errors, the stream, and the form of what we send.

use std::collections::BTreeSet;

use e2e::wait_until;
use serde_json::{Value, json};

use super::relay::Relay;
use super::rig::{HOLD, PROMPT, Rig, shell};

fn open_approval(rig: &Rig) -> String {
    rig.await_phase("attention");
    let approvals = rig.sandbox.shuttle(["approve", "task", "--json"]).json();
    approvals[0]["id"].as_str().unwrap().to_owned()
}

#[test]
fn an_approval_waits_for_the_user_through_a_restart() {
    let turns = [
        shell(PROMPT, "echo > declined"),
        shell("again", "echo > accepted"),
    ];
    let mut rig = Rig::ready(&turns);
    rig.shuttle("set-agent task careful");
    rig.shuttle("resume task");
    let first = open_approval(&rig);
    rig.daemon = None;
    rig.start_daemon();
    assert_eq!(open_approval(&rig), first);
    let thread = rig.sandbox.get("/thread?fiber_id=task").ok();
    assert!(
        thread["detail"]
            .as_str()
            .unwrap()
            .contains("echo > declined")
    );

    rig.shuttle(&format!("approve task {first} --decline"));
    rig.await_phase("waiting");
    assert!(!rig.sandbox.project().join("declined").exists());

    rig.shuttle("reply task again");
    let second = open_approval(&rig);
    let accept = |id| {
        rig.post(
            "/thread/approve",
            json!({"approval_id": id, "decision": "accept"}),
        )
    };
    assert_eq!(accept(&first).status, 422);
    accept(&second).ok();
    rig.await_file("accepted");
}

#[test]
fn words_for_an_app_worker_wait_while_delivery_is_paused() {
    let rig = Rig::ready(&[
        shell(PROMPT, "echo > first"),
        shell("again", "echo > second"),
    ]);
    rig.shuttle("resume task");
    rig.await_file("first");
    rig.await_phase("waiting");
    rig.shuttle("mesh pause");
    let words = || json!({"text": "again"});
    assert_eq!(rig.post("/thread/reply", words()).json()["error"], "paused");
    assert_eq!(
        rig.post("/deliver", words()).ok()["receipt"]["status"],
        "queued"
    );
    rig.sandbox.shuttle(["reply", "task", "again"]).ok();
    let queued =
        || rig.sandbox.shuttle(["mesh", "status", "--json"]).json()["summary"]["queued"].take();
    assert_eq!(queued(), 2);
    assert!(!rig.sandbox.project().join("second").exists());
    rig.shuttle("mesh resume");
    wait_until("both are delivered", || queued() == 0);
}

#[test]
fn a_change_to_a_file_is_made_only_once_approved() {
    let patch = |file| {
        format!(
            "apply_patch <<'END'\n*** Begin Patch\n*** Add File: {file}\n+text\n*** End Patch\nEND"
        )
    };
    let turns = [
        shell(PROMPT, &patch("declined")),
        shell("again", &patch("accepted")),
    ];
    let rig = Rig::ready(&turns);
    rig.shuttle("set-agent task careful");
    rig.shuttle("resume task");
    let first = open_approval(&rig);
    rig.shuttle(&format!("approve task {first} --decline"));
    rig.await_phase("waiting");
    assert!(!rig.sandbox.project().join("declined").exists());

    rig.shuttle("reply task again");
    let second = open_approval(&rig);
    let status = rig.sandbox.shuttle(["status", "task"]).ok();
    let file = rig.sandbox.project().join("accepted");
    assert!(
        status.contains(&format!("change {}", file.display())),
        "{status}"
    );
    let listed = rig.shuttle("approve task");
    let asked = format!("change {}", file.display());
    assert!(listed.contains(&asked), "{listed}");
    rig.shuttle(&format!("approve task {second}"));
    rig.await_file("accepted");
}

#[test]
fn a_permission_is_granted_only_once_approved() {
    let wish = json!({"reason": "to fetch", "permissions": {"network": {"enabled": true}}});
    let steps = json!([{"tool": "request_permissions", "input": wish}, {"text": "finished"}]);
    let mut rig = Rig::idle(&[PROMPT, "again"].map(|when| json!({"when": when, "steps": steps})));
    let config = rig.sandbox.read("home/.codex/config.toml");
    let config = config.replace(
        "features = { ",
        "features = { request_permissions_tool = true, ",
    );
    rig.sandbox.write("home/.codex/config.toml", &config);
    let flags = "-a on-request -s read-only";
    (rig.sandbox).add_agent(
        json!({"id": "asking", "cli": "codex", "model": "mock-model", "extra_flags": flags}),
    );
    rig.start_server();
    rig.start_daemon();
    rig.shuttle("set-agent task asking");
    rig.shuttle("resume task");
    let told = || {
        rig.await_phase("waiting");
        let log = rig.sandbox.read("mock-requests.jsonl");
        let last = log.rsplit_once("function_call_output").unwrap().1;
        last.split(r#""output":"#)
            .nth(1)
            .unwrap()
            .chars()
            .take(100)
            .collect::<String>()
    };

    let first = open_approval(&rig);
    assert!(rig.shuttle("approve task").contains("(to fetch)"));
    rig.shuttle(&format!("approve task {first} --decline"));
    assert!(!told().contains(r#"enabled\":true"#), "{}", told());

    rig.shuttle("reply task again");
    let second = open_approval(&rig);
    rig.shuttle(&format!("approve task {second} --for-session"));
    let granted = told();
    assert!(
        granted.contains(r#"enabled\":true"#) && granted.contains("session"),
        "{granted}"
    );
}

#[test]
fn the_verbs_reach_a_worker_on_another_host() {
    let mut rig = Rig::ready(&[shell(PROMPT, "echo > declined"), shell("again", HOLD)]);
    let mut hub = e2e::Sandbox::new();
    hub.set_env("SHUTTLE_HOST", "hub");
    let owner = json!([{"name": e2e::HOST, "url": rig.sandbox.url()}]);
    hub.write(hub.paths().remotes, &owner.to_string());
    hub.write(hub.fiber_path("task"), &rig.sandbox.fiber_text("task"));
    let _daemon = hub.start_daemon();
    let on_hub = |line: &str| hub.shuttle(line.split(' '));
    on_hub("interrupt task").fails_with(&format!("on {}", e2e::HOST));
    rig.shuttle("set-agent task careful");
    rig.shuttle("resume task");

    let first = open_approval(&rig);
    assert!(on_hub("approve task").ok().contains(&first));
    on_hub(&format!("approve task {first} --decline")).ok();
    rig.await_phase("waiting");
    assert!(on_hub("reply task again").ok().contains("Started a turn"));
    on_hub(&format!("approve task {}", open_approval(&rig))).ok();
    let pid = rig.await_file("pid");
    assert_eq!(on_hub("interrupt task").ok().trim(), "Interrupted task");
    rig.await_exit(&pid);
    assert!(on_hub("logs task").ok().contains("again"));
    rig.daemon = None;
    on_hub("reply task hello").fails_with("out of reach");
}

#[test]
fn a_reply_steers_a_running_turn() {
    let (rig, _) = Rig::running(&[shell(PROMPT, HOLD), shell("turn-left", "echo > turned")]);
    rig.await_file("pid");
    let sent = rig.post(
        "/thread/reply",
        json!({"text": "turn-left", "message_id": "m-1"}),
    );
    assert_eq!(sent.ok()["is_steering"], true);
    rig.sandbox.write("project/go", "");
    rig.await_file("turned");
    let turns = rig.sandbox.get("/thread?fiber_id=task").ok()["turns"].clone();
    assert_eq!(turns.as_array().unwrap().len(), 1);
    assert!(turns.to_string().contains(r#""clientId":"m-1""#));
    assert_eq!(rig.post("/thread/reply", json!({"text": " "})).status, 422);
}

#[test]
fn an_interrupted_worker_keeps_its_task() {
    let (mut rig, thread) = Rig::running(&[shell(PROMPT, HOLD)]);
    let pid = rig.await_file("pid");
    assert_eq!(
        rig.post("/thread/interrupt", json!({})).ok()["interrupted"],
        true
    );
    rig.await_exit(&pid);
    rig.await_phase("waiting");
    assert!(rig.shuttle("interrupt task").contains("no turn running"));

    // Nor does a restart take the interrupt for a crash.
    (rig.daemon, rig.server) = (None, None);
    rig.start_server();
    rig.start_daemon();
    rig.await_phase("waiting");
    assert_eq!((rig.await_thread(), rig.prompts()), (thread, 1));

    rig.shuttle("pause task");
    assert_eq!(
        rig.post("/thread/reply", json!({"text": "hello"})).status,
        409
    );
}

#[test]
fn a_limit_or_a_model_error_shows_and_a_reply_gets_past_it() {
    let failing = |when, status| json!({"when": when, "steps": [{"status": status}]});
    let turns = [
        failing(PROMPT, 429),
        failing("log-in", 401),
        shell("go-on", "true"),
    ];
    let (rig, _) = Rig::running(&turns);
    rig.await_phase("limited");
    rig.shuttle("reply task log-in");
    rig.await_phase("attention");
    assert!(rig.shuttle("logs task").contains("401"));
    rig.shuttle("reply task go-on");
    rig.await_phase("waiting");
}

#[test]
fn the_stream_has_a_snapshot_then_events_until_the_run_ends() {
    let (rig, thread) = Rig::running(&[]);
    rig.await_phase("waiting");
    let url = format!(
        "ws://127.0.0.1:{}/api/v1/thread/stream?fiber_id=task",
        rig.sandbox.port()
    );
    let (mut socket, _) = tungstenite::connect(url).unwrap();
    let mut messages = std::iter::from_fn(|| {
        serde_json::from_str::<Value>(socket.read().ok()?.to_text().ok()?).ok()
    });
    assert_eq!(messages.next().unwrap()["thread_id"], thread);
    rig.shuttle("reply task hello");
    assert!(messages.any(|message| message["event"]["params"]["delta"] == "ok"));
    assert!(messages.any(|message| message["phase"] == "waiting"));
    rig.shuttle("pause task");
    assert!(messages.all(|message| message["type"] == "event"));
}

#[test]
fn every_message_that_we_send_fits_the_servers_schema() {
    let mut rig = Rig::idle(&[shell(PROMPT, HOLD)]);
    let relay = Relay::insert(&mut rig);
    rig.start_server();
    rig.start_daemon();
    rig.shuttle("set-agent task careful");
    rig.shuttle("resume task");
    rig.shuttle(&format!("approve task {}", open_approval(&rig)));
    rig.await_file("pid");
    rig.shuttle("reply task hello");
    rig.shuttle("pause task");
    rig.shuttle("set-agent task mock-codex --effort low");
    rig.shuttle("resume task");
    wait_until("the thread is resumed", || {
        rig.mock.has_seen("Mode: resume")
    });

    let dir = rig.sandbox.root().join("schema");
    let generate = [
        "app-server",
        "generate-json-schema",
        "--experimental",
        "--out",
    ];
    let codex = rig.sandbox.root().join("bin/codex");
    rig.sandbox
        .run(
            codex.to_str().unwrap(),
            generate.into_iter().chain(dir.to_str()),
        )
        .ok();
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    let requests: Value =
        serde_json::from_str(&rig.sandbox.read(dir.join("ClientRequest.json"))).unwrap();
    let mut methods = BTreeSet::new();
    for message in relay.sent() {
        let (file, value) = match (message["method"].as_str(), message.get("id")) {
            (Some(_), Some(_)) => ("ClientRequest.json", &message),
            (Some(_), None) => ("ClientNotification.json", &message),
            (None, _) => (
                "CommandExecutionRequestApprovalResponse.json",
                &message["result"],
            ),
        };
        let schema = compiler.compile(dir.join(file).to_str().unwrap(), &mut schemas);
        if let Err(error) = schemas.validate(value, schema.unwrap()) {
            panic!("{message} does not fit {file}: {error:#}");
        }
        // The schema lets a misspelt parameter through, and the server would ignore it.
        for name in message["params"]
            .as_object()
            .into_iter()
            .flat_map(|params| params.keys())
        {
            let known = parameters_of(&requests, &message["method"]);
            assert!(known.get(name).is_some(), "{name} is unknown in {message}");
        }
        methods.insert(message["method"].as_str().unwrap_or("(answer)").to_owned());
    }
    let expected = "(answer) initialize initialized thread/backgroundTerminals/clean thread/name/set \
        thread/read thread/resume thread/start thread/turns/list turn/interrupt turn/start";
    assert_eq!(Vec::from_iter(methods).join(" "), expected);
}

fn parameters_of<'a>(requests: &'a Value, method: &Value) -> &'a Value {
    let mut forms = requests["oneOf"].as_array().unwrap().iter();
    let form = forms.find(|form| form["properties"]["method"]["enum"][0] == *method);
    let reference = form.unwrap()["properties"]["params"]["$ref"]
        .as_str()
        .unwrap();
    &requests.pointer(&reference[1..]).unwrap()["properties"]
}
