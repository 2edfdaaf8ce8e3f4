//! `host.json`: who shares this machine, and so how the daemon may listen.

mod admission;
mod document;
mod error;

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use serde::Serialize;
use serde_json::{Map, Value};

pub use self::admission::Admission;
use self::document::field;
pub use self::error::{HostError, HostErrorKind};
use crate::settings_file::is_plain_command;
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

impl HostConfig {
    pub fn load(env: &Env) -> Result<Self, HostError> {
        let path = env.paths().host_config;
        Self::from_document(&document::read(&path)?, &path, env)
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

    /// As for an agent's command, shell syntax that the file has may stay, and none may be added from afar.
    pub fn refuse_new_shell_syntax(env: &Env, keys: &Map<String, Value>) -> Result<(), HostError> {
        fn command(keys: &Map<String, Value>) -> Option<&str> {
            Some(keys.get("notify_command")?.as_str()?.trim())
        }
        let old = document::read(&env.paths().host_config).unwrap_or_default();
        match command(keys) {
            Some(new) if !is_plain_command(new) && Some(new) != command(&old) => {
                Err(HostErrorKind::Malformed.because(
                    "\"notify_command\" has shell syntax or a leading dash, which can only be written with `shuttle limits` or in the file itself".to_owned(),
                ))
            }
            _ => Ok(()),
        }
    }

    fn save(env: &Env, change: impl FnOnce(&mut Map<String, Value>)) -> Result<Self, HostError> {
        let path = env.paths().host_config;
        let _lock = json_file::lock(&path)?;
        let mut document = document::read(&path)?;
        change(&mut document);
        let config = Self::from_document(&document, &path, env)?;
        json_file::write(&path, &document.into())?;
        Ok(config)
    }

    /// Checks that a daemon would start with `text` in the file, whatever its variables override.
    pub(crate) fn check_text(env: &Env, path: &Path, text: &str) -> Result<(), HostError> {
        let keys = document::parse(path, text)?;
        Self::refuse_new_shell_syntax(env, &keys)?;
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
