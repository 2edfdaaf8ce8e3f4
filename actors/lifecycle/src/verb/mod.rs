//! What each verb does to a task. The CLI, the API and a drag on the board all end here.

mod apply;
mod fields;
mod rules;

pub use self::apply::apply;
pub use self::fields::{Axes, RuntimeMarks};
pub use self::rules::Rules;
use config::Registry;
use jiff::Timestamp;
use serde_json::{Map, Value};

use crate::{Closing, Due, Edit, Fault, Kind, Record, ScheduleSpec, Task};

#[derive(Clone, Debug, PartialEq)]
pub enum Verb {
    /// Adds a block: `install`, `repeat` and `pin`.
    Install {
        kind: Kind,
        host: Option<String>,
        axes: Axes,
        rules: Rules,
        schedule: Option<ScheduleSpec>,
        as_draft: bool,
    },
    Reshape {
        kind: Option<Kind>,
        expr: Option<String>,
        tz: Option<String>,
    },
    Uninstall,
    Pause {
        kill: bool,
    },
    Resume {
        project_dir: Option<String>,
    },
    Close {
        verdict: Option<bool>,
        kill: bool,
    },
    Accept,
    Reopen {
        as_draft: bool,
        project_dir: Option<String>,
        conclude: bool,
    },
    /// Gives the task to another host, and stops its worker here.
    Move {
        host: String,
        /// On that host, so it is not checked here.
        project_dir: Option<String>,
    },
    /// `set-agent` and `set-model`.
    SetAxes(Axes),
    SetRules(Rules),
    SetOutcome(String),
    /// Marks it to rest while it is a draft, or takes the mark off.
    Stash {
        is_stashed: bool,
        due: Due,
    },
    /// Sets or removes `depends_on`.
    DependOn(Option<String>),
    /// Replaces the `collaboration` map, or removes it.
    Assign(Option<Map<String, Value>>),
    Handoff,
    MarkRuntime(RuntimeMarks),
}

pub struct Context<'a> {
    pub host: &'a str,
    pub agents: &'a Registry,
    pub now: Timestamp,
}

/// What a verb comes to.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub edits: Vec<Edit>,
    /// What was done, in a line for the user.
    pub summary: String,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum VerbError {
    #[error("{0} has no shuttle block; add one with `shuttle install`, `repeat` or `pin`")]
    NoBlock(String),
    #[error(
        "{id} belongs to host {owner}, and this is {host}; run the command there, or have `shuttle fleet` list {owner} here"
    )]
    Elsewhere {
        id: String,
        owner: String,
        host: String,
    },
    #[error(
        "{0} runs an upstream daemon, which would ignore wait_for, budget, priority and worktree; upgrade it, or do without them"
    )]
    Upstream(String),
    #[error("project_dir: {0} needs one before it can be armed; pass --project-dir")]
    NeedsProjectDir(String),
    #[error("{}", Fault::join(.0))]
    Invalid(Vec<Fault>),
    #[error("{0}")]
    WrongState(String),
}

impl Verb {
    /// The directory as the user typed it, for the caller to expand and check.
    pub fn project_dir_mut(&mut self) -> Option<&mut String> {
        match self {
            Self::Install { axes, .. } | Self::SetAxes(axes) => axes.project_dir.as_mut(),
            Self::Resume { project_dir } | Self::Reopen { project_dir, .. } => project_dir.as_mut(),
            _ => None,
        }
    }

    /// The host that it names, if that one would then have to honour the task's [`Rules`].
    pub fn gives_rules_to(&self, task: &Task) -> Option<&str> {
        let has_rules = task.block.as_ref().is_some_and(crate::Block::has_rules);
        match self {
            Self::Install { host, rules, .. } if rules.binds() => host.as_deref(),
            Self::Move { host, .. } if has_rules => Some(host),
            _ => None,
        }
    }

    /// Accepting a oneshot that awaits review is closing it with that verdict.
    pub fn meant_for(self, task: &Task) -> Self {
        match self {
            Self::Accept if task.kind() == Kind::Oneshot && task.is_in_review() => Self::Close {
                verdict: Some(true),
                kill: false,
            },
            other => other,
        }
    }

    /// Whether it can start or end a worker, and so must not act on a guessed id.
    pub fn launches_or_kills(&self) -> bool {
        self.sets_status() || *self == Self::Handoff
    }

    /// Whether it stops the worker once the status is written.
    pub fn kills(&self) -> bool {
        matches!(
            self,
            Self::Pause { kill: true } | Self::Close { kill: true, .. } | Self::Move { .. }
        )
    }

    fn sets_status(&self) -> bool {
        matches!(
            self,
            Self::Install { .. }
                | Self::Pause { .. }
                | Self::Resume { .. }
                | Self::Close { .. }
                | Self::Accept
                | Self::Reopen { .. }
                | Self::Move { .. }
        )
    }

    /// Notes in the host's record that the verb took `before` to `after`.
    ///
    /// `by_worker` says that the task's own worker gave it.
    pub fn note(
        &self,
        record: &mut Record,
        before: &Task,
        after: &Task,
        by_worker: bool,
        now: Timestamp,
    ) {
        if !self.sets_status() {
            return;
        }
        record.acknowledge(after, now);
        // With a uid in two files, the run may be the other one's.
        let Some(run) = record
            .run
            .as_mut()
            .filter(|run| record.duplicate.is_none() || run.path == after.path)
        else {
            return;
        };
        record.known_marker = record
            .known_marker
            .max(run.is_confirmed().then_some(run.dispatched_at));
        match self {
            // A worker that has closed its task is let finish, whatever the verdict.
            Self::Close { .. } if before.is_closed() => {}
            _ if self.kills() => run.is_stopping = true,
            Self::Close { .. } => {
                run.closing = Some(Closing {
                    since: now,
                    by_user: !by_worker,
                    is_undone: false,
                })
            }
            Self::Accept => run.is_accepted = true,
            Self::Resume { .. } if before.is_closed() => run.is_accepted = true,
            _ => {}
        }
    }
}

impl From<Fault> for VerbError {
    fn from(fault: Fault) -> Self {
        Self::Invalid(vec![fault])
    }
}
