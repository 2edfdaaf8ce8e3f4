//! TLS to peers. Certificate and name are always verified.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use config::Env;
use tokio::sync::OnceCell;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::ServerName;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, crypto};

use super::PeerStream;

pub(super) struct Tls {
    roots_file: Option<PathBuf>,
    roots_dir: Option<PathBuf>,
    /// Made on first use, so a host with no `https://` peer never reads the roots.
    connector: OnceCell<TlsConnector>,
}

impl Tls {
    pub(super) fn new(env: &Env) -> Self {
        Self {
            roots_file: env.path("SSL_CERT_FILE"),
            roots_dir: env.path("SSL_CERT_DIR"),
            connector: OnceCell::new(),
        }
    }

    pub(super) async fn secure(&self, stream: PeerStream, host: &str) -> io::Result<PeerStream> {
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        let load = || {
            let (file, dir) = (self.roots_file.clone(), self.roots_dir.clone());
            async { tokio::task::spawn_blocking(|| connector(file, dir)).await? }
        };
        let connector = self.connector.get_or_try_init(load).await?;
        Ok(Box::new(connector.connect(name, stream).await?))
    }
}

fn connector(file: Option<PathBuf>, dir: Option<PathBuf>) -> io::Result<TlsConnector> {
    let found = match file {
        Some(file) => rustls_native_certs::load_certs_from_paths(Some(&file), dir.as_deref()),
        None => rustls_native_certs::load_native_certs(),
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(found.certs);
    if roots.is_empty() {
        return Err(io::Error::other(
            "there are no root certificates to verify a peer with; install ca-certificates, or mend SSL_CERT_FILE",
        ));
    }
    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange, but builds anywhere with just a C compiler"
    )]
    let provider = Arc::new(crypto::ring::default_provider());
    let config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)?
        .with_root_certificates(roots)
        .with_no_client_auth();
    Ok(Arc::new(config).into())
}
