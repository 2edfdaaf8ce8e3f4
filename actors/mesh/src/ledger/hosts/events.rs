//! A connector's events for agents on other hosts. The host that has the agent delivers and reminds.
//! The connector's host decides whose settlement came first, and alone knows where a reply goes.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::frames::Payload;
use super::mail::is_agent_of;
use crate::envelope::check_size;
use crate::ledger::deliveries::Slot;
use crate::ledger::sql::{Json, Millis};
use crate::{
    Address, Caller, ChannelFacts, Class, Code, DeliveryState, Envelope, Ledger, MessageId, Reply,
    Result, Sending,
};

/// With the longest text, an event still fits in a parcel.
const FACTS_LIMIT: usize = 64 * 1024;
/// As JSON, in which a reply may be several times as long.
const REPLY_LIMIT: usize = 384 * 1024;

fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| Code::InvalidRequest.because(error.to_string()))
}

impl Ledger {
    /// The other host whose connector took an event in.
    pub(in crate::ledger) fn source_of(&self, n: i64) -> Result<Option<String>> {
        let source = self.value("SELECT source FROM channel_events WHERE message = ?", [n]);
        source.map(Option::flatten)
    }

    /// An event's rows for the other members, by host.
    fn slots_abroad(&self, n: i64) -> Result<BTreeMap<String, Vec<Slot>>> {
        let mut by_host = BTreeMap::<_, Vec<_>>::new();
        let Some(membership) = self.membership() else {
            return Ok(by_host);
        };
        for slot in self.slots(n)? {
            if let Some(peer) = slot.host().and_then(|host| membership.peer(&host)) {
                by_host.entry(peer.name.clone()).or_default().push(slot);
            }
        }
        Ok(by_host)
    }

    /// Sends an event to each other host on which it is queued.
    pub(super) fn forward_event(&mut self, envelope: &Envelope, now: Timestamp) -> Result<()> {
        self.route_anywhere(&Caller::operator(), &envelope.to, Sending::Spooled)?;
        let (n, _) = self.require(&envelope.id)?;
        for (host, mut slots) in self.slots_abroad(n)? {
            slots.retain(|slot| slot.state == DeliveryState::Queued);
            if slots.is_empty() {
                continue;
            }
            let facts = json!(ChannelFacts {
                reply_route: Value::Null,
                ..self.facts(n)?
            })
            .to_string();
            check_size("an event's instructions", &facts, FACTS_LIMIT)?;
            let event = Payload::Event {
                envelope: Box::new(envelope.clone()),
                facts,
                mailboxes: slots.into_iter().map(|slot| slot.mailbox).collect(),
            };
            self.post_to(&host, event, now)?;
        }
        Ok(())
    }

    /// An event has no expiry of its own, and would still seem to be on its way once its item had gone.
    pub(super) fn bury_lapsed_events(&mut self, now: Timestamp) -> Result<()> {
        let sql = "SELECT host, messages.n FROM outbox JOIN messages ON messages.id = subject
            WHERE kind = 'event' AND expires_at <= ?";
        for (host, n) in self.rows::<(String, i64)>(sql, [Millis(now)])? {
            for slot in self.slots_abroad(n)?.remove(&host).unwrap_or_default() {
                if slot.state == DeliveryState::Queued {
                    self.bury(&slot, "expired", now)?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn take_event(
        &mut self,
        host: &str,
        mut envelope: Envelope,
        facts: &str,
        mut mailboxes: Vec<String>,
        now: Timestamp,
    ) -> Result<()> {
        let facts: ChannelFacts = parse(facts)?;
        let is_own = envelope.origin == host
            && envelope.from == format!("connector:{}@{host}", facts.connector)
            && config::ConnectorsFile::check_name(&facts.connector).is_ok();
        if !is_own || envelope.class != Class::Channel || !envelope.id.is_channel() {
            self.count_dropped("forged");
            return Err(
                Code::InvalidRequest.because("a host sends only its own connectors' events")
            );
        }
        envelope.content.check()?;
        if self.contains(&envelope.id)? {
            return self.deliver_again(host, &envelope, now);
        }
        envelope.to = self.route(&Caller::operator(), &envelope.to, Sending::Spooled)?;
        match envelope.to {
            Address::Room(_) => {
                mailboxes.retain(|mailbox| is_agent_of(mailbox, &self.host));
                mailboxes.sort();
                mailboxes.dedup();
            }
            _ => mailboxes = vec![envelope.to.to_string()],
        }
        let n = self.store(&envelope, &mailboxes, now)?;
        // Under a name that no connector here can have.
        let sql = "INSERT INTO channel_events (message, connector, event_key, facts, source) VALUES (?, ?, ?, ?, ?)";
        self.run(sql, (n, &envelope.from, &envelope.id, Json(&facts), host))
            .map(drop)
    }

    /// Tells an event's source how it was settled here or, on its source, tells the other hosts that have it.
    pub(in crate::ledger) fn share_settlement(&mut self, n: i64, now: Timestamp) -> Result<()> {
        let hosts = match self.source_of(n)? {
            Some(source) => vec![source],
            None => self.slots_abroad(n)?.into_keys().collect(),
        };
        if hosts.is_empty() {
            return Ok(());
        }
        let (message, reply) = (self.envelope_at(n)?.id, self.reply(n)?);
        let reply = reply.map(|reply| json!(reply).to_string());
        for host in hosts {
            match (
                self.membership().is_some_and(|it| it.peer(&host).is_some()),
                &reply,
            ) {
                (true, _) => {
                    check_size(
                        "a reply for another host",
                        reply.as_deref().unwrap_or(""),
                        REPLY_LIMIT,
                    )?;
                    let (message, reply) = (message.clone(), reply.clone());
                    self.post_to(&host, Payload::Settled { message, reply }, now)?;
                }
                (false, Some(_)) => {
                    return Err(Code::NoRoute.because(format!(
                        "{host}, which has the connector, is no longer in the mesh; settle the event with mark_handled"
                    )));
                }
                (false, None) => {}
            }
        }
        Ok(())
    }

    pub(super) fn take_settlement(
        &mut self,
        host: &str,
        id: &MessageId,
        reply: Option<&str>,
        now: Timestamp,
    ) -> Result<()> {
        let Some(n) = self.value("SELECT n FROM messages WHERE id = ?", [id])? else {
            return Ok(());
        };
        let (facts, reply) = (self.facts(n)?, reply.map(parse::<Reply>).transpose()?);
        if self.source_of(n)?.as_deref() == Some(host) {
            return self.take_verdict(n, id, reply, now);
        }
        self.slots_sent_to(host, id)?;
        if (reply.as_ref()).is_some_and(|it| !facts.takes_replies || !is_agent_of(&it.agent, host))
        {
            self.count_dropped("forged");
            return Ok(());
        }
        let reply = reply.map(|it| Reply::new(it.agent, it.message, it.mode, now));
        self.settle(n, reply.transpose()?, now).map(drop)
    }

    /// The source's word replaces whatever was settled here.
    fn take_verdict(
        &mut self,
        n: i64,
        id: &MessageId,
        reply: Option<Reply>,
        now: Timestamp,
    ) -> Result<()> {
        let author = reply.as_ref().map(|it| &it.agent);
        if let Some(own) = self.reply(n)?.filter(|own| Some(&own.agent) != author) {
            let text = format!(
                "Your reply to {id} was not posted: someone on another host settled it first"
            );
            self.notify(&own.agent, &format!("outrun {id}"), text, now)?;
        }
        self.record_settlement(n, reply.as_ref(), false, now)
    }
}
