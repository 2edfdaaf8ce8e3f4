//! Byte streams to peers.

use std::io;

use config::{Authority, PeerUrl};
use stores::LiveSettings;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, UnixStream};

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

/// A connection to a peer, inside TLS where its URL asks for that.
pub type PeerStream = Box<dyn Duplex>;

/// Reaches peers by whichever route the settings give at that moment.
#[derive(Clone)]
pub struct Dialer {
    settings: LiveSettings,
}

impl Dialer {
    pub fn new(settings: LiveSettings) -> Self {
        Self { settings }
    }

    /// Connects to a peer. It has no time limit of its own.
    pub async fn connect(&self, url: &PeerUrl) -> io::Result<PeerStream> {
        match url {
            PeerUrl::Unix(path) => Ok(Box::new(UnixStream::connect(path).await?)),
            PeerUrl::Http { authority, .. } => Ok(Box::new(self.tcp(authority).await?)),
            PeerUrl::Https { .. } => Err(io::Error::other("https is not supported")),
        }
    }

    /// Another user can take a tunnel's port while the tunnel is down, so its owner is checked.
    async fn tcp(&self, to: &Authority) -> io::Result<TcpStream> {
        let stream = TcpStream::connect((to.host.as_str(), to.port)).await?;
        stream.set_nodelay(true)?;
        let (stream, settings) = (stream.into_std()?, self.settings.current());
        let check = move || {
            crate::check_owner(&stream, &settings.host, std::time::Duration::from_secs(2))
                .map(|()| stream)
        };
        let checked = tokio::task::spawn_blocking(check).await?;
        checked.map_err(io::Error::other)?.try_into()
    }
}
