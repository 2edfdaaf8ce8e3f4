//! A move is several writes. It is written down first, so that an interrupted one can be finished.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::symlinks::Repoint;
use crate::error::{At, Error, Result, refuse};
use crate::format::{Format, Unusable};
use crate::fs::{self, FileLock};
use crate::lock::{self, FiberLock};
use crate::progress::counted;
use crate::{Draft, Editor, Entry, Store, id};

/// Both names match `.*.tmp`, which git ignores.
const PLAN_FILE: &str = ".move.tmp";
const LOCK_FILE: &str = ".move-lock.tmp";
const FORMAT: Format = Format(1);
const PATIENCE: Duration = Duration::from_secs(30);

/// All that a move will do, in ids of the outermost store. Each step is safe to repeat.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Plan {
    /// What was asked for, by which the same request is known again.
    pub request: String,
    /// Whether the move leaves or enters the view that asked for it.
    pub crosses: bool,
    pub renames: Vec<Rename>,
    pub repoints: Vec<Repoint>,
    pub rewrites: Vec<Rewrite>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Rename {
    pub from: String,
    pub to: String,
    /// Whether the file `<from>.md` gets a directory, or the directory `<from>` moves.
    pub is_file: bool,
}

impl Rename {
    /// What is renamed, and to what.
    pub(super) fn paths(&self, store: &Store) -> (PathBuf, PathBuf) {
        if self.is_file {
            let name = format!("{}.md", id::basename(&self.to));
            return (
                store.loose_file(&self.from),
                store.dir_of(&self.to).join(name),
            );
        }
        // The directory keeps the spelling that its file has, composed or not.
        let source = store.dir_of(&self.from);
        let destination = store
            .dir_of(id::parent(&self.to))
            .join(source.file_name().unwrap_or_default());
        (source, destination)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Rewrite {
    /// The fiber, by its id after the renames.
    pub id: String,
    new_targets: BTreeMap<String, String>,
    /// All its targets once this is done. A new target may be an old one too, so it is not done twice.
    outcome: Vec<String>,
}

impl Rewrite {
    /// Tries the change on a copy, so that a move that could not be finished is never begun.
    pub(super) fn rehearse(
        entry: &Entry,
        id: String,
        new_targets: BTreeMap<String, String>,
    ) -> Result<Self> {
        let mut draft = Draft::read(&entry.file.path, entry.id())?;
        let renamed = |old: String| new_targets.get(&old).cloned().unwrap_or(old);
        let outcome: Vec<String> = draft.targets().into_iter().map(renamed).collect();
        draft.retarget(&new_targets)?;
        if draft.targets() != outcome {
            let wanted: Vec<String> = new_targets.into_values().collect();
            refuse!(
                "{} would have to refer to {}, but an input cannot name an id with a `.`, nor a link one with a `#`, `|` or bracket; rename that directory first",
                entry.id(),
                crate::error::list(&wanted)
            );
        }
        Ok(Self {
            id,
            new_targets,
            outcome,
        })
    }
}

pub(super) fn is_pending(store: &Store) -> bool {
    store.root().join(PLAN_FILE).exists()
}

/// The right to move fibers in a store, which one process has at a time.
pub(super) struct Journal<'a> {
    store: &'a Store,
    path: PathBuf,
    _lock: FileLock,
}

impl<'a> Journal<'a> {
    pub(super) fn open(store: &'a Store) -> Result<Self> {
        let lock_path = store.root().join(LOCK_FILE);
        let lock = FileLock::acquire(&lock_path, PATIENCE).at(&lock_path)?;
        Ok(Self {
            store,
            path: store.root().join(PLAN_FILE),
            _lock: lock,
        })
    }

    /// Finishes the move that was interrupted, if one was.
    pub(super) fn resume(&self) -> Result<Option<Plan>> {
        let bytes = match std::fs::read(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            bytes => bytes.at(&self.path)?,
        };
        let is_id = |id: &String| !id.is_empty() && !id::is_hidden(id);
        let is_sound = |plan: &Plan| {
            plan.renames
                .iter()
                .all(|rename| is_id(&rename.from) && is_id(&rename.to))
                && plan.repoints.iter().all(Repoint::is_in_the_store)
        };
        let plan = FORMAT.parse(&bytes);
        if let Err(Unusable::Newer(newer)) = plan {
            refuse!("{}", newer.at(&self.path));
        }
        let Some(plan) = plan.ok().filter(is_sound) else {
            refuse!(
                "{} should describe an interrupted move, but does not; delete it and run `felt check`",
                self.path.display()
            );
        };
        self.finish(&plan, &plan.renames).map(|()| Some(plan))
    }

    pub(super) fn carry_out(&self, plan: &Plan) -> Result<()> {
        let bytes = FORMAT.to_json(plan).at(&self.path)?;
        fs::replace(&self.path, &bytes, 0o644).at(&self.path)?;
        let (first, rest) = plan.renames.split_at(plan.renames.len().min(1));
        if let Err(error) = first.iter().try_for_each(|rename| self.rename(rename)) {
            // Nothing has changed, so there is nothing to finish.
            std::fs::remove_file(&self.path).at(&self.path)?;
            return Err(error);
        }
        self.finish(plan, rest)
    }

    fn finish(&self, plan: &Plan, renames: &[Rename]) -> Result<()> {
        let unfinished = |error| {
            Error::Refused(format!(
                "the move is not finished: {error}; run the same command again to finish it"
            ))
        };
        counted("Moving fibers", renames)
            .try_for_each(|rename| self.rename(rename))
            .map_err(unfinished)?;
        plan.repoints
            .iter()
            .try_for_each(|repoint| repoint.apply(self.store))
            .map_err(unfinished)?;
        counted("Rewriting references", &plan.rewrites)
            .try_for_each(|rewrite| self.rewrite(rewrite))
            .map_err(unfinished)?;
        std::fs::remove_file(&self.path).at(&self.path)
    }

    fn rename(&self, rename: &Rename) -> Result<()> {
        let store = self.store;
        let (source, destination) = rename.paths(store);
        let file = match rename.is_file {
            true => Some(source.clone()),
            false => store.file_of(&rename.from),
        };
        if lock::is_leftover(&destination) {
            lock::sweep(&destination);
        }
        let (is_left, is_taken) = (is_there(&source)?, is_there(&destination)?);
        if is_left && is_taken && rename.is_file {
            refuse!(
                "{} is in the way of {}; move one of them aside",
                destination.display(),
                source.display()
            );
        }
        if is_left && !is_taken {
            let lock = file.map(|file| FiberLock::acquire(&file)).transpose()?;
            let dir = destination.parent().unwrap_or(&destination);
            let renamed =
                std::fs::create_dir_all(dir).and_then(|()| std::fs::rename(&source, &destination));
            renamed.inspect_err(|_| store.prune(dir)).at(&source)?;
            if let Some(lock) = lock.filter(|_| rename.is_file) {
                lock.discard();
            }
        }
        store.prune(source.parent().unwrap_or(&source));
        Ok(())
    }

    fn rewrite(
        &self,
        Rewrite {
            id,
            new_targets,
            outcome,
        }: &Rewrite,
    ) -> Result<()> {
        // A bare file in a view is a stray to the enclosing store.
        let Some(path) = self.store.file_of(id).or_else(|| self.store.stray_at(id)) else {
            // It may have been removed since, or only be out of sight.
            let file = format!("{}.md", id::basename(id));
            return is_there(&self.store.dir_of(id).join(file)).map(drop);
        };
        let change = |draft: &mut Draft| {
            if draft.targets() == *outcome {
                Ok(())
            } else {
                draft.retarget(new_targets)
            }
        };
        Editor::update(&path, id, change).map(drop)
    }
}

fn is_there(path: &Path) -> Result<bool> {
    match path.symlink_metadata() {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(false)
        }
        found => found.map(|_| true).at(path),
    }
}

impl Drop for Journal<'_> {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(self.store.root().join(LOCK_FILE));
    }
}
