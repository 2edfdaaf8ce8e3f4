//! The part of a row that tells of a live worker.

use dispatch::LiveWorker;
use jiff::Timestamp;
use lifecycle::{Liveness, Phase, Run, Surface};
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
pub(crate) struct Runtime<'a> {
    tmux_session: Option<&'a str>,
    #[schema(value_type = String)]
    surface: Surface,
    session_uuid: Option<&'a str>,
    agent: &'a str,
    state: &'static str,
    run_id: Option<&'a str>,
    pub(crate) started_at: i64,
    pub(crate) last_activity_at: i64,
    /// `working`, `waiting`, `attention` or `limited`, once its harness has said.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, nullable = false)]
    phase: Option<Phase>,
    /// What it needs the user for, or what limits it. The words may be the agent's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    phase_reason: Option<&'a str>,
    /// What this run has used so far. Absent while that is nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    tokens: Option<u64>,
    /// Since when its clock has been stopped and its slot free for another.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    idle_since: Option<i64>,
    #[serde(flatten)]
    thread: Option<ThreadFacts>,
}

/// What an app worker adds.
#[derive(Serialize, ToSchema)]
pub(crate) struct ThreadFacts {
    thread_id: String,
    transcript_session_uuid: String,
    /// Always null: threads are not filed in Codex's projects.
    project_id: Option<String>,
    /// Opens the thread in Codex's desktop application.
    desktop_link: String,
    /// Why the thread cannot be reached, while it cannot.
    launch_error: Option<String>,
}

impl ThreadFacts {
    pub(crate) fn of(run: &Run, liveness: Option<&Liveness>) -> Option<Self> {
        let id = run.thread_id()?;
        Some(Self {
            thread_id: id.to_owned(),
            transcript_session_uuid: id.to_owned(),
            project_id: None,
            desktop_link: format!("codex://threads/{id}"),
            launch_error: match liveness {
                Some(Liveness::Unknown(why)) => Some(why.clone()),
                _ => None,
            },
        })
    }
}

impl<'a> Runtime<'a> {
    pub(crate) fn new(
        LiveWorker {
            run,
            activity,
            liveness,
            tokens,
            ..
        }: &'a LiveWorker,
    ) -> Self {
        Self {
            tmux_session: run.tmux_session(),
            surface: run.surface(),
            thread: ThreadFacts::of(run, Some(liveness)),
            session_uuid: run.session_uuid.as_deref(),
            agent: &run.agent,
            state: "running",
            run_id: run.run_id.as_deref(),
            started_at: run.dispatched_at.as_millisecond(),
            last_activity_at: activity.at.unwrap_or(run.dispatched_at).as_millisecond(),
            phase: Some(activity.phase).filter(|phase| *phase != Phase::Unknown),
            phase_reason: activity.detail.as_deref(),
            tokens: Some(*tokens).filter(|tokens| *tokens > 0),
            idle_since: run.pace.idle_since.map(Timestamp::as_millisecond),
        }
    }
}
