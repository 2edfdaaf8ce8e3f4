//! What one daemon tells another over a link. A saved feed is a snapshot in the same form.

use std::collections::BTreeMap;

use jiff::Timestamp;
use lifecycle::{Claim, Key};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LinkMessage<'a> {
    /// Present in a snapshot, which replaces all that was said before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub about: Option<About>,
    /// Whole rows that are new or have changed.
    #[serde(borrow, skip_serializing_if = "Vec::is_empty")]
    pub rows: Vec<&'a RawValue>,
    /// The `card.key` of each row that is gone.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub removed: Vec<String>,
    /// The number that the listener last sent. Every change before it has now been told.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seen: Option<u64>,
    /// In a saved feed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub heard_at: Option<Timestamp>,
}

/// A daemon, beside its rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct About {
    /// As in `/state`.
    pub build: Map<String, Value>,
    /// As in the feed.
    pub stores: Map<String, Value>,
    /// `fresh`, or `partial` if a store could not be read in full.
    pub cache_state: String,
    pub workers: usize,
    pub max_workers: usize,
    /// How many tasks its boot quarantine holds.
    pub quarantined: usize,
    /// Its runs that its rows do not show, such as those of a task that now names another host.
    pub runs: BTreeMap<Key, Claim>,
}

impl LinkMessage<'_> {
    pub fn has_news(&self) -> bool {
        self.host.is_some()
            || self.about.is_some()
            || !self.rows.is_empty()
            || !self.removed.is_empty()
    }
}
