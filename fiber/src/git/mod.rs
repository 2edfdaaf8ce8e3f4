//! The git repository around a store.

mod command;
mod sync;

use std::fmt;
use std::path::{Path, PathBuf};

pub(crate) use command::Git;
pub use sync::sync;

/// Something that git has begun and not finished.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "named as in git")]
pub enum Operation {
    Merge,
    Rebase,
    CherryPick,
    Revert,
    /// The index is locked, as it is while git rewrites the work tree.
    Checkout,
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Merge => "merge",
            Self::Rebase => "rebase",
            Self::CherryPick => "cherry-pick",
            Self::Revert => "revert",
            Self::Checkout => "checkout",
        })
    }
}

/// What is under way in the repository that holds `dir`, if anything. It runs no subprocess.
///
/// Symlinks in `dir` are resolved first, so a view answers for its enclosing repository.
pub fn operation_in_progress(dir: &Path) -> Option<Operation> {
    const MARKERS: [(&str, Operation); 6] = [
        ("rebase-merge", Operation::Rebase),
        ("rebase-apply", Operation::Rebase),
        ("MERGE_HEAD", Operation::Merge),
        ("CHERRY_PICK_HEAD", Operation::CherryPick),
        ("REVERT_HEAD", Operation::Revert),
        ("index.lock", Operation::Checkout),
    ];
    let git_dir = git_dir(dir)?;
    let found = MARKERS
        .into_iter()
        .find(|(marker, _)| git_dir.join(marker).exists());
    // With reftable, the heads of a cherry-pick and a revert are no files. Their message is.
    let is_picking = || ["reftable", "MERGE_MSG"].map(|name| git_dir.join(name).exists());
    let picking = || (is_picking() == [true; 2]).then_some(Operation::CherryPick);
    found.map(|(_, operation)| operation).or_else(picking)
}

/// The git directory of the work tree that holds `dir`, following a `.git` file.
pub fn git_dir(dir: &Path) -> Option<PathBuf> {
    // A checkout may have removed `dir` itself for the moment.
    let dir = dir.ancestors().find_map(|dir| dir.canonicalize().ok())?;
    dir.ancestors().find_map(|tree| {
        let dot_git = tree.join(".git");
        if dot_git.metadata().ok()?.is_dir() {
            return Some(dot_git);
        }
        let pointer = std::fs::read_to_string(&dot_git).ok()?;
        Some(tree.join(pointer.strip_prefix("gitdir:")?.trim()))
    })
}
