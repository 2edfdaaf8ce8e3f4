//! Serves anybody, but only so many at once and only for so long.

use std::collections::HashMap;
use std::convert::Infallible;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;
use std::time::Duration;

use axum::extract::DefaultBodyLimit;
use axum::http::HeaderValue;
use axum::http::header::CONNECTION;
use axum::middleware::map_response;
use axum::response::Response;
use axum::{Extension, Router};
use config::mesh::IngressListen;
use fleet::{Peer, descriptors};
use runtime::{Failure, Tasks};
use tokio::net::{TcpListener, UnixListener};
use tokio_util::either::Either;

use super::BODY_LIMIT;
use crate::connection::{self, Refusals, Terms};
use crate::listener::Connections;
use crate::socket::Acceptor;

pub(super) const TERMS: Terms = Terms {
    patience: Duration::from_secs(10),
    head_bytes: 32 << 10,
};
/// One source may have half of them.
const CONNECTION_LIMIT: usize = 128;
const REFUSAL_LIMIT: usize = 8;

pub(super) async fn bind(address: &IngressListen) -> Result<Acceptor, String> {
    let bind = async {
        Ok::<_, Failure>(match address {
            IngressListen::Tcp(socket) => Either::Left(TcpListener::bind(socket).await?),
            IngressListen::Unix(path) => {
                let socket = fleet::bind_unix_socket(path)?;
                socket.set_nonblocking(true)?;
                Either::Right(UnixListener::from_std(socket)?)
            }
        })
    };
    bind.await.map(Acceptor::new).map_err(|cause| {
        format!(
            "the ingress cannot listen on {address} ({cause}); free that address, or set another \"ingress\" in mesh.json"
        )
    })
}

/// A connection counts, once, for as long as any clone of this lives.
#[derive(Clone)]
pub(super) struct Place {
    _token: Arc<dyn Send + Sync>,
}

/// Counts open connections by where they come from. Each holds a clone of its source's token.
struct Places {
    tokens: HashMap<Option<IpAddr>, Arc<()>>,
    most: usize,
}

impl Places {
    fn take(&mut self, peer: Peer) -> Option<Place> {
        let source = match peer {
            Peer::Tcp { client, .. } => Some(match client.ip().to_canonical() {
                // One machine has a whole /64 to itself.
                IpAddr::V6(ip) => Ipv6Addr::from_bits(ip.to_bits() >> 64 << 64).into(),
                ip => ip,
            }),
            Peer::Unix => None,
        };
        let held = |token: &Arc<()>| Arc::strong_count(token) - 1;
        self.tokens.retain(|_, token| held(token) > 0);
        let all: usize = self.tokens.values().map(held).sum();
        let token = self.tokens.entry(source).or_default();
        (all < self.most && held(token) < self.most / 2).then(|| Place {
            _token: Arc::new(token.clone()),
        })
    }
}

pub(super) async fn run(
    mut acceptor: Acceptor,
    router: Router,
    tasks: Tasks<Infallible>,
) -> Result<(), Failure> {
    let connections = Connections::new(tasks);
    let router = router
        .layer(DefaultBodyLimit::max(BODY_LIMIT))
        .layer(map_response(close_on_failure))
        .layer(Extension(connections.clone()))
        .with_state(());
    let most = descriptors::share(CONNECTION_LIMIT);
    let mut places = Places {
        tokens: HashMap::new(),
        most,
    };
    let refusals = Refusals::new(REFUSAL_LIMIT);
    loop {
        let (stream, peer) = acceptor.next().await;
        let Some(place) = places.take(peer) else {
            let limit = format!("{most} connections, and {} from one address,", most / 2);
            if let Some(refusal) = refusals.too_many(stream, limit) {
                connections.spawn(refusal);
            }
            continue;
        };
        let router = router.clone();
        // The socket does not hold the place, as a member's link must not count for ever.
        connections.spawn(async move {
            let own = place.clone();
            let serving = connection::serve(stream, (), TERMS, router, move |request| {
                request.extensions_mut().insert(own.clone());
            });
            serving.await;
            drop(place);
        });
    }
}

async fn close_on_failure(mut response: Response) -> Response {
    if response.status().as_u16() >= 400 {
        let close = HeaderValue::from_static("close");
        response.headers_mut().insert(CONNECTION, close);
    }
    response
}
