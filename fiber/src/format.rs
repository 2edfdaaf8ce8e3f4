//! The version that each stored format carries, so that an older program leaves newer data alone.

use std::io;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// A format, as the newest version of it that this program knows. In JSON that is the key `version`.
///
/// ```
/// use fiber::format::Format;
/// use serde_json::{Value, json};
///
/// let bytes = Format(2).to_json(json!({"cone": 6}))?;
/// assert_eq!(Format(2).parse::<Value>(&bytes)?["cone"], 6);
/// assert!(Format(1).parse::<Value>(&bytes).unwrap_err().to_string().contains("upgrade"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format(pub u32);

/// Data that a later release wrote. It must be left as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "a newer release wrote it, in version {found} of its format, and this one reads only version {known}; upgrade felt and shuttle"
)]
pub struct Newer {
    found: u64,
    known: u32,
}

impl Newer {
    /// The refusal, naming its file.
    pub fn at(self, path: &Path) -> io::Error {
        let message = format!("{}: {self}", path.display());
        io::Error::new(io::ErrorKind::Unsupported, message)
    }
}

/// Why stored JSON cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum Unusable {
    /// It is sound, as far as can be told.
    #[error(transparent)]
    Newer(#[from] Newer),
    /// It has no version, or is not what its version says.
    #[error(transparent)]
    Damaged(#[from] serde_json::Error),
}

#[derive(Deserialize)]
struct Head {
    version: u64,
}

#[derive(Serialize)]
struct Stamped<T> {
    version: u32,
    #[serde(flatten)]
    content: T,
}

impl Format {
    /// Refuses a version that is later than this one.
    pub fn check(self, found: u64) -> Result<(), Newer> {
        let Self(known) = self;
        match found > known.into() {
            true => Err(Newer { found, known }),
            false => Ok(()),
        }
    }

    /// `content`, which must serialise as an object, with the version as its first key.
    pub fn stamp(self, content: impl Serialize) -> impl Serialize {
        let version = self.0;
        Stamped { version, content }
    }

    /// The bytes of [`stamp`](Self::stamp).
    pub fn to_json(self, content: impl Serialize) -> io::Result<Vec<u8>> {
        Ok(serde_json::to_vec(&self.stamp(content))?)
    }

    /// The version is read first, since the rest of a newer document may have any shape.
    pub fn parse<'a, T: Deserialize<'a>>(self, json: &'a [u8]) -> Result<T, Unusable> {
        self.check(serde_json::from_slice::<Head>(json)?.version)?;
        Ok(serde_json::from_slice(json)?)
    }

    /// Reads a file that can be done without: `None` if it is missing or damaged. Only a newer one fails.
    pub fn read<T: DeserializeOwned>(self, path: &Path) -> io::Result<Option<T>> {
        match self.parse(&std::fs::read(path).unwrap_or_default()) {
            Err(Unusable::Newer(newer)) => Err(newer.at(path)),
            other => Ok(other.ok()),
        }
    }

    /// Fails if the file is newer, and so must not be replaced.
    pub fn spare(self, path: &Path) -> io::Result<()> {
        self.read::<serde::de::IgnoredAny>(path).map(drop)
    }
}
