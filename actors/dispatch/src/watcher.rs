//! The actor that watches one worker. It reports its state, and wakes the dispatcher at its exit.

use std::convert::Infallible;
use std::time::Duration;

use lifecycle::{Liveness, Process};
use runtime::{Child, Failure, Restart, Tasks};

use crate::state::follow;
use crate::{Control, LiveWorker, Site};

/// How often to look for an exit where the system cannot report one.
const EXIT_POLL: Duration = Duration::from_millis(250);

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
    tasks.spawn(follow(control.clone(), worker, tasks.clone()));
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
