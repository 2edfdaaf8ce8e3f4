//! Tailscale's status: who this node is, and who the others are.

use std::collections::BTreeMap;
use std::net::IpAddr;

use config::{Admission, PeerUrl};
use serde::{Deserialize, Deserializer};

/// The status of a running node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Tailnet {
    /// tailscaled's own.
    pub(crate) version: Option<String>,
    backend_state: String,
    #[serde(rename = "TUN")]
    has_interface: Option<bool>,
    #[serde(rename = "Self")]
    own: Option<Node>,
    #[serde(deserialize_with = "or_empty")]
    peer: BTreeMap<String, Node>,
    #[serde(deserialize_with = "or_empty")]
    user: BTreeMap<i64, Profile>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(crate) struct Node {
    #[serde(rename = "DNSName", deserialize_with = "dns_name")]
    pub(crate) dns_name: String,
    pub(crate) online: bool,
    #[serde(rename = "UserID")]
    user_id: i64,
    #[serde(rename = "TailscaleIPs", deserialize_with = "or_empty")]
    addresses: Vec<IpAddr>,
    #[serde(deserialize_with = "or_empty")]
    tags: Vec<String>,
    sharee_node: bool,
    expired: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Profile {
    login_name: String,
}

/// Go writes an empty list or map as null.
pub(crate) fn or_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    d: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(d)?.unwrap_or_default())
}

fn dns_name<'de, D: Deserializer<'de>>(d: D) -> Result<String, D::Error> {
    let name: String = or_empty(d)?;
    Ok(name.trim().trim_end_matches('.').to_ascii_lowercase())
}

impl Node {
    /// Where `tailscale serve` would publish its daemon, if its name is a plain host name.
    pub(crate) fn url(&self) -> Option<PeerUrl> {
        let url: PeerUrl = format!("https://{}", self.dns_name).parse().ok()?;
        (url.https_authority()?.host == self.dns_name).then_some(url)
    }
}

impl Tailnet {
    /// Reads what `tailscale status --json` prints.
    pub fn parse(json: &[u8]) -> Result<Self, String> {
        let status: Self = serde_json::from_slice(json)
            .map_err(|error| format!("Tailscale's status cannot be read: {error}"))?;
        match (status.backend_state.as_str(), &status.own) {
            ("Running", Some(_)) => Ok(status),
            ("Running", None) => Err("Tailscale's status does not describe this node".to_owned()),
            (state, _) => Err(format!(
                "Tailscale's state is {state:?}; run `tailscale up`"
            )),
        }
    }

    /// Whether tailscaled runs with no network interface, and so passes every port on to loopback.
    pub fn is_userspace(&self) -> bool {
        self.has_interface == Some(false)
    }

    /// This node's MagicDNS name.
    pub fn own_name(&self) -> Option<&str> {
        let name = self.own.as_ref()?.dns_name.as_str();
        (!name.is_empty()).then_some(name)
    }

    /// The login of this node's user. A tagged node has none, whoever enrolled it.
    pub fn own_login(&self) -> Option<&str> {
        self.login_of(self.own.as_ref()?)
    }

    fn login_of(&self, node: &Node) -> Option<&str> {
        let login = self.user.get(&node.user_id)?.login_name.as_str();
        (node.tags.is_empty() && !login.is_empty()).then_some(login)
    }

    pub(crate) fn peers(&self) -> impl Iterator<Item = &Node> {
        self.peer.values()
    }

    pub(crate) fn node_at(&self, address: IpAddr) -> Option<&Node> {
        let mut nodes = self.own.iter().chain(self.peers());
        nodes.find(|node| node.addresses.contains(&address))
    }

    /// The tag for which a node is trusted. It must be of this tailnet, as another names its own tags.
    pub(crate) fn listed_tag<'a>(&self, node: &'a Node, admission: &Admission) -> Option<&'a str> {
        fn domain(name: &str) -> Option<&str> {
            Some(name.split_once('.')?.1)
        }
        let is_native = self.own_name().and_then(domain) == domain(&node.dns_name);
        let is_listed = |tag: &&str| admission.tailnet_tags.contains(&tag.to_lowercase());
        let tag = node.tags.iter().map(String::as_str).find(is_listed);
        tag.filter(|_| is_native && !node.sharee_node && !node.expired)
    }

    /// Why a node is not to be probed or trusted, if there is a reason.
    pub(crate) fn objection_to(&self, node: &Node, admission: &Admission) -> Option<&'static str> {
        let is_own_user = self.own.as_ref().is_some_and(|own| match own.tags[..] {
            [] => own.user_id == node.user_id,
            // With no user of its own, it goes by the list.
            _ => self
                .login_of(node)
                .is_some_and(|login| admission.tailnet_users.contains(&login.to_lowercase())),
        });
        if node.expired {
            Some("its key has expired")
        } else if node.sharee_node {
            Some("it belongs to somebody that a node is shared with")
        } else if node.tags.is_empty() {
            (!is_own_user).then_some("it belongs to another user")
        } else if self.listed_tag(node, admission).is_none() {
            Some("it is tagged, and not with one of \"tailnet_tags\" in host.json")
        } else {
            None
        }
    }
}

/// Whether Tailscale gives out this address: 100.64.0.0/10 and fd7a:115c:a1e0::/48.
pub(crate) fn is_tailnet_address(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(ip) => matches!(ip.octets(), [100, 64..=127, ..]),
        IpAddr::V6(ip) => matches!(ip.segments(), [0xfd7a, 0x115c, 0xa1e0, ..]),
    }
}
