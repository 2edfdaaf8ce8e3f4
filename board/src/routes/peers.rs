//! The fleet's live sessions, as upstream lists them.

use axum::Json;
use axum::extract::State;
use fleet::{Answer, Topic};
use mesh::Address;
use mesh::upstream::{Gap, HARNESSES, LiveSession, Peers, session_address};
use serde::Deserialize;
use utoipa::IntoParams;

use super::Shared;
use super::fibers::is_true;
use crate::error::ApiError;
use crate::request::Params;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct PeersQuery {
    /// `true` for this host's alone, and only of the harnesses that upstream knows.
    local: Option<String>,
    /// With `local`, `true` for every harness.
    all: Option<String>,
}

/// The sessions that can be sent a message, on every host.
#[utoipa::path(get, path = "/peers", params(PeersQuery), responses((status = OK, body = Peers)))]
pub(super) async fn peers(
    State(api): Shared,
    query: Params<PeersQuery>,
) -> Result<Json<Peers>, ApiError> {
    let PeersQuery { local, all } = query?.0;
    let mut peers = Peers {
        host: api.mesh.host().to_lowercase(),
        sessions: LiveSession::here(&api.control.overview(), &api.mesh.agents()),
        gaps: Vec::new(),
    };
    if is_true(local.as_deref()) {
        if !is_true(all.as_deref()) {
            (peers.sessions).retain(|session| HARNESSES.contains(&session.harness.as_str()));
        }
        return Ok(Json(peers));
    }
    for answer in api
        .links
        .ask_all("/api/v1/peers?local=true&all=true", Topic::State)
        .await
    {
        let host = answer.link.member.name.to_lowercase();
        match under_name(&host, answer) {
            Ok(theirs) => {
                peers.sessions.extend(theirs.sessions);
                peers.gaps.extend(theirs.gaps);
            }
            Err(error) => peers.gaps.push(Gap {
                host,
                harness: None,
                error,
            }),
        }
    }
    Ok(Json(peers))
}

/// A peer's listing, under this host's name for it, so that it can speak for no other.
fn under_name(host: &str, answer: Answer) -> Result<Peers, String> {
    if answer.is_stale() || answer.error.is_some() {
        return Err(answer
            .error
            .unwrap_or_else(|| "it has not been heard from".to_owned()));
    }
    let mut body = answer.body;
    body.retain(|_, value| !value.is_null());
    let mut peers: Peers = serde_json::from_value(body.into())
        .map_err(|error| format!("its list of sessions cannot be read: {error}"))?;
    for session in &mut peers.sessions {
        let Ok(Address::Session { harness, id, .. }) = session.address.parse() else {
            return Err("it lists a session with an invalid address".to_owned());
        };
        session.address = session_address(host, &harness, &id).to_string();
        session.name = (session.name.as_ref())
            .and_then(|name| Some(Address::agent(name.split_once('@')?.0, host).to_string()));
        (session.host, session.harness, session.id) = (host.to_owned(), harness, id);
    }
    for gap in &mut peers.gaps {
        host.clone_into(&mut gap.host);
    }
    Ok(peers)
}
