//! Adding and removing entries, with everything else in the file left as it is.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::read::{self, name_of};
use super::{Remote, Remotes};
use crate::{Env, FileError, json_file};

/// An entry to write. Only what is set goes in the file.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(default)]
pub struct NewRemote {
    pub name: String,
    pub display: Option<String>,
    pub url: Option<String>,
    pub port: Option<u16>,
    pub local_socket: Option<String>,
    pub ssh: Option<String>,
    pub remote_port: Option<u16>,
    pub remote_socket: Option<String>,
    pub checkout: Option<String>,
    pub multiplex: bool,
    pub tunnel_manager: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Removal {
    Removed,
    /// The host is discovered, so an entry now disables it.
    Hidden,
    NoSuchRemote,
}

impl Remotes {
    /// Adds an entry, or replaces how the one of that name is reached and keeps its other keys.
    pub fn add(env: &Env, new: &NewRemote) -> Result<Remote, FileError> {
        let name = new.name.trim();
        let path = env.paths().remotes;
        let _lock = json_file::lock(&path)?;
        let mut document = read::document_at(&path)?;
        let mut list = entries(&document);
        let index = list.iter().position(|entry| name_of(entry) == Some(name));
        let index = index.unwrap_or_else(|| {
            list.push(json!({"name": name}));
            list.len() - 1
        });

        let entry = &mut list[index];
        let mut tunnel = entry["tunnel"].clone();
        set(&mut tunnel, "manager", json!(new.tunnel_manager));
        set(
            &mut tunnel,
            "multiplex",
            json!(new.multiplex.then_some(true)),
        );
        for (key, value) in [
            ("display", json!(new.display)),
            ("url", json!(new.url)),
            ("port", json!(new.port)),
            ("local_socket", json!(new.local_socket)),
            ("ssh", json!(new.ssh)),
            ("remote_port", json!(new.remote_port)),
            ("remote_socket", json!(new.remote_socket)),
            ("enabled", Value::Null),
            ("tunnel", tunnel),
        ] {
            set(entry, key, value);
        }
        if let Some(checkout) = &new.checkout {
            set(entry, "checkout", json!(checkout));
        }

        document["remotes"] = list.into();
        let added = read::strictly(&document, &path)?.entries.swap_remove(index);
        json_file::write(&path, &document)?;
        Ok(added)
    }

    /// Removes an entry, valid or not. `is_discovered` says that the host would come back without one.
    pub fn remove(env: &Env, name: &str, is_discovered: bool) -> Result<Removal, FileError> {
        let name = name.trim();
        let path = env.paths().remotes;
        let _lock = json_file::lock(&path)?;
        let mut document = read::document_at(&path)?;
        let (named, mut kept): (Vec<_>, Vec<_>) = entries(&document)
            .into_iter()
            .partition(|entry| name_of(entry) == Some(name));
        let removal = match (is_discovered, named.is_empty()) {
            (true, _) => {
                kept.push(json!({"name": name, "enabled": false}));
                Removal::Hidden
            }
            (false, false) => Removal::Removed,
            (false, true) => return Ok(Removal::NoSuchRemote),
        };
        document["remotes"] = kept.into();
        save(&path, &document)?;
        Ok(removal)
    }
}

fn entries(document: &Value) -> Vec<Value> {
    document["remotes"].as_array().cloned().unwrap_or_default()
}

/// Sets a key, or removes it for null or an empty object.
fn set(object: &mut Value, key: &str, value: Value) {
    let mut keys = object.as_object().cloned().unwrap_or_default();
    if value.is_null() || value.as_object().is_some_and(Map::is_empty) {
        keys.shift_remove(key);
    } else {
        keys.insert(key.to_owned(), value);
    }
    *object = keys.into();
}

/// A file left with nothing in it is removed.
fn save(path: &Path, document: &Value) -> Result<(), FileError> {
    match *document == json!({"version": 1, "remotes": []}) {
        true => json_file::write_empty(path, document),
        false => json_file::write(path, document),
    }
}
