//! `stores.json` and `projects.json`, which are both lists of directories.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::{Env, Expected, FileError, json_file};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DirList {
    /// The directories, each holding a `.felt`, whose fibers the daemon runs.
    Stores,
    /// The directories that the board offers for new work.
    Projects,
}

impl DirList {
    pub fn file(self, env: &Env) -> PathBuf {
        match self {
            Self::Stores => env.paths().stores,
            Self::Projects => env.paths().projects,
        }
    }

    /// The variable whose comma-separated value replaces the file.
    pub fn variable(self) -> &'static str {
        match self {
            Self::Stores => "SHUTTLE_STORES",
            Self::Projects => "SHUTTLE_PROJECTS",
        }
    }

    fn key(self) -> &'static str {
        match self {
            Self::Stores => "felt_stores",
            Self::Projects => "projects",
        }
    }

    /// Whether the variable is set, so that the file is not in force.
    pub fn is_overridden(self, env: &Env) -> bool {
        !self.overriding(env).is_empty()
    }

    fn overriding(self, env: &Env) -> Vec<PathBuf> {
        tidy(env, env.get(self.variable()).unwrap_or_default().split(','))
    }

    /// The directories in force: absolute, in order, without repeats.
    pub fn load(self, env: &Env) -> Result<Vec<PathBuf>, FileError> {
        let overriding = self.overriding(env);
        if !overriding.is_empty() {
            return Ok(overriding);
        }
        let path = self.file(env);
        let document = self.read_document(&path)?;
        Ok(tidy(env, self.entries(&document, &path)?))
    }

    /// Replaces the file's list and keeps its other keys. A file left with nothing is removed.
    pub fn save(self, env: &Env, dirs: &[PathBuf], expected: &Expected) -> Result<(), FileError> {
        let path = self.file(env);
        let _lock = json_file::lock(&path)?;
        expected.check(&path)?;
        let mut document = self.read_document(&path)?;
        document[self.key()] = dirs.iter().map(|dir| dir.to_string_lossy()).collect();
        let ours = |key: &String| key == "version" || key == self.key();
        if dirs.is_empty()
            && document
                .as_object()
                .is_some_and(|keys| keys.keys().all(ours))
        {
            return json_file::write_empty(&path, &document);
        }
        json_file::write(&path, &document)
    }

    /// Appends `dir` to the file unless it is there already, and says whether it was new.
    pub fn add(self, env: &Env, dir: &Path) -> Result<bool, FileError> {
        let path = self.file(env);
        let _lock = json_file::lock(&path)?;
        let mut document = self.read_document(&path)?;
        let mut entries = self.entries(&document, &path)?;
        let real = |dir: &Path| dir.canonicalize().unwrap_or_else(|_| dir.to_owned());
        if tidy(env, entries.clone())
            .iter()
            .any(|known| real(known) == real(dir))
        {
            return Ok(false);
        }
        let dir = dir.to_string_lossy();
        entries.push(&dir);
        document[self.key()] = entries.into();
        json_file::write(&path, &document)?;
        Ok(true)
    }

    pub(crate) fn check_document(self, document: Value, path: &Path) -> Result<(), FileError> {
        self.entries(&self.as_object(document, path)?, path)
            .map(drop)
    }

    fn read_document(self, path: &Path) -> Result<Value, FileError> {
        self.as_object(json_file::read(path)?.unwrap_or(json!([])), path)
    }

    /// The document as an object, whichever form it was written in.
    fn as_object(self, document: Value, path: &Path) -> Result<Value, FileError> {
        match document {
            list @ Value::Array(_) => Ok(json!({"version": 1, self.key(): list})),
            document @ Value::Object(_) => {
                json_file::check_version(path, &document)?;
                Ok(document)
            }
            _ => Err(self.wrong_shape(path)),
        }
    }

    fn entries<'a>(self, document: &'a Value, path: &Path) -> Result<Vec<&'a str>, FileError> {
        // A list under another name is a misspelling; reading it as empty would drop every store.
        let has_other_list = || {
            document
                .as_object()
                .is_some_and(|keys| keys.values().any(Value::is_array))
        };
        let entries = match &document[self.key()] {
            Value::Array(entries) => entries.iter().map(Value::as_str).collect(),
            Value::Null if !has_other_list() => Some(Vec::new()),
            _ => None,
        };
        entries.ok_or_else(|| self.wrong_shape(path))
    }

    fn wrong_shape(self, path: &Path) -> FileError {
        let example = json!({"version": 1, self.key(): ["/a/directory"]});
        FileError::invalid(
            path,
            format_args!("expected a list of directories, as in {example}"),
        )
    }
}

fn tidy<'a>(env: &Env, entries: impl IntoIterator<Item = &'a str>) -> Vec<PathBuf> {
    let mut dirs = Vec::new();
    for entry in entries
        .into_iter()
        .map(str::trim)
        .filter(|entry| !entry.is_empty())
    {
        let dir = env.absolute(entry).components().collect();
        if !dirs.contains(&dir) {
            dirs.push(dir);
        }
    }
    dirs
}
