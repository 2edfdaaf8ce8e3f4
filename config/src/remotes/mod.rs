//! `remotes.json`: the hosts that discovery cannot find, and the exceptions to what it does find.

mod edit;
mod read;
mod url;

use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;
use serde_json::{Map, Value};

pub use edit::{NewRemote, Removal};
pub(crate) use url::is_host_name;
pub use url::{Authority, PeerUrl};

use crate::{Env, FileError, json_file};

const DEFAULT_REMOTE_PORT: u16 = 4000;
const SOCKET_KEY: &str = "tailscale_socket";

/// The file, with every default applied.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remotes {
    pub launchd_label_prefix: String,
    pub discover: bool,
    pub https_route: HttpsRoute,
    /// The file may name a `tailscale_socket`, and a fault hides which.
    pub hides_socket: bool,
    pub polling: Polling,
    /// The valid entries in file order, disabled ones included.
    pub entries: Vec<Remote>,
    /// Names of invalid entries. They hide a discovered peer, as they may be there to do that.
    unusable: Vec<String>,
}

/// How `https://` peers are reached.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HttpsRoute {
    /// Through the user's own tailscaled if there is one, and otherwise directly.
    Default,
    /// Directly.
    System,
    /// Through the LocalAPI on this socket.
    Tailscale(PathBuf),
    /// Through this HTTP CONNECT proxy.
    Proxy(Authority),
    /// Not at all: the file asks for a route, but which one is unclear.
    Invalid,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Polling {
    pub poll_interval_ms: u32,
    pub request_timeout_ms: u32,
    pub stale_multiplier: u32,
}

impl Polling {
    pub fn interval(self) -> Duration {
        Duration::from_millis(self.poll_interval_ms.into())
    }

    pub fn timeout(self) -> Duration {
        Duration::from_millis(self.request_timeout_ms.into())
    }

    /// How long a peer may be silent before what it last said is shown as stale.
    pub fn stale_after(self) -> Duration {
        self.interval().saturating_mul(self.stale_multiplier)
    }
}

/// Another host's daemon. Its name, ssh destination, sockets and label are all plain words to a shell.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Remote {
    /// That daemon's host id.
    pub name: String,
    pub display: String,
    /// Absent only on a disabled entry, which may be there just to hide a discovered peer.
    #[serde(skip)]
    pub url: Option<PeerUrl>,
    /// Listings show it as the file spells it.
    #[serde(rename = "url", skip_serializing_if = "Option::is_none")]
    url_text: Option<String>,
    /// The near end of a tunnel.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<u16>,
    /// The near end as a socket, which other users cannot reach.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub local_socket: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ssh: Option<String>,
    /// The far end of a tunnel. Exactly one of this and `remote_socket` is set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remote_port: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remote_socket: Option<PathBuf>,
    pub enabled: bool,
    pub tunnel: Tunnel,
    #[serde(flatten)]
    pub polling: Polling,
    pub source: RemoteSource,
    /// Keys that mean nothing here, such as `checkout`.
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Tunnel {
    pub manager: TunnelManager,
    pub multiplex: bool,
    /// The name that the file gives the job, if any. See [`Remotes::launchd_label`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
}

/// `Launchd` and `Systemd` both mean that this host keeps the tunnel up, with whichever it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum TunnelManager {
    Launchd,
    Systemd,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum RemoteSource {
    Configured,
    Discovered,
}

/// A remote that is in use, and so has an address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    pub url: PeerUrl,
    pub remote: Remote,
}

impl std::ops::Deref for Member {
    type Target = Remote;

    fn deref(&self) -> &Remote {
        &self.remote
    }
}

impl Serialize for Member {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.remote.serialize(serializer)
    }
}

impl Default for Remotes {
    fn default() -> Self {
        Self {
            launchd_label_prefix: "io.shuttle".to_owned(),
            discover: true,
            https_route: HttpsRoute::Default,
            hides_socket: false,
            polling: Polling {
                poll_interval_ms: 5000,
                request_timeout_ms: 2000,
                stale_multiplier: 4,
            },
            entries: Vec::new(),
            unusable: Vec::new(),
        }
    }
}

impl Remotes {
    /// Reads the file, and refuses all of it for any fault.
    pub fn load(env: &Env) -> Result<Self, FileError> {
        let path = env.paths().remotes;
        read::strictly(&read::document_at(&path)?, &path)
    }

    pub(crate) fn check_text(path: &std::path::Path, text: &str) -> Result<(), FileError> {
        read::strictly(
            &read::document(path, Some(json_file::parse(path, text)?))?,
            path,
        )
        .map(drop)
    }

    /// Reads what is usable of the file, and lists the faults in the rest.
    pub fn load_leniently(env: &Env) -> Result<(Self, Vec<FileError>), FileError> {
        let path = env.paths().remotes;
        let document = read::document_at(&path)?;
        let (mut remotes, faults) = read::leniently(&document, &path);
        remotes.hides_socket =
            remotes.https_route == HttpsRoute::Invalid && document.to_string().contains(SOCKET_KEY);
        Ok((remotes, faults))
    }

    /// Stands in for a file of which nothing is usable.
    pub fn unreadable(env: &Env) -> Self {
        let text = json_file::read_text(&env.paths().remotes).ok().flatten();
        Self {
            hides_socket: text.is_none_or(|text| text.contains(SOCKET_KEY)),
            ..Self::default()
        }
    }

    /// The fleet: the enabled entries in order, then by name the discovered peers that no entry covers.
    pub fn merge<'a>(
        &self,
        discovered: impl IntoIterator<Item = (&'a str, &'a PeerUrl)>,
    ) -> Vec<Member> {
        let mut found: Vec<_> = discovered
            .into_iter()
            .filter(|(name, url)| self.discover && !self.covers(name, url))
            .map(|(name, url)| self.discovered(name, url))
            .collect();
        found.sort_by(|a, b| a.name.cmp(&b.name));
        let enabled = self.entries.iter().filter(|entry| entry.enabled).cloned();
        let member = |remote: Remote| {
            let url = remote.url.clone()?;
            Some(Member { url, remote })
        };
        enabled.chain(found).filter_map(member).collect()
    }

    pub fn launchd_label(&self, remote: &Remote) -> String {
        let generated = || {
            format!(
                "{}.shuttle-tunnel-{}",
                self.launchd_label_prefix, remote.name
            )
        };
        remote.tunnel.label.clone().unwrap_or_else(generated)
    }

    fn covers(&self, name: &str, url: &PeerUrl) -> bool {
        let authority = url.https_authority();
        let is_same = |entry: &Remote| {
            entry.name == name || (authority.is_some() && entry.https_authority() == authority)
        };
        self.entries.iter().any(is_same) || self.unusable.iter().any(|other| other == name)
    }

    fn discovered(&self, name: &str, url: &PeerUrl) -> Remote {
        Remote {
            name: name.to_owned(),
            display: name.to_owned(),
            url: Some(url.clone()),
            url_text: Some(url.to_string()),
            port: None,
            local_socket: None,
            ssh: None,
            remote_port: Some(DEFAULT_REMOTE_PORT),
            remote_socket: None,
            enabled: true,
            tunnel: Tunnel {
                manager: TunnelManager::None,
                multiplex: false,
                label: None,
            },
            polling: self.polling,
            source: RemoteSource::Discovered,
            other: Map::new(),
        }
    }
}

impl Remote {
    fn https_authority(&self) -> Option<&Authority> {
        self.url.as_ref()?.https_authority()
    }
}
