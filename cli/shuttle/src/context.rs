//! What every verb starts from: the environment, the global flags, and the way to a fiber.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context as _, Result, bail};
use config::{DirList, Env, Registry};
use dispatch::{Applied, Site};
use fiber::{Resolved, Store};
use lifecycle::{Block, Task, Verb};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use stores::{Index, Location, Settings};

use crate::client::Client;
use crate::{Exit, output};

pub(crate) struct Context {
    pub(crate) env: Env,
    /// The `-C` flag.
    pub(crate) store_dir: Option<PathBuf>,
    pub(crate) json: bool,
}

/// The fiber that a query reached.
pub(crate) struct Found {
    pub(crate) location: Location,
    /// Whether it lies outside the store that was asked.
    pub(crate) is_elsewhere: bool,
}

impl Found {
    pub(crate) fn at(location: Location) -> Self {
        Self {
            location,
            is_elsewhere: false,
        }
    }
}

impl Context {
    pub(crate) fn new(store_dir: Option<PathBuf>, json: bool) -> Self {
        felt_cli::show_progress();
        Self {
            env: Env::from_process(),
            store_dir,
            json,
        }
    }

    pub(crate) fn client(&self) -> Result<Client> {
        Client::new(&self.env)
    }

    /// Asks the daemon's mesh: as the agent in whose session this runs, or else as the operator.
    pub(crate) fn ask_mesh<T: DeserializeOwned>(&self, request: &mesh::Request) -> mesh::Result<T> {
        mesh::Client::ask(&self.env, request)
    }

    /// felt's own context, under the same flags.
    pub(crate) fn felt(&self) -> felt_cli::Context {
        felt_cli::Context::new(felt_cli::Globals {
            json: self.json,
            directory: self.store_dir.clone(),
        })
    }

    /// Runs one of felt's verbs. Its JSON gains `shuttle.resolved`.
    pub(crate) fn run_felt(
        &self,
        verb: impl FnOnce(&mut felt_cli::Context) -> fiber::Result<()>,
    ) -> Result<()> {
        let mut felt = self.felt();
        if self.json {
            let agents = Registry::load(&self.env)
                .inspect_err(|error| output::warn(error))
                .unwrap_or_default();
            let now = jiff::Timestamp::now();
            felt = felt.with_facet(move |fiber| {
                if let Some(Value::Object(block)) = fiber.extras.get_mut("shuttle") {
                    block.shift_remove("resolved");
                    let resolved = Block::read(block).resolved(&agents, now);
                    block.extend(resolved.map(|resolved| ("resolved".to_owned(), resolved)));
                }
            });
        }
        let result = verb(&mut felt);
        match felt.finish(result) == ExitCode::SUCCESS {
            true => Ok(()),
            false => Err(Exit(1).into()),
        }
    }

    /// This machine, as a place where workers run.
    pub(crate) fn site(&self) -> Result<Site> {
        Ok(Site::new(Arc::new(Settings::load(self.env.clone())?)))
    }

    /// Prints `value` under `--json`, and `text` otherwise.
    pub(crate) fn show(&self, value: &impl Serialize, text: impl std::fmt::Display) -> Result<()> {
        match self.json {
            true => output::json(value),
            false => output::say(text),
        }
    }

    /// The store named by `-C`, or else the nearest one, if there is any.
    pub(crate) fn local_store(&self) -> Result<Option<Store>> {
        match self.felt().store() {
            Err(fiber::Error::NoStore { above: true, .. }) => Ok(None),
            found => Ok(Some(found?)),
        }
    }

    /// The stores that a listing covers: the one named by `-C`, or the daemon's and the nearest.
    pub(crate) fn listed_stores(&self, settings: &Settings) -> Result<Vec<PathBuf>> {
        let mut dirs = match self.store_dir {
            Some(_) => Vec::new(),
            None => settings.stores.clone(),
        };
        let local = self
            .local_store()?
            .filter(|store| !holds(&dirs, store.root()));
        dirs.extend(local.map(|store| store.project_dir().to_owned()));
        Ok(dirs)
    }

    /// Finds a fiber in the local store, or where there is none, in the daemon's.
    pub(crate) fn locate(&self, query: &str, may_guess: bool) -> Result<Found> {
        let Some(store) = self.local_store()? else {
            return self.locate_registered(query)?.with_context(|| {
                format!("there is no store here, and none of the daemon's has {query:?}; name a store with -C")
            });
        };
        let resolved = store.resolve(query, &cwd()?)?;
        let resolved = if may_guess {
            resolved
        } else {
            resolved.certain(query)?
        };
        let is_elsewhere = resolved.enclosing.is_some();
        Ok(Found {
            location: Location::resolved(&store, resolved),
            is_elsewhere,
        })
    }

    /// Reads a task from the local store or any of the daemon's, to reach its worker.
    pub(crate) fn read_task(&self, query: &str, may_guess: bool) -> Result<Task> {
        Ok(self
            .site()?
            .identify(&self.locate_anywhere(query, may_guess)?)?)
    }

    /// An exact match in any store beats a guess in the local one.
    pub(crate) fn locate_anywhere(&self, query: &str, may_guess: bool) -> Result<Location> {
        let found = match self.locate(query, false) {
            Ok(found) => found,
            Err(_) => match self.locate_registered(query)? {
                Some(found) => found,
                None => self.locate(query, may_guess)?,
            },
        };
        Ok(found.location)
    }

    fn locate_registered(&self, query: &str) -> Result<Option<Found>> {
        if self.store_dir.is_some() {
            return Ok(None);
        }
        let mut matches: Vec<Location> = Vec::new();
        for dir in DirList::Stores.load(&self.env)? {
            let Ok(store) = Store::open(&dir) else {
                continue;
            };
            let is_new = |found: &Resolved| !matches.iter().any(|known| known.path == found.path);
            let exact = store
                .resolve(query, &dir)
                .ok()
                .filter(|found| !found.guess)
                .filter(is_new);
            matches.extend(exact.map(|found| Location::resolved(&store, found)));
        }
        if let [first, second, ..] = &matches[..] {
            let (first, second) = (first.store.display(), second.store.display());
            bail!("{query:?} is in both {first} and {second}; choose one with -C");
        }
        Ok(matches.pop().map(|location| Found {
            location,
            is_elsewhere: true,
        }))
    }

    /// Applies a verb to the fiber that `query` names, and says what was done.
    pub(crate) fn apply(&self, query: &str, verb: Verb) -> Result<()> {
        self.apply_to(&self.locate(query, !verb.launches_or_kills())?, verb)
    }

    pub(crate) fn apply_to(&self, found: &Found, verb: Verb) -> Result<()> {
        let may_arm = verb.launches_or_kills();
        let site = self.site()?;
        if let Ok(task) = found.location.read()
            && let Some(host) = verb
                .gives_rules_to(&task)
                .filter(|host| *host != site.settings().host_id)
        {
            self.refuse_upstream(host)?;
        }
        let applied = site.apply(&found.location, verb)?;
        self.report(found, &applied)?;
        let (task, settings) = (&applied.task, site.settings());
        let should_run = may_arm && task.is_armed() && task.host() == Some(&settings.host_id);
        if should_run && !Registered::new(settings).holds(&task.path) {
            output::note(Registered::REMEDY);
        }
        Ok(())
    }

    pub(crate) fn report(&self, found: &Found, applied: &Applied) -> Result<()> {
        let Applied { task, summary } = applied;
        let value = json!({
            "fiber_id": task.id,
            "uid": task.key.ulid(),
            "status": task.status.as_ref().map(fiber::Status::as_str),
            "felt_store": task.store.to_string_lossy(),
            "summary": summary,
        });
        match found.is_elsewhere {
            true => self.show(
                &value,
                format_args!("{summary} (in {})", task.store.display()),
            ),
            false => self.show(&value, summary),
        }
    }
}

/// Tells whether the daemon's stores reach a file.
pub(crate) struct Registered<'a> {
    listed: &'a [PathBuf],
    roots: Vec<PathBuf>,
    /// Stores that are linked from the listed ones. Finding them takes a walk, so it is put off.
    linked_roots: std::cell::OnceCell<Vec<PathBuf>>,
}

impl<'a> Registered<'a> {
    pub(crate) const REMEDY: &'static str =
        "The daemon does not watch this fiber's store; `shuttle up` there registers it.";

    pub(crate) fn new(settings: &'a Settings) -> Self {
        let listed = &settings.stores;
        Self {
            listed,
            roots: roots(listed),
            linked_roots: Default::default(),
        }
    }

    pub(crate) fn holds(&self, path: &Path) -> bool {
        let is_under = |roots: &[PathBuf]| roots.iter().any(|root| path.starts_with(root));
        let linked = || roots(Index::read(self.listed).dirs());
        is_under(&self.roots) || is_under(self.linked_roots.get_or_init(linked))
    }
}

fn roots(dirs: &[PathBuf]) -> Vec<PathBuf> {
    let stores = dirs.iter().filter_map(|dir| Store::open(dir).ok());
    stores.map(|store| store.root().to_owned()).collect()
}

fn holds(dirs: &[PathBuf], path: &Path) -> bool {
    roots(dirs).iter().any(|root| path.starts_with(root))
}

pub(crate) fn cwd() -> Result<PathBuf> {
    std::env::current_dir().context("the current directory is gone; change to another")
}
