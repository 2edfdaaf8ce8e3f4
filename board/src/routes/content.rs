//! Making, editing and moving fibers.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use dispatch::Error;
use fiber::{Changes, Store};
use lifecycle::Verb;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use stores::{Index, Roster};
use utoipa::ToSchema;

use super::Shared;
use crate::error::ApiError;
use crate::request::{Body, given, nullable};

type Text = (StatusCode, String);

fn parse<T: serde::de::DeserializeOwned>(request: Value) -> Result<T, Text> {
    serde_json::from_value(request).map_err(bad_request)
}

fn bad_request(cause: impl std::fmt::Display) -> Text {
    (StatusCode::BAD_REQUEST, format!("{cause}\n"))
}

fn refused(error: Error) -> Text {
    match error {
        Error::Fiber(fiber::Error::Locked { .. }) | Error::Unavailable(_) => {
            (StatusCode::SERVICE_UNAVAILABLE, format!("{error}\n"))
        }
        _ => (
            StatusCode::UNPROCESSABLE_ENTITY,
            format!("felt exited 1: {error}\n"),
        ),
    }
}

#[derive(Deserialize, ToSchema)]
struct EditRequest {
    fiber_id: String,
    /// Tags to add.
    add: Option<Vec<String>>,
    /// Tags to remove.
    remove: Option<Vec<String>>,
    /// Keys that are not felt's own. A string is read as YAML, as by `felt edit --set`.
    #[schema(value_type = Option<Object>)]
    set: Option<Map<String, Value>>,
    unset: Option<Vec<String>>,
    /// Null removes it.
    #[serde(default, deserialize_with = "nullable")]
    #[schema(value_type = Option<String>)]
    due: Option<Option<String>>,
    name: Option<String>,
    body: Option<String>,
    /// Each role with its collaborators, in place of the old. It goes with no other change.
    #[serde(default, deserialize_with = "nullable")]
    #[schema(value_type = Option<Object>)]
    collaboration: Option<Option<Map<String, Value>>>,
}

fn assignment((key, value): (String, Value)) -> Result<(String, String), Text> {
    match value {
        Value::String(text) if text.trim().is_empty() => Ok((key, Value::from(text).to_string())),
        Value::String(text) => Ok((key, text)),
        Value::Array(_) | Value::Object(_) => Err(bad_request(format_args!(
            "set.{key} must be a string, a number or a boolean"
        ))),
        scalar => Ok((key, scalar.to_string())),
    }
}

/// Changes a fiber as `felt edit` does, and answers in plain text.
#[utoipa::path(post, path = "/felt-edit", request_body = EditRequest, responses(
    (status = OK, body = String),
    (status = BAD_REQUEST, body = String),
    (status = UNPROCESSABLE_ENTITY, description = "The edit was refused", body = String),
    (status = SERVICE_UNAVAILABLE, description = "The fiber stayed locked", body = String),
))]
pub(super) async fn edit(State(api): Shared, Body(request): Body<Value>) -> Result<String, Text> {
    let request: EditRequest = parse(request)?;
    let set = request.set.into_iter().flatten().map(assignment);
    let changes = Changes {
        name: request.name,
        body: request.body,
        due: request.due.map(Option::unwrap_or_default),
        add_tags: request.add.unwrap_or_default(),
        remove_tags: request.remove.unwrap_or_default(),
        unset: request.unset.unwrap_or_default(),
        set: set.collect::<Result<_, _>>()?,
        ..Changes::default()
    };
    let (collaboration, is_empty) = (request.collaboration, changes == Changes::default());
    if collaboration.is_some() && !is_empty {
        return Err(bad_request("send collaboration by itself"));
    }
    let edited = api
        .control
        .request(&request.fiber_id, move |site, location| {
            let id = &location.id;
            Ok(match collaboration {
                Some(map) => {
                    let roster = Roster::of(&Store::open(&location.store)?);
                    let map = roster.assignment(&map.unwrap_or_default())?;
                    let verb = Verb::Assign(Some(map).filter(|map| !map.is_empty()));
                    site.apply(location, verb)?.summary + "\n"
                }
                None if is_empty => format!("Nothing to change in {id}\n"),
                None => format!("Updated {id}{}\n", changes.write(&location.path, id)?),
            })
        });
    edited.await.map_err(refused)
}

#[derive(Deserialize, ToSchema)]
struct NestRequest {
    fiber_id: String,
    /// A fiber of the same store. Null or empty moves it to the top.
    #[serde(deserialize_with = "Option::deserialize")]
    #[schema(required)]
    parent: Option<String>,
}

/// Moves a fiber as `felt nest` and `felt unnest` do, and answers in plain text.
#[utoipa::path(post, path = "/felt-nest", request_body = NestRequest, responses(
    (status = OK, body = String),
    (status = BAD_REQUEST, body = String),
    (status = UNPROCESSABLE_ENTITY, description = "The move was refused", body = String),
))]
pub(super) async fn nest(State(api): Shared, Body(request): Body<Value>) -> Result<String, Text> {
    let NestRequest { fiber_id, parent } = parse(request)?;
    let moving = api.control.on_site(move |_, index| {
        let child = index.locate(&fiber_id)?;
        let parent = given(parent).map(|name| index.locate(&name)).transpose()?;
        Ok(child.move_under(parent.as_ref())?)
    });
    let moved = moving.await.flatten().map_err(refused)?;
    api.control.follow_move(&moved).await;
    Ok(format!("{}\n", moved.headline()))
}

#[derive(Deserialize, ToSchema)]
pub(super) struct CreateRequest {
    /// A path in the store, with no empty, `.` or `..` segment.
    #[serde(default)]
    id: String,
    /// In place of `id`: make one from the name, with a number if it is taken.
    id_from_name: Option<bool>,
    name: String,
    body: Option<String>,
    frontmatter: Option<NewFrontmatter>,
}

#[derive(Default, Deserialize, ToSchema)]
struct NewFrontmatter {
    /// `active` unless given.
    status: Option<String>,
    tags: Option<Vec<String>>,
    outcome: Option<String>,
    due: Option<String>,
    /// Any others, such as `shuttle`, whose `host` must be this one if it is given.
    #[serde(flatten)]
    #[schema(value_type = std::collections::HashMap<String, Value>)]
    extras: Map<String, Value>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Created {
    id: String,
    path: String,
    /// False if the daemon does not watch its store, and so will neither show nor run it.
    watched: bool,
}

/// The first words of `name`, as an id that no watched store has.
fn free_id(index: &Index, name: &str) -> String {
    const WORDS: usize = 6;
    const LONGEST: usize = 60;
    let slug = fiber::id::slug(name);
    let mut stem = slug.split('-').take(WORDS).collect::<Vec<_>>().join("-");
    stem.truncate(LONGEST);
    let stem = match stem.trim_end_matches('-') {
        "" => "task",
        stem => stem,
    };
    let (mut id, mut number) = (stem.to_owned(), 1);
    while index.locate(&id).is_ok() {
        number += 1;
        id = format!("{stem}-{number}");
    }
    id
}

/// Makes a fiber, in the store of its `project_dir` or else the first.
#[utoipa::path(post, path = "/fiber/create", request_body = CreateRequest, responses(
    (status = OK, body = Created),
    (status = BAD_REQUEST, body = ApiError),
))]
pub(super) async fn create(
    State(api): Shared,
    Body(request): Body<CreateRequest>,
) -> Result<Json<Created>, ApiError> {
    let mut keys = request.frontmatter.unwrap_or_default();
    keys.extras.shift_remove("name");
    let changes = Changes {
        name: Some(request.name.clone()),
        body: request.body,
        status: given(keys.status).or(Some("active".to_owned())),
        outcome: keys.outcome,
        due: keys.due,
        add_tags: keys.tags.unwrap_or_default(),
        ..Changes::default()
    };
    let creating = api.control.on_site(move |site, index| {
        let id = match request.id_from_name {
            Some(true) => free_id(index, &request.name),
            _ => request.id,
        };
        site.create(index, &id, &changes, keys.extras)
    });
    let fiber = creating.await.flatten().map_err(ApiError::bad_request)?;
    api.control.catch_up(&fiber.path, None).await;
    Ok(Json(Created {
        watched: api.control.stores().index().watches(&fiber.path),
        path: fiber.path.to_string_lossy().into_owned(),
        id: fiber.id,
    }))
}
