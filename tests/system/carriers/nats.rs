use e2e::servers::{Hub, in_private_network};

use super::*;

fn join(hub: &Hub, sandbox: &Sandbox, scheme: &str, login: &str) -> Host {
    Host::start(sandbox, Rung::Nats, hub.settings(scheme, "mesh", login))
}

#[test]
fn parcels_cross_a_hub_by_tls_and_websocket() {
    in_private_network(|| {
        let (hub, homes) = (
            Hub::start(1, &["ana", "bo"]),
            [(); 2].map(|()| Sandbox::bare()),
        );
        let mut ana = join(&hub, &homes[0], "tls", "ana");
        let mut bo = join(&hub, &homes[1], "wss", "bo");
        carries_and_keeps_until_settled(&mut ana, &mut bo);
    });
}

#[test]
fn a_hub_keeps_a_parcel_unreadable_for_a_host_that_is_away_and_may_lose_its_disk() {
    in_private_network(|| {
        let (mut hub, homes) = (
            Hub::start(1, &["ana", "bo"]),
            [(); 2].map(|()| Sandbox::bare()),
        );
        let ana = join(&hub, &homes[0], "tls", "ana");
        let mut bo = join(&hub, &homes[1], "tls", "bo");
        bo.stop();
        ana.await_healthy();
        let sealed = ana.seal(&bo, "while away");
        ana.send_bytes(bo.mailbox(), vec![sealed.clone()]).unwrap();
        let node = hub.dir().join("node1");
        let on_disk = wait_for("the hub has written it", || {
            let files = files_under(&node).into_iter();
            let all: Vec<u8> = files
                .flat_map(|(path, bytes)| [path.into_bytes(), bytes].concat())
                .collect();
            all.windows(sealed.len())
                .any(|part| part == sealed)
                .then_some(all)
        });
        assert_unreadable(&on_disk, &ana, "while away");
        assert_unreadable(&on_disk, &bo, "while away");

        hub.kill_node(0);
        ana.await_trouble("cannot connect to tls://127.0.0.1");
        assert!(ana.send(&bo, &["refused"]).is_err());
        hub.start_node(0);
        bo.configure(hub.settings("tls", "mesh", "bo"));
        assert!(bo.receive(&["while away"]).is_empty());

        hub.kill_node(0);
        ana.await_trouble("cannot connect");
        std::fs::remove_dir_all(node.join("store")).unwrap();
        hub.start_node(0);
        ana.await_healthy();
        ana.send(&bo, &["afresh"]).unwrap();
        bo.receive(&["afresh"]);
    });
}

#[test]
fn a_cluster_carries_on_as_each_node_is_killed() {
    in_private_network(|| {
        let (mut hub, homes) = (
            Hub::start(3, &["ana", "bo"]),
            [(); 2].map(|()| Sandbox::bare()),
        );
        let ana = join(&hub, &homes[0], "tls", "ana");
        let mut bo = join(&hub, &homes[1], "wss", "bo");
        let send = |to: &Host, text: &str| {
            wait_until("the hub takes it", || ana.send(to, &[text]).is_ok());
        };
        ana.await_healthy();
        bo.await_healthy();
        for node in 0..3 {
            let (before, after) = (format!("before {node}"), format!("after {node}"));
            send(&bo, &before);
            hub.kill_node(node);
            send(&bo, &after);
            bo.receive(&[&before, &after]);
            hub.start_node(node);
        }
    });
}

#[test]
fn meshes_on_one_hub_do_not_see_each_other() {
    in_private_network(|| {
        let (hub, homes) = (
            Hub::start(1, &["ana", "bo"]),
            [(); 2].map(|()| Sandbox::bare()),
        );
        hub.add_logins("other", &["cy"]);
        let ana = join(&hub, &homes[0], "tls", "ana");
        let mut bo = join(&hub, &homes[1], "tls", "bo");
        // These have bo's key: one in another account, and one in another mesh.
        let mut elsewhere = Host::start(&homes[1], Rung::Nats, hub.settings("tls", "other", "cy"));
        let mut neighbour = join(&hub, &homes[1], "tls", "bo");
        neighbour.stop();
        neighbour.mesh = MeshId([8; 16]);
        bo.stop();
        neighbour.configure(hub.settings("tls", "mesh", "bo"));
        ana.await_healthy();
        ana.send(&bo, &["ours"]).unwrap();
        for host in [&mut elsewhere, &mut neighbour] {
            host.await_healthy();
            host.send(host, &["theirs"]).unwrap();
            let first = host.arrival();
            assert_eq!(host.settle(first).as_deref(), Some("theirs"));
        }
        bo.configure(hub.settings("tls", "mesh", "bo"));
        assert!(bo.receive(&["ours"]).is_empty());
    });
}

#[test]
fn a_hub_admits_only_its_logins_and_a_host_trusts_only_its_hub() {
    in_private_network(|| {
        let (hub, other, home) = (
            Hub::start(1, &["ana", "bo"]),
            Hub::start(1, &["ana"]),
            Sandbox::bare(),
        );
        let host = join(&hub, &home, "tls", "ana");
        let theirs = other.settings("tls", "mesh", "ana");
        let seed = home.read(theirs["login_file"].as_str().unwrap());
        for scheme in ["tls", "wss"] {
            for (setting, value, trouble) in [
                ("login_file", Value::Null, "authorization violation"),
                (
                    "login_file",
                    theirs["login_file"].clone(),
                    "authorization violation",
                ),
                (
                    "login_file",
                    theirs["ca_file"].clone(),
                    "holds no nkey seed",
                ),
                ("login_file", json!(seed), "cannot read the \"login_file\""),
                ("ca_file", theirs["ca_file"].clone(), "certificate"),
                ("ca_file", Value::Null, "certificate"),
                ("ca_file", theirs["login_file"].clone(), "holds no PEM"),
            ] {
                let mut settings = hub.settings(scheme, "mesh", "ana");
                settings[setting] = value;
                host.configure(settings);
                host.await_trouble(trouble);
                assert!(!format!("{:?}", host.health()).contains(&seed));
            }
        }
        host.configure(hub.settings("tls", "mesh", "ana"));
        host.await_healthy();
        std::fs::remove_file(hub.dir().join("logins/mesh/ana.pub")).unwrap();
        hub.add_logins("mesh", &[]);
        host.await_trouble("authorization violation");
    });
}

#[test]
fn a_hub_with_little_disk_serves_and_one_with_a_small_max_payload_is_named() {
    in_private_network(|| {
        let (mut hub, homes) = (
            Hub::start(1, &["ana", "bo"]),
            [(); 2].map(|()| Sandbox::bare()),
        );
        let conf = hub.dir().join("node1/nats.conf");
        let text = std::fs::read_to_string(&conf).unwrap();
        let text = text.replace("jetstream {", "jetstream {max_file_store: 200MB, ");
        let restart = |hub: &mut Hub, text: &str| {
            hub.kill_node(0);
            std::fs::write(&conf, text).unwrap();
            hub.start_node(0);
        };
        restart(&mut hub, &format!("{text}max_payload: 65536\n"));
        let mut ana = join(&hub, &homes[0], "tls", "ana");
        ana.await_trouble("max_payload is 65536");
        restart(&mut hub, &text);
        let mut bo = join(&hub, &homes[1], "tls", "bo");
        carries_and_keeps_until_settled(&mut ana, &mut bo);
    });
}
