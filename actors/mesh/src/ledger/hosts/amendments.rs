//! Changes to the roster, which any member may ask of the home, and the invites that let hosts in.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::Member;
use super::frames::{Payload, Ruling};
use crate::keys::{Admission, PublicKey};
use crate::ledger::sql::Millis;
use crate::seal::Standing;
use crate::{Code, Ledger, Result};

const INVITE_LIFE: SignedDuration = SignedDuration::from_mins(15);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Amendment {
    /// `pardons` are the revocations that its sponsor knew of when it made the invite.
    Admit {
        member: Member,
        pardons: Vec<Admission>,
    },
    Leave(Admission),
    /// It holds for the host, though that has left or enrolled again by the time the home hears.
    Revoke(Member),
    SetUrl(Admission, String),
    MoveHome(Admission),
}

impl Ledger {
    /// Returns when the invite expires.
    pub fn add_invite(&mut self, key: &PublicKey, now: Timestamp) -> Result<Timestamp> {
        self.run("DELETE FROM invites WHERE expires_at <= ?", [Millis(now)])?;
        let (sql, end) = ("INSERT INTO invites VALUES (?, ?, NULL)", now + INVITE_LIFE);
        self.run(sql, (key.to_string(), Millis(end))).map(|_| end)
    }

    /// Asks the home to admit a host. An invite serves one host, which may try again while it lasts.
    pub fn sponsor(
        &mut self,
        member: Member,
        invite: Option<&PublicKey>,
        now: Timestamp,
    ) -> Result<()> {
        let (membership, mut pardons) = (self.in_mesh()?, Vec::new());
        if let Some(key) = invite {
            let sql = "UPDATE invites SET used_by = ?1 WHERE key = ?2 AND expires_at > ?3
                AND coalesce(used_by, ?1) = ?1 RETURNING expires_at";
            let used = self.value(sql, (member.key.to_string(), key.to_string(), Millis(now)))?;
            let Millis(end) = used.ok_or_else(|| {
                Code::NotAdmitted.because(
                    "this code is wrong, used or expired; get another with `shuttle mesh invite`",
                )
            })?;
            let made_at = (end - INVITE_LIFE).as_millisecond();
            let earlier = (membership.bans.iter()).filter(|ban| ban.at.as_millisecond() <= made_at);
            pardons.extend(earlier.map(|ban| ban.member.admission));
        }
        let revoked = membership.bans.iter().map(|ban| &ban.member);
        membership.roster.judge(&member, revoked, &pardons)?;
        self.amend(Amendment::Admit { member, pardons }, now)
    }

    /// Changes the roster on the home, and anywhere else asks the home to. A revocation holds here at once.
    pub fn amend(&mut self, amendment: Amendment, now: Timestamp) -> Result<()> {
        let old = self.in_mesh()?;
        self.check_amendment(&amendment)?;
        if let Amendment::Revoke(member) = &amendment {
            self.edit_membership(|it| it.ban(member, true, now))?;
            self.forget_gone(&old, now)?;
        }
        self.take_amendment(amendment, BTreeSet::new(), now)
    }

    fn check_amendment(&self, amendment: &Amendment) -> Result<()> {
        let roster = &self.in_mesh()?.roster;
        let removes = |home: &Member| match amendment {
            Amendment::Leave(who) => *who == home.admission,
            Amendment::Revoke(member) => roster.bars(member, home),
            _ => false,
        };
        match roster.with_key(&roster.term.home).is_some_and(removes) {
            true => Err(Code::InvalidRequest.because(format!(
                "{} is the home; move that first, with `shuttle mesh home`",
                roster.home_name()
            ))),
            false => Ok(()),
        }
    }

    /// `via` are the hosts that it has come through. Without them a revoked host could still amend
    /// the roster, by way of a member that has not heard.
    pub(super) fn take_amendment(
        &mut self,
        amendment: Amendment,
        via: BTreeSet<PublicKey>,
        now: Timestamp,
    ) -> Result<()> {
        let membership = self.in_mesh()?;
        if (via.iter()).any(|key| membership.standing(key) == Standing::Revoked) {
            self.count_dropped("revoked_sender");
            return Ok(());
        }
        let mut roster = membership.roster.clone();
        if !membership.is_home() {
            return self.post_to(roster.home_name(), Payload::Amendment(amendment, via), now);
        }
        self.check_amendment(&amendment)?;
        let find = |admission| (roster.members.iter()).position(|it| it.admission == admission);
        match amendment {
            Amendment::Admit { member, pardons } if !roster.has(member.admission) => {
                roster.judge(&member, &roster.revoked, &pardons)?;
                // Any host on its way may have made the request up.
                let own = via.is_empty().then_some(membership.own.key);
                let sponsors = via.into_iter().chain(own);
                roster.sponsors.extend(sponsors.map(|it| (it, member.key)));
                roster.admit(member);
            }
            Amendment::Leave(who) if let Some(at) = find(who) => drop(roster.members.remove(at)),
            Amendment::Revoke(member) => roster.expel(&member),
            Amendment::SetUrl(who, url) if let Some(at) = find(who) => {
                roster.members[at].url = Some(url);
                roster.members[at].check()?;
            }
            Amendment::MoveHome(who)
                if let Some(heir) = membership.peers().find(|it| it.admission == who) =>
            {
                return self.rule(&heir.name, Ruling::Offer, now);
            }
            _ => {}
        }
        if roster == membership.roster {
            return Ok(());
        }
        roster.version += 1;
        self.publish(roster, now)
    }
}
