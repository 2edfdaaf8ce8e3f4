//! The `shuttle:` block of a fiber, and what is wrong with it.

mod choices;
mod read;
mod runtime;

use std::fmt;

use config::{Budget, Registry, ResolvedAgent};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

pub use self::choices::{Kind, Surface, WaitFor};
pub(crate) use self::read::flag;
pub(crate) use self::runtime::AD_HOC;
pub use self::runtime::{Markers, Runtime};
use crate::{Schedule, ScheduleSpec};

/// Each `cli` that records the tokens it uses.
const COUNTERS: [&str; 5] = ["claude", "claude-code", "codex", "pi", "opencode"];

/// One thing wrong with one key of the block.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("{field}: {message}")]
pub struct Fault {
    pub field: &'static str,
    pub message: String,
}

impl Fault {
    pub(crate) fn new(field: &'static str, message: impl fmt::Display) -> Self {
        Self {
            field,
            message: message.to_string(),
        }
    }

    pub(crate) fn join(faults: &[Self]) -> String {
        faults
            .iter()
            .map(Self::to_string)
            .collect::<Vec<_>>()
            .join("; ")
    }
}

/// The keys that shuttle acts on. Others stay in the file, untouched.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Block {
    pub declared_kind: Option<Kind>,
    pub host: Option<String>,
    pub project_dir: Option<String>,
    pub agent: Option<String>,
    pub effort: Option<String>,
    pub chrome: bool,
    pub surface: Surface,
    pub schedule: Option<ScheduleSpec>,
    pub wait_for: WaitFor,
    pub budget: Budget,
    /// The higher starts first.
    pub priority: i32,
    /// Whether it works on a branch and in a git worktree of its own.
    pub worktree: bool,
    pub runtime: Runtime,
    /// Keys whose values could not be read, and so are absent above.
    pub unreadable: Vec<Fault>,
}

impl Block {
    pub fn kind(&self) -> Kind {
        self.declared_kind.unwrap_or_default()
    }

    /// Whether it has a key that an upstream daemon would ignore.
    pub fn has_rules(&self) -> bool {
        self.wait_for != WaitFor::Nothing
            || !self.budget.is_unlimited()
            || self.priority != 0
            || self.worktree
    }

    /// The agent that would run, checked against the surface.
    pub fn resolve_agent(&self, agents: &Registry) -> Result<ResolvedAgent, Fault> {
        let agent = agents
            .resolve(self.agent.as_deref(), self.effort.as_deref(), self.chrome)
            .map_err(|error| Fault::new("agent", error))?;
        if self.surface == Surface::App && agent.cli != "codex" {
            let message = format!("app needs a Codex agent, and {} is not one", agent.id);
            return Err(Fault::new("surface", message));
        }
        Ok(agent)
    }

    /// A standing role's schedule. Other kinds have none.
    pub fn resolve_schedule(&self) -> Result<Option<Schedule>, Fault> {
        match (self.kind(), &self.schedule) {
            (Kind::Standing, Some(spec)) => Schedule::new(spec).map(Some),
            (Kind::Standing, None) => Err(Fault::new("schedule", "a standing role needs one")),
            (Kind::Pinned, Some(_)) => Err(Fault::new(
                "schedule",
                "a pinned role has none; remove it, or make the role standing",
            )),
            (Kind::Pinned | Kind::Oneshot, _) => Ok(None),
        }
    }

    /// Everything that keeps the block from running.
    pub fn faults(&self, agents: &Registry) -> Vec<Fault> {
        let mut faults = self.unreadable.clone();
        match self.resolve_agent(agents) {
            Ok(agent) if self.budget.tokens.is_some() && !COUNTERS.contains(&&*agent.cli) => {
                let message = format!(
                    "{} keeps no count of tokens; limit its time or runs",
                    agent.id
                );
                faults.push(Fault::new("budget", message));
            }
            agent => faults.extend(agent.err()),
        }
        faults.extend(self.resolve_schedule().err());
        faults
    }

    /// [`Self::faults`], and a missing kind, which the daemon forgives.
    pub fn validate(&self, agents: &Registry) -> Vec<Fault> {
        let mut faults = self.faults(agents);
        if self.declared_kind.is_none() && !faults.iter().any(|fault| fault.field == "kind") {
            faults.insert(
                0,
                Fault::new("kind", "missing; write oneshot, standing or pinned"),
            );
        }
        faults
    }

    /// The `resolved` facet of JSON output, absent if the agent or the schedule does not resolve.
    pub fn resolved(&self, agents: &Registry, now: Timestamp) -> Option<Value> {
        let mut facet = serde_json::json!({ "agent": self.resolve_agent(agents).ok()? });
        if let Some(schedule) = self.resolve_schedule().ok()? {
            let times = [
                ("next_due", schedule.next_after(now)),
                ("prev_due", schedule.last_by(now)),
            ];
            for (name, time) in times {
                if let Some(time) = time {
                    facet[name] = schedule.display(time).into();
                }
            }
        }
        Some(facet)
    }
}
