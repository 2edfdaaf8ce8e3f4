//! Who is here, and which adapter takes whose mail. It is all in memory, and adapters rebuild it.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use config::MeshConfig;
use config::mesh::DeliveryMode;
use dispatch::{LiveWorker, Overview, ProcessId, unless_silent};
use jiff::Timestamp;
use lifecycle::Key;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use crate::words::words;
use crate::{Address, Caller, Identity, NamedBy};

/// The harnesses that have a channel of their own, which `require` insists on.
const NATIVE_HARNESSES: [&str; 5] = ["claude", "codex", "omp", "opencode", "pi"];

words! {
    /// How an adapter reaches its agent. A session may have one adapter of each kind.
    Via {
        Native = "native",
        Terminal = "terminal",
    }
}

/// What an adapter reports. A field that it leaves out stays as it was.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[schema(as = AgentStatus)]
pub struct Status {
    pub state: Option<String>,
    pub model: Option<String>,
    /// The part of the context window that is in use, from 0 to 1.
    pub context_usage: Option<f64>,
    pub title: Option<String>,
}

impl Status {
    pub(crate) fn is_working(&self) -> bool {
        matches!(self.state.as_deref(), Some("working" | "busy"))
    }

    pub(crate) fn update(&mut self, new: Status) {
        let line = |text: String| text.chars().filter(|c| !c.is_control()).take(200).collect();
        self.state = new.state.map(line).or(self.state.take());
        self.model = new.model.map(line).or(self.model.take());
        self.title = new.title.map(line).or(self.title.take());
        let usage = new.context_usage.filter(|usage| usage.is_finite());
        self.context_usage = usage
            .map(|usage| usage.clamp(0.0, 1.0))
            .or(self.context_usage);
    }
}

/// A running agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[schema(as = MeshAgent)]
pub struct Agent {
    pub name: String,
    pub host: String,
    pub address: String,
    pub named_by: NamedBy,
    pub harness: String,
    pub session_id: String,
    #[schema(value_type = Object)]
    pub process: ProcessId,
    #[schema(value_type = String)]
    pub cwd: PathBuf,
    pub project: String,
    /// The id and the key of the fiber that it works on.
    pub fiber: Option<String>,
    #[schema(value_type = Option<String>)]
    pub fiber_key: Option<Key>,
    /// How messages reach it now, if they do.
    pub via: Option<Via>,
    pub status: Status,
    #[schema(value_type = String)]
    pub updated_at: Timestamp,
}

/// One registration.
pub(crate) struct Adapter {
    pub(crate) serial: u64,
    pub(crate) wake: Arc<Notify>,
}

pub(crate) struct Presence {
    pub(crate) identity: Identity,
    /// The serial of its first adapter, which tells who came first.
    pub(crate) arrival: u64,
    pub(crate) adapters: BTreeMap<Via, Adapter>,
    pub(crate) lineage: Vec<ProcessId>,
    pub(crate) cwd: PathBuf,
    /// The store around its directory.
    pub(crate) store: Option<PathBuf>,
    pub(crate) stated_fiber: Option<Key>,
    pub(crate) stated_project: Option<String>,
    pub(crate) worker: Option<Arc<LiveWorker>>,
    pub(crate) status: Status,
    pub(crate) updated_at: Timestamp,
}

impl Presence {
    /// Finds the run that it is the worker of. It never becomes the worker of a later run by a
    /// fiber that it once stated.
    pub(crate) fn follow(&mut self, overview: &Overview, config: &MeshConfig) {
        let session = &mut self.identity.session;
        let is_own = |worker: &&Arc<LiveWorker>| {
            let run = &worker.run;
            run.session_uuid.as_ref() == Some(&session.id)
                || session.run.as_ref() == Some(&run.token)
                || session.run.is_none() && self.stated_fiber.as_ref() == Some(&worker.key)
                || !session.is_thread
                    && run
                        .process()
                        .is_some_and(|pane| self.lineage.contains(&pane.into()))
        };
        self.worker = overview.workers.values().find(is_own).cloned();
        if let Some(run) = self.worker.as_ref().map(|worker| &worker.run)
            && session.run.as_ref() != Some(&run.token)
        {
            session.run = Some(run.token.clone());
            let real = unless_silent(&run.store, |store| store.canonicalize().ok());
            self.store = Some(real.flatten().unwrap_or_else(|| run.store.clone()));
        }
        session.project = self
            .stated_project
            .clone()
            .unwrap_or_else(|| config.projects.name_of(self.store.as_deref()));
    }

    pub(crate) fn via(&self, mode: DeliveryMode) -> Option<Via> {
        let has_own = NATIVE_HARNESSES.contains(&self.identity.session.harness.as_str());
        let choices: &[Via] = match mode {
            DeliveryMode::Shadow if has_own => &[Via::Terminal],
            DeliveryMode::Require if has_own => &[Via::Native],
            _ => &[Via::Native, Via::Terminal],
        };
        choices
            .iter()
            .copied()
            .find(|via| self.adapters.contains_key(via))
    }

    pub(crate) fn wake(&self) {
        self.adapters
            .values()
            .for_each(|adapter| adapter.wake.notify_one());
    }

    fn shown(&self, host: &str, mode: DeliveryMode) -> Agent {
        let Identity {
            name,
            named_by,
            session,
            ..
        } = self.identity.clone();
        Agent {
            address: Address::agent(&name, host).to_string(),
            host: host.to_owned(),
            name,
            named_by,
            harness: session.harness,
            session_id: session.id,
            process: session.process,
            cwd: self.cwd.clone(),
            project: session.project,
            fiber: self
                .worker
                .as_ref()
                .map(|worker| worker.run.fiber_id.clone()),
            fiber_key: self.worker.as_ref().map(|worker| worker.key.clone()),
            via: self.via(mode),
            status: self.status.clone(),
            updated_at: self.updated_at,
        }
    }
}

#[derive(Default)]
pub(crate) struct Router {
    /// By name.
    pub(crate) present: BTreeMap<String, Presence>,
    pub(crate) has_ledger: bool,
    /// The latest to join while there is no ledger, so that they can be written to after they end.
    pub(crate) unrecorded: VecDeque<Identity>,
    pub(crate) is_paused: bool,
    pub(crate) last_serial: u64,
}

impl Router {
    pub(crate) fn with_adapter(&mut self, serial: u64) -> Option<&mut Presence> {
        let has_it = |presence: &&mut Presence| {
            presence
                .adapters
                .values()
                .any(|adapter| adapter.serial == serial)
        };
        self.present.values_mut().find(has_it)
    }

    pub(crate) fn roster(&self, host: &str, mode: DeliveryMode) -> Vec<Agent> {
        self.present
            .values()
            .map(|presence| presence.shown(host, mode))
            .collect()
    }

    /// A fiber's mail goes to its worker, and not to an agent that the worker started. Once the
    /// run is ending, it waits for the next.
    fn fibers_of(&self, presence: &Presence) -> Vec<String> {
        let Some(worker) = &presence.worker else {
            return Vec::new();
        };
        let peers = self.present.values().filter(|other| {
            other
                .worker
                .as_ref()
                .is_some_and(|own| own.key == worker.key)
        });
        // A worker that can only be typed into may be a script around the real agent.
        let rank = |peer: &Presence| {
            let is_typed_into = !peer.adapters.contains_key(&Via::Native);
            (is_typed_into, peer.lineage.len(), peer.arrival)
        };
        let first = peers.map(rank).min();
        if worker.run.is_stopping || worker.run.closing.is_some() || first != Some(rank(presence)) {
            return Vec::new();
        }
        // Mail may have come before the fiber had a uid.
        let mut keys = vec![
            worker.key.to_string(),
            Key::of_path(&worker.run.path).to_string(),
        ];
        keys.dedup();
        keys
    }

    pub(crate) fn caller(&self, identity: &Identity, host: &str, config: &MeshConfig) -> Caller {
        let (name, project) = (identity.name.clone(), identity.session.project.clone());
        Caller {
            is_admitted: config
                .projects
                .admits(&project, &Address::agent(&name, host).to_string()),
            fibers: self
                .present
                .get(&name)
                .map(|presence| self.fibers_of(presence))
                .unwrap_or_default(),
            name,
            project,
        }
    }

    /// Wakes the adapters that may have mail in this mailbox.
    pub(crate) fn wake(&self, mailbox: &str) {
        match mailbox
            .split('@')
            .next()
            .and_then(|name| self.present.get(name))
        {
            Some(presence) => presence.wake(),
            None if mailbox.starts_with("fiber:") => {
                self.present
                    .values()
                    .filter(|presence| presence.worker.is_some())
                    .for_each(Presence::wake);
            }
            None => {}
        }
    }
}

/// The real directory of the store that holds `dir`.
pub(crate) fn store_around(dir: &Path) -> Option<PathBuf> {
    unless_silent(dir, |dir| {
        let dir = dir.canonicalize().ok()?;
        dir.ancestors()
            .find(|dir| dir.join(".felt").is_dir())
            .map(Path::to_owned)
    })?
}
