//! Links to the skills, for an agent that reads a directory of them and takes no plugin.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use fiber::format::Format;
use fiber::{Error, Result};
use serde_json::{Value, json};

use super::{Plugin, set_aside};
use crate::note;
use crate::system::{at, claude_dir};

const RECORD: Format = Format(1);

pub(crate) fn default_target() -> Result<PathBuf> {
    Ok(claude_dir()?.join("skills"))
}

/// Links each skill of the copy in `dir` into `target`.
pub(crate) fn link(plugin: &Plugin, dir: &Path, target: &Path) -> Result<()> {
    let target = fs::create_dir_all(target)
        .and_then(|()| target.canonicalize())
        .map_err(at(target))?;
    if dir.canonicalize().is_ok_and(|dir| target.starts_with(dir)) {
        return Err(Error::Refused(format!(
            "{} is inside the plugin itself; choose another --target",
            target.display()
        )));
    }
    let mut targets = targets(dir);
    targets.insert(target.clone());
    let record = record(dir);
    (RECORD.spare(&record))
        .and_then(|()| Ok(serde_json::to_value(targets)?))
        .and_then(|targets| RECORD.to_json(json!({"targets": targets})))
        .and_then(|json| fiber::fs::replace(&record, &json, 0o644))
        .map_err(at(&record))?;
    for name in plugin.skills() {
        let (link, skill) = (target.join(name), dir.join("skills").join(name));
        match link.read_link() {
            Ok(old) if old == skill => continue,
            Ok(old) => {
                fs::remove_file(&link).map_err(at(&link))?;
                note(format_args!(
                    "{} was a link to {}",
                    link.display(),
                    old.display()
                ));
            }
            // Out of `target`, where it would still be loaded as a skill.
            Err(_) if link.exists() => set_aside(&link, &target.with_added_extension("replaced"))?,
            Err(_) => {}
        }
        symlink(&skill, &link).map_err(at(&link))?;
    }
    Ok(())
}

/// Removes our links from `target`, and says whether it had any.
pub(crate) fn unlink(dir: &Path, target: &Path) -> Result<bool> {
    let links = links(dir, target);
    links
        .iter()
        .try_for_each(|link| fs::remove_file(link).map_err(at(link)))?;
    Ok(!links.is_empty())
}

fn links(dir: &Path, target: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(target)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    paths
        .filter(|path| path.read_link().is_ok_and(|skill| skill.starts_with(dir)))
        .collect()
}

/// The directories that were linked into, and still hold a link.
pub(crate) fn targets(dir: &Path) -> BTreeSet<PathBuf> {
    let mut record: Value = RECORD.read(&record(dir)).ok().flatten().unwrap_or_default();
    let listed = record
        .get_mut("targets")
        .map(Value::take)
        .unwrap_or_default();
    let mut targets: BTreeSet<PathBuf> = serde_json::from_value(listed).unwrap_or_default();
    targets.retain(|target| !links(dir, target).is_empty());
    targets
}

pub(crate) fn record(dir: &Path) -> PathBuf {
    dir.with_file_name("skill-targets.json")
}
