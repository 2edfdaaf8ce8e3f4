//! A private Git repository, with a branch for each mesh. Git announces nothing, so this polls.

mod checkout;
mod privacy;
mod program;

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::path::PathBuf;
use std::time::Duration;

use config::mesh::GitSettings;
use runtime::Backoff;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until};

use self::checkout::Checkout;
use self::privacy::Privacy;
use super::configured::Host;
use super::spool::Spool;
use super::{Carrier, Outgoing, Port, Trouble};
use crate::keys::Token;
use crate::ladder::Rung;

const POLL_SECONDS: u16 = 60;
const BATCH_PARCELS: usize = 250;
const BATCH_BYTES: usize = 4 << 20;
const PUSH_TRIES: usize = 4;
const RETRY: Backoff = Backoff {
    first: Duration::from_secs(2),
    max: Duration::from_secs(300),
    reset_after: Duration::ZERO,
};

pub(super) struct Git {
    pub(super) host: Host,
    pub(super) settings: GitSettings,
}

struct Waiting {
    to: Token,
    parcel: Vec<u8>,
    done: oneshot::Sender<Result<(), Trouble>>,
    outcome: Result<(), Trouble>,
}

struct Session<'a> {
    privacy: Privacy<'a>,
    checkout: Checkout<'a>,
    spool: Spool,
    batch: Vec<Waiting>,
    /// Files that are done with, and leave the repository with the next push.
    spent: BTreeSet<PathBuf>,
    next_push: Instant,
}

impl Carrier for Git {
    const RUNG: Rung = Rung::Git;

    /// A failure does not end the run, which would forget how long GitHub asked to be left alone.
    async fn run(
        &self,
        port: Port,
        mut outgoing: mpsc::Receiver<Outgoing>,
    ) -> Result<Infallible, Trouble> {
        let checkout = Checkout::new(&self.host, &self.settings.remote);
        let mut session = Session {
            privacy: Privacy::new(&self.host, &self.settings)?,
            spool: Spool::new(checkout.dir.clone(), Self::RUNG, &self.host, &port),
            checkout,
            batch: Vec::new(),
            spent: BTreeSet::new(),
            next_push: Instant::now(),
        };
        let poll = self.settings.poll_seconds.map_or(POLL_SECONDS, u16::from);
        let mut failures = 0;
        loop {
            let result = session.exchange().await;
            port.report(result.clone());
            let mut pause = Duration::from_secs(poll.into());
            if let Err(trouble) = result {
                failures += 1;
                pause = RETRY.delay(failures);
                session.next_push = session.next_push.max(Instant::now() + pause);
                while let Ok(late) = outgoing.try_recv() {
                    session.add(late);
                }
                session.answer(Err(trouble));
            } else {
                failures = 0;
            }
            session.gather(&mut outgoing, Instant::now() + pause).await;
        }
    }
}

impl Session<'_> {
    fn add(&mut self, Outgoing { to, parcel, done }: Outgoing) {
        self.batch.push(Waiting {
            to,
            parcel,
            done,
            outcome: Ok(()),
        });
    }

    fn answer(&mut self, pushed: Result<(), Trouble>) {
        for waiting in self.batch.drain(..) {
            waiting.done.send(pushed.clone().and(waiting.outcome)).ok();
        }
    }

    fn has_changes(&self) -> bool {
        !self.batch.is_empty() || !self.spent.is_empty()
    }

    /// Collects parcels until it is time to poll, or there is something to push and that is allowed.
    async fn gather(&mut self, outgoing: &mut mpsc::Receiver<Outgoing>, next_poll: Instant) {
        loop {
            let bytes: usize = self.batch.iter().map(|it| it.parcel.len()).sum();
            let has_room = self.batch.len() < BATCH_PARCELS && bytes < BATCH_BYTES;
            tokio::select! {
                biased;
                Some(parcel) = outgoing.recv(), if has_room => self.add(parcel),
                () = sleep_until(self.next_push), if self.has_changes() => return,
                () = sleep_until(next_poll) => return,
            }
        }
    }

    async fn exchange(&mut self) -> Result<(), Trouble> {
        self.privacy.verify().await?;
        self.checkout.update().await?;
        if self.has_changes() && self.next_push <= Instant::now() {
            self.push().await?;
        }
        let mut inbox = self.spool.inbox().await?;
        inbox.retain(|file| !self.spent.contains(file));
        self.spent.extend(self.spool.offer(inbox).await?);
        self.spent.extend(self.spool.abandoned().await?);
        Ok(())
    }

    /// No two hosts write one path, so after another's push the changes are simply made again.
    /// To lose that race every time is no failure: they wait for the next turn.
    async fn push(&mut self) -> Result<(), Trouble> {
        for _ in 0..PUSH_TRIES {
            let began = Instant::now();
            self.checkout.begin_changes();
            self.spool
                .remove(self.spent.iter().cloned().collect())
                .await?;
            for waiting in &mut self.batch {
                waiting.outcome = self.spool.put(waiting.to, waiting.parcel.clone()).await;
            }
            let pushed = self.checkout.push().await;
            // The repository's allowance is shared among the hosts that are using it. Where it
            // has none, a host that pushed again at once would win every race.
            let turn = self.privacy.push_gap().max(began.elapsed());
            self.next_push = Instant::now() + turn * self.checkout.writers();
            let Err(trouble) = pushed else {
                self.spent.clear();
                self.answer(Ok(()));
                break;
            };
            let was_overtaken = self.checkout.update().await?;
            if !was_overtaken {
                return Err(trouble);
            }
        }
        Ok(())
    }
}
