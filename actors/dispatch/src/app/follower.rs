//! The daemon's client: an actor for each app worker, which listens to its thread and reports.
//!
//! It keeps the thread loaded, reconnects for as long as the run lasts, and answers nothing.

use std::collections::HashMap;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use harness::Harness;
use lifecycle::{Activity, Key, Liveness, Phase, Reset, Run, Thread};
use runtime::{Backoff, Child, Failure, Restart, Supervisor};

use super::requests::output_of;
use super::{AppError, Turn};
use crate::tally::Counter;
use crate::{Control, LiveWorker, Overview, Site};

const RECONNECT: Backoff = Backoff {
    first: Duration::from_millis(50),
    max: Duration::from_secs(2),
    reset_after: Duration::MAX,
};
/// A new thread cannot be joined until the server has written it down.
const GONE_AFTER_TRIES: u32 = 5;

/// What the followers last saw of their threads, by the run's token.
#[derive(Clone, Default)]
pub(crate) struct Sightings(Arc<Mutex<HashMap<String, Liveness>>>);

impl Sightings {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, Liveness>> {
        runtime::lock(&self.0)
    }
}

impl Site {
    /// A thread is dead only on its server's word. Silence is unknown.
    pub(crate) fn thread_liveness(&self, key: &Key, run: &Run, thread: &Thread) -> Liveness {
        if self.run_dir(key, run).is_lost() {
            return Liveness::Dead;
        }
        if run.node.name != self.node.name {
            return Self::started_elsewhere(run);
        }
        let seen = self.sightings.lock().get(&run.token).cloned();
        seen.unwrap_or_else(|| {
            let connected = thread.socket.canonicalize().and_then(UnixStream::connect);
            match connected.map_err(AppError::absent(&thread.socket)) {
                Err(error) if run.thread_id().is_some() => Liveness::Unknown(error.to_string()),
                _ => Liveness::Alive,
            }
        })
    }
}

/// The supervisor of the followers. With no app worker it has no child, connection or timer.
pub(crate) fn followers(control: &Control) -> Supervisor {
    let node = control.site().node.name;
    let threads = move |overview: &Arc<Overview>| {
        let runs = overview.workers.values().map(|worker| &worker.run);
        runs.filter(|run| run.node.name == node)
            .filter_map(|run| Some((run.thread_id()?.to_owned(), run.token.clone())))
            .collect()
    };
    let (overviews, control) = (control.subscribe(), control.clone());
    let child = move |(thread_id, token): &(String, String)| {
        let (control, token) = (control.clone(), token.clone());
        Child::task(thread_id, move |_| follow(control.clone(), token.clone()))
            .restart(Restart::Transient)
    };
    Supervisor::dynamic_from("app-server", overviews, threads, child).never_escalate()
}

async fn follow(control: Control, token: String) -> Result<(), Failure> {
    let is_ours = |worker: &&Arc<LiveWorker>| worker.run.token == token;
    let Some(worker) = control.overview().workers.values().find(is_ours).cloned() else {
        return Ok(());
    };
    let mut follower = Follower {
        site: control.site(),
        control,
        worker,
        counter: Counter::default(),
        failures: 0,
    };
    let mut times_gone = 0;
    let last_words = loop {
        match follower.listen().await {
            Ok(output) => break output,
            Err(error @ AppError::Gone(_)) if times_gone == GONE_AFTER_TRIES => {
                break error.to_string();
            }
            Err(AppError::Gone(_)) => times_gone += 1,
            Err(error) => {
                times_gone = 0;
                follower.report(Liveness::Unknown(error.to_string()), Activity::default());
            }
        }
        tokio::time::sleep(RECONNECT.delay(follower.failures)).await;
        follower.failures = follower.failures.saturating_add(1);
    };
    let LiveWorker { key, run, .. } = &*follower.worker;
    follower.site.run_dir(key, run).mark_lost(&last_words)?;
    follower.control.wake();
    Ok(())
}

struct Follower {
    control: Control,
    site: Site,
    worker: Arc<LiveWorker>,
    counter: Counter,
    /// Connections that have failed in a row.
    failures: u32,
}

impl Follower {
    /// Reports until the connection fails. Returns the thread's output if its turn was cut off,
    /// which ends the run as a crash does in tmux.
    async fn listen(&mut self) -> Result<String, AppError> {
        let LiveWorker { key, run, .. } = &*self.worker;
        let mut thread = self.site.join(key, run).await?;
        if thread.last_turn().is_some_and(Turn::was_cut_off) {
            // For a moment after a resume, the last turn may be the one that ended the run before.
            let is_ours = |turn: Turn| turn.was_cut_off() && turn.is_of(run);
            if thread.was_unloaded || thread.history(1).await?.pop().is_some_and(is_ours) {
                return output_of(&mut thread).await;
            }
        }
        self.failures = 0;
        let mut may_have_used_tokens = true;
        loop {
            let activity = self.with_reset(thread.activity()).await;
            self.report(Liveness::Alive, activity);
            if may_have_used_tokens {
                self.count_tokens().await;
            }
            // Its transcript may lag the event that tells of the use, so later ones count too.
            may_have_used_tokens = matches!(
                thread.next_event().await?.method.as_str(),
                "thread/tokenUsage/updated" | "item/started" | "item/completed" | "turn/completed"
            );
        }
    }

    /// The reset of a limit is in the thread's transcript, as it is for a worker in tmux.
    async fn with_reset(&self, activity: Activity) -> Activity {
        if activity.phase != Phase::Limited || activity.reset != Reset::Unknown {
            return activity;
        }
        let (site, worker) = (self.site.clone(), self.worker.clone());
        let read = move || Harness::Codex.last_reset(&site.paths, worker.run.thread_id()?);
        let reset = tokio::task::spawn_blocking(read).await.ok().flatten();
        Activity {
            reset: reset.unwrap_or_default(),
            ..activity
        }
    }

    async fn count_tokens(&mut self) {
        let (control, worker) = (self.control.clone(), self.worker.clone());
        let mut counter = std::mem::take(&mut self.counter);
        let count = move || {
            counter.count(&control, &worker.key, &worker.run);
            counter
        };
        self.counter = tokio::task::spawn_blocking(count).await.unwrap_or_default();
    }

    fn report(&self, liveness: Liveness, activity: Activity) {
        let token = &self.worker.run.token;
        let earlier = self
            .site
            .sightings
            .lock()
            .insert(token.clone(), liveness.clone());
        self.control.report(token, activity);
        if earlier != Some(liveness) {
            self.control.wake();
        }
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        self.site.sightings.lock().remove(&self.worker.run.token);
    }
}
