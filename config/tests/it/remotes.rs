use config::{Env, HttpsRoute, NewRemote, PeerUrl, Remotes, Removal};
use serde_json::{Value, json};

use crate::{read_json, saved_forms, scratch, write};

fn save(env: &Env, document: Value) {
    write(&env.paths().remotes, document.to_string());
}

fn names(remotes: &Remotes, discovered: &[(&str, &str)]) -> Vec<String> {
    let urls = Vec::from_iter(discovered.iter().map(|(_, url)| url.parse().unwrap()));
    let members = remotes.merge(discovered.iter().map(|(name, _)| *name).zip(&urls));
    members.iter().map(|member| member.name.clone()).collect()
}

#[test]
fn a_name_and_a_port_make_a_tunnel_however_the_file_was_saved() {
    let (_home, env) = scratch();
    let text = r#"{"defaults": {"poll_interval_ms": 100},
        "remotes": [{"name": " lab ", "port": 4001, "stale_multiplier": 0, "checkout": "~/src"}]}"#;
    for bytes in saved_forms(text) {
        write(&env.paths().remotes, bytes);
        let remotes = Remotes::load(&env).unwrap();
        let lab = &remotes.merge([])[0];
        assert_eq!(lab.url.to_string(), "http://127.0.0.1:4001");
        assert_eq!(
            (lab.ssh.as_deref(), lab.remote_port),
            (Some("lab"), Some(4000))
        );
        assert_eq!(lab.polling.stale_after().as_millis(), 400);
        assert_eq!(lab.other["checkout"], "~/src");
    }
}

#[test]
fn a_bad_entry_is_named_and_costs_the_daemon_only_itself() {
    let (_home, env) = scratch();
    for (keys, says) in [
        (json!({}), "it needs a url"),
        (json!({"port": 4001}), "already has its port"),
        (json!({"port": 70000}), "port is 70000"),
        (json!({"port": "4002"}), "without quotes"),
        (
            json!({"port": 2, "poll_interval_ms": -1}),
            "poll_interval_ms",
        ),
        (json!({"port": 2, "enabled": "no"}), "true or false"),
        (json!({"port": 2, "name": "a b"}), "name is"),
        (json!({"port": 2, "name": "-b"}), "name is"),
        (json!({"port": 2, "ssh": "-oOption=1"}), "ssh is"),
        (json!({"port": 2, "ssh": "host; date"}), "ssh is"),
        (json!({"port": 2, "ssh": "%h"}), "ssh is"),
        (
            json!({"port": 2, "tunnel": {"label": "../job"}}),
            "tunnel.label",
        ),
        (
            json!({"port": 2, "remote_socket": "/a/../b"}),
            "remote_socket",
        ),
        (
            json!({"port": 2, "remote_socket": "/a", "remote_port": 1}),
            "keep one",
        ),
        (json!({"url": "server.example"}), "https://"),
        (json!({"url": "https://me@server.example"}), "its host"),
        (json!({"url": "https://server.example/?x"}), "its path"),
        (
            json!({"url": "http://b", "tunnel": {"manager": "systemd"}}),
            "a port",
        ),
    ] {
        let mut entry = json!({"name": "bad"});
        entry
            .as_object_mut()
            .unwrap()
            .extend(keys.as_object().unwrap().clone());
        save(&env, json!([{"name": "good", "port": 4001}, entry]));
        let error = Remotes::load(&env).unwrap_err().to_string();
        let name = entry["name"].as_str().unwrap();
        assert!(error.contains(says) && error.contains(name), "{error}");
        let (usable, faults) = Remotes::load_leniently(&env).unwrap();
        assert_eq!(faults.len(), 1);
        assert_eq!(names(&usable, &[(name, "https://node.example")]), ["good"]);
    }
}

#[test]
fn an_unclear_route_is_no_route() {
    let (_home, env) = scratch();
    let route = |defaults| {
        save(&env, json!({"defaults": defaults}));
        Remotes::load_leniently(&env).unwrap().0.https_route
    };
    for defaults in [
        json!({"https_proxy": "localhost"}),
        json!({"https_proxy": "http://localhost:1/path"}),
        json!({"https_proxy": "socks5://localhost:1"}),
        json!({"tailscale_socket": "relative.sock"}),
        json!({"tailscale_socket": "/a.sock", "https_proxy": "localhost:1"}),
        json!("/a.sock"),
    ] {
        assert_eq!(route(defaults.clone()), HttpsRoute::Invalid, "{defaults}");
    }
    let proxy =
        route(json!({"https_proxy": "http://me@[::1]:01055/", "tailscale_socket": "system"}));
    assert!(matches!(proxy, HttpsRoute::Proxy(at) if at.to_string() == "[::1]:1055"));
}

#[test]
fn an_address_has_one_spelling() {
    for (typed, clean) in [
        (" HTTPS://Node.Example:443/ ", "https://node.example"),
        ("http://[0::1]:8080/shuttle/", "http://[::1]:8080/shuttle"),
        ("unix:///run/a.sock", "unix:///run/a.sock"),
    ] {
        assert_eq!(typed.parse::<PeerUrl>().unwrap().to_string(), clean);
    }
}

#[test]
fn an_entry_hides_the_discovered_peer_with_its_name_or_address() {
    let (_home, env) = scratch();
    let entries =
        json!([{"name": "z", "url": "https://B.example:443"}, {"name": "c", "enabled": false}]);
    save(&env, entries);
    let discovered = ["d", "c", "b", "a"].map(|name| (name, format!("https://{name}.example")));
    let discovered = Vec::from_iter(discovered.iter().map(|(name, url)| (*name, url.as_str())));
    assert_eq!(
        names(&Remotes::load(&env).unwrap(), &discovered),
        ["z", "a", "d"]
    );
}

#[test]
fn edits_keep_unknown_keys_and_write_no_defaults() {
    let (_home, env) = scratch();
    let path = env.paths().remotes;
    let with = |remotes| json!({"note": 1, "defaults": {"discover": true}, "remotes": remotes});
    save(
        &env,
        with(json!([{"name": "a", "url": "http://a", "auth": "key"}])),
    );
    let mut new = NewRemote {
        name: "a".to_owned(),
        port: Some(4001),
        ..NewRemote::default()
    };
    Remotes::add(&env, &new).unwrap();
    let added = with(json!([{"name": "a", "auth": "key", "port": 4001}]));
    assert_eq!(read_json(&path), added);

    new.name = "b".to_owned();
    assert!(Remotes::add(&env, &new).is_err());
    assert_eq!(Remotes::remove(&env, "b", false), Ok(Removal::NoSuchRemote));
    assert_eq!(read_json(&path), added);

    assert_eq!(Remotes::remove(&env, "a", true), Ok(Removal::Hidden));
    assert_eq!(
        read_json(&path),
        with(json!([{"name": "a", "enabled": false}]))
    );
    assert_eq!(Remotes::remove(&env, "a", false), Ok(Removal::Removed));
    assert_eq!(read_json(&path), with(json!([])));
}
