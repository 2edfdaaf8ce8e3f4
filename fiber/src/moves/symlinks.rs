//! Which symlinks a move would leave dangling, and where they should point instead.

use std::collections::{BTreeSet, HashMap};
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::journal::Rename;
use crate::error::{At, Result};
use crate::{Index, Store};

/// A symlink that needs a new target.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Repoint {
    /// Its path below the store's root, after the move.
    link: PathBuf,
    old: PathBuf,
    new: PathBuf,
}

impl Repoint {
    /// Replaces the link in one step, if it still has its old target.
    pub(super) fn apply(&self, store: &Store) -> Result<()> {
        let link = store.root().join(&self.link);
        if !link.read_link().is_ok_and(|target| target == self.old) {
            return Ok(());
        }
        let staged = crate::fs::temporary()
            .make_in(link.parent().unwrap_or(&link), |path| {
                std::os::unix::fs::symlink(&self.new, path)
            })
            .at(&link)?;
        staged.persist(&link).at(&link)
    }

    pub(super) fn is_in_the_store(&self) -> bool {
        self.link
            .components()
            .all(|part| matches!(part, Component::Normal(_)))
    }
}

/// Covers every link in a directory that moves, and those elsewhere in the store that lead to what moves.
pub(super) fn after_move(index: &Index, renames: &[Rename]) -> Vec<Repoint> {
    if renames.is_empty() {
        return Vec::new();
    }
    let store = index.store().outermost();
    let paths = renames.iter().map(|rename| rename.paths(store));
    let destinations: HashMap<PathBuf, PathBuf> = paths
        .map(|(source, destination)| (real(&source), destination))
        .collect();
    // Where a real path that moves ends up, as the store spells it.
    let destination = |path: &Path| {
        path.ancestors().find_map(|source| {
            let (to, rest) = (destinations.get(source)?, path.strip_prefix(source).ok()?);
            Some(
                to.components()
                    .chain(rest.components())
                    .collect::<PathBuf>(),
            )
        })
    };
    let moved = |path: &Path| destination(path).map(|path| real(&path));

    let mounts = index.walk.mounts.iter().map(|mount| &mount.link);
    let files = index.files().filter_map(|file| file.link.as_ref());
    let mut links: BTreeSet<PathBuf> = mounts.chain(files).cloned().collect();
    let root = real(store.root());
    // A mount's fibers are outside the root.
    let mounted = destinations
        .keys()
        .filter(|source| !source.starts_with(&root));
    links.extend(mounted.chain([&root]).flat_map(|dir| links_below(dir)));

    let repoint = |link: PathBuf| {
        let old = link.read_link().ok()?;
        let target = follow(&link, &old);
        if target.canonicalize().ok() != link.canonicalize().ok() {
            return None;
        }
        // The target may be spelled by way of some other link, such as a view's.
        let by_real_path = || moved(&real(target.parent()?).join(target.file_name()?));
        let target = moved(&target).or_else(by_real_path).unwrap_or(target);
        let new_link = moved(&link).unwrap_or_else(|| link.clone());
        if follow(&new_link, &old) == target {
            return None;
        }
        let new = match old.is_absolute() {
            true => target,
            false => relative(new_link.parent()?, &target),
        };
        let link = destination(&link).unwrap_or(link);
        let link = link.strip_prefix(store.root()).ok()?.to_owned();
        Some(Repoint { link, old, new })
    };
    links.into_iter().filter_map(repoint).collect()
}

fn links_below(dir: &Path) -> Vec<PathBuf> {
    let (mut links, mut dirs) = (Vec::new(), vec![dir.to_owned()]);
    while let Some(dir) = dirs.pop() {
        for entry in dir.read_dir().into_iter().flatten().flatten() {
            match entry.file_type() {
                Ok(kind) if kind.is_symlink() => links.push(entry.path()),
                Ok(kind) if kind.is_dir() && entry.file_name() != ".git" => dirs.push(entry.path()),
                _ => {}
            }
        }
    }
    links
}

/// `path` with the symlinks resolved in as much of it as exists.
fn real(path: &Path) -> PathBuf {
    match (path.canonicalize(), path.parent(), path.file_name()) {
        (Ok(real), ..) => real,
        (_, Some(dir), Some(name)) => real(dir).join(name),
        _ => path.to_owned(),
    }
}

/// Where a link at `link` with this `target` leads, going by the text alone.
fn follow(link: &Path, target: &Path) -> PathBuf {
    let mut path = link.parent().unwrap_or(link).to_owned();
    for part in target.components() {
        match part {
            Component::ParentDir => drop(path.pop()),
            Component::CurDir => {}
            _ => path.push(part),
        }
    }
    path
}

/// The way from `dir` to `target`.
fn relative(dir: &Path, target: &Path) -> PathBuf {
    let shared = dir.iter().zip(target).take_while(|(a, b)| a == b).count();
    let up = dir.components().skip(shared).map(|_| Component::ParentDir);
    let way: PathBuf = up.chain(target.components().skip(shared)).collect();
    if way.as_os_str().is_empty() {
        ".".into()
    } else {
        way
    }
}
