//! `worktrees.json`: how each repository's worktrees are set up, checked and merged.
//!
//! It names commands, so it lives with the user's settings and not on a branch that a worker writes.

use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::settings_file::is_plain;
use crate::{Env, FileError, json_file};

/// One repository's entry.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WorktreeSettings {
    /// Run by a login shell at the top of each new worktree.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setup: Option<String>,
    /// Files and directories that git does not carry, copied from the user's checkout.
    pub copy: Vec<String>,
    /// Run on the merged result, before the target moves.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
    /// The branch to start from and merge into. Absent, it is the one that is checked out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    pub merge: bool,
    /// For each of the two commands.
    pub timeout_seconds: u32,
}

impl Default for WorktreeSettings {
    fn default() -> Self {
        Self {
            setup: None,
            copy: Vec::new(),
            check: None,
            branch: None,
            merge: true,
            timeout_seconds: 1800,
        }
    }
}

impl WorktreeSettings {
    pub fn file(env: &Env) -> PathBuf {
        env.paths().config_dir.join("worktrees.json")
    }

    /// The settings of the repository whose real top directory is `repository`.
    pub fn load(env: &Env, repository: &Path) -> Result<Self, FileError> {
        let path = Self::file(env);
        let document = read(&path)?;
        Self::of(
            &document["projects"][key(env, &document, repository)],
            &path,
        )
    }

    /// Changes one repository's settings, and returns them. `change` may refuse, with a reason.
    pub fn update(
        env: &Env,
        repository: &Path,
        change: impl FnOnce(&mut Self) -> Result<(), String>,
    ) -> Result<Self, FileError> {
        let path = Self::file(env);
        let _lock = json_file::lock(&path)?;
        let mut document = read(&path)?;
        let key = key(env, &document, repository);
        let mut settings = Self::of(&document["projects"][&key], &path)?;
        change(&mut settings).map_err(|why| FileError::invalid(&path, why))?;
        let settings = Self::of(&json!(settings), &path)?;
        document["projects"][key] = json!(settings);
        json_file::write(&path, &document)?;
        Ok(settings)
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout_seconds.into())
    }

    /// As for an agent's command, shell syntax may stay, and none may be added from afar.
    pub fn refuse_new_shell_syntax(&self, old: &Self) -> Result<(), String> {
        for (name, new, old) in [
            ("setup", &self.setup, &old.setup),
            ("check", &self.check, &old.check),
        ] {
            if new != old && !new.as_deref().is_none_or(is_plain) {
                return Err(format!(
                    "{name:?} has shell syntax, which can only be written with `shuttle project` or in the file itself"
                ));
            }
        }
        Ok(())
    }

    fn of(entry: &Value, path: &Path) -> Result<Self, FileError> {
        let read =
            Option::<Self>::deserialize(entry).map_err(|error| FileError::invalid(path, error))?;
        let mut settings = read.unwrap_or_default();
        for text in [
            &mut settings.setup,
            &mut settings.check,
            &mut settings.branch,
        ] {
            text.take_if(|text| text.trim().is_empty());
        }
        settings.copy.retain(|name| !name.is_empty());
        let is_inside = |name: &&String| {
            let mut parts = Path::new(name)
                .components()
                .filter(|part| *part != Component::CurDir)
                .peekable();
            let is_ordinary =
                |part| matches!(part, Component::Normal(name) if name != ".git" && name != ".felt");
            parts.peek().is_some() && parts.all(is_ordinary)
        };
        let fault = match settings.copy.iter().find(|name| !is_inside(name)) {
            Some(name) => format!(
                "cannot copy {name:?}; give a path below the repository's top, and outside .git and .felt"
            ),
            None if settings.timeout_seconds == 0 => {
                "\"timeout_seconds\" must be 1 or more".to_owned()
            }
            None => return Ok(settings),
        };
        Err(FileError::invalid(path, fault))
    }
}

fn read(path: &Path) -> Result<Value, FileError> {
    let document = json_file::read(path)?.unwrap_or_else(|| json!({"version": 1, "projects": {}}));
    json_file::check_version(path, &document)?;
    match document["projects"].is_object() {
        true => Ok(document),
        false => Err(FileError::invalid(
            path,
            "it needs \"projects\": an object with a key for each repository",
        )),
    }
}

/// The repository's key, as the file spells it.
fn key(env: &Env, document: &Value, repository: &Path) -> String {
    let mut keys = document["projects"]
        .as_object()
        .into_iter()
        .flat_map(|projects| projects.keys());
    let is_it = |key: &&String| {
        env.expand_home(key)
            .canonicalize()
            .is_ok_and(|real| real == repository)
    };
    (keys.find(is_it).cloned()).unwrap_or_else(|| repository.to_string_lossy().into_owned())
}
