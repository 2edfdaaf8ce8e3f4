//! Where a task stands: the answer to "why is this not running?".

use std::fmt;
use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};

use crate::{Contest, Fault, Prerequisite, QuarantineCause, Refused, Shortfall, Stage, WaitFor};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    Starting,
    Running,
    /// Closed, with a worker that is given time to commit and push.
    Finishing,
    /// Its worker is at a usage limit, and is resumed at this time if it is ours to resume.
    Limited(Option<Timestamp>),
    /// Its worker has been silent for this long, or longer.
    Stalled(SignedDuration),
    /// It may have a worker that cannot be seen.
    Unknown(String),

    Unmanaged,
    Draft,
    /// A pinned role that is a draft. Arming it would not start it.
    Parked,
    NoStatus,
    Closed,
    Elsewhere(String),
    /// A standing role between runs, with its next one.
    Scheduled(Option<Timestamp>),
    /// A pinned role that has not asked for a successor.
    AwaitsDispatch,

    NoHost,
    Unreadable(String),
    Invalid(Vec<Fault>),
    /// A standing role that is armed but carries a verdict.
    Judged,
    Killed,
    RolledBack,
    /// Its uid is also in these files.
    Duplicate(Vec<PathBuf>),
    /// This other host began a run that has not been seen to end.
    ForeignRun(String),
    /// This other host has, or may have, the same task.
    Contested(String, Contest),
    /// It is armed for this other host, whose copy does not say so.
    Undelivered(String),
    Backoff {
        crashes: u32,
        until: Timestamp,
    },
    Breaker {
        exits: u32,
        until: Timestamp,
    },
    Refused(Refused),
    Quarantined {
        cause: QuarantineCause,
        since: Timestamp,
    },
    RepositoryBusy(String),
    StoreSilent,
    /// Its worktree is not ready, or its accept has not gone through.
    Worktree(Stage),

    OverBudget(Shortfall),
    Prerequisite(Box<Prerequisite>, WaitFor),
    LimitsUnreadable(String),
    DailyBudget {
        shortfall: Shortfall,
        until: Option<Timestamp>,
    },
    AgentLimited {
        agent: String,
        until: Timestamp,
    },
    OutsideHours {
        hours: String,
        until: Option<Timestamp>,
    },
    ReviewBacklog {
        most: usize,
    },
    ProjectFull(PathBuf, usize),
    AgentFull(String, usize),
    Queued {
        max_workers: usize,
    },
}

impl Reason {
    /// A name for programs to match on.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Starting => "starting",
            Self::Running => "running",
            Self::Finishing => "finishing",
            Self::Limited(_) => "limited",
            Self::Stalled(_) => "stalled",
            Self::Unknown(_) => "liveness_unknown",
            Self::Unmanaged => "no_shuttle_block",
            Self::Draft | Self::Parked => "draft",
            Self::NoStatus => "no_status",
            Self::Closed => "closed",
            Self::Elsewhere(_) => "homed_elsewhere",
            Self::Scheduled(_) => "scheduled",
            Self::AwaitsDispatch => "awaits_dispatch",
            Self::NoHost => "no_host",
            Self::Unreadable(_) => "unreadable",
            Self::Invalid(_) => "invalid",
            Self::Judged => "judged",
            Self::Killed => "killed",
            Self::RolledBack => "rolled_back",
            Self::Duplicate(_) => "duplicate_uid",
            Self::ForeignRun(_) => "foreign_run",
            Self::Contested(_, contest) => contest.code(),
            Self::Undelivered(_) => "awaits_sync",
            Self::Backoff { .. } => "backoff",
            Self::Breaker { .. } => "resume_loop",
            Self::Refused(refused) => refused.refusal.code.as_str(),
            Self::Quarantined { .. } => "boot_quarantine",
            Self::RepositoryBusy(_) => "repository_busy",
            Self::StoreSilent => "store_silent",
            Self::Worktree(stage) => stage.code(),
            Self::OverBudget(_) => "over_budget",
            Self::Prerequisite(prerequisite, _) => prerequisite.code(),
            Self::LimitsUnreadable(_) => "limits_unreadable",
            Self::DailyBudget { .. } => "daily_budget",
            Self::AgentLimited { .. } => "usage_limit",
            Self::OutsideHours { .. } => "outside_hours",
            Self::ReviewBacklog { .. } => "review_backlog",
            Self::ProjectFull(..) => "project_full",
            Self::AgentFull(..) => "agent_full",
            Self::Queued { .. } => "queued",
        }
    }

    /// Whether the task should be running and is not known to be.
    pub fn is_hold(&self) -> bool {
        if let Self::Worktree(stage) = self {
            return stage.is_stuck();
        }
        !matches!(
            self,
            Self::Starting
                | Self::Running
                | Self::Finishing
                | Self::Limited(_)
                | Self::Stalled(_)
                | Self::Unmanaged
                | Self::Draft
                | Self::Parked
                | Self::NoStatus
                | Self::Closed
                | Self::Elsewhere(_)
                | Self::Scheduled(_)
                | Self::AwaitsDispatch
        )
    }

    /// Whether it is a hold that passes with time, or as other work ends.
    pub fn is_in_line(&self) -> bool {
        match self {
            Self::Prerequisite(prerequisite, _) => !prerequisite.progress.is_dead_end(),
            Self::Worktree(stage) => !stage.is_stuck() && !stage.is_accepting(),
            other => matches!(
                other,
                Self::Queued { .. }
                    | Self::ProjectFull(..)
                    | Self::AgentFull(..)
                    | Self::ReviewBacklog { .. }
                    | Self::OutsideHours { .. }
                    | Self::AgentLimited { .. }
                    | Self::DailyBudget { .. }
                    | Self::Backoff { .. }
                    | Self::RepositoryBusy(_)
            ),
        }
    }

    /// When the reason runs out by itself.
    pub fn until(&self) -> Option<Timestamp> {
        match self {
            Self::Scheduled(until)
            | Self::Limited(until)
            | Self::DailyBudget { until, .. }
            | Self::OutsideHours { until, .. } => *until,
            Self::AgentLimited { until, .. } => Some(*until),
            Self::Backoff { until, .. } | Self::Breaker { until, .. } => Some(*until),
            Self::Refused(refused) => Some(refused.retry_at()),
            Self::Worktree(stage) => stage.retry_at(),
            _ => None,
        }
    }
}

/// A sentence or two, with the cause and the next step. Times are left to [`Reason::until`].
impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Starting => write!(f, "Starting."),
            Self::Running => write!(f, "Running."),
            Self::Finishing => write!(f, "Closed; its worker is finishing up."),
            Self::Limited(Some(_)) => write!(
                f,
                "At its provider's usage limit, and resumed when that ends; `shuttle resume` tries now."
            ),
            Self::Limited(None) => write!(f, "At its provider's usage limit."),
            Self::Stalled(time) => write!(
                f,
                "Running, but silent for {time:#} or more; `shuttle logs` shows its screen."
            ),
            Self::Unknown(why) => write!(f, "Its worker may still be running: {why}."),
            Self::Unmanaged => write!(f, "It has no shuttle block; `shuttle install` adds one."),
            Self::Draft => write!(f, "A draft; `shuttle resume` arms it."),
            Self::Parked => write!(
                f,
                "A pinned role, parked as a draft; `shuttle dispatch --ad-hoc` starts it."
            ),
            Self::NoStatus => write!(
                f,
                "Its status is not active, open or closed; `shuttle resume` arms it."
            ),
            Self::Closed => write!(f, "Closed; `shuttle reopen` arms it again."),
            Self::Elsewhere(host) => write!(f, "It runs on {host}."),
            Self::Scheduled(Some(_)) => write!(f, "Waiting for its next scheduled run."),
            Self::Scheduled(None) => write!(
                f,
                "Its schedule never fires; change it with `shuttle reshape`."
            ),
            Self::AwaitsDispatch => write!(
                f,
                "A pinned role runs when asked; `shuttle dispatch` starts it."
            ),
            Self::NoHost => write!(
                f,
                "No host runs it; set shuttle.host to the id that `shuttle host` prints."
            ),
            Self::Unreadable(problem) => write!(f, "Its file cannot be read: {problem}"),
            Self::Invalid(faults) => write!(
                f,
                "Its shuttle block needs mending. {}",
                Fault::join(faults)
            ),
            Self::Judged => write!(
                f,
                "It carries a verdict (tempered); `shuttle reopen` clears that."
            ),
            Self::Killed => write!(
                f,
                "Its worker was stopped on purpose; `shuttle resume` starts it again."
            ),
            Self::RolledBack => write!(
                f,
                "The file is older than its last run here, as after a checkout of an old commit; \
                 `shuttle resume` runs it anyway."
            ),
            Self::Duplicate(paths) => {
                let paths: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
                write!(
                    f,
                    "Its id is also in {}; delete the id line from the copy, or choose this file with `shuttle resume`.",
                    paths.join(" and ")
                )
            }
            Self::ForeignRun(host) => write!(
                f,
                "A run began on {host} and has not been seen to end; once it has, `shuttle resume` starts it here."
            ),
            Self::Contested(host, contest) => contest.explain(host, f),
            Self::Undelivered(host) => write!(
                f,
                "It is for {host}, which does not have it as its own; commit it and `felt sync --push` here, then `felt sync` there."
            ),
            Self::Backoff { crashes, .. } => write!(
                f,
                "It crashed {crashes} times in a row; waiting to try again."
            ),
            Self::Breaker { exits, .. } => write!(
                f,
                "Parked after {exits} rapid exits. It is tried every 10 minutes; `shuttle resume` tries now."
            ),
            Self::Refused(refused) => refused.refusal.fmt(f),
            Self::Worktree(stage) => stage.fmt(f),
            Self::Quarantined { cause, .. } => {
                write!(
                    f,
                    "Held by the boot quarantine, as {cause}; `shuttle daemon release` lets it run."
                )
            }
            Self::StoreSilent => f.write_str("Its store does not answer; check its mount."),
            Self::RepositoryBusy(operation) => {
                write!(
                    f,
                    "Waiting for the store's repository, which is in the middle of a {operation}. \
                     Finish or abort that; if git was killed, delete the index.lock that it left."
                )
            }
            Self::OverBudget(shortfall) => write!(
                f,
                "Parked, as its budget of {shortfall} is spent; `shuttle set-rules --budget` raises it."
            ),
            Self::Prerequisite(prerequisite, wait_for) => prerequisite.explain(*wait_for, f),
            Self::LimitsUnreadable(problem) => write!(
                f,
                "Nothing starts while this host's limits cannot be read: {problem}"
            ),
            Self::DailyBudget { shortfall, .. } => write!(
                f,
                "Waiting for tomorrow, as this host's daily_budget of {shortfall} is spent."
            ),
            Self::AgentLimited { agent, .. } => {
                write!(f, "Waiting for the usage limit of {agent} to end.")
            }
            Self::OutsideHours { hours, .. } => {
                write!(f, "Waiting for this host's hours, which are {hours}.")
            }
            Self::ReviewBacklog { most } => write!(
                f,
                "Waiting for you to review other work; max_in_review in host.json is {most}."
            ),
            Self::ProjectFull(dir, most) => write!(
                f,
                "Queued until {} has room; its max_workers_per_project is {most}.",
                dir.display()
            ),
            Self::AgentFull(agent, most) => write!(
                f,
                "Queued until {agent} is free; its max_workers_per_agent is {most}."
            ),
            Self::Queued { max_workers } => {
                write!(
                    f,
                    "Queued until a worker is free; max_workers in host.json is {max_workers}."
                )
            }
        }
    }
}
