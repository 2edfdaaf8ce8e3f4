//! What is known of one store's files, and bringing it up to date one path at a time.
//!
//! Only real files under the store's real directory count. A link to another store makes that a
//! store of its own.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use fiber::{Fiber, Mounts, Stamp, Store, Walk};
use jiff::Timestamp;
use rayon::prelude::*;

use crate::catalog::Catalog;
use crate::duplicates::digest;
use crate::reading::{Earlier, Known, Sighting};
use crate::web::KeptWeb;
use crate::{Listing, bulk};

pub(crate) const REPORT: &str = "report.html";
/// The coarsest clock of any file system, in nanoseconds.
const TICK: i128 = 2_000_000_000;
const BULK: usize = 256;

pub(crate) struct Files {
    dir: Arc<Path>,
    store: Option<(Store, Arc<Path>)>,
    catalog: Catalog,
    pub(crate) web: Arc<KeptWeb>,
    /// Each link to another store, and that store's directory.
    links: BTreeMap<PathBuf, PathBuf>,
    problem: Option<String>,
    refresh_took: Duration,
    /// Whether a new listing would differ from the last in its links or its problem.
    has_changed: bool,
}

impl Files {
    pub(crate) fn new(dir: &Path) -> Self {
        Self {
            dir: dir.into(),
            store: None,
            catalog: Catalog::default(),
            web: Arc::default(),
            links: BTreeMap::new(),
            problem: None,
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
            let (known, card) = sighting.know((&files.dir, &root), read, Earlier::default)?;
            Some((sighting.path.into(), known, card))
        };
        let own = readable
            .chain(broken)
            .filter(|(file, _)| file.link.is_none());
        let known: Vec<_> = own.filter_map(know).collect();
        Self {
            catalog: Catalog::of(known),
            store: Some((store, root)),
            ..files
        }
    }

    /// Reads those of `paths` that are files of the store, and no others.
    pub(crate) fn read_some(dir: &Path, paths: &[impl AsRef<Path>]) -> Self {
        let mut files = Self::new(dir);
        if let Ok(store) = Store::open(dir) {
            let root: Arc<Path> = store.root().into();
            files.store = Some((store, root.clone()));
            let paths = paths.iter().map(AsRef::as_ref);
            for path in paths.filter(|path| path.starts_with(&root) && path.is_file()) {
                files.look_at(path);
            }
        }
        files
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
                .catalog
                .under(dir)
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
        if !walk.mounts.is_empty() || walk.files.iter().any(|file| file.link.is_some()) {
            self.web.distrust();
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
        self.catalog.get(&file.path).is_some_and(|known| {
            known.stamp == Some(digest(file.stamp)) && known.has_report == file.has_report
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
            .catalog
            .under(dir)
            .filter(|path| !present.contains(path.as_os_str()) && !is_unlisted(path));
        gone.map(Path::to_owned).collect()
    }

    /// A file that is gone along with its whole store is only out of reach, and is kept.
    fn forget(&mut self, path: &Path) {
        if self.root().is_some_and(|root| root.exists()) {
            self.catalog.remove(path);
            self.web.note(path);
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
            let is_settled = age.abs() >= TICK && failure.is_none();
            if let Some(error) = failure {
                shortage.get_or_init(|| error.to_string());
            }
            let earlier = || self.catalog.earlier(&sighting.path);
            let reading = sighting.know((&self.dir, root), fiber, earlier);
            let reading = reading.map(|(known, card)| {
                let stamp = known.stamp.filter(|_| is_settled);
                (Known { stamp, ..known }, card)
            });
            (sighting.path, reading)
        };
        let readings: Vec<_> = bulk::run(sightings.len() > BULK, || {
            sightings.into_par_iter().map(read).collect()
        });
        // A problem brings the next audit forward.
        if let Some(problem) = shortage.into_inner() {
            self.set_problem(Some(problem));
        }
        for (path, reading) in &readings {
            match reading {
                Some((known, card)) => {
                    self.catalog.insert(path, *known, card.as_deref());
                    self.web.note(path);
                }
                None => self.forget(path),
            }
        }
    }

    fn set_problem(&mut self, problem: Option<String>) {
        self.has_changed |= self.problem != problem;
        self.problem = problem;
    }

    pub(crate) fn has_problem(&self) -> bool {
        self.problem.is_some()
    }

    /// The directories that hold a card's file.
    pub(crate) fn dirs_of_cards(&self) -> HashSet<&Path> {
        let cards = self.catalog.cards().iter();
        cards.filter_map(|card| card.task.path.parent()).collect()
    }

    /// Whether a new listing would differ from the last.
    pub(crate) fn has_changed(&mut self) -> bool {
        let store = self.store.as_ref().map(|(store, _)| store);
        self.has_changed |= store.is_some_and(|store| self.catalog.settle(store, &self.dir));
        self.has_changed
    }

    pub(crate) fn listing(&mut self) -> Listing {
        self.has_changed();
        self.has_changed = false;
        Listing {
            dir: self.dir.clone(),
            root: self.root().cloned(),
            entries: self.catalog.cards().to_vec(),
            notes: self.catalog.notes.clone(),
            problem: self.problem.clone(),
            degraded: None,
            refreshed_at: Timestamp::now(),
            refresh_took: self.refresh_took,
            duplicates: self.catalog.duplicates.clone(),
            linked: self.links.values().cloned().collect(),
            web: None,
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
