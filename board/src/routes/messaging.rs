//! Messages, rooms and claims, for the board. Whoever reaches the API acts as the operator.

use axum::Json;
use axum::extract::State;
use lifecycle::Task;
use mesh::{
    Address, Agent, Caller, Claim, Content, DeliveryState, Draft, Finding, MessageId, Operation,
    Policy, Receipt, Record, Room, Summary,
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Shared;
use crate::Api;
use crate::error::ApiError;
use crate::request::{Body, Params, given};

const PAGE: u32 = 100;

type Answer<T> = Result<Json<T>, ApiError>;

/// How many agents, waiting messages, dead letters, rooms and claims this host has.
#[utoipa::path(get, path = "/mesh/status", operation_id = "mesh_status", responses((status = OK, body = Summary)))]
pub(super) async fn status(State(api): Shared) -> Answer<Summary> {
    Ok(Json(api.mesh.summary().await?))
}

#[derive(Deserialize, ToSchema)]
pub(super) struct PauseRequest {
    is_paused: bool,
}

/// Pauses or resumes delivery. Meanwhile messages are accepted, and wait.
#[utoipa::path(post, path = "/mesh/pause", request_body = PauseRequest, responses((status = OK, body = Summary)))]
pub(super) async fn pause(
    State(api): Shared,
    Body(request): Body<PauseRequest>,
) -> Answer<Summary> {
    api.mesh.set_paused(request.is_paused)?;
    status(State(api)).await
}

#[derive(Serialize, ToSchema)]
pub(super) struct Roster {
    agents: Vec<Agent>,
}

/// The running agents, by name.
#[utoipa::path(get, path = "/mesh/agents", operation_id = "roster", responses((status = OK, body = Roster)))]
pub(super) async fn agents(State(api): Shared) -> Json<Roster> {
    Json(Roster {
        agents: api.mesh.all_agents(),
    })
}

#[derive(Serialize, ToSchema)]
pub(super) struct Rooms {
    rooms: Vec<Room>,
}

/// Every room. A project's default channel is listed once it has been used.
#[utoipa::path(get, path = "/mesh/rooms", responses((status = OK, body = Rooms)))]
pub(super) async fn rooms(State(api): Shared) -> Answer<Rooms> {
    Ok(Json(Rooms {
        rooms: api.mesh.rooms().await?,
    }))
}

#[derive(Deserialize, ToSchema)]
pub(super) struct RoomRequest {
    name: String,
    policy: Option<Policy>,
}

/// Makes a room.
#[utoipa::path(post, path = "/mesh/rooms", request_body = RoomRequest, responses(
    (status = OK, body = Rooms),
    (status = "4XX", body = ApiError),
))]
pub(super) async fn create_room(
    State(api): Shared,
    Body(request): Body<RoomRequest>,
) -> Answer<Rooms> {
    let create = Operation::Create {
        room: request.name,
        policy: request.policy.unwrap_or_default(),
    };
    api.mesh
        .propose(&Caller::operator(), MessageId::generate(), create)
        .await?;
    rooms(State(api)).await
}

#[derive(Serialize, ToSchema)]
pub(super) struct Claims {
    claims: Vec<Claim>,
}

/// Every project's claims, oldest first.
#[utoipa::path(get, path = "/mesh/claims", responses((status = OK, body = Claims)))]
pub(super) async fn claims(State(api): Shared) -> Answer<Claims> {
    Ok(Json(Claims {
        claims: api.mesh.claims().await?,
    }))
}

#[derive(Deserialize, ToSchema)]
pub(super) struct ReleaseClaimRequest {
    project: String,
    target: String,
}

/// Frees a claim, whoever holds it.
#[utoipa::path(post, path = "/mesh/claims/release", request_body = ReleaseClaimRequest, responses(
    (status = OK, body = Claims),
    (status = "4XX", body = ApiError),
))]
pub(super) async fn release_claim(
    State(api): Shared,
    Body(ReleaseClaimRequest { project, target }): Body<ReleaseClaimRequest>,
) -> Answer<Claims> {
    if !config::mesh::Projects::is_name(&project) {
        return Err(ApiError::bad_request(format_args!(
            "{project:?} is not a project's name"
        )));
    }
    let caller = Caller::operator().in_project(&project);
    api.mesh
        .propose(
            &caller,
            MessageId::generate(),
            Operation::Release { target },
        )
        .await?;
    claims(State(api)).await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct FindingsQuery {
    /// 100 unless given, and 500 at most.
    limit: Option<u32>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Findings {
    findings: Vec<Finding>,
}

/// Every project's findings and handoffs, newest first.
#[utoipa::path(get, path = "/mesh/findings", params(FindingsQuery), responses((status = OK, body = Findings)))]
pub(super) async fn findings(State(api): Shared, query: Params<FindingsQuery>) -> Answer<Findings> {
    let findings = api.mesh.findings(query?.limit.unwrap_or(PAGE)).await?;
    Ok(Json(Findings { findings }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct RecordsQuery {
    /// An address, such as `#room` or `operator`.
    #[param(value_type = Option<String>)]
    to: Option<Address>,
    /// A sender's `name@host`.
    from: Option<String>,
    /// With a recipient in this state. `dead` gives the dead letters.
    state: Option<DeliveryState>,
    /// Older than the message with this `n`.
    before: Option<i64>,
    /// 100 unless given, and 500 at most.
    limit: Option<u32>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Messages {
    /// Newest first.
    messages: Vec<Record>,
}

/// The newest messages that match, each with how far it has come.
#[utoipa::path(get, path = "/mesh/messages", params(RecordsQuery), responses(
    (status = OK, body = Messages),
    (status = "4XX", body = ApiError),
))]
pub(super) async fn records(State(api): Shared, query: Params<RecordsQuery>) -> Answer<Messages> {
    let RecordsQuery {
        to,
        from,
        state,
        before,
        limit,
    } = query?.0;
    let messages = api
        .mesh
        .records(mesh::Query {
            to,
            from,
            state,
            before,
            limit,
        })
        .await?;
    Ok(Json(Messages { messages }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct FiberMessagesQuery {
    fiber_id: String,
    /// 100 unless given, and 500 at most.
    limit: Option<u32>,
}

async fn read_task(api: &Api, fiber_id: String) -> Result<Task, dispatch::Error> {
    let found = (api.control).on_site(move |_, index| Ok(index.locate(&fiber_id)?.read()?));
    found.await?
}

/// The messages to a fiber, and from or to any of its workers.
#[utoipa::path(get, path = "/fiber/messages", params(FiberMessagesQuery), responses(
    (status = OK, body = Messages),
    (status = "4XX", body = ApiError),
))]
pub(super) async fn of_fiber(
    State(api): Shared,
    query: Params<FiberMessagesQuery>,
) -> Answer<Messages> {
    let FiberMessagesQuery { fiber_id, limit } = query?.0;
    let task = read_task(&api, fiber_id).await?;
    let messages = api
        .mesh
        .records_of_fiber(task, limit.unwrap_or(PAGE))
        .await?;
    Ok(Json(Messages { messages }))
}

#[derive(Deserialize, ToSchema)]
pub(super) struct SendRequest {
    /// `name@host`, `#room`, `fiber:ID` or `shuttle://HOST/HARNESS/ID`.
    to: String,
    text: String,
    /// Any text. Sending again under it stores nothing.
    message_id: Option<String>,
    #[schema(value_type = Option<String>)]
    reply_to: Option<MessageId>,
    /// Shown as an unverified label.
    from: Option<String>,
    /// With `false`, it waits until its recipient is working or gets another message.
    wake: Option<bool>,
}

/// Sends a message, and answers once it is stored. One to a fiber starts no worker.
#[utoipa::path(post, path = "/mesh/messages", request_body = SendRequest, responses(
    (status = OK, body = Receipt),
    (status = "4XX", body = ApiError),
    (status = "5XX", description = "It may have been stored all the same", body = ApiError),
))]
pub(super) async fn send(State(api): Shared, Body(request): Body<SendRequest>) -> Answer<Receipt> {
    let draft = Draft {
        id: given(request.message_id)
            .map_or_else(MessageId::generate, |own| mesh::upstream::message_id(&own)),
        to: request.to.parse()?,
        content: Content {
            reply_to: request.reply_to,
            label: given(request.from),
            is_quiet: request.wake == Some(false),
            ..Content::text(request.text)
        },
    };
    Ok(Json(api.mesh.send(&Caller::operator(), draft).await?))
}

#[derive(Deserialize, ToSchema)]
pub(super) struct SeenRequest {
    #[schema(value_type = Vec<String>)]
    ids: Vec<MessageId>,
}

/// Marks messages to the operator as delivered.
#[utoipa::path(post, path = "/mesh/seen", request_body = SeenRequest, responses(
    (status = OK, body = Summary),
    (status = "4XX", body = ApiError),
))]
pub(super) async fn mark_seen(
    State(api): Shared,
    Body(request): Body<SeenRequest>,
) -> Answer<Summary> {
    api.mesh.mark_seen(&Caller::operator(), request.ids).await?;
    status(State(api)).await
}

#[derive(Deserialize, ToSchema)]
pub(super) struct RequeueRequest {
    #[schema(value_type = String)]
    id: MessageId,
}

/// Gives a dead letter a new wait and new attempts.
#[utoipa::path(post, path = "/mesh/requeue", request_body = RequeueRequest, responses(
    (status = OK, body = Record),
    (status = "4XX", body = ApiError),
))]
pub(super) async fn requeue(
    State(api): Shared,
    Body(RequeueRequest { id }): Body<RequeueRequest>,
) -> Answer<Record> {
    api.mesh.requeue(id.clone()).await?;
    Ok(Json(api.mesh.record(id).await?))
}
