//! The daemon's socket, bound once and shared by every run of the listener.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::net::UnixListener;
use std::time::{Duration, Instant};

use config::{Env, HostConfig, Listen};
use fleet::{GatePolicy, Peer, PolicyError, SocketError};
use jiff::Timestamp;
use tokio_util::either::Either;

const ACCEPT_RETRY: Duration = Duration::from_millis(50);
const WARNING_PERIOD: Duration = Duration::from_secs(60);

/// A bound socket. Clients queue on it until the listener runs, and while that restarts.
#[derive(Debug)]
pub struct Bound {
    socket: Either<TcpListener, UnixListener>,
    pub(crate) host: HostConfig,
    pub(crate) policy: GatePolicy,
    pub(crate) at: Timestamp,
}

#[derive(Debug, thiserror::Error)]
pub enum BindError {
    #[error(
        "port {0} is in use; stop the program that holds it, or choose another with \"listen\" in host.json or SHUTTLE_LISTEN"
    )]
    PortInUse(u16),
    #[error(
        "cannot listen on port {0} ({1}); choose another with \"listen\" in host.json or SHUTTLE_LISTEN"
    )]
    Port(u16, io::Error),
    #[error(transparent)]
    Socket(#[from] SocketError),
    #[error(transparent)]
    Policy(#[from] PolicyError),
}

/// Binds the host's address, unless its class makes that unsafe. Port 0 takes any free port.
pub fn bind(host: &HostConfig, env: &Env) -> Result<Bound, BindError> {
    let policy = GatePolicy::for_host(host, env)?;
    let mut host = host.clone();
    let socket = match &mut host.listen {
        Listen::Unix(path) => Either::Right(fleet::bind_unix_socket(path)?),
        Listen::Tcp(port) => {
            let asked = *port;
            let explain = |error: io::Error| match error.kind() {
                io::ErrorKind::AddrInUse => BindError::PortInUse(asked),
                _ => BindError::Port(asked, error),
            };
            let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, asked)).map_err(explain)?;
            *port = socket.local_addr().map_err(explain)?.port();
            Either::Left(socket)
        }
    };
    Ok(Bound {
        socket,
        host,
        policy,
        at: Timestamp::now(),
    })
}

impl Bound {
    pub fn address(&self) -> &Listen {
        &self.host.listen
    }

    pub(crate) fn acceptor(&self) -> io::Result<Acceptor> {
        Ok(Acceptor::new(match &self.socket {
            Either::Left(socket) => {
                socket.set_nonblocking(true)?;
                Either::Left(socket.try_clone()?.try_into()?)
            }
            Either::Right(socket) => {
                socket.set_nonblocking(true)?;
                Either::Right(socket.try_clone()?.try_into()?)
            }
        }))
    }
}

pub(crate) type Stream = Either<tokio::net::TcpStream, tokio::net::UnixStream>;

pub(crate) struct Acceptor {
    socket: Either<tokio::net::TcpListener, tokio::net::UnixListener>,
    warned_at: Option<Instant>,
}

impl Acceptor {
    pub(crate) fn new(socket: Either<tokio::net::TcpListener, tokio::net::UnixListener>) -> Self {
        let warned_at = None;
        Self { socket, warned_at }
    }

    pub(crate) async fn next(&mut self) -> (Stream, Peer) {
        loop {
            match self.accept().await {
                Ok(accepted) => return accepted,
                Err(_) if (self.warned_at).is_some_and(|at| at.elapsed() < WARNING_PERIOD) => {}
                // Running out of descriptors passes, and a restart would not help.
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection; this is said once a minute");
                    self.warned_at = Some(Instant::now());
                }
            }
            tokio::time::sleep(ACCEPT_RETRY).await;
        }
    }

    async fn accept(&self) -> io::Result<(Stream, Peer)> {
        match &self.socket {
            Either::Left(socket) => {
                let (stream, client) = socket.accept().await?;
                // Nagle's algorithm would hold a small change back for up to 40 ms.
                stream.set_nodelay(true).ok();
                Ok((
                    Either::Left(stream),
                    Peer::Tcp {
                        client,
                        server: socket.local_addr()?,
                    },
                ))
            }
            Either::Right(socket) => Ok((Either::Right(socket.accept().await?.0), Peer::Unix)),
        }
    }
}
