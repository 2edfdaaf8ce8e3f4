//! `tests/fixtures` has a data directory from each release. `make fixture` adds this one's.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use e2e::{HOST, Ingress, Sandbox, wait_until, workspace_root};
use serde_json::json;

use super::snapshot;

/// So that a fixture's messages are never too old to be kept.
const MESH_SETTINGS: &str =
    r#"{"limits": {"retention_days": 36500, "channel_retention_days": 36500}}"#;

#[test]
fn the_data_of_every_release_opens_whole() {
    let fixtures = workspace_root().join("tests/fixtures");
    assert!(
        fixtures.join(env!("CARGO_PKG_VERSION")).is_dir(),
        "run `make fixture`"
    );
    for fixture in fixtures.read_dir().unwrap() {
        open(&fixture.unwrap().path());
    }
}

#[test]
fn a_fixture_made_now_opens_whole() {
    let scratch = tempfile::tempdir().unwrap();
    let mut fixture = scratch.path().to_owned();
    if std::env::var_os("UPDATE_FIXTURE").is_some() {
        fixture = workspace_root().join(concat!("tests/fixtures/", env!("CARGO_PKG_VERSION")));
        std::fs::remove_dir_all(&fixture).ok();
    }
    make(&fixture);
    open(&fixture);
}

fn shuttle(sandbox: &Sandbox, line: &str) -> String {
    sandbox.shuttle(line.split(' ')).ok()
}

#[track_caller]
fn wait_for_answer(sandbox: &Sandbox, route: &str, words: &str) {
    wait_until(&format!("{route} has {words:?}"), || {
        sandbox.get(route).text.contains(words)
    });
}

fn make(fixture: &Path) {
    let (host, peer) = (Sandbox::with_puppet(), Sandbox::named("peer"));
    let key = format!("shuttle-host-key/1 {}\n", "01".repeat(32));
    let key = host.write(host.paths().data_dir.join("host.key"), &key);
    std::fs::set_permissions(key, PermissionsExt::from_mode(0o600)).unwrap();
    host.write(host.paths().mesh_config, MESH_SETTINGS);
    shuttle(&host, "limits notify_command true");
    peer.write_task("theirs", "open", "host: peer");
    let (daemon, peer_daemon) = (host.start_daemon(), peer.start_daemon());

    for id in ["closed", "killed", "running"] {
        host.write_task(id, "active", "");
    }
    host.tell(&host.started("closed", 1), "exit 3");
    host.tell(&host.started("closed", 2), "shuttle close closed; exit");
    wait_for_answer(&host, "/runs?fiber_id=closed", r#""ending":"closed""#);
    host.wait_for_reason("killed", "Running");
    host.post("/kill", json!({"fiber_id": "killed"})).ok();
    let report = r#"shuttle hook event <<<'{"phase": "attention", "reason": "which kiln?"}'"#;
    host.tell(&host.started("running", 1), report);
    wait_for_answer(&host, "/fibers/composite", "which kiln?");

    host.list_remotes([("peer".to_owned(), peer.url())]);
    peer.list_remotes([(HOST.to_owned(), host.url())]);
    wait_until("the peer has joined", || {
        peer.shuttle(["mesh", "join", HOST]).code == Some(0)
    });
    wait_until("its feed is saved", || {
        host.read(host.paths().data_dir.join("peers/peer.json"))
            .contains("theirs")
    });
    let mut bob = peer.scripted("bob");
    wait_until("the claim is decided", || {
        bob.try_call("mesh_claim_target", json!({"target": "the-kiln"}))
            .ok();
        host.get("/mesh/claims").text.contains("the-kiln")
    });
    host.post("/mesh/rooms", json!({"name": "pottery"})).ok();
    host.write("project/glaze.txt", "celadon\n");
    shuttle(&host, "message #pottery said-in-a-room");
    shuttle(
        &host,
        "message fiber:killed left-for-a-task --attach glaze.txt",
    );
    bob.send(&format!("operator@{HOST}"), "sent-from-the-peer");
    wait_for_answer(&host, "/mesh/messages", "sent-from-the-peer");
    peer_daemon.kill();
    shuttle(&host, "message bob@peer waits-in-the-outbox");

    let ingress = host.open_ingress();
    host.write("secret", e2e::services::SECRET);
    shuttle(
        &host,
        "connector add webhook hooks --to ann --secret-file ../secret",
    );
    ingress.wait();
    assert_eq!(
        ingress
            .ingest("hooks", &Ingress::event("first", "posted-to-a-webhook"))
            .status,
        202
    );

    assert!(daemon.terminate().success());
    host.mcp().send("operator", "left-in-the-spool");
    host.write(host.paths().mesh_config, MESH_SETTINGS);
    snapshot::take(&host, &[&peer], fixture);
}

/// None of this may depend on a fixture's age.
fn open(fixture: &Path) {
    let (host, away) = (Sandbox::with_puppet(), Sandbox::bare());
    snapshot::restore(fixture, &host);
    host.list_remotes([("peer".to_owned(), away.url())]);
    let ingress = host.open_ingress();
    let _daemon = host.start_daemon();
    shuttle(&host, "daemon release");
    for (route, words) in [
        ("/runs?fiber_id=closed", r#""ending":"crashed""#),
        ("/runs?fiber_id=closed", r#""ending":"closed""#),
        ("/fibers/composite", r#""code":"killed""#),
        ("/fibers/composite", r#""code":"liveness_unknown""#),
        ("/fibers/composite", "theirs"),
        ("/mesh/rooms", "pottery"),
        ("/mesh/claims", "the-kiln"),
        ("/mesh/messages?to=%23pottery", "said-in-a-room"),
        ("/mesh/messages", "left-for-a-task"),
        ("/mesh/messages", "glaze.txt"),
        ("/mesh/messages", "sent-from-the-peer"),
        ("/mesh/messages", "waits-in-the-outbox"),
        ("/mesh/messages", "left-in-the-spool"),
        ("/connectors/deliveries?name=hooks", "posted-to-a-webhook"),
    ] {
        wait_for_answer(&host, route, words);
    }
    let mesh = host.get("/mesh/hosts").ok();
    assert_eq!(
        [&mesh["home"], &mesh["hosts"][0]["name"], &mesh["problem"]],
        [&json!(HOST), &json!("peer"), &json!(null)]
    );
    ingress.wait();
    let again = ingress.ingest("hooks", &Ingress::event("first", "posted-to-a-webhook"));
    assert_eq!(again.ok()["status"], "duplicate");

    host.write_task("new", "active", "");
    host.started("new", 1);
    assert!(
        ["closed", "killed", "running"]
            .iter()
            .all(|id| host.starts(id).is_empty())
    );
    let log = host.read(host.paths().log);
    assert!(
        !["damaged", "cannot read", "cannot be read", "panic"]
            .iter()
            .any(|words| log.contains(words))
    );
}
