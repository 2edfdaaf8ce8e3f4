use e2e::Tailnet;
use serde_json::json;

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
