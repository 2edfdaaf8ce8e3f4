//! Listing worktrees, and removing those that hold nothing which would be lost.

use std::collections::HashSet;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use lifecycle::{Checkout, Key, Merged, Record, Stage, Task};
use serde::{Deserialize, Serialize};
use stores::{Index, Location};
use tokio_util::sync::CancellationToken;
use utoipa::ToSchema;

use super::git::{Git, fields, head_of};
use super::job::Job;
use super::listed;
use crate::{Error, Site};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct WorktreeRow {
    /// Absent if its fiber is gone.
    pub fiber_id: Option<String>,
    pub uid: String,
    pub repository: String,
    pub path: String,
    pub branch: String,
    pub target: String,
    pub bytes: u64,
    /// Why a cleanup keeps it. Absent if it is merged and clean.
    pub kept_because: Option<String>,
    pub is_removed: bool,
}

impl Site {
    fn status(&self, checkout: &Checkout) -> Result<String, Error> {
        if !checkout.has_files || !checkout.path.exists() {
            return Ok(String::new());
        }
        let status = [
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            "--untracked-files=normal",
            "--ignore-submodules=none",
        ];
        Git::new(self.env(), &checkout.path).run(&status)
    }

    pub(super) fn untracked(&self, checkout: &Checkout) -> Result<Vec<String>, Error> {
        let status = self.status(checkout)?;
        Ok(fields(&status)
            .filter_map(|entry| entry.strip_prefix("?? "))
            .map(str::to_owned)
            .collect())
    }

    /// The paths that have changed since the last commit, but for what the setup put there.
    pub(crate) fn uncommitted(&self, checkout: &Checkout) -> Result<Vec<String>, Error> {
        let status = self.status(checkout)?;
        let entries = fields(&status).filter_map(|entry| entry.split_at_checked(3));
        let is_furnished =
            |state, path| state == "?? " && checkout.furnished.iter().any(|known| known == path);
        let changed = entries.filter(|(state, path)| !is_furnished(*state, *path));
        Ok(changed.map(|(_, path)| path.to_owned()).collect())
    }

    /// Those of the setup's untracked paths that now hold someone's edits, or new files.
    fn worked_on_since_setup(&self, checkout: &Checkout) -> Result<Vec<String>, Error> {
        if checkout.furnished.is_empty() {
            return Ok(Vec::new());
        }
        let since = checkout.furnished_at.as_nanosecond();
        let is_newer = |file: Metadata| {
            let written = i128::from(file.mtime()) * 1_000_000_000 + i128::from(file.mtime_nsec());
            !file.is_dir() && written > since
        };
        let mut paths = self.untracked(checkout)?;
        paths.retain(|path| {
            checkout.furnished.contains(path) && all_in(&checkout.path.join(path)).any(is_newer)
        });
        Ok(paths)
    }

    /// How the worktree has left its branch, if it has.
    pub(super) fn unrest(&self, checkout: &Checkout) -> Result<Option<String>, Error> {
        if !checkout.has_files || !checkout.path.exists() {
            return Ok(None);
        }
        let is_on_branch =
            Git::new(self.env(), &checkout.path).branch()?.as_ref() == Some(&checkout.branch);
        Ok(match fiber::git::operation_in_progress(&checkout.path) {
            Some(operation) => Some(format!("is in the middle of a {operation}")),
            None => (!is_on_branch).then(|| format!("is not on the branch {}", checkout.branch)),
        })
    }

    /// What removing the worktree and its branch would lose.
    pub(super) fn at_stake(&self, checkout: &Checkout) -> Result<Option<String>, Error> {
        let (git, target) = (Git::new(self.env(), &checkout.repository), &checkout.target);
        if let Some(unrest) = self.unrest(checkout)? {
            return Ok(Some(format!("it {unrest}")));
        }
        let mut loose = self.uncommitted(checkout)?;
        loose.extend(self.worked_on_since_setup(checkout)?);
        if !loose.is_empty() {
            return Ok(Some(format!(
                "it has uncommitted changes, in {}",
                listed(&loose)
            )));
        }
        if let Some(tip) = git.commit(&head_of(&checkout.branch))?
            && !git.contains(&git.tip(target)?, &tip)?
        {
            return Ok(Some(format!("it has commits that are not in {target}")));
        }
        let has_submodules = checkout.path.join(".git").is_file()
            && fiber::git::git_dir(&checkout.path).is_some_and(|dir| dir.join("modules").exists());
        Ok(has_submodules
            .then(|| "it has submodules, whose commits may be nowhere else".to_owned()))
    }

    fn reason_to_keep(
        &self,
        record: &Record,
        checkout: &Checkout,
        task: Option<&Task>,
    ) -> Option<String> {
        let is_under_way = |stage: &Stage| stage.is_preparing() || stage.is_accepting();
        let reason = match record.stage()? {
            Stage::Removing => return None,
            _ if record.run.is_some() => "it has a worker",
            stage if is_under_way(stage) => "it is being made or merged",
            _ if task.is_some_and(Task::is_armed) => "its task is armed",
            _ if task.is_some_and(Task::is_in_review) => "its task awaits review",
            _ => {
                return self
                    .at_stake(checkout)
                    .unwrap_or_else(|error| Some(error.to_string()));
            }
        };
        Some(reason.to_owned())
    }

    /// An index with at least those tasks. The stores are read whole only if one has moved or gone.
    pub fn tasks_with_worktrees(&self) -> Result<Index, Error> {
        let file_of = |key: Key| {
            let file = self.records.read(&key).ok()?.checkout()?.fiber.clone();
            Some((key, file))
        };
        let busy = self.records.busy_keys()?.into_iter();
        let (mut missing, files): (HashSet<_>, Vec<_>) = busy.filter_map(file_of).unzip();
        let index = Index::read_files(&self.settings.stores, &files);
        for entry in index.entries() {
            missing.remove(&entry.task.key);
        }
        Ok(match missing.is_empty() {
            true => index,
            false => Index::read(&self.settings.stores),
        })
    }

    /// This host's worktrees. With `cleans`, those that nothing keeps are removed.
    pub fn worktrees(&self, index: &Index, cleans: bool) -> Result<Vec<WorktreeRow>, Error> {
        let mut rows = Vec::new();
        let keys = match cleans {
            true => self.records.keys()?,
            false => self.records.busy_keys()?,
        };
        for key in keys {
            let record = self.records.read(&key).unwrap_or_default();
            let Some(checkout) = record.checkout() else {
                continue;
            };
            let task = index
                .entries()
                .iter()
                .map(|entry| &*entry.task)
                .find(|task| task.key == key);
            let mut row = WorktreeRow {
                fiber_id: task.map(|task| task.id.clone()),
                uid: key.to_string(),
                repository: checkout.repository.display().to_string(),
                path: checkout.path.display().to_string(),
                branch: checkout.branch.clone(),
                target: checkout.target.clone(),
                bytes: all_in(&checkout.path).map(|each| each.blocks() * 512).sum(),
                kept_because: self.reason_to_keep(&record, checkout, task),
                is_removed: false,
            };
            if cleans && row.kept_because.is_none() {
                row.kept_because = self
                    .clean(&key, task)
                    .unwrap_or_else(|error| Some(error.to_string()));
                row.is_removed = row.kept_because.is_none();
            }
            rows.push(row);
        }
        Ok(rows)
    }

    /// Looks again under the record's lock, which keeps a worker from starting.
    fn clean(&self, key: &Key, task: Option<&Task>) -> Result<Option<String>, Error> {
        let mut locked = self.records.lock(key)?;
        let task = task.map(|task| Location::of(task).read()).transpose()?;
        let Some(checkout) = locked.record.checkout() else {
            return Ok(None);
        };
        if let Some(reason) = self.reason_to_keep(&locked.record, checkout, task.as_ref()) {
            return Ok(Some(reason));
        }
        locked.note_stage(Stage::Removing, None)?;
        drop(locked);
        let stop = CancellationToken::new();
        let job = Job::begin(self, key, &stop)?;
        match job.tree.stage {
            Stage::Removing => job.remove().map(|()| None),
            // The daemon came first.
            _ => Ok(None),
        }
    }
}

impl Job<'_> {
    /// Leaves the worktree removed, or kept.
    pub(super) fn remove(&self) -> Result<(), Error> {
        let mut checkout = self.tree.checkout.clone().ok_or(Error::Stale)?;
        // The daemon may have been down since this was asked for.
        if checkout.has_files && !matches!(self.site.at_stake(&checkout), Ok(None)) {
            return self.note(Stage::Done, None);
        }
        // From here on its files are no one's work, and a task that runs again gets new ones.
        checkout.has_files = false;
        self.note(Stage::Removing, Some(&checkout))?;
        match self.delete(&mut checkout) {
            Ok(()) => self.note(Stage::Removed, Some(&checkout)),
            Err(error) => self.note(Stage::Done, Some(&checkout)).and(Err(error)),
        }
    }

    fn delete(&self, checkout: &mut Checkout) -> Result<(), Error> {
        let (repository, branch) = (checkout.repository.clone(), head_of(&checkout.branch));
        let git = self.git(&repository);
        git.drop_worktree(&checkout.path)?;
        if let Some(tip) = git.commit(&branch)? {
            if !git.contains(&git.tip(&checkout.target)?, &tip)? {
                super::refuse!("{} has gained commits, and is kept", checkout.branch);
            }
            // The user may have merged it by hand.
            let by_hand = Merged {
                commit: tip.clone(),
                onto: checkout.start.clone(),
                tip: tip.clone(),
            };
            checkout.merged.get_or_insert(by_hand);
            self.note(Stage::Removing, Some(checkout))?;
            git.run(&["branch", "--quiet", "-D", &checkout.branch])?;
        }
        let mut names = checkout
            .clashing
            .iter()
            .map(|commit| super::needs_ref(self.key, commit));
        names.try_for_each(|name| git.run(&["update-ref", "-d", &name]).map(drop))
    }
}

/// `top` and all that is below it, with no link followed.
fn all_in(top: &Path) -> impl Iterator<Item = Metadata> + use<> {
    let mut paths = vec![top.to_owned()];
    let next = move || {
        let path = paths.pop()?;
        let metadata = path.symlink_metadata().ok();
        if metadata.as_ref().is_some_and(Metadata::is_dir) {
            let entries = path.read_dir().into_iter().flatten().flatten();
            paths.extend(entries.map(|entry| entry.path()));
        }
        Some(metadata)
    };
    std::iter::from_fn(next).flatten()
}
