//! A branch and a git worktree for a task: making them, merging them, and clearing them away.
//!
//! Verbs and `plan` only ask, by setting the [`Stage`] in the task's record. The daemon does the slow
//! work in a job, which holds the record's lock only to note a step or to move the target branch.

mod accept;
mod branch;
mod clean;
mod combine;
mod exchange;
mod git;
mod job;
mod prepare;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use lifecycle::{
    Block, Checkout, Key, Kind, Launch, Reason, Record, Refusal, RefusalCode, Stage, Task, Verb,
};
use stores::Location;

pub use self::clean::WorktreeRow;
pub use self::exchange::{Peers, Work};
pub(crate) use self::git::{Git, fields, literal};
use crate::records::LockedRecord;
use crate::{Applied, Error, Site};

/// How long a dispatch waits for a worktree, which is less than its caller waits for it.
const DISPATCH_PATIENCE: Duration = Duration::from_secs(20);
const MOST_LISTED: usize = 20;

macro_rules! refuse {
    ($($words:tt)*) => {
        return Err(crate::Error::Worktree(format!($($words)*)))
    };
}
pub(crate) use refuse;

/// Keeps a commit from git's garbage collection until the worker has merged it.
fn needs_ref(key: &Key, commit: &str) -> String {
    format!("refs/shuttle/needs/{key}/{commit}")
}

fn listed(paths: &[String]) -> String {
    match paths.split_at_checked(MOST_LISTED) {
        Some((first, rest)) if !rest.is_empty() => {
            format!("{} and {} more", first.join(", "), rest.len())
        }
        _ => paths.join(", "),
    }
}

impl Site {
    /// The real top of the git repository around `dir`, which names it in the settings.
    pub fn repository(&self, dir: &Path) -> Result<PathBuf, Error> {
        Git::new(self.env(), dir).top()
    }

    /// `dir`, or its counterpart in the user's checkout if it is in a worktree, which will not last.
    pub(crate) fn lasting_dir(&self, dir: PathBuf) -> PathBuf {
        let counterpart = || {
            let real = dir.canonicalize().ok()?;
            let all = self.paths.data_dir.join("worktrees").canonicalize().ok()?;
            real.starts_with(all).then_some(())?;
            self.records.keys().ok()?.iter().find_map(|key| {
                let checkout = self.records.read(key).ok()?.checkout()?.clone();
                let place = checkout
                    .repository
                    .join(real.strip_prefix(&checkout.path).ok()?);
                Some(place.components().collect())
            })
        };
        counterpart().unwrap_or(dir)
    }

    /// Refuses a verb that asks for a worktree where there can be none.
    pub(crate) fn check_worktree_rule(&self, verb: &Verb, task: &Task) -> Result<(), Error> {
        let (rules, host, project_dir) = match (verb, &task.block) {
            (
                Verb::Install {
                    rules, host, axes, ..
                },
                None,
            ) => (rules, host, &axes.project_dir),
            (Verb::SetRules(rules), Some(block)) => (rules, &block.host, &block.project_dir),
            _ => return Ok(()),
        };
        let is_here = host
            .as_ref()
            .is_none_or(|host| *host == self.settings.host_id);
        if rules.worktree == Some(true)
            && is_here
            && project_dir.is_some()
            && self.records.read(&task.key)?.checkout().is_none()
        {
            let project_dir = project_dir.clone();
            self.plan_checkout(
                task,
                &Block {
                    project_dir,
                    ..Block::default()
                },
            )?;
        }
        Ok(())
    }

    /// The worktree that a worker is about to start in, if the task wants one.
    pub(crate) fn worktree_for(
        &self,
        locked: &mut LockedRecord,
        block: &Block,
    ) -> Result<Option<Checkout>, Error> {
        if !block.worktree {
            return Ok(None);
        }
        let stage = locked.record.stage().cloned().unwrap_or_default();
        match locked.record.checkout().cloned() {
            _ if !stage.is_usable() => {
                Err(Refusal::new(RefusalCode::Worktree, Reason::Worktree(stage)).into())
            }
            Some(checkout)
                if checkout.has_files && checkout.is_set_up && checkout.path.exists() =>
            {
                Ok(Some(checkout))
            }
            // Its directory was deleted, or never finished. The branch has what was committed.
            _ => locked
                .note_stage(Stage::Preparing, None)
                .and(Err(Error::Stale)),
        }
    }

    /// Gives the daemon a while to make the worktree of a task that is dispatched by hand.
    pub(crate) fn await_worktree(&self, location: &Location, launch: &Launch) -> Result<(), Error> {
        let mut task = location.read()?;
        if !task.has_worktree()
            || task.host() != Some(&self.settings.host_id)
            || !(task.is_armed() || launch.is_forced())
        {
            return Ok(());
        }
        if !task.has_uid {
            task = stores::LockedTask::open(location)?.commit(&[])?;
        }
        let began = Instant::now();
        let mut locked = self.records.lock(&task.key)?;
        locked.record.ask_for_worktree(Timestamp::now());
        locked.save()?;
        drop(locked);
        while self
            .records
            .read(&task.key)?
            .stage()
            .is_some_and(Stage::is_preparing)
        {
            if began.elapsed() > DISPATCH_PATIENCE {
                refuse!(
                    "its worktree is still being made; dispatch it again when `shuttle review {}` shows it ready",
                    task.id
                );
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }

    /// Whether the task has a branch here that an accept would have to merge.
    pub(crate) fn awaits_merge(&self, record: &Record) -> Result<bool, Error> {
        let Some((checkout, stage)) = record.checkout().zip(record.stage()) else {
            return Ok(false);
        };
        let git = Git::new(self.env(), &checkout.repository);
        let tip = || git.commit(&git::head_of(&checkout.branch));
        Ok(match &checkout.merged {
            _ if *stage == Stage::Removing => false,
            Some(merged) => tip()?.is_some_and(|tip| tip != merged.tip),
            None => stage.is_usable() || record.last.is_some() && tip()?.is_some(),
        })
    }

    /// Takes a verb that accepts a worktree's task as a request to merge it. The verdict follows the merge.
    pub(crate) fn ask_to_merge(
        &self,
        locked: &mut LockedRecord,
        location: &Location,
        verb: &Verb,
    ) -> Result<Option<Applied>, Error> {
        let task = location.read()?;
        let (id, is_role) = (&task.id, task.kind() != Kind::Oneshot);
        let accepts = match verb {
            Verb::Close { verdict, .. } => *verdict == Some(true),
            Verb::Accept => task.is_in_review() || task.kind() == Kind::Standing && task.is_armed(),
            Verb::Resume { .. } => task.is_in_review() && task.kind() == Kind::Standing,
            _ => false,
        };
        if !accepts || !(task.has_worktree() || locked.record.checkout().is_some()) {
            return Ok(None);
        }
        // A verb that would be refused merges nothing.
        lifecycle::apply(verb, &task, &self.context())?;
        if let Some(host) = task
            .moved_from()
            .filter(|_| task.has_worktree() && task.verdict != Some(true))
        {
            refuse!(
                "{id} last ran on {host}, which has its branch; move it back to accept it, or run it here first"
            );
        }
        if !self.awaits_merge(&locked.record)? {
            return Ok(None);
        }
        let is_own = (locked.record.run.as_ref()).is_some_and(|run| self.is_inside(run));
        if is_own && !matches!(verb, Verb::Close { .. }) {
            refuse!(
                "a worker cannot accept its own branch; `shuttle close {id}` leaves it for review"
            );
        } else if is_own {
            let (verdict, kill) = (None, verb.kills());
            let mut applied = self.apply_locked(locked, location, Verb::Close { verdict, kill })?;
            applied
                .summary
                .push_str(", with no verdict, as a worker cannot accept its own branch");
            return Ok(Some(applied));
        }
        let kill = match verb {
            // These accept a role in passing, which must neither merge nor seem to have.
            Verb::Close { .. } | Verb::Resume { .. } if is_role => {
                let checkout = locked
                    .record
                    .checkout()
                    .filter(|_| locked.record.stage() != Some(&Stage::Done));
                match checkout
                    .map(|checkout| self.at_stake(checkout))
                    .transpose()?
                    .flatten()
                {
                    Some(why) => refuse!(
                        "the worktree of {id} is not merged, as {why}; `shuttle accept {id}` merges a run in review, and `shuttle reopen {id}` goes on without"
                    ),
                    None => return Ok(None),
                }
            }
            _ => verb.kills(),
        };
        let mut applied = self.apply_locked(
            locked,
            location,
            Verb::Close {
                verdict: None,
                kill,
            },
        )?;
        if let Some(tree) = locked
            .record
            .worktree
            .as_mut()
            .filter(|tree| !tree.stage.is_accepting())
        {
            (tree.stage, tree.since) = (Stage::Accepted, Timestamp::now());
        }
        locked.save()?;
        applied.summary = format!(
            "Queued {} for the daemon to check and merge; it is accepted once that succeeds",
            task.id
        );
        Ok(Some(applied))
    }
}
