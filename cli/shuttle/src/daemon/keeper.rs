//! Keeping the daemon up on a host with no service manager.

use std::io::ErrorKind;
use std::time::{Duration, Instant};

use anyhow::Result;
use config::{Env, Paths};
use fiber::fs::FileLock;
use nix::sys::wait::{WaitPidFlag, waitpid};
use runtime::Backoff;

use super::background;
use super::lock::Holder;

const WATCH: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(500);
const BACKOFF: Backoff = Backoff {
    first: Duration::from_secs(2),
    max: Duration::from_secs(300),
    reset_after: Duration::from_secs(60),
};

/// Starts the daemon again whenever it ends, until it is stopped on purpose.
pub(crate) fn run(env: &Env) -> Result<()> {
    let paths = env.paths();
    let _alone =
        match FileLock::acquire_with_mode(&paths.data_dir.join("keeper.lock"), WATCH * 2, 0o600) {
            Err(error) if error.kind() == ErrorKind::TimedOut => return Ok(()),
            lock => lock?,
        };
    let mut failures = 0;
    loop {
        let began = Instant::now();
        await_end(&paths);
        failures = if began.elapsed() < BACKOFF.reset_after {
            failures + 1
        } else {
            1
        };
        let retry_at = Instant::now() + BACKOFF.delay(failures);
        while Instant::now() < retry_at {
            if paths.stop_marker.exists() || !paths.data_dir.exists() {
                return Ok(());
            }
            std::thread::sleep(POLL);
        }
        // Its own words for a failure are already in the log.
        background::ensure_running(env).ok();
    }
}

fn await_end(paths: &Paths) {
    while matches!(Holder::current(paths), Ok(Some(_))) {
        std::thread::sleep(WATCH);
    }
    // One that was started here lingers as a zombie until it is waited for.
    waitpid(None, Some(WaitPidFlag::WNOHANG)).ok();
}
