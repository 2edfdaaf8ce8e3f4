//! Requests and verbs that are for another host.

use std::os::unix::fs::PermissionsExt;

use e2e::{Sandbox, wait_until};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::hosts::{Host, is_running};
use super::links::speaker;

fn shuttle(host: &Sandbox, line: &str) -> e2e::Run {
    host.shuttle(line.split(' '))
}

#[test]
fn verbs_act_on_the_owner_and_leave_the_local_copy_alone() {
    let (mut a, b) = Host::pair();
    b.add("task", "open");
    b.copy_to(&a, "task");
    let copy = a.fiber_text("task");
    shuttle(&a, "resume task --local").fails_with("belongs to host b");
    assert_eq!(shuttle(&a, "resume task").ok().trim(), "Armed task (on b)");
    let worker = b.started("task", 1);
    a.wait_for_row("b", "task", is_running);
    let all = shuttle(&a, "status --all -j").json();
    assert_eq!(all.as_array().unwrap().len(), 1);
    assert_eq!(
        (&all[0]["origin"], &all[0]["state"]),
        (&json!("b"), &json!("running"))
    );

    b.tell(&worker, "echo seen-$((6 * 7))");
    wait_until("its screen is shown", || {
        shuttle(&a, "logs task").stdout.contains("seen-42")
    });

    shuttle(&a, "pause task").ok();
    assert!(!b.is_alive(worker.pid));
    shuttle(&a, "accept task").fails_with("is a oneshot");
    for (line, written) in [
        ("set-outcome task --outcome Done", "outcome: Done"),
        ("reshape task pinned", "kind: pinned"),
        ("reshape task oneshot", "kind: oneshot"),
        ("set-model task puppet", "agent: puppet"),
        ("close task --tempered=false", "tempered: false"),
        ("reopen task --as-draft", "status: open"),
    ] {
        shuttle(&a, line).ok();
        assert!(b.fiber_text("task").contains(written), "{line}");
    }
    shuttle(&a, "reopen task --message again").ok();
    b.started("task", 2);
    shuttle(&a, "dispatch task").fails_with("already has a worker");
    assert_eq!(a.fiber_text("task"), copy);

    b.add("uncopied", "open");
    a.wait_for_row("b", "uncopied", |_| true);
    shuttle(&a, "uninstall uncopied").ok();
    assert!(!b.fiber_text("uncopied").contains("shuttle:"));

    a.edit_by_hand("task", "host: b", "host: c");
    assert!(
        shuttle(&a, "validate-identity")
            .stdout
            .contains("to b here and to c on a")
    );
    a.write(a.fiber_path("task"), &copy);
    a.daemon = None;
    shuttle(&a, "pause task").fails_with("belongs to host b");
}

#[test]
fn a_request_travels_one_hop_and_an_unknown_host_is_never_guessed() {
    let (a, b) = Host::pair();
    let uid = b.add("task", "open");
    b.copy_to(&a, "task");
    assert_eq!(a.get("/config?origin=b").ok()["host"], "b");
    assert_eq!(a.get("/fleet?origin=b").ok()["remotes"][0]["name"], "a");
    assert_eq!(a.get("/config?origin=c").status, 400);
    assert_eq!(
        a.post("/kill", json!({"fiber_id": uid, "origin": "c"}))
            .ok()["killed"],
        false
    );

    let work = json!({
        "origin": "c", "prompt": "Work", "project_dir": a.project(), "agent": "puppet",
        "id": "new", "name": "New", "session": "any",
    });
    for route in ["/capture", "/fiber/create", "/sessions/resume"] {
        let refusal = a.post(route, work.clone());
        assert!(
            refusal.status == 400 && refusal.text.contains("knows no host"),
            "{refusal:?}"
        );
    }
    assert!(a.tmux_sessions().is_empty() && !a.fiber_path("new").exists());

    let edit = a.post(
        "/felt-edit",
        json!({"fiber_id": uid, "origin": "b", "body": "Only on b."}),
    );
    assert_eq!(edit.status, 200, "{}", edit.text);
    a.wait_for_row("b", "task", |_| true);
    let body = |query: &str| a.get(&format!("/fibers/{uid}?body=true{query}")).text;
    assert!(body("").contains("Only on b."));
    assert!(!body("&routed=1").contains("Only on b."));

    // With this host's address under another name, a request that kept its origin would go round for ever.
    a.list(&[("b", b.url()), ("mirror", a.url())]);
    a.wait_for_origin("mirror", true);
    assert_eq!(a.get("/config?origin=mirror").ok()["host"], "a");
    assert_eq!(
        a.post("/quarantine/release", json!({"origin": "mirror"}))
            .status,
        200
    );

    a.list(&[(
        "talker",
        speaker(|| Box::new(["hello".to_owned()].into_iter())),
    )]);
    a.wait_for_origin("talker", true);
    let stream = format!(
        "ws://127.0.0.1:{}/api/v1/thread/stream?origin=talker",
        a.port()
    );
    let (mut socket, _) = tungstenite::connect(stream).unwrap();
    assert_eq!(socket.read().unwrap().to_text().unwrap(), "hello");
}

#[test]
fn histories_files_and_transcripts_come_from_the_host_that_has_them() {
    let (mut a, mut b) = Host::pair();
    let uid = b.add("task", "open");
    b.copy_to(&a, "task");
    let (session, text) = (
        "11111111-2222-4333-8444-555555555555",
        "{\"type\":\"user\"}\n",
    );
    b.write(
        b.paths().claude_projects.join(format!("p/{session}.jsonl")),
        text,
    );
    let line = |host: &str, session: &str, at: i64| {
        let row = json!({"fiber": "task", "uid": uid, "session": session, "host": host, "at": at, "kind": "dispatch", "harness": "claude-code"});
        format!("{row}\n")
    };
    b.write(b.paths().sessions, &line("b", session, 1));
    a.write(a.paths().sessions, &line("a", "later", 2));

    let hosts = |feed: &Value| {
        let records = feed.as_array().unwrap().iter();
        records
            .map(|record| record["host"].clone())
            .collect::<Value>()
    };
    let feed = a.get("/sessions/composite").ok();
    assert_eq!(hosts(&feed["records"]), json!(["b", "a"]));
    for route in [
        "/commits/composite",
        "/sent-files/all/composite",
        "/activity/composite?from_ms=0&to_ms=9",
        "/felt-stores",
    ] {
        assert_eq!(a.get(route).ok()["origins"]["b"]["stale"], false, "{route}");
    }
    assert_eq!(
        a.get("/state/composite").ok()["remotes"]["b"]["snapshot"]["host"],
        "b"
    );
    let past = shuttle(&a, "sessions task -j").json();
    assert_eq!(hosts(&past), json!(["b", "a"]));
    assert_eq!(past[0]["transcript"]["availability"], "available_remote");

    let links = a
        .get(&format!("/sessions/links?host=b&sessions={session}"))
        .ok();
    assert_eq!(links["links"][0]["availability"], "available_remote");
    let path = shuttle(&a, &format!("transcript {session}")).ok();
    let path = std::path::Path::new(path.trim());
    assert!(path.starts_with(a.paths().transcript_cache));
    assert_eq!(a.read(path), text);
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    shuttle(&a, "sessions task --materialize --dir out").ok();
    assert_eq!(a.read(format!("project/out/{session}.jsonl")), text);

    let report = b.write(b.fiber_path("task").with_file_name("report.html"), "<p>Hi");
    let file = format!("/file?origin=b&path={}", report.display());
    assert_eq!(a.get(&file).text, "<p>Hi");

    let saved = a.paths().data_dir.join("peer-histories/b/api-v1-sessions");
    wait_until("the history is saved", || saved.exists());
    (a.daemon, b.daemon) = (None, None);
    a.daemon = Some(a.start_daemon());
    a.wait_for_origin("b", true);
    assert_eq!(a.get(&file).status, 502);
    let feed = a.get("/sessions/composite").ok();
    assert_eq!(
        (hosts(&feed["records"]), &feed["origins"]["b"]["stale"]),
        (json!(["b", "a"]), &json!(true))
    );
    assert_eq!(
        a.get(&format!("/transcript/raw?session={session}")).status,
        503
    );
    shuttle(&a, &format!("transcript {session}")).fails_with("ran on b");
    wait_until("the gap is named", || {
        shuttle(&a, "sessions -j").json()["gaps"][0]["host"] == "b"
    });
}

#[test]
fn this_hosts_copy_stands_in_for_an_owner_that_hangs() {
    let (a, b) = Host::pair();
    let uid = b.add("task", "open");
    b.copy_to(&a, "task");
    a.wait_for_row("b", "task", |_| true);
    let route = format!("{}/api/v1/fibers/{uid}", a.url());
    wait_until("the copy is read", || {
        a.get(&format!("/fibers/{uid}?routed=1"))
            .text
            .contains(&uid)
    });
    b.daemon.as_ref().unwrap().signal(Signal::SIGSTOP);
    // Less than a relayed request may take, and far more than the peer's `request_timeout_ms`.
    assert!(
        a.run("curl", ["-sf", "--max-time", "25", &route])
            .ok()
            .contains(&uid)
    );
    b.daemon.as_ref().unwrap().signal(Signal::SIGCONT);
}
