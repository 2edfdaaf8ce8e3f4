//! The handle that everyone else holds, and its branch of the tree.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use config::MeshConfig;
use config::mesh::DeliveryMode;
use dispatch::Control;
use runtime::Supervisor;
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, broadcast, watch};

use crate::hosts::Hosts;
use crate::keeper::Keeper;
use crate::origin::StrangerHook;
use crate::router::{Presence, Router};
use crate::{Address, Agent, Counts, DeliveryState, Event, Files, Ledger, Operation, Result};

/// A listener that falls further behind is told that it lagged, and reads the ledger again.
const EVENT_BACKLOG: usize = 512;

/// One host's messaging. It is cheap to clone, and outlives any restart of its actors.
#[derive(Clone)]
pub struct Mesh(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    host: String,
    control: Control,
    files: Files,
    /// Exists while delivery is paused.
    pause_marker: PathBuf,
    router: Mutex<Router>,
    roster: watch::Sender<Arc<Vec<Agent>>>,
    events: broadcast::Sender<Event>,
    pub(crate) keeper: Keeper,
    pub(crate) hosts: Hosts,
    /// Tells the reaper that there is someone new to watch.
    pub(crate) stirred: Notify,
    pub(crate) stranger_hook: OnceLock<StrangerHook>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[schema(as = MeshSummary)]
pub struct Summary {
    pub host: String,
    #[schema(value_type = String)]
    pub delivery: DeliveryMode,
    pub is_paused: bool,
    pub agents: usize,
    #[serde(flatten)]
    pub counts: Counts,
}

/// The file that exists while delivery is paused.
pub fn pause_marker(paths: &config::Paths) -> PathBuf {
    paths.mesh_dir.join("paused")
}

impl Mesh {
    pub fn new(control: Control) -> Self {
        let settings = control.settings().current();
        let dir = settings.env.paths().mesh_dir;
        let (keeper, pause_marker) = (
            Keeper::new(dir.join("ledger.db")),
            pause_marker(&settings.env.paths()),
        );
        let router = Router {
            has_ledger: keeper.path.exists(),
            is_paused: pause_marker.exists(),
            ..Router::default()
        };
        Self(Arc::new(Shared {
            host: settings.host_id.clone(),
            control,
            files: Files::of(&settings.env.paths()),
            pause_marker,
            router: Mutex::new(router),
            roster: watch::Sender::default(),
            events: broadcast::Sender::new(EVENT_BACKLOG),
            keeper,
            hosts: Hosts::new(),
            stirred: Notify::new(),
            stranger_hook: OnceLock::new(),
        }))
    }

    /// The `mesh` branch. Its trouble never takes the daemon down.
    pub fn branch(&self) -> Supervisor {
        Supervisor::one_for_one("mesh")
            .never_escalate()
            .child(self.keeper())
            .child(self.reaper())
            .child(self.socket())
    }

    pub fn host(&self) -> &str {
        &self.0.host
    }

    /// The address of an agent on this host.
    pub fn address(&self, name: &str) -> String {
        Address::agent(name, self.host()).to_string()
    }

    pub fn control(&self) -> &Control {
        &self.0.control
    }

    pub fn config(&self) -> Arc<MeshConfig> {
        self.control().settings().current().mesh.clone()
    }

    pub fn files(&self) -> &Files {
        &self.0.files
    }

    pub fn events(&self) -> broadcast::Receiver<Event> {
        self.0.events.subscribe()
    }

    /// The running agents, by name.
    pub fn agents(&self) -> Arc<Vec<Agent>> {
        self.0.roster.borrow().clone()
    }

    pub fn watch_agents(&self) -> watch::Receiver<Arc<Vec<Agent>>> {
        self.0.roster.subscribe()
    }

    pub fn is_paused(&self) -> bool {
        self.router().is_paused
    }

    /// While paused, messages are accepted and none is handed over. It survives a restart.
    pub fn set_paused(&self, is_paused: bool) -> Result<()> {
        let marker = &self.0.pause_marker;
        self.change(|router| {
            if router.is_paused == is_paused {
                return Ok(());
            }
            if is_paused {
                std::fs::create_dir_all(marker.parent().unwrap_or(marker))?;
                std::fs::write(marker, "")?;
            } else if marker.exists() {
                std::fs::remove_file(marker)?;
            }
            router.is_paused = is_paused;
            router.present.values().for_each(Presence::wake);
            self.tell(Event::Paused { is_paused });
            Ok(())
        })
    }

    pub async fn summary(&self) -> Result<Summary> {
        Ok(Summary {
            counts: self.read(Ledger::counts).await?,
            host: self.host().to_owned(),
            delivery: self.config().delivery,
            is_paused: self.is_paused(),
            agents: self.agents().len(),
        })
    }

    pub(crate) fn router(&self) -> MutexGuard<'_, Router> {
        self.0.router.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn has_ledger(&self) -> bool {
        self.router().has_ledger
    }

    pub(crate) fn tell(&self, event: Event) {
        self.0.events.send(event).ok();
    }

    /// Edits the router, and publishes what is new in the roster.
    pub(crate) fn change<T>(&self, edit: impl FnOnce(&mut Router) -> T) -> T {
        let (mode, mut router) = (self.config().delivery, self.router());
        let result = edit(&mut router);
        let (before, after) = (self.agents(), router.roster(self.host(), mode));
        if *before == after {
            return result;
        }
        let places = |agents: &[Agent]| {
            agents
                .iter()
                .map(|agent| (agent.name.clone(), agent.process.clone(), agent.via))
                .collect::<Vec<_>>()
        };
        if places(&before) != places(&after) {
            router.present.values().for_each(Presence::wake);
            self.0.stirred.notify_one();
        }
        let after = Arc::new(after);
        self.0.roster.send_replace(after.clone());
        for gone in before
            .iter()
            .filter(|agent| !router.present.contains_key(&agent.name))
        {
            self.tell(Event::AgentLeft {
                address: gone.address.clone(),
            });
        }
        for agent in after.iter() {
            match before.binary_search_by_key(&&agent.name, |old| &old.name) {
                Ok(at) if before[at] == *agent => {}
                Ok(_) => self.tell(Event::AgentChanged {
                    agent: Box::new(agent.clone()),
                }),
                Err(_) => self.tell(Event::AgentJoined {
                    agent: Box::new(agent.clone()),
                }),
            }
        }
        result
    }

    /// Acts on what the ledger has committed, and passes it on.
    pub(crate) fn announce(&self, events: Vec<Event>) {
        for event in events {
            match &event {
                Event::Delivery {
                    recipient,
                    state: DeliveryState::Queued,
                    ..
                } => {
                    self.router().wake(recipient);
                    if recipient.starts_with("fiber:") {
                        self.0.hosts.has_fiber_mail.notify_one();
                    }
                }
                Event::Decided { decision }
                    if matches!(decision.proposal.operation, Operation::Claim { .. }) =>
                {
                    self.0.stirred.notify_one()
                }
                _ => {}
            }
            self.tell(event);
        }
    }
}
