//! A fleet that nobody configured.

use e2e::{Sandbox, Tailnet};
use serde_json::json;

use super::hosts::{Host, is_running};

#[test]
fn three_hosts_find_each_other_and_work_as_one_through_a_partition() {
    let tailnet = Tailnet::new();
    let [a, b, c] = ["a", "b", "c"].map(|name| {
        let mut sandbox = Sandbox::with_puppet();
        tailnet.join(&mut sandbox, name);
        Host::start_in(name, sandbox)
    });
    let uids = [&a, &b, &c].map(|host| host.add(&format!("of-{}", host.name), "open"));
    for host in [&a, &b, &c] {
        for name in ["a", "b", "c"] {
            host.wait_for_row(name, &format!("of-{name}"), |_| true);
        }
    }
    let fleet = a.shuttle(["fleet", "-j"]).json();
    let to_c = &fleet["remotes"][1];
    assert_eq!(
        (&to_c["source"], &to_c["health"]["link"]),
        (&json!("discovered"), &json!("stream"))
    );
    assert_eq!(to_c["health"]["recovery"]["state"], "healthy");

    a.post(
        "/transition",
        json!({"fiber_id": uids[2], "origin": "c", "target": "inFlight"}),
    )
    .ok();
    c.started("of-c", 1);
    b.wait_for_row("c", "of-c", is_running);
    a.wait_for_row("c", "of-c", is_running);

    tailnet.edit("c", |node| node.is_reachable = false);
    a.wait_for_origin("c", true);
    assert!(is_running(&a.row("c", "of-c").unwrap()));
    a.write(
        a.fiber_path("of-c"),
        &c.fiber_text("of-c").replacen("host: c", "host: a", 1),
    );
    a.wait_for_hold("of-c", "owner_unheard");
    a.shuttle(["resume", "of-b"]).ok();
    b.started("of-b", 1);

    tailnet.edit("c", |node| node.is_reachable = true);
    a.wait_for_hold("of-c", "running_elsewhere");
    c.wait_for_row("b", "of-b", is_running);
    assert_eq!(
        [&a, &b, &c].map(|host| host.starts("of-c").len()),
        [0, 0, 1]
    );
}
