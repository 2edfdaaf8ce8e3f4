//! A task's own branch and worktree, as a host remembers them.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Record, Task};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Worktree {
    pub stage: Stage,
    /// When it was asked for, or accepted. Work on worktrees is taken in this order.
    pub since: Timestamp,
    /// What it had to build on when the task was last free to run.
    #[serde(default)]
    pub sources: Vec<String>,
    /// Written before the branch is made, so a branch without one is someone else's.
    pub checkout: Option<Checkout>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Checkout {
    /// Where its task's file was when it was made.
    pub fiber: PathBuf,
    /// The top of the user's own checkout.
    pub repository: PathBuf,
    pub path: PathBuf,
    /// The task's `project_dir`, below either.
    pub subdir: PathBuf,
    pub branch: String,
    /// The branch that it is merged into.
    pub target: String,
    pub start: String,
    /// The commits of its prerequisites.
    pub needs: Vec<String>,
    /// Those that conflict with the rest, or came later, and so are for the worker to merge.
    pub clashing: Vec<String>,
    /// Those that were accepted, and so are left out of its diff.
    pub reviewed: Vec<String>,
    /// The paths of the repository that are real stores, which a merge leaves as they are.
    pub stores: Vec<PathBuf>,
    /// By directory of the worktree, the one whose store felt uses there.
    pub stand_ins: BTreeMap<PathBuf, PathBuf>,
    pub has_files: bool,
    pub is_set_up: bool,
    /// What the setup left untracked, and when. A directory stands for all that is in it.
    pub furnished: Vec<String>,
    pub furnished_at: Timestamp,
    /// The merge that the target is being moved to.
    pub landing: Option<Merged>,
    /// Forgotten when it runs again.
    pub merged: Option<Merged>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Merged {
    pub commit: String,
    /// The target before it.
    pub onto: String,
    /// The branch that went into it.
    pub tip: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "snake_case")]
pub enum Stage {
    #[default]
    Preparing,
    SettingUp,
    Failed {
        why: String,
        at: Timestamp,
        /// Absent if only a verb should try again.
        retry_at: Option<Timestamp>,
    },
    Ready,
    /// It waits for its worker to end, and for its turn.
    Accepted,
    Checking,
    Merging,
    /// The accept failed for a reason that its worker has been given.
    SentBack {
        why: String,
    },
    /// The accept failed for a reason that only the user can mend.
    Blocked {
        why: String,
    },
    /// Accepted, and its worktree is still there.
    Done,
    Removing,
    Removed,
}

impl Stage {
    pub fn code(&self) -> &'static str {
        match self {
            Self::Preparing => "worktree_preparing",
            Self::SettingUp => "worktree_setup",
            Self::Failed { .. } => "worktree_failed",
            Self::Ready => "worktree_ready",
            Self::Accepted => "merge_queued",
            Self::Checking => "merge_checking",
            Self::Merging => "merging",
            Self::SentBack { .. } => "merge_sent_back",
            Self::Blocked { .. } => "merge_blocked",
            Self::Done => "worktree_done",
            Self::Removing => "worktree_removing",
            Self::Removed => "worktree_removed",
        }
    }

    pub fn is_preparing(&self) -> bool {
        matches!(self, Self::Preparing | Self::SettingUp)
    }

    pub fn is_accepting(&self) -> bool {
        matches!(self, Self::Accepted | Self::Checking | Self::Merging)
    }

    /// Whether an accept is under way, or waits for the user to unblock it.
    fn is_of_an_accept(&self) -> bool {
        self.is_accepting() || matches!(self, Self::Blocked { .. })
    }

    /// Whether it is stuck, and not merely under way.
    pub fn is_stuck(&self) -> bool {
        matches!(self, Self::Failed { .. } | Self::Blocked { .. })
    }

    /// Whether a worker can start in it.
    pub fn is_usable(&self) -> bool {
        !self.is_preparing()
            && !matches!(self, Self::Failed { .. } | Self::Removing | Self::Removed)
    }

    pub fn retry_at(&self) -> Option<Timestamp> {
        match self {
            Self::Failed { retry_at, .. } => *retry_at,
            _ => None,
        }
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Preparing => "Its worktree is being made.",
            Self::SettingUp => "The project's setup command is running in its worktree.",
            Self::Ready => "Its worktree is ready.",
            Self::Accepted => {
                "Accepted; it is merged once its worker has ended and its turn has come."
            }
            Self::Checking => "The project's check is running on the merged result.",
            Self::Merging => "Its branch is being merged.",
            Self::Done => "Accepted, and its worktree is kept.",
            Self::Removing => "Its worktree is being removed.",
            Self::Removed => "Its worktree has been removed.",
            Self::Failed { why, .. } => return write!(f, "It has no worktree to work in: {why}"),
            Self::SentBack { why } => return write!(f, "It went back to its worker: {why}"),
            Self::Blocked { why } => return write!(f, "It was not merged: {why}"),
        })
    }
}

impl Task {
    /// The host of its last run, if it has since been given to another.
    pub fn moved_from(&self) -> Option<&str> {
        let ran_on = self.block.as_ref()?.runtime.host.as_deref();
        ran_on.filter(|host| Some(*host) != self.host())
    }

    /// A name for each thing that its worktree should hold.
    pub(crate) fn sources(&self) -> Vec<String> {
        let own_run = self.moved_from().and(self.markers().dispatched_at);
        self.prerequisites()
            .iter()
            .cloned()
            .chain(own_run.map(|at| at.to_string()))
            .collect()
    }
}

impl Record {
    pub fn stage(&self) -> Option<&Stage> {
        Some(&self.worktree.as_ref()?.stage)
    }

    /// The branch and directory, from when they are made until they are removed.
    pub fn checkout(&self) -> Option<&Checkout> {
        let tree = self.worktree.as_ref()?;
        tree.checkout
            .as_ref()
            .filter(|_| tree.stage != Stage::Removed)
    }

    /// Asks for a worktree, unless there is one, or one is being made or removed.
    pub fn ask_for_worktree(&mut self, now: Timestamp) {
        if matches!(
            self.stage(),
            None | Some(Stage::Failed { .. } | Stage::Removed)
        ) {
            self.prepare_worktree(Vec::new(), now);
        }
    }

    /// Has its worktree made, or given the work of `sources`.
    pub(crate) fn prepare_worktree(&mut self, sources: Vec<String>, now: Timestamp) {
        self.worktree = Some(Worktree {
            stage: Stage::Preparing,
            since: now,
            sources,
            checkout: self.checkout().cloned(),
        });
    }

    /// The stage that keeps an armed task from starting, and whether to ask for its worktree now.
    pub(crate) fn worktree_hold(&self, task: &Task, now: Timestamp) -> Option<(Stage, bool)> {
        task.block.as_ref().filter(|block| block.worktree)?;
        match self.stage() {
            Some(stage) if stage.is_usable() => {
                let known = &self.worktree.as_ref()?.sources;
                let has_all = task.sources().iter().all(|source| known.contains(source));
                (!has_all).then_some((Stage::Preparing, true))
            }
            Some(Stage::Failed { at, retry_at, .. })
                if self.verb_at > Some(*at)
                    || retry_at.is_some_and(|due| !(*at..due).contains(&now)) =>
            {
                Some((Stage::Preparing, true))
            }
            None | Some(Stage::Removed) => Some((Stage::Preparing, true)),
            Some(stage) => Some((stage.clone(), false)),
        }
    }

    /// How far the accept of a task that is still in review has come.
    pub(crate) fn accept_under_way(&self, task: &Task) -> Option<&Stage> {
        self.stage()
            .filter(|stage| stage.is_of_an_accept() && task.is_in_review())
    }

    /// Forgets an accept, so that work which nobody has reviewed is not merged on its strength.
    pub fn withdraw_accept(&mut self) {
        if let Some(tree) = &mut self.worktree
            && tree.stage.is_of_an_accept()
        {
            tree.stage = Stage::Ready;
        }
    }

    /// A worker is about to add to the branch.
    pub(crate) fn reopen_worktree(&mut self) {
        self.withdraw_accept();
        if let Some(tree) = self.worktree.as_mut().filter(|tree| tree.stage.is_usable()) {
            if tree.stage == Stage::Done {
                tree.stage = Stage::Ready;
            }
            if let Some(checkout) = &mut tree.checkout {
                (checkout.merged, checkout.landing) = (None, None);
            }
        }
    }

    /// A worker has closed the task, and so has answered what it was told.
    pub(crate) fn note_answered(&mut self) {
        self.review.feedback = None;
        if let Some(tree) = &mut self.worktree
            && matches!(tree.stage, Stage::SentBack { .. })
        {
            tree.stage = Stage::Ready;
        }
    }
}
