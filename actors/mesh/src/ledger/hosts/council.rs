//! Proposals on their way to the home, and its decisions on their way to every member.

use jiff::Timestamp;

use super::frames::{Payload, Ruling, post_in};
use super::mail::{check_for_travel, is_agent_of, is_from};
use super::{Member, TRANSIT, Term, is_own_fault};
use crate::ledger::sql::{Json, Millis};
use crate::{Class, Code, Decision, Error, Ledger, MessageId, Operation, Proposal, Result};

/// How a notice names a proposal.
pub(super) fn described(proposal: &Proposal) -> String {
    match &proposal.operation {
        Operation::Create { room, .. } => format!("creating #{room}"),
        Operation::Join { room } => format!("joining #{room}"),
        Operation::Leave { room } => format!("leaving #{room}"),
        Operation::Invite { room, member } => format!("bringing {member} into #{room}"),
        Operation::Remove { room, member } => format!("removing {member} from #{room}"),
        Operation::Post(envelope) => format!("post {} to {}", envelope.id, envelope.to),
        Operation::Claim { target, .. } => format!("claim on {target:?}"),
        Operation::Release { target } => format!("release of {target:?}"),
        Operation::ReleaseAll => "release of every claim".to_owned(),
        Operation::Finding { target, .. } => format!("finding on {target:?}"),
        Operation::DupCheck { target, .. } => format!("duplicate check on {target:?}"),
        Operation::Handoff { target, .. } => format!("handoff of {target:?}"),
        Operation::Rename { to } => format!("change of name to {to}"),
    }
}

impl Ledger {
    /// Decides a proposal on the home. Anywhere else it is sent there, and is undecided for now.
    pub fn submit(&mut self, proposal: Proposal, now: Timestamp) -> Result<Option<Decision>> {
        let Some(membership) = self.membership() else {
            return self.propose(proposal, now).map(Some);
        };
        if let Some(post) = post_in(&proposal).filter(|_| membership.peers().next().is_some()) {
            check_for_travel(&post.content)?;
        }
        if membership.is_home() {
            return self.propose(proposal, now).map(Some);
        }
        membership.check_name(&self.host)?;
        if let Some(decision) = self.verdict(&proposal.id)? {
            return Ok(Some(decision));
        }
        let own = self.undecided_of(&proposal.by)?;
        let is_repeat = |earlier: &Proposal| {
            earlier.id == proposal.id
                || [earlier, &proposal].map(|it| &it.operation) == [&Operation::ReleaseAll; 2]
        };
        if own.iter().any(is_repeat) {
            return Ok(None);
        }
        // The copy here may be behind, so it refuses only what no decision on its way could allow.
        let judged = match proposal.operation {
            Operation::Post(_) if own.is_empty() && membership.is_current() => {
                self.judge_room(&proposal)
            }
            _ => self.judge_fleet(&proposal),
        };
        match judged {
            Err(error) if !matches!(error.code, Code::ClaimLost | Code::NotOwner) => Err(error),
            _ => self.put_to_home(&proposal, now).map(|()| None),
        }
    }

    /// An agent's undecided proposals, but for its posts.
    fn undecided_of(&self, by: &str) -> Result<Vec<Proposal>> {
        let sql = "SELECT proposal FROM proposals WHERE agent = ? AND refusal IS NULL";
        self.documents(sql, [by])
    }

    pub(super) fn put_to_home(&mut self, proposal: &Proposal, now: Timestamp) -> Result<()> {
        let agent = post_in(proposal).is_none().then_some(&proposal.by);
        let sql =
            "INSERT OR IGNORE INTO proposals (id, made_at, agent, proposal) VALUES (?, ?, ?, ?)";
        if self.run(sql, (&proposal.id, Millis(now), agent, Json(proposal)))? == 0 {
            return Ok(());
        }
        self.sweep_by(Some(now + TRANSIT));
        self.send_proposal(proposal, now)
    }

    /// Until this host has the term's copy it waits, so that none overtakes an earlier one.
    fn send_proposal(&mut self, proposal: &Proposal, now: Timestamp) -> Result<()> {
        let membership = self.in_mesh()?;
        if !membership.is_current() {
            return Ok(());
        }
        let term = membership.roster.term;
        let sql = "UPDATE proposals SET term = ?1 WHERE id = ?2 AND term IS NOT ?1";
        if self.run(sql, (Json(term), &proposal.id))? == 0 {
            return Ok(());
        }
        let payload = Payload::Proposal(term, Box::new(proposal.clone()));
        self.post_to(membership.roster.home_name(), payload, now)
    }

    /// Puts these ahead of all that is undecided. They go with the next [`resubmit`](Self::resubmit).
    pub(super) fn put_first(&self, first: &[Proposal], now: Timestamp) -> Result<()> {
        for proposal in first.iter().rev() {
            let sql = "INSERT OR IGNORE INTO proposals (n, id, made_at, agent, proposal)
                VALUES ((SELECT coalesce(min(n), 0) - 1 FROM proposals), ?, ?, ?, ?)";
            let agent = post_in(proposal).is_none().then_some(&proposal.by);
            self.run(sql, (&proposal.id, Millis(now), agent, Json(proposal)))?;
        }
        Ok(())
    }

    /// Puts all that is undecided to whoever is the home now.
    pub(super) fn resubmit(&mut self, now: Timestamp) -> Result<()> {
        let is_home = self.membership().is_none_or(|it| it.is_home());
        let sql = "SELECT proposal FROM proposals WHERE refusal IS NULL ORDER BY n";
        for proposal in self.documents::<Proposal>(sql, ())? {
            if self.verdict(&proposal.id)?.is_some() {
                self.conclude(&proposal.id, None, now)?;
            } else if is_home {
                let id = proposal.id.clone();
                match self.atomically(|ledger| ledger.propose(proposal, now)) {
                    Err(error) if is_own_fault(&error) => return Err(error),
                    decided => self.conclude(&id, decided.err(), now)?,
                }
            } else {
                self.send_proposal(&proposal, now)?;
            }
        }
        Ok(())
    }

    /// The decision on a proposal, or the home's refusal. Nothing, while it is undecided.
    pub fn verdict(&self, id: &MessageId) -> Result<Option<Decision>> {
        let sql = "SELECT refusal FROM proposals WHERE id = ? AND refusal IS NOT NULL";
        match self.document(sql, [id])? {
            Some(refusal) => Err(refusal),
            None => self.document("SELECT decision FROM log WHERE proposal = ?", [id]),
        }
    }

    /// Says whether a caller is waiting for the verdict. If none is, the proposer gets a notice.
    pub(crate) fn set_awaited(&mut self, id: &MessageId, is_awaited: bool) {
        match is_awaited {
            true => self.hosts.awaited.insert(id.clone()),
            false => self.hosts.awaited.remove(id),
        };
    }

    pub(super) fn conclude(
        &mut self,
        id: &MessageId,
        refusal: Option<Error>,
        now: Timestamp,
    ) -> Result<()> {
        let sql = "SELECT proposal FROM proposals WHERE id = ? AND refusal IS NULL";
        let Some(proposal) = self.document::<Proposal>(sql, [id])? else {
            return Ok(());
        };
        match &refusal {
            Some(error) => self.run(
                "UPDATE proposals SET refusal = ?, agent = NULL WHERE id = ?",
                (Json(error), id),
            ),
            None => self.run("DELETE FROM proposals WHERE id = ?", [id]),
        }?;
        self.hosts.news.has_settled = true;
        let what = described(&proposal);
        let text = match (refusal, &proposal.operation) {
            _ if self.hosts.awaited.remove(id) => return Ok(()),
            (Some(error), _) if error.code != Code::RoomExists => {
                format!("Your {what} was refused: {}", error.message)
            }
            (None, Operation::Claim { .. }) => format!("Your {what} was granted"),
            _ => return Ok(()),
        };
        self.notify(&proposal.by, &format!("verdict {id} {now}"), text, now)
    }

    /// The epoch that a decision made here has.
    pub(in crate::ledger) fn epoch(&self) -> i64 {
        (self.hosts.membership.as_ref()).map_or(1, |it| it.roster.term.epoch)
    }

    /// Sends a decision that was just made here to every member.
    pub(in crate::ledger) fn spread(&mut self, decision: &Decision, now: Timestamp) -> Result<()> {
        let Some(membership) = self.membership() else {
            return Ok(());
        };
        // A feed will come to it in its turn.
        let fed = self.fed_hosts()?;
        let mut peers = membership.peers().filter(|peer| !fed.contains(&peer.name));
        peers.try_for_each(|peer| {
            self.rule(
                &peer.name,
                Ruling::Decision(Box::new(decision.clone())),
                now,
            )
        })
    }

    /// Tells a member something as its home.
    pub(super) fn rule(&mut self, host: &str, ruling: Ruling, now: Timestamp) -> Result<()> {
        let term = self.in_mesh()?.roster.term;
        self.post_to(host, Payload::Ruling(term, ruling), now)
    }

    pub(super) fn take_proposal(
        &mut self,
        host: &str,
        term: Term,
        proposal: Proposal,
        now: Timestamp,
    ) -> Result<()> {
        let membership = self.in_mesh()?;
        // Its sender will put it to the new home.
        if !membership.is_home() || term != membership.roster.term {
            return Ok(());
        }
        let id = proposal.id.clone();
        let decided = self.atomically(|ledger| {
            ledger.check_proposer(host, &proposal)?;
            ledger.propose(proposal, now)
        });
        match decided {
            Err(error) if !is_own_fault(&error) => {
                let refusal = Ruling::Refusal {
                    proposal: id,
                    code: error.code.to_string(),
                    message: error.message,
                };
                self.rule(host, refusal, now)
            }
            decided => decided.map(drop),
        }
    }

    fn check_proposer(&mut self, host: &str, proposal: &Proposal) -> Result<()> {
        let is_own = match &proposal.operation {
            Operation::Rename { to } => is_agent_of(to, host),
            Operation::Post(post) => {
                (&post.id, &post.from, post.class) == (&proposal.id, &proposal.by, Class::Room)
                    && is_from(post, host)
            }
            _ => true,
        };
        if !is_own || !is_agent_of(&proposal.by, host) {
            self.count_dropped("forged");
            return Err(Code::NotOwner.because("a host proposes only for its own agents"));
        }
        let earlier = self.verdict(&proposal.id).ok().flatten();
        if earlier.is_some_and(|earlier| earlier.proposal.by != proposal.by) {
            return Err(Code::MessageIdConflict.because("another agent has used this id"));
        }
        post_in(proposal).map_or(Ok(()), |post| self.assemble(host, post).map(drop))
    }

    pub(super) fn take_ruling(
        &mut self,
        from: &Member,
        term: Term,
        ruling: Ruling,
        now: Timestamp,
    ) -> Result<()> {
        let membership = self.in_mesh()?;
        if from.key != term.home || term < membership.roster.term {
            return Ok(());
        }
        if term > membership.roster.term {
            return self.ask_again(&from.name, now);
        }
        match ruling {
            Ruling::Refusal {
                proposal,
                code,
                message,
            } => {
                let code = code.parse().unwrap_or(Code::InvalidRequest);
                self.conclude(&proposal, Some(code.because(message)), now)
            }
            Ruling::Offer => {
                self.edit_membership(|it| it.is_heir = true)?;
                self.accept_office(now)
            }
            ruling if self.is_adopting()? => self.defer(term, ruling),
            Ruling::Decision(_) if !membership.is_current() => self.ask_again(&from.name, now),
            Ruling::Decision(decision) | Ruling::Missed(decision) => {
                match self.take_decision(&from.name, &decision, now)? {
                    true => Ok(()),
                    false => self.fall_behind(now),
                }
            }
            Ruling::CaughtUp(tip) if self.own_tip()?.as_ref() == Some(&tip) => self.catch_up(now),
            Ruling::CaughtUp(_) | Ruling::RollCall => self.fall_behind(now),
            Ruling::CopyBegins => self.run("DELETE FROM copy_parts", ()).map(drop),
            Ruling::CopyPart(rows) => self.stage(&rows),
            Ruling::CopyEnds { history, parts } => self.adopt(history, parts, now),
        }
    }

    /// False if an earlier one is missing.
    pub(super) fn take_decision(
        &mut self,
        home: &str,
        decision: &Decision,
        now: Timestamp,
    ) -> Result<bool> {
        if decision.position > self.position()? + 1 {
            return Ok(false);
        }
        if let Some(post) = post_in(&decision.proposal) {
            self.assemble(home, post)?;
        }
        self.apply(decision, now)?;
        self.conclude(&decision.proposal.id, None, now)
            .map(|()| true)
    }
}
