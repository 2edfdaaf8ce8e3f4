//! The ingress: the listener that may face the network. It is off until it is given an address.
//!
//! Whoever reaches the API controls the host, so this shares no route with it. Each route here
//! authenticates its own requests, and answers a stranger with a failure or `Connection: close`,
//! which ends the connection.

mod actors;
mod listener;
mod members;
mod webhooks;

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use config::mesh::IngressListen;
use connectors::Connectors;
use mesh::Mesh;
use runtime::{Child, Supervisor};
use serde::Serialize;
use stores::{LiveSettings, Settings};
use tokio::sync::watch;
use utoipa::ToSchema;

use crate::error::ApiError;
use crate::request::read_at_most;

const BODY_LIMIT: usize = 256 * 1024;

#[derive(Clone)]
pub struct Ingress {
    settings: LiveSettings,
    pub(crate) connectors: Connectors,
    mesh: Mesh,
    /// How the last attempt to listen went.
    attempt: watch::Sender<Option<Attempt>>,
}

type Attempt = (IngressListen, Result<(), String>);

#[derive(Serialize, ToSchema)]
pub(crate) struct IngressStatus {
    /// Null while the ingress is off.
    pub(crate) listen: Option<String>,
    is_listening: bool,
    pub(crate) error: Option<String>,
}

fn wanted(settings: &Settings) -> Result<Option<IngressListen>, String> {
    IngressListen::in_force(&settings.env, settings.mesh.ingress.as_ref())
}

impl Ingress {
    pub fn new(settings: LiveSettings, connectors: Connectors, mesh: Mesh) -> Self {
        Self {
            settings,
            connectors,
            mesh,
            attempt: watch::Sender::default(),
        }
    }

    fn router(&self) -> Router {
        let unknown = || ApiError::new(StatusCode::NOT_FOUND, "not_found", "no such route");
        Router::new()
            .merge(webhooks::routes(self.connectors.clone()))
            .merge(members::routes(self.mesh.clone()))
            .merge(actors::routes(self.mesh.clone()))
            .fallback(async move || unknown())
    }

    /// The `ingress` branch. A port that is taken is tried again for ever, and costs nothing else.
    pub fn branch(&self) -> Supervisor {
        if let Err(cause) = wanted(&self.settings.current()) {
            tracing::warn!("{cause}");
        }
        let address =
            |settings: &Arc<Settings>| BTreeSet::from_iter(wanted(settings).ok().flatten());
        let ingress = self.clone();
        let listener = move |address: &IngressListen| {
            let (ingress, address) = (ingress.clone(), address.clone());
            Child::task("listener", move |tasks| {
                let (ingress, address) = (ingress.clone(), address.clone());
                async move {
                    let bound = listener::bind(&address).await;
                    let outcome = bound.as_ref().map(drop).map_err(String::clone);
                    ingress.attempt.send_replace(Some((address, outcome)));
                    listener::run(bound?, ingress.router(), tasks).await
                }
            })
        };
        Supervisor::dynamic_from("ingress", self.settings.subscribe(), address, listener)
            .never_escalate()
    }

    pub(crate) fn status(&self) -> IngressStatus {
        let wanted = wanted(&self.settings.current());
        let listen = wanted.clone().ok().flatten();
        let attempt = self.attempt.borrow().clone();
        let attempt = attempt.filter(|(address, _)| Some(address) == listen.as_ref());
        let outcome = attempt.map(|(_, outcome)| outcome);
        IngressStatus {
            listen: listen.map(|address| address.to_string()),
            is_listening: outcome == Some(Ok(())),
            error: wanted.err().or(outcome.and_then(Result::err)),
        }
    }
}

/// A request's body, within the ingress's limits of size and time.
struct Bounded(Bytes);

impl<S: Send + Sync> FromRequest<S> for Bounded {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ApiError> {
        let reading = read_at_most(request, BODY_LIMIT, "256 KiB", listener::TERMS.patience);
        reading.await.map(Self)
    }
}
