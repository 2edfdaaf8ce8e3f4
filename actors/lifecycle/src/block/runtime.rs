//! `shuttle.runtime`: what a fiber says of its last run.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

/// What the id of a standing role's run starts with when no tick of its schedule began it.
pub(crate) const AD_HOC: &str = "adhoc-";

/// When the last run began, and when it was concluded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Markers {
    pub dispatched_at: Option<Timestamp>,
    pub handed_off_at: Option<Timestamp>,
}

impl Markers {
    /// Whether the last run, if there was one, was concluded.
    pub fn is_clean(self) -> bool {
        self.handed_off_at >= self.dispatched_at
    }

    pub fn latest(self) -> Option<Timestamp> {
        self.dispatched_at.max(self.handed_off_at)
    }

    /// The time to write for a new marker: `now`, unless the clock is behind the old ones.
    pub fn next(self, now: Timestamp) -> Timestamp {
        let after = |marker: Timestamp| marker.checked_add(SignedDuration::from_micros(1)).ok();
        self.latest()
            .and_then(after)
            .map_or(now, |floor| floor.max(now))
    }
}

/// The keys under `shuttle.runtime` that a launch writes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Runtime {
    #[serde(flatten)]
    pub markers: Markers,
    pub session_uuid: Option<String>,
    pub run_id: Option<String>,
    /// The host that began the last run, which `shuttle.host` may no longer name.
    pub host: Option<String>,
}
