//! A connector's credentials. They live in the data directory, away from settings that people share.

use std::fmt;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Env, FileError, json_file};

/// Text that cannot be printed by accident.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[secret]")
    }
}

/// An OAuth client, under the names that Google's console gives it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OAuthClient {
    pub client_id: String,
    pub client_secret: Secret,
    pub auth_uri: String,
    pub token_uri: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ConnectorSecrets {
    /// What signs webhooks.
    pub secret: Option<Secret>,
    /// What the service's API takes: a bot's token, an API key or a refresh token.
    pub token: Option<Secret>,
    pub client: Option<OAuthClient>,
}

impl ConnectorSecrets {
    fn path(env: &Env, name: &str) -> PathBuf {
        env.paths().connector_secrets.join(format!("{name}.json"))
    }

    pub fn load(env: &Env, name: &str) -> Result<Self, FileError> {
        let path = Self::path(env, name);
        let Some(document) = json_file::read(&path)? else {
            return Ok(Self::default());
        };
        json_file::check_version(&path, &document)?;
        // serde's own message would quote the value.
        Self::deserialize(document)
            .map_err(|_| FileError::invalid(&path, "these are not a connector's credentials"))
    }

    pub fn save(&self, env: &Env, name: &str) -> Result<(), FileError> {
        let (paths, path) = (env.paths(), Self::path(env, name));
        let write = || {
            json_file::FORMAT.spare(&path)?;
            paths.create_data_dir()?;
            fiber::fs::create_private_dir(&paths.connector_secrets)?;
            fiber::fs::replace(&path, &json_file::FORMAT.to_json(self)?, 0o600)?;
            std::fs::set_permissions(&path, PermissionsExt::from_mode(0o600))
        };
        write().map_err(|error| FileError::unwritable(&path, error))
    }

    pub fn remove(env: &Env, name: &str) -> Result<(), FileError> {
        json_file::remove(&Self::path(env, name))
    }

    /// `text` without any of these secrets, for a service that quotes one in an error.
    pub fn scrub(&self, text: &str) -> String {
        let client = self.client.as_ref().map(|client| &client.client_secret);
        let secrets = self.secret.iter().chain(&self.token).chain(client);
        secrets
            .filter(|secret| !secret.0.is_empty())
            .fold(text.to_owned(), |text, secret| {
                text.replace(&secret.0, "[secret]")
            })
    }
}
