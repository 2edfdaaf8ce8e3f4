//! Which roster to follow, and how the home moves: by handover, by force, or back from a revoked host.
//!
//! A member that has not heard of a revocation still follows the revoked host into a new term. It
//! passes every new term on, and so reaches a host that has heard, which answers with a later one.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::frames::{Payload, Ruling};
use super::membership::Ban;
use super::{Amendment, Member, Membership, Roster, SignedRoster, Term};
use crate::keys::PublicKey;
use crate::seal::Standing;
use crate::{Code, Ledger, Result};

impl Membership {
    /// The revocation of a host to which a roster owes its term. Anyone can make up a key, so an
    /// unknown signer is only as good as the hosts that the roster came through.
    fn usurper(
        &self,
        signer: PublicKey,
        roster: &Roster,
        via: &BTreeSet<PublicKey>,
    ) -> Option<&Ban> {
        let is_stranger =
            |key: &PublicKey| *key != self.own.key && self.standing(key) != Standing::Member;
        let mut suspects = vec![signer, roster.term.home];
        if suspects.iter().any(is_stranger) {
            suspects.extend(via);
        }
        suspects.retain(is_stranger);
        let names = |ban: &Ban, key: &PublicKey| {
            let listed = roster.with_key(key);
            ban.member.key == *key || listed.is_some_and(|it| self.roster.bars(&ban.member, it))
        };
        let mut earlier = self.bans.iter().filter(|ban| ban.term < roster.term);
        earlier.find(|ban| suspects.iter().any(|key| names(ban, key)))
    }

    /// The first roster of a term later than any that this host has seen.
    fn next_term(&self, home: PublicKey) -> Roster {
        let mut roster = Roster {
            term: Term {
                epoch: self.highest_epoch.saturating_add(1),
                home,
            },
            version: (home == self.own.key).into(),
            voids_after: None,
            ..self.roster.clone()
        };
        self.bans.iter().for_each(|ban| roster.expel(&ban.member));
        roster
    }
}

impl Ledger {
    /// Signs a roster, and follows it.
    pub(super) fn publish(&mut self, roster: Roster, now: Timestamp) -> Result<()> {
        let signed = self.sign(&roster, &self.in_mesh()?.own)?;
        self.install(signed, roster, BTreeSet::new(), now)
    }

    /// Tells the home that this host is ready for the office that it was offered, once it is.
    pub(super) fn accept_office(&mut self, now: Timestamp) -> Result<()> {
        let membership = self.in_mesh()?;
        if !membership.is_heir || !membership.is_current() {
            return Ok(());
        }
        self.edit_membership(|it| it.is_heir = false)?;
        let roster = &membership.roster;
        self.post_to(roster.home_name(), Payload::Acceptance(roster.term), now)
    }

    /// The heir takes office behind every decision in their lane.
    pub(super) fn hand_over(&mut self, heir: &Member, term: Term, now: Timestamp) -> Result<()> {
        let membership = self.in_mesh()?;
        if !membership.is_home() || term != membership.roster.term {
            return Ok(());
        }
        match self.fed_hosts()?.contains(&heir.name) {
            true => self.rule(&heir.name, Ruling::Offer, now),
            false => self.publish(membership.next_term(heir.key), now),
        }
    }

    /// Makes this host the home without the old one's word. What that has decided since is void.
    pub fn seize_home(&mut self, now: Timestamp) -> Result<()> {
        self.finish_adoption(now)?;
        let membership = self.in_mesh()?;
        if membership.is_home() {
            return Ok(());
        }
        if membership.copied.is_none() {
            return Err(Code::InvalidRequest.because(
                "this host has no copy of the rooms and claims yet; choose one that has",
            ));
        }
        self.publish(membership.next_term(membership.own.key), now)
    }

    pub(super) fn take_roster(
        &mut self,
        from: &Member,
        signed: SignedRoster,
        via: BTreeSet<PublicKey>,
        now: Timestamp,
    ) -> Result<()> {
        let (membership, roster) = (self.in_mesh()?, signed.open()?);
        if roster.mesh != membership.roster.mesh {
            return Ok(());
        }
        let usurper = membership.usurper(signed.signer, &roster, &via);
        let was_astray = membership.astray.contains(&from.key);
        let is_astray =
            usurper.is_some() || was_astray && roster.term.home != membership.roster.term.home;
        if is_astray || was_astray {
            self.edit_membership(|it| {
                it.highest_epoch = it.highest_epoch.max(roster.term.epoch);
                it.astray.retain(|key| *key != from.key);
                it.astray.extend(is_astray.then_some(from.key));
            })?;
        }
        if !roster.follows(&membership.roster) {
            return Ok(());
        }
        if is_astray {
            // Nobody else may know of a revocation that the home has not confirmed.
            let is_unconfirmed = usurper.is_some_and(|ban| !membership.roster.knows(&ban.member));
            return self.resist(signed, &roster, is_unconfirmed, now);
        }
        let is_hearsay = roster.term.home == membership.own.key && from.key != signed.signer;
        match is_hearsay {
            true => Ok(()),
            false => self.install(signed, roster, via, now),
        }
    }

    /// A member has refused this roster, which others follow.
    pub(super) fn take_usurped(&mut self, signed: SignedRoster, now: Timestamp) -> Result<()> {
        let (membership, roster) = (self.in_mesh()?, signed.open()?);
        if !membership.is_home() || !roster.follows(&membership.roster) {
            return Ok(());
        }
        self.edit_membership(|it| it.highest_epoch = it.highest_epoch.max(roster.term.epoch))?;
        self.resist(signed, &roster, false, now)
    }

    /// Answers a usurped term with a later one, or has the home do so.
    fn resist(
        &mut self,
        signed: SignedRoster,
        usurped: &Roster,
        is_alone: bool,
        now: Timestamp,
    ) -> Result<()> {
        let membership = self.in_mesh()?;
        let (own, roster) = (membership.own.key, &membership.roster);
        let champion = match is_alone && membership.copied.is_some() {
            true => own,
            false => roster.term.home,
        };
        // The other side would refuse the answer in turn, and so on for ever.
        if usurped.revoked.iter().any(|it| it.key == champion) {
            return Ok(());
        }
        if champion != own {
            return self.post_to(roster.home_name(), Payload::Usurped(signed), now);
        }
        let restored = Roster {
            voids_after: roster.voids_after.or(Some(roster.term)),
            ..membership.next_term(own)
        };
        self.publish(restored, now)
    }

    fn install(
        &mut self,
        signed: SignedRoster,
        roster: Roster,
        via: BTreeSet<PublicKey>,
        now: Timestamp,
    ) -> Result<()> {
        let old = self.in_mesh()?;
        if !roster.has(old.own.admission) {
            return self.go_alone(now);
        }
        if roster.term.home == old.own.key {
            self.finish_adoption(now)?;
        }
        let is_new_term = roster.term != old.roster.term;
        if is_new_term {
            self.hosts.asked_at = None;
            self.run("DELETE FROM feeds", ())?;
        }
        self.edit_membership(|it| {
            if let Some(last_good) = roster.voids_after.filter(|_| is_new_term) {
                it.is_tainted |= it.roster.term > last_good;
                let stands = |ban: &Ban| ban.is_own || ban.term <= last_good;
                (it.bans).retain(|ban| stands(ban) || roster.knows(&ban.member));
            }
            it.is_heir &= !is_new_term;
            it.highest_epoch = it.highest_epoch.max(roster.term.epoch);
            (it.roster, it.signed) = (roster, signed);
            it.learn_bans(now);
            if it.is_home() {
                (it.copied, it.is_behind, it.is_tainted) = (Some(it.roster.term), false, false);
            }
        })?;
        self.forget_gone(&old, now)?;
        let new = self.in_mesh()?;
        for peer in new.peers() {
            let (name, is_newcomer) = (&peer.name, !old.roster.has(peer.admission));
            // Every member passes a new term on, behind the roster that says who may have begun it.
            // A host that is not in that one would take it for its dismissal.
            if is_new_term && !is_newcomer {
                self.post_to(
                    name,
                    Payload::Roster(old.signed.clone(), BTreeSet::new()),
                    now,
                )?;
            }
            if new.is_home() || is_new_term {
                self.post_to(name, Payload::Roster(new.signed.clone(), via.clone()), now)?;
            }
            if new.is_home() && is_new_term {
                self.rule(name, Ruling::RollCall, now)?;
            } else if new.is_home() && is_newcomer {
                self.start_feed(name, None, now)?;
            }
            if is_newcomer {
                self.post_presence(name, now)?;
            }
        }
        if new.is_home() {
            let stays = |it: &Member| old.roster.has(it.admission);
            self.evict(|host| !new.roster.named(host).is_some_and(stays), now)?;
            self.resubmit(now)?;
        }
        let mut unheard =
            (new.bans.iter()).filter(|ban| is_new_term && !new.roster.knows(&ban.member));
        unheard.try_for_each(|ban| {
            self.take_amendment(Amendment::Revoke(ban.member.clone()), BTreeSet::new(), now)
        })
    }
}
