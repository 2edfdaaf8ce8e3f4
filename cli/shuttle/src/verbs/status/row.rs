//! One task's standing: what the files say, completed by what only the daemon knows.

use std::collections::HashMap;

use dispatch::report::Amounts;
use dispatch::{Card, LiveWorker, Overview};
use jiff::Timestamp;
use lifecycle::{Kind, Liveness, Phase, Reason};
use serde::Serialize;
use serde_json::{Value, json};
use stores::Settings;

use crate::context::{Context, Registered};

pub(super) const REVIEWING: &str =
    "`shuttle diff` shows the work, `shuttle accept` takes it, and `shuttle review` sends it back.";

pub(super) struct Daemon<'a> {
    /// Its `/state`, or why that cannot be had.
    state: Result<Value, String>,
    /// Where each task is in the state's `blocked`, by its ULID or else its id.
    blocked: HashMap<String, usize>,
    stores: Registered<'a>,
}

impl<'a> Daemon<'a> {
    pub(super) fn ask(context: &Context, settings: &'a Settings) -> Self {
        let state = context
            .client()
            .and_then(|client| client.get("/state")?.success());
        let rows = state
            .iter()
            .filter_map(|state| state["blocked"].as_array())
            .flatten();
        let place = |(place, row): (usize, &Value)| {
            Some((
                row["uid"].as_str().or(row["fiber_id"].as_str())?.to_owned(),
                place,
            ))
        };
        Self {
            blocked: rows.enumerate().filter_map(place).collect(),
            state: state.map_err(|error| format!("{error:#}")),
            stores: Registered::new(settings),
        }
    }

    /// The code and words of an obstacle that the files do not show.
    fn obstacle(&self, card: &Card) -> Option<(&str, String)> {
        let task = card.task();
        let blocked = self.state.as_ref().ok().and_then(|state| {
            let row = &state["blocked"][self.blocked.get(task.key.ulid().unwrap_or(&task.id))?];
            let code = row["reason"].as_str()?;
            Some((code, row["message"].as_str().unwrap_or(code).to_owned()))
        });
        // What other hosts say comes before these, and only the daemon hears it.
        if matches!(
            card.reason,
            Reason::ForeignRun(_)
                | Reason::Elsewhere(_)
                | Reason::AwaitsDispatch
                | Reason::Prerequisite(..)
        ) {
            return blocked;
        }
        let needs_only_a_daemon = matches!(
            card.reason,
            Reason::Starting
                | Reason::Scheduled(Some(_))
                | Reason::Queued { .. }
                | Reason::ProjectFull(..)
                | Reason::AgentFull(..)
                | Reason::Backoff { .. }
                | Reason::Quarantined { .. }
        ) || matches!(&card.reason, Reason::Worktree(stage) if !stage.is_stuck());
        let has_ended =
            card.worker.is_none() && matches!(card.reason, Reason::Running | Reason::Finishing);
        if let Some(error) = self.state.as_ref().err().filter(|_| has_ended) {
            return Some((
                "daemon_down",
                format!("No worker is known to run it, and {error}."),
            ));
        }
        if !needs_only_a_daemon {
            return None;
        }
        if !self.stores.holds(&task.path) {
            return Some(("store_not_registered", Registered::REMEDY.to_owned()));
        }
        if let Err(error) = &self.state {
            return Some(("daemon_down", format!("It cannot start, as {error}.")));
        }
        blocked
    }
}

#[derive(Default, Serialize)]
pub(super) struct Row {
    pub(super) fiber_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) origin: Option<String>,
    #[serde(skip)]
    pub(super) uid: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) stale: Option<bool>,
    pub(super) kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) agent: Option<String>,
    pub(super) state: &'static str,
    pub(super) running: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) session: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) thread_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) next_due_at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) last_run_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) phase: Option<Phase>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) phase_reason: Option<String>,
    pub(super) reason_code: String,
    pub(super) reason: String,
    /// Whether the state alone leaves out something that the user should know.
    #[serde(skip)]
    pub(super) is_notable: bool,
}

impl Row {
    pub(super) fn new(card: &Card, overview: &Overview, daemon: &Daemon<'_>) -> Self {
        let (task, block) = (card.task(), card.task().block.as_ref());
        let liveness = card.worker.as_ref().map(|worker| &worker.liveness);
        let state = match liveness {
            Some(Liveness::Alive) => "running",
            Some(_) => "unknown",
            None if task.is_closed() => "closed",
            None if task.is_draft() => "paused",
            None if !task.is_armed() => "unknown",
            None if task.kind() == Kind::Standing => "scheduled",
            None => "idle",
        };
        let default_agent = || Some(overview.settings.agents.default_record()?.id.clone());
        let schedule = block
            .filter(|_| task.is_armed())
            .and_then(|block| block.resolve_schedule().ok()?);
        let obstacle = daemon.obstacle(card);
        let is_notable = obstacle.is_some()
            || card.reason.is_hold()
            || matches!(
                card.reason,
                Reason::Elsewhere(_) | Reason::Finishing | Reason::Worktree(_) | Reason::Stalled(_)
            );
        let words = match card.reason {
            Reason::Closed if task.is_in_review() => {
                format!("Closed; it awaits review. {REVIEWING}")
            }
            _ => card.reason.to_string(),
        };
        let (reason_code, reason) = obstacle.unwrap_or((card.reason.code(), words));
        let state_of =
            |worker: &std::sync::Arc<_>| crate::activity::of(worker, daemon.state.as_ref().ok());
        let activity = card.worker.as_ref().map(state_of).unwrap_or_default();
        Self {
            fiber_id: task.id.clone(),
            uid: Some(task.key.ulid().unwrap_or(&task.id).to_owned()),
            stale: None,
            origin: None,
            kind: task.kind().as_str(),
            agent: block
                .and_then(|block| block.agent.clone())
                .or_else(default_agent),
            state,
            running: state == "running",
            session: card
                .worker
                .as_ref()
                .and_then(|worker| worker.run.tmux_session().map(str::to_owned)),
            thread_id: (card.worker.as_ref())
                .and_then(|worker| Some(worker.run.thread_id()?.to_owned())),
            next_due_at: schedule
                .and_then(|schedule| Some(schedule.display(schedule.next_after(overview.at)?))),
            last_run_at: task.markers().dispatched_at,
            phase: Some(activity.phase).filter(|phase| *phase != Phase::Unknown),
            phase_reason: activity.detail,
            reason_code: reason_code.to_owned(),
            reason,
            is_notable,
        }
    }

    pub(super) fn without_task(LiveWorker { run, liveness, .. }: &LiveWorker) -> Self {
        let remedy = match run.tmux_session() {
            Some(session) => format!("`tmux kill-session -t {session}` ends it"),
            None => "put the task back to stop it".to_owned(),
        };
        let running = *liveness == Liveness::Alive;
        Self {
            fiber_id: run.fiber_id.clone(),
            agent: Some(run.agent.clone()),
            state: if running { "running" } else { "unknown" },
            running,
            session: run.tmux_session().map(str::to_owned),
            thread_id: run.thread_id().map(str::to_owned),
            reason_code: "task_missing".to_owned(),
            reason: format!("Its fiber or its block is gone, but its worker runs on; {remedy}."),
            is_notable: true,
            ..Self::default()
        }
    }

    pub(super) fn orphan(session: String) -> Self {
        Self {
            fiber_id: session.clone(),
            state: "running",
            running: true,
            session: Some(session),
            reason_code: "orphan".to_owned(),
            reason: "This tmux session matches no fiber.".to_owned(),
            is_notable: true,
            ..Self::default()
        }
    }

    /// What its worker is doing, if that is known, and what the user can do about it.
    pub(super) fn activity(&self) -> Option<String> {
        let why = self
            .phase_reason
            .as_ref()
            .map(|why| format!(" ({why})"))
            .unwrap_or_default();
        let is_thread = self.thread_id.is_some();
        Some(match self.phase? {
            Phase::Attention if is_thread => {
                format!("It needs you{why}; `shuttle approve` or `shuttle reply` answers it.")
            }
            Phase::Attention => format!("It needs you{why}; `shuttle attach` joins it."),
            Phase::Limited => format!("It has reached a usage limit{why}."),
            Phase::Waiting if is_thread => {
                "Its turn has ended; `shuttle reply` starts another.".to_owned()
            }
            Phase::Waiting => "Its turn has ended; `shuttle attach` joins it.".to_owned(),
            Phase::Working => "It is working.".to_owned(),
            Phase::Unknown => return None,
        })
    }

    pub(super) fn cells(&self) -> [String; 6] {
        let is_stuck = matches!(self.phase, Some(Phase::Attention | Phase::Limited));
        let note = &match self.is_notable && !is_stuck {
            _ if self.stale == Some(true) => "Stale.".to_owned(),
            true => self.reason.clone(),
            false => self.activity().unwrap_or_default(),
        };
        let (next_due, agent) = (self.next_due_at.as_deref(), self.agent.as_deref());
        [
            &self.fiber_id,
            self.kind,
            self.state,
            next_due.unwrap_or("-"),
            agent.unwrap_or("-"),
            note,
        ]
        .map(String::from)
    }

    /// Everything about the task, leaving out what is not set.
    pub(super) fn detail(self, card: &Card) -> Value {
        let (task, block) = (card.task(), card.task().block.as_ref());
        let mut detail = json!({
            "fiber_id": self.fiber_id,
            "kind": self.kind,
            "host": task.host().unwrap_or_default(),
            "status": task.status.as_ref().map_or("", fiber::Status::as_str),
            "armed": task.is_armed(),
            "running": self.running,
            "dispatch": self.reason,
            "reason_code": self.reason_code,
            "agent": self.agent,
            "project_dir": block.and_then(|block| block.project_dir.as_ref()),
            "schedule": block.and_then(|block| block.schedule.as_ref()),
            "next_due_at": self.next_due_at,
            "session": self.session,
            "phase": self.phase,
            "thread_id": self.thread_id,
            "phase_reason": self.phase_reason,
            "last_run_at": self.last_run_at,
            "until": card.reason.until(),
            "prerequisites": card.links.as_ref().map(|_| card.prerequisites()),
            "budget": block.and_then(|block| block.budget.to_value()),
            "used": self.last_run_at.map(|_| Amounts::from(card.spend(Timestamp::now()))),
            "last_ending": card.last_run().map(|run| run.ending),
            "last_exit_status": card.last_run().and_then(|run| run.exit.status),
        });
        if let Some(fields) = detail.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        detail
    }
}
