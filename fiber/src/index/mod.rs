//! Every fiber of a store at once, without the bodies.

mod record;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use jiff::Timestamp;
use rayon::prelude::*;

use crate::cache::Cache;
use crate::document::{self, Document};
use crate::error::{Error, Result};
use crate::links::{self, Link};
use crate::progress::Stage;
use crate::resolve::{Ids, Names};
use crate::{Fiber, FiberFile, Mounts, Store, Walk, fields, store};

/// A store as it was at one moment.
#[derive(Debug)]
pub struct Index {
    /// The fibers, in walk order.
    pub entries: Vec<Entry>,
    /// The fiber files that could not be read. They hide nothing else.
    pub unreadable: Vec<Unreadable>,
    /// What else the walk found. Its `files` have become the two lists above, and it has no `dirs`.
    pub walk: Walk,
    store: Store,
    ids: OnceLock<Ids>,
    loose: OnceLock<HashMap<String, PathBuf>>,
}

/// One fiber of an [`Index`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entry {
    /// Its frontmatter. The `body` is left empty; see [`read_body`](Self::read_body).
    pub fiber: Fiber,
    /// Its file.
    pub file: FiberFile,
    /// The links in its body.
    pub links: Vec<Link>,
    pub(crate) has_body: bool,
    /// What a search sees of the extras. A newline comes first, so that `^` does not match a key.
    pub(crate) extras_yaml: String,
    /// The label of a legacy `(label)=` first line.
    pub(crate) anchor: Option<String>,
}

/// A fiber file that could not be read, and why.
#[derive(Debug)]
pub struct Unreadable {
    /// The file.
    pub file: FiberFile,
    /// The reason.
    pub error: Error,
}

impl Entry {
    fn read(file: &FiberFile) -> Result<Self> {
        let (bytes, _) = document::read(&file.path)?;
        let parsed = Document::split(&bytes).and_then(|document| {
            let frontmatter = document.frontmatter()?;

            Ok(Self {
                fiber: Fiber::from_frontmatter(&document, &frontmatter)?,
                has_body: document.has_body(),
                file: FiberFile::default(),
                links: links::in_body(&document.body),
                extras_yaml: match fields::extras_yaml(&frontmatter) {
                    yaml if yaml.is_empty() => yaml,
                    yaml => format!("\n{yaml}"),
                },
                anchor: document.anchor().map(|(label, _)| label.to_owned()),
            })
        });
        parsed.map_err(|fault| fault.at(&file.path))
    }

    fn read_through(cache: Option<&Cache>, file: &FiberFile) -> Result<Self> {
        let Some(cache) = cache else {
            return Self::read(file);
        };
        if let Some(entry) = cache.get(&file.path, file.stamp).and_then(record::decode) {
            return Ok(entry);
        }
        let entry = Self::read(file)?;
        record::encode(&entry).inspect(|record| cache.put(&file.path, file.stamp, record));
        Ok(entry)
    }

    /// Reads a file that no walk has found.
    pub(crate) fn read_at(path: &Path, id: &str) -> Result<Self> {
        let file = FiberFile {
            id: id.to_owned(),
            path: path.to_owned(),
            ..FiberFile::default()
        };
        let mut entry = Self::read(&file)?;
        entry.place(file);
        Ok(entry)
    }

    /// Whether the body starts with `(<last segment of the id>)=`, as old versions wrote.
    pub(crate) fn has_legacy_anchor(&self) -> bool {
        self.anchor.as_deref() == Some(crate::id::basename(self.id()))
    }

    /// Adds what depends on where the file is to what depends on its contents.
    fn place(&mut self, file: FiberFile) {
        self.fiber.id.clone_from(&file.id);
        self.fiber.path.clone_from(&file.path);
        self.fiber.modified_at =
            Timestamp::from_nanosecond(file.stamp.mtime.into()).unwrap_or_default();
        self.file = file;
    }

    /// The fiber's id.
    pub fn id(&self) -> &str {
        &self.file.id
    }

    /// Reads the body from the file.
    pub fn read_body(&self) -> Result<String> {
        if !self.has_body {
            return Ok(String::new());
        }
        let (bytes, _) = document::read(&self.file.path)?;
        Ok(Document::split(&bytes)
            .map_err(|fault| fault.at(&self.file.path))?
            .body_text())
    }
}

impl Store {
    /// Reads every fiber, in parallel.
    ///
    /// What was parsed is kept in the [cache](Self::with_cache_dir), and used again only for files whose
    /// [`Stamp`](crate::Stamp) is unchanged. The answer is the same with or without it.
    pub fn index(&self) -> Index {
        self.index_with(Mounts::Follow)
    }

    /// Like [`index`](Self::index), with or without the fibers in mounts.
    pub fn index_with(&self, mounts: Mounts) -> Index {
        let started = Timestamp::now();

        let (mut walk, cache) = rayon::join(
            || self.walk_cached(mounts, false),
            || self.cache(&mounts.subject("fibers"), started),
        );
        // A failure leaves a blank in the list, which can then be filled in place.
        let failures = Mutex::new(Vec::new());
        let stage = Stage::begin("Reading fibers", walk.files.len());
        let read = |file: FiberFile| {
            stage.advance();
            let mut entry = Entry::read_through(cache.as_ref(), &file).unwrap_or_else(|error| {
                let failure = Unreadable {
                    file: file.clone(),
                    error,
                };
                failures
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .push(failure);
                Entry::default()
            });
            entry.place(file);
            entry
        };
        let mut entries: Vec<Entry> = std::mem::take(&mut walk.files)
            .into_par_iter()
            .map(read)
            .collect();
        let mut unreadable = failures
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner);
        if !unreadable.is_empty() {
            unreadable.sort_by(|a, b| a.file.id.cmp(&b.file.id));
            entries.retain(|entry| {
                unreadable
                    .binary_search_by(|failed| failed.file.id.cmp(&entry.file.id))
                    .is_err()
            });
            // What was deleted since the walk is simply not there.
            unreadable.retain(|failed| !failed.error.is_missing_file());
        }
        cache.iter().for_each(Cache::save);
        Index {
            entries,
            unreadable,
            walk,
            store: self.clone(),
            ids: OnceLock::new(),
            loose: OnceLock::new(),
        }
    }
}

impl Index {
    /// The store that was read.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Every fiber file, readable or not.
    pub fn files(&self) -> impl Iterator<Item = &FiberFile> {
        self.entries
            .iter()
            .map(|entry| &entry.file)
            .chain(self.unreadable.iter().map(|failed| &failed.file))
    }

    /// Files with a fiber's frontmatter but no directory of their own, and the ids they would have.
    pub fn strays(&self) -> Vec<&(String, PathBuf)> {
        self.walk
            .loose
            .par_iter()
            .filter(|(_, path)| store::is_stray(path))
            .collect()
    }

    /// The bare files at the root, by name, if there is more than the one allowed.
    pub fn flat_files(&self) -> Vec<&FiberFile> {
        let mut bare: Vec<_> = self.files().filter(|file| file.is_entry_point()).collect();
        bare.sort_by_cached_key(|file| format!("{}.md", file.id));
        if bare.len() > 1 { bare } else { Vec::new() }
    }
}

impl Names for Index {
    fn contains(&self, id: &str) -> bool {
        self.all().contains(id)
    }

    fn stray_at(&self, id: &str) -> Option<PathBuf> {
        let loose = self
            .loose
            .get_or_init(|| self.walk.loose.iter().cloned().collect());
        loose.get(id).filter(|path| store::is_stray(path)).cloned()
    }

    fn all(&self) -> &Ids {
        self.ids
            .get_or_init(|| self.files().map(|file| file.id.clone()).collect())
    }
}
