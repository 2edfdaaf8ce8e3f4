//! A process, told from any later holder of its pid.

use std::time::Duration;

use nix::sys::signal::kill;
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

use crate::process::Processes;

/// How often to look for an exit where the system cannot report one.
const EXIT_POLL: Duration = Duration::from_millis(250);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ProcessId {
    pub pid: i32,
    /// The system's own word for when it started.
    pub started: String,
}

impl From<&lifecycle::Process> for ProcessId {
    fn from(process: &lifecycle::Process) -> Self {
        Self {
            pid: process.pid,
            started: process.started.clone(),
        }
    }
}

impl ProcessId {
    /// Whichever process has this pid now.
    pub fn of(pid: i32) -> Option<Self> {
        Self::lineage(pid, 0).pop()
    }

    /// The process and up to `parents` of its ancestors, nearest first.
    pub fn lineage(mut pid: i32, parents: usize) -> Vec<Self> {
        let (processes, mut lineage) = (Processes::of_this_system(), Vec::new());
        while pid > 0
            && lineage.len() <= parents
            && let Ok(Some(running)) = processes.find(pid)
        {
            lineage.push(Self {
                pid,
                started: running.started,
            });
            pid = running.parent;
        }
        lineage
    }

    /// Whether it is known to be gone. One that cannot be looked up is not.
    pub fn is_dead(&self) -> bool {
        let started = Processes::of_this_system().started(self.pid);
        started.is_ok_and(|started| started.as_ref() != Some(&self.started))
    }

    /// Completes once the process is gone.
    pub async fn exit(&self) {
        loop {
            // One that could not be opened, for want of descriptors, is tried for again.
            #[cfg(target_os = "linux")]
            if let Some(pidfd) = open_pidfd(self.pid)
                // Checked after opening, so that the descriptor is known to be for the recorded process.
                && self.is_alive()
            {
                pidfd.readable().await.ok();
            }
            if !self.may_exist() {
                return;
            }
            tokio::time::sleep(EXIT_POLL).await;
        }
    }

    #[cfg(target_os = "linux")]
    fn is_alive(&self) -> bool {
        Self::of(self.pid).as_ref() == Some(self)
    }

    /// Cheap enough to ask often.
    fn may_exist(&self) -> bool {
        match Processes::of_this_system() {
            Processes::Procfs => !self.is_dead(),
            Processes::Ps => kill(Pid::from_raw(self.pid), None).is_ok(),
        }
    }
}

#[cfg(target_os = "linux")]
fn open_pidfd(pid: i32) -> Option<tokio::net::unix::pipe::Receiver> {
    use rustix::process::{Pid, PidfdFlags, pidfd_open};
    let pidfd = pidfd_open(Pid::from_raw(pid)?, PidfdFlags::empty()).ok()?;
    // It is never read. This is tokio's safe way to wait for a descriptor to become readable.
    tokio::net::unix::pipe::Receiver::from_owned_fd_unchecked(pidfd).ok()
}
