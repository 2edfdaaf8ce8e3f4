//! The agent plugin: its files, the copy of them in the user's home, and who has been told of it.
//!
//! Harnesses and skill links all point at that one copy, so replacing it brings them all up to date.

mod codex_hooks;
mod files;
mod harness;
pub(crate) mod skills;
mod validate;

use std::fs;
use std::path::{Path, PathBuf};

use fiber::{Error, Result};

pub(crate) use codex_hooks::CodexHooks;
pub(crate) use files::Plugin;
pub(crate) use harness::Harness;

use crate::note;
use crate::system::{at, env_path, home};

const NAME: &str = "felt";
const MARKETPLACE: &str = "felt-builtin";
const ID: &str = "felt@felt-builtin";

/// Where the copy is.
pub(crate) fn dir() -> Result<PathBuf> {
    let data = match env_path("XDG_DATA_HOME").filter(|dir| dir.is_absolute()) {
        Some(dir) => dir,
        None => home()?.join(".local/share"),
    };
    Ok(data.join("felt/plugin"))
}

/// Makes `dir` a copy of `plugin`. A harness that is reading it never sees half of each.
pub(crate) fn unpack(plugin: &Plugin, dir: &Path) -> Result<()> {
    if Plugin::read(dir).is_ok_and(|copy| copy == *plugin) {
        return Ok(());
    }
    let parent = dir.parent().unwrap_or(dir);
    fs::create_dir_all(parent).map_err(at(parent))?;
    let staged = tempfile::tempdir_in(parent).map_err(at(parent))?;
    plugin.write(staged.path())?;
    remove(dir)?;
    fs::rename(staged.path(), dir).map_err(at(dir))
}

/// Removes the copy, or sets it aside if it has been edited.
pub(crate) fn remove(dir: &Path) -> Result<()> {
    // Edits may be on another branch of it.
    let is_repository = dir.join(".git").exists();
    if dir.symlink_metadata().is_err() {
        Ok(())
    } else if !is_repository && Plugin::read(dir).is_ok_and(|copy| copy.is_as_stamped()) {
        fs::remove_dir_all(dir).map_err(at(dir))
    } else {
        set_aside(dir, &dir.with_file_name("edited"))
    }
}

/// Moves something of the user's into `shelf`, under a name that is free there.
fn set_aside(path: &Path, shelf: &Path) -> Result<()> {
    fs::create_dir_all(shelf).map_err(at(shelf))?;
    let name = path.file_name().unwrap_or_default().display();
    let mut places = (1..u32::MAX).map(|count| shelf.join(format!("{name}-{count}")));
    let place = places
        .find(|place| place.symlink_metadata().is_err())
        .ok_or_else(|| Error::Refused(format!("{} is full; empty it", shelf.display())))?;
    fs::rename(path, &place).map_err(at(path))?;
    note(format_args!(
        "{} was not as felt left it, so it is kept as {}",
        path.display(),
        place.display()
    ));
    Ok(())
}
