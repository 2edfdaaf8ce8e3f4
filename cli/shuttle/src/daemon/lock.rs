//! One daemon to a data directory.
//!
//! The lock's file has a line each for the holder's pid and machine, then `ready` once it serves.

use std::io::{ErrorKind, Write};
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use config::Paths;
use fiber::fs::FileLock;
use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

/// Outlasts another command's glance at the lock, and a new holder's writing of its pid.
const GLANCE: Duration = Duration::from_millis(100);
const STOP_TIMEOUT: Duration = Duration::from_secs(5);

/// While this lives, this process is the data directory's daemon.
pub(crate) struct DaemonLock(FileLock);

impl DaemonLock {
    pub(crate) fn acquire(paths: &Paths) -> Result<Self> {
        let dir = paths.data_dir.display();
        paths
            .create_data_dir()
            .with_context(|| format!("cannot use {dir} as the data directory"))?;
        let Some(lock) = try_lock(paths, GLANCE)? else {
            let Holder { pid, node, .. } = Holder::read(paths)?;
            bail!(
                "a daemon is already running on {dir} (pid {pid} on {node}); `shuttle daemon stop` ends it"
            );
        };
        let holder = format!("{}\n{}\n", Pid::this(), config::node_name());
        let written = lock
            .file()
            .set_len(0)
            .and_then(|()| lock.file().write_all(holder.as_bytes()));
        written.with_context(|| format!("cannot write {}", paths.daemon_lock.display()))?;
        Ok(Self(lock))
    }

    pub(crate) fn mark_ready(&self) -> Result<()> {
        Ok(self.0.file().write_all(b"ready\n")?)
    }
}

pub(crate) struct Holder {
    pub(crate) pid: i32,
    /// Machines that share a home share the lock.
    node: String,
    pub(crate) is_ready: bool,
}

impl Holder {
    /// The daemon that holds the data directory, if one does.
    pub(crate) fn current(paths: &Paths) -> Result<Option<Self>> {
        if !paths.daemon_lock.exists() || try_lock(paths, GLANCE)?.is_some() {
            return Ok(None);
        }
        Self::read(paths).map(Some)
    }

    /// The last daemon to take the lock, which may have ended since.
    pub(crate) fn read(paths: &Paths) -> Result<Self> {
        let text = std::fs::read_to_string(&paths.daemon_lock)?;
        let mut lines = text.lines();
        // To `kill`, a pid of 0 or less means whole groups of processes.
        let pid = lines
            .next()
            .and_then(|pid| pid.parse().ok())
            .filter(|pid| *pid > 0);
        let (pid, node) = pid.zip(lines.next()).with_context(|| {
            format!(
                "{} is locked, and does not say by whom; try again",
                paths.daemon_lock.display()
            )
        })?;
        Ok(Self {
            pid,
            node: node.to_owned(),
            is_ready: lines.next() == Some("ready"),
        })
    }

    /// Refuses a daemon on another machine, whose pid and address mean nothing here.
    pub(crate) fn require_local(&self) -> Result<()> {
        // A laptop's name changes with its network, so another name alone proves nothing.
        let runs_here = || {
            let mut ps = std::process::Command::new("ps");
            let listed = ps
                .args(["-o", "args=", "-p", &self.pid.to_string()])
                .output();
            listed.is_ok_and(|ps| {
                String::from_utf8_lossy(&ps.stdout).contains("shuttle daemon start")
            })
        };
        if self.node != config::node_name() && !runs_here() {
            bail!(
                "the daemon runs on {}, which shares this data directory; run the command there",
                self.node
            );
        }
        Ok(())
    }
}

/// Ends the daemon, by force if it must, and returns its pid. Its workers run on.
pub(crate) fn stop(paths: &Paths) -> Result<Option<i32>> {
    let holder = Holder::current(paths)?;
    holder.iter().try_for_each(Holder::require_local)?;
    // This also ends a keeper that is between restarts. A full disk must not keep the daemon running.
    let _ = dispatch::mark_stopped(paths);
    let Some(Holder { pid, .. }) = holder else {
        return Ok(None);
    };
    for signal in [Signal::SIGTERM, Signal::SIGKILL] {
        match kill(Pid::from_raw(pid), signal) {
            Ok(()) | Err(Errno::ESRCH) => {}
            Err(error) => bail!("cannot stop the daemon (pid {pid}): {}", error.desc()),
        }
        // A service manager may have started the next one already.
        if try_lock(paths, STOP_TIMEOUT)?.is_some() || Holder::read(paths)?.pid != pid {
            return Ok(Some(pid));
        }
    }
    bail!("the daemon (pid {pid}) outlived SIGKILL; it may be waiting on a disk or a network mount")
}

fn try_lock(paths: &Paths, timeout: Duration) -> Result<Option<FileLock>> {
    match FileLock::acquire_with_mode(&paths.daemon_lock, timeout, 0o600) {
        Ok(lock) => Ok(Some(lock)),
        Err(error) if error.kind() == ErrorKind::TimedOut => Ok(None),
        Err(error) => bail!("cannot lock {}: {error}", paths.daemon_lock.display()),
    }
}
