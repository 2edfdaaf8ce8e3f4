//! Changing a fiber on disk: lock, read, edit, replace.

use std::ops::{Deref, DerefMut};
use std::path::Path;

use crate::error::{At, Error, Result};
use crate::fs::Staged;
use crate::lock::FiberLock;
use crate::{Draft, Fiber, document, fiber, store};

/// A fiber under its lock. It has the setters of [`Draft`]; [`commit`](Self::commit) writes their
/// changes, and dropping it writes nothing.
///
/// ```
/// # let project = tempfile::tempdir()?;
/// # let path = project.path().join("kiln.md");
/// std::fs::write(&path, "---\nid: 01ARZ3NDEKTSV4RRFFQ69G5FAV\nname: Kiln # gas\n---\n")?;
///
/// let mut editor = fiber::Editor::open(&path)?;
/// editor.set_name("Oven")?;
/// editor.set(&["firing", "cone"], 6)?;
/// editor.commit()?;
///
/// let text = std::fs::read_to_string(&path)?;
/// assert!(text.ends_with("name: Oven # gas\nfiring:\n    cone: 6\n---\n"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Editor {
    draft: Draft,
    /// The bytes that were on disk.
    original: Vec<u8>,
    lock: FiberLock,
}

impl Editor {
    /// Takes the fiber's lock, and then reads it. It gives up on a lock that is held for five seconds
    /// with no write.
    ///
    /// The fiber's id is worked out from the path. In a view or a mount, use [`open_as`](Self::open_as).
    pub fn open(path: &Path) -> Result<Self> {
        Self::open_as(path, &store::id_by_path(path).unwrap_or_default())
    }

    /// Like [`open`](Self::open), for a fiber whose id is known.
    pub fn open_as(path: &Path, id: &str) -> Result<Self> {
        let lock = FiberLock::acquire(path)?;
        let (original, metadata) = match document::read(&lock.path) {
            Err(error) if error.is_missing_file() => {
                lock.discard();
                return Err(error);
            }
            read => read?,
        };
        let mut draft = Draft::parse(&original, &lock.path, id)?;
        draft.fiber_mut().modified_at = fiber::modified_at(&metadata);
        store::complete_ignore_file(&lock.path);
        Ok(Self {
            draft,
            original,
            lock,
        })
    }

    /// Opens the fiber, applies `change` and commits. If a program that takes no lock writes the file
    /// meanwhile, it starts again from that program's version, a few times.
    pub fn update(
        path: &Path,
        id: &str,
        mut change: impl FnMut(&mut Draft) -> Result<()>,
    ) -> Result<Fiber> {
        let mut retries = 0..4;
        loop {
            let mut editor = Self::open_as(path, id)?;
            change(&mut editor)?;
            match editor.commit() {
                Err(Error::Changed { .. }) if retries.next().is_some() => {}
                result => return result,
            }
        }
    }

    /// Writes the changes, if there are any, and releases the lock. A fiber without a ULID gains one.
    ///
    /// Fails with [`Error::Changed`] if the file is no longer what was read.
    pub fn commit(mut self) -> Result<Fiber> {
        self.save()?;
        Ok(std::mem::take(self.draft.fiber_mut()))
    }

    /// Like [`commit`](Self::commit), but keeps the lock for further changes.
    pub fn save(&mut self) -> Result<()> {
        if self.draft.to_bytes() == self.original {
            return Ok(());
        }
        self.draft.ensure_uid()?;
        let (path, bytes) = (&self.lock.path, self.draft.to_bytes());
        let mut fiber = Fiber::parse(&bytes, path, &self.draft.fiber().id).map_err(|error| {
            Error::Refused(format!(
                "the edit would leave a file that cannot be read: {error}"
            ))
        })?;
        let staged = Staged::write(path, &bytes, 0o644).at(path)?;
        fiber.modified_at = fiber::modified_at(&staged.metadata().at(path)?);
        // Compared after the slow write, to leave another program the least time to slip in.
        if document::read(path)?.0 != self.original {
            return Err(Error::Changed { path: path.clone() });
        }
        staged.replace().at(path)?;
        (*self.draft.fiber_mut(), self.original) = (fiber, bytes);
        Ok(())
    }
}

impl Deref for Editor {
    type Target = Draft;

    fn deref(&self) -> &Draft {
        &self.draft
    }
}

impl DerefMut for Editor {
    fn deref_mut(&mut self) -> &mut Draft {
        &mut self.draft
    }
}
