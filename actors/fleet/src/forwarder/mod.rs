//! Who is behind a connection that the user's own tailscaled has made.
//!
//! In userspace mode it passes the tailnet's connections on to loopback byte for byte, so they have
//! the owner's uid and any headers that the caller likes. It remembers who made each of those, and
//! keeps no such record for `serve`, whose headers it writes itself.

mod answers;
mod process;

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use config::HttpsRoute;
use http::header::FORWARDED;
use http::{HeaderMap, HeaderValue};
use runtime::Tasks;
use stores::{LiveSettings, Settings};
use tokio::net::TcpStream;

use self::process::{Holds, Process};
use crate::caller::LOGIN;
use crate::dial::OWN_SOCKET;
use crate::request::is_relay_header;
use crate::{Fleet, PeerRefused, Via};

/// As long as the HTTP server waits for a request.
const FIRST_BYTE_PATIENCE: Duration = Duration::from_secs(30);

/// How a connection came, and so what its requests' headers are worth.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Arrival {
    /// Not from tailscaled, as far as can be told.
    Plain,
    /// From tailscaled, with no record of a caller. `serve` names one in each request.
    Unrecorded,
    /// Straight from a node of the tailnet, with the headers that `serve` would have given it.
    Forwarded(HeaderMap),
}

impl Arrival {
    /// Makes a request's headers say who is behind it, for [`check_request`](crate::check_request).
    pub fn stamp(&self, headers: &mut HeaderMap) {
        if *self == Self::Plain {
            return;
        }
        if let Self::Forwarded(identity) = self {
            let claims = headers.keys().filter(|name| is_relay_header(name));
            for name in Vec::from_iter(claims.cloned()) {
                headers.remove(name);
            }
            headers.extend(identity.clone());
        }
        // Whatever else it lacks, it is not local.
        headers.insert(FORWARDED, HeaderValue::from_static("by=_tailscaled"));
    }
}

/// Traces the connections that the gate has admitted.
#[derive(Clone)]
pub struct Forwarder {
    settings: LiveSettings,
    fleet: Fleet,
    /// A tailscaled goes on forwarding after its socket is removed, or taken by another host's.
    last_seen: Arc<Mutex<Option<Process>>>,
}

impl Forwarder {
    pub fn new(settings: LiveSettings, fleet: Fleet) -> Self {
        Self {
            settings,
            fleet,
            last_seen: Arc::default(),
        }
    }

    /// The socket of the tailscaled to look out for, whichever way peers are dialled.
    pub fn socket(settings: &Settings) -> PathBuf {
        match &settings.remotes.https_route {
            HttpsRoute::Tailscale(socket) => socket.clone(),
            _ => settings.env.home().join(OWN_SOCKET),
        }
    }

    /// Call it before anything is written to `stream`, as tailscaled's record lasts at least until then.
    pub async fn trace(
        &self,
        stream: &TcpStream,
        (client, server): (SocketAddr, SocketAddr),
        tasks: &Tasks<Infallible>,
    ) -> Result<Arrival, PeerRefused> {
        let report = self.fleet.discovery();
        if report.via == Some(Via::LocalApi) && report.dns_name.is_some() && !report.userspace {
            return Ok(Arrival::Plain);
        }
        let settings = self.settings.current();
        if settings.remotes.hides_socket && self.remember(None).is_none() {
            return Err(PeerRefused::SocketHidden);
        }
        let socket = Self::socket(&settings);
        let answering = Process::at(&socket).await;
        let Some(tailscaled) = self.remember(answering) else {
            return Ok(Arrival::Plain);
        };
        // Asking tailscaled about a connection that it did not forward takes 180 ms, so Linux goes first.
        let holds = tasks.blocking(move || tailscaled.holds(client, server));
        let unrecorded = match holds.await? {
            Holds::Yes => Arrival::Unrecorded,
            Holds::Perhaps if answering.is_some() => Arrival::Plain,
            Holds::Perhaps | Holds::No => return Ok(Arrival::Plain),
        };
        let identity = identify(&socket, stream, client).await.map_err(unknown)?;
        if let Some(identity) = identity {
            return Ok(Arrival::Forwarded(identity));
        }
        match answers::serves_raw(&socket, server.port()).await {
            Ok(false) => Ok(unrecorded),
            Ok(true) => Err(PeerRefused::ServedRaw),
            Err(error) => Err(unknown(error)),
        }
    }

    fn remember(&self, seen: Option<Process>) -> Option<Process> {
        let mut last = (self.last_seen.lock()).unwrap_or_else(PoisonError::into_inner);
        *last = seen.or(*last);
        *last
    }
}

fn unknown(error: io::Error) -> PeerRefused {
    PeerRefused::Unknown(format!("asking tailscaled failed: {error}"))
}

async fn identify(
    socket: &Path,
    stream: &TcpStream,
    client: SocketAddr,
) -> io::Result<Option<HeaderMap>> {
    // tailscaled connects, then makes its record, and only then passes on the first byte.
    tokio::time::timeout(FIRST_BYTE_PATIENCE, stream.peek(&mut [0])).await??;
    let Some(node) = answers::who_is(socket, client).await? else {
        return Ok(None);
    };
    let mut identity = HeaderMap::new();
    for (name, value) in [(LOGIN, node.login()), ("x-forwarded-for", node.address())] {
        if let Some(value) = value {
            identity.insert(name, value.parse().map_err(io::Error::other)?);
        }
    }
    Ok(Some(identity))
}
