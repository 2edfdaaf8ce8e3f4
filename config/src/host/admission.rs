//! The keys of `host.json` that let others in.

use std::path::Path;

use serde_json::{Map, Value};

use super::document::field;
use crate::FileError;
use crate::remotes::is_host_name;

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
    pub(super) fn read(keys: &Map<String, Value>, path: &Path) -> Result<Self, FileError> {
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
