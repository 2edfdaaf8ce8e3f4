//! This host's place in a mesh: how it stands there, coming in, and going out.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Member, Roster, SignedRoster, Term, host_of};
use crate::keys::{MeshId, PublicKey};
use crate::ledger::sql::Json;
use crate::seal::Standing;
use crate::{Code, Error, Ledger, MessageId, Operation, Proposal, Result};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Membership {
    pub own: Member,
    pub roster: Roster,
    pub signed: SignedRoster,
    /// Every revocation that this host knows of. It puts them to each new home that does not.
    pub(super) bans: Vec<Ban>,
    /// The members that have followed a revoked host, and have not come back yet.
    pub(super) astray: BTreeSet<PublicKey>,
    /// Of any roster that it has seen, even one that it refused.
    pub(super) highest_epoch: i64,
    /// The term whose copy of rooms and fleet state this host last had in full.
    pub copied: Option<Term>,
    pub(super) is_behind: bool,
    /// Its copy may be a revoked host's work, so it is replaced and not added to.
    pub(super) is_tainted: bool,
    /// The home has offered it the office, and waits until it is current.
    pub(super) is_heir: bool,
    /// The claims that its agents lost by its joining.
    pub clashes: Vec<Clash>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Ban {
    pub(super) member: Member,
    /// When this host learned of it.
    pub(super) at: Timestamp,
    pub(super) term: Term,
    /// It was asked for on this host.
    pub(super) is_own: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[schema(as = ClaimClash)]
pub struct Clash {
    pub project: String,
    pub target: String,
    /// The agent here that had it.
    pub loser: String,
    pub holder: String,
}

impl Membership {
    fn new(own: Member, roster: Roster, signed: SignedRoster) -> Self {
        Self {
            bans: Vec::new(),
            astray: BTreeSet::new(),
            highest_epoch: roster.term.epoch,
            copied: (roster.term.home == own.key).then_some(roster.term),
            is_behind: false,
            is_tainted: false,
            is_heir: false,
            clashes: Vec::new(),
            own,
            roster,
            signed,
        }
    }

    pub(super) fn ban(&mut self, member: &Member, is_own: bool, now: Timestamp) {
        let is_same = |ban: &&mut Ban| ban.member.admission == member.admission;
        match self.bans.iter_mut().find(is_same) {
            Some(known) => known.is_own |= is_own,
            None => self.bans.push(Ban {
                member: member.clone(),
                at: now,
                term: self.roster.term,
                is_own,
            }),
        }
    }

    pub(super) fn learn_bans(&mut self, now: Timestamp) {
        for member in self.roster.revoked.clone() {
            self.ban(&member, false, now);
        }
    }

    pub(crate) fn missing() -> Error {
        Code::InvalidRequest.because("this host is in no mesh with others; see `shuttle mesh join`")
    }

    /// Where the roster says that this host's ingress is.
    pub fn own_url(&self) -> Option<&String> {
        self.roster.with_key(&self.own.key)?.url.as_ref()
    }

    pub fn is_home(&self) -> bool {
        self.roster.term.home == self.own.key
    }

    /// Whether it has the present home's copy.
    pub fn is_current(&self) -> bool {
        self.copied == Some(self.roster.term) && !self.is_behind
    }

    /// The other members.
    pub fn peers(&self) -> impl Iterator<Item = &Member> {
        self.roster.members.iter().filter(|member| {
            let bars = |ban: &Ban| self.roster.bars(&ban.member, member);
            member.key != self.own.key && !self.bans.iter().any(bars)
        })
    }

    pub fn peer(&self, name: &str) -> Option<&Member> {
        self.peers()
            .find(|peer| peer.name.eq_ignore_ascii_case(name))
    }

    pub fn standing(&self, key: &PublicKey) -> Standing {
        let mut known = (self.bans.iter().map(|ban| &ban.member)).chain(&self.roster.members);
        match () {
            () if self.peers().any(|peer| peer.key == *key) => Standing::Member,
            () if *key != self.own.key && known.any(|it| it.key == *key) => Standing::Revoked,
            () => Standing::Unknown,
        }
    }

    pub fn check_name(&self, host: &str) -> Result<()> {
        match self.own.name == host {
            true => Ok(()),
            false => Err(Code::NoRoute.because(format!(
                "this host joined its mesh as {}, and is now {host}; change its id back, or leave and join again",
                self.own.name
            ))),
        }
    }
}

impl Ledger {
    pub(super) fn edit_membership(&mut self, edit: impl FnOnce(&mut Membership)) -> Result<()> {
        let mut membership = Membership::clone(&*self.in_mesh()?);
        edit(&mut membership);
        self.save_membership(membership)
    }

    fn save_membership(&mut self, membership: Membership) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO membership VALUES (1, ?)";
        self.run(sql, [Json(&membership)])?;
        self.hosts.membership = Some(Arc::new(membership));
        Ok(())
    }

    pub(super) fn sign(&self, roster: &Roster, own: &Member) -> Result<SignedRoster> {
        let key = self
            .hosts
            .key
            .as_ref()
            .filter(|key| key.public() == own.key);
        key.map(|key| roster.sign(key)).ok_or_else(|| {
            Code::Storage.because("host.key is not the key that this host joined with; restore it")
        })
    }

    /// Makes a lone host the home of a mesh that others can join.
    pub fn found(&mut self, mesh: MeshId, own: Member) -> Result<()> {
        if self.membership().is_some() {
            return Ok(());
        }
        own.check()?;
        let term = Term {
            epoch: 1,
            home: own.key,
        };
        let roster = Roster {
            mesh,
            term,
            version: 1,
            members: vec![own.clone()],
            revoked: Vec::new(),
            pardoned: Vec::new(),
            sponsors: BTreeSet::new(),
            voids_after: None,
        };
        let signed = self.sign(&roster, &own)?;
        self.save_membership(Membership::new(own, roster, signed))
    }

    pub fn check_alone(&self) -> Result<()> {
        match self.membership().filter(|it| it.peers().next().is_some()) {
            Some(it) => Err(Code::InvalidRequest.because(format!(
                "this host is in the mesh of {} already; run `shuttle mesh leave` first",
                it.roster.home_name()
            ))),
            None => Ok(()),
        }
    }

    /// Joins the mesh whose roster has admitted this host.
    pub fn join(&mut self, own: Member, signed: SignedRoster, now: Timestamp) -> Result<()> {
        self.check_alone()?;
        let roster = signed.open()?;
        if !roster.members.contains(&own) {
            return Err(
                Code::NotAdmitted.because("the roster that came back does not have this host")
            );
        }
        self.go_alone(now)?;
        let mut membership = Membership::new(own, roster, signed);
        membership.learn_bans(now);
        self.save_membership(membership)
    }

    /// Drops all that concerns the hosts that were peers and no longer are.
    pub(super) fn forget_gone(&mut self, old: &Membership, now: Timestamp) -> Result<()> {
        let new = self.membership();
        let peers = || new.iter().flat_map(|new| new.peers());
        for gone in (old.peers()).filter(|it| peers().all(|peer| peer.admission != it.admission)) {
            for table in ["outbox", "held", "pieces", "presence", "routes", "feeds"] {
                self.run(&format!("DELETE FROM {table} WHERE host = ?"), [&gone.name])?;
            }
            self.hosts.peers.remove(&gone.name);
            self.hosts.news.has_presence = true;
            self.close_mail_for(&gone.name, now)?;
        }
        Ok(())
    }

    /// Frees the claims and the seats of the agents on these hosts.
    pub(super) fn evict(&mut self, is_gone: impl Fn(&str) -> bool, now: Timestamp) -> Result<()> {
        let holders: Vec<String> = self.values("SELECT DISTINCT holder FROM claims", ())?;
        let seats = self.rows::<(String, String)>("SELECT member, room FROM members", ())?;
        let releases = holders.into_iter().map(|by| (by, Operation::ReleaseAll));
        let leavings = (seats.into_iter()).map(|(by, room)| (by, Operation::Leave { room }));
        for (by, operation) in releases
            .chain(leavings)
            .filter(|(by, _)| is_gone(host_of(by)))
        {
            let proposal = Proposal {
                id: MessageId::from_key(&format!("evict {by} {} {now}", self.position()?)),
                by,
                project: String::new(),
                operation,
            };
            self.propose(proposal, now)?;
        }
        Ok(())
    }

    /// Becomes its own mesh again. It keeps its messages, and bounces those that were waiting to leave.
    pub fn go_alone(&mut self, now: Timestamp) -> Result<()> {
        self.finish_adoption(now)?;
        let Some(old) = self.hosts.membership.take() else {
            return Ok(());
        };
        self.db.execute_batch(
            "DELETE FROM membership; DELETE FROM invites; DELETE FROM copy_parts; DELETE FROM presence",
        )?;
        self.hosts.asked_at = None;
        self.forget_gone(&old, now)?;
        let own = self.host.clone();
        self.evict(|host| host != own, now)?;
        self.resubmit(now)
    }
}
