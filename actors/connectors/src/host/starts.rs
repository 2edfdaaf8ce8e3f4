//! Starts a worker for a fiber that has an event and nobody to read it.

use dispatch::Error;
use jiff::Timestamp;
use lifecycle::{Launch, ResumeMode};
use mesh::{Address, DeliveryState, Ledger, MessageId};

use super::instance::{Instance, MEMORY};
use crate::Fault;

const STARTS: &str = "start/";

/// Call it in the transaction that stores the event.
pub(super) fn request(
    to: &Address,
    event: &MessageId,
    ledger: &mut Ledger,
    name: &str,
    now: Timestamp,
) -> mesh::Result<()> {
    let fiber = match to {
        Address::Fiber { fiber, .. } if to.is_on(ledger.host()) => fiber,
        _ => return Ok(()),
    };
    ledger.keep_note(
        name,
        &format!("{STARTS}{event}"),
        &(event, fiber),
        Some(MEMORY),
        now,
    )
}

impl Instance {
    pub(super) async fn start_fibers(&self) -> Result<(), Fault> {
        if !self.settings.start {
            return Ok(());
        }
        let mut overviews = self.control.subscribe();
        overviews.wait_for(|overview| overview.is_ready).await.ok();
        loop {
            overviews.mark_unchanged();
            let mut is_waiting = false;
            let requests = self.ledger(|ledger, name, _| ledger.notes(name, STARTS));
            for (event, fiber) in requests.await? {
                let (event, fiber): (MessageId, String) = (event, fiber);
                let key = format!("{STARTS}{event}");
                match self.start(event, &fiber).await? {
                    true => {
                        self.ledger(move |it, name, _| it.drop_note(name, &key))
                            .await?
                    }
                    false => is_waiting = true,
                }
            }
            tokio::select! {
                () = self.has_start.notified() => {}
                Ok(()) = overviews.changed(), if is_waiting => {}
            }
        }
    }

    /// False while the fiber's last worker is on its way out, and may leave the event unread.
    async fn start(&self, event: MessageId, fiber: &str) -> Result<bool, Fault> {
        let record = self.ledger(move |ledger, _, _| Ok(ledger.record(&event).ok()));
        let mut deliveries = record.await?.into_iter().flat_map(|it| it.deliveries);
        let overview = self.control.overview();
        let card = (overview.cards.iter()).find(|card| card.task().key.as_str() == fiber);
        if !deliveries.any(|it| it.state < DeliveryState::Replied) {
            return Ok(true);
        }
        match card.map(|card| (card.task(), card.worker.is_some())) {
            Some((task, true)) => return Ok(!task.is_closed()),
            Some((task, false)) if task.verdict.is_some() => return Ok(true),
            _ => {}
        }
        let launch = Launch {
            force: true,
            resume_mode: ResumeMode::Continue,
            user_message: Some(format!(
                "A message has come for this fiber through the connector {}. It follows, and read_inbox shows it too.",
                self.name
            )),
            ..Launch::default()
        };
        match self.control.dispatch(fiber, launch).await {
            Ok(_) | Err(Error::AlreadyRunning(_)) => {}
            Err(error) => drop(self.health.note(format!("cannot start {fiber}: {error}"))),
        }
        Ok(true)
    }
}
