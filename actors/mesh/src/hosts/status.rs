//! The mesh as this host sees it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::carriers::Health;
use crate::ladder::Rung;
use crate::{Clash, Code, HostQueue, Ledger, Membership, Mesh, MessageId, Result, Trace};

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct HostsStatus {
    pub host: String,
    /// This host itself, while it is alone.
    pub home: String,
    pub is_in_mesh: bool,
    /// How many homes the mesh has had.
    pub epoch: i64,
    /// Of this host's key.
    pub fingerprint: Option<String>,
    /// Whether this host has the present home's rooms and claims.
    pub is_current: bool,
    /// The other members.
    pub hosts: Vec<HostStatus>,
    pub revoked: Vec<String>,
    /// Those that `mesh.json` asks for.
    pub carriers: BTreeMap<Rung, Health>,
    /// Proposals and posts that wait for the home.
    pub undecided: u32,
    /// Parcels and items, by reason.
    pub dropped: BTreeMap<String, u64>,
    /// The claims that this host's agents lost when it joined.
    pub clashes: Vec<Clash>,
    /// What keeps this host from taking part.
    pub problem: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct HostStatus {
    pub name: String,
    pub fingerprint: String,
    pub is_home: bool,
    /// Its ingress.
    pub url: Option<String>,
    pub agents: usize,
    /// Why there is no direct link, if this host has tried to open one.
    pub link_error: Option<String>,
    #[serde(flatten)]
    pub queue: HostQueue,
}

impl Mesh {
    pub async fn hosts_status(&self) -> Result<HostsStatus> {
        let Some(membership) = self.membership() else {
            return Ok(HostsStatus {
                host: self.host().to_owned(),
                home: self.host().to_owned(),
                epoch: 1,
                is_current: true,
                ..HostsStatus::default()
            });
        };
        let mesh = self.clone();
        self.read(move |ledger| mesh.survey(&membership, ledger))
            .await
    }

    fn survey(&self, membership: &Membership, ledger: &Ledger) -> Result<HostsStatus> {
        let (roster, agents) = (&membership.roster, self.hosts().elsewhere.borrow().clone());
        let troubles = self.hosts().troubles();
        let mut dropped = ledger.dropped()?;
        for (reason, count) in &troubles.dropped {
            *dropped.entry(reason.clone()).or_default() += count;
        }
        let host = |peer: &crate::Member| {
            let queue = ledger.queue_for(&peer.name)?;
            let is_linked = (queue.rungs.iter()).any(|it| it.rung == Rung::Direct && it.is_open);
            Ok(HostStatus {
                name: peer.name.clone(),
                fingerprint: peer.key.fingerprint().to_string(),
                is_home: peer.key == roster.term.home,
                url: peer.url.clone(),
                agents: agents.iter().filter(|it| it.host == peer.name).count(),
                link_error: troubles
                    .links
                    .get(&peer.name)
                    .filter(|_| !is_linked)
                    .cloned(),
                queue,
            })
        };
        let has_key = self.host_key().and_then(|key| match key.public() == membership.own.key {
            true => Ok(()),
            false => Err(Code::Storage.because(
                "host.key is not the key that this host joined with; restore it, or leave by force and join again",
            )),
        });
        Ok(HostsStatus {
            host: self.host().to_owned(),
            home: roster.home_name().to_owned(),
            is_in_mesh: true,
            epoch: roster.term.epoch,
            fingerprint: Some(membership.own.key.fingerprint().to_string()),
            is_current: membership.is_current(),
            hosts: membership.peers().map(host).collect::<Result<_>>()?,
            revoked: Vec::from_iter(BTreeSet::from_iter(
                roster.revoked.iter().map(|it| it.name.clone()),
            )),
            carriers: self.hosts().carriers.watch().borrow().health(),
            undecided: ledger.undecided()?,
            dropped,
            clashes: membership.clashes.clone(),
            problem: has_key
                .and(membership.check_name(self.host()))
                .err()
                .map(|it| it.message),
        })
    }

    pub async fn trace(&self, id: MessageId) -> Result<Trace> {
        let missing = Code::NotFound.because(format!("there is no message {id}"));
        let found = self.read(move |ledger| ledger.trace(&id).map(Some));
        found.await?.ok_or(missing)
    }
}
