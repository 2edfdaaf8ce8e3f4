use config::Listen;
use e2e::tailnet::OWNER;
use e2e::{Sandbox, Tailnet, wait_until};
use serde_json::{Value, json};

/// Who the daemon on `server` takes a sandbox for, or else why it refuses.
fn caller(tailnet: &Tailnet, from: &Sandbox, headers: &[(&str, &str)]) -> Value {
    let reply = tailnet.request(from, &tailnet.url("server"), "/version", headers, None);
    let reply = reply.unwrap();
    let key = if reply.status == 403 {
        "error"
    } else {
        "caller"
    };
    reply.json()[key].take()
}

pub(super) fn user(login: &str) -> Value {
    json!({"kind": "tailnet_user", "login": login})
}

#[test]
fn serve_lets_in_the_owner_and_others_only_while_listed() {
    let tailnet = Tailnet::new();
    let [server, own, guest, ci] = ["server", "own", "guest", "ci"].map(|name| tailnet.host(name));
    tailnet.edit("guest", |node| node.login = "guest@example.com".to_owned());
    tailnet.edit("ci", |node| node.tags = vec!["tag:ci".to_owned()]);
    let _daemon = server.start_daemon();
    server.wait_for_peers(&[]);
    let claim = [("tailscale-user-login", OWNER), ("host", "localhost")];
    assert_eq!(caller(&tailnet, &own, &[]), user(OWNER));
    assert_eq!(caller(&tailnet, &guest, &claim), "user_refused");
    assert_eq!(caller(&tailnet, &ci, &claim), "forwarded_refused");

    let listed = json!({"tailnet_users": ["Guest@example.com"], "tailnet_tags": ["tag:ci"]});
    server.write(server.paths().host_config, &listed.to_string());
    wait_until("the guest is let in", || {
        caller(&tailnet, &guest, &[]) == user("guest@example.com")
    });
    assert_eq!(
        caller(&tailnet, &ci, &[]),
        json!({"kind": "tailnet_tag", "tag": "tag:ci"})
    );

    server.write(server.paths().host_config, "{}");
    wait_until("the guest is shut out", || {
        caller(&tailnet, &guest, &[]) == "user_refused"
    });
    tailnet.edit("server", |node| node.is_funnelled = true);
    assert_eq!(caller(&tailnet, &own, &[]), "funnel_refused");
}

#[test]
fn the_board_works_under_its_magicdns_name_on_a_port_or_a_socket() {
    for class in ["single-user", "shared-multi-user", "exposed"] {
        let tailnet = Tailnet::new();
        let [server, own, ci] = ["server", "own", "ci"].map(|name| tailnet.host(name));
        tailnet.edit("ci", |node| node.tags = vec!["tag:ci".to_owned()]);
        server.write(
            server.paths().host_config,
            &json!({"class": class}).to_string(),
        );
        if class != "single-user" {
            let socket = server.paths().data_dir.join("sock/daemon.sock");
            tailnet.edit("server", |node| node.serves = Some(Listen::Unix(socket)));
        }
        let _daemon = server.start_daemon();
        let from_page_of = |name| caller(&tailnet, &own, &[("origin", &tailnet.url(name))]);
        wait_until("its own page is let in", || {
            from_page_of("server") == user(OWNER)
        });
        assert_eq!(from_page_of("own"), "origin_refused");
        assert_eq!(caller(&tailnet, &ci, &[]), "forwarded_refused");
    }
}

#[test]
fn a_peer_writes_settings_only_where_the_host_allows_it() {
    let tailnet = Tailnet::new();
    let (server, own) = (tailnet.host("server"), tailnet.host("own"));
    let _daemon = server.start_daemon();
    server.wait_for_peers(&[]);
    let write = || {
        let body = Some(json!({"text": "[\"/srv\"]"}));
        let reply = tailnet.request(&own, &tailnet.url("server"), "/config/projects", &[], body);
        reply.unwrap().json()
    };
    assert_eq!(write()["error"], "local_only");
    assert!(!server.paths().projects.exists());

    server.write(
        server.paths().host_config,
        r#"{"settings_from_peers": true}"#,
    );
    wait_until("the write is taken", || write()["ok"] == true);
}

#[test]
fn a_local_caller_is_known_by_its_connection() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.start_daemon();
    let version = sandbox.get("/version").ok();
    let uid = cfg!(target_os = "linux").then(|| nix::unistd::geteuid().as_raw());
    assert_eq!(
        version["connection"],
        json!({"transport": "tcp", "uid": uid})
    );
    assert_eq!(version["caller"], json!({"kind": "local"}));
}
