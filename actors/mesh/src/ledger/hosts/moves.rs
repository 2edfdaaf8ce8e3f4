//! Mail that follows its fiber to another host. A host speaks only for its own agents, so one that
//! holds another's message gives it back, and the first host sends it on.

use jiff::{SignedDuration, Timestamp};

use super::frames::Payload;
use super::is_own_fault;
use crate::ledger::deliveries::Slot;
use crate::ledger::sql::{Json, Millis};
use crate::{Address, Caller, Code, DeliveryState, Event, Ledger, MessageId, Result, Sending};

/// Hosts whose stores disagree pass a message to and fro, more and more slowly, for about a day.
const PROMPT_MOVES: u32 = 2;
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_mins(5);
const MOVE_LIMIT: u32 = 600;

impl Ledger {
    /// The keys of the fibers that have mail waiting on this host.
    pub fn fibers_with_mail(&self) -> Result<Vec<String>> {
        let sql = "SELECT DISTINCT mailbox FROM deliveries INDEXED BY deliveries_queued
            WHERE state = 'queued' AND mailbox > 'fiber:' AND mailbox < 'fiber;'";
        let mailboxes: Vec<String> = self.values(sql, ())?;
        let key = |it: &String| Some(self.local_name(it)?.strip_prefix("fiber:")?.to_owned());
        Ok(mailboxes.iter().filter_map(key).collect())
    }

    /// Sends what waits here under a fiber's key after it. Call it only while no worker here has the fiber.
    pub fn follow_fiber(&mut self, key: &str, to: &Address, now: Timestamp) -> Result<()> {
        let (membership, mailbox) = (self.in_mesh()?, Address::fiber(key, &self.host).to_string());
        let sql = "SELECT message FROM deliveries INDEXED BY deliveries_queued WHERE mailbox = ? AND state = 'queued' ORDER BY message";
        for n in self.values(sql, [&mailbox])? {
            let envelope = self.envelope_at(n)?;
            if let Some(origin) = membership.peer(&envelope.origin) {
                self.run("DELETE FROM messages WHERE n = ?", [n])?;
                let (message, to) = (envelope.id, to.clone());
                self.post_to(&origin.name, Payload::Moved { message, to }, now)?;
            } else if let Some(slot) = self
                .slot(n, &mailbox)?
                .filter(|_| envelope.origin == self.host)
            {
                self.redirect(slot, to, now)?;
            }
        }
        Ok(())
    }

    pub(super) fn take_back(
        &mut self,
        host: &str,
        id: &MessageId,
        to: &Address,
        now: Timestamp,
    ) -> Result<()> {
        // An event may have been delivered there, and have been waiting as a reminder.
        let is_open = |slot: &Slot| slot.state < DeliveryState::Replied;
        match self.slots_sent_to(host, id)?.pop().filter(is_open) {
            Some(slot) if matches!(to, Address::Fiber { .. }) => self.redirect(slot, to, now),
            _ => Ok(()),
        }
    }

    fn redirect(&mut self, slot: Slot, to: &Address, now: Timestamp) -> Result<()> {
        match self.atomically(|ledger| ledger.send_on(&slot, to, now)) {
            Err(error) if !is_own_fault(&error) => self.bury(&slot, &error.message, now),
            done => done,
        }
    }

    fn send_on(&mut self, slot: &Slot, to: &Address, now: Timestamp) -> Result<()> {
        let mut envelope = self.envelope_at(slot.n)?;
        envelope.to = self.route_anywhere(&Caller::operator(), to, Sending::Spooled)?;
        let recipient = envelope.to.to_string();
        let sql =
            "UPDATE deliveries SET mailbox = ?, state = 'queued', moves = moves + 1, updated_at = ?
            WHERE message = ? AND mailbox = ? RETURNING moves";
        let moves: Option<u32> =
            self.value(sql, (&recipient, Millis(now), slot.n, &slot.mailbox))?;
        let moves = moves.unwrap_or_default();
        if moves > MOVE_LIMIT {
            return Err(Code::NoRoute
                .because("the hosts disagree on which has the fiber; run `felt sync` on each"));
        }
        let sql = "UPDATE messages SET recipient = ?, envelope = ? WHERE n = ?";
        self.run(sql, (&recipient, Json(&envelope), slot.n))?;
        self.forward(&envelope, now)?;
        if moves > PROMPT_MOVES {
            let pause = SignedDuration::from_millis(250 << moves.min(16)).min(LONGEST_PAUSE);
            let sql = "UPDATE outbox SET due_at = ? WHERE subject = ?";
            self.run(sql, (Millis(now + pause), &slot.id))?;
        }
        self.tell(Event::Delivery {
            id: envelope.id,
            recipient,
            state: DeliveryState::Queued,
        });
        Ok(())
    }
}
