//! Reading and replacing a settings file.

use std::io;
use std::path::{Path, PathBuf};

use fiber::format::Format;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Of every settings file.
pub(crate) const FORMAT: Format = Format(1);

/// A settings file that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FileError {
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: String },
    #[error("cannot write {}: {cause}", path.display())]
    Unwritable { path: PathBuf, cause: String },
    #[error("{}: {cause}", path.display())]
    Invalid { path: PathBuf, cause: String },
    #[error("{} has changed since it was read; read it again, and redo the edit", path.display())]
    Changed { path: PathBuf },
}

impl FileError {
    pub(crate) fn invalid(path: &Path, cause: impl ToString) -> Self {
        Self::Invalid {
            path: path.to_owned(),
            cause: cause.to_string(),
        }
    }

    pub(crate) fn unwritable(path: &Path, cause: io::Error) -> Self {
        Self::Unwritable {
            path: path.to_owned(),
            cause: cause.to_string(),
        }
    }
}

/// The file's text, or `None` if there is no such file.
pub(crate) fn read_text(path: &Path) -> Result<Option<String>, FileError> {
    let unreadable = |cause| FileError::Unreadable {
        path: path.to_owned(),
        cause,
    };
    let bytes = match std::fs::read(path) {
        Ok(bytes) => bytes,
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            return Err(unreadable(error.to_string()));
        }
        Err(_) if path.is_symlink() => {
            return Err(unreadable(
                "it is a link to nothing; restore its target, or remove it".into(),
            ));
        }
        Err(_) => return Ok(None),
    };
    let text = fiber::fs::decode(&bytes).map_err(|error| FileError::invalid(path, error))?;
    Ok(Some(text.into_owned()))
}

pub(crate) fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>, FileError> {
    read_text(path)?.map(|text| parse(path, &text)).transpose()
}

/// `path` is only named in messages.
pub(crate) fn parse<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T, FileError> {
    serde_json::from_str(text).map_err(|error| match error.is_data() {
        true => FileError::invalid(path, error),
        false => FileError::invalid(path, format_args!("not valid JSON: {error}")),
    })
}

/// Refuses a document from a later format. One with no `version` is taken as the first.
pub(crate) fn check_version(path: &Path, document: &Value) -> Result<(), FileError> {
    let Some(version) = document.get("version") else {
        return Ok(());
    };
    // People also write 1.0 and "1".
    let number = (version.as_f64()).or_else(|| version.as_str()?.parse().ok());
    let number = number.filter(|number| *number >= 1.0).ok_or_else(|| {
        FileError::invalid(path, format_args!("\"version\" is {version}; set it to 1"))
    })?;
    (FORMAT.check(number.ceil() as u64)).map_err(|newer| FileError::invalid(path, newer))
}

pub(crate) fn write(path: &Path, document: &Value) -> Result<(), FileError> {
    write_text(path, &format!("{document:#}\n"))
}

pub(crate) fn write_text(path: &Path, text: &str) -> Result<(), FileError> {
    let replace = || {
        std::fs::create_dir_all(path.parent().unwrap_or(Path::new(".")))?;
        fiber::fs::replace(path, text.as_bytes(), 0o644)
    };
    replace().map_err(|error| FileError::unwritable(path, error))
}

/// For a document with nothing in it. Removing a link would leave the old entries in its target.
pub(crate) fn write_empty(path: &Path, document: &Value) -> Result<(), FileError> {
    match path.is_symlink() {
        true => write(path, document),
        false => remove(path),
    }
}

pub(crate) fn remove(path: &Path) -> Result<(), FileError> {
    match std::fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            Err(FileError::unwritable(path, error))
        }
        _ => Ok(()),
    }
}

/// Keeps other writers out of the file's directory until the result is dropped.
pub(crate) fn lock(path: &Path) -> Result<std::fs::File, FileError> {
    let dir = path.parent().unwrap_or(Path::new("."));
    let open = || {
        std::fs::create_dir_all(dir)?;
        std::fs::File::open(dir)
    };
    let dir = open().map_err(|error| FileError::unwritable(path, error))?;
    // Some network file systems cannot lock a directory. The replacement is still atomic there.
    let _ = dir.lock();
    Ok(dir)
}
