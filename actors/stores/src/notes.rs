//! The fibers that are not on the board, and that a task on it may be waiting for.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;

use fiber::Status;
use lifecycle::{Key, Progress, Task};

use crate::duplicates::{Digest, digest};

/// The names in a store's `depends_on` that are not the id or the uid of one of its tasks.
#[derive(PartialEq)]
pub(crate) struct Wanted {
    leaves: HashSet<String>,
    keys: HashSet<Digest>,
}

impl Wanted {
    /// `None` if nothing is.
    pub(crate) fn by<'a>(tasks: impl Iterator<Item = &'a Task> + Clone) -> Option<Self> {
        let names = tasks.clone().flat_map(Task::prerequisites);
        let mut names: HashSet<_> = names.map(|name| fiber::id::clean(name)).collect();
        if names.is_empty() {
            return None;
        }
        for task in tasks {
            names.remove(&task.id);
            names.remove(task.key.as_str());
        }
        let keys = names.iter().map(|name| Key::of_uid(name));
        (!names.is_empty()).then(|| Self {
            leaves: (names
                .iter()
                .map(|name| fiber::id::basename(name).to_owned()))
            .collect(),
            keys: keys.map(|key| digest(&key)).collect(),
        })
    }

    pub(crate) fn may_be(&self, path: &Path, key: Option<Digest>) -> bool {
        let leaf = path.file_stem().and_then(OsStr::to_str).unwrap_or_default();
        key.is_some_and(|key| self.keys.contains(&key))
            || self.leaves.contains(&*fiber::id::nfc(leaf))
    }
}

/// As much of a fiber as a task that waits for it looks at.
pub(crate) fn note(blank: Task, key: Option<Key>, progress: Progress) -> Arc<Task> {
    Arc::new(Task {
        key: key.unwrap_or_else(|| blank.key.clone()),
        status: (progress != Progress::Open).then_some(Status::Closed),
        verdict: match progress {
            Progress::Accepted => Some(true),
            Progress::Discarded => Some(false),
            _ => None,
        },
        ..blank
    })
}
