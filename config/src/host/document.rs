//! `host.json` as keys and values. A repeated key is refused, as either value could be the one meant.

use std::fmt;
use std::path::Path;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use super::{HostError, HostErrorKind};
use crate::{FileError, json_file};

pub(super) fn field<'a, T: Deserialize<'a>>(
    keys: &'a Map<String, Value>,
    path: &Path,
    key: &str,
    expected: &str,
) -> Result<Option<T>, FileError> {
    let read = |value: &'a Value| {
        T::deserialize(value).map_err(|_| {
            FileError::invalid(
                path,
                format_args!("{key:?} is {value}; it must be {expected}"),
            )
        })
    };
    keys.get(key).map(read).transpose()
}

pub(super) fn read(path: &Path) -> Result<Map<String, Value>, HostError> {
    without_repeats(json_file::read(path)?.unwrap_or_default(), path)
}

/// `path` is only named in messages.
pub(super) fn parse(path: &Path, text: &str) -> Result<Map<String, Value>, HostError> {
    without_repeats(json_file::parse(path, text)?, path)
}

fn without_repeats(
    Entries(entries): Entries,
    path: &Path,
) -> Result<Map<String, Value>, HostError> {
    let mut keys = Map::new();
    for (key, value) in entries {
        if keys.insert(key.clone(), value).is_some() {
            let message = format!("{}: {key:?} appears twice; keep one", path.display());
            return Err(HostErrorKind::DuplicateKey.because(message));
        }
    }
    Ok(keys)
}

/// An object's entries with repeats kept, which a map would hide.
#[derive(Default)]
struct Entries(Vec<(String, Value)>);

impl<'de> Deserialize<'de> for Entries {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Entries {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}
