//! `host.json`: who shares this machine, and so how the daemon may listen.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use crate::remotes::is_host_name;
use crate::{Env, FileError, Limits, Listen, json_file};

const DEFAULT_PORT: u16 = 4000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum HostClass {
    /// A laptop or a personal server.
    SingleUser,
    /// Other accounts log in.
    SharedMultiUser,
    /// A proxy in front publishes the daemon.
    Exposed,
}

impl HostClass {
    const ALL: [Self; 3] = [Self::SingleUser, Self::SharedMultiUser, Self::Exposed];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::SingleUser => "single-user",
            Self::SharedMultiUser => "shared-multi-user",
            Self::Exposed => "exposed",
        }
    }

    /// Whether other people may be able to see this host's processes.
    pub fn is_shared(self) -> bool {
        self != Self::SingleUser
    }
}

impl fmt::Display for HostClass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl FromStr for HostClass {
    type Err = HostError;

    fn from_str(name: &str) -> Result<Self, HostError> {
        let known = Self::ALL
            .into_iter()
            .find(|class| class.as_str() == name.trim());
        known.ok_or_else(|| {
            HostErrorKind::BadClass.because(format!(
                "unknown class {name:?}; use single-user, shared-multi-user or exposed"
            ))
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ClassSource {
    File,
    Default,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ListenSource {
    #[serde(rename = "SHUTTLE_LISTEN")]
    Env,
    File,
    ClassDefault,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum HostErrorKind {
    Unreadable,
    Malformed,
    DuplicateKey,
    BadClass,
    BadListen,
    NonLoopback,
    BadPort,
    RelativeSocketPath,
    BadSocketPath,
    SocketPathTooLong,
}

impl HostErrorKind {
    pub(crate) fn because(self, message: String) -> HostError {
        HostError {
            kind: self,
            message,
        }
    }
}

/// Host settings that cannot be used. There is no falling back, as a default could let others in.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct HostError {
    pub kind: HostErrorKind,
    pub message: String,
}

impl From<FileError> for HostError {
    fn from(error: FileError) -> Self {
        let kind = match error {
            FileError::Invalid { .. } => HostErrorKind::Malformed,
            _ => HostErrorKind::Unreadable,
        };
        kind.because(error.to_string())
    }
}

/// `host.json`, with the environment's overrides and the defaults applied.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostConfig {
    pub class: HostClass,
    pub class_source: ClassSource,
    pub listen: Listen,
    pub listen_source: ListenSource,
    pub limits: Limits,
    /// `Some(false)` holds armed fibers after every start, until released.
    pub quarantine_auto_release: Option<bool>,
    pub admission: Admission,
}

/// Who may come in through `tailscale serve` or a proxy, besides this node's own Tailscale user.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Admission {
    /// Logins, such as `me@example.com`.
    pub tailnet_users: Vec<String>,
    /// Tags, such as `tag:worker`. Nodes that carry one are also discovered.
    pub tailnet_tags: Vec<String>,
    /// The names under which a proxy publishes the daemon.
    pub proxy_names: Vec<String>,
    /// Whether those who come in that way may also change settings.
    pub settings_from_peers: bool,
    /// Whether a worker's page, shown on this host's board, may load from the network.
    pub online_reports: bool,
}

impl Admission {
    fn read(keys: &Map<String, Value>, path: &Path) -> Result<Self, FileError> {
        let list = |key, example: &str, is_valid: fn(&str) -> bool| {
            let expected = format!("a list such as [{example:?}]");
            let items: Vec<&str> = field(keys, path, key, &expected)?.unwrap_or_default();
            let tidy = |item: &str| match item.trim().to_lowercase() {
                item if is_valid(&item) => Ok(item),
                _ => Err(FileError::invalid(
                    path,
                    format_args!("{key:?} has {item:?}; it must be {expected}"),
                )),
            };
            items.into_iter().map(tidy).collect::<Result<_, _>>()
        };
        Ok(Self {
            tailnet_users: list("tailnet_users", "me@example.com", |s| s.contains('@'))?,
            tailnet_tags: list("tailnet_tags", "tag:worker", |s| s.starts_with("tag:"))?,
            proxy_names: list("proxy_names", "board.example.com", is_host_name)?,
            settings_from_peers: field(keys, path, "settings_from_peers", "true or false")?
                .unwrap_or(false),
            online_reports: field(keys, path, "online_reports", "true or false")?.unwrap_or(false),
        })
    }
}

impl HostConfig {
    pub fn load(env: &Env) -> Result<Self, HostError> {
        let path = env.paths().host_config;
        Self::from_document(&read_document(&path)?, &path, env)
    }

    /// Whether the user chose the class, rather than leaving it to the default.
    pub fn class_declared(&self) -> bool {
        self.class_source == ClassSource::File
    }

    /// Writes `class` to the file, keeping its other keys, unless the result would not load.
    pub fn save_class(env: &Env, class: HostClass) -> Result<Self, HostError> {
        Self::save(env, |document| {
            drop(document.insert("class".to_owned(), class.as_str().into()))
        })
    }

    /// The same for keys of [`Limits`]. Null removes one.
    pub fn save_limits(env: &Env, keys: Map<String, Value>) -> Result<Self, HostError> {
        let known = Limits::default().to_keys();
        if let Some(key) = keys.keys().find(|key| !known.contains_key(*key)) {
            let known = Vec::from_iter(known.keys().cloned()).join(", ");
            let message = format!("there is no limit {key:?}; use one of {known}");
            return Err(HostErrorKind::Malformed.because(message));
        }
        Self::save(env, |document| {
            for (key, value) in keys {
                match value {
                    Value::Null => document.shift_remove(&key),
                    value => document.insert(key, value),
                };
            }
        })
    }

    fn save(env: &Env, change: impl FnOnce(&mut Map<String, Value>)) -> Result<Self, HostError> {
        let path = env.paths().host_config;
        let _lock = json_file::lock(&path)?;
        let mut document = read_document(&path)?;
        change(&mut document);
        let config = Self::from_document(&document, &path, env)?;
        json_file::write(&path, &document.into())?;
        Ok(config)
    }

    /// Checks that a daemon would start with `text` in the file, whatever its variables override.
    pub(crate) fn check_text(env: &Env, path: &Path, text: &str) -> Result<(), HostError> {
        let keys = without_repeats(json_file::parse(path, text)?, path)?;
        Self::from_document(&keys, path, &env.clone().with("SHUTTLE_LISTEN", "")).map(drop)
    }

    fn from_document(keys: &Map<String, Value>, path: &Path, env: &Env) -> Result<Self, HostError> {
        let class: Option<&str> = field(keys, path, "class", "a string")?;
        let listen: Option<&str> = field(keys, path, "listen", "a string")?;
        let auto_release = field(keys, path, "quarantine_auto_release", "true or false")?;

        let (class, class_source) = match class.map(str::parse::<HostClass>) {
            Some(Ok(class)) => (class, ClassSource::File),
            Some(Err(error)) => {
                return Err(error.kind.because(format!("{}: {error}", path.display())));
            }
            None => (HostClass::SingleUser, ClassSource::Default),
        };
        let listen = listen.filter(|address| !address.trim().is_empty());
        let (listen, listen_source) = match (env.get("SHUTTLE_LISTEN"), listen) {
            (Some(address), _) => (Listen::parse(address, "SHUTTLE_LISTEN")?, ListenSource::Env),
            (None, Some(address)) => {
                let setting = format!("\"listen\" in {}", path.display());
                (Listen::parse(address, &setting)?, ListenSource::File)
            }
            (None, None) => (default_listen(class, env)?, ListenSource::ClassDefault),
        };
        Ok(Self {
            class,
            class_source,
            listen,
            listen_source,
            limits: Limits::read(keys).map_err(|problem| FileError::invalid(path, problem))?,
            quarantine_auto_release: auto_release,
            admission: Admission::read(keys, path)?,
        })
    }
}

fn default_listen(class: HostClass, env: &Env) -> Result<Listen, HostError> {
    if class.is_shared() {
        // As written, not made absolute: clients in other directories must find the same socket.
        let data_dir = env.expand_home(env.get("SHUTTLE_DATA_DIR").unwrap_or("~/.shuttle"));
        let socket = format!("{}/sock/daemon.sock", data_dir.display());
        return Listen::socket(&socket, "SHUTTLE_DATA_DIR");
    }
    match env.get("SHUTTLE_PORT") {
        Some(port) => Listen::port(port, "SHUTTLE_PORT"),
        None => Ok(Listen::Tcp(DEFAULT_PORT)),
    }
}

fn field<'a, T: Deserialize<'a>>(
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

fn read_document(path: &Path) -> Result<Map<String, Value>, HostError> {
    without_repeats(json_file::read(path)?.unwrap_or_default(), path)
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
