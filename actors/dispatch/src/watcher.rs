//! The actor that watches one worker. It only wakes the dispatcher, which looks for itself.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use harness::{Harness, Started};
use lifecycle::{Edit, Liveness, Process};
use runtime::{Child, Failure, Restart, Tasks};
use stores::LockedTask;

use crate::launch::id_seen_from;
use crate::site::location_of;
use crate::{Control, Error, LiveWorker, Site};

/// How often to look for an exit where the system cannot report one.
const EXIT_POLL: Duration = Duration::from_millis(250);
/// A harness that has not begun a session in this time is at a dialog, and is looked at less often.
const EAGER_FOR: Duration = Duration::from_secs(120);

/// Which run a watcher is for.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Watched {
    session: String,
    token: String,
}

impl Watched {
    pub(crate) fn of(worker: &LiveWorker) -> Self {
        Self {
            session: worker.run.place_name().to_owned(),
            token: worker.run.token.clone(),
        }
    }

    pub(crate) fn child(&self, control: &Control) -> Child {
        let (control, token) = (control.clone(), self.token.clone());
        Child::task(&self.session, move |tasks| {
            watch(control.clone(), token.clone(), tasks)
        })
        .restart(Restart::Transient)
    }
}

async fn watch(control: Control, token: String, tasks: Tasks<Infallible>) -> Result<(), Failure> {
    let worker = control
        .overview()
        .workers
        .values()
        .find(|worker| worker.run.token == token)
        .cloned();
    let Some((worker, process)) =
        worker.and_then(|worker| Some((worker.clone(), worker.run.process()?.clone())))
    else {
        return Ok(());
    };
    let site = control.site();
    let harness = Harness::from_name(&worker.run.harness);
    if worker.run.session_uuid.is_none() && harness.learns_session_id() {
        tasks.spawn(learn_session(site.clone(), worker, harness, tasks.clone()));
    }
    exit_of(&site, &process).await;
    control.wake();
    Ok(())
}

async fn exit_of(site: &Site, process: &Process) {
    #[cfg(target_os = "linux")]
    if let Some(pidfd) = open_pidfd(process.pid) {
        // Checked after opening, so that the descriptor is known to be for the recorded process.
        if site.processes.liveness(process) != Liveness::Dead {
            pidfd.readable().await.ok();
        }
    }
    while site.processes.exists(process) {
        tokio::time::sleep(EXIT_POLL).await;
    }
}

#[cfg(target_os = "linux")]
fn open_pidfd(pid: i32) -> Option<tokio::net::unix::pipe::Receiver> {
    use rustix::process::{Pid, PidfdFlags, pidfd_open};
    let pidfd = pidfd_open(Pid::from_raw(pid)?, PidfdFlags::empty()).ok()?;
    // It is never read. This is tokio's safe way to wait for a descriptor to become readable.
    tokio::net::unix::pipe::Receiver::from_owned_fd_unchecked(pidfd).ok()
}

/// Waits for a harness that picks its own session id to reveal it, and records it.
async fn learn_session(
    site: Site,
    worker: std::sync::Arc<LiveWorker>,
    harness: Harness,
    tasks: Tasks<Infallible>,
) {
    let began = Instant::now();
    loop {
        tokio::time::sleep(if began.elapsed() < EAGER_FOR {
            Duration::from_millis(250)
        } else {
            Duration::from_secs(10)
        })
        .await;
        let (site, worker) = (site.clone(), worker.clone());
        match tasks
            .blocking(move || site.look_for_session(&worker, harness))
            .await
        {
            Ok(true) => return,
            Ok(false) => {}
            Err(error) => tracing::warn!("cannot record a worker's session: {error}"),
        }
    }
}

impl Site {
    fn look_for_session(&self, worker: &LiveWorker, harness: Harness) -> Result<bool, Error> {
        let run = &worker.run;
        let fiber_id = id_seen_from(&run.cwd, &run.path).unwrap_or_else(|| run.fiber_id.clone());
        let prompt_path = self.run_dir(&worker.key, run).prompt();
        let started = Started {
            cwd: &run.cwd,
            at: run.dispatched_at,
            fiber_id: &fiber_id,
            prompt_path: &prompt_path,
        };
        let Some(session) = harness.learn_session_id(&self.paths, &started) else {
            return Ok(false);
        };
        let mut locked = self.records.lock(&worker.key)?;
        if let Some(run) = locked
            .record
            .run
            .as_mut()
            .filter(|current| current.token == run.token)
        {
            let fiber = LockedTask::open(&location_of(run))?;
            if fiber.task().markers().dispatched_at == Some(run.dispatched_at) {
                fiber.commit(&[Edit::session(&session)])?;
            }
            run.session_uuid = Some(session);
        }
        locked.save().map(|()| true)
    }
}
