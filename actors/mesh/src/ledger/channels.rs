//! Events from connectors: taken in once, read, and settled by one reply or by none.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::deliveries::Slot;
use super::sql::Json;
use super::{Ledger, Record, Sending};
use crate::address::project_of_room;
use crate::words::words;
use crate::{
    Address, Caller, Class, Code, Content, DeliveryState, Draft, Event, Files, MessageId, OPERATOR,
    Result, render,
};

/// What a connector knows of an event, besides its text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChannelFacts {
    pub connector: String,
    /// A connector's events are told apart by this.
    pub event_key: String,
    pub conversation: String,
    pub user: Option<String>,
    pub trigger: Option<String>,
    pub takes_replies: bool,
    /// Whatever the connector needs to post a reply. No agent sees it.
    pub reply_route: Value,
    /// The operator's words, shown after the event's text.
    pub instructions: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChannelEvent {
    pub to: Address,
    pub content: String,
    pub facts: ChannelFacts,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ingested {
    Queued(MessageId),
    /// With the id that the event got the first time.
    Duplicate(MessageId),
}

words! {
    ReplyMode {
        Root = "root",
        Thread = "thread",
    }
}

words! {
    PostState {
        Pending = "pending",
        Posted = "posted",
        /// The connector has given up.
        Failed = "failed",
    }
}

/// An agent's answer to an event, recorded before it is posted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reply {
    /// The address of the agent that answered.
    pub agent: String,
    pub message: String,
    pub mode: Option<ReplyMode>,
    pub recorded_at: Timestamp,
    pub state: PostState,
    /// Failed posts so far, and the last one's error.
    pub failures: u32,
    pub error: Option<String>,
}

impl Reply {
    pub(super) fn new(
        agent: String,
        message: String,
        mode: Option<ReplyMode>,
        now: Timestamp,
    ) -> Result<Self> {
        Content::text(message.as_str()).check()?;
        Ok(Self {
            agent,
            message,
            mode,
            recorded_at: now,
            state: PostState::Pending,
            failures: 0,
            error: None,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChannelRecord {
    pub message: Record,
    pub facts: ChannelFacts,
    pub reply: Option<Reply>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settlement {
    /// It had been settled before, and this changed nothing.
    pub is_duplicate: bool,
    pub reply: Option<Reply>,
}

impl Ledger {
    /// Queues an event, under a channel id made from `id`. It waits for a name that nobody has yet.
    pub fn ingest(
        &mut self,
        id: &MessageId,
        event: ChannelEvent,
        now: Timestamp,
    ) -> Result<Ingested> {
        let ChannelEvent { to, content, facts } = event;
        let sql = "SELECT id FROM channel_events JOIN messages ON n = message WHERE connector = ? AND event_key = ?";
        if let Some(first) = self.value(sql, [&facts.connector, &facts.event_key])? {
            return Ok(Ingested::Duplicate(first));
        }
        let content = Content::text(content);
        content.check()?;
        let to = self.route_anywhere(&Caller::operator(), &to, Sending::Spooled)?;
        let mut mailboxes = match &to {
            Address::Room(room) => self.members(room)?,
            _ => vec![to.to_string()],
        };
        if mailboxes.is_empty() {
            mailboxes.push(self.address(OPERATOR));
        }
        let draft = Draft {
            id: id.for_channel(),
            to,
            content,
        };
        // The prefix keeps a connector from passing for the agent of the same name.
        let envelope = self.envelope(
            self.address(&format!("connector:{}", facts.connector)),
            draft,
            now,
        )?;
        let n = self.store(&envelope, &mailboxes, now)?;
        let sql =
            "INSERT INTO channel_events (message, connector, event_key, facts) VALUES (?, ?, ?, ?)";
        self.run(sql, (n, &facts.connector, &facts.event_key, Json(&facts)))?;
        self.forward(&envelope, now)?;
        Ok(Ingested::Queued(envelope.id))
    }

    pub(super) fn facts(&self, n: i64) -> Result<ChannelFacts> {
        let found = self.document("SELECT facts FROM channel_events WHERE message = ?", [n])?;
        found.ok_or_else(|| {
            Code::InvalidRequest.because(
                "that message did not come through a connector; answer it with send_message",
            )
        })
    }

    fn owned(&self, caller: &Caller, n: i64) -> Result<Slot> {
        let slot = self.slot_among(n, &caller.mailboxes(&self.host))?;
        slot.ok_or_else(|| Code::NotOwner.because("that message was sent to somebody else"))
    }

    /// The whole of a message that the caller sent or was sent. An event is marked read.
    pub fn read(
        &mut self,
        caller: &Caller,
        id: &MessageId,
        files: &Files,
        now: Timestamp,
    ) -> Result<String> {
        let (n, envelope) = self.require(id)?;
        if envelope.class != Class::Channel {
            let address = self.address(&caller.name);
            let is_in_room = match &envelope.to {
                Address::Room(room) => {
                    project_of_room(room) == Some(&caller.project)
                        || self.is_member(room, &address)?
                }
                _ => false,
            };
            if !(is_in_room || caller.is_operator() || envelope.from == address) {
                self.owned(caller, n)?;
            }
            return Ok(render::whole_body(&envelope, files));
        }
        let mut slot = self.owned(caller, n)?;
        let was_read = std::mem::replace(&mut slot.is_read, true);
        if !matches!(slot.state, DeliveryState::Replied | DeliveryState::Handled) {
            slot.state = DeliveryState::Read;
            self.advance(&slot, slot.state, None, slot.reminder(now), now)?;
        }
        Ok(render::in_full(
            &envelope,
            &self.facts(n)?,
            slot.state,
            was_read,
        ))
    }

    /// Records the one reply to an event. A second call gives back the first reply.
    pub fn chat_reply(
        &mut self,
        caller: &Caller,
        id: &MessageId,
        conversation: &str,
        message: String,
        mode: Option<ReplyMode>,
        now: Timestamp,
    ) -> Result<Settlement> {
        let (n, _) = self.require(id)?;
        self.owned(caller, n)?;
        let facts = self.facts(n)?;
        if facts.conversation != conversation {
            return Err(Code::InvalidRequest.because(format!(
                "{id} belongs to the conversation {:?}",
                facts.conversation
            )));
        }
        if !facts.takes_replies {
            return Err(Code::OneWay.because(format!(
                "{} takes no reply to this event; settle it with mark_handled",
                facts.connector
            )));
        }
        let reply = Reply::new(self.address(&caller.name), message, mode, now)?;
        self.settle(n, Some(reply), now)
    }

    /// Settles an event without a reply, or takes any other message out of the caller's queue.
    pub fn mark_handled(
        &mut self,
        caller: &Caller,
        id: &MessageId,
        now: Timestamp,
    ) -> Result<Settlement> {
        let (n, envelope) = self.require(id)?;
        if envelope.class == Class::Channel {
            if !caller.is_operator() {
                self.owned(caller, n)?;
            }
            return self.settle(n, None, now);
        }
        let slot = self.owned(caller, n)?;
        let is_duplicate = slot.state == DeliveryState::Handled;
        if !is_duplicate {
            self.advance(&slot, DeliveryState::Handled, None, None, now)?;
        }
        Ok(Settlement {
            is_duplicate,
            reply: None,
        })
    }

    /// The first of a room's members to settle an event does so for all of them.
    pub(super) fn settle(
        &mut self,
        n: i64,
        reply: Option<Reply>,
        now: Timestamp,
    ) -> Result<Settlement> {
        let sql = "SELECT 1 FROM channel_events WHERE message = ? AND settled IS NULL";
        if self.value::<bool>(sql, [n])?.is_none() {
            return Ok(Settlement {
                is_duplicate: true,
                reply: self.reply(n)?,
            });
        }
        let is_ours_to_post = reply.is_some() && self.source_of(n)?.is_none();
        self.record_settlement(n, reply.as_ref(), is_ours_to_post, now)?;
        self.share_settlement(n, now)?;
        if is_ours_to_post {
            let (id, connector) = (self.envelope_at(n)?.id, self.facts(n)?.connector);
            self.tell(Event::ReplyRecorded { id, connector });
        }
        Ok(Settlement {
            is_duplicate: false,
            reply,
        })
    }

    pub(super) fn record_settlement(
        &mut self,
        n: i64,
        reply: Option<&Reply>,
        is_post_pending: bool,
        now: Timestamp,
    ) -> Result<()> {
        let state = reply.map_or(DeliveryState::Handled, |_| DeliveryState::Replied);
        let sql = "UPDATE channel_events SET settled = ?, reply = ?, is_post_pending = ? WHERE message = ?";
        self.run(sql, (state, reply.map(Json), is_post_pending, n))?;
        let slots = self.slots(n)?;
        let mut open = slots.iter().filter(|slot| slot.state != state);
        open.try_for_each(|slot| self.advance(slot, state, None, None, now))
    }

    pub(super) fn reply(&self, n: i64) -> Result<Option<Reply>> {
        self.document(
            "SELECT reply FROM channel_events WHERE message = ? AND reply IS NOT NULL",
            [n],
        )
    }
}
