//! Finding a store's fiber files, in parallel and in a fixed order.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rustix::fs::{AtFlags, CWD, Dir, FileType, Mode, OFlags};

use super::{Stamp, Store};
use crate::{Error, document, id};

/// Each level of a walk holds a file descriptor and some stack.
pub(super) const MAX_DEPTH: usize = 128;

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

const REPORT: &str = "report.html";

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

impl Store {
    /// Walks the whole store, mounts included.
    pub fn walk(&self) -> Walk {
        self.walk_under(&self.root, Mounts::Follow)
    }

    /// Walks `dir`, which is the [`root`](Self::root) or a directory below it. One that is missing,
    /// hidden or outside the store gives an empty walk.
    pub fn walk_under(&self, dir: &Path, mounts: Mounts) -> Walk {
        let mut walker = Walker {
            store: self,
            mounts,
            mounted: HashSet::new(),
            walk: Walk::default(),
        };
        if let Some(id) = self.dir_id(dir).filter(|id| !id::is_hidden(id)) {
            let found = match dir.is_symlink() {
                true => follow_link(dir.to_owned(), &id, None).into_iter().collect(),
                false => visit(
                    CWD,
                    dir.as_os_str(),
                    &Place {
                        path: dir,
                        id: &id,
                        depth: id.split_terminator('/').count(),
                        is_root: id.is_empty(),
                    },
                ),
            };
            walker.gather(found);
        }
        walker.finish()
    }
}

enum Found {
    Entered(PathBuf),
    Fiber(FiberFile),
    Loose(String, PathBuf),
    Mount(Mount),
    Error(Box<Error>),
    CaseClash(String, Vec<String>),
    Below(Vec<Found>),
}

/// Puts what the threads found in order. Mounts are entered here, so the first link to a target wins.
struct Walker<'a> {
    store: &'a Store,
    mounts: Mounts,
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
                    let is_circular = mount.link.starts_with(&mount.target)
                        || self.store.root.starts_with(&mount.target);
                    if is_circular || !self.mounted.insert(mount.target.clone()) {
                        continue;
                    }
                    self.walk.mounts.push(mount.clone());
                    if self.mounts == Mounts::Follow {
                        let place = Place {
                            path: &mount.target,
                            id: &mount.id,
                            depth: 0,
                            is_root: true,
                        };
                        self.gather(visit(CWD, mount.target.as_os_str(), &place));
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

/// A directory being visited.
struct Place<'a> {
    path: &'a Path,
    id: &'a str,
    depth: usize,
    /// Whether it is the root of the store or of a mount, where bare files are fibers.
    is_root: bool,
}

fn failure(path: &Path, cause: impl Into<io::Error>) -> Option<Found> {
    let error = Error::Io {
        path: path.to_owned(),
        cause: cause.into(),
    };
    // What was deleted while the walk ran is simply not there.
    (!error.is_missing_file()).then(|| Found::Error(Box::new(error)))
}

fn visit(parent: BorrowedFd, name: &OsStr, place: &Place) -> Vec<Found> {
    let listed = list(parent, name, place.depth).and_then(|(dir, mut entries)| {
        let fd = dir.fd()?;
        let has_report = entries.iter().any(|(name, _)| name == REPORT);
        let inspect =
            |(name, kind): &(OsString, FileType)| inspect(fd, name, *kind, place, has_report);
        let mut found = Vec::with_capacity(entries.len() + 1);
        found.push(Found::Entered(place.path.to_owned()));
        if entries.iter().any(|(name, _)| {
            name.as_bytes()
                .iter()
                .any(|byte| byte.is_ascii_uppercase() || !byte.is_ascii())
        }) {
            let names = entries
                .iter()
                .map(|(name, _)| name.to_string_lossy().into_owned());
            found.extend(
                id::case_clashes(names).map(|names| Found::CaseClash(place.id.to_owned(), names)),
            );
        }
        entries.retain(|(name, kind)| {
            *kind != FileType::RegularFile || name.as_bytes().ends_with(b".md")
        });
        if entries.len() > 8 {
            found.par_extend(entries.par_iter().filter_map(inspect));
        } else {
            found.extend(entries.iter().filter_map(inspect));
        }
        Ok(found)
    });
    listed.unwrap_or_else(|error| match error.kind() {
        io::ErrorKind::NotADirectory => Vec::new(),
        _ => failure(place.path, error).into_iter().collect(),
    })
}

/// Opens a directory, and lists the entries that are not hidden, sorted.
fn list(
    parent: BorrowedFd,
    name: &OsStr,
    depth: usize,
) -> io::Result<(Dir, Vec<(OsString, FileType)>)> {
    if depth > MAX_DEPTH {
        return Err(io::Error::other(format!(
            "nested past the limit of {MAX_DEPTH} directories"
        )));
    }
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let mut dir = Dir::new(rustix::fs::openat(parent, name, flags, Mode::empty())?)?;
    let mut entries = Vec::new();
    while let Some(entry) = dir.read() {
        let entry = entry?;
        let (name, kind) = (entry.file_name().to_bytes(), entry.file_type());
        if !name.starts_with(b".") {
            entries.push((OsStr::from_bytes(name).to_owned(), kind));
        }
    }
    entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    Ok((dir, entries))
}

fn inspect(
    dir: BorrowedFd,
    name: &OsStr,
    kind: FileType,
    place: &Place,
    has_report: bool,
) -> Option<Found> {
    let mut path = PathBuf::with_capacity(place.path.as_os_str().len() + name.len() + 1);
    path.extend([place.path, Path::new(name)]);
    let text = name.to_string_lossy();
    let text = id::nfc(&text);
    // Some file systems do not say what an entry is.
    let (kind, stamp) = match kind {
        FileType::RegularFile | FileType::Unknown => {
            match rustix::fs::statat(dir, name, AtFlags::SYMLINK_NOFOLLOW) {
                Ok(stat) => (
                    FileType::from_raw_mode(stat.st_mode),
                    Stamp::from_stat(&stat),
                ),
                Err(error) => return failure(&path, error),
            }
        }
        _ => (kind, Stamp::default()),
    };
    match kind {
        FileType::Directory => {
            let below = Place {
                path: &path,
                id: &id::join(place.id, &text),
                depth: place.depth + 1,
                is_root: false,
            };
            Some(Found::Below(visit(dir, name, &below)))
        }
        FileType::Symlink => {
            follow_link(path, &id::join(place.id, &text), Some((place, has_report)))
        }
        FileType::RegularFile => classify(
            &text,
            place,
            FiberFile {
                id: String::new(),
                path,
                stamp,
                bare: false,
                has_report,
                link: None,
            },
        ),
        _ => None,
    }
}

/// A link to a directory is a mount, and one to a file is named by where the link sits.
fn follow_link(link: PathBuf, id: &str, within: Option<(&Place, bool)>) -> Option<Found> {
    let target = link.canonicalize().ok()?;
    if target.is_dir() {
        return Some(Found::Mount(Mount {
            id: id.to_owned(),
            link,
            target,
        }));
    }
    let (place, has_report) = within.filter(|_| target.is_file())?;
    let stamp = Stamp::of(&target).ok()?;
    classify(
        id::basename(id),
        place,
        FiberFile {
            id: String::new(),
            path: target,
            stamp,
            bare: false,
            has_report,
            link: Some(link),
        },
    )
}

fn classify(name: &str, place: &Place, file: FiberFile) -> Option<Found> {
    let stem = name.strip_suffix(".md")?;
    if place.is_root {
        let is_fiber = !document::lacks_frontmatter(&file.path);
        is_fiber.then(|| {
            Found::Fiber(FiberFile {
                id: id::join(place.id, stem),
                bare: true,
                ..file
            })
        })
    } else if stem == id::basename(place.id) {
        Some(Found::Fiber(FiberFile {
            id: place.id.to_owned(),
            ..file
        }))
    } else {
        Some(Found::Loose(
            id::join(place.id, stem),
            file.link.unwrap_or(file.path),
        ))
    }
}
