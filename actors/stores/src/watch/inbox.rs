//! Where file events gather until their owner looks.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

pub(crate) use runtime::lock;

/// Past this many paths, looking at everything is cheaper.
const MAX_PENDING: usize = 4096;

#[derive(Debug, Default)]
pub struct Changes {
    pub paths: BTreeSet<PathBuf>,
    /// Events were lost, so anything may have changed.
    pub everything: bool,
}

impl Changes {
    fn is_empty(&self) -> bool {
        self.paths.is_empty() && !self.everything
    }
}

pub(super) struct Inbox {
    is_wanted: Box<dyn Fn(&Path) -> bool + Send + Sync>,
    wake: Box<dyn Fn() + Send + Sync>,
    changes: Mutex<Changes>,
    failure: Mutex<Option<String>>,
}

impl Inbox {
    pub(super) fn new(
        is_wanted: impl Fn(&Path) -> bool + Send + Sync + 'static,
        wake: impl Fn() + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            is_wanted: Box::new(is_wanted),
            wake: Box::new(wake),
            changes: Mutex::default(),
            failure: Mutex::default(),
        })
    }

    pub(super) fn note(&self, path: PathBuf) {
        if (self.is_wanted)(&path) {
            self.change(|changes| changes.paths.extend([path]));
        }
    }

    pub(super) fn note_loss(&self) {
        self.change(|changes| changes.everything = true);
    }

    fn change(&self, edit: impl FnOnce(&mut Changes)) {
        let mut changes = lock(&self.changes);
        let was_quiet = changes.is_empty();
        edit(&mut changes);
        if changes.everything || changes.paths.len() > MAX_PENDING {
            (changes.paths, changes.everything) = (BTreeSet::new(), true);
        }
        if was_quiet {
            (self.wake)();
        }
    }

    pub(super) fn take(&self) -> Changes {
        std::mem::take(&mut lock(&self.changes))
    }

    /// Why events may be missing.
    pub(super) fn failure(&self) -> MutexGuard<'_, Option<String>> {
        lock(&self.failure)
    }
}
