//! What arrives: each item once, and each lane in order.

use jiff::Timestamp;

use super::frames::{Payload, decode, encode};
use super::{Batch, Frame, Item, Leg, Member, is_own_fault};
use crate::keys::PublicKey;
use crate::ladder::Rung;
use crate::ledger::sql::Millis;
use crate::seal::CLOCK_SLACK;
use crate::{Ledger, MessageId, Result};

/// After this no copy of an item is accepted, and so nothing waits for one.
fn last_chance(expires_at: Timestamp) -> Timestamp {
    expires_at.saturating_add(CLOCK_SLACK).unwrap_or(expires_at)
}

impl Ledger {
    /// Takes a frame from a parcel that `sender` has signed. Its receipt is put among the news.
    pub fn receive(
        &mut self,
        sender: &PublicKey,
        rung: Rung,
        frame: Frame,
        now: Timestamp,
    ) -> Result<()> {
        self.take_frame(sender, rung, frame, now)?;
        let dropped = std::mem::take(&mut self.hosts.dropped);
        self.add_dropped(dropped)
    }

    fn take_frame(
        &mut self,
        sender: &PublicKey,
        rung: Rung,
        frame: Frame,
        now: Timestamp,
    ) -> Result<()> {
        let membership = self.in_mesh()?;
        let Some(member) = membership.peers().find(|member| member.key == *sender) else {
            self.count_dropped("unknown_sender");
            return Ok(());
        };
        let (best, is_open) = self.with_peer(&member.name, |_, peer| {
            peer.heard_at = Some(now);
            Ok((peer.route.current(), peer.open.contains_key(&rung)))
        })?;
        match frame {
            Frame::Stored { rung, ids } => self.retire(&member.name, rung, &ids, now),
            Frame::Items { from, to, items }
                if (from, to) == (member.admission, membership.own.admission) =>
            {
                let mut ids = Vec::new();
                for item in items {
                    ids.extend(self.take_in(member, rung, item, now)?);
                }
                // The way that it came may be closed in this direction, and the best may be failing.
                let same = (is_open || best.is_none()).then_some(rung);
                for by in same
                    .into_iter()
                    .chain(best.filter(|best| Some(*best) != same))
                {
                    self.hosts.news.batches.push(Batch {
                        to: member.clone(),
                        rung: by,
                        frame: Frame::Stored {
                            rung,
                            ids: ids.clone(),
                        },
                    });
                }
                Ok(())
            }
            _ => {
                self.count_dropped("misdirected");
                Ok(())
            }
        }
    }

    /// Returns the item's id, if its sender may now forget it.
    fn take_in(
        &mut self,
        from: &Member,
        rung: Rung,
        item: Item,
        now: Timestamp,
    ) -> Result<Option<MessageId>> {
        let (host, id) = (&from.name, item.id.clone());
        if now > last_chance(item.expires_at) {
            self.count_dropped("expired");
            return Ok(None);
        }
        if let Payload::Roster(signed, _) | Payload::Usurped(signed) = &item.payload
            && signed.is_premature(now)
        {
            self.count_dropped("invalid");
            return Ok(None);
        }
        // Twice the slack, so that a clock that is set back lets no replay in.
        let forget_at = last_chance(last_chance(item.expires_at));
        let sql = "INSERT OR IGNORE INTO seen VALUES (?, ?, ?)";
        if self.run(sql, (host, &id, Millis(forget_at)))? == 0 {
            self.count_dropped("replayed");
            return Ok(Some(id));
        }
        self.sweep_by(Some(last_chance(forget_at)));
        if let Some(envelope) = item.payload.envelope() {
            self.note_step(&envelope.id, host, Leg::Arrived, rung, None, now)?;
        }
        let sql = "SELECT 1 FROM held WHERE host = ? AND lane = ? AND n < ? LIMIT 1";
        let is_behind = self
            .value::<bool>(sql, (host, &item.lane, item.n))?
            .is_some();
        let lane = item.lane.clone();
        if is_behind || self.is_early(host, &item, now)? {
            let sql = "INSERT OR REPLACE INTO held VALUES (?, ?, ?, ?)";
            self.run(sql, (host, &lane, item.n, encode(&item)))?;
        } else {
            self.act_on(from, item, now)?;
            self.release_lane(from, &lane, now)?;
        }
        Ok(Some(id))
    }

    /// Whether the item before it has yet to come, and still can.
    fn is_early(&mut self, host: &str, item: &Item, now: Timestamp) -> Result<bool> {
        let Some((before, expires_at)) = &item.after else {
            return Ok(false);
        };
        let sql = "SELECT 1 FROM seen WHERE host = ? AND id = ?";
        let until = last_chance(*expires_at);
        let is_early = now < until && self.value::<bool>(sql, (host, before))?.is_none();
        self.sweep_by(is_early.then_some(until));
        Ok(is_early)
    }

    /// Acts on a lane's held items, up to its next gap.
    pub(super) fn release_lane(&mut self, from: &Member, lane: &str, now: Timestamp) -> Result<()> {
        let sql = "SELECT item FROM held WHERE host = ? AND lane = ? ORDER BY n LIMIT 1";
        while let Some(bytes) = self.value::<Vec<u8>>(sql, [&from.name, lane])? {
            let item: Item = decode(&bytes)?;
            if self.is_early(&from.name, &item, now)? {
                break;
            }
            let sql = "DELETE FROM held WHERE host = ? AND lane = ? AND n = ?";
            self.run(sql, (&from.name, lane, item.n))?;
            self.act_on(from, item, now)?;
        }
        Ok(())
    }

    /// An item that makes no sense is counted, and holds up no other.
    fn act_on(&mut self, from: &Member, item: Item, now: Timestamp) -> Result<()> {
        match self.atomically(|ledger| ledger.perform(from, item, now)) {
            Err(error) if !is_own_fault(&error) => {
                tracing::warn!(host = %from.name, "an item was dropped: {error}");
                self.count_dropped("invalid");
                Ok(())
            }
            done => done,
        }
    }

    fn perform(&mut self, from: &Member, item: Item, now: Timestamp) -> Result<()> {
        // An earlier item may have ended either host's membership.
        if !(self.membership())
            .is_some_and(|it| it.peers().any(|peer| peer.admission == from.admission))
        {
            return Ok(());
        }
        let host = &from.name;
        match item.payload {
            Payload::Message(envelope) => self.or_bounce(host, envelope.id.clone(), now, |it| {
                it.take_message(host, *envelope, now)
            }),
            Payload::Misaddressed { message, reason } => {
                self.report_outcome(host, message, Some(reason), now)
            }
            Payload::Outcome { message, failure } => {
                self.take_outcome(host, &message, failure.as_deref(), now)
            }
            Payload::Piece {
                message,
                attachment,
                start,
                bytes,
            } => self.take_piece(host, &message, &attachment, start, bytes, now),
            Payload::Presence(agents) => self.take_presence(host, item.n, &agents),
            Payload::Roster(signed, mut via) => {
                via.insert(from.key);
                self.take_roster(from, signed, via, now)
            }
            Payload::Amendment(amendment, mut via) => {
                via.insert(from.key);
                self.take_amendment(amendment, via, now)
            }
            Payload::Proposal(term, proposal) => self.take_proposal(host, term, *proposal, now),
            Payload::Ruling(term, ruling) => self.take_ruling(from, term, ruling, now),
            Payload::Behind(term, tip) => self.take_behind(host, term, tip, now),
            Payload::Acceptance(term) => self.hand_over(from, term, now),
            Payload::Usurped(signed) => self.take_usurped(signed, now),
            Payload::Probe => Ok(()),
            Payload::Event {
                envelope,
                facts,
                mailboxes,
            } => {
                let id = envelope.id.clone();
                self.or_bounce(host, id, now, |it| {
                    it.take_event(host, *envelope, &facts, mailboxes, now)
                })
            }
            Payload::Settled { message, reply } => {
                self.take_settlement(host, &message, reply.as_deref(), now)
            }
            Payload::Moved { message, to } => self.take_back(host, &message, &to, now),
        }
    }
}
