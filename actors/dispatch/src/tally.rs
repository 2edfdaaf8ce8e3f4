//! The tokens of the open runs, which their watchers count as the harnesses write.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};

use harness::Meter;
use lifecycle::{Key, Metered, Run};

use crate::{Control, Site};

/// By the run's token.
#[derive(Default)]
pub(crate) struct Tallies(Mutex<HashMap<String, Metered>>);

impl Tallies {
    pub(crate) fn lock(&self) -> MutexGuard<'_, HashMap<String, Metered>> {
        runtime::lock(&self.0)
    }

    /// A run whose watcher has not reported yet is counted here, so that a restart forgets nothing.
    pub(crate) fn of(&self, site: &Site, key: &Key, run: &Run) -> Metered {
        let known = self.lock().get(&run.token).copied();
        known.unwrap_or_else(|| {
            let counted = site.history().meter(key, run).metered();
            *self.lock().entry(run.token.clone()).or_insert(counted)
        })
    }
}

/// One watcher's count.
#[derive(Default)]
pub(crate) struct Counter(Option<Meter>);

impl Counter {
    /// Reads what is new, and tells the dispatcher if that is anything. It blocks.
    pub(crate) fn count(&mut self, control: &Control, key: &Key, run: &Run) {
        let site = control.site();
        let history = site.history();
        let meter = self.0.get_or_insert_with(|| history.meter(key, run));
        history.read_on(key, run, meter);
        let metered = meter.metered();
        let earlier = control.tallies().lock().insert(run.token.clone(), metered);
        if earlier.unwrap_or_default() != metered {
            control.wake();
            if let Err(error) = history.save_meter(key, run, meter) {
                tracing::warn!(%key, "cannot save a run's count of tokens: {error}");
            }
        }
    }

    pub(crate) fn transcripts(&self) -> impl Iterator<Item = PathBuf> {
        self.0.iter().flat_map(Meter::transcripts).cloned()
    }
}
