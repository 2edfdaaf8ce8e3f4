//! Bringing a task the commits that it builds on, from this clone, another, or another host's.
//!
//! They travel as a git bundle that the dependent's host asks for. Nothing is pushed.

use std::fs::File;
use std::path::{Path, PathBuf};

use futures_util::future::BoxFuture;
use lifecycle::{Checkout, Key, Task};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::git::{Git, is_commit_id};
use super::job::Job;
use super::refuse;
use crate::{Card, Error, Overview, Site, preflight};

/// Where a task's work ends.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Work {
    pub commit: String,
    /// The first commits of its history, which tell one project from another.
    pub roots: Vec<String>,
    /// Closed, and not discarded.
    pub is_finished: bool,
    pub is_accepted: bool,
}

/// The other hosts. An error is the reason that one gave no answer.
pub trait Peers: Send + Sync {
    /// What [`Site::work`] says there. The outer `None` is for a host that does not know the fiber.
    fn work<'a>(
        &'a self,
        host: &'a str,
        fiber: &'a str,
    ) -> BoxFuture<'a, Result<Option<Option<Work>>, String>>;

    /// Saves what [`Site::bundle`] makes there.
    fn bundle<'a>(
        &'a self,
        host: &'a str,
        fiber: &'a str,
        commit: &'a str,
        have: &'a [String],
        file: &'a Path,
    ) -> BoxFuture<'a, Result<(), String>>;
}

/// A line in a task's merge commit, by which a clone that has the commit can tell it.
pub(super) fn trailer(task: &Task) -> String {
    let run = task.markers().dispatched_at.unwrap_or_default();
    format!("Shuttle-Run: {} {run}", task.key)
}

/// A fiber whose work a task builds on.
struct Source<'a> {
    name: &'a str,
    key: &'a Key,
    owner: &'a str,
    /// Absent if this host's stores do not have it as a task.
    copy: Option<&'a Task>,
    /// Whether the plan took it to have got far enough.
    is_met: bool,
}

impl Site {
    /// The repository that holds a task's work, if it has any here.
    fn repository_of(&self, task: &Task) -> Result<Option<PathBuf>, Error> {
        if let Some(checkout) = self
            .records
            .read(&task.key)?
            .worktree
            .and_then(|tree| tree.checkout)
        {
            return Ok(Some(checkout.repository));
        }
        let block = task
            .block
            .as_ref()
            .filter(|block| !block.worktree && block.runtime.markers.dispatched_at.is_some());
        let Some(block) = block else { return Ok(None) };
        let (dir, is_there) = preflight::look_for_dir(self.env(), task, block)?;
        let git = Git::new(self.env(), &dir);
        (is_there && git.has_repository()?)
            .then(|| git.top())
            .transpose()
    }

    /// A worktree's merge, or else its branch. For any other task, its project's `HEAD`.
    pub fn work(&self, task: &Task) -> Result<Option<Work>, Error> {
        let Some(repository) = self.repository_of(task)? else {
            return Ok(None);
        };
        let git = Git::new(self.env(), &repository);
        let commit = match self
            .records
            .read(&task.key)?
            .worktree
            .and_then(|tree| tree.checkout)
        {
            Some(Checkout {
                merged: Some(merged),
                ..
            }) => merged.commit,
            Some(checkout) => {
                let tip = git.tip(&checkout.branch)?;
                let base = git.foundation(&git.tip(&checkout.target)?, &tip, &checkout.needs)?;
                git.with_stores_of(&tip, &base, &checkout)?
            }
            None => match git.commit("HEAD")? {
                Some(head) => head,
                None => return Ok(None),
            },
        };
        let roots = git.run(&["rev-list", "--max-parents=0", &commit])?;
        Ok(Some(Work {
            roots: roots.lines().map(str::to_owned).collect(),
            is_finished: task.is_closed() && task.verdict != Some(false),
            is_accepted: task.verdict == Some(true),
            commit,
        }))
    }

    /// A bundle of `commit`, from the task's repository, for a clone that has the commits `have`.
    pub fn bundle(&self, task: &Task, commit: &str, have: &[String]) -> Result<File, Error> {
        let file = self.scratch_file()?;
        self.write_bundle(task, commit, have, &file)?;
        File::open(&file).map_err(Error::io("read", &file))
    }

    fn scratch_file(&self) -> Result<tempfile::TempPath, Error> {
        let dir = self.worktrees_dir()?.join(".jobs");
        let file = tempfile::NamedTempFile::new_in(&dir).map_err(Error::io("write in", &dir))?;
        Ok(file.into_temp_path())
    }

    fn write_bundle(
        &self,
        task: &Task,
        commit: &str,
        have: &[String],
        file: &Path,
    ) -> Result<(), Error> {
        let Some(repository) = self.repository_of(task)?.filter(|_| is_commit_id(commit)) else {
            refuse!("{} has no such commit on this host", task.id);
        };
        let git = Git::new(self.env(), &repository);
        // A bundle holds only what has a name.
        let name = format!("refs/shuttle/bundles/{}", ulid::Ulid::generate());
        let place = file.to_string_lossy();
        let mut create = vec!["bundle", "create", "--quiet", &place, &name, "--not"];
        for other in have.iter().filter(|other| is_commit_id(other)) {
            create.extend(git.commit(other)?.map(|_| other.as_str()));
        }
        git.run(&["update-ref", &name, commit])?;
        let created = git.run(&create);
        git.run(&["update-ref", "-d", &name]).and(created).map(drop)
    }
}

impl Job<'_> {
    /// The work that the task builds on, by the name of its fiber. Its commits are then in the repository.
    pub(super) fn gather(
        &self,
        task: &Task,
        checkout: &Checkout,
        overview: &Overview,
        peers: &dyn Peers,
    ) -> Result<Vec<(String, Work)>, Error> {
        let card = overview.card_at(&task.path).ok_or(Error::Stale)?;
        let here = self.site.settings.host_id.as_str();
        let links = card.links.iter().flat_map(|links| &links.prerequisites);
        let prerequisites = links.filter_map(|each| {
            Some(Source {
                name: &each.name,
                key: each.key.as_ref()?,
                owner: each.host.as_deref().unwrap_or(here),
                copy: each
                    .index
                    .and_then(|index| overview.cards.get(index))
                    .map(Card::task),
                is_met: each.is_met,
            })
        });
        let own_run = task.moved_from().map(|_| Source {
            name: &task.id,
            key: &task.key,
            owner: here,
            copy: Some(task),
            is_met: false,
        });

        let mut gathered = Vec::new();
        for source in prerequisites.chain(own_run) {
            let name = source.name;
            let work = self
                .work_of(&source, checkout, peers)
                .map_err(|error| match error {
                    Error::Stale => error,
                    _ => Error::Worktree(format!("the work of {name} cannot be had, as {error}")),
                })?;
            match work {
                Some(work) if work.is_finished || *source.key == task.key => {
                    gathered.push((name.to_owned(), work))
                }
                Some(_) if source.is_met => {
                    refuse!("{name} is not closed on the host that has its work")
                }
                // A dispatch by hand may come before a prerequisite is done.
                _ => {}
            }
        }
        Ok(gathered)
    }

    /// A task that was moved has its work where it last ran. Another owner may know better than this copy.
    fn work_of(
        &self,
        source: &Source<'_>,
        checkout: &Checkout,
        peers: &dyn Peers,
    ) -> Result<Option<Work>, Error> {
        let here = self.site.settings.host_id.as_str();
        let ran_on = source.copy.and_then(Task::moved_from);
        let owner = Some(source.owner).filter(|owner| *owner != here || ran_on.is_none());
        for host in owner.into_iter().chain(ran_on) {
            let work = match source.copy {
                _ if host != here => self.work_on(host, source, checkout, peers)?,
                Some(task) => self.work_here(task, checkout)?,
                None => None,
            };
            if work.is_some() {
                return Ok(work);
            }
        }
        Ok(None)
    }

    fn work_here(&self, task: &Task, checkout: &Checkout) -> Result<Option<Work>, Error> {
        // Without a worktree, it committed in the user's checkout, on whichever branch that had.
        let is_in_place = !task.has_worktree()
            && self.site.repository_of(task)?.as_ref() == Some(&checkout.repository);
        let Some(work) = self.site.work(task)?.filter(|_| !is_in_place) else {
            return Ok(None);
        };
        self.receive(work, checkout, |commit, have, file| {
            self.site.write_bundle(task, commit, have, file)
        })
    }

    fn work_on(
        &self,
        host: &str,
        source: &Source<'_>,
        checkout: &Checkout,
        peers: &dyn Peers,
    ) -> Result<Option<Work>, Error> {
        let fiber = source.key.ulid().unwrap_or(source.name);
        let failure = match self.fetch(host, fiber, checkout, peers) {
            Ok(Some(work)) => return Ok(work),
            // Such as an upstream daemon, whose workers' commits travel by the project's own remote.
            Ok(None) if !source.copy.is_some_and(Task::has_worktree) => return Ok(None),
            Ok(None) => Error::Worktree(format!("{host} does not know it")),
            Err(error) => error,
        };
        // git may have brought its merge already.
        let Some(task) = source.copy else {
            return Err(failure);
        };
        let (grep, start) = (format!("--grep={}", trailer(task)), &checkout.start);
        let found = self.git(&checkout.repository).run(&[
            "rev-list",
            "-1",
            "--fixed-strings",
            &grep,
            start,
        ])?;
        match found.is_empty() {
            true => Err(failure),
            false => Ok(None),
        }
    }

    /// `None` if `host` does not know the fiber.
    fn fetch(
        &self,
        host: &str,
        fiber: &str,
        checkout: &Checkout,
        peers: &dyn Peers,
    ) -> Result<Option<Option<Work>>, Error> {
        match self.wait_for(peers.work(host, fiber))? {
            Some(Some(work)) => self
                .receive(work, checkout, |commit, have, file| {
                    self.wait_for(peers.bundle(host, fiber, commit, have, file))
                })
                .map(Some),
            other => Ok(other),
        }
    }

    fn wait_for<T>(&self, answer: BoxFuture<'_, Result<T, String>>) -> Result<T, Error> {
        let answer =
            tokio::runtime::Handle::current().block_on(self.stop.run_until_cancelled(answer));
        answer.ok_or(Error::Stale)?.map_err(Error::Worktree)
    }

    /// Gets the commits that the repository lacks. Work on another project comes to `None`.
    fn receive(
        &self,
        work: Work,
        checkout: &Checkout,
        save_bundle: impl FnOnce(&str, &[String], &Path) -> Result<(), Error>,
    ) -> Result<Option<Work>, Error> {
        let git = self.git(&checkout.repository);
        if !work
            .roots
            .iter()
            .chain([&work.commit])
            .all(|id| is_commit_id(id))
        {
            refuse!("its host named no commit");
        }
        if git.commit(&work.commit)?.is_none() {
            let mut may_be_ours = git.run(&["rev-parse", "--is-shallow-repository"])? == "true";
            for root in &work.roots {
                may_be_ours |= git.commit(root)?.is_some();
            }
            if !may_be_ours {
                return Ok(None);
            }
            // Ever further back, so that one of them is likely to be shared.
            let history = git.run(&[
                "rev-list",
                "--first-parent",
                "--max-count=4096",
                &checkout.start,
            ])?;
            let spaced = history
                .lines()
                .zip(1_u32..)
                .filter(|(_, nth)| nth.is_power_of_two());
            let have: Vec<_> = spaced.map(|(commit, _)| commit.to_owned()).collect();
            let file = self.site.scratch_file()?;
            save_bundle(&work.commit, &have, &file)?;
            git.run(&["bundle", "unbundle", &file.to_string_lossy()])?;
        }
        Ok(git
            .ask(&["merge-base", &checkout.start, &work.commit])?
            .map(|_| work))
    }
}
