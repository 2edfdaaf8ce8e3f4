//! What other hosts say about a task, and when that holds it here.
//!
//! A store is copied by git, so two hosts may each read their own name in `shuttle.host`.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Key, Progress, Reason, Task};

/// What each other host last said, by its id.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Claims(pub BTreeMap<String, HostClaims>);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HostClaims {
    pub tasks: Arc<HashMap<Key, Claim>>,
    /// When this host noticed that it no longer hears from that one.
    pub stale_since: Option<Timestamp>,
    /// This host has just started, and expects to hear from that one in a moment.
    pub is_awaited: bool,
}

/// One host's account of one task.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Claim {
    /// Its copy names it as the host.
    pub is_owned: bool,
    pub is_armed: bool,
    /// It has a worker, whatever its copy says.
    pub is_running: bool,
    pub progress: Progress,
    /// Of the last run that it knows.
    pub began_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
}

/// How another host stands in a task's way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contest {
    Running,
    Armed,
    /// It had the task when it was last heard from.
    Unheard,
    /// It knows of a run that this copy does not show the end of.
    Ahead,
    /// It may have taken the task while this host was down.
    Awaited,
}

impl Claims {
    /// Why `task` must not start on `host`. `verb_at` is when a verb last said that it should.
    ///
    /// No verb overrules a host that is heard to run it or to have it armed.
    pub fn hold(&self, task: &Task, host: &str, verb_at: Option<Timestamp>) -> Option<Reason> {
        let markers = task.markers();
        let last_host = (task.block.as_ref()).and_then(|block| block.runtime.host.as_deref());
        let ran_here = last_host == Some(host);
        self.0.iter().find_map(|(other, said)| {
            let waits = said.is_awaited && !ran_here && verb_at < said.stale_since;
            let Some(claim) = said.tasks.get(&task.key) else {
                return waits.then(|| Reason::Contested(other.clone(), Contest::Awaited));
            };
            let has_run_since = ran_here && markers.dispatched_at > claim.began_at;
            let is_ahead = claim.began_at > markers.dispatched_at
                || (claim.began_at == markers.dispatched_at && !markers.is_clean() && !ran_here);
            let contest = match said.stale_since {
                None if claim.is_running => Contest::Running,
                None if claim.is_owned && claim.is_armed => Contest::Armed,
                // Even a draft may have been armed there since.
                since @ Some(_)
                    if (claim.is_running || claim.is_owned)
                        && verb_at < since
                        && !has_run_since =>
                {
                    Contest::Unheard
                }
                _ if is_ahead && verb_at < claim.began_at.max(claim.ended_at) => Contest::Ahead,
                _ if waits => Contest::Awaited,
                _ => return None,
            };
            Some(Reason::Contested(other.clone(), contest))
        })
    }

    /// The host that says it owns a task, what it says, and whether it has since fallen silent.
    ///
    /// The one that this host's copy names is believed first.
    pub(crate) fn owners_word(
        &self,
        key: &Key,
        named: Option<&str>,
    ) -> Option<(&str, Claim, bool)> {
        let words = self.0.iter().filter_map(|(host, said)| {
            let claim = said.tasks.get(key).filter(|claim| claim.is_owned)?;
            Some((host.as_str(), *claim, said.stale_since.is_some()))
        });
        words.min_by_key(|(host, _, is_silent)| (Some(*host) != named, *is_silent))
    }

    /// Whether `owner` is heard from, and does not know that the task is its own.
    pub(crate) fn is_news_to(&self, owner: &str, task: &Task) -> bool {
        let lacks_it = |said: &HostClaims| {
            let claim = said.tasks.get(&task.key);
            said.stale_since.is_none() && !claim.is_some_and(|claim| claim.is_owned)
        };
        task.key.ulid().is_some() && self.0.get(owner).is_some_and(lacks_it)
    }
}

impl Contest {
    pub(crate) fn code(self) -> &'static str {
        match self {
            Self::Running => "running_elsewhere",
            Self::Armed => "claimed_elsewhere",
            Self::Unheard => "owner_unheard",
            Self::Ahead => "copy_behind",
            Self::Awaited => "awaits_peer",
        }
    }

    pub(crate) fn explain(self, host: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Running => write!(
                f,
                "It has a worker on {host}, and waits for that run to end."
            ),
            Self::Armed => write!(
                f,
                "{host} has it armed as its own; `felt sync --push` on both hosts settles whose it is."
            ),
            Self::Unheard => write!(
                f,
                "{host} had it, and is out of reach; if it is not running there, `shuttle resume` starts it here."
            ),
            Self::Awaited => write!(f, "Waiting a moment to hear from {host}."),
            Self::Ahead => write!(
                f,
                "It has run on {host} since this copy was synced; `felt sync --push` on both hosts brings that work here, \
                 or `shuttle resume` starts without it."
            ),
        }
    }
}
