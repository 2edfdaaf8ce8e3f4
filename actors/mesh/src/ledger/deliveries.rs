//! A message's way from the queue to its recipient's history, or to the dead letters.

use std::collections::HashSet;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::Ledger;
use super::messages::patience;
use super::sql::Millis;
use crate::{
    Address, Caller, ChannelFacts, Class, Code, Content, DeliveryState, Draft, Envelope, Event,
    Files, MessageId, Result, SYSTEM, render,
};

/// Failures that are no fault of the message's, and cost it no attempt.
const HOLDS: [&str; 2] = ["draft_busy", "adapter_unavailable"];
const HOLD: Duration = Duration::from_secs(1);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(30);

/// A message in a mailbox's queue.
#[derive(Clone, Debug)]
pub struct Waiting {
    /// Its place in the ledger.
    pub n: i64,
    pub envelope: Envelope,
    pub failures: u32,
    pub redeliveries: u32,
    is_read: bool,
    facts: Option<ChannelFacts>,
}

impl Waiting {
    pub fn delivery_id(&self) -> String {
        render::delivery_id(&self.envelope, self.redeliveries)
    }

    pub fn text(&self, files: &Files) -> String {
        match &self.facts {
            Some(facts) => render::pointer(&self.envelope, facts, self.redeliveries, self.is_read),
            None => render::message(&self.envelope, files),
        }
    }
}

/// Why an adapter could not deliver.
#[derive(Clone, Debug)]
pub struct Failure {
    pub code: String,
    pub is_retryable: bool,
}

impl Failure {
    /// How long to hold the queue, when the message had failed `failures` times before.
    pub fn pause(&self, failures: u32) -> Duration {
        match (self.is_hold(), self.is_retryable) {
            (true, _) => HOLD,
            (false, true) => (FIRST_RETRY * (1 << failures.min(16))).min(LONGEST_RETRY),
            (false, false) => FIRST_RETRY,
        }
    }

    fn is_hold(&self) -> bool {
        HOLDS.contains(&self.code.as_str())
    }
}

/// One row of `deliveries`.
pub(super) struct Slot {
    pub(super) n: i64,
    pub(super) id: MessageId,
    pub(super) class: Class,
    pub(super) mailbox: String,
    pub(super) state: DeliveryState,
    pub(super) failures: u32,
    pub(super) redeliveries: u32,
    pub(super) is_read: bool,
}

impl Slot {
    pub(super) fn host(&self) -> Option<String> {
        Some(self.mailbox.parse::<Address>().ok()?.host()?.to_owned())
    }

    /// When to remind the recipient of an event that it has been given and has not settled.
    pub(super) fn reminder(&self, now: Timestamp) -> Option<Timestamp> {
        let minutes = (if self.is_read { 20 } else { 5 }) << self.redeliveries.min(3);
        (self.class == Class::Channel)
            .then(|| now + SignedDuration::from_mins(i64::min(minutes, 30)))
    }
}

impl Ledger {
    /// The oldest queued messages of these mailboxes, but for those whose places are in `skip`.
    pub fn waiting(
        &self,
        mailboxes: &[String],
        skip: &HashSet<i64>,
        limit: usize,
    ) -> Result<Vec<Waiting>> {
        let mut places = Vec::new();
        for mailbox in mailboxes {
            let sql = "SELECT message FROM deliveries INDEXED BY deliveries_queued
                WHERE mailbox = ? AND state = 'queued' ORDER BY message LIMIT ?";
            let queued = self.values::<i64>(sql, (mailbox, (skip.len() + limit) as i64))?;
            places.extend(
                queued
                    .into_iter()
                    .filter(|n| !skip.contains(n))
                    .map(|n| (n, mailbox)),
            );
        }
        places.sort();
        let mut waiting = Vec::new();
        for (n, mailbox) in places.into_iter().take(limit) {
            if let Some(Slot {
                class,
                failures,
                redeliveries,
                is_read,
                ..
            }) = self.slot(n, mailbox)?
            {
                let facts = (class == Class::Channel)
                    .then(|| self.facts(n))
                    .transpose()?;
                waiting.push(Waiting {
                    n,
                    envelope: self.envelope_at(n)?,
                    failures,
                    redeliveries,
                    is_read,
                    facts,
                });
            }
        }
        Ok(waiting)
    }

    pub(super) fn slot(&self, n: i64, mailbox: &str) -> Result<Option<Slot>> {
        let sql = "SELECT id, class, state, failures, redeliveries, is_read FROM deliveries JOIN messages ON n = message
            WHERE message = ? AND mailbox = ?";
        Ok(self.row(sql, (n, mailbox))?.map(
            |(id, class, state, failures, redeliveries, is_read)| Slot {
                n,
                id,
                class,
                mailbox: mailbox.to_owned(),
                state,
                failures,
                redeliveries,
                is_read,
            },
        ))
    }

    /// A message's row in the first of these mailboxes that has one.
    pub(super) fn slot_among(&self, n: i64, mailboxes: &[String]) -> Result<Option<Slot>> {
        mailboxes
            .iter()
            .find_map(|mailbox| self.slot(n, mailbox).transpose())
            .transpose()
    }

    pub(super) fn slots(&self, n: i64) -> Result<Vec<Slot>> {
        let mailboxes: Vec<String> =
            self.values("SELECT mailbox FROM deliveries WHERE message = ?", [n])?;
        mailboxes
            .iter()
            .filter_map(|mailbox| self.slot(n, mailbox).transpose())
            .collect()
    }

    /// Writes a row back, in a new state.
    pub(super) fn advance(
        &mut self,
        slot: &Slot,
        state: DeliveryState,
        reason: Option<&str>,
        due: Option<Timestamp>,
        now: Timestamp,
    ) -> Result<()> {
        // An event's reminders are the business of the host that has its agent.
        let is_ours =
            |_: &_| slot.class != Class::Channel || self.local_name(&slot.mailbox).is_some();
        let due = due.filter(is_ours);
        let sql = "UPDATE deliveries SET state = ?, failures = ?, redeliveries = ?, is_read = ?, reason = ?, due_at = ?, updated_at = ?
            WHERE message = ? AND mailbox = ?";
        self.run(
            sql,
            (
                state,
                slot.failures,
                slot.redeliveries,
                slot.is_read,
                reason,
                due.map(Millis),
                Millis(now),
                slot.n,
                &slot.mailbox,
            ),
        )?;
        self.sweep_by(due);
        self.tell(Event::Delivery {
            id: slot.id.clone(),
            recipient: slot.mailbox.clone(),
            state,
        });
        self.answer_origin(slot, state, reason, now)
    }

    /// The message at `n` is in its recipient's history. That holds even if it expired on the way.
    pub fn acknowledge(&mut self, n: i64, mailboxes: &[String], now: Timestamp) -> Result<()> {
        match self.slot_among(n, mailboxes)? {
            Some(slot) if matches!(slot.state, DeliveryState::Queued | DeliveryState::Dead) => {
                let state = if slot.is_read {
                    DeliveryState::Read
                } else {
                    DeliveryState::Delivered
                };
                self.advance(&slot, state, None, slot.reminder(now), now)
            }
            _ => Ok(()),
        }
    }

    pub fn fail(
        &mut self,
        n: i64,
        mailboxes: &[String],
        failure: &Failure,
        now: Timestamp,
    ) -> Result<()> {
        let slot = self
            .slot_among(n, mailboxes)?
            .filter(|slot| slot.state == DeliveryState::Queued);
        let Some(mut slot) = slot else {
            return Ok(());
        };
        slot.failures += u32::from(!failure.is_hold());
        let is_spent = slot.class != Class::Channel && slot.failures >= self.limits.attempts.get();
        if !failure.is_hold() && (is_spent || !failure.is_retryable) {
            return self.bury(&slot, &failure.code, now);
        }
        // A hold that goes on changes nothing, and so writes nothing.
        let sql = "UPDATE deliveries SET failures = ?1, reason = ?2
            WHERE message = ?3 AND mailbox = ?4 AND (failures != ?1 OR reason IS NOT ?2)";
        self.run(sql, (slot.failures, &failure.code, n, &slot.mailbox))
            .map(drop)
    }

    /// Makes a dead letter, and tells the sender of a direct message.
    pub(super) fn bury(&mut self, slot: &Slot, reason: &str, now: Timestamp) -> Result<()> {
        self.advance(slot, DeliveryState::Dead, Some(reason), None, now)?;
        if slot.class != Class::Direct {
            return Ok(());
        }
        let sender = self.envelope_at(slot.n)?.from;
        match self.local_name(&sender).filter(|name| *name != SYSTEM) {
            Some(name) => self.bounce(name, &slot.id, &slot.mailbox, reason, now),
            None => Ok(()),
        }
    }

    /// Tells an agent here that its message did not arrive, once for each reason.
    pub fn bounce(
        &mut self,
        sender: &str,
        id: &MessageId,
        to: &str,
        reason: &str,
        now: Timestamp,
    ) -> Result<()> {
        let notice = MessageId::from_key(&format!("bounce {id} {reason}"));
        if self.contains(&notice)? {
            return Ok(());
        }
        let text = format!("Message {id} to {to} was not delivered: {reason}");
        let content = Content {
            reply_to: Some(id.clone()),
            ..Content::text(text)
        };
        let draft = Draft {
            id: notice,
            to: Address::agent(sender, &self.host),
            content,
        };
        self.send(&Caller::named(SYSTEM), draft, super::Sending::Spooled, now)
            .map(drop)
    }

    /// Settles a message wherever it is still queued. Nothing went wrong, so it is no dead letter.
    pub fn withdraw(&mut self, id: &MessageId, now: Timestamp) -> Result<()> {
        let mut slots = self.slots(self.require(id)?.0)?;
        slots.retain(|slot| slot.state == DeliveryState::Queued);
        (slots.iter()).try_for_each(|slot| {
            self.advance(slot, DeliveryState::Handled, Some("withdrawn"), None, now)
        })
    }

    /// Gives a dead letter a new wait and new attempts. Returns for how many recipients.
    pub fn requeue(&mut self, id: &MessageId, now: Timestamp) -> Result<usize> {
        let (n, envelope) = self.require(id)?;
        let mut dead = self.slots(n)?;
        dead.retain(|slot| slot.state == DeliveryState::Dead);
        if dead.is_empty() {
            return Err(Code::InvalidRequest.because(format!("{id} is not a dead letter")));
        }
        let expiry = (envelope.class != Class::Channel).then(|| now + patience(&envelope.to));
        for slot in &mut dead {
            slot.failures = 0;
            self.advance(slot, DeliveryState::Queued, None, expiry, now)?;
        }
        self.forward(&envelope, now)?;
        Ok(dead.len())
    }
}
