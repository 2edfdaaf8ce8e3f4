//! A fiber as a value.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::{Map, Value};

use crate::document::{self, Document};
use crate::error::{Fault, Result};
use crate::{Flaw, Status, Time};

/// A note or task: the frontmatter and body of one file. Empty values are `None`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fiber {
    /// Its place in the store, such as `bread/rye`.
    pub id: String,
    /// The ULID that stays with it through moves: the file's `id` key.
    pub uid: Option<String>,
    /// Its title.
    pub name: String,
    /// A fiber without a status is a note, not a task.
    pub status: Option<Status>,
    /// In the file's order.
    pub tags: Vec<String>,
    /// When it was made.
    pub created_at: Option<Time>,
    /// When it was last edited on purpose.
    pub updated_at: Option<Time>,
    /// When it was closed.
    pub closed_at: Option<Time>,
    /// What came of it.
    pub outcome: Option<String>,
    /// When it should be done.
    pub due: Option<Time>,
    /// A longer title.
    pub description: Option<String>,
    /// Every other top-level key, in order. An unquoted date or time is an RFC 3339 string.
    pub extras: Map<String, Value>,
    /// The markdown after the frontmatter, trimmed, with LF line ends.
    pub body: String,
    /// The file's modification time.
    pub modified_at: Timestamp,
    /// The file.
    pub path: PathBuf,
    /// Slips in the frontmatter that did not stop it from being read.
    pub flaws: Vec<Flaw>,
}

impl Fiber {
    /// The items of `depends_on`, each with the id that it gives or what is wrong with it.
    pub fn dependencies(&self) -> impl Iterator<Item = (&Value, Result<String, String>)> {
        Self::dependencies_in(self.extras.get("depends_on"))
    }

    /// The same, for the key's value alone.
    pub fn dependencies_in(
        value: Option<&Value>,
    ) -> impl Iterator<Item = (&Value, Result<String, String>)> {
        let (items, in_list) = match value {
            None | Some(Value::Null) => (&[][..], false),
            Some(Value::String(id)) if id.trim().is_empty() => (&[][..], false),
            Some(Value::Array(items)) => (items.as_slice(), true),
            Some(one) => (std::slice::from_ref(one), false),
        };
        items.iter().map(move |item| {
            let id = crate::links::scalar_text(item.get("id").filter(|_| in_list).unwrap_or(item));
            let misshapen = || {
                format!("{item} is not allowed here; give one id, or a list of ids and {{id: ...}} mappings")
            };
            (item, id.ok_or_else(misshapen))
        })
    }

    /// Reads the file at `path` as the fiber `id`. It takes no lock, and needs none.
    pub fn read(path: &Path, id: &str) -> Result<Self> {
        let (bytes, metadata) = document::read(path)?;
        Ok(Self {
            modified_at: modified_at(&metadata),
            ..Self::parse(&bytes, path, id)?
        })
    }

    /// Parses the bytes of a fiber file. `path` is only recorded, and named in errors.
    pub fn parse(bytes: &[u8], path: &Path, id: &str) -> Result<Self> {
        let at = |fault: Fault| fault.at(path);
        let document = Document::split(bytes).map_err(at)?;
        let fiber =
            Self::from_frontmatter(&document, &document.frontmatter().map_err(at)?).map_err(at)?;
        Ok(Self {
            id: id.to_owned(),
            path: path.to_owned(),
            body: document.body_text(),
            ..fiber
        })
    }

    /// The later of `updated_at` and `created_at`.
    pub fn recency(&self) -> Option<Time> {
        self.updated_at.max(self.created_at)
    }

    /// Whether the status is open or active.
    pub fn is_pending(&self) -> bool {
        matches!(self.status, Some(Status::Open | Status::Active))
    }

    /// The object that `felt show -j` prints. Listings leave out its `body`.
    pub fn to_json(&self) -> Map<String, Value> {
        match serde_json::to_value(self) {
            Ok(Value::Object(map)) => map,
            _ => unreachable!("a fiber serializes as a map with string keys"),
        }
    }
}

pub(crate) fn modified_at(metadata: &Metadata) -> Timestamp {
    metadata
        .modified()
        .ok()
        .and_then(|time| time.try_into().ok())
        .unwrap_or_default()
}
