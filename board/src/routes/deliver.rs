//! Words for a task's worker, who is started if need be.

use axum::Json;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use dispatch::Delivery;
use lifecycle::{Key, Run};
use mesh::upstream::{MessageReceipt, MessageStatus, session_address};
use mesh::{Address, Caller, Content, Draft};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Shared;
use super::workers::{Dispatched, NotDispatched, not_dispatched};
use crate::Api;
use crate::error::ApiError;
use crate::request::{Body, given, require};

#[derive(Deserialize, ToSchema)]
pub(super) struct DeliverRequest {
    fiber_id: String,
    text: String,
    /// Shown to the worker as an unverified label.
    from: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Delivered {
    delivered: bool,
    /// `message` for a live worker. Otherwise `resume` or `dispatch`, with the fields of `/dispatch`.
    delivery: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    receipt: Option<MessageReceipt>,
    #[serde(flatten)]
    launch: Option<Dispatched>,
}

/// Gives words to a task's worker. With none, it arms the task and starts one on them.
#[utoipa::path(post, path = "/deliver", request_body = DeliverRequest, responses(
    (status = OK, body = Delivered),
    (status = "4XX", body = NotDispatched),
    (status = "5XX", body = NotDispatched),
))]
pub(super) async fn deliver(
    State(api): Shared,
    Body(DeliverRequest {
        fiber_id,
        text,
        from,
    }): Body<DeliverRequest>,
) -> Result<Response, ApiError> {
    require("text", &text)?;
    let content = Content {
        label: given(from),
        ..Content::text(text)
    };
    let (words, is_paused) = (content.clone(), api.mesh.is_paused());
    let delivery = api.control.request(&fiber_id, move |site, location| {
        site.deliver(location, &words.body, words.label.as_deref(), is_paused)
    });
    let receipt = match delivery.await {
        Ok(Delivery::Started(run)) => {
            let started = Delivered {
                delivered: true,
                delivery: if run.is_resumed { "resume" } else { "dispatch" },
                receipt: None,
                launch: Some(Dispatched::new(fiber_id, &run)),
            };
            return Ok(Json(started).into_response());
        }
        Ok(Delivery::Replied(run, sent)) => MessageReceipt {
            message_id: sent.message_id,
            address: address_of(&api, &run).unwrap_or_default(),
            status: match sent.is_steering {
                true => MessageStatus::Submitted,
                false => MessageStatus::Accepted,
            },
            transport: "codex-app-server".to_owned(),
            detail: None,
            files: None,
        },
        Ok(Delivery::ToLeave(key, run)) => leave(&api, &key, &run, content).await?,
        Err(error) => {
            let (status, mut refused) = not_dispatched(&api, fiber_id, &error);
            refused.facts.insert("delivered".to_owned(), false.into());
            return Ok((status, refused).into_response());
        }
    };
    let sent = Delivered {
        delivered: true,
        delivery: "message",
        receipt: Some(receipt),
        launch: None,
    };
    Ok(Json(sent).into_response())
}

/// It is addressed to the task, so that the next worker gets it if this one ends first.
async fn leave(api: &Api, key: &Key, run: &Run, content: Content) -> mesh::Result<MessageReceipt> {
    let draft = Draft::new(Address::fiber(key.as_str(), api.mesh.host()), content);
    let sent = api.mesh.send(&Caller::operator(), draft).await?;
    let mut receipt = MessageReceipt::of(&sent, &[], api.mesh.files());
    receipt.address = address_of(api, run).unwrap_or(receipt.address);
    Ok(receipt)
}

fn address_of(api: &Api, run: &Run) -> Option<String> {
    let session = run.session_uuid.as_ref()?;
    Some(session_address(api.mesh.host(), &run.harness, session).to_string())
}
