//! The verbs of the command line, over HTTP.

use axum::extract::State;
use axum::http::StatusCode;
use lifecycle::{Axes, Kind, ScheduleSpec, Surface, Verb};
use serde::Deserialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::Shared;
use crate::error::{Body, unless_empty};

#[derive(Deserialize, ToSchema)]
struct LifecycleRequest {
    /// A ULID or an exact path id.
    fiber: String,
    #[serde(flatten)]
    verb: VerbRequest,
}

#[derive(Deserialize, ToSchema)]
#[serde(tag = "action", rename_all = "kebab-case")]
enum VerbRequest {
    Install {
        #[serde(flatten)]
        block: NewBlock,
        disabled: Option<bool>,
    },
    Pin(NewBlock),
    Repeat {
        #[serde(flatten)]
        block: NewBlock,
        schedule: String,
        /// UTC unless given.
        #[serde(default, deserialize_with = "unless_empty")]
        tz: Option<String>,
    },
    Reshape {
        #[schema(value_type = Option<String>)]
        #[serde(default, deserialize_with = "unless_empty")]
        kind: Option<Kind>,
        #[serde(default, deserialize_with = "unless_empty")]
        schedule: Option<String>,
        #[serde(default, deserialize_with = "unless_empty")]
        tz: Option<String>,
    },
    Pause {
        no_kill: Option<bool>,
    },
    Close {
        #[serde(default, deserialize_with = "unless_empty")]
        tempered: Option<bool>,
    },
    Reopen {
        as_draft: Option<bool>,
        #[serde(default, deserialize_with = "unless_empty")]
        project_dir: Option<String>,
    },
    Resume {
        #[serde(default, deserialize_with = "unless_empty")]
        project_dir: Option<String>,
    },
    Accept,
    Uninstall,
    Move {
        host: String,
        /// On that host.
        project_dir: Option<String>,
    },
    SetModel {
        agent: String,
    },
    SetAgent {
        #[serde(default, deserialize_with = "unless_empty")]
        agent: Option<String>,
        /// Empty removes it.
        effort: Option<String>,
        chrome: Option<bool>,
        #[schema(value_type = Option<String>)]
        #[serde(default, deserialize_with = "unless_empty")]
        surface: Option<Surface>,
        #[serde(default, deserialize_with = "unless_empty")]
        project_dir: Option<String>,
    },
    SetOutcome {
        outcome: String,
    },
}

#[derive(Deserialize, ToSchema)]
struct NewBlock {
    /// The agent.
    #[serde(default, deserialize_with = "unless_empty")]
    model: Option<String>,
    #[schema(value_type = Option<String>)]
    #[serde(default, deserialize_with = "unless_empty")]
    surface: Option<Surface>,
    #[serde(default, deserialize_with = "unless_empty")]
    project_dir: Option<String>,
}

impl NewBlock {
    fn install(self, kind: Kind, schedule: Option<ScheduleSpec>, as_draft: bool) -> Verb {
        let axes = Axes {
            agent: self.model,
            surface: self.surface,
            project_dir: self.project_dir,
            ..Axes::default()
        };
        Verb::Install {
            kind,
            host: None,
            axes,
            schedule,
            as_draft,
        }
    }
}

impl From<VerbRequest> for Verb {
    fn from(request: VerbRequest) -> Self {
        use VerbRequest as Request;
        match request {
            Request::Install { block, disabled } => {
                block.install(Kind::Oneshot, None, disabled == Some(true))
            }
            Request::Pin(block) => block.install(Kind::Pinned, None, true),
            Request::Repeat {
                block,
                schedule,
                tz,
            } => {
                let schedule = ScheduleSpec {
                    expr: schedule,
                    tz: tz.unwrap_or_else(|| "UTC".to_owned()),
                };
                block.install(Kind::Standing, Some(schedule), false)
            }
            Request::Reshape { kind, schedule, tz } => Self::Reshape {
                kind,
                expr: schedule,
                tz,
            },
            Request::Pause { no_kill } => Self::Pause {
                kill: no_kill != Some(true),
            },
            Request::Close { tempered } => Self::Close {
                verdict: tempered,
                kill: false,
            },
            Request::Reopen {
                as_draft,
                project_dir,
            } => Self::Reopen {
                as_draft: as_draft == Some(true),
                project_dir,
                conclude: false,
            },
            Request::Resume { project_dir } => Self::Resume { project_dir },
            Request::Accept => Self::Accept,
            Request::Uninstall => Self::Uninstall,
            Request::Move { host, project_dir } => Self::Move { host, project_dir },
            Request::SetModel { agent } => Self::SetAxes(Axes {
                agent: Some(agent),
                ..Axes::default()
            }),
            Request::SetAgent {
                agent,
                effort,
                chrome,
                surface,
                project_dir,
            } => Self::SetAxes(Axes {
                project_dir,
                agent,
                effort,
                chrome,
                surface,
            }),
            Request::SetOutcome { outcome } => Self::SetOutcome(outcome),
        }
    }
}

/// Applies a verb to a fiber, and answers in plain text as the command would.
#[utoipa::path(post, path = "/lifecycle", request_body = LifecycleRequest, responses(
    (status = OK, body = String),
    (status = BAD_REQUEST, description = "An unknown action or a missing field", body = String),
    (status = UNPROCESSABLE_ENTITY, description = "The verb was refused", body = String),
))]
pub(super) async fn lifecycle(
    State(api): Shared,
    Body(request): Body<Value>,
) -> (StatusCode, String) {
    let LifecycleRequest { fiber, verb } = match serde_json::from_value(request) {
        Ok(request) => request,
        Err(error) => return (StatusCode::BAD_REQUEST, format!("{error}\n")),
    };
    match api.control.apply(&fiber, verb.into()).await {
        Ok(applied) => (StatusCode::OK, format!("{}\n", applied.summary)),
        Err(error) => (
            StatusCode::UNPROCESSABLE_ENTITY,
            format!("shuttle exited 1: {error}\n"),
        ),
    }
}
