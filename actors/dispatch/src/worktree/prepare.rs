//! Making a task's branch and worktree.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use config::WorktreeSettings;
use fiber::Store;
use jiff::{SignedDuration, Timestamp};
use lifecycle::{Block, Checkout, Stage, Task};

use super::git::{Git, head_of};
use super::job::Job;
use super::{Peers, refuse};
use crate::{Error, Overview, Site, preflight};

const SOONEST_RETRY: SignedDuration = SignedDuration::from_secs(2);
const LATEST_RETRY: SignedDuration = SignedDuration::from_mins(5);
const MOST_IN_NAME: usize = 60;

fn short_slug(text: &str) -> String {
    let mut slug = fiber::id::slug(text);
    slug.drain(..slug.len().saturating_sub(MOST_IN_NAME));
    slug.trim_matches('-').to_owned()
}

impl Site {
    /// Where the task's worktree would come from, or why it can have none. It changes nothing.
    pub(super) fn plan_checkout(&self, task: &Task, block: &Block) -> Result<Checkout, Error> {
        let dir = preflight::working_dir(self.env(), task, block)?;
        let dir = dir.canonicalize().map_err(Error::io("resolve", &dir))?;
        let repository = Git::new(self.env(), &dir).top()?;
        let (git, place) = (Git::new(self.env(), &repository), repository.display());
        let Some(target) = WorktreeSettings::load(self.env(), &repository)?
            .branch
            .or(git.branch()?)
        else {
            refuse!(
                "{place} is on no branch; check one out, or name one with `shuttle project --branch`"
            );
        };
        let branch = match short_slug(&task.id).as_str() {
            "" => format!("shuttle/{}", task.key),
            slug => format!("shuttle/{slug}"),
        };
        for taken in [branch.as_str(), "shuttle"] {
            if git.commit(&head_of(taken))?.is_some() {
                refuse!(
                    "{place} already has a branch named {taken}; rename or delete it to make room for this task's"
                );
            }
        }
        let subdir = dir.strip_prefix(&repository).unwrap_or(Path::new(""));
        let (stores, stand_ins) = self.stores_in(&repository, &dir, task);
        if stores.iter().any(|store| subdir.starts_with(store)) {
            refuse!(
                "{} is inside the store, which a worktree never changes; do without one",
                dir.display()
            );
        }
        Ok(Checkout {
            fiber: task.path.clone(),
            start: git.tip(&target)?,
            subdir: subdir.to_owned(),
            repository,
            branch,
            target,
            stores,
            stand_ins,
            ..Checkout::default()
        })
    }

    /// The paths of `repository` that are real stores, and what felt is to use in place of their copies.
    fn stores_in(
        &self,
        repository: &Path,
        dir: &Path,
        task: &Task,
    ) -> (Vec<PathBuf>, BTreeMap<PathBuf, PathBuf>) {
        let below = |path: &Path| Some(path.strip_prefix(repository).ok()?.to_owned());
        let around = Store::discover(repository).map(|store| store.project_dir().to_owned());
        let mut stand_ins =
            BTreeMap::from([(PathBuf::new(), around.unwrap_or(task.store.to_path_buf()))]);
        let known = self
            .settings
            .stores
            .iter()
            .map(PathBuf::as_path)
            .chain([&*task.store]);
        let mut paths = Vec::new();
        for store in dir
            .ancestors()
            .chain(known)
            .filter_map(|dir| Store::open(dir).ok())
        {
            paths.extend(below(store.root()));
            if let Some(place) = store
                .project_dir()
                .canonicalize()
                .ok()
                .as_deref()
                .and_then(below)
            {
                paths.push(place.join(".felt"));
                stand_ins.insert(place, store.project_dir().to_owned());
            }
        }
        paths.sort();
        paths.dedup();
        (paths, stand_ins)
    }
}

impl Job<'_> {
    /// Leaves the worktree ready, or failed.
    pub(super) fn prepare(
        &self,
        task: &Task,
        overview: &Overview,
        peers: &dyn Peers,
    ) -> Result<(), Error> {
        let error = match self.try_to_prepare(task, overview, peers) {
            Ok(()) => return Ok(()),
            Err(Error::Stale) => return Err(Error::Stale),
            Err(error) => error,
        };
        // The cause may pass with no event to show it. The longer it has lasted, the less that is likely.
        let at = Timestamp::now();
        let wait = at
            .duration_since(self.tree.since)
            .clamp(SOONEST_RETRY, LATEST_RETRY);
        let (why, retry_at) = (error.to_string(), at.checked_add(wait).ok());
        self.note(Stage::Failed { why, at, retry_at }, None)
    }

    fn try_to_prepare(
        &self,
        task: &Task,
        overview: &Overview,
        peers: &dyn Peers,
    ) -> Result<(), Error> {
        let mut checkout = self
            .tree
            .checkout
            .clone()
            .map_or_else(|| self.new_checkout(task), Ok)?;
        self.take_in(task, &mut checkout, overview, peers)?;
        self.note(Stage::Preparing, Some(&checkout))?;
        let (repository, path) = (checkout.repository.clone(), checkout.path.clone());
        let (git, project) = (
            self.git(&repository),
            WorktreeSettings::load(self.site.env(), &repository)?,
        );
        if git.commit(&head_of(&checkout.branch))?.is_none() {
            git.run(&["branch", "--no-track", &checkout.branch, &checkout.start])?;
        }
        for commit in &checkout.clashing {
            git.run(&["update-ref", &super::needs_ref(self.key, commit), commit])?;
        }
        if !checkout.has_files || !path.exists() {
            (checkout.has_files, checkout.is_set_up) = (false, false);
            self.note(Stage::Preparing, Some(&checkout))?;
            self.check_out(&checkout, &project, &path, &[&checkout.branch])?;
            checkout.has_files = true;
        }
        let dir = path.join(&checkout.subdir);
        std::fs::create_dir_all(&dir).map_err(Error::io("make", &dir))?;
        if checkout.is_set_up {
            return self.note(Stage::Ready, Some(&checkout));
        }
        self.note(Stage::SettingUp, Some(&checkout))?;
        if let Some(failure) = self.run_command(&project, project.setup.as_deref(), &path)? {
            let why = format!("mend the setup command, and run `shuttle resume`. {failure}");
            return self.note(
                Stage::Failed {
                    why,
                    at: Timestamp::now(),
                    retry_at: None,
                },
                None,
            );
        }
        (checkout.furnished, checkout.is_set_up) = (self.site.untracked(&checkout)?, true);
        checkout.furnished_at = Timestamp::now();
        self.note(Stage::Ready, Some(&checkout))
    }

    fn new_checkout(&self, task: &Task) -> Result<Checkout, Error> {
        let mut checkout = self
            .site
            .plan_checkout(task, task.block.as_ref().ok_or(Error::Stale)?)?;
        let name = format!("{}-{}", short_slug(task.leaf()), self.key);
        checkout.path = self
            .site
            .worktrees_dir()?
            .join(name.trim_start_matches('-'));
        if checkout.path.exists() {
            refuse!(
                "{} is left from an earlier worktree; move it away",
                checkout.path.display()
            );
        }
        Ok(checkout)
    }

    /// Merges the work that the task builds on into its start. Once there is a branch, only its worker moves it.
    fn take_in(
        &self,
        task: &Task,
        checkout: &mut Checkout,
        overview: &Overview,
        peers: &dyn Peers,
    ) -> Result<(), Error> {
        for (id, work) in self.gather(task, checkout, overview, peers)? {
            let (git, commit) = (self.git(&checkout.repository), work.commit);
            if checkout.needs.contains(&commit) {
                continue;
            }
            match git.commit(&head_of(&checkout.branch))? {
                Some(tip) if git.contains(&tip, &commit)? => {}
                Some(_) => checkout.clashing.push(commit.clone()),
                None => {
                    let git = git.signing_as_configured()?;
                    let joined =
                        git.join(&checkout.start, &commit, &format!("Merge the work of {id}"))?;
                    match joined.conflicts {
                        None => checkout.start = joined.id,
                        Some(_) => checkout.clashing.push(commit.clone()),
                    }
                }
            }
            checkout
                .reviewed
                .extend(work.is_accepted.then(|| commit.clone()));
            checkout.needs.push(commit);
        }
        Ok(())
    }
}
