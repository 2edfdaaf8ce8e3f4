//! Who is in a mesh, as its home has signed it.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::keys::{Admission, Fingerprint, HostKey, MeshId, PublicKey, Signature};
use crate::{Code, Result};

const PURPOSE: &str = "roster/1";
const MEMBER_LIMIT: usize = 256;
const URL_LIMIT: usize = 512;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    pub name: String,
    pub key: PublicKey,
    pub admission: Admission,
    /// Its ingress, at which members outside its fleet can link to it.
    pub url: Option<String>,
}

/// One home's time in office. Of two that were forced at once, the greater key wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Term {
    pub epoch: i64,
    pub home: PublicKey,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Roster {
    pub mesh: MeshId,
    pub term: Term,
    /// Counts within the term. 0 is a handover, which the old home signs.
    pub version: i64,
    pub members: Vec<Member>,
    pub revoked: Vec<Member>,
    /// The revocations that an invite has since undone.
    pub pardoned: Vec<Admission>,
    /// Each host that has asked for another to be let in, and that other.
    #[serde(default)]
    pub sponsors: BTreeSet<(PublicKey, PublicKey)>,
    /// The terms between that one and this were a revoked host's.
    pub voids_after: Option<Term>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SignedRoster {
    text: String,
    pub signer: PublicKey,
    signature: Signature,
}

impl Member {
    pub(crate) fn check(&self) -> Result<()> {
        let is_url =
            |url: &String| url.len() <= URL_LIMIT && url.parse::<config::PeerUrl>().is_ok();
        // A socket's path would mean something else on each host.
        let is_web = |url: &String| is_url(url) && url.starts_with("http");
        let fault = if !config::is_valid_host_id(&self.name) || self.name == "local" {
            "that is not a host's id; set another with `shuttle host`"
        } else if !self.key.is_sound() {
            "its key is not a sound Ed25519 key"
        } else if !self.url.iter().all(is_web) {
            "its ingress needs a URL such as https://host.example.com or http://10.0.0.5:4100"
        } else {
            return Ok(());
        };
        let name: String = self.name.chars().take(80).collect();
        Err(Code::InvalidRequest.because(format!("{name:?} cannot be in a mesh: {fault}")))
    }

    pub(super) fn is_same_host(&self, other: &Self) -> bool {
        self.key == other.key || self.name.eq_ignore_ascii_case(&other.name)
    }
}

impl Roster {
    pub fn named(&self, name: &str) -> Option<&Member> {
        let mut members = self.members.iter();
        members.find(|member| member.name.eq_ignore_ascii_case(name))
    }

    pub fn with_key(&self, key: &PublicKey) -> Option<&Member> {
        self.members.iter().find(|member| member.key == *key)
    }

    pub fn has(&self, admission: Admission) -> bool {
        (self.members.iter()).any(|member| member.admission == admission)
    }

    pub fn home_name(&self) -> &str {
        self.with_key(&self.term.home).map_or("", |home| &home.name)
    }

    /// The members that a host let in, and those that they did in turn.
    pub fn guests_of(&self, host: PublicKey) -> Vec<&str> {
        let (mut guests, mut unasked) = (BTreeSet::new(), vec![host]);
        while let Some(key) = unasked.pop() {
            let own = self.sponsors.iter().filter(|(sponsor, _)| *sponsor == key);
            unasked.extend(own.map(|(_, guest)| *guest).filter(|it| guests.insert(*it)));
        }
        let members = self.members.iter();
        let members = members.filter(|it| it.key != host && guests.contains(&it.key));
        members.map(|it| it.name.as_str()).collect()
    }

    pub(super) fn follows(&self, other: &Self) -> bool {
        self.mesh == other.mesh && (self.term, self.version) > (other.term, other.version)
    }

    /// Whether the revocation of one stay keeps out another.
    pub(super) fn bars(&self, revoked: &Member, member: &Member) -> bool {
        revoked.admission == member.admission
            || revoked.is_same_host(member) && !self.pardoned.contains(&revoked.admission)
    }

    /// Whether the home has heard of a revocation.
    pub(crate) fn knows(&self, revoked: &Member) -> bool {
        self.pardoned.contains(&revoked.admission)
            || (self.revoked.iter()).any(|it| it.admission == revoked.admission)
    }

    pub(super) fn admit(&mut self, member: Member) {
        self.members.retain(|old| old.key != member.key);
        let undone = self.revoked.extract_if(.., |old| old.is_same_host(&member));
        self.pardoned.extend(undone.map(|old| old.admission));
        self.members.push(member);
    }

    pub(super) fn expel(&mut self, revoked: &Member) {
        let members = std::mem::take(&mut self.members).into_iter();
        let (out, rest): (Vec<_>, _) = members.partition(|it| self.bars(revoked, it));
        self.members = rest;
        for member in out.iter().chain([revoked]) {
            if !self.knows(member) {
                self.revoked.push(member.clone());
            }
        }
    }

    /// Whether a host may come in. One that is in already, under its own key, starts afresh.
    pub(super) fn judge<'a>(
        &self,
        new: &Member,
        revoked: impl IntoIterator<Item = &'a Member>,
        pardons: &[Admission],
    ) -> Result<()> {
        new.check()?;
        let name = &new.name;
        let bars = |old: &Member| {
            let is_pardoned = old.admission != new.admission && pardons.contains(&old.admission);
            self.bars(old, new) && !is_pardoned
        };
        if revoked.into_iter().any(bars) {
            return Err(Code::NotAdmitted.because(format!(
                "{name} was revoked; only a new `shuttle mesh invite` lets it back in"
            )));
        }
        if self.named(name).is_some_and(|old| old.key != new.key) || new.key == self.term.home {
            return Err(Code::NameTaken.because(format!(
                "the mesh has another host named {name}; give this one its own id, or revoke that one and invite this"
            )));
        }
        if self.members.len() >= MEMBER_LIMIT {
            return Err(Code::RoomFull.because(format!(
                "the mesh has {MEMBER_LIMIT} hosts, which is the most; one has to leave first"
            )));
        }
        Ok(())
    }

    pub(super) fn sign(&self, key: &HostKey) -> SignedRoster {
        let text = serde_json::to_string(self).expect("a roster is plain data");
        SignedRoster {
            signature: key.sign(PURPOSE, text.as_bytes()),
            signer: key.public(),
            text,
        }
    }
}

impl SignedRoster {
    /// Naming a home proves nothing, since anyone can sign a handover to it.
    pub(crate) fn is_signed_by(&self, home: Fingerprint) -> bool {
        self.signer.fingerprint() == home && self.open().is_ok()
    }

    /// No epoch may be ahead of the clock's milliseconds, so there is always a later one to answer it with.
    pub(super) fn is_premature(&self, now: Timestamp) -> bool {
        (self.open()).is_ok_and(|roster| roster.term.epoch > now.as_millisecond())
    }

    pub fn open(&self) -> Result<Roster> {
        let is_signed = (self.signer).signed(PURPOSE, self.text.as_bytes(), &self.signature);
        let is_sound = |roster: &Roster| {
            (self.signer == roster.term.home || roster.version == 0)
                && roster.with_key(&self.signer).is_some()
                && roster.with_key(&roster.term.home).is_some()
        };
        let roster = serde_json::from_str(&self.text).ok();
        roster
            .filter(|roster| is_signed && is_sound(roster))
            .ok_or_else(|| Code::NotAdmitted.because("the roster is not signed by its home"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_strangers_handover_to_the_invites_home_does_not_pass_for_that_homes_word() {
        let (home, stranger) = (HostKey::generate(), HostKey::generate());
        let member = |name: &str, key: &HostKey| Member {
            name: name.to_owned(),
            key: key.public(),
            admission: Admission(crate::keys::random()),
            url: None,
        };
        let roster = Roster {
            mesh: MeshId::generate(),
            term: Term {
                epoch: 2,
                home: home.public(),
            },
            version: 0,
            members: vec![member("home", &home), member("stranger", &stranger)],
            revoked: Vec::new(),
            pardoned: Vec::new(),
            sponsors: BTreeSet::new(),
            voids_after: None,
        };
        let fingerprint = home.public().fingerprint();
        assert!(roster.sign(&home).is_signed_by(fingerprint));
        assert!(!roster.sign(&stranger).is_signed_by(fingerprint));
    }
}
