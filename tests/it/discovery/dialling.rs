use std::os::unix::fs::PermissionsExt;

use e2e::{Sandbox, Tailnet};
use serde_json::json;

use super::{doctor, set_defaults};

#[track_caller]
fn assert_fails(tailnet: &Tailnet, from: &Sandbox, url: &str, says: &str) {
    let error = tailnet
        .request(from, url, "/version", &[], None)
        .unwrap_err();
    assert!(error.to_string().contains(says), "{error}");
}

#[track_caller]
fn assert_reaches_b(tailnet: &Tailnet, from: &Sandbox, url: &str) {
    let reply = tailnet.request(from, url, "/version", &[], None);
    assert_eq!(reply.unwrap().ok()["host"], "b");
}

/// An address of `b` that works with no help from tailscaled.
fn direct_url(tailnet: &Tailnet) -> String {
    tailnet.edit("b", |node| node.certified_as = "localhost".to_owned());
    format!("https://localhost:{}", tailnet.route("a", "b"))
}

#[test]
fn a_certificate_must_be_trusted_and_for_the_name_dialled() {
    let tailnet = Tailnet::new();
    let (mut a, b) = (tailnet.host("a"), tailnet.host("b"));
    let (_daemon, url) = (b.start_daemon(), tailnet.url("b"));
    assert_reaches_b(&tailnet, &a, &url);

    tailnet.edit("b", |node| {
        node.certified_as = "a-node.example.ts.net".to_owned()
    });
    assert_fails(&tailnet, &a, &url, "not valid for name");

    tailnet.edit("b", |node| node.certified_as = node.dns_name.clone());
    let elsewhere = Tailnet::new().host("c");
    a.set_env("SSL_CERT_FILE", elsewhere.root().join("roots.pem"));
    assert_fails(&tailnet, &a, &url, "invalid peer certificate");
}

#[test]
fn what_tailscaled_cannot_dial_is_not_dialled_another_way() {
    let tailnet = Tailnet::new();
    let (a, b) = (tailnet.host("a"), tailnet.host("b"));
    let (_daemon, url) = (b.start_daemon(), direct_url(&tailnet));
    set_defaults(&a, json!({"tailscale_socket": "system"}));
    assert_reaches_b(&tailnet, &a, &url);

    let gone = a.root().join("gone.sock");
    for (defaults, says) in [
        (json!({}), "not on the tailnet"),
        (json!({"tailscale_socket": gone}), "gone.sock"),
        (json!({"tailscale_socket": "typo"}), "remotes.json"),
    ] {
        set_defaults(&a, defaults);
        assert_fails(&tailnet, &a, &url, says);
    }

    set_defaults(&a, json!({}));
    tailnet.edit("b", |node| node.is_reachable = false);
    assert_fails(&tailnet, &a, &tailnet.url("b"), "no route to host");
}

#[test]
fn a_proxy_serves_single_user_hosts_alone() {
    let tailnet = Tailnet::new();
    let (a, b) = (tailnet.host("a"), tailnet.host("b"));
    let (_daemon, url) = (b.start_daemon(), tailnet.url("b"));
    set_defaults(
        &a,
        json!({"https_proxy": format!("http://127.0.0.1:{}", tailnet.proxy("a"))}),
    );
    assert_reaches_b(&tailnet, &a, &url);

    for class in ["shared-multi-user", "exposed"] {
        a.write(a.paths().host_config, &json!({"class": class}).to_string());
        assert_fails(&tailnet, &a, &url, "single-user");
        assert!(doctor(&a).contains(r#""mismatch","message":"https_proxy"#));
    }
}

#[test]
fn a_socket_that_others_could_replace_is_passed_over() {
    let tailnet = Tailnet::new();
    let a = tailnet.host("a");
    let state = a.env().home().join(".local/state");
    std::fs::set_permissions(&state, PermissionsExt::from_mode(0o770)).unwrap();
    let _daemon = a.start_daemon();
    super::report_when(&a, "unavailable");
    let dial = a.get("/version").ok()["tailnet_dial"].take();
    let reason = format!("{} can be written by other users", state.display());
    assert_eq!(
        (&dial["configured"], &dial["default_socket_refused"]),
        (&json!(false), &json!(reason))
    );
    assert!(doctor(&a).contains(&reason));

    std::fs::set_permissions(&state, PermissionsExt::from_mode(0o700)).unwrap();
    std::fs::rename(&state, a.root().join("moved")).unwrap();
    std::os::unix::fs::symlink(a.root().join("moved"), &state).unwrap();
    assert!(doctor(&a).contains("is a symlink"));
}
