//! The daemon, as a child of the test.

use std::fs::File;
use std::process::{Child, ExitStatus};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::{Sandbox, wait_for, wait_until};

/// A running `shuttle daemon start`. Dropping it kills it, and leaves its workers alone.
#[must_use = "dropping the daemon kills it"]
pub struct Daemon {
    child: Child,
}

impl Sandbox {
    /// Starts the daemon and waits until it has read its stores. A first start holds what is
    /// already armed until `shuttle daemon release`.
    #[track_caller]
    pub fn start_daemon(&self) -> Daemon {
        let mut daemon = self.spawn_daemon();
        wait_until("the daemon is ready", || {
            let exit = daemon.child.try_wait().expect("poll the daemon");
            assert_eq!(exit, None, "the daemon ended while starting");
            let holder = self.read(self.paths().daemon_lock);
            holder.starts_with(&format!("{}\n", daemon.pid())) && holder.ends_with("\nready\n")
        });
        daemon
    }

    /// Whether a daemon answers. It asks through the CLI, which reaches a Unix socket too.
    pub fn daemon_is_ready(&self) -> bool {
        let reply = serde_json::from_str(&self.shuttle(["version", "--json"]).stdout);
        reply.is_ok_and(|version: serde_json::Value| version["ready"] == true)
    }

    /// Starts the daemon without waiting. Its output goes to `paths().log`.
    pub fn spawn_daemon(&self) -> Daemon {
        let paths = self.paths();
        paths.create_data_dir().expect("create the data directory");
        let log = || {
            std::fs::create_dir_all(paths.log.parent()?).ok()?;
            File::options()
                .create(true)
                .append(true)
                .open(&paths.log)
                .ok()
        };
        let log = || log().expect("open the log");
        let mut command = self.command("shuttle");
        command
            .args(["daemon", "start"])
            .stdout(log())
            .stderr(log());
        Daemon {
            child: command.spawn().expect("start the daemon"),
        }
    }
}

impl Daemon {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.pid().cast_signed()), signal).expect("signal the daemon");
    }

    /// It can open none whose number is `most` or more. Linux only.
    pub fn limit_descriptors(&self, most: u32) {
        let limit = [format!("--pid={}", self.pid()), format!("--nofile={most}:")];
        crate::Run::of(std::process::Command::new("prlimit").args(limit)).ok();
    }

    /// SIGKILL.
    pub fn kill(self) {
        drop(self);
    }

    /// SIGTERM, and waits for the exit.
    pub fn terminate(self) -> ExitStatus {
        self.signal(Signal::SIGTERM);
        self.wait()
    }

    #[track_caller]
    pub fn wait(mut self) -> ExitStatus {
        wait_for("the daemon exits", || {
            self.child.try_wait().expect("poll the daemon")
        })
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
