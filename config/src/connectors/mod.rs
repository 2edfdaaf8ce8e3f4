//! `connectors.json`: which outside services reach which agents. It holds no secret.

mod secrets;

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::secrets::{ConnectorSecrets, OAuthClient, Secret};
use crate::{Env, FileError, json_file};

const NAME_LIMIT: usize = 32;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ConnectorSettings {
    /// The service, such as `telegram`.
    pub kind: String,
    /// The one host that runs it, so that the file may be copied to the others.
    pub host: String,
    /// The address of an agent, a room or a fiber.
    pub to: String,
    /// The senders that it accepts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allow: Vec<String>,
    /// Where the service is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// Whether its token may go to `url` unencrypted, though that is another machine.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allow_http: bool,
    /// Where the service finds this host's ingress.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub public_url: Option<String>,
    /// What a webhook's `reply_url` may start with.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reply_prefixes: Vec<String>,
    /// The chat, channel or mailbox that is told when a worker needs the user.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub notify: Option<String>,
    /// Shown to the agent with each event.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instructions: Option<String>,
    /// Whether an event for a fiber that has no worker starts one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub start: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub paused: bool,
    /// In epoch milliseconds.
    #[serde(default)]
    pub added_at: i64,
    /// When it was last saved. New credentials show only as a change here.
    #[serde(default)]
    pub saved_at: i64,
}

impl ConnectorSettings {
    /// Whether the list has this id, user name or mail address.
    pub fn allows(&self, sender: &str) -> bool {
        let mut listed = self.allow.iter().map(|entry| entry.trim());
        !sender.is_empty()
            && listed.any(|entry| entry.trim_start_matches('@').eq_ignore_ascii_case(sender))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ConnectorsFile {
    #[serde(default, rename = "version")]
    _version: Option<Value>,
    #[serde(default)]
    pub connectors: BTreeMap<String, ConnectorSettings>,
}

impl ConnectorsFile {
    pub fn load(env: &Env) -> Result<Self, FileError> {
        Self::read(&env.paths().connectors)
    }

    fn read(path: &Path) -> Result<Self, FileError> {
        let text = json_file::read_text(path)?.unwrap_or_default();
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        json_file::check_version(path, &json_file::parse(path, &text)?)?;
        let file: Self = json_file::parse(path, &text)?;
        for name in file.connectors.keys() {
            Self::check_name(name).map_err(|cause| FileError::invalid(path, cause))?;
        }
        Ok(file)
    }

    /// A name is part of a URL and of a file's name.
    pub fn check_name(name: &str) -> Result<(), String> {
        let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "_-".contains(c);
        let is_valid = name.starts_with(|c: char| c.is_ascii_lowercase())
            && name.len() <= NAME_LIMIT
            && name.chars().all(is_plain);
        is_valid.then_some(()).ok_or_else(|| {
            format!(
                "{name:?} cannot name a connector; start with a letter, and use up to {NAME_LIMIT} of a-z, 0-9, - and _"
            )
        })
    }

    /// Changes the file under its lock. It is left alone if `change` fails.
    pub fn edit<T, E: From<FileError>>(
        env: &Env,
        change: impl FnOnce(&mut BTreeMap<String, ConnectorSettings>) -> Result<T, E>,
    ) -> Result<T, E> {
        let path = env.paths().connectors;
        let _lock = json_file::lock(&path)?;
        let mut connectors = Self::read(&path)?.connectors;
        let result = change(&mut connectors)?;
        json_file::write(&path, &json!({"version": 1, "connectors": connectors}))?;
        Ok(result)
    }
}
