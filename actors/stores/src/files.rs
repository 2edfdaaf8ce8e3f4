//! What is known of one store's files, and bringing it up to date one path at a time.
//!
//! Only real files under the store's real directory count. A link to another store makes that a
//! store of its own.

use std::collections::{BTreeMap, HashSet};
use std::io::Read;
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use fiber::{Fiber, Mounts, Stamp, Store, Walk};
use jiff::Timestamp;
use lifecycle::{Key, Progress, Task};
use rayon::prelude::*;

use crate::duplicates::{Digest, Duplicates, digest, find_duplicates};
use crate::notes::{Wanted, note};
use crate::{Entry, Listing, bulk};

pub(crate) const REPORT: &str = "report.html";
/// The coarsest clock of any file system, in nanoseconds.
const TICK: i128 = 2_000_000_000;
const BULK: usize = 256;
const FRONTMATTER_LIMIT: u64 = 1 << 20;

/// Kept for every file of the store, so it is small.
struct Known {
    /// Absent if it was read within a tick of being written, as a later write may have the same stamp.
    stamp: Option<Digest>,
    key: Option<Digest>,
    progress: Progress,
    entry: Option<Arc<Entry>>,
}

struct Sighting {
    id: String,
    path: PathBuf,
    stamp: Stamp,
    has_report: bool,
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

pub(crate) struct Files {
    dir: Arc<Path>,
    store: Option<(Store, Arc<Path>)>,
    known: BTreeMap<Box<Path>, Known>,
    /// Each link to another store, and that store's directory.
    links: BTreeMap<PathBuf, PathBuf>,
    problem: Option<String>,
    /// `None` when a uid has changed since they were counted.
    duplicates: Option<Arc<Duplicates>>,
    /// The uids of the notes in the last listing, by which other hosts know them.
    note_keys: BTreeMap<Digest, Key>,
    refresh_took: Duration,
    /// Whether a new listing would differ from the last.
    pub(crate) has_changed: bool,
}

impl Files {
    pub(crate) fn new(dir: &Path) -> Self {
        Self {
            dir: dir.into(),
            store: None,
            known: BTreeMap::new(),
            links: BTreeMap::new(),
            note_keys: BTreeMap::new(),
            problem: None,
            duplicates: None,
            refresh_took: Duration::ZERO,
            has_changed: true,
        }
    }

    /// Reads a store once, through its cache. The daemon does without, as that takes more memory.
    pub(crate) fn read_once(dir: &Path, store: fiber::Result<Store>) -> Self {
        let mut files = Self::new(dir);
        let store = match store {
            Ok(store) => store,
            Err(error) => {
                return Self {
                    problem: Some(error.to_string()),
                    ..files
                };
            }
        };
        let (index, root) = (store.index_with(Mounts::Skip), store.root().into());
        files.problem = index.walk.errors.first().map(ToString::to_string);
        files.links = links_of(&index.walk).collect();
        let readable = index
            .entries
            .into_par_iter()
            .map(|entry| (entry.file, Ok(entry.fiber)));
        let broken = index
            .unreadable
            .into_par_iter()
            .map(|failed| (failed.file, Err(failed.error)));
        let know = |(file, read): (fiber::FiberFile, _)| {
            let sighting = Sighting::from(file);
            let known = files.know(&root, &sighting, read)?;
            Some((sighting.path.into(), known))
        };
        let own = readable
            .chain(broken)
            .filter(|(file, _)| file.link.is_none());
        let known: Vec<_> = own.filter_map(know).collect();
        Self {
            known: known.into_iter().collect(),
            store: Some((store, root)),
            ..files
        }
    }

    pub(crate) fn root(&self) -> Option<&Arc<Path>> {
        self.store.as_ref().map(|(_, root)| root)
    }

    /// Reads the whole store, and returns its directories.
    pub(crate) fn scan(&mut self) -> Vec<PathBuf> {
        let began = Instant::now();
        let dirs = match Store::open(&self.dir) {
            Ok(store) => {
                let root: Arc<Path> = store.root().into();
                if self.root() != Some(&root) {
                    *self = Self {
                        store: Some((store, root.clone())),
                        ..Self::new(&self.dir)
                    };
                }
                self.scan_under(&root)
            }
            Err(error) => {
                self.set_problem(Some(error.to_string()));
                Vec::new()
            }
        };
        self.refresh_took = began.elapsed();
        dirs
    }

    /// Looks again at a file or directory that may have changed, and returns the directories there.
    pub(crate) fn look_at(&mut self, path: &Path) -> Vec<PathBuf> {
        let Some((store, root)) = &self.store else {
            return self.scan();
        };
        if *path == **root {
            return self.scan();
        }
        if let Some(dir) = path.parent().filter(|_| path.ends_with(REPORT)) {
            let beside = self
                .under(dir)
                .map(|(file, _)| file)
                .filter(|file| file.parent() == Some(dir));
            let beside: Vec<_> = beside.map(Path::to_owned).collect();
            return beside.iter().flat_map(|file| self.look_at(file)).collect();
        }
        let is_file = path
            .symlink_metadata()
            .is_ok_and(|metadata| metadata.is_file());
        match store
            .id_of(path)
            .filter(|_| is_file)
            .zip(Stamp::of(path).ok())
        {
            Some((id, stamp)) => {
                let has_report = path.with_file_name(REPORT).exists();
                self.read(vec![Sighting {
                    id,
                    path: path.to_owned(),
                    stamp,
                    has_report,
                }]);
                Vec::new()
            }
            None => self.scan_under(path),
        }
    }

    fn scan_under(&mut self, dir: &Path) -> Vec<PathBuf> {
        let Some((store, root)) = &self.store else {
            return Vec::new();
        };
        let is_whole = *dir == **root;
        let mut walk = bulk::run(is_whole, || store.walk_under(dir, Mounts::Skip));
        // What could not be listed may still be there.
        if walk.errors.is_empty() || !walk.dirs.is_empty() {
            for path in self.vanished(dir, &walk) {
                self.forget(&path);
            }
        }
        if is_whole || !walk.errors.is_empty() {
            self.set_problem(walk.errors.first().map(ToString::to_string));
        }
        let mut links = self.links.clone();
        links.retain(|link, _| !link.starts_with(dir));
        links.extend(links_of(&walk));
        self.has_changed |= links != self.links;
        self.links = links;

        walk.files
            .retain(|file| file.link.is_none() && !self.is_current(file));
        self.read(walk.files.into_iter().map(Sighting::from).collect());
        walk.dirs
    }

    /// The paths at which a walk of the whole store, made at leisure, disagrees with what is known.
    pub(crate) fn disagreements(&self, store: &Store, walk: &Walk) -> Vec<PathBuf> {
        let is_same_store = self.root().is_some_and(|root| **root == *store.root());
        if !is_same_store
            || self.problem != walk.errors.first().map(ToString::to_string)
            || self.links != links_of(walk).collect()
        {
            return vec![self.root().map_or(store.root(), |root| root).to_owned()];
        }
        let changed = walk
            .files
            .iter()
            .filter(|file| file.link.is_none() && !self.is_current(file));
        changed
            .map(|file| file.path.clone())
            .chain(self.vanished(store.root(), walk))
            .collect()
    }

    fn is_current(&self, file: &fiber::FiberFile) -> bool {
        self.known.get(file.path.as_path()).is_some_and(|known| {
            known.stamp == Some(digest(file.stamp))
                && known
                    .entry
                    .as_ref()
                    .is_none_or(|entry| entry.has_report == file.has_report)
        })
    }

    fn vanished(&self, dir: &Path, walk: &Walk) -> Vec<PathBuf> {
        let present: HashSet<_> = walk
            .files
            .iter()
            .filter(|file| file.link.is_none())
            .map(|file| file.path.as_os_str())
            .collect();
        let is_unlisted = |path: &Path| {
            walk.errors.iter().any(|error| matches!(error, fiber::Error::Io { path: failed, .. } if path.starts_with(failed)))
        };
        let gone = self
            .under(dir)
            .map(|(path, _)| path)
            .filter(|path| !present.contains(path.as_os_str()) && !is_unlisted(path));
        gone.map(Path::to_owned).collect()
    }

    fn under<'a>(&'a self, dir: &'a Path) -> impl Iterator<Item = (&'a Path, &'a Known)> {
        let from_dir = self
            .known
            .range::<Path, _>((Bound::Included(dir), Bound::Unbounded));
        from_dir
            .map(|(path, known)| (&**path, known))
            .take_while(move |(path, _)| path.starts_with(dir))
    }

    /// A file that is gone along with its whole store is only out of reach, and is kept.
    fn forget(&mut self, path: &Path) {
        if !self.root().is_some_and(|root| root.exists()) {
            return;
        }
        if let Some(known) = self.known.remove(path) {
            self.has_changed |= known.entry.is_some();
            self.duplicates.take_if(|_| known.key.is_some());
        }
    }

    fn read(&mut self, sightings: Vec<Sighting>) {
        let Some(root) = self.root() else { return };
        let shortage = std::sync::OnceLock::new();
        let read = |sighting: Sighting| {
            // Judged before the read, which a later write within the same tick could follow.
            let age = Timestamp::now().as_nanosecond() - i128::from(sighting.stamp.ctime);
            let fiber = Fiber::read(&sighting.path, &sighting.id);
            let failure = fiber.as_ref().err().filter(|error| error.is_shortage());
            let stamp = (age.abs() >= TICK && failure.is_none()).then(|| digest(sighting.stamp));
            if let Some(error) = failure {
                shortage.get_or_init(|| error.to_string());
            }
            let known = self.know(root, &sighting, fiber);
            (known.map(|known| Known { stamp, ..known }), sighting.path)
        };
        let readings: Vec<_> = bulk::run(sightings.len() > BULK, || {
            sightings.into_par_iter().map(read).collect()
        });
        // A problem brings the next audit forward.
        if let Some(problem) = shortage.into_inner() {
            self.set_problem(Some(problem));
        }
        for (known, path) in &readings {
            let Some(known) = known else {
                self.forget(path);
                continue;
            };
            let old = self.known.get(path.as_path());
            self.has_changed |= old.and_then(|old| old.entry.as_ref()) != known.entry.as_ref();
            self.duplicates
                .take_if(|_| old.and_then(|old| old.key) != known.key);
            // Copied here, what is kept lies together, and does not pin the pages of the parsers' garbage.
            let kept = old
                .and_then(|old| old.entry.clone())
                .filter(|old| Some(old) == known.entry.as_ref());
            let entry = kept.or_else(|| known.entry.as_deref().map(Entry::copied));
            self.known
                .insert(path.as_path().into(), Known { entry, ..*known });
        }
    }

    fn know(
        &self,
        root: &Arc<Path>,
        sighting: &Sighting,
        read: fiber::Result<Fiber>,
    ) -> Option<Known> {
        let Sighting {
            id,
            path,
            stamp,
            has_report,
        } = sighting;
        let old = self.known.get(path.as_path());
        let old_entry = old.and_then(|old| old.entry.as_ref());
        let mut progress = Progress::Open;
        let (key, shown) = match read {
            Ok(fiber) => {
                let task = Task::of(&fiber, self.dir.clone());
                progress = Progress::of(&task);
                let key = task.has_uid.then(|| digest(&task.key));
                let belongs = task.block.is_some() || task.is_cycle || fiber.due.is_some();
                (
                    key,
                    belongs.then(|| {
                        (
                            task,
                            Fiber {
                                body: String::new(),
                                ..fiber
                            },
                        )
                    }),
                )
            }
            Err(error) if error.is_missing_file() => return None,
            Err(error) => {
                let last = old_entry
                    .map(|entry| (Task::clone(&entry.task), entry.fiber.clone()))
                    .or_else(|| self.guess(id, path));
                let unreadable = Some(error.to_string());
                (
                    old.and_then(|old| old.key),
                    last.map(|(task, fiber)| (Task { unreadable, ..task }, fiber)),
                )
            }
        };
        let entry = shown.map(|(task, fiber)| {
            Arc::new(Entry {
                task: Arc::new(task),
                fiber,
                root: root.clone(),
                stamp: *stamp,
                has_report: *has_report,
            })
        });
        Some(Known {
            stamp: Some(digest(sighting.stamp)),
            key,
            progress,
            entry,
        })
    }

    /// A card for a file that has never parsed but seems to have a block, so that it can say why.
    fn guess(&self, id: &str, path: &Path) -> Option<(Task, Fiber)> {
        let mut bytes = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(FRONTMATTER_LIMIT).read_to_end(&mut bytes))
            .ok()?;
        let text = fiber::fs::decode(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes));
        let value = |key: &str| text.lines().find_map(|line| line.strip_prefix(key));
        value("shuttle:")?;
        let status = value("status:").and_then(|status| status.parse().ok());
        let task = Task {
            status: status.clone(),
            ..Task::blank(id.to_owned(), path.to_owned(), self.dir.clone())
        };
        let fiber = Fiber {
            id: id.to_owned(),
            name: task.leaf().to_owned(),
            path: path.to_owned(),
            status,
            ..Fiber::default()
        };
        Some((task, fiber))
    }

    fn set_problem(&mut self, problem: Option<String>) {
        self.has_changed |= self.problem != problem;
        self.problem = problem;
    }

    pub(crate) fn has_problem(&self) -> bool {
        self.problem.is_some()
    }

    /// Counts the shared uids again if need be, and notes whether that changes the listing.
    pub(crate) fn count_duplicates(&mut self, published: Option<&Listing>) {
        let keyed = self
            .known
            .iter()
            .filter_map(|(path, known)| Some((known.key?, &**path)));
        let duplicates = self
            .duplicates
            .get_or_insert_with(|| Arc::new(find_duplicates(keyed)));
        self.has_changed |= published.is_none_or(|listing| listing.duplicates != *duplicates);
    }

    pub(crate) fn notes(&mut self) -> Vec<Arc<Task>> {
        let mut earlier = std::mem::take(&mut self.note_keys);
        let tasks = self
            .known
            .values()
            .filter_map(|known| Some(&*known.entry.as_ref()?.task));
        let Some((wanted, (store, _))) = Wanted::by(tasks).zip(self.store.as_ref()) else {
            return Vec::new();
        };
        let others = (self.known.iter())
            .filter(|(path, known)| known.entry.is_none() && wanted.may_be(path, known.key));
        others
            .filter_map(|(path, known)| {
                let blank = Task::blank(store.id_of(path)?, path.to_path_buf(), self.dir.clone());
                let key = known.key.and_then(|sought| {
                    let read = || Some(crate::Location::of(&blank).read().ok()?.key);
                    let key = earlier.remove(&sought).or_else(read)?;
                    self.note_keys.insert(digest(&key), key.clone());
                    Some(key)
                });
                Some(note(blank, key, known.progress))
            })
            .collect()
    }

    pub(crate) fn listing(&mut self) -> Listing {
        self.count_duplicates(None);
        self.has_changed = false;
        let notes = self.notes();
        Listing {
            dir: self.dir.clone(),
            root: self.root().cloned(),
            entries: self
                .known
                .values()
                .filter_map(|known| known.entry.clone())
                .collect(),
            notes,
            problem: self.problem.clone(),
            degraded: None,
            refreshed_at: Timestamp::now(),
            refresh_took: self.refresh_took,
            duplicates: self.duplicates.clone().unwrap_or_default(),
            linked: self.links.values().cloned().collect(),
        }
    }
}

fn links_of(walk: &Walk) -> impl Iterator<Item = (PathBuf, PathBuf)> {
    let to_stores = walk
        .mounts
        .iter()
        .filter(|mount| mount.target.ends_with(".felt"));
    to_stores.filter_map(|mount| Some((mount.link.clone(), mount.target.parent()?.to_owned())))
}
