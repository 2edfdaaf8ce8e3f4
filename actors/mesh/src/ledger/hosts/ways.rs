//! What is known of the way to each other host, and of whether it is there.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;

use super::Member;
use super::frames::Payload;
use crate::ladder::{Route, Rung};
use crate::ledger::sql::Json;
use crate::{Ledger, MessageId, Result};

/// The rungs that are open to each host. A new number means that the rung has closed and reopened.
pub type Ways = BTreeMap<String, BTreeMap<Rung, u64>>;

pub(super) struct Peer {
    pub(super) route: Route,
    saved: Route,
    pub(super) open: BTreeMap<Rung, u64>,
    pub(super) heard_at: Option<Timestamp>,
    /// A receipt has come since it last had a link, and none has been late since.
    pub(super) is_answering: bool,
    /// No item needs looking at before this.
    pub(super) due: Option<Timestamp>,
    /// The size of each item in the window, and when it stops counting.
    pub(super) flying: HashMap<MessageId, (usize, Timestamp)>,
}

impl Peer {
    fn is_linked(&self) -> bool {
        self.open.keys().any(|rung| !rung.holds_parcels())
    }

    /// A link shows that a host is up. A carrier takes parcels for one that is off, so there only receipts do.
    pub(super) fn is_away(&self) -> bool {
        !self.is_linked() && (self.open.is_empty() || !self.is_answering)
    }

    pub(super) fn start_over(&mut self) {
        self.flying.clear();
        self.stir();
    }

    pub(super) fn stir(&mut self) {
        self.due = self.route.current().map(|_| Timestamp::MIN);
    }
}

impl Ledger {
    pub(super) fn with_peer<T>(
        &mut self,
        host: &str,
        work: impl FnOnce(&mut Self, &mut Peer) -> Result<T>,
    ) -> Result<T> {
        let mut peer = match self.hosts.peers.remove(host) {
            Some(peer) => peer,
            None => self.load_peer(host)?,
        };
        let was_away = peer.is_away();
        let done = work(self, &mut peer).and_then(|value| {
            if peer.saved != peer.route {
                let sql = "INSERT OR REPLACE INTO routes VALUES (?, ?)";
                self.run(sql, (host, Json(&peer.route)))?;
                peer.saved = peer.route.clone();
            }
            Ok(value)
        });
        self.hosts.news.has_presence |= peer.is_away() != was_away;
        self.hosts.peers.insert(host.to_owned(), peer);
        done
    }

    pub(super) fn load_peer(&self, host: &str) -> Result<Peer> {
        let saved = self.document("SELECT route FROM routes WHERE host = ?", [host])?;
        let mut route: Route = saved.unwrap_or_default();
        for rung in Rung::ALL {
            route.set_open(rung, false);
        }
        Ok(Peer {
            saved: route.clone(),
            route,
            open: BTreeMap::new(),
            heard_at: None,
            is_answering: false,
            due: None,
            flying: HashMap::new(),
        })
    }

    pub fn is_away(&self, host: &str) -> bool {
        self.hosts.peers.get(host).is_none_or(Peer::is_away)
    }

    /// Tells it which rungs are open. Whatever waits for a host with a new one is looked at again.
    pub fn set_ways(&mut self, ways: &Ways, now: Timestamp) -> Result<()> {
        let Some(membership) = self.membership() else {
            return Ok(());
        };
        for Member { name, .. } in membership.peers() {
            let open = ways.get(name).cloned().unwrap_or_default();
            let is_in_question = self.with_peer(name, |ledger, peer| {
                if peer.open == open {
                    return Ok(false);
                }
                ledger.run("UPDATE outbox SET due_at = 0 WHERE host = ?", [name])?;
                for rung in Rung::ALL {
                    if peer.open.get(&rung) != open.get(&rung) {
                        peer.route.set_open(rung, false);
                        peer.route.set_open(rung, open.contains_key(&rung));
                    }
                }
                peer.is_answering &= !peer.is_linked() && !peer.open.is_empty();
                peer.open = open;
                peer.start_over();
                Ok(peer.is_away() && !peer.open.is_empty())
            })?;
            // The receipt for anything that waits will tell as much.
            let sql = "SELECT 1 FROM outbox WHERE host = ? LIMIT 1";
            if is_in_question && self.value::<bool>(sql, [name])?.is_none() {
                self.post_to(name, Payload::Probe, now)?;
            }
        }
        Ok(())
    }
}
