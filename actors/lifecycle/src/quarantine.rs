//! The boot quarantine: when a daemon cannot be sure that armed work is still wanted, it asks.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Key, Kind, Record, Task, World};

const DAY_MS: i64 = 24 * 60 * 60 * 1000;
const CRASH_WINDOW_MS: i64 = 10 * 60 * 1000;
const BOOTS_ALLOWED_IN_WINDOW: usize = 3;
const BOOTS_KEPT: usize = 8;

/// `heartbeat.json`. Times are epoch milliseconds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Heartbeat {
    pub v: u32,
    pub at: i64,
    pub booted_at: i64,
    pub host: String,
    pub node: String,
    pub pid: u32,
    pub workers: Vec<String>,
    /// The boots since the daemon was last stopped on purpose.
    pub boots: Vec<i64>,
    pub quarantine: Option<Quarantine>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub doubt: Option<Doubt>,
}

/// The stores that a doubtful boot has yet to see into, such as one whose disk was not mounted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Doubt {
    pub cause: QuarantineCause,
    pub since: Timestamp,
    pub stores: BTreeSet<PathBuf>,
}

impl Doubt {
    /// Holds what is armed and idle in those of its stores that are no longer `unread`.
    pub fn settle(&mut self, world: &World, unread: &BTreeSet<PathBuf>) -> Option<Quarantine> {
        let read: BTreeSet<_> = self.stores.difference(unread).cloned().collect();
        self.stores.retain(|store| unread.contains(store));
        Quarantine::of(self.cause, world, self.since, |task| {
            read.contains(&*task.store)
        })
    }
}

impl Heartbeat {
    /// The boots to remember, this one last.
    pub fn boots_after(previous: Option<&Self>, was_stopped: bool, now: Timestamp) -> Vec<i64> {
        let earlier = previous
            .filter(|_| !was_stopped)
            .map_or(&[][..], |beat| &beat.boots);
        let kept = &earlier[earlier.len().saturating_sub(BOOTS_KEPT - 1)..];
        kept.iter().copied().chain([now.as_millisecond()]).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QuarantineCause {
    FirstBoot,
    LongDown,
    CrashLoop,
    Configured,
}

impl QuarantineCause {
    /// Why this boot should hold work back, if it should. `boots` includes this one.
    pub fn at_boot(
        previous: Option<&Heartbeat>,
        boots: &[i64],
        auto_release: Option<bool>,
        now: Timestamp,
    ) -> Option<Self> {
        let age = |at: i64| now.as_millisecond().saturating_sub(at);
        // A boot from before the clock was set back may lie far in the future, and is not recent.
        let recent_boots = boots
            .iter()
            .filter(|at| age(**at).saturating_abs() < CRASH_WINDOW_MS)
            .count();
        match previous {
            _ if auto_release == Some(false) => Some(Self::Configured),
            None => Some(Self::FirstBoot),
            Some(beat) if age(beat.at) > DAY_MS => Some(Self::LongDown),
            Some(_) if recent_boots > BOOTS_ALLOWED_IN_WINDOW => Some(Self::CrashLoop),
            Some(_) => None,
        }
    }
}

impl fmt::Display for QuarantineCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::FirstBoot => "this is the daemon's first start",
            Self::LongDown => "the daemon was down for more than a day",
            Self::CrashLoop => "the daemon keeps crashing",
            Self::Configured => "quarantine_auto_release is false",
        })
    }
}

/// The tasks that were armed and idle at a doubtful boot.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Quarantine {
    pub cause: QuarantineCause,
    pub since: Timestamp,
    pub held: BTreeSet<Key>,
}

impl Quarantine {
    /// Holds what is armed and idle now. A standing role is exempt: its schedule says it is wanted.
    pub fn begin(cause: QuarantineCause, world: &World, now: Timestamp) -> Option<Self> {
        Self::of(cause, world, now, |_| true)
    }

    fn of(
        cause: QuarantineCause,
        world: &World,
        since: Timestamp,
        is_doubted: impl Fn(&Task) -> bool,
    ) -> Option<Self> {
        let is_running = |task: &Task| {
            world
                .workers
                .get(&task.key)
                .is_some_and(|worker| worker.liveness != crate::Liveness::Dead)
                || world
                    .stray_sessions
                    .iter()
                    .any(|session| task.matches_session(session))
        };
        let held: BTreeSet<_> = world
            .tasks
            .iter()
            .filter(|task| {
                task.is_armed() && task.host() == Some(&world.host) && task.kind() != Kind::Standing
            })
            .filter(|task| is_doubted(task) && !is_running(task))
            .map(|task| task.key.clone())
            .collect();
        (!held.is_empty()).then_some(Self { cause, since, held })
    }

    pub(crate) fn holds(&self, task: &Task, record: &Record) -> bool {
        // A fiber that had no uid at boot is held by its path, and stays so when it gets one.
        record.verb_at < Some(self.since)
            && (self.held.contains(&task.key) || self.held.contains(&Key::of_path(&task.path)))
    }

    /// What is left once the tasks that have been disarmed or named by a verb are let go.
    pub fn remaining(&self, world: &World) -> Option<Self> {
        let disarmed: BTreeSet<&Key> = world
            .tasks
            .iter()
            .filter(|task| !task.is_armed() && task.unreadable.is_none())
            .map(|task| &task.key)
            .collect();
        let was_named = |key: &Key| {
            world
                .records
                .get(key)
                .is_some_and(|record| record.verb_at >= Some(self.since))
        };
        let held: BTreeSet<_> = self
            .held
            .iter()
            .filter(|key| !disarmed.contains(key) && !was_named(key))
            .cloned()
            .collect();
        (!held.is_empty()).then_some(Self {
            held,
            cause: self.cause,
            since: self.since,
        })
    }
}
