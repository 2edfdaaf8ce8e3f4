//! What tailscaled says of a connection, and of what it serves.

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;

use crate::Limits;
use crate::dial::local_api;
use crate::tailnet::or_empty;

/// tailscaled looks connections up one at a time.
const ANSWER: Limits = Limits {
    time: Duration::from_secs(20),
    reply_bytes: 4 << 20,
};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct WhoIs {
    node: Node,
    user_profile: Profile,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Node {
    #[serde(default, deserialize_with = "or_empty")]
    addresses: Vec<String>,
    #[serde(default, deserialize_with = "or_empty")]
    tags: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Profile {
    login_name: String,
}

impl WhoIs {
    /// A tagged node has none, whoever enrolled it.
    pub(super) fn login(&self) -> Option<&str> {
        let login = self.user_profile.login_name.as_str();
        self.node.tags.is_empty().then_some(login)
    }

    pub(super) fn address(&self) -> Option<&str> {
        self.node.addresses.first()?.split('/').next()
    }
}

/// The node whose connection tailscaled passed on from `client`, if it has a record of one.
pub(super) async fn who_is(socket: &Path, client: SocketAddr) -> io::Result<Option<WhoIs>> {
    let route = format!("whois?proto=tcp&addr={client}");
    local_api::look_up(socket, &route, ANSWER).await
}

/// Whether `serve --tcp` leads to a port. Its connections look like those of `serve`, with the caller's own headers.
pub(super) async fn serves_raw(socket: &Path, port: u16) -> io::Result<bool> {
    let config = local_api::look_up::<Option<Served>>(socket, "serve-config", ANSWER).await?;
    Ok(config.flatten().is_some_and(|it| it.leads_to(port)))
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Served {
    #[serde(rename = "TCP")]
    ports: BTreeMap<String, Handler>,
    services: BTreeMap<String, Served>,
    foreground: BTreeMap<String, Served>,
}

#[derive(Deserialize)]
struct Handler {
    #[serde(default, rename = "TCPForward")]
    target: String,
}

impl Served {
    fn leads_to(&self, port: u16) -> bool {
        let is_elsewhere = |ip: IpAddr| !ip.is_loopback() && !ip.is_unspecified();
        // Any name may stand for loopback.
        let is_here = |(host, to): (&str, &str)| {
            to.parse() == Ok(port) && !host.parse().is_ok_and(is_elsewhere)
        };
        let mut targets = self.ports.values().map(|it| it.target.rsplit_once(':'));
        let mut nested = self.services.values().chain(self.foreground.values());
        targets.any(|it| it.is_some_and(is_here)) || nested.any(|it| it.leads_to(port))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_raw_forward_is_found_wherever_it_is_set() {
        let to = |target| json!({"TCP": {"443": {"HTTPS": true}, "80": {"TCPForward": target}}});
        for (config, expected) in [
            (to("127.0.0.1:4000"), true),
            (json!({"Foreground": {"id": to("localhost:4000")}}), true),
            (json!({"Services": {"svc:a": to("[::1]:4000")}}), true),
            (to("127.0.0.1:22"), false),
            (to("192.0.2.1:4000"), false),
            (json!({}), false),
        ] {
            let served = Served::deserialize(&config).unwrap();
            assert_eq!(served.leads_to(4000), expected, "{config}");
        }
    }
}
