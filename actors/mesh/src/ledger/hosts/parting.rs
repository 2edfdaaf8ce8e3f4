//! What becomes of the mail for a host that is no longer in the mesh, as no more word will come of it.

use jiff::Timestamp;

use super::frames::Payload;
use crate::ledger::deliveries::Slot;
use crate::ledger::sql::Millis;
use crate::{Address, Class, DeliveryState, Event, Ledger, OPERATOR, Result};

impl Ledger {
    /// Call it while the outbox still shows what the host has not stored.
    pub(super) fn close_mail_for(
        &mut self,
        host: &str,
        is_revoked: bool,
        now: Timestamp,
    ) -> Result<()> {
        let sql = "SELECT message, mailbox FROM deliveries INDEXED BY deliveries_queued WHERE state = 'queued'
            UNION SELECT message, mailbox FROM channel_events JOIN deliveries USING (message)
            WHERE settled IS NULL AND state != 'dead' ORDER BY message";
        let gone = format!("{host} is no longer in the mesh");
        for (n, mailbox) in self.rows::<(i64, String)>(sql, ())? {
            if !(mailbox.parse::<Address>()).is_ok_and(|to| to.host() == Some(host)) {
                continue;
            }
            let Some(slot) = self.slot(n, &mailbox)? else {
                continue;
            };
            if slot.class == Class::Direct && !is_revoked && self.is_stored_on(host, n)? {
                let reason = format!("{gone}, but has it and will deliver it");
                self.advance(&slot, DeliveryState::Handled, Some(&reason), None, now)?;
                continue;
            }
            self.bury(&slot, &gone, now)?;
            if slot.class == Class::Channel {
                self.leave_to_operator(slot, now)?;
            }
        }
        Ok(())
    }

    /// The host holds a message back until it has all that went before it in its lane.
    fn is_stored_on(&self, host: &str, n: i64) -> Result<bool> {
        let lane = Payload::Message(Box::new(self.envelope_at(n)?)).lane();
        let sql = "SELECT 1 FROM outbox LEFT JOIN messages ON messages.id = subject
            WHERE host = ? AND lane = ? AND coalesce(messages.n, 0) <= ? LIMIT 1";
        Ok(self.value::<bool>(sql, (host, lane, n))?.is_none())
    }

    /// Queues an event for the operator, if nobody else is left to settle it.
    fn leave_to_operator(&mut self, Slot { n, id, .. }: Slot, now: Timestamp) -> Result<()> {
        if (self.slots(n)?.iter()).any(|slot| slot.state != DeliveryState::Dead) {
            return Ok(());
        }
        let recipient = self.address(OPERATOR);
        let sql = "INSERT OR REPLACE INTO deliveries (message, mailbox, state, updated_at) VALUES (?, ?, 'queued', ?)";
        self.run(sql, (n, &recipient, Millis(now)))?;
        self.tell(Event::Delivery {
            id,
            recipient,
            state: DeliveryState::Queued,
        });
        Ok(())
    }
}
