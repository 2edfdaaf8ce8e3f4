//! When, and how soon, a child is restarted.

use std::{collections::VecDeque, time::Duration};

use serde::{Deserialize, Serialize};
use tokio::time::Instant;

/// Which children are restarted when one ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Strategy {
    /// That child alone.
    OneForOne,
    /// That child and those declared after it.
    RestForOne,
    /// Every child.
    OneForAll,
    /// That child alone, among children that come and go with a set of keys.
    Dynamic,
}

/// Which exits lead to a restart. An error, a panic and a kill are abnormal exits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Restart {
    /// Every exit.
    #[default]
    Permanent,
    /// An abnormal exit.
    Transient,
    /// None, not even when a sibling's failure stopped the child.
    Temporary,
}

/// The waits between restarts of a child that keeps ending: none, `first`, then doubling to `max`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Backoff {
    /// The wait before the second restart in a row.
    pub first: Duration,
    /// The longest wait.
    pub max: Duration,
    /// A child that ran for this long is again restarted at once.
    pub reset_after: Duration,
}

impl Default for Backoff {
    fn default() -> Self {
        Self {
            first: Duration::from_millis(10),
            max: Duration::from_secs(30),
            reset_after: Duration::from_secs(1),
        }
    }
}

impl Backoff {
    /// Restart at once every time, as Erlang does.
    pub const NONE: Self = Self {
        first: Duration::ZERO,
        max: Duration::ZERO,
        reset_after: Duration::ZERO,
    };

    /// The wait before a restart that follows `streak` others in a row.
    pub fn delay(&self, streak: u32) -> Duration {
        match streak.checked_sub(1) {
            None => Duration::ZERO,
            Some(doublings) => self
                .first
                .saturating_mul(2u32.saturating_pow(doublings))
                .min(self.max),
        }
    }
}

/// A supervisor's allowance of restarts within a sliding period.
#[derive(Debug, Clone)]
pub(crate) struct Intensity {
    pub(crate) restarts: usize,
    pub(crate) period: Duration,
    recent: VecDeque<Instant>,
}

impl Intensity {
    pub(crate) fn new(restarts: usize, period: Duration) -> Self {
        Self {
            restarts,
            period,
            recent: VecDeque::new(),
        }
    }

    /// Counts a restart, and says whether it is within the allowance.
    pub(crate) fn allows(&mut self, now: Instant) -> bool {
        self.recent.retain(|&then| now - then <= self.period);
        self.recent.push_back(now);
        self.recent.len() <= self.restarts
    }
}
