//! Accepts connections, asks the gate about each, and serves HTTP on those that it admits.

use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use axum::{Extension, Router};
use fleet::{Arrival, Forwarder, Peer, PeerGate, PeerRefused, Welcome, descriptors};
use futures_util::FutureExt;
use futures_util::future::OptionFuture;
use runtime::{Failure, Tasks};
use tokio::sync::Semaphore;

use crate::connection::{self, Refusals, Terms};
use crate::socket::{Acceptor, Stream};

pub(crate) const TERMS: Terms = Terms {
    patience: Duration::from_secs(30),
    head_bytes: 64 << 10,
};
/// WebSockets count.
const CONNECTION_LIMIT: usize = 512;
/// How many connections may be at the gate, and how many more may be told of their refusal.
/// Other users can then never take the descriptors that workers need.
const UNADMITTED_LIMIT: usize = 32;

/// Every connection is one of these tasks, so none outlives the listener or the gate before it.
#[derive(Clone)]
pub(crate) struct Connections {
    tasks: Tasks<Infallible>,
    /// Set for each request that is let in. The streams that it opens last no longer than this.
    pub(crate) welcome: Option<Welcome>,
}

impl Connections {
    pub(crate) fn new(tasks: Tasks<Infallible>) -> Self {
        let welcome = None;
        Self { tasks, welcome }
    }

    /// A panic costs one client its connection, and not everybody theirs.
    pub(crate) fn spawn(&self, connection: impl Future<Output = ()> + Send + 'static) {
        let withdrawn = OptionFuture::from(self.welcome.clone().map(Welcome::withdrawn));
        let connection = async {
            tokio::select! {
                () = connection => {}
                Some(()) = withdrawn => {}
            }
        };
        self.tasks.spawn(async {
            if AssertUnwindSafe(connection).catch_unwind().await.is_err() {
                tracing::error!("a connection was dropped after a panic");
            }
        });
    }
}

pub(crate) async fn run(
    mut acceptor: Acceptor,
    gate: PeerGate,
    forwarder: Forwarder,
    router: Router,
    tasks: Tasks<Infallible>,
) -> Result<(), Failure> {
    let connections = Connections::new(tasks.clone());
    let router = router.layer(Extension(connections.clone())).with_state(());
    let at_gate = Arc::new(Semaphore::new(UNADMITTED_LIMIT));
    let refusals = Refusals::new(UNADMITTED_LIMIT);
    let most = descriptors::share(CONNECTION_LIMIT);
    let seats = Arc::new(Semaphore::new(most));
    loop {
        let place = at_gate.clone().acquire_owned().await?;
        let (stream, peer) = acceptor.next().await;
        let (gate, router, refusals) = (gate.clone(), router.clone(), refusals.clone());
        let (forwarder, tasks, seats) = (forwarder.clone(), tasks.clone(), seats.clone());
        connections.spawn(async move {
            let verdict = gate.admit(peer).await;
            // A stranger takes no seat.
            let verdict = verdict.map(|facts| (facts, seats.try_acquire_owned()));
            drop(place);
            let (facts, seat) = match verdict {
                Ok((facts, Ok(seat))) => (facts, seat),
                Ok((_, Err(_))) => {
                    OptionFuture::from(refusals.too_many(stream, format!("{most} connections")))
                        .await;
                    return;
                }
                Err(refusal) => return turn_away(&refusals, stream, peer, refusal).await,
            };
            let arrival = match (&stream, peer) {
                (Stream::Left(tcp), Peer::Tcp { client, server }) => {
                    forwarder.trace(tcp, (client, server), &tasks).await
                }
                _ => Ok(Arrival::Plain),
            };
            match arrival {
                Ok(arrival) => {
                    let serving = connection::serve(stream, seat, TERMS, router, move |request| {
                        request.extensions_mut().insert(facts);
                        arrival.stamp(request.headers_mut());
                    });
                    serving.await;
                }
                Err(refusal) => turn_away(&refusals, stream, peer, refusal).await,
            }
        });
    }
}

async fn turn_away(refusals: &Refusals, stream: Stream, peer: Peer, refusal: PeerRefused) {
    tracing::debug!(?peer, %refusal, "refused a connection");
    let answer = refusals.answer(
        stream,
        StatusCode::FORBIDDEN,
        "peer_refused",
        refusal.to_string(),
    );
    OptionFuture::from(answer).await;
}
