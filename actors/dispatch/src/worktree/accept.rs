//! Accepting a worktree: merge away from every checkout, check the result, and only then move the target.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use config::WorktreeSettings;
use lifecycle::{Checkout, Kind, Merged, Stage, Task, Verb};
use stores::Location;

use super::combine::is_in_store;
use super::exchange::trailer;
use super::git::{fields, head_of, literal};
use super::job::Job;
use super::{listed, refuse};
use crate::Error;
use crate::records::LockedRecord;

/// A commit or a status holds the index for a moment.
const CHECKOUT_PATIENCE: Duration = Duration::from_secs(3);
/// How many times the target may move on while the result is checked.
const ATTEMPTS: usize = 5;
const PATHS_AT_ONCE: usize = 200;

impl Job<'_> {
    /// Leaves the task accepted, back with its worker, or blocked.
    pub(super) fn accept(&self, location: &Location) -> Result<(), Error> {
        let checkout = self.tree.checkout.clone().ok_or(Error::Stale)?;
        let scratch = self
            .site
            .worktrees_dir()?
            .join(format!(".check-{}", self.key));
        let ending = self.try_to_accept(location, checkout.clone(), &scratch);
        if scratch.exists()
            && let Err(error) = self.git(&checkout.repository).drop_worktree(&scratch)
        {
            tracing::warn!("cannot clear away a check: {error}");
        }
        match ending {
            Ok(None) => Ok(()),
            Ok(Some(why)) => self.send_back(location, why),
            Err(Error::Stale) => Err(Error::Stale),
            Err(error) => self.note(
                Stage::Blocked {
                    why: error.to_string(),
                },
                None,
            ),
        }
    }

    /// Returns what the worker has to mend, if anything.
    fn try_to_accept(
        &self,
        location: &Location,
        mut checkout: Checkout,
        scratch: &Path,
    ) -> Result<Option<String>, Error> {
        let repository = checkout.repository.clone();
        let (git, project) = (
            self.git(&repository),
            WorktreeSettings::load(self.site.env(), &repository)?,
        );
        let (target, tip) = (checkout.target.clone(), git.tip(&checkout.branch)?);
        let cut_off = checkout
            .landing
            .clone()
            .filter(|landing| landing.tip == tip);
        if let Some(landing) = &cut_off
            && git.contains(&git.tip(&target)?, &landing.commit)?
        {
            return self.finish(self.record()?, location, checkout, cut_off);
        }
        let task = self.still_in_review(location)?.1;
        if let Some(fault) = self.fault_in(&checkout, &tip)? {
            return Ok(Some(fault));
        }

        let mut checked: Option<String> = None;
        for _ in 0..ATTEMPTS {
            let onto = git.tip(&target)?;
            let commit = if git.contains(&onto, &tip)? {
                onto.clone()
            } else {
                let tree = git.merged_tree(&onto, &tip, &checkout)?;
                if let Some(paths) = tree.conflicts {
                    return Ok(Some(format!(
                        "Its branch conflicts with {target}, in {}. Run `git merge {target}`, resolve that, and commit.",
                        listed(&paths)
                    )));
                }
                let message = format!("Merge {}\n\n{}", checkout.branch, trailer(&task));
                let git = git.signing_as_configured()?;
                git.commit_tree(&tree.id, &[&onto, &tip], &message)?
            };
            // Fibers are committed all the time, and are no reason to check again.
            let is_checked = match &checked {
                Some(earlier) => git
                    .changed(earlier, &commit)?
                    .iter()
                    .all(|path| is_in_store(&checkout, path)),
                None => project.check.is_none() || commit == onto,
            };
            if !is_checked
                && let Some(failure) = self.check(&checkout, &project, &commit, scratch)?
            {
                return Ok(Some(format!(
                    "With its branch merged into {target}, {failure}"
                )));
            }
            checked = project.check.is_some().then(|| commit.clone());

            let mut locked = self.still_in_review(location)?.0;
            if !project.merge {
                return self.finish(locked, location, checkout, None);
            } else if git.tip(&target)? != onto {
                continue;
            }
            let onto = if commit == onto {
                checkout.start.clone()
            } else {
                onto
            };
            let merged = Merged {
                commit,
                onto,
                tip: tip.clone(),
            };
            checkout.landing = Some(merged.clone());
            locked.note_stage(Stage::Merging, Some(&checkout))?;
            match self.advance(&checkout, &merged, cut_off.is_some()) {
                Err(_) if git.tip(&target)? != merged.onto => {}
                Err(error) => return Err(error),
                Ok(()) => return self.finish(locked, location, checkout, Some(merged)),
            }
        }
        refuse!("{target} kept moving while the result was checked; accept it again");
    }

    /// The record and the task, unless the accept has been withdrawn.
    fn still_in_review(&self, location: &Location) -> Result<(LockedRecord, Task), Error> {
        let (mut locked, task) = (self.record()?, location.read()?);
        if !task.is_in_review() {
            locked.record.withdraw_accept();
            locked.save()?;
        }
        let may_go_on = task.is_in_review() && locked.record.run.is_none();
        may_go_on.then_some((locked, task)).ok_or(Error::Stale)
    }

    /// What shows that the branch does not hold all of the work.
    fn fault_in(&self, checkout: &Checkout, tip: &str) -> Result<Option<String>, Error> {
        if let Some(unrest) = self.site.unrest(checkout)? {
            return Ok(Some(format!(
                "Its worktree {unrest}. Leave all of the work committed on {}.",
                checkout.branch
            )));
        }
        let mut loose = self.site.uncommitted(checkout)?;
        loose.retain(|path| !is_in_store(checkout, path));
        if !loose.is_empty() {
            return Ok(Some(format!(
                "Its worktree has uncommitted changes, in {}. Commit or remove them.",
                listed(&loose)
            )));
        }
        for commit in &checkout.needs {
            if !self.git(&checkout.repository).contains(tip, commit)? {
                return Ok(Some(format!(
                    "Its branch lacks work that it builds on. Run `git merge {commit}`, and commit."
                )));
            }
        }
        Ok(None)
    }

    /// In a checkout of its own, so that nothing uncommitted can make it pass.
    fn check(
        &self,
        checkout: &Checkout,
        project: &WorktreeSettings,
        commit: &str,
        scratch: &Path,
    ) -> Result<Option<String>, Error> {
        self.note(Stage::Checking, None)?;
        self.check_out(checkout, project, scratch, &["--detach", commit])?;
        match self.run_command(project, project.setup.as_deref(), scratch)? {
            Some(failure) => Ok(Some(format!("the setup command {failure}"))),
            None => Ok(self
                .run_command(project, project.check.as_deref(), scratch)?
                .map(|failure| format!("the check {failure}"))),
        }
    }

    /// Moves the target forward, and the files of whichever checkout has it.
    fn advance(
        &self,
        checkout: &Checkout,
        merged: &Merged,
        was_cut_off: bool,
    ) -> Result<(), Error> {
        let (git, target) = (self.git(&checkout.repository), &checkout.target);
        if git.tip(target)? == merged.commit {
            return Ok(());
        }
        let Some(dir) = self.holder_of_target(checkout)? else {
            // Unlike `update-ref`, this refuses a branch that is being rebased.
            let update = format!("{}:{}", merged.commit, head_of(target));
            let quietly = [
                "--quiet",
                "--no-tags",
                "--no-write-fetch-head",
                "--no-recurse-submodules",
            ];
            return git
                .run(&[&["fetch"], &quietly[..], &[".", &update]].concat())
                .map(drop);
        };
        let began = Instant::now();
        while let Some(operation) = fiber::git::operation_in_progress(&dir) {
            if began.elapsed() > CHECKOUT_PATIENCE {
                refuse!(
                    "{} is in the middle of a {operation}; finish that, and accept it again",
                    dir.display()
                );
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        if self.git(&dir).branch()?.as_ref() != Some(target) {
            refuse!("{} has just left {target}; accept it again", dir.display());
        }
        if was_cut_off {
            self.stage_what_was_written(&dir, merged)?;
        }
        let forward = [
            "merge",
            "--quiet",
            "--ff-only",
            "--no-autostash",
            "--no-overwrite-ignore",
            "--no-squash",
            &merged.commit,
        ];
        match self.git(&dir).run(&forward) {
            Ok(_) => Ok(()),
            Err(error) => refuse!(
                "your checkout is as you left it; commit or stash what is in the way, and accept it again. {error}"
            ),
        }
    }

    fn holder_of_target(&self, checkout: &Checkout) -> Result<Option<PathBuf>, Error> {
        let list =
            self.git(&checkout.repository)
                .run(&["worktree", "list", "--porcelain", "-z"])?;
        let line = format!("branch {}", head_of(&checkout.target));
        let holder = list
            .split("\0\0")
            .find(|entry| fields(entry).any(|field| field == line));
        Ok(holder.and_then(|entry| Some(fields(entry).next()?.strip_prefix("worktree ")?.into())))
    }

    /// A git that was killed in a fast-forward leaves files that the next one takes for the user's edits.
    fn stage_what_was_written(&self, dir: &Path, merged: &Merged) -> Result<(), Error> {
        let git = self.git(dir);
        let unwritten = git.with_index(&merged.commit, |git| {
            git.run(&["diff", "--name-only", "-z"])
        })?;
        let staged = git.run(&["diff", "--cached", "--name-only", "--no-renames", "-z"])?;
        let others: std::collections::HashSet<_> =
            fields(&unwritten).chain(fields(&staged)).collect();
        let mut written = git.changed(&merged.onto, &merged.commit)?;
        written.retain(|path| {
            !others.contains(path.as_str()) && dir.join(path).symlink_metadata().is_ok()
        });
        // A file that the merge deletes is in no index to differ from.
        let kept = git.run(&["ls-tree", "-r", "-z", "--name-only", &merged.commit])?;
        let kept: std::collections::HashSet<_> = fields(&kept).collect();
        written.retain(|path| kept.contains(path.as_str()));
        written.chunks(PATHS_AT_ONCE).try_for_each(|paths| {
            let paths: Vec<_> = paths.iter().map(literal).collect();
            let reset = ["reset", "--quiet", &merged.commit, "--"].into_iter();
            git.run(
                &reset
                    .chain(paths.iter().map(String::as_str))
                    .collect::<Vec<_>>(),
            )
            .map(drop)
        })
    }

    /// Writes the verdict. The record says first what was merged, as dependents go by the fiber.
    fn finish(
        &self,
        mut locked: LockedRecord,
        location: &Location,
        mut checkout: Checkout,
        merged: Option<Merged>,
    ) -> Result<Option<String>, Error> {
        checkout.merged = merged;
        locked.note_stage(Stage::Merging, Some(&checkout))?;
        let is_spent =
            checkout.merged.is_some() && matches!(self.site.at_stake(&checkout), Ok(None));
        let mut task = location.read()?;
        if task.is_in_review() {
            let verb = match task.kind() {
                Kind::Oneshot => Verb::Close {
                    verdict: Some(true),
                    kill: false,
                },
                Kind::Standing | Kind::Pinned => Verb::Accept,
            };
            task = self.site.write(location, verb)?.1.task;
        }
        locked.record.acknowledge(&task, jiff::Timestamp::now());
        (checkout.landing, locked.record.review.feedback) = (None, None);
        locked.note_stage(
            if is_spent {
                Stage::Removing
            } else {
                Stage::Done
            },
            Some(&checkout),
        )?;
        Ok(None)
    }

    fn send_back(&self, location: &Location, why: String) -> Result<(), Error> {
        let mut locked = self.still_in_review(location)?.0;
        locked.record.review.tell(&format!(
            "The task was accepted, but could not be merged. {why}"
        ));
        // The stage is saved only once the task is armed, so after a crash this job runs again.
        locked.save()?;
        if let Some(tree) = &mut locked.record.worktree {
            tree.stage = Stage::SentBack { why };
        }
        self.site
            .run_again(&mut locked, location)
            .map(drop)
            .or_else(|error| {
                locked.note_stage(
                    Stage::Blocked {
                        why: format!("it needs its worker, but {error}"),
                    },
                    None,
                )
            })
    }
}
