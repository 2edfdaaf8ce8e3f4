//! What can go wrong, worded for the person who has to mend it.

use std::io;
use std::path::{Path, PathBuf};

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Any failure of this crate. Its message is complete: it needs no source chain.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are named in the messages")]
pub enum Error {
    /// The operating system refused an operation on a file.
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },

    /// A file is not a readable fiber. Lines count from the top of the file.
    #[error("{}: line {line}: {cause}", path.display())]
    Parse {
        path: PathBuf,
        line: usize,
        cause: String,
    },

    /// There is no `.felt` directory where one was looked for.
    #[error("no .felt directory {} {}; run `felt init` to make one", if *above { "at or above" } else { "in" }, dir.display())]
    NoStore { dir: PathBuf, above: bool },

    /// No fiber answers to a query. `similar` holds ids that the user may have meant.
    #[error("no fiber matches \"{query}\"{}", suggest(similar))]
    NotFound { query: String, similar: Vec<String> },

    /// Several fibers answer to a query.
    #[error("\"{query}\" is ambiguous; use one of: {}", list(candidates))]
    Ambiguous {
        query: String,
        candidates: Vec<String>,
    },

    /// A query names a file with a fiber's frontmatter that is not in a directory of its own.
    #[error("{} is not in a directory of its own, so it is not a fiber yet; run `felt migrate`", path.display())]
    Stray { path: PathBuf },

    /// Another writer kept the fiber's lock for too long.
    #[error("could not get the lock on {}: another process is holding it; try again", path.display())]
    Locked { path: PathBuf },

    /// A program that takes no lock wrote the file during an edit. Nothing was written.
    #[error("{} was changed by another program during the edit; try again", path.display())]
    Changed { path: PathBuf },

    /// A request that cannot be carried out as it stands, and why. Nothing was written.
    #[error("{0}")]
    Refused(String),
}

impl Error {
    /// Whether the file in question does not exist.
    pub fn is_missing_file(&self) -> bool {
        matches!(self, Self::Io { cause, .. } if cause.kind() == io::ErrorKind::NotFound)
    }

    /// See [`is_shortage`](crate::fs::is_shortage).
    pub fn is_shortage(&self) -> bool {
        matches!(self, Self::Io { cause, .. } if crate::fs::is_shortage(cause))
    }

    /// Whether iCloud has moved the file's contents off this machine.
    pub fn is_evicted(&self) -> bool {
        matches!(self, Self::Io { cause, .. } if cause.kind() == io::ErrorKind::Deadlock)
    }

    /// The message without the file's path, for a caller that shows the path itself.
    pub fn cause(&self) -> String {
        match self {
            Self::Io { cause, .. } => cause.to_string(),
            Self::Parse { line, cause, .. } => format!("line {line}: {cause}"),
            other => other.to_string(),
        }
    }
}

pub(crate) fn list(ids: &[String]) -> String {
    const SHOWN: usize = 50;
    match ids.split_at_checked(SHOWN) {
        Some((shown, rest @ [_, ..])) => format!("{} and {} more", shown.join(", "), rest.len()),
        _ => ids.join(", "),
    }
}

fn suggest(similar: &[String]) -> String {
    match similar {
        [] => "; search with `felt find`".to_owned(),
        _ => format!("; did you mean {}?", list(similar)),
    }
}

/// A fault in some text, before it is known which file that came from.
#[derive(Debug)]
pub(crate) struct Fault {
    pub line: usize,
    pub cause: String,
}

impl Fault {
    pub(crate) fn new(line: usize, cause: impl Into<String>) -> Self {
        Self {
            line,
            cause: cause.into(),
        }
    }

    pub(crate) fn at(self, path: &Path) -> Error {
        Error::Parse {
            path: path.to_owned(),
            line: self.line,
            cause: self.cause,
        }
    }
}

/// Attaches the path to an I/O error.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T, E: Into<io::Error>> At<T> for Result<T, E> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::Io {
            path: path.to_owned(),
            cause: cause.into(),
        })
    }
}

/// Returns [`Error::Refused`] with a formatted message.
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::Error::Refused(format!($($message)*)))
    };
}
pub(crate) use refuse;
