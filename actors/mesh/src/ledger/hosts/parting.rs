//! What becomes of the mail for a host that is no longer in the mesh, as no more word will come of it.

use jiff::Timestamp;

use crate::ledger::deliveries::Slot;
use crate::ledger::sql::Millis;
use crate::{Address, Class, DeliveryState, Event, Ledger, OPERATOR, Result};

impl Ledger {
    /// Whether the host had a message, and what it did with it, cannot be known here. So the sender keeps it.
    pub(super) fn close_mail_for(&mut self, host: &str, now: Timestamp) -> Result<()> {
        let sql = "SELECT message, mailbox FROM deliveries INDEXED BY deliveries_queued WHERE state = 'queued'
            UNION SELECT message, mailbox FROM channel_events JOIN deliveries USING (message)
            WHERE settled IS NULL AND state != 'dead' ORDER BY message";
        let gone = format!(
            "{host} is no longer in the mesh, though it may yet deliver what had reached it"
        );
        for (n, mailbox) in self.rows::<(i64, String)>(sql, ())? {
            if !(mailbox.parse::<Address>()).is_ok_and(|to| to.host() == Some(host)) {
                continue;
            }
            let Some(slot) = self.slot(n, &mailbox)? else {
                continue;
            };
            self.bury(&slot, &gone, now)?;
            if slot.class == Class::Channel {
                self.leave_to_operator(slot, now)?;
            }
        }
        Ok(())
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
