//! This machine as a place where workers run.

use std::sync::Arc;

use config::program::RUN_VARIABLE;
use config::{Env, Paths};
use lifecycle::{Claims, Key, Liveness, Node, Run, Task};
use stores::{Location, Settings};

use crate::app::Sightings;
use crate::history::History;
use crate::process::Processes;
use crate::records::Records;
use crate::run_dir::{RunDir, tidy};
use crate::{Error, Tmux};

/// Every method blocks. Any number of processes may use one data directory at once.
#[derive(Clone)]
pub struct Site {
    pub(crate) settings: Arc<Settings>,
    pub(crate) paths: Arc<Paths>,
    pub(crate) records: Records,
    pub(crate) processes: Processes,
    pub(crate) node: Node,
    pub(crate) sightings: Sightings,
    /// Empty outside the daemon, which alone hears from other hosts.
    pub(crate) claims: Arc<Claims>,
}

impl Site {
    pub fn new(settings: Arc<Settings>) -> Self {
        let paths = Arc::new(settings.env.paths());
        let processes = Processes::of_this_system();
        Self {
            records: Records::new(History::new(settings.env.clone())),
            node: processes.node(),
            sightings: Sightings::default(),
            claims: Arc::default(),
            processes,
            paths,
            settings,
        }
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub(crate) fn with_settings(&self, settings: Arc<Settings>) -> Self {
        Self {
            settings,
            ..self.clone()
        }
    }

    pub(crate) fn env(&self) -> &Env {
        &self.settings.env
    }

    pub(crate) fn run_dir(&self, key: &Key, run: &Run) -> RunDir {
        RunDir::new(&self.paths, key, &run.token)
    }

    /// A run that is not confirmed yet counts as alive, if it was begun on this machine.
    pub(crate) fn liveness(&self, key: &Key, run: &Run) -> Liveness {
        if let Some(thread) = run.thread() {
            return self.thread_liveness(key, run, thread);
        }
        let seen = match run.process() {
            _ if run.node.is_other_boot(&self.node) => Liveness::Dead,
            Some(process) => self.processes.liveness(process),
            None if run.node.name == self.node.name => Liveness::Alive,
            None => Liveness::Dead,
        };
        // Not finding a process here says nothing about another machine that shares this home.
        let is_elsewhere = run.node.name != self.node.name;
        if seen == Liveness::Dead && is_elsewhere && self.run_dir(key, run).exit_status().is_none()
        {
            return Self::started_elsewhere(run);
        }
        seen
    }

    pub(crate) fn started_elsewhere(run: &Run) -> Liveness {
        let node = &run.node.name;
        Liveness::Unknown(format!(
            "it was started on {node}, which shares this home. Stop it there, or if {node} is gone for good, run `shuttle forget`"
        ))
    }

    /// Whether this process was started by the run's worker.
    pub(crate) fn is_inside(&self, run: &Run) -> bool {
        let is_set_to = |name, value| self.env().get(name) == Some(value);
        // A thread that another client loaded has none of our variables.
        is_set_to(RUN_VARIABLE, run.token.as_str())
            || (run.thread_id()).is_some_and(|id| is_set_to("CODEX_THREAD_ID", id))
            // Nor has a session that the user started, and that claimed its task.
            || run.claimed_as.is_some() && Tmux::is_in_pane_of(self.env(), run)
    }

    /// Reads a task. One whose file is broken is known by its run, so that its worker can be reached.
    pub fn identify(&self, location: &Location) -> Result<Task, Error> {
        location.read().or_else(|error| {
            let runs_there = |key: &Key| {
                self.records
                    .read(key)
                    .is_ok_and(|record| record.run.is_some_and(|run| run.path == location.path))
            };
            let unreadable = Some(error.to_string());
            let key = self
                .records
                .keys()?
                .into_iter()
                .find(runs_there)
                .ok_or(error)?;
            let blank = Task::blank(
                location.id.clone(),
                location.path.clone(),
                location.store.clone(),
            );
            Ok(Task {
                key,
                has_uid: true,
                unreadable,
                ..blank
            })
        })
    }

    /// The task's worker, if it is alive on this machine.
    pub fn live_run(&self, task: &Task) -> Result<Option<Run>, Error> {
        let run = self.records.read(&task.key)?.run;
        Ok(
            run.filter(|run| {
                run.is_confirmed() && self.liveness(&task.key, run) == Liveness::Alive
            }),
        )
    }

    /// What the task's worker has on its screen, or what the last one left there.
    pub fn output(&self, task: &Task) -> Result<Option<String>, Error> {
        let record = self.records.read(&task.key)?;
        if let Some(run) = &record.run
            && let Some((pane, process)) = run.pane().zip(run.process())
            && let Ok(screen) = Tmux::holding(self.env(), pane).capture(process)
            && !screen.is_empty()
        {
            return Ok(Some(tidy(&screen)));
        }
        if let Some(run) = record.run.as_ref().filter(|run| run.thread_id().is_some()) {
            return Ok(Some(self.thread_output(&task.key, run)?));
        }
        let tokens = record
            .run
            .map(|run| run.token)
            .into_iter()
            .chain(record.last.map(|last| last.token));
        Ok(tokens
            .into_iter()
            .find_map(|token| RunDir::new(&self.paths, &task.key, &token).output()))
    }
}

/// Where the run's fiber was when it began.
pub(crate) fn location_of(run: &Run) -> Location {
    Location {
        id: run.fiber_id.clone(),
        path: run.path.clone(),
        store: run.store.as_path().into(),
    }
}
