//! Looking at a user's directory, which may be on a mount that has stopped answering.
//!
//! A call that waits on one cannot be ended. So it is left on a thread, one for each directory.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, mpsc};
use std::thread::{Builder, JoinHandle};
use std::time::Duration;

use runtime::lock;

const PATIENCE: Duration = Duration::from_secs(5);

/// The looks that were given up on.
static STUCK: Mutex<Vec<(PathBuf, JoinHandle<()>)>> = Mutex::new(Vec::new());

/// What `look` finds, or `None` if `dir` does not answer. That is said at once, until it has answered.
pub fn unless_silent<T: Send + 'static>(
    dir: &Path,
    look: impl FnOnce(&Path) -> T + Send + 'static,
) -> Option<T> {
    {
        let mut stuck = lock(&STUCK);
        stuck.retain(|(_, thread)| !thread.is_finished());
        if stuck.iter().any(|(silent, _)| silent == dir) {
            return None;
        }
    }
    let (own, (answer, answered)) = (dir.to_owned(), mpsc::channel());
    let thread = Builder::new().spawn(move || drop(answer.send(look(&own))));
    let failed = |cause: &_| tracing::warn!("no thread to look at {}: {cause}", dir.display());
    let thread = thread.inspect_err(failed).ok()?;
    let found = answered.recv_timeout(PATIENCE).ok();
    if found.is_none() {
        tracing::warn!("{} does not answer", dir.display());
        lock(&STUCK).push((dir.to_owned(), thread));
    }
    found
}
