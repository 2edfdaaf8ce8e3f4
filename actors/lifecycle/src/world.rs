//! Everything that [`plan`](crate::plan) may know.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use config::{Limits, Registry};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{Claims, Key, Metered, Quarantine, Record, Refusal, Task};

#[derive(Clone, Debug)]
pub struct World {
    pub host: String,
    pub limits: Limits,
    /// For the hours and the daily budget.
    pub zone: TimeZone,
    /// What a leading `~` stands for.
    pub home: PathBuf,
    pub agents: Arc<Registry>,
    pub tasks: Vec<Arc<Task>>,
    /// Fibers that are not on the board, and that a task may be waiting for.
    pub notes: Vec<Arc<Task>>,
    /// The files of each uid that is in more than one.
    pub duplicates: HashMap<Key, Vec<PathBuf>>,
    /// Stores whose repository is in the middle of something, and of what.
    pub busy_stores: HashMap<Arc<Path>, String>,
    /// Those that do not answer, as on a dead mount.
    pub silent_stores: HashSet<Arc<Path>>,
    pub records: HashMap<Key, Arc<Record>>,
    /// Records that cannot be read, and why. Such a task may have a worker.
    pub damaged_records: HashMap<Key, String>,
    /// What is seen of each recorded run. One that is missing here is unknown.
    pub workers: HashMap<Key, Worker>,
    /// The tokens of each recorded run.
    pub tokens: HashMap<Key, Metered>,
    /// Live tmux sessions with a worker's name that no record accounts for.
    pub stray_sessions: Vec<String>,
    /// Launches that were refused, whose fiber and settings have not changed since.
    pub refused: HashMap<Key, Refused>,
    pub quarantine: Option<Quarantine>,
    pub claims: Arc<Claims>,
    /// Tasks with a step under way, and whether that step may start a worker.
    pub in_progress: HashMap<Key, bool>,
    /// Tasks whose last step failed, and that get no other for the moment.
    pub cooling_off: HashSet<Key>,
}

impl World {
    pub fn new(host: String, max_workers: usize, agents: Arc<Registry>) -> Self {
        Self {
            host,
            limits: Limits {
                max_workers,
                ..Limits::default()
            },
            zone: TimeZone::UTC,
            home: PathBuf::new(),
            agents,
            tasks: Vec::new(),
            notes: Vec::new(),
            duplicates: HashMap::new(),
            busy_stores: HashMap::new(),
            silent_stores: HashSet::new(),
            records: HashMap::new(),
            damaged_records: HashMap::new(),
            workers: HashMap::new(),
            tokens: HashMap::new(),
            stray_sessions: Vec::new(),
            refused: HashMap::new(),
            quarantine: None,
            claims: Arc::default(),
            in_progress: HashMap::new(),
            cooling_off: HashSet::new(),
        }
    }

    pub fn metered(&self, key: &Key) -> Metered {
        self.tokens.get(key).copied().unwrap_or_default()
    }
}

/// One boot of one machine. Several machines may share a home, and so a host id and its records.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node {
    pub name: String,
    /// Empty if it could not be found out.
    pub boot: String,
}

impl Node {
    /// Whether the two are known to be different boots.
    pub fn is_other_boot(&self, other: &Self) -> bool {
        self.boot != other.boot && !self.boot.is_empty() && !other.boot.is_empty()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Worker {
    pub liveness: Liveness,
    pub activity: Activity,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Liveness {
    Alive,
    /// The recorded process is gone.
    Dead,
    /// Nothing can be proved, for the reason given. It never starts a second worker.
    Unknown(String),
}

/// What a live worker is doing, as far as its harness tells.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Activity {
    pub phase: Phase,
    /// Why it needs the user, or what limits it.
    pub detail: Option<String>,
    pub at: Option<Timestamp>,
    #[serde(default)]
    pub reset: Reset,
}

/// What is known of the end of a usage limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reset {
    #[default]
    Unknown,
    At(Timestamp),
    /// The turn is still running, and its harness keeps trying.
    Retrying,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    #[default]
    Unknown,
    Working,
    /// Its turn has ended.
    Waiting,
    /// It needs the user.
    Attention,
    /// It has hit its provider's usage limit.
    Limited,
}

/// A launch that was refused, perhaps several times.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refused {
    pub refusal: Refusal,
    pub attempts: u32,
    pub first_at: Timestamp,
    pub last_at: Timestamp,
}

impl Refused {
    /// The cause may pass with no event to show it, as when a directory is mounted.
    pub fn retry_at(&self) -> Timestamp {
        let seconds = (1_i64 << self.attempts.min(9)).min(300);
        crate::plan::later(self.last_at, SignedDuration::from_secs(seconds))
    }
}
