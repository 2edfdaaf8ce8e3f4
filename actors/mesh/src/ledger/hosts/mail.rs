//! Direct messages between hosts, and what becomes of them.

use jiff::Timestamp;

use super::frames::Payload;
use super::{TRANSIT, host_of, is_own_fault};
use crate::carriers::refuse_credentials;
use crate::ledger::deliveries::Slot;
use crate::ledger::messages::patience;
use crate::ledger::sql::Millis;
use crate::{
    Address, Caller, Class, Code, Content, DeliveryState, Draft, Envelope, Ledger, MessageId,
    Result, SYSTEM, Sending,
};

const REASON_LIMIT: usize = 500;

/// Whatever leaves this host may come to lie in a shared folder.
pub(super) fn check_for_travel(content: &Content) -> Result<()> {
    match content.is_json {
        true => refuse_credentials(&content.payload())
            .map_err(|found| Code::InvalidRequest.because(found.to_string())),
        false => Ok(()),
    }
}

impl Ledger {
    /// As [`route`](Self::route), but to any member. Only that host knows its names, and it bounces the rest.
    pub fn route_anywhere(
        &self,
        caller: &Caller,
        to: &Address,
        sending: Sending,
    ) -> Result<Address> {
        let membership = self.membership().filter(|_| !to.is_on(&self.host));
        let peer = membership.as_ref().and_then(|it| it.peer(to.host()?));
        let (Some(membership), Some(peer)) = (&membership, peer) else {
            return self.route(caller, to, sending);
        };
        membership.check_name(&self.host)?;
        let mut to = to.clone();
        match &mut to {
            Address::Agent { host, .. } | Address::Fiber { host, .. } => {
                *host = Some(peer.name.clone())
            }
            Address::Session { host, .. } => host.clone_from(&peer.name),
            Address::Room(_) => {}
        }
        Ok(to)
    }

    /// Puts a stored message in the outbox, if it is for another host.
    pub(in crate::ledger) fn forward(&mut self, envelope: &Envelope, now: Timestamp) -> Result<()> {
        if envelope.class == Class::Channel {
            return self.forward_event(envelope, now);
        }
        if envelope.to.is_on(&self.host) {
            return Ok(());
        }
        let to = self.route_anywhere(&Caller::operator(), &envelope.to, Sending::Spooled)?;
        check_for_travel(&envelope.content)?;
        self.await_outcome(&envelope.id, now + TRANSIT)?;
        let payload = Payload::Message(Box::new(envelope.clone()));
        self.post_to(to.host().unwrap_or_default(), payload, now)
    }

    pub(super) fn await_outcome(&self, id: &MessageId, until: Timestamp) -> Result<()> {
        let sql = "UPDATE deliveries SET due_at = ? WHERE state = 'queued' AND message = (SELECT n FROM messages WHERE id = ?)";
        self.run(sql, (Millis(until), id)).map(drop)
    }

    /// Tells the host that sent a message why `take` has refused it, if it does.
    pub(super) fn or_bounce(
        &mut self,
        host: &str,
        id: MessageId,
        now: Timestamp,
        take: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        match self.atomically(take) {
            Err(error) if !is_own_fault(&error) => {
                self.report_outcome(host, id, Some(error.to_string()), now)
            }
            done => done,
        }
    }

    pub(super) fn take_message(
        &mut self,
        host: &str,
        mut envelope: Envelope,
        now: Timestamp,
    ) -> Result<()> {
        let is_direct = envelope.class == Class::Direct && envelope.to.host().is_some();
        if !is_direct || envelope.id.is_channel() || !is_from(&envelope, host) {
            self.count_dropped("forged");
            return Err(Code::InvalidRequest.because("a host sends only its own agents' messages"));
        }
        envelope.content.check()?;
        if self.contains(&envelope.id)? {
            return self.deliver_again(host, &envelope, now);
        }
        envelope.to = self.route(&Caller::operator(), &envelope.to, Sending::Live)?;
        envelope.expires_at = now + patience(&envelope.to);
        if !self.assemble(host, &envelope)? {
            return Err(
                Code::NotFound.because("an attachment was changed or removed before it was sent")
            );
        }
        self.store(&envelope, &[envelope.to.to_string()], now)
            .map(drop)
    }

    /// Its sender has requeued it.
    pub(super) fn deliver_again(
        &mut self,
        host: &str,
        envelope: &Envelope,
        now: Timestamp,
    ) -> Result<()> {
        let (n, stored) = self.require(&envelope.id)?;
        if (&stored.from, &stored.content) != (&envelope.from, &envelope.content) {
            return Err(Code::MessageIdConflict.because("another message has this id there"));
        }
        match self.slots(n)?.first().map(|slot| slot.state) {
            Some(DeliveryState::Dead) => self.requeue(&envelope.id, now).map(drop),
            Some(DeliveryState::Queued) => Ok(()),
            _ => self.report_outcome(host, stored.id, None, now),
        }
    }

    /// Sends the second receipt, once a message from another host is delivered or dead.
    pub(in crate::ledger) fn answer_origin(
        &mut self,
        slot: &Slot,
        state: DeliveryState,
        reason: Option<&str>,
        now: Timestamp,
    ) -> Result<()> {
        let is_final = match (slot.class, state) {
            (Class::Room, _) | (_, DeliveryState::Queued) => false,
            (Class::Direct, _) | (_, DeliveryState::Dead) => true,
            // An event is delivered again at each reminder, and its settlement has word of its own.
            (Class::Channel, _) => slot.redeliveries == 0 && state < DeliveryState::Replied,
        };
        let Some(membership) = self.membership().filter(|_| is_final) else {
            return Ok(());
        };
        let sender: Option<String> =
            self.value("SELECT sender FROM messages WHERE n = ?", [slot.n])?;
        let Some(origin) = sender.and_then(|sender| membership.peer(host_of(&sender))) else {
            return Ok(());
        };
        let failure = (state == DeliveryState::Dead).then(|| reason.unwrap_or("dead").to_owned());
        self.report_outcome(&origin.name, slot.id.clone(), failure, now)
    }

    pub(super) fn report_outcome(
        &mut self,
        host: &str,
        message: MessageId,
        failure: Option<String>,
        now: Timestamp,
    ) -> Result<()> {
        let failure = failure.map(|reason| reason.chars().take(REASON_LIMIT).collect());
        self.post_to(host, Payload::Outcome { message, failure }, now)
    }

    pub(super) fn take_outcome(
        &mut self,
        host: &str,
        id: &MessageId,
        failure: Option<&str>,
        now: Timestamp,
    ) -> Result<()> {
        for slot in self.slots_sent_to(host, id)? {
            match failure {
                None => self.acknowledge(slot.n, &[slot.mailbox], now)?,
                Some(reason) if slot.state == DeliveryState::Queued => {
                    self.bury(&slot, reason, now)?
                }
                Some(_) => {}
            }
        }
        Ok(())
    }

    /// The rows about which a host may speak. A message that is forgotten has none.
    pub(super) fn slots_sent_to(&self, host: &str, id: &MessageId) -> Result<Vec<Slot>> {
        let Some(n) = self.value("SELECT n FROM messages WHERE id = ?", [id])? else {
            return Ok(Vec::new());
        };
        let mut slots = self.slots(n)?;
        slots.retain(|slot| slot.host().as_deref() == Some(host));
        match slots.is_empty() {
            true => Err(Code::NotOwner.because(format!("{id} was not sent to {host}"))),
            false => Ok(slots),
        }
    }

    /// Tells one of this host's agents something, once for each `key`.
    pub(super) fn notify(
        &mut self,
        address: &str,
        key: &str,
        text: String,
        now: Timestamp,
    ) -> Result<()> {
        let id = MessageId::from_key(&format!("notice {key}"));
        let Some(name) = self.local_name(address).filter(|name| *name != SYSTEM) else {
            return Ok(());
        };
        if self.contains(&id)? {
            return Ok(());
        }
        let draft = Draft {
            id,
            to: Address::agent(name, &self.host),
            content: Content::text(text),
        };
        self.send(&Caller::named(SYSTEM), draft, Sending::Spooled, now)
            .map(drop)
    }
}

/// Whether an address is that of an agent on `host`.
pub(super) fn is_agent_of(address: &str, host: &str) -> bool {
    let parsed = address.parse::<Address>();
    parsed.is_ok_and(|it| matches!(it, Address::Agent { .. }) && it.to_string() == address)
        && address.contains('@')
        && host_of(address) == host
}

pub(super) fn is_from(envelope: &Envelope, host: &str) -> bool {
    envelope.origin == host && is_agent_of(&envelope.from, host)
}
