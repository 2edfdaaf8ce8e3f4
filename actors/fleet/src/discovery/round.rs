//! The decisions of one round of discovery. Nothing here reads a clock or a socket.

use std::collections::HashMap;

use config::{Admission, PeerUrl, is_valid_host_id};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Tailnet;

/// How long a peer that has stopped answering stays in the fleet, so that a restart only makes it stale.
const GRACE: SignedDuration = SignedDuration::from_mins(10);

/// What each probed URL gave for `/version`, or why it gave nothing.
pub type Answers = HashMap<PeerUrl, Result<Value, String>>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Found {
    /// The host id that it reports.
    pub name: String,
    pub url: PeerUrl,
    pub dns_name: String,
    pub last_seen_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rejected {
    pub dns_name: String,
    pub reason: String,
    /// Whether it was asked at all, being trusted and online.
    #[serde(default)]
    pub probed: bool,
}

pub struct Round<'a> {
    pub tailnet: &'a Tailnet,
    pub admission: &'a Admission,
    pub own_host: &'a str,
    /// The peers of the round before.
    pub previous: &'a [Found],
}

enum Verdict {
    Peer(String),
    /// It may be back soon.
    Absent(String),
    Unfit(&'static str),
}

impl Round<'_> {
    /// The trusted nodes that are online.
    pub fn to_probe(&self) -> Vec<PeerUrl> {
        let nodes = self.tailnet.peers().filter(|node| {
            node.online && self.tailnet.objection_to(node, self.admission).is_none()
        });
        nodes.filter_map(|node| node.url()).collect()
    }

    /// The peers by name, and the other nodes by DNS name.
    pub fn conclude(&self, answers: &Answers, now: Timestamp) -> (Vec<Found>, Vec<Rejected>) {
        let (mut found, mut rejected) = (Vec::new(), Vec::new());
        for node in self.tailnet.peers() {
            let Some(url) = node.url() else { continue };
            let dns_name = node.dns_name.clone();
            let objection = self.tailnet.objection_to(node, self.admission);
            let probed = node.online && objection.is_none();
            let verdict = match (objection, answers.get(&url).filter(|_| node.online)) {
                (Some(objection), _) => Verdict::Unfit(objection),
                (None, None) => Verdict::Absent("offline".to_owned()),
                (None, Some(Err(error))) => Verdict::Absent(error.clone()),
                (None, Some(Ok(version))) => self.judge(version),
            };
            let is_recent =
                |peer: &&Found| peer.url == url && now.duration_since(peer.last_seen_at) <= GRACE;
            match (verdict, self.previous.iter().find(is_recent)) {
                (Verdict::Peer(name), _) => found.push(Found {
                    name,
                    url,
                    dns_name,
                    last_seen_at: now,
                }),
                (Verdict::Absent(_), Some(peer)) => found.push(peer.clone()),
                (Verdict::Absent(reason), None) => rejected.push(Rejected {
                    dns_name,
                    reason,
                    probed,
                }),
                (Verdict::Unfit(reason), _) => rejected.push(Rejected {
                    dns_name,
                    reason: reason.to_owned(),
                    probed,
                }),
            }
        }

        // Either of two hosts with one id could be sent the other's work.
        found.sort_by(|a, b| a.name.cmp(&b.name));
        let mut peers = Vec::new();
        for namesakes in found.chunk_by(|a, b| a.name == b.name) {
            match namesakes {
                [peer] => peers.push(peer.clone()),
                _ => rejected.extend(namesakes.iter().map(|peer| Rejected {
                    dns_name: peer.dns_name.clone(),
                    reason: format!("another node also has the host id {}", peer.name),
                    probed: true,
                })),
            }
        }
        rejected.sort_by(|a, b| a.dns_name.cmp(&b.dns_name));
        (peers, rejected)
    }

    fn judge(&self, version: &Value) -> Verdict {
        match version["host"].as_str() {
            None => Verdict::Unfit("what answers there gives no host id"),
            Some(host) if !is_valid_host_id(host) => Verdict::Unfit("its host id is not valid"),
            Some(host) if host == self.own_host => Verdict::Unfit("it has this host's own id"),
            Some(_) if version["ready"] != true => Verdict::Absent("it is starting".to_owned()),
            Some(host) => Verdict::Peer(host.to_owned()),
        }
    }
}
