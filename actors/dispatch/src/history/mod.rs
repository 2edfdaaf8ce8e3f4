//! What has happened on this host: the ledgers of events, commits, sessions and runs.
//!
//! Hooks, verbs and the daemon all append to the same files, and none needs another to be running.
//! Queries read the files each time, newest line first or through an index, and keep nothing in memory.

mod activity;
mod commits;
mod events;
mod ledger;
mod meters;
mod names;
mod review;
mod runs;
mod sent_files;
mod transcripts;

use std::path::Path;
use std::sync::Arc;

use config::{Env, Paths};

pub use activity::{Bucket, Wait};
pub use commits::CommitRow;
pub use harness::Dialogue;
pub use ledger::Window;
pub use runs::{RunRow, SessionRow};
pub use sent_files::SentFile;
pub use transcripts::{Availability, Link, Receipt, measure};

use self::ledger::Ledger;
use crate::Site;

const MIB: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub struct History {
    env: Arc<Env>,
    pub(crate) paths: Arc<Paths>,
}

impl Site {
    pub fn history(&self) -> &History {
        &self.records.history
    }
}

impl History {
    /// It reads no settings, so that a hook costs next to nothing.
    pub fn new(env: Env) -> Self {
        Self {
            paths: Arc::new(env.paths()),
            env: Arc::new(env),
        }
    }

    pub fn host(&self) -> String {
        config::host_id(&self.env).unwrap_or_else(|_| config::short_host_name())
    }

    fn event_ledger(&self) -> Ledger {
        let limit = self
            .env
            .get("SHUTTLE_EVENTS_MAX_BYTES")
            .and_then(|bytes| bytes.parse().ok());
        let limit = limit.filter(|limit| *limit > 0).unwrap_or(64 * MIB);
        self.ledger("events", &self.paths.events, "timestamp", limit)
    }

    fn commit_ledger(&self) -> Ledger {
        self.ledger("commits", &self.paths.commits, "at", 16 * MIB)
    }

    fn session_ledger(&self) -> Ledger {
        self.ledger("sessions", &self.paths.sessions, "at", 8 * MIB)
    }

    /// Never rotated, as it is the account of what was spent.
    fn run_ledger(&self) -> Ledger {
        let path = self.paths.data_dir.join("runs.jsonl");
        (self.ledger("runs", &path, "ended_at", u64::MAX)).in_format(runs::RUN_ROW)
    }

    fn ledger(&self, name: &str, path: &Path, time_key: &'static str, limit: u64) -> Ledger {
        let index = self.paths.data_dir.join("cache").join(name);
        Ledger::new(path, index, time_key, limit)
    }
}

/// What stands where the name of a worker's tmux session has its task's key.
fn key_in(tmux_session: &str) -> Option<&str> {
    let stem = tmux_session.strip_suffix(lifecycle::SESSION_SUFFIX)?;
    Some(stem.rsplit_once('-')?.1)
}
