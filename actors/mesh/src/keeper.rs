//! The actor that owns the ledger. Whatever is waiting goes into one commit, and is answered after it.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use runtime::Child;
use tokio::sync::{Mutex, mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use crate::files::sync_dir;
use crate::{Code, Error, Ledger, Mesh, Result};

const BATCH_LIMIT: usize = 256;
const SWEEP_RETRY: SignedDuration = SignedDuration::from_secs(30);
/// A timer stands still while the machine sleeps, so a long one is checked against the clock.
const LONGEST_SLEEP: SignedDuration = SignedDuration::from_mins(5);

/// Does its work, and returns how to answer once the commit's outcome is known.
type Job = Box<dyn FnOnce(Result<&mut Ledger>, Timestamp) -> Answer + Send>;
type Answer = Box<dyn FnOnce(&Result<()>)>;

pub(crate) struct Keeper {
    pub(crate) path: PathBuf,
    jobs: mpsc::UnboundedSender<Job>,
    queue: Arc<Mutex<mpsc::UnboundedReceiver<Job>>>,
}

impl Keeper {
    pub(crate) fn new(path: PathBuf) -> Self {
        let (jobs, queue) = mpsc::unbounded_channel();
        Self {
            path,
            jobs,
            queue: Arc::new(Mutex::new(queue)),
        }
    }
}

impl Mesh {
    /// Runs `work` on the ledger, all or nothing, and completes after the commit. It is queued at
    /// once, in the order of the calls, and is done even if the future is dropped.
    pub fn write<T, F>(&self, work: F) -> impl Future<Output = Result<T>> + Send + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&mut Ledger, Timestamp) -> Result<T> + Send + 'static,
    {
        let (reply, answer) = oneshot::channel();
        let job: Job = Box::new(|ledger, now| {
            let done = ledger.and_then(|ledger| ledger.atomically(|ledger| work(ledger, now)));
            Box::new(|commit| {
                reply.send(commit.clone().and(done)).ok();
            })
        });
        self.0.keeper.jobs.send(job).ok();
        async {
            let stopped =
                |_| Code::Unavailable.because("the ledger stopped before it answered; try again");
            answer.await.map_err(stopped)?
        }
    }

    /// Reads the ledger. Where there is none yet, the answer is the default, and none is made.
    pub async fn read<T: Default + Send + 'static>(
        &self,
        look: impl FnOnce(&Ledger) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if !self.has_ledger() {
            return Ok(T::default());
        }
        self.write(|ledger, _| look(ledger)).await
    }

    pub(crate) fn keeper(&self) -> Child {
        let mesh = self.clone();
        Child::task("ledger", move |tasks| {
            let mesh = mesh.clone();
            async move {
                let mut queue = mesh.0.keeper.queue.clone().lock_owned().await;
                let mut jobs = Vec::new();
                if !mesh.has_ledger() {
                    queue.recv_many(&mut jobs, BATCH_LIMIT).await;
                }
                let stop = CancellationToken::new();
                let _stop_with_this_future = stop.clone().drop_guard();
                tasks
                    .blocking(move || mesh.keep(&mut queue, jobs, &stop))
                    .await;
                Ok(())
            }
        })
    }

    fn keep(
        &self,
        queue: &mut mpsc::UnboundedReceiver<Job>,
        mut jobs: Vec<Job>,
        stop: &CancellationToken,
    ) {
        let runtime = tokio::runtime::Handle::current();
        let mut ledger = self.open_ledger();
        loop {
            match &mut ledger {
                Ok(ledger) => {
                    self.follow_limits(ledger);
                    while !jobs.is_empty() {
                        self.commit(ledger, &mut jobs);
                    }
                    self.sweep_if_due(ledger);
                    if ledger.is_poll_due(Timestamp::now()) {
                        self.commit(ledger, &mut jobs);
                    }
                }
                Err(error) => refuse(jobs.drain(..), error),
            }
            let times = |ledger: &Ledger| [ledger.next_sweep(), ledger.next_poll()];
            let due = ledger.iter().flat_map(times).flatten().min();
            let wait = due.map_or(LONGEST_SLEEP, |due| Timestamp::now().duration_until(due));
            let wait = wait
                .clamp(SignedDuration::ZERO, LONGEST_SLEEP)
                .unsigned_abs();
            runtime.block_on(async {
                tokio::select! {
                    biased;
                    () = stop.cancelled() => {}
                    _ = queue.recv_many(&mut jobs, BATCH_LIMIT) => {}
                    () = tokio::time::sleep(wait), if due.is_some() => {}
                }
            });
            if stop.is_cancelled() {
                return;
            }
            ledger = ledger.or_else(|_| self.open_ledger());
        }
    }

    fn open_ledger(&self) -> Result<Ledger> {
        let open = || {
            let path = &self.0.keeper.path;
            let dir = path.parent().unwrap_or(path);
            std::fs::create_dir_all(dir)?;
            let mut ledger = Ledger::open(path, self.host())?;
            dir.ancestors().take(2).try_for_each(sync_dir)?;
            self.record_roster(&mut ledger)?;
            self.attach_hosts(&mut ledger)?;
            Ok(ledger)
        };
        open().inspect_err(|error| tracing::error!("{error}"))
    }

    fn follow_limits(&self, ledger: &mut Ledger) {
        let limits = self.config().limits;
        if std::mem::replace(&mut ledger.limits, limits) != limits {
            ledger.sweep_by(Some(Timestamp::MIN));
        }
    }

    /// Leaves in `jobs` those that it did not come to, because a failure ended the transaction.
    fn commit(&self, ledger: &mut Ledger, jobs: &mut Vec<Job>) {
        let mut rest = std::mem::take(jobs).into_iter();
        let mut answers = Vec::new();
        let outcome = ledger.atomically(|ledger| {
            for job in rest.by_ref() {
                answers.push(job(Ok(ledger), Timestamp::now()));
                if !ledger.is_in_transaction() {
                    return Err(Code::DiskFull.because("the disk is full or failing, so nothing was stored; free some space and try again"));
                }
            }
            // In the same commit, so that a message to another host costs no second one.
            let now = Timestamp::now();
            if ledger.is_poll_due(now)
                && let Err(error) = ledger.atomically(|ledger| ledger.poll_outbox(now))
            {
                tracing::warn!("{error}");
                ledger.postpone_poll(now + SWEEP_RETRY);
            }
            Ok(())
        });
        if outcome.is_err() {
            ledger.postpone_poll(Timestamp::now() + SWEEP_RETRY);
        }
        match &outcome {
            Err(error) if answers.is_empty() => refuse(rest, error),
            _ => jobs.extend(rest),
        }
        self.announce_hosts(ledger);
        self.announce(ledger.take_events());
        answers.into_iter().for_each(|answer| answer(&outcome));
    }

    fn sweep_if_due(&self, ledger: &mut Ledger) {
        let now = Timestamp::now();
        if ledger.next_sweep().is_none_or(|due| due > now) {
            return;
        }
        if let Err(error) = ledger.atomically(|ledger| ledger.sweep(now)) {
            tracing::warn!("{error}");
            ledger.postpone_sweep(now + SWEEP_RETRY);
        }
        self.announce(ledger.take_events());
        self.files()
            .collect(|id| ledger.needs_files(id).unwrap_or(true));
    }
}

fn refuse(jobs: impl Iterator<Item = Job>, error: &Error) {
    jobs.for_each(|job| job(Err(error.clone()), Timestamp::now())(&Ok(())));
}
