//! What the reading of one file comes to: a card, or the little that is kept of any other fiber.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fiber::{Fiber, Stamp};
use lifecycle::{Progress, Task};

use crate::Entry;
use crate::duplicates::{Digest, digest};

const FRONTMATTER_LIMIT: u64 = 1 << 20;

/// Kept for every file of the store, so it is small.
#[derive(Clone, Copy)]
pub(crate) struct Known {
    /// Absent if it was read within a tick of being written, as a later write may have the same stamp.
    pub(crate) stamp: Option<Digest>,
    pub(crate) key: Option<Digest>,
    pub(crate) progress: Progress,
    pub(crate) has_report: bool,
    pub(crate) is_card: bool,
}

pub(crate) struct Sighting {
    pub(crate) id: String,
    pub(crate) path: PathBuf,
    pub(crate) stamp: Stamp,
    pub(crate) has_report: bool,
}

impl From<fiber::FiberFile> for Sighting {
    fn from(file: fiber::FiberFile) -> Self {
        Self {
            id: file.id,
            path: file.path,
            stamp: file.stamp,
            has_report: file.has_report,
        }
    }
}

/// What was known of a file before.
#[derive(Default)]
pub(crate) struct Earlier<'a> {
    pub(crate) key: Option<Digest>,
    pub(crate) card: Option<&'a Arc<Entry>>,
}

impl Sighting {
    /// `None` if the file has gone. One that no longer parses stays as it was.
    pub(crate) fn know<'a>(
        &self,
        (dir, root): (&Arc<Path>, &Arc<Path>),
        read: fiber::Result<Fiber>,
        earlier: impl FnOnce() -> Earlier<'a>,
    ) -> Option<(Known, Option<Arc<Entry>>)> {
        let (key, progress, shown) = match read {
            Ok(mut fiber) => {
                let task = Task::of(&fiber, dir.clone());
                let belongs = task.block.is_some() || task.is_cycle || fiber.due.is_some();
                fiber.body = String::new();
                let key = task.has_uid.then(|| digest(&task.key));
                (key, Progress::of(&task), belongs.then_some((task, fiber)))
            }
            Err(error) if error.is_missing_file() => return None,
            Err(error) => {
                let Earlier { key, card } = earlier();
                let last = card.map(|entry| (Task::clone(&entry.task), entry.fiber.clone()));
                let unreadable = Some(error.to_string());
                let shown = last.or_else(|| self.guess(dir));
                let shown = shown.map(|(task, fiber)| (Task { unreadable, ..task }, fiber));
                (key, Progress::Open, shown)
            }
        };
        let known = Known {
            stamp: Some(digest(self.stamp)),
            key,
            progress,
            has_report: self.has_report,
            is_card: shown.is_some(),
        };
        let card = shown.map(|(task, fiber)| Entry {
            task: Arc::new(task),
            fiber,
            root: root.clone(),
            stamp: self.stamp,
            has_report: self.has_report,
        });
        Some((known, card.map(Arc::new)))
    }

    /// A card for a file that has never parsed but seems to have a block, so that it can say why.
    fn guess(&self, dir: &Arc<Path>) -> Option<(Task, Fiber)> {
        let mut bytes = Vec::new();
        std::fs::File::open(&self.path)
            .and_then(|file| file.take(FRONTMATTER_LIMIT).read_to_end(&mut bytes))
            .ok()?;
        let text = fiber::fs::decode(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes));
        let value = |key: &str| text.lines().find_map(|line| line.strip_prefix(key));
        value("shuttle:")?;
        let status = value("status:").and_then(|status| status.parse().ok());
        let task = Task {
            status: status.clone(),
            ..Task::blank(self.id.clone(), self.path.clone(), dir.clone())
        };
        let fiber = Fiber {
            id: self.id.clone(),
            name: task.leaf().to_owned(),
            path: self.path.clone(),
            status,
            ..Fiber::default()
        };
        Some((task, fiber))
    }
}
