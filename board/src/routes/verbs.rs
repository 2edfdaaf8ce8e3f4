//! The verbs of the command line, over HTTP.

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use config::Budget;
use lifecycle::{Axes, Kind, Rules, ScheduleSpec, Surface, Verb, VerbError, WaitFor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use utoipa::ToSchema;

use super::Shared;
use crate::Api;
use crate::request::{Body, unless_empty};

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
    SetRules(RulesRequest),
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
    #[serde(flatten)]
    rules: RulesRequest,
}

/// What is absent stays as it is.
#[derive(Deserialize, ToSchema)]
struct RulesRequest {
    /// Ids or ULIDs to add to `depends_on`. Unless `wait_for` is set, it becomes `accepted`.
    #[serde(default)]
    after: Vec<String>,
    /// Ids or ULIDs to take out of `depends_on`.
    #[serde(default)]
    not_after: Vec<String>,
    /// `accepted`, `closed`, or `none`, which removes the key.
    #[schema(value_type = Option<String>)]
    #[serde(default, deserialize_with = "unless_empty")]
    wait_for: Option<WaitFor>,
    /// Such as `500k tokens, 2h, 3 runs`. `none` or an empty string removes it.
    #[schema(value_type = Option<String>)]
    #[serde(default, deserialize_with = "budget")]
    budget: Option<Budget>,
    /// The higher starts first. 0 removes it.
    priority: Option<i32>,
    worktree: Option<bool>,
}

fn budget<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Budget>, D::Error> {
    let value = Option::<Value>::deserialize(deserializer)?;
    let budget = value.as_ref().map(Budget::read).transpose();
    budget.map_err(|problem| serde::de::Error::custom(format_args!("budget: {problem}")))
}

impl From<RulesRequest> for Rules {
    fn from(request: RulesRequest) -> Self {
        Self {
            after: request.after,
            not_after: request.not_after,
            wait_for: request.wait_for,
            budget: request.budget,
            priority: request.priority,
            worktree: request.worktree,
        }
    }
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
            rules: self.rules.into(),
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
            Request::SetRules(rules) => Self::SetRules(rules.into()),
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
    let verb = Verb::from(verb);
    let upstream = Vec::from_iter(
        api.links
            .peers()
            .keys()
            .filter(|host| is_upstream(&api, host))
            .cloned(),
    );
    let applied = api.control.request(&fiber, move |site, location| {
        match verb.gives_rules_to(&location.read()?) {
            Some(host) if upstream.iter().any(|other| other == host) => {
                Err(VerbError::Upstream(host.to_owned()).into())
            }
            _ => site.apply(location, verb),
        }
    });
    match applied.await {
        Ok(applied) => (StatusCode::OK, format!("{}\n", applied.summary)),
        Err(error) => refused(error),
    }
}

fn refused(error: impl std::fmt::Display) -> (StatusCode, String) {
    (
        StatusCode::UNPROCESSABLE_ENTITY,
        format!("shuttle exited 1: {error}\n"),
    )
}

fn is_upstream(api: &Api, host: &str) -> bool {
    api.links
        .peers()
        .get(host)
        .is_some_and(fleet::Link::is_upstream)
}

/// The answer to a request for `host` that sets rules, if that host would drop them unsaid.
pub(crate) fn refusal_for_upstream(
    api: &Api,
    host: &str,
    path: &str,
    body: &[u8],
) -> Option<Response> {
    let sets_rules = if path.ends_with("/lifecycle") {
        let request: LifecycleRequest = serde_json::from_slice(body).ok()?;
        match Verb::from(request.verb) {
            Verb::Install { rules, .. } => rules.binds(),
            verb => matches!(verb, Verb::SetRules(_)),
        }
    } else if path.ends_with("/fiber/create") {
        let request: Value = serde_json::from_slice(body).ok()?;
        let block = request.pointer("/frontmatter/shuttle");
        // A rule that cannot be read was still meant as one.
        let rules = RulesRequest::deserialize(block.filter(|block| block.is_object())?);
        rules.map_or(true, |rules| Rules::from(rules).binds())
    } else {
        false
    };
    (sets_rules && is_upstream(api, host))
        .then(|| refused(VerbError::Upstream(host.to_owned())).into_response())
}
