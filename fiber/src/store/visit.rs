//! The part of a walk that runs in parallel: what each entry of each directory is.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rustix::fs::FileType;

use super::listing::Base;
use super::walk::REPORT;
use super::{FiberFile, Mount, Stamp};
use crate::cache::Cache;
use crate::{Error, document, id};

/// Each level of a walk takes some stack.
pub(super) const MAX_DEPTH: usize = 512;
/// Sharing a level between threads takes much more.
const MAX_SHARED_DEPTH: usize = 16;
/// A directory with no more entries than this is not worth sharing between threads.
const FEW: usize = 4;

pub(super) enum Found {
    Entered(PathBuf),
    Fiber(FiberFile),
    Loose(String, PathBuf),
    Mount(Mount),
    CaseClash(String, Vec<String>),
    Error(Box<Error>),
    Below(Vec<Found>),
}

/// How many fibers there are in `found`, at any depth.
pub(super) fn count_fibers(found: &[Found]) -> usize {
    let count = |found: &Found| match found {
        Found::Below(below) => count_fibers(below),
        _ => usize::from(matches!(found, Found::Fiber(_))),
    };
    found.iter().map(count).sum()
}

/// How much of a walk's work can be spared.
#[derive(Clone, Copy, Default)]
pub(super) struct Shortcuts<'a> {
    pub cache: Option<&'a Cache>,
    /// Leaves every [`Stamp`] at its default.
    pub skip_stamps: bool,
    /// Does not list the directories entered.
    pub skip_dirs: bool,
}

/// All that lies in `path`, which has the id `id`. In a root, bare files are fibers.
pub(super) fn visit(path: &Path, id: &str, is_root: bool, shortcuts: Shortcuts) -> Vec<Found> {
    match Base::open(path, shortcuts.cache) {
        Ok(base) => {
            let depth = if is_root { 0 } else { id.split('/').count() };
            Place {
                base: &base,
                shortcuts,
                path,
                id,
                depth,
                has_report: false,
            }
            .visit()
        }
        Err(error) => failure(path, error).into_iter().collect(),
    }
}

/// The mount that `link` is, if it leads to a directory.
pub(super) fn mount(link: &Path, id: &str) -> Option<Found> {
    let target = link.canonicalize().ok().filter(|target| target.is_dir())?;
    Some(Found::Mount(Mount {
        id: id.to_owned(),
        link: link.to_owned(),
        target,
    }))
}

fn failure(path: &Path, cause: io::Error) -> Option<Found> {
    // What was deleted while the walk ran is simply not there.
    let is_gone = matches!(
        cause.kind(),
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
    );
    (!is_gone).then(|| {
        Found::Error(Box::new(Error::Io {
            path: path.to_owned(),
            cause,
        }))
    })
}

/// A directory being visited.
#[derive(Clone, Copy)]
struct Place<'a> {
    base: &'a Base<'a>,
    shortcuts: Shortcuts<'a>,
    path: &'a Path,
    id: &'a str,
    /// How far below the root of the store, or of a mount, it is.
    depth: usize,
    has_report: bool,
}

impl Place<'_> {
    fn visit(mut self) -> Vec<Found> {
        let listing = match self.depth {
            ..=MAX_DEPTH => self.base.list(self.path),
            _ => Err(io::Error::other(format!(
                "nested past the limit of {MAX_DEPTH} directories"
            ))),
        };
        let listing = match listing {
            Ok(listing) => listing,
            Err(error) => return failure(self.path, error).into_iter().collect(),
        };
        let (mut entries, mut may_clash) = (Vec::new(), false);
        for (name, kind) in listing.entries() {
            self.has_report |= name == REPORT;
            may_clash |= id::may_clash(name.as_bytes());
            if kind != FileType::RegularFile || name.as_bytes().ends_with(b".md") {
                entries.push((name, kind));
            }
        }
        let mut found = Vec::with_capacity(entries.len());
        if !self.shortcuts.skip_dirs {
            found.push(Found::Entered(self.path.to_owned()));
        }
        if may_clash {
            let names = listing
                .entries()
                .map(|(name, _)| name.to_string_lossy().into_owned());
            found.extend(
                id::case_clashes(names).map(|names| Found::CaseClash(self.id.to_owned(), names)),
            );
        }
        let inspect = |(name, kind): &(&OsStr, FileType)| self.inspect(name, *kind);
        if entries.len() > FEW && self.depth < MAX_SHARED_DEPTH {
            found.par_extend(entries.par_iter().filter_map(inspect));
        } else {
            found.extend(entries.iter().filter_map(inspect));
        }
        found
    }

    fn inspect(self, name: &OsStr, mut kind: FileType) -> Option<Found> {
        let mut path = PathBuf::with_capacity(self.path.as_os_str().len() + name.len() + 1);
        path.extend([self.path, Path::new(name)]);
        let name = name
            .to_str()
            .map_or_else(|| name.to_string_lossy(), id::nfc);
        let mut stamp = Stamp::default();
        // Some file systems do not say what an entry is.
        if kind == FileType::Unknown || kind == FileType::RegularFile && !self.shortcuts.skip_stamps
        {
            match self.base.stat(&path) {
                Ok(stat) => {
                    (kind, stamp) = (
                        FileType::from_raw_mode(stat.st_mode),
                        Stamp::from_stat(&stat),
                    )
                }
                Err(error) => return failure(&path, error),
            }
        }
        match kind {
            FileType::Directory => {
                let id = id::join(self.id, &name);
                let mut below = Place {
                    path: &path,
                    id: &id,
                    depth: self.depth + 1,
                    has_report: false,
                    ..self
                }
                .visit();
                if below.len() > 1 {
                    Some(Found::Below(below))
                } else {
                    below.pop()
                }
            }
            FileType::RegularFile => self.classify(&name, path, stamp, None),
            FileType::Symlink => mount(&path, &id::join(self.id, &name)).or_else(|| {
                let target = path.canonicalize().ok().filter(|target| target.is_file())?;
                let stamp = Stamp::of(&target).ok()?;
                self.classify(&name, target, stamp, Some(path))
            }),
            _ => None,
        }
    }

    /// A linked file is named by where its link sits.
    fn classify(
        self,
        name: &str,
        path: PathBuf,
        stamp: Stamp,
        link: Option<PathBuf>,
    ) -> Option<Found> {
        let (stem, bare) = (name.strip_suffix(".md")?, self.depth == 0);
        let id = match bare {
            true if document::lacks_frontmatter(&path) => return None,
            true => id::join(self.id, stem),
            false if stem == id::basename(self.id) => self.id.to_owned(),
            false => return Some(Found::Loose(id::join(self.id, stem), link.unwrap_or(path))),
        };
        Some(Found::Fiber(FiberFile {
            id,
            path,
            stamp,
            bare,
            has_report: self.has_report,
            link,
        }))
    }
}
