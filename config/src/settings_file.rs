//! The settings files as text, for an editor that is not on this machine's disk.

use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::{AgentRecord, DirList, Env, FileError, HostConfig, Registry, Remotes, json_file};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SettingsFile {
    Dirs(DirList),
    Agents,
    Remotes,
    Host,
}

/// What a writer takes a file to hold, so that it never overwrites what it has not seen.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Expected {
    #[default]
    Anything,
    NoFile,
    Digest(String),
}

impl Expected {
    /// Call it with the file locked.
    pub(crate) fn check(&self, path: &Path) -> Result<(), FileError> {
        let expected = match self {
            Self::Anything => return Ok(()),
            Self::NoFile => None,
            Self::Digest(digest) => Some(digest.as_str()),
        };
        let found = json_file::read_text(path)?.map(|text| SettingsFile::digest(&text));
        match found.as_deref() == expected {
            true => Ok(()),
            false => Err(FileError::Changed {
                path: path.to_owned(),
            }),
        }
    }
}

impl SettingsFile {
    pub const ALL: [Self; 5] = [
        Self::Dirs(DirList::Stores),
        Self::Dirs(DirList::Projects),
        Self::Agents,
        Self::Remotes,
        Self::Host,
    ];

    pub fn id(self) -> &'static str {
        match self {
            Self::Dirs(DirList::Stores) => "stores",
            Self::Dirs(DirList::Projects) => "projects",
            Self::Agents => "agents",
            Self::Remotes => "remotes",
            Self::Host => "host",
        }
    }

    pub fn path(self, env: &Env) -> PathBuf {
        match self {
            Self::Dirs(list) => list.file(env),
            Self::Agents => env.paths().agents,
            Self::Remotes => env.paths().remotes,
            Self::Host => env.paths().host_config,
        }
    }

    /// The SHA-256 of a file's text, in hexadecimal.
    pub fn digest(text: &str) -> String {
        format!("{:x}", Sha256::digest(text))
    }

    /// The file's text, or `None` if there is no file.
    pub fn read(self, env: &Env) -> Result<Option<String>, FileError> {
        json_file::read_text(&self.path(env))
    }

    /// Stores `text` as it is, provided that it would load. A blank text removes the file.
    pub fn write(self, env: &Env, text: &str, expected: &Expected) -> Result<(), FileError> {
        let path = self.path(env);
        let _lock = json_file::lock(&path)?;
        expected.check(&path)?;
        if text.trim().is_empty() {
            return json_file::remove(&path);
        }
        self.check(env, &path, text.trim_start_matches('\u{feff}'))?;
        json_file::write_text(&path, text)
    }

    fn check(self, env: &Env, path: &Path, text: &str) -> Result<(), FileError> {
        let invalid = |cause| FileError::invalid(path, cause);
        match self {
            Self::Dirs(list) => list.check_document(json_file::parse(path, text)?, path),
            Self::Host => HostConfig::check_text(env, path, text).map_err(|error| {
                let prefix = format!("{}: ", path.display());
                invalid(error.message.trim_start_matches(&prefix).to_owned())
            }),
            Self::Agents => {
                let new = Registry::from_json(json_file::parse(path, text)?, path)?;
                let old = Registry::load(env).unwrap_or_else(|_| Registry::builtin());
                let mut records = new.records().iter();
                records.try_for_each(|record| check_agent(record, &new, &old).map_err(invalid))
            }
            Self::Remotes => Remotes::check_text(path, text),
        }
    }
}

/// Whether a shell reads `text` as words and nothing more.
pub(crate) fn is_plain(text: &str) -> bool {
    text.chars()
        .all(|c| c.is_alphanumeric() || " _-./=:,@+~".contains(c))
}

pub(crate) fn is_plain_command(text: &str) -> bool {
    is_plain(text) && !text.trim_start().starts_with('-')
}

/// Shell syntax that the user wrote in the file may stay there, and none may be added.
fn check_agent(record: &AgentRecord, new: &Registry, old: &Registry) -> Result<(), String> {
    let (id, before) = (&record.id, old.find(&record.id));
    if before != Some(record) {
        new.resolve(Some(id), None, false)
            .map_err(|error| error.to_string())?;
    }
    fn words(record: &AgentRecord) -> [(&'static str, &str); 4] {
        [
            ("wrapper", &record.wrapper),
            ("extra_flags", record.extra_flags.as_deref().unwrap_or("")),
            ("model", record.model.as_deref().unwrap_or("")),
            ("provider", record.provider.as_deref().unwrap_or("")),
        ]
    }
    for (key, text) in words(record) {
        let is_safe = match key {
            "extra_flags" => is_plain(text),
            "wrapper" => is_plain_command(text),
            // These two are always quoted.
            _ => !text.trim_start().starts_with('-'),
        };
        if !is_safe && !before.is_some_and(|before| words(before).contains(&(key, text))) {
            return Err(format!(
                "the {key:?} of agent {id:?} has shell syntax or a leading dash, which can only be written in the file itself"
            ));
        }
    }
    Ok(())
}
