//! `mesh.json`: how messages are delivered, limited and kept.

mod carriers;
mod ingress;
mod limits;
mod projects;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use self::carriers::{
    ApiUrl, GitRemote, GitSettings, LocalUrl, NatsSettings, ServerUrl, Servers, SettingsPath,
    SyncthingSettings,
};
pub use self::ingress::IngressListen;
pub use self::limits::Limits;
pub use self::projects::{DEFAULT_PROJECT, Projects};
use crate::{Env, FileError, json_file};

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, expecting = "an object of settings")]
pub struct MeshConfig {
    pub delivery: DeliveryMode,
    pub ingress: Option<IngressListen>,
    pub limits: Limits,
    pub projects: Projects,
    #[serde(deserialize_with = "carriers::section")]
    pub nats: Option<NatsSettings>,
    #[serde(deserialize_with = "carriers::section")]
    pub syncthing: Option<SyncthingSettings>,
    #[serde(deserialize_with = "carriers::section")]
    pub git: Option<GitSettings>,
}

/// Whether a message goes by the harness's own channel or is typed into its terminal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DeliveryMode {
    /// Always the terminal. Agents still join by their own channels.
    Shadow,
    /// The harness's own channel while it is there, and otherwise the terminal.
    #[default]
    Prefer,
    /// Never the terminal, for a harness that has a channel of its own.
    Require,
}

impl MeshConfig {
    pub fn load(env: &Env) -> Result<Self, FileError> {
        let path = env.paths().mesh_config;
        let text = json_file::read_text(&path)?.filter(|text| !text.trim().is_empty());
        let Some(text) = text else {
            return Ok(Self::default());
        };
        json_file::check_version(&path, &json_file::parse::<Value>(&path, &text)?)?;
        let mut config: Self = json_file::parse(&path, &text)?;
        config
            .projects
            .settle(env)
            .map_err(|cause| FileError::invalid(&path, cause))?;
        Ok(config)
    }

    /// Sets or removes `ingress`, and keeps the other keys.
    pub fn save_ingress(env: &Env, address: Option<&IngressListen>) -> Result<(), FileError> {
        let path = env.paths().mesh_config;
        let _lock = json_file::lock(&path)?;
        let text = json_file::read_text(&path)?.filter(|text| !text.trim().is_empty());
        let mut keys: Map<String, Value> =
            json_file::parse(&path, text.as_deref().unwrap_or("{}"))?;
        match address {
            Some(address) => keys.insert("ingress".to_owned(), address.to_string().into()),
            None => keys.shift_remove("ingress"),
        };
        let document = keys.into();
        json_file::check_version(&path, &document)?;
        json_file::write(&path, &document)
    }

    /// Stands in for a file that has never been readable, and which may restrict and keep more
    /// than the defaults do.
    pub fn unreadable() -> Self {
        Self {
            projects: Projects::closed(),
            limits: Limits::keeping_everything(),
            ..Self::default()
        }
    }
}
