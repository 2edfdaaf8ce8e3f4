//! The files that the daemon will show: a store's, a task's project's, and those that agents sent.

use std::fs::File;
use std::io::{self, Seek};
use std::path::{Component, Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use stores::Index;

use crate::history::measure;
use crate::{Site, working_dir};

#[derive(Debug, thiserror::Error)]
pub enum NotShown {
    #[error("the path must be absolute")]
    Relative,
    #[error(
        "only files in a store or a task's project_dir, and sent files, are served, and none that is hidden"
    )]
    Forbidden,
    #[error("there is no regular file at that path")]
    Missing,
    #[error("the file cannot be read: {0}")]
    Unreadable(#[from] io::Error),
}

/// A regular file, open for reading.
pub struct ShownFile {
    pub file: File,
    pub metadata: std::fs::Metadata,
}

impl ShownFile {
    /// Its length and SHA-256, as of one reading.
    pub fn measure(&mut self) -> io::Result<(u64, String)> {
        let measured = measure(self.file.try_clone()?)?;
        self.file.rewind()?;
        Ok(measured)
    }
}

impl Site {
    /// Opens a file if it may be shown. Of any other path, it does not even say whether it exists.
    pub fn open_shown(&self, index: &Index, path: &Path) -> Result<ShownFile, NotShown> {
        if !path.is_absolute() {
            return Err(NotShown::Relative);
        }
        let real = real_path(path).ok_or(NotShown::Forbidden)?;
        let (root, below) = self
            .roots(index)
            .find_map(|root| Some((root.clone(), visible_below(&root, &real)?)))
            .or_else(|| self.as_sent(&real))
            .ok_or(NotShown::Forbidden)?;
        let file = open_without_links(&root, below).map_err(|error| match error {
            rustix::io::Errno::ACCESS => NotShown::Unreadable(error.into()),
            _ => NotShown::Missing,
        })?;
        let metadata = file.metadata()?;
        match metadata.is_file() {
            true => Ok(ShownFile { file, metadata }),
            false => Err(NotShown::Missing),
        }
    }

    /// Real directories. One that holds the home directory would hold the user's keys.
    fn roots<'a>(&'a self, index: &'a Index) -> impl Iterator<Item = PathBuf> + 'a {
        let stores = index.listings().iter();
        let stores = stores.filter_map(|listing| Some(listing.root.as_deref()?.to_owned()));
        let mut seen = std::collections::HashSet::new();
        let projects = index.entries().iter().filter_map(move |entry| {
            let (task, block) = (&entry.task, entry.task.block.as_ref()?);
            let is_new = task.host() == Some(&self.settings.host_id)
                && seen.insert((&task.store, block.project_dir.as_ref()?));
            is_new.then(|| {
                working_dir(self.env(), task, block)
                    .ok()?
                    .canonicalize()
                    .ok()
            })?
        });
        let home = real_path(self.env().home()).unwrap_or_default();
        stores
            .chain(projects)
            .filter(move |root| root.parent().is_some() && !home.starts_with(root))
    }

    /// A sent file that has since become a link does not vouch for where that leads.
    fn as_sent<'a>(&self, real: &'a Path) -> Option<(PathBuf, &'a Path)> {
        let dir = real.parent()?;
        let name = visible_below(dir, real)?;
        let is_it = |sent: &Path| sent.parent().and_then(real_path).as_deref() == Some(dir);
        let was_sent = self.history().was_sent(real, is_it);
        was_sent.then(|| (dir.to_owned(), name))
    }
}

/// The path with its links resolved, as far as it exists.
fn real_path(path: &Path) -> Option<PathBuf> {
    path.ancestors().find_map(|known| {
        let rest = path.strip_prefix(known).ok()?.components();
        Some(
            known
                .canonicalize()
                .ok()?
                .components()
                .chain(rest)
                .collect(),
        )
    })
}

fn visible_below<'a>(root: &Path, real: &'a Path) -> Option<&'a Path> {
    let is_visible = |part| matches!(part, Component::Normal(name) if !name.as_encoded_bytes().starts_with(b"."));
    let below = real.strip_prefix(root).ok()?;
    below.components().all(is_visible).then_some(below)
}

/// A worker could swap a directory for a link after the check, so none is followed. A pipe would block.
fn open_without_links(root: &Path, below: &Path) -> rustix::io::Result<File> {
    let flags =
        OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let root = rustix::fs::open(root, flags, Mode::empty())?;
    let open = |dir, name| rustix::fs::openat(dir, name, flags, Mode::empty());
    below.iter().try_fold(root, open).map(File::from)
}
