//! A linked git worktree has an old copy of its repository's stores, and may name the real ones.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::{At, Result, refuse};
use crate::format::{Format, Unusable};

/// In the worktree's own git directory, where no checkout or commit can touch it.
const FILE: &str = "felt-stores.json";
const FORMAT: Format = Format(1);

#[derive(Serialize, Deserialize)]
struct StandIns {
    stores: BTreeMap<PathBuf, PathBuf>,
}

/// Has felt use other stores in the linked `worktree`.
///
/// Each key is a directory of the worktree, empty for its top, and its value is the directory whose
/// `.felt` stands in for the one there. Any other store in the worktree is left to be itself.
pub fn redirect_stores(worktree: &Path, stores: BTreeMap<PathBuf, PathBuf>) -> Result<()> {
    let Some(git_dir) = crate::git::git_dir(worktree).filter(|_| is_linked(worktree)) else {
        refuse!("{} is not a linked git worktree", worktree.display());
    };
    let path = git_dir.join(FILE);
    (FORMAT.spare(&path))
        .and_then(|()| FORMAT.to_json(StandIns { stores }))
        .and_then(|json| crate::fs::replace(&path, &json, 0o644))
        .at(&path)
}

fn is_linked(dir: &Path) -> bool {
    dir.join(".git").is_file()
}

/// The directory whose store is to be used in place of `dir`'s.
pub(super) fn stand_in(dir: &Path) -> Result<Option<PathBuf>> {
    let file_of =
        |top: &Path| Some(crate::git::git_dir(top)?.join(FILE)).filter(|file| file.is_file());
    let mut tops = dir.ancestors().filter(|top| is_linked(top));
    let Some((top, path)) = tops.find_map(|top| Some((top, file_of(top)?))) else {
        return Ok(None);
    };
    let json = std::fs::read(&path).at(&path)?;
    match FORMAT.parse::<StandIns>(&json) {
        Ok(mut found) => Ok(found.stores.remove(dir.strip_prefix(top).unwrap_or(dir))),
        Err(Unusable::Newer(newer)) => refuse!("{}", newer.at(&path)),
        Err(Unusable::Damaged(_)) => refuse!(
            "{} names this worktree's real store, and is damaged; name the store with -C",
            path.display()
        ),
    }
}
