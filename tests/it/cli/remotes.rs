//! `remotes`, and the routes that do the same.

use e2e::Sandbox;
use serde_json::{Value, json};

use super::shuttle;

fn file(sandbox: &Sandbox) -> Value {
    serde_json::from_str(&sandbox.read(sandbox.paths().remotes)).unwrap()
}

#[test]
fn entries_come_and_go_and_the_rest_of_the_file_stays() {
    let sandbox = Sandbox::new();
    let before =
        json!({"version": 1, "note": "mine", "defaults": {"discover": false}, "remotes": []});
    let path = sandbox.write(sandbox.paths().remotes, &before.to_string());
    assert_eq!(
        shuttle(&sandbox, "remotes path").ok().trim(),
        path.to_str().unwrap()
    );

    shuttle(&sandbox, "remotes add a --port 4001").ok();
    shuttle(&sandbox, "remotes add b --ssh me@login --multiplex").ok();
    shuttle(&sandbox, "remotes add c --port 4001").fails_with("already has its port");
    shuttle(&sandbox, "remotes add c --ssh=-oProxyCommand=x").fails_with("ssh");
    shuttle(&sandbox, "remotes add c").fails_with("--url");
    assert_eq!(
        file(&sandbox)["remotes"][0],
        json!({"name": "a", "port": 4001})
    );

    let list = shuttle(&sandbox, "remotes list -j").json();
    assert!(
        list["discovery_error"]
            .as_str()
            .unwrap()
            .contains("no daemon")
    );
    let socket = sandbox.paths().data_dir.join("sock/tunnel-b.sock");
    assert_eq!(list["remotes"][1]["local_socket"], json!(socket));
    let table = shuttle(&sandbox, "remotes list --configured").ok();
    assert_eq!(
        Vec::from_iter(table.lines().nth(1).unwrap().split_whitespace()),
        ["a", "configured", "http://127.0.0.1:4001", "a", "autossh"]
    );

    shuttle(&sandbox, "remotes rm a").ok();
    shuttle(&sandbox, "remotes rm b").ok();
    shuttle(&sandbox, "remotes rm b").fails_with("no remote");
    assert_eq!(file(&sandbox), before);
}

#[test]
fn the_routes_edit_preview_and_reset() {
    let sandbox = Sandbox::new();
    sandbox.write_program("systemctl", "exit 1");
    let _daemon = sandbox.start_daemon();
    let reset = || sandbox.post("/remotes/far/reset", json!({}));
    assert_eq!(reset().json()["error"], "unknown_remote");

    let entry = json!({"name": "far", "ssh": "far", "url": "", "multiplex": true});
    assert_eq!(sandbox.post("/fleet/remotes", entry).ok()["ok"], true);
    assert_eq!(
        (reset().status, &reset().json()["error"]),
        (409, &json!("not_tripped"))
    );
    shuttle(&sandbox, "daemon reset far").fails_with("nothing to reset");
    let preview = sandbox.post("/tunnels", json!({"action": "preview"})).ok();
    assert!(
        preview["output"]
            .as_str()
            .unwrap()
            .starts_with("Would write")
    );
    let unknown = json!({"action": "preview", "name": "other"});
    assert_eq!(sandbox.post("/tunnels", unknown).status, 422);
    let hostile = json!({"name": "x", "ssh": "x; reboot"});
    assert_eq!(sandbox.post("/fleet/remotes", hostile).status, 400);

    sandbox
        .post("/fleet/remotes", json!({"name": "far", "remove": true}))
        .ok();
    assert_eq!(reset().status, 404);
}
