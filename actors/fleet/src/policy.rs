//! Which local users a host's class trusts, in both directions.

use std::io;
use std::net::TcpStream;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use config::{Env, HostClass, HostConfig, Listen};
use nix::unistd::geteuid;

use crate::socket_owner;

const ROOT: u32 = 0;

/// Whom the gate admits over TCP. A Unix socket is guarded by its directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GatePolicy {
    /// Every local user.
    Open,
    Uid {
        uid: u32,
        /// Whether `SHUTTLE_PEER_UID` chose `uid`.
        is_overridden: bool,
        admits_root: bool,
    },
}

/// Settings under which the daemon must not start.
#[derive(Debug, thiserror::Error)]
pub enum PolicyError {
    #[error(
        "an exposed host cannot listen on {0}; unset SHUTTLE_LISTEN and \"listen\" in host.json to use a Unix socket"
    )]
    ExposedOnTcp(Listen),
    #[error(
        "other users cannot be kept off a TCP port here, as /proc/net/tcp is unreadable ({0}); \
         listen on a unix:// address, or set \"class\" to \"single-user\" in host.json if nobody else logs in"
    )]
    CannotGate(io::Error),
    #[error("SHUTTLE_PEER_UID is {0:?}; set it to a numeric user id, or unset it")]
    BadUid(String),
}

impl GatePolicy {
    pub fn for_host(host: &HostConfig, env: &Env) -> Result<Self, PolicyError> {
        if host.class == HostClass::Exposed && matches!(host.listen, Listen::Tcp(_)) {
            return Err(PolicyError::ExposedOnTcp(host.listen.clone()));
        }
        if matches!(host.listen, Listen::Unix(_)) || !tells_users_apart(host) {
            return Ok(Self::Open);
        }
        socket_owner::check_readable().map_err(PolicyError::CannotGate)?;
        let chosen = env.get("SHUTTLE_PEER_UID");
        let chosen = chosen.map(|uid| uid.parse().map_err(|_| PolicyError::BadUid(uid.to_owned())));
        let chosen = chosen.transpose()?;
        if let Some(uid) = chosen {
            tracing::warn!("SHUTTLE_PEER_UID gives control of this daemon to uid {uid}");
        }
        Ok(Self::Uid {
            uid: chosen.unwrap_or_else(|| geteuid().as_raw()),
            is_overridden: chosen.is_some(),
            admits_root: !host.class_declared(),
        })
    }

    pub fn admits(self, peer: u32) -> bool {
        match self {
            Self::Open => true,
            Self::Uid {
                uid, admits_root, ..
            } => peer == uid || (admits_root && peer == ROOT),
        }
    }
}

/// A host whose class nobody declared may well be shared, so it is gated wherever that is possible.
fn tells_users_apart(host: &HostConfig) -> bool {
    host.class.is_shared() || (!host.class_declared() && cfg!(target_os = "linux"))
}

/// Why a client must send nothing on a connection.
#[derive(Debug, thiserror::Error)]
pub enum OwnerError {
    #[error(
        "port {port} belongs to another user (uid {uid}), so nothing was sent; give your daemon another port with \"listen\" in host.json"
    )]
    Stranger { port: u16, uid: u32 },
    #[error(
        "the program on port {port} did not accept the connection, so its owner is unknown and nothing was sent; try again"
    )]
    Unaccepted { port: u16 },
    #[error(
        "the socket belongs to another user (uid {0}), so nothing was sent; move it to a directory of your own"
    )]
    StrangersSocket(u32),
    #[error("cannot tell who owns the daemon's port, so nothing was sent: {0}")]
    Unknown(#[from] io::Error),
}

/// Checks that the far end of `stream` is this user's: anyone can take the port while the daemon is down.
///
/// A socket has no owner until the server accepts it, so this waits up to `patience` for that.
/// It passes at once off Linux, on a declared single-user host, and for another machine's address.
pub fn check_owner(
    stream: &TcpStream,
    host: &HostConfig,
    patience: Duration,
) -> Result<(), OwnerError> {
    let (client, server) = (stream.local_addr()?, stream.peer_addr()?);
    if !(cfg!(target_os = "linux")
        && tells_users_apart(host)
        && server.ip().to_canonical().is_loopback())
    {
        return Ok(());
    }
    let trusted = GatePolicy::Uid {
        uid: geteuid().as_raw(),
        is_overridden: false,
        admits_root: !host.class_declared(),
    };
    let (began, port) = (Instant::now(), server.port());
    loop {
        match socket_owner::owner(server, client)? {
            Some(uid) if trusted.admits(uid) => return Ok(()),
            Some(uid) => return Err(OwnerError::Stranger { port, uid }),
            None if began.elapsed() >= patience => return Err(OwnerError::Unaccepted { port }),
            None => std::thread::sleep((began.elapsed() / 2).min(Duration::from_millis(10))),
        }
    }
}

/// The same for a Unix socket, whose path may be free for another user to take after a reboot.
pub fn check_socket_owner(stream: &impl AsFd) -> Result<(), OwnerError> {
    #[cfg(target_os = "linux")]
    let uid = nix::sys::socket::getsockopt(stream, nix::sys::socket::sockopt::PeerCredentials)
        .map(|peer| peer.uid());
    #[cfg(not(target_os = "linux"))]
    let uid = nix::unistd::getpeereid(stream).map(|(uid, _)| uid.as_raw());
    match uid.map_err(io::Error::from)? {
        uid if uid == ROOT || uid == geteuid().as_raw() => Ok(()),
        uid => Err(OwnerError::StrangersSocket(uid)),
    }
}
