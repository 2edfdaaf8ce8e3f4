//! Finding a store's fiber files, in parallel and in a fixed order.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::visit::{self, Found, Shortcuts, visit};
use super::{Stamp, Store};
use crate::cache::Cache;
use crate::progress::Stage;
use crate::{Error, id};

/// What a walk found. Each list is depth first, with a directory's entries in byte order.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Walk {
    /// The fiber files. They have not been parsed.
    pub files: Vec<FiberFile>,
    /// The real path of every directory entered.
    pub dirs: Vec<PathBuf>,
    /// The mounts, whether or not they were followed.
    pub mounts: Vec<Mount>,
    /// Directories and links that could not be read.
    pub errors: Vec<Error>,
    /// Other markdown files, with the id that each would have in a directory of its own.
    pub loose: Vec<(String, PathBuf)>,
    /// Files `x/x.md` that lose their id to a bare `x.md`.
    pub shadowed: Vec<FiberFile>,
    /// Names in one directory that differ only in case, with that directory's id.
    pub(crate) case_clashes: Vec<(String, Vec<String>)>,
}

/// The file of one fiber.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct FiberFile {
    /// The fiber's id.
    pub id: String,
    /// The file, with symlinks resolved.
    pub path: PathBuf,
    /// The file's stamp when the walk saw it.
    pub stamp: Stamp,
    /// Whether it lies directly in a store's or a mount's root, with no directory of its own.
    pub bare: bool,
    /// Whether `report.html` lies beside it.
    pub has_report: bool,
    /// The symlink that it was reached by, if any.
    pub link: Option<PathBuf>,
}

impl FiberFile {
    /// Whether this is a bare file in the root of the store itself.
    pub fn is_entry_point(&self) -> bool {
        self.bare && !self.id.contains('/')
    }

    /// The report beside the file, if there is one.
    pub fn report_path(&self) -> Option<PathBuf> {
        self.has_report.then(|| {
            self.link
                .as_ref()
                .unwrap_or(&self.path)
                .with_file_name(REPORT)
        })
    }
}

pub(super) const REPORT: &str = "report.html";

/// A symlink to a directory, whose fibers appear below the link's own id.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mount {
    /// The prefix of its fibers' ids.
    pub id: String,
    /// The symlink.
    pub link: PathBuf,
    /// The real directory.
    pub target: PathBuf,
}

/// Whether a walk enters mounts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mounts {
    /// Enter each real target once.
    Follow,
    /// Only list them.
    Skip,
}

impl Mounts {
    /// A cache keeps only the rows that its last reader used, so each kind of walk has its own.
    pub(crate) fn subject(self, name: &str) -> String {
        match self {
            Self::Follow => name.to_owned(),
            Self::Skip => format!("own-{name}"),
        }
    }
}

impl Store {
    /// Walks the whole store, mounts included.
    pub fn walk(&self) -> Walk {
        self.walk_under(&self.root, Mounts::Follow)
    }

    /// Walks `dir`, which is the [`root`](Self::root) or a directory below it. One that is missing,
    /// hidden or outside the store gives an empty walk.
    pub fn walk_under(&self, dir: &Path, mounts: Mounts) -> Walk {
        self.walk_with(
            &dir.components().collect::<PathBuf>(),
            mounts,
            Shortcuts::default(),
        )
    }

    /// The id of every fiber, in walk order. It reads no fiber, and uses the cache as [`index`](Self::index) does.
    pub fn ids(&self) -> Vec<String> {
        let walk = self.walk_cached(Mounts::Follow, true);
        walk.files.into_iter().map(|file| file.id).collect()
    }

    /// Walks the whole store, without reading again the directories that have not changed.
    pub(crate) fn walk_cached(&self, mounts: Mounts, skip_stamps: bool) -> Walk {
        let _stage = Stage::begin("Finding fibers", 0);
        let cache = self.cache(&mounts.subject("directories"), Timestamp::now());
        let walk = self.walk_with(
            &self.root,
            mounts,
            Shortcuts {
                cache: cache.as_ref(),
                skip_stamps,
                skip_dirs: true,
            },
        );
        cache.iter().for_each(Cache::save);
        walk
    }

    fn walk_with(&self, dir: &Path, mounts: Mounts, shortcuts: Shortcuts) -> Walk {
        let mut walker = Walker {
            store: self,
            mounts,
            shortcuts,
            mounted: HashSet::new(),
            walk: Walk::default(),
        };
        if let Some(id) = self.dir_id(dir).filter(|id| !id::is_hidden(id)) {
            let found = match dir.is_symlink() {
                true => visit::mount(dir, &id).into_iter().collect(),
                false => visit(dir, &id, id.is_empty(), shortcuts),
            };
            walker.walk.files.reserve(visit::count_fibers(&found));
            walker.gather(found);
        }
        walker.finish()
    }
}

/// Puts what the threads found in order. Mounts are entered here, so the first link to a target wins.
struct Walker<'a> {
    store: &'a Store,
    mounts: Mounts,
    shortcuts: Shortcuts<'a>,
    mounted: HashSet<PathBuf>,
    walk: Walk,
}

impl Walker<'_> {
    fn gather(&mut self, found: Vec<Found>) {
        for found in found {
            match found {
                Found::Entered(dir) => self.walk.dirs.push(dir),
                Found::Fiber(file) => self.walk.files.push(file),
                Found::Loose(id, path) => self.walk.loose.push((id, path)),
                Found::Error(error) => self.walk.errors.push(*error),
                Found::CaseClash(id, names) => self.walk.case_clashes.push((id, names)),
                Found::Below(found) => self.gather(found),
                Found::Mount(mount) => {
                    let is_circular = self.store.is_circular(&mount.link, &mount.target);
                    if is_circular || !self.mounted.insert(mount.target.clone()) {
                        continue;
                    }
                    self.walk.mounts.push(mount.clone());
                    if self.mounts == Mounts::Follow {
                        self.gather(visit(&mount.target, &mount.id, true, self.shortcuts));
                    }
                }
            }
        }
    }

    fn finish(mut self) -> Walk {
        let files = &mut self.walk.files;
        let bare: HashSet<String> = files
            .iter()
            .filter(|file| file.bare)
            .map(|file| file.id.clone())
            .collect();
        if !bare.is_empty() {
            self.walk.shadowed = files
                .extract_if(.., |file| !file.bare && bare.contains(&file.id))
                .collect();
        }
        self.walk
    }
}
