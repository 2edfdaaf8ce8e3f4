//! Two whole daemons that have met once, and then have only a carrier between them.

use e2e::servers::{GitHub, Hub, Syncthing, in_private_network};

use super::*;

fn homes() -> [Sandbox; 2] {
    ["a", "b"].map(Sandbox::named)
}

fn exchange_by(rung: Rung, [a, b]: &[Sandbox; 2], settings: [Value; 2]) {
    for (home, settings) in [a, b].into_iter().zip(settings) {
        let config = json!({rung.to_string(): settings});
        home.write(home.paths().mesh_config, &config.to_string());
    }
    b.list_remotes([("a".to_owned(), a.url())]);
    let (_home, joiner) = (a.start_daemon(), b.start_daemon());
    b.shuttle(["mesh", "join", "a"]).ok();
    joiner.kill();
    b.list_remotes([]);
    let joiner = b.start_daemon();

    let (mut ana, bo) = (a.scripted("ana"), b.scripted("bo"));
    let id = ana.send("bo@b", "the long way round");
    bo.received("the long way round");
    let trace = wait_for("both receipts have come", || {
        let trace = a.get(&format!("/mesh/trace?id={id}")).ok();
        (trace["state"] == "delivered" && trace["awaited"] == json!([])).then_some(trace)
    });
    let last = trace["steps"].as_array().unwrap().last().unwrap();
    assert_eq!(
        (&last["leg"], &last["rung"]),
        (&json!("stored"), &json!(rung))
    );

    // Of the three, only the hub's deadline is short enough to wait for.
    if rung == Rung::Nats {
        let mut is_away = || {
            let agents = ana.json("list_agents", json!({"host": "b"}));
            agents.get(0).map(|bo| bo["status"] == "away")
        };
        wait_until("b has told of its agent", || is_away() == Some(false));
        joiner.kill();
        a.shuttle(["message", "bo@b", "anyone?"]).ok();
        wait_until("its agent is away", || is_away() == Some(true));
        a.shuttle(["mesh", "home", "b"]).fails_with("b is away");
    }
}

#[test]
fn a_message_and_its_receipts_cross_a_hub() {
    in_private_network(|| {
        let hub = Hub::start(1, &["a", "b"]);
        let settings = ["a", "b"].map(|login| hub.settings("tls", "mesh", login));
        exchange_by(Rung::Nats, &homes(), settings);
    });
}

#[test]
fn a_message_and_its_receipts_cross_a_shared_folder() {
    in_private_network(|| {
        let homes = homes();
        let engines = Syncthing::start_all(homes.each_ref());
        exchange_by(
            Rung::Syncthing,
            &homes,
            [0, 1].map(|n| engines[n].settings()),
        );
    });
}

#[test]
fn a_message_and_its_receipts_cross_a_repository() {
    in_private_network(|| {
        let github = GitHub::start("private");
        exchange_by(Rung::Git, &homes(), [(); 2].map(|()| git::by_path(&github)));
    });
}
