//! What a host remembers about a task, apart from the fiber, where git cannot roll it back.

use std::path::PathBuf;

use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{Key, Node, Place, Process, Review, Runtime, Spend, Task, Worktree};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// The run that has begun and has not been seen to end.
    pub run: Option<Run>,
    pub last: Option<PastRun>,
    /// The fiber's newest marker, as this host last wrote it or a verb accepted it.
    pub known_marker: Option<Timestamp>,
    /// Runs in a row that ended quickly and left the task armed.
    pub rapid_exits: u32,
    /// Crashes in a row among those.
    pub crashes: u32,
    /// The worker was killed with the task left armed, so the task waits for a verb.
    pub killed: bool,
    /// Runs in a row that a usage limit cut off within minutes.
    pub limits_met: u32,
    /// When the limit that cut off the last run is expected to end.
    pub limited_until: Option<Timestamp>,
    /// What counts against the task's budget, but for the open run.
    pub spent: Spend,
    /// The same against the host's, on the last day that the task ran.
    pub spent_on: Option<(Date, Spend)>,
    pub duplicate: Option<Duplicate>,
    /// When a verb last said what should happen.
    pub verb_at: Option<Timestamp>,
    /// In the record of a file that had no uid: the one that this host wrote in it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub given_uid: Option<Key>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worktree: Option<Worktree>,
    #[serde(skip_serializing_if = "Review::is_empty")]
    pub review: Review,
}

impl Record {
    /// A verb has said what should happen to the task as it now is, which lifts every hold.
    pub fn acknowledge(&mut self, task: &Task, now: Timestamp) {
        self.forgive();
        self.verb_at = Some(now);
        self.known_marker = task.markers().latest();
        if self.duplicate.is_some() {
            self.duplicate = Some(Duplicate::Chosen(task.path.clone()));
        }
    }

    /// Whether the task's last run was cut off by a usage limit, and nothing has concluded it since.
    pub fn awaits_resumption(&self, task: &Task) -> bool {
        self.last.as_ref().is_some_and(|last| {
            last.ending == Ending::Limited && task.markers().latest() == Some(last.dispatched_at)
        })
    }

    /// Forgets the failures and the kill that were holding the task.
    pub fn forgive(&mut self) {
        (self.rapid_exits, self.crashes, self.killed) = (0, 0, false);
        self.limited_until = None;
    }

    /// The run is known to have started, as this process.
    pub fn confirm(&mut self, process: Process) {
        if let Some(Place::Pane(pane)) = self.run.as_mut().map(|run| &mut run.place) {
            pane.process = Some(process);
            self.begin();
        }
    }

    /// The run is known to have started: its thread took the prompt.
    pub fn confirm_prompt(&mut self) {
        if let Some(Place::Thread(thread)) = self.run.as_mut().map(|run| &mut run.place) {
            thread.is_prompted = true;
            self.begin();
        }
    }

    fn begin(&mut self) {
        self.reopen_worktree();
        if let Some(run) = &mut self.run {
            run.displaced = None;
            self.known_marker = self.known_marker.max(Some(run.dispatched_at));
        }
    }
}

/// What is known about a uid that was found in several files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Duplicate {
    Seen,
    /// A verb has since named this file, so it alone may run.
    Chosen(PathBuf),
}

/// A run, recorded before anything is started.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    /// Unique to the run. Names its directory, and marks its processes.
    pub token: String,
    pub fiber_id: String,
    pub path: PathBuf,
    pub store: PathBuf,
    pub cwd: PathBuf,
    pub dispatched_at: Timestamp,
    pub node: Node,
    #[serde(flatten)]
    pub place: Place,
    pub agent: String,
    /// The agent's `cli`.
    pub harness: String,
    pub session_uuid: Option<String>,
    pub run_id: Option<String>,
    pub is_resumed: bool,
    /// For a session that shuttle did not start for this task, the name under which it claimed it.
    pub claimed_as: Option<String>,
    /// The fiber's runtime keys from before, put back if the run never starts.
    pub displaced: Option<Runtime>,
    /// Someone has asked for the worker to be ended. Whoever sees this finishes the job.
    pub is_stopping: bool,
    /// A standing run that was accepted before its worker ended needs no review.
    pub is_accepted: bool,
    pub closing: Option<Closing>,
    #[serde(default)]
    pub pace: Pace,
}

/// How a run stands with its slot, its budgets and its provider.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pace {
    /// It waits for its user or its provider, so its clock is stopped and its slot may go to another.
    pub idle_since: Option<Timestamp>,
    /// When it last stopped being idle, and the time that it had worked before.
    pub awake_since: Option<Timestamp>,
    pub worked: SignedDuration,
    /// It is at a usage limit, which is expected to end then.
    pub limited_until: Option<Timestamp>,
    /// The task's budget as it last read, which holds while its file is broken or gone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<serde_json::Value>,
    /// A budget is nearly spent, so it is asked to hand off.
    pub low_since: Option<Timestamp>,
    /// That is why it is being stopped.
    pub is_over_budget: bool,
}

impl Run {
    /// An intent, whose agent has yet to be filled in.
    pub fn new(
        token: String,
        task: &Task,
        runtime: &Runtime,
        node: Node,
        place: Place,
        now: Timestamp,
    ) -> Self {
        Self {
            token,
            fiber_id: task.id.clone(),
            path: task.path.clone(),
            store: task.store.to_path_buf(),
            cwd: task.store.to_path_buf(),
            dispatched_at: runtime.markers.dispatched_at.unwrap_or(now),
            node,
            place,
            agent: String::new(),
            harness: String::new(),
            session_uuid: runtime.session_uuid.clone(),
            run_id: runtime.run_id.clone(),
            is_resumed: false,
            claimed_as: None,
            displaced: None,
            is_stopping: false,
            is_accepted: false,
            closing: None,
            pace: Pace::default(),
        }
    }
}

/// The task was closed while its worker was still running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Closing {
    pub since: Timestamp,
    /// Closed by a verb from outside, so the worker does not know and will not wind up.
    pub by_user: bool,
    /// The task has been seen open again since.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_undone: bool,
}

impl Run {
    /// Whether its task is closed or, if that is gone, was when it was last seen.
    pub(crate) fn has_closed(&self, task: Option<&Task>) -> bool {
        let was_closed = self.closing.is_some_and(|closing| !closing.is_undone);
        task.map_or(was_closed, Task::is_closed)
    }
}

/// The last run that ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PastRun {
    pub token: String,
    pub dispatched_at: Timestamp,
    pub ended_at: Timestamp,
    pub ending: Ending,
    pub agent: String,
    pub harness: String,
    pub session_uuid: Option<String>,
    pub exit: Exit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    HandedOff,
    Closed,
    Stopped,
    /// Stopped, as its own budget or the host's ran out.
    OverBudget,
    /// Cut off by a usage limit. The next run resumes it.
    Limited,
    /// Any end that nobody asked for, whatever the exit status.
    Crashed,
}

/// What a worker left behind.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exit {
    /// Absent if the pane was killed from outside.
    pub status: Option<i32>,
    /// The last lines on its screen.
    pub output: String,
}
