//! Upstream's way to send a session a message, here or on a member of the fleet.

use std::time::Duration;

use axum::Json;
use axum::extract::{Request, State};
use axum::http::{self, StatusCode};
use axum::response::{IntoResponse, Response};
use config::Member;
use fleet::{Limits, RequestError};
use harness::Harness;
use mesh::upstream::{MessageReceipt, MessageStatus, message_id, session_address};
use mesh::{Address, Caller, Code, Content, Draft, EncodedFile, Upload};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{PREFIX, Shared};
use crate::Api;
use crate::error::ApiError;
use crate::listener::TERMS;
use crate::relay::forward_failed;
use crate::request::{Body, given, read_at_most};

const TEXT_LIMIT: usize = 64 * 1024;
const ID_LIMIT: usize = 256;
const FROM_LIMIT: usize = 1024;
/// Room for the attachments in base64.
const FILES_BODY_LIMIT: usize = 32_000_000;
const FORWARDING: Limits = Limits {
    time: Duration::from_secs(25),
    reply_bytes: 1 << 20,
};

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub(super) struct MessageRequest {
    /// `shuttle://HOST/HARNESS/ID`.
    address: String,
    text: String,
    /// Any text of up to 256 bytes. Sending again under it sends nothing, and gives the receipt.
    message_id: String,
    /// Shown as an unverified label.
    #[serde(skip_serializing_if = "Option::is_none")]
    from: Option<String>,
    /// With `false`, it waits until the session is working or gets another message.
    #[serde(skip_serializing_if = "Option::is_none")]
    wake: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    attachments: Option<Vec<AttachedFile>>,
}

#[derive(Serialize, Deserialize, ToSchema)]
struct AttachedFile {
    name: String,
    /// In base64.
    data: String,
    sha256: String,
}

fn refuse(code: &'static str, reason: impl std::fmt::Display) -> ApiError {
    ApiError::new(StatusCode::BAD_REQUEST, code, reason)
}

impl MessageRequest {
    fn check(&self, takes_files: bool) -> Result<(), ApiError> {
        let has_files = self.attachments.as_ref().is_some_and(|all| !all.is_empty());
        let fault = if !(1..=ID_LIMIT).contains(&self.message_id.len()) {
            "message_id is needed, and holds 256 bytes at most"
        } else if self.text.len() > TEXT_LIMIT || self.text.contains('\0') {
            "text holds 64 KiB at most, and no NUL; attach the rest as a file"
        } else if self
            .from
            .as_ref()
            .is_some_and(|from| from.len() > FROM_LIMIT)
        {
            "from holds 1 KiB at most"
        } else if has_files != takes_files {
            "/messages/files needs attachments, and /messages takes none"
        } else if self.text.trim().is_empty() && !has_files {
            "the message is empty"
        } else {
            return Ok(());
        };
        Err(refuse("invalid_request", fault))
    }

    fn outcome(&self, status: MessageStatus, transport: &str, detail: String) -> MessageReceipt {
        MessageReceipt {
            message_id: self.message_id.clone(),
            address: self.address.clone(),
            status,
            transport: transport.to_owned(),
            detail: Some(detail),
            files: None,
        }
    }
}

/// Sends a live session a message.
#[utoipa::path(post, path = "/messages", request_body = MessageRequest, responses(
    (status = OK, body = MessageReceipt),
    (status = "4XX", body = ApiError),
    (status = "5XX", description = "A receipt that says `unknown`, if it may have been sent", body = MessageReceipt),
))]
pub(super) async fn message(
    State(api): Shared,
    Body(message): Body<MessageRequest>,
) -> Result<Response, ApiError> {
    message.check(false)?;
    route(&api, "/messages", message).await
}

/// The same, with up to 8 files of 20 MiB in all.
#[utoipa::path(post, path = "/messages/files", request_body = MessageRequest, responses(
    (status = OK, body = MessageReceipt),
    (status = "4XX", body = ApiError),
    (status = "5XX", description = "A receipt that says `unknown`, if it may have been sent", body = MessageReceipt),
))]
pub(super) async fn message_with_files(
    State(api): Shared,
    request: Request,
) -> Result<Response, ApiError> {
    let Body(message) = Body::<MessageRequest>::parse(
        &read_at_most(request, FILES_BODY_LIMIT, "32 MB", TERMS.patience).await?,
    )?;
    message.check(true)?;
    route(&api, "/messages/files", message).await
}

async fn route(api: &Api, path: &str, message: MessageRequest) -> Result<Response, ApiError> {
    let text = &message.address;
    let invalid = || {
        refuse(
            "invalid_address",
            "write the address as shuttle://HOST/HARNESS/ID, as `shuttle sessions` shows it",
        )
    };
    let Ok(Address::Session { host, harness, id }) = text.parse() else {
        return Err(invalid());
    };
    if text.trim() != text || host != host.to_lowercase() || harness != harness.to_lowercase() {
        return Err(invalid());
    }
    let to = session_address(&host, &harness, &id);
    if api.mesh.reaches(&to) {
        return store(api, to, &harness, message).await;
    }
    let members = api.fleet.members();
    match members
        .iter()
        .find(|member| member.name.eq_ignore_ascii_case(&host))
    {
        Some(member) => {
            forward(
                api,
                member,
                path,
                session_address("local", &harness, &id),
                message,
            )
            .await
        }
        None => Err(refuse(
            "wrong_host",
            format_args!(
                "this daemon is {}, and knows no host {host}",
                api.mesh.host()
            ),
        )),
    }
}

fn decode(
    AttachedFile { name, data, sha256 }: AttachedFile,
) -> mesh::Result<(mesh::Attachment, Upload)> {
    let upload = EncodedFile { name, data }.decode()?;
    let attachment = upload.attachment();
    if !attachment.sha256.eq_ignore_ascii_case(&sha256) {
        let fault = format!("the attachment {:?} does not match its sha256", upload.name);
        return Err(Code::InvalidRequest.because(fault));
    }
    Ok((attachment, upload))
}

async fn send(api: &Api, draft: Draft, files: Vec<AttachedFile>) -> mesh::Result<MessageReceipt> {
    let decode_all = || {
        files
            .into_iter()
            .map(decode)
            .collect::<mesh::Result<(Vec<_>, Vec<_>)>>()
    };
    let decoded = tokio::task::spawn_blocking(decode_all).await;
    let (attachments, uploads) =
        decoded.map_err(|_| Code::Unavailable.because("the daemon is stopping"))??;
    let receipt = api
        .mesh
        .send_files(&Caller::operator(), draft, uploads)
        .await?;
    Ok(MessageReceipt::of(&receipt, &attachments, api.mesh.files()))
}

async fn store(
    api: &Api,
    to: Address,
    harness: &str,
    mut message: MessageRequest,
) -> Result<Response, ApiError> {
    let draft = Draft {
        id: message_id(&message.message_id),
        to,
        content: Content {
            label: given(message.from.take()),
            is_quiet: message.wake == Some(false),
            ..Content::text(std::mem::take(&mut message.text))
        },
    };
    let files = message.attachments.take().unwrap_or_default();
    let error = match send(api, draft, files).await {
        Ok(mut receipt) => {
            (receipt.message_id, receipt.address) = (message.message_id, message.address);
            return Ok(Json(receipt).into_response());
        }
        Err(error) => error,
    };
    let (code, status) = match error.code {
        Code::RateLimited => (StatusCode::OK, MessageStatus::Rejected),
        Code::Unavailable => (StatusCode::SERVICE_UNAVAILABLE, MessageStatus::Unknown),
        Code::NoRoute if Harness::from_name(harness) == Harness::Program => {
            return Err(refuse("unsupported_harness", error.message));
        }
        Code::NoRoute => return Err(refuse("preflight_failed", error.message)),
        Code::BodyTooLarge => return Err(refuse("invalid_request", error.message)),
        _ => return Err(error.into()),
    };
    Ok((
        code,
        Json(message.outcome(status, "mesh", error.to_string())),
    )
        .into_response())
}

/// The peer is asked under the host `local`, so it passes nothing on, whatever it calls itself.
async fn forward(
    api: &Api,
    member: &Member,
    path: &str,
    there: Address,
    mut message: MessageRequest,
) -> Result<Response, ApiError> {
    let (name, there) = (&member.name, there.to_string());
    let address = std::mem::replace(&mut message.address, there.clone());
    let body = serde_json::to_vec(&message).map_err(ApiError::bad_request)?;
    message.address = address;
    let request = http::Request::post(format!("{PREFIX}{path}"))
        .header("content-type", "application/json")
        .body(body.into())
        .map_err(ApiError::bad_request)?;
    let unknown = |why: &dyn std::fmt::Display| {
        let detail =
            format!("{name} may have taken it ({why}); sending it again under the same id is safe");
        let receipt = message.outcome(MessageStatus::Unknown, "forward", detail);
        (StatusCode::BAD_GATEWAY, Json(receipt)).into_response()
    };
    let reply = match api
        .fleet
        .dialer()
        .request(&member.url, request, FORWARDING)
        .await
    {
        Ok(reply) => reply,
        Err(error @ RequestError::Connect(_)) => return Ok(forward_failed(member, true, &error)),
        Err(error) => return Ok(unknown(&error)),
    };
    let status = reply.status();
    let mut answer: Value = serde_json::from_slice(reply.body()).unwrap_or_default();
    let is_receipt = answer["address"] == there
        && answer["message_id"] == message.message_id
        && answer["transport"].is_string()
        && answer["status"].is_string();
    if is_receipt {
        answer["address"] = message.address.as_str().into();
    } else if !(status.is_client_error() && answer.is_object()) {
        return Ok(unknown(&format_args!(
            "it answered {status} with no receipt for this message"
        )));
    }
    Ok((status, Json(answer)).into_response())
}
