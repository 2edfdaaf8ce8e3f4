use e2e::{Sandbox, Tailnet, wait_until};
use serde_json::json;

use super::{doctor, report_when, set_defaults};

#[test]
fn three_daemons_find_each_other_with_no_settings() {
    let tailnet = Tailnet::new();
    let (a, b) = (tailnet.host("a"), tailnet.host("b"));
    let _daemons = [a.start_daemon(), b.start_daemon()];
    a.wait_for_peers(&["b"]);
    b.wait_for_peers(&["a"]);

    // This one joins the tailnet after the others have read its status.
    let c = tailnet.host("c");
    let _late = c.start_daemon();
    a.wait_for_peers(&["b", "c"]);
    b.wait_for_peers(&["a", "c"]);
    let report = c.wait_for_peers(&["a", "b"]);
    assert_eq!(report["via"], "localapi");
    assert_eq!(report["peers"][0]["url"], "https://a-node.example.ts.net");
    assert!(
        [&a, &b, &c]
            .iter()
            .all(|host| !host.paths().remotes.exists())
    );
    assert_eq!(
        c.get("/version").ok()["tailnet_dial"],
        json!({"configured": true, "socket": c.tailscale_socket(), "socket_source": "default", "bridges": []})
    );
}

#[test]
fn nodes_of_other_people_are_never_dialled_and_a_tag_needs_listing() {
    let tailnet = Tailnet::new();
    let [own, _guest, _phone, ci] = ["own", "guest", "phone", "ci"].map(|name| tailnet.host(name));
    tailnet.edit("guest", |node| node.login = "guest@example.com".to_owned());
    tailnet.edit("phone", |node| node.serves = None);
    tailnet.edit("ci", |node| node.tags = vec!["tag:ci".to_owned()]);
    ci.write(
        ci.paths().host_config,
        r#"{"tailnet_users": ["owner@example.com"]}"#,
    );
    let _daemons = [own.start_daemon(), ci.start_daemon()];

    let report = own.wait_for_peers(&[]);
    assert_eq!(report["rejected"].as_array().unwrap().len(), 3);
    assert_eq!(
        [tailnet.node("guest").dials, tailnet.node("ci").dials],
        [0, 0]
    );
    let said = doctor(&own);
    assert!(
        said.contains("phone-node") && !said.contains("guest"),
        "{said}"
    );
    assert!(said.contains("userspace mode"), "{said}");

    own.write(own.paths().host_config, r#"{"tailnet_tags": ["tag:ci"]}"#);
    own.wait_for_peers(&["ci"]);
    ci.wait_for_peers(&["own"]);
}

#[test]
fn a_peer_outlives_its_own_silence_and_a_crash_of_discovery() {
    let tailnet = Tailnet::new();
    let (a, b) = (tailnet.host("a"), tailnet.host("b"));
    let (peer, _daemon) = (b.start_daemon(), a.start_daemon());
    a.wait_for_peers(&["b"]);
    peer.kill();

    let before = a.wait_for_peers(&["b"]);
    a.post("/tree/kill", json!({"path": "fleet/discovery"}))
        .ok();
    wait_until("another round has run", || {
        a.wait_for_peers(&["b"])["last_run_at"] != before["last_run_at"]
    });
    assert!(a.shuttle(["remotes", "list"]).ok().contains("b-node"));
}

#[test]
fn discovery_waits_for_tailscale_and_can_be_turned_off() {
    let tailnet = Tailnet::new();
    let (a, b) = (tailnet.host("a"), tailnet.host("b"));
    tailnet.edit("a", |node| node.state = "Stopped");
    let _daemons = [b.start_daemon(), a.start_daemon()];
    assert_eq!(report_when(&a, "unavailable")["peers"], json!([]));
    assert!(doctor(&a).contains("tailscale up"));

    tailnet.edit("a", |node| node.state = "Running");
    a.wait_for_peers(&["b"]);
    set_defaults(&a, json!({"discover": false}));
    assert_eq!(report_when(&a, "disabled")["peers"], json!([]));
    let reply = tailnet.request(&b, &tailnet.url("a"), "/version", &[], None);
    assert_eq!(reply.unwrap().ok()["host"], "a");
}

#[test]
fn with_no_socket_the_status_comes_from_the_program() {
    let tailnet = Tailnet::new();
    let (a, b) = (tailnet.host("a"), tailnet.host("b"));
    let status = a.write("status.json", &tailnet.status("a").to_string());
    let script = format!(r#"[ "$*" = "status --json" ] && cat {}"#, status.display());
    a.write_program("tailscale", &script);
    set_defaults(
        &a,
        json!({"https_proxy": format!("127.0.0.1:{}", tailnet.proxy("a"))}),
    );
    let _daemons = [b.start_daemon(), a.start_daemon()];
    assert_eq!(a.wait_for_peers(&["b"])["via"], "cli");
}

#[test]
fn a_missing_failing_or_hung_tailscale_delays_nothing_and_is_explained() {
    for (script, says) in [
        (None, "not installed"),
        (
            Some("echo 'cannot find tailscaled' >&2; exit 1"),
            "cannot find tailscaled",
        ),
        (Some("exec sleep 600"), "no answer within"),
    ] {
        let sandbox = Sandbox::new();
        if let Some(script) = script {
            sandbox.write_program("tailscale", script);
        }
        let _daemon = sandbox.start_daemon();
        wait_until(says, || doctor(&sandbox).contains(says));
        assert_eq!(report_when(&sandbox, "unavailable")["peers"], json!([]));
    }
}

#[test]
fn a_discovered_peer_is_listed_hidden_and_brought_back() {
    let tailnet = Tailnet::new();
    let (a, b) = (tailnet.host("a"), tailnet.host("b"));
    let _daemons = [a.start_daemon(), b.start_daemon()];
    a.wait_for_peers(&["b"]);
    let listed = || a.shuttle(["remotes", "list", "-j"]).json()["remotes"].take();
    let is_reached = || a.get("/config?origin=b").status == 200;
    assert_eq!(listed()[0]["source"], "discovered");

    assert!(
        a.shuttle(["remotes", "rm", "b"])
            .ok()
            .contains("Disabled b")
    );
    assert_eq!(
        (&listed()[0]["enabled"], listed().get(1)),
        (&json!(false), None)
    );
    wait_until("it has left the fleet", || !is_reached());

    a.shuttle(["remotes", "rm", "b"]).ok();
    wait_until("it is back", is_reached);
    assert!(!a.paths().remotes.exists());
}
