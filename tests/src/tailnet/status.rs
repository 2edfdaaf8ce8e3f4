//! The status document, after Tailscale's `ipn/ipnstate`.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Map, Value, json};

use super::Node;

pub(super) fn of(nodes: &BTreeMap<String, Node>, own: &str) -> Value {
    let (mut peers, mut users) = (Map::new(), Map::new());
    for (name, node) in nodes {
        let id = user_id(node);
        users.insert(id.to_string(), json!({"ID": id, "LoginName": node.login}));
        if name != own {
            peers.insert(format!("nodekey:{name}"), describe(node));
        }
    }
    json!({
        "Version": "1.103.0",
        "TUN": false,
        "BackendState": nodes[own].state,
        "Self": describe(&nodes[own]),
        "MagicDNSSuffix": "example.ts.net",
        "Peer": (!peers.is_empty()).then_some(peers),
        "User": users,
    })
}

fn user_id(node: &Node) -> u64 {
    let mut hasher = DefaultHasher::new();
    node.login.hash(&mut hasher);
    hasher.finish() >> 1
}

fn describe(node: &Node) -> Value {
    let mut status = json!({
        "HostName": "localhost",
        "DNSName": format!("{}.", node.dns_name),
        "UserID": user_id(node),
        "TailscaleIPs": [node.address],
        "Online": node.is_online,
    });
    for (key, value, is_present) in [
        ("Tags", json!(node.tags), !node.tags.is_empty()),
        ("ShareeNode", json!(true), node.is_sharee),
        ("Expired", json!(true), node.is_expired),
    ] {
        if is_present {
            status[key] = value;
        }
    }
    status
}
