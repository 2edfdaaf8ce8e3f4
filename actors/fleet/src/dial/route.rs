//! Which way `https://` traffic goes. A route that fails is never replaced by another.

use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use config::{Authority, HttpsRoute};
use nix::unistd::geteuid;
use serde::Serialize;
use stores::Settings;

use crate::unix_socket::WRITABLE_BY_OTHERS;

/// Where a tailscaled that runs without root keeps its socket, under the home directory.
pub(crate) const OWN_SOCKET: &str = ".local/state/tailscale/tailscaled.sock";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Route {
    Direct {
        /// Why the socket in the home directory was passed over.
        distrust: Option<String>,
    },
    Tailscale {
        socket: PathBuf,
        is_configured: bool,
    },
    Proxy(Authority),
    Refused(&'static str),
}

impl Route {
    /// It looks at the home directory, and so may block.
    pub fn of(settings: &Settings) -> Self {
        match &settings.remotes.https_route {
            HttpsRoute::System => Self::Direct { distrust: None },
            HttpsRoute::Tailscale(socket) => Self::Tailscale {
                socket: socket.clone(),
                is_configured: true,
            },
            HttpsRoute::Proxy(_) if settings.host.class.is_shared() => Self::Refused(
                "https_proxy is for single-user hosts, as every user here could reach the tailnet through it; set tailscale_socket in remotes.json instead",
            ),
            HttpsRoute::Proxy(proxy) => Self::Proxy(proxy.clone()),
            HttpsRoute::Invalid => Self::Refused(
                "https:// peers are not dialled until the defaults in remotes.json are mended",
            ),
            HttpsRoute::Default => match own_socket(settings.env.home()) {
                Ok(Some(socket)) => Self::Tailscale {
                    socket,
                    is_configured: false,
                },
                other => Self::Direct {
                    distrust: other.err(),
                },
            },
        }
    }
}

/// Whoever controls this socket says who is on the tailnet, so nobody else may be able to replace it.
fn own_socket(home: &Path) -> Result<Option<PathBuf>, String> {
    let socket = home.join(OWN_SOCKET);
    if socket.symlink_metadata().is_err() {
        return Ok(None);
    }
    for path in socket.ancestors().take_while(|path| path.starts_with(home)) {
        let entry = match path == home {
            true => path.metadata(),
            false => path.symlink_metadata(),
        };
        let entry = entry.map_err(|error| format!("{}: {error}", path.display()))?;
        let is_ours = entry.uid() == geteuid().as_raw();
        let fault = if entry.is_symlink() {
            "is a symlink"
        } else if path == socket && !entry.file_type().is_socket() {
            "is not a socket"
        } else if !is_ours && (path == socket || entry.uid() != 0) {
            "belongs to another user"
        } else if entry.is_dir() && entry.mode() & WRITABLE_BY_OTHERS != 0 {
            "can be written by other users"
        } else {
            continue;
        };
        return Err(format!("{} {fault}", path.display()));
    }
    Ok(Some(socket))
}

/// The route, as `/version` reports it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct TailnetDial {
    /// Whether a LocalAPI socket is in effect.
    pub configured: bool,
    pub socket: Option<PathBuf>,
    pub socket_source: SocketSource,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_socket_refused: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub https_proxy: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<&'static str>,
    /// Upstream lists a relay for each peer. Peers are dialled without one here.
    bridges: [(); 0],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum SocketSource {
    Configured,
    Default,
    System,
    #[default]
    None,
}

impl TailnetDial {
    pub(crate) fn new(route: Route, setting: &HttpsRoute) -> Self {
        let mut report = Self::default();
        match route {
            Route::Direct { .. } if *setting == HttpsRoute::System => {
                report.socket_source = SocketSource::System;
            }
            Route::Direct { distrust } => report.default_socket_refused = distrust,
            Route::Tailscale {
                socket,
                is_configured,
            } => {
                (report.configured, report.socket) = (true, Some(socket));
                report.socket_source = match is_configured {
                    true => SocketSource::Configured,
                    false => SocketSource::Default,
                };
            }
            Route::Proxy(proxy) => report.https_proxy = Some(proxy.to_string()),
            Route::Refused(reason) => report.error = Some(reason),
        }
        report
    }
}
