//! The published picture of the stores: the fibers that belong on a board, and no others.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use fiber::{Fiber, Stamp, Store};
use jiff::Timestamp;
use lifecycle::{Key, Task};

use crate::duplicates::{Duplicates, digest, find_duplicates};
use crate::files::Files;
use crate::web::KeptWeb;

/// A fiber that has a block, a due date or the tag `cycle`.
#[derive(Debug, PartialEq)]
pub struct Entry {
    pub task: Arc<Task>,
    /// Without its body. If the task is unreadable, this is how the file last read.
    pub fiber: Fiber,
    /// The real directory of its store's `.felt`.
    pub root: Arc<Path>,
    pub stamp: Stamp,
    pub has_report: bool,
}

impl Entry {
    /// A copy that shares none of the memory which was allocated in reading it.
    pub(crate) fn copied(&self) -> Arc<Self> {
        let key =
            Key::try_from(self.task.key.to_string()).unwrap_or_else(|_| self.task.key.clone());
        Arc::new(Self {
            task: Arc::new(Task {
                key,
                ..Task::clone(&self.task)
            }),
            fiber: self.fiber.clone(),
            root: self.root.clone(),
            ..*self
        })
    }

    /// Whether it is this host's to show to the fleet.
    pub fn is_in_feed_of(&self, host: &str) -> bool {
        match self.task.host() {
            Some(owner) => owner == host,
            None => {
                self.fiber.due.is_some() || self.task.is_cycle || self.task.unreadable.is_some()
            }
        }
    }

    pub fn report_path(&self) -> Option<PathBuf> {
        self.has_report
            .then(|| self.task.path.with_file_name(crate::files::REPORT))
    }
}

/// One store, as it was last read.
#[derive(Clone, Debug)]
pub struct Listing {
    /// The directory that holds `.felt`.
    pub dir: Arc<Path>,
    /// Its real directory, once it has been opened.
    pub root: Option<Arc<Path>>,
    /// By path.
    pub entries: Vec<Arc<Entry>>,
    /// The other fibers that its tasks may be waiting for.
    pub notes: Vec<Arc<Task>>,
    /// Why it could not be read in full. Its last good entries stay.
    pub problem: Option<String>,
    /// Why changes may be found late, by the audit scan.
    pub degraded: Option<String>,
    pub refreshed_at: Timestamp,
    pub refresh_took: Duration,
    pub(crate) duplicates: Arc<Duplicates>,
    /// The directories of the other stores that it links to.
    pub(crate) linked: Vec<PathBuf>,
    /// Present where an actor watches the store.
    pub(crate) web: Option<Arc<KeptWeb>>,
}

#[derive(Clone, Debug, Default)]
pub struct Index {
    dirs: Vec<PathBuf>,
    listings: Vec<Arc<Listing>>,
    entries: Vec<Arc<Entry>>,
    duplicates: HashMap<Key, Vec<PathBuf>>,
    is_ready: bool,
}

impl Index {
    /// Reads the stores once, for a command that has no daemon to ask.
    pub fn read(configured: &[PathBuf]) -> Self {
        Self::read_with(configured, Store::open)
    }

    /// Like [`read`](Self::read), for a caller that says where a store's cache is.
    pub fn read_with(configured: &[PathBuf], open: impl Fn(&Path) -> fiber::Result<Store>) -> Self {
        Self::of_each(configured, |dir| Files::read_once(dir, open(dir)))
    }

    /// Reads only the files at some real paths, so it knows of no other task, linked store or problem.
    pub fn read_files(configured: &[PathBuf], paths: &[impl AsRef<Path>]) -> Self {
        Self::of_each(configured, |dir| Files::read_some(dir, paths))
    }

    fn of_each(configured: &[PathBuf], read: impl Fn(&Path) -> Files) -> Self {
        let mut index = Self::default().merged(configured, None);
        while let Some(dir) = index.dirs.iter().find(|dir| index.listing(dir).is_none()) {
            index = index.merged(configured, Some(read(dir).listing()));
        }
        index
    }

    /// This index, for these stores, with one store's listing replaced.
    pub(crate) fn merged(&self, configured: &[PathBuf], update: Option<Listing>) -> Self {
        let update = update.map(Arc::new);
        let mut next = Self {
            dirs: configured.to_vec(),
            ..Self::default()
        };
        let mut position = 0;
        while let Some(dir) = next.dirs.get(position) {
            position += 1;
            let Some(listing) = update
                .iter()
                .chain(&self.listings)
                .find(|listing| *listing.dir == **dir)
            else {
                continue;
            };
            next.listings.push(listing.clone());
            for linked in &listing.linked {
                let root = linked.join(".felt");
                let is_known = next.dirs.contains(linked)
                    || update.iter().chain(&self.listings).any(|other| {
                        other.root.as_deref() == Some(&root)
                            && next.dirs.iter().any(|dir| **dir == *other.dir)
                    });
                if !is_known {
                    next.dirs.push(linked.clone());
                }
            }
        }
        // A store that is added later does not send the daemon back to booting.
        next.is_ready = self.is_ready || next.listings.len() == next.dirs.len();
        next.gather_entries();
        next
    }

    /// A file that several stores see counts once, in the first of them.
    fn gather_entries(&mut self) {
        let all = self.listings.iter().flat_map(|listing| &listing.entries);
        let mut paths = HashSet::new();
        let is_alone = self.listings.len() == 1;
        self.entries = all
            .filter(|entry| is_alone || paths.insert(entry.task.path.as_os_str()))
            .cloned()
            .collect();

        let within = self
            .listings
            .iter()
            .flat_map(|listing| listing.duplicates.iter());
        let within =
            within.flat_map(|(key, paths)| paths.iter().map(move |path| (*key, path.as_path())));
        let across = self
            .entries
            .iter()
            .filter(|_| !is_alone)
            .map(|entry| (digest(&entry.task.key), entry.task.path.as_path()));
        let shared = find_duplicates(within.chain(across));
        let keys = self
            .entries
            .iter()
            .filter(|_| !shared.is_empty())
            .map(|entry| &entry.task.key);
        self.duplicates = keys
            .filter_map(|key| Some((key.clone(), shared.get(&digest(key))?.clone())))
            .collect();
    }

    /// Whether every store has been read once.
    pub fn is_ready(&self) -> bool {
        self.is_ready
    }

    /// The configured stores, then those that they link to.
    pub fn dirs(&self) -> &[PathBuf] {
        &self.dirs
    }

    pub fn listings(&self) -> &[Arc<Listing>] {
        &self.listings
    }

    pub fn listing(&self, dir: &Path) -> Option<&Arc<Listing>> {
        self.listings.iter().find(|listing| *listing.dir == *dir)
    }

    /// Whether a real path lies in one of the stores.
    pub fn watches(&self, path: &Path) -> bool {
        let mut roots = self
            .listings
            .iter()
            .filter_map(|listing| listing.root.as_ref());
        roots.any(|root| path.starts_with(root))
    }

    /// By store, then by path.
    pub fn entries(&self) -> &[Arc<Entry>] {
        &self.entries
    }

    pub fn entry_at(&self, path: &Path) -> Option<&Arc<Entry>> {
        self.listings.iter().find_map(|listing| {
            let order = |entry: &Arc<Entry>| entry.task.path.as_path().cmp(path);
            Some(&listing.entries[listing.entries.binary_search_by(order).ok()?])
        })
    }

    /// The files of each uid that is in more than one.
    pub fn duplicates(&self) -> &HashMap<Key, Vec<PathBuf>> {
        &self.duplicates
    }
}
