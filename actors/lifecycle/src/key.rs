//! The name under which a host knows a task, and the tmux session named after it.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use ulid::Ulid;
use uuid::Uuid;

/// What every worker's tmux session name ends in.
pub const SESSION_SUFFIX: &str = "-shuttle";

/// A task's identity: it follows the fiber through moves, and is safe in a file or session name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Key(Arc<str>);

impl Key {
    /// The key for a fiber's `id` value: the ULID itself, or a digest of anything else.
    pub fn of_uid(uid: &str) -> Self {
        match Ulid::from_string(uid) {
            Ok(_) => Self(uid.to_ascii_uppercase().into()),
            Err(_) => Self::digest(uid.as_bytes()),
        }
    }

    /// Stands in until the fiber is first written to, which gives it a uid.
    pub fn of_path(path: &Path) -> Self {
        Self::digest(path.as_os_str().as_encoded_bytes())
    }

    fn digest(bytes: &[u8]) -> Self {
        Self(
            Uuid::new_v5(&Uuid::NAMESPACE_URL, bytes)
                .simple()
                .to_string()
                .into(),
        )
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The fiber's ULID, if it has a valid one.
    pub fn ulid(&self) -> Option<&str> {
        (self.0.len() == ulid::ULID_LEN).then_some(&self.0)
    }

    /// The worker's tmux session, in the characters that tmux neither rewrites nor expands.
    pub fn session_name(&self, leaf: &str) -> String {
        let plain = |c: char| {
            if c.is_ascii_alphanumeric() || c == '-' {
                c
            } else {
                '_'
            }
        };
        let leaf: String = leaf.trim_start_matches('-').chars().map(plain).collect();
        format!("{leaf}-{self}{SESSION_SUFFIX}")
    }

    /// Whether a session is named for this key, whatever the fiber was called at the time.
    pub fn is_in_session_name(&self, session: &str) -> bool {
        let key = session
            .strip_suffix(SESSION_SUFFIX)
            .and_then(|stem| stem.rsplit_once('-'));
        key.is_some_and(|(_, key)| key.eq_ignore_ascii_case(&self.0))
    }
}

impl TryFrom<String> for Key {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            Ok(Self(text.into()))
        } else {
            Err(format!("{text:?} is not a task's key"))
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
