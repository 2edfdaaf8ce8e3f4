//! Making and deleting fibers.

use std::io::ErrorKind;
use std::path::Path;

use super::visit::MAX_DEPTH;
use super::{Mounts, Store};
use crate::error::{At, Error, Result, refuse};
use crate::fs::Staged;
use crate::lock::FiberLock;
use crate::{Draft, Fiber, id};

/// The top-level directory for roles, which need not be a fiber.
pub(crate) const ROLES: &str = "roles";
/// File systems allow 255 bytes for a name, and the lock's is the longest that a fiber needs.
const MAX_BASENAME: usize = 255 - ".md.lock".len();

/// What someone typed to name a new fiber.
///
/// ```
/// let slug = fiber::Slug::parse("[urgent] Shed/Fix the Roof!")?;
/// assert_eq!((slug.id.as_str(), &slug.tags[..]), ("Shed/fix-the-roof", &["urgent".to_owned()][..]));
/// # Ok::<(), fiber::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slug {
    /// The path, with its last segment made into a [slug](id::slug).
    pub id: String,
    /// The `[tag]` groups that came before it.
    pub tags: Vec<String>,
}

impl Slug {
    /// Refuses a path that leaves the store, is hidden, or has nothing to make a slug of.
    pub fn parse(typed: &str) -> Result<Self> {
        let (mut path, mut tags) = (typed.trim(), Vec::new());
        while let Some((tag, rest)) = path
            .strip_prefix('[')
            .and_then(|group| group.split_once(']'))
        {
            tags.extend(Some(tag.trim().to_owned()).filter(|tag| !tag.is_empty()));
            path = rest.trim_start();
        }
        if path.starts_with('/') || path.split('/').any(|segment| segment.trim() == "..") {
            refuse!(
                "\"{typed}\" leads outside the store; give a path without `..` or a leading `/`"
            );
        }
        let path = id::clean(path);
        let slug = id::slug(id::basename(&path));
        if slug.is_empty() {
            refuse!(
                "\"{typed}\" leaves nothing to name a directory by; use some Latin letters or digits"
            );
        }
        let id = id::join(id::parent(&path), &slug);
        refuse_unusable_id(&id)?;
        Ok(Self { id, tags })
    }
}

/// Refuses an id that no new fiber may have.
pub fn refuse_unusable_id(id: &str) -> Result<()> {
    if id.is_empty() || id != id::clean(id) || id::is_hidden(id) || id.contains(char::is_control) {
        refuse!(
            "\"{id}\" cannot be an id: no part of one may be empty, start with a dot or hold a control character"
        );
    }
    if id::basename(id).len() > MAX_BASENAME {
        refuse!(
            "the last segment of \"{id}\" is too long, past the limit of {MAX_BASENAME} bytes; shorten it"
        );
    }
    if id.split('/').count() > MAX_DEPTH {
        refuse!(
            "\"{id}\" is nested past the limit of {} directories",
            MAX_DEPTH
        );
    }
    Ok(())
}

impl Store {
    /// Where a new fiber belongs: `starter/feeding` goes below the one fiber named `starter`, unless
    /// the path makes sense from the top as it is.
    pub fn place(&self, id: &str) -> Result<String> {
        let Some((first, _)) = id.split_once('/') else {
            return Ok(id.to_owned());
        };
        let parent = id::parent(id);
        let stays = first == ROLES
            || self.file_of(first).is_some()
            || self.file_of(parent).is_some()
            || !self
                .walk_under(&self.dir_of(parent), Mounts::Follow)
                .files
                .is_empty();
        if stays {
            return Ok(id.to_owned());
        }
        let namesakes = self
            .ids()
            .into_iter()
            .filter(|other| id::basename(other) == first);
        let mut candidates: Vec<String> = namesakes
            .map(|other| id::join(id::parent(&other), id))
            .collect();
        if candidates.len() > 1 {
            candidates.sort();
            return Err(Error::Ambiguous {
                query: id.to_owned(),
                candidates,
            });
        }
        Ok(candidates.pop().unwrap_or_else(|| id.to_owned()))
    }

    /// Writes `draft` as the new fiber `id`. Missing parents become plain directories.
    ///
    /// Of several processes that add the same id at once, exactly one succeeds.
    pub fn add(&self, id: &str, draft: &Draft) -> Result<Fiber> {
        refuse_unusable_id(id)?;
        let in_use = || {
            Error::Refused(format!(
                "the fiber {id} already exists; edit it, or choose another slug"
            ))
        };
        let dir = self.dir_of(id);
        if self.file_of(id).is_some() {
            return Err(in_use());
        } else if let Some(path) = self.stray_at(id) {
            return Err(Error::Stray { path });
        } else if dir.is_symlink() {
            refuse!("{id} is a link to another directory; choose another slug");
        } else if self.is_behind_a_circular_link(&dir) {
            refuse!(
                "{id} lies behind a circular link, where it would never be listed; choose another slug"
            );
        }
        let (path, bytes) = (
            dir.join(format!("{}.md", id::basename(id))),
            draft.to_bytes(),
        );
        Fiber::parse(&bytes, &path, id)?;
        match std::fs::create_dir_all(&dir)
            .and_then(|()| Staged::write(&path, &bytes, 0o644)?.create())
        {
            Ok(()) => {
                super::complete_ignore_file(&path);
                Fiber::read(&path.canonicalize().at(&path)?, id)
            }
            Err(error) if error.kind() == ErrorKind::AlreadyExists && path.exists() => {
                Err(in_use())
            }
            Err(error) => {
                self.prune(&dir);
                Err(error).at(&path)
            }
        }
    }

    /// Deletes the file of the fiber `id`, and the directories that this empties. Its children and
    /// companions stay, and so does the target of a file that is a symlink.
    pub fn remove(&self, id: &str) -> Result<()> {
        let path = self.file_of(id).ok_or_else(|| Error::NotFound {
            query: id.to_owned(),
            similar: Vec::new(),
        })?;
        let lock = FiberLock::acquire(&path)?;
        let removed = std::fs::remove_file(&path).at(&path);
        lock.discard();
        self.prune(path.parent().unwrap_or(&path));
        removed
    }

    /// Removes `dir` and its ancestors while they are empty, short of the root or a mount.
    pub(crate) fn prune(&self, dir: &Path) {
        for dir in dir
            .ancestors()
            .take_while(|dir| *dir != self.root && dir.starts_with(&self.root))
        {
            if std::fs::remove_dir(dir).is_err() && dir.symlink_metadata().is_ok() {
                return;
            }
        }
    }
}
