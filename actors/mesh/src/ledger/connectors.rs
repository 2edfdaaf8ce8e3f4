//! Connectors' own state, and the replies that they have to post. It is kept here so that it can be committed with the events that it covers.

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::deliveries::Slot;
use super::sql::{Json, Millis};
use super::{ChannelRecord, Ledger, PostState, Reply};
use crate::{Code, DeliveryState, Event, MessageId, Result};

/// For each connector. A reminder costs its agent a turn, however many events it has let lie.
const REMINDERS_AN_HOUR: u32 = 120;
const HOUR: SignedDuration = SignedDuration::from_hours(1);
/// The note with the end of the current hour, and how many it has had.
const REMINDERS: &str = "reminders";

impl Ledger {
    /// Queues an unsettled event again, or puts that off until its connector's next hour.
    pub(super) fn remind(&mut self, mut slot: Slot, now: Timestamp) -> Result<()> {
        let connector = self.facts(slot.n)?.connector;
        let hour = self.note::<(Timestamp, u32)>(&connector, REMINDERS)?;
        let hour = hour.filter(|(end, _)| now < *end && *end <= now + HOUR);
        let (end, spent) = hour.unwrap_or((now + HOUR, 0));
        if spent >= REMINDERS_AN_HOUR {
            // Those with the fewest reminders will go first.
            let due = end + SignedDuration::from_millis(slot.redeliveries.into());
            let sql = "UPDATE deliveries SET due_at = ? WHERE message = ? AND mailbox = ?";
            return self
                .run(sql, (Millis(due), slot.n, &slot.mailbox))
                .map(drop);
        }
        self.keep_note(&connector, REMINDERS, &(end, spent + 1), Some(HOUR), now)?;
        slot.redeliveries += 1;
        self.advance(&slot, DeliveryState::Queued, None, None, now)
    }

    pub fn note<T: DeserializeOwned>(&self, connector: &str, key: &str) -> Result<Option<T>> {
        let sql = "SELECT value FROM connector_notes WHERE connector = ? AND key = ?";
        self.document(sql, [connector, key])
    }

    /// The notes whose keys start with `prefix`, in the order of their keys.
    pub fn notes<T: DeserializeOwned>(&self, connector: &str, prefix: &str) -> Result<Vec<T>> {
        let sql = "SELECT value FROM connector_notes WHERE connector = ? AND key >= ? AND key < ? ORDER BY key";
        self.documents(sql, [connector, prefix, &format!("{prefix}{}", char::MAX)])
    }

    /// Adds or replaces a note. It lasts for at least its `lifetime`, or without one, for ever.
    pub fn keep_note(
        &mut self,
        connector: &str,
        key: &str,
        value: &impl Serialize,
        lifetime: Option<SignedDuration>,
        now: Timestamp,
    ) -> Result<()> {
        self.run(
            "DELETE FROM connector_notes WHERE expires_at <= ?",
            [Millis(now)],
        )?;
        let expiry = lifetime.map(|lifetime| Millis(now + lifetime));
        let sql = "INSERT OR REPLACE INTO connector_notes VALUES (?, ?, ?, ?)";
        self.run(sql, (connector, key, Json(value), expiry))
            .map(drop)
    }

    pub fn drop_note(&mut self, connector: &str, key: &str) -> Result<()> {
        let sql = "DELETE FROM connector_notes WHERE connector = ? AND key = ?";
        self.run(sql, [connector, key]).map(drop)
    }

    /// Counts an event against the rate of one sender, for a source that can be told to wait.
    pub fn spend_rate(&mut self, connector: &str, to: &str, now: Timestamp) -> Result<()> {
        self.buckets.spend(connector, to, &self.limits, now)
    }

    /// Hands a reply that was given up on back to its connector.
    pub fn repost(&mut self, id: &MessageId) -> Result<()> {
        let (n, _) = self.require(id)?;
        let connector = self.facts(n)?.connector;
        let Some(Reply {
            state: PostState::Failed,
            ..
        }) = self.reply(n)?
        else {
            let cause = format!("the reply to {id} was not given up on, or there is none");
            return Err(Code::InvalidRequest.because(cause));
        };
        self.mark_post(id, PostState::Pending, None)?;
        let id = id.clone();
        self.tell(Event::ReplyRecorded { id, connector });
        Ok(())
    }

    /// Records how an attempt to post a reply went. With an error, `Pending` means that another will follow.
    pub fn mark_post(
        &mut self,
        id: &MessageId,
        state: PostState,
        error: Option<String>,
    ) -> Result<()> {
        let (n, _) = self.require(id)?;
        let reply = self
            .reply(n)?
            .ok_or_else(|| Code::NotFound.because(format!("{id} has no reply")))?;
        let reply = Reply {
            state,
            failures: reply.failures + u32::from(error.is_some()),
            error,
            ..reply
        };
        let sql = "UPDATE channel_events SET reply = ?, is_post_pending = ? WHERE message = ?";
        self.run(sql, (Json(&reply), state == PostState::Pending, n))?;
        self.tell(Event::ReplyPosted {
            id: id.clone(),
            error: reply.error,
        });
        Ok(())
    }

    /// A connector's events whose replies are yet to be posted, oldest first.
    pub fn replies_to_post(&self, connector: &str) -> Result<Vec<ChannelRecord>> {
        let sql = "SELECT message FROM channel_events INDEXED BY replies_to_post WHERE connector = ? AND is_post_pending ORDER BY message";
        self.channel_records(self.values(sql, [connector])?)
    }

    /// A connector's newest events, newest first.
    pub fn channel_events(&self, connector: &str, limit: u32) -> Result<Vec<ChannelRecord>> {
        let sql =
            "SELECT message FROM channel_events WHERE connector = ? ORDER BY message DESC LIMIT ?";
        self.channel_records(self.values(sql, (connector, limit))?)
    }

    fn channel_records(&self, places: Vec<i64>) -> Result<Vec<ChannelRecord>> {
        let record = |n| {
            Ok(ChannelRecord {
                message: self.record_at(n)?,
                facts: self.facts(n)?,
                reply: self.reply(n)?,
            })
        };
        places.into_iter().map(record).collect()
    }
}
