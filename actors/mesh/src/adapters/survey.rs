//! One look at who is on this host: workers, unassigned sessions, those that have announced
//! themselves, and those in herdr's panes.

use std::collections::{BTreeMap, HashMap};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dispatch::{Bell, LiveWorker, ProcessId, Site};
use harness::Harness;
use harness::inbox::{self, Listing, Usage};
use jiff::Timestamp;
use lifecycle::{Activity, Key, Liveness, Phase};

use super::agent::{Agent, Identity, Started};
use super::herdr::{Herdr, Listed};
use super::presence::{self, Presence, Role, Tools};

type Workers = BTreeMap<Key, Arc<LiveWorker>>;

pub(super) struct Surveyor {
    pub(super) bell: Bell,
    /// Each herdr server's agents, as of its plugin's last call.
    herdr_lists: HashMap<PathBuf, (Timestamp, Vec<Listed>)>,
    /// The App Servers, by their sockets.
    servers: HashMap<PathBuf, ProcessId>,
}

#[derive(Default)]
pub(super) struct Round {
    pub(super) agents: BTreeMap<Identity, Agent>,
    sources: Vec<PathBuf>,
    /// The processes whose exit would change the answer, and that no watcher looks after.
    pub(super) mortals: Vec<ProcessId>,
    servers: HashMap<PathBuf, ProcessId>,
}

impl Surveyor {
    pub(super) fn new(bell: Bell) -> Self {
        Self {
            bell,
            herdr_lists: HashMap::new(),
            servers: HashMap::new(),
        }
    }

    pub(super) fn look(&mut self, site: &Site, workers: &Workers) -> Round {
        loop {
            let round = self.survey(site, workers);
            if !self.bell.aim(&round.sources) {
                return round;
            }
        }
    }

    fn survey(&mut self, site: &Site, workers: &Workers) -> Round {
        let mut round = Round {
            servers: self.servers.clone(),
            ..Round::default()
        };
        let present = round.read_presences(site);
        let has_tools = |token: &String| {
            let serves =
                |role: &Role| matches!(role, Role::Tools(it) if it.run.as_ref() == Some(token));
            present.iter().any(|(_, presence)| serves(&presence.role))
        };
        let unassigned = site.unassigned();
        round.sources.extend(unassigned.sources);
        for session in &unassigned.sessions {
            // Codex keeps a thread's MCP servers running for as long as the thread is loaded.
            if session.run.pane().is_some() || has_tools(&session.run.token) {
                round
                    .mortals
                    .extend(session.run.process().map(ProcessId::from));
                round.add_started(site, session, false);
            }
        }
        for worker in workers
            .values()
            .filter(|worker| worker.run.node.name == site.node().name)
        {
            round.add_started(site, worker, true);
        }

        // By herdr's pane: the agent that is known to be in it, or else its process.
        let (mut seated, mut processes) = (HashMap::new(), HashMap::new());
        for (file, presence) in &present {
            let agent = match &presence.role {
                Role::Extension(report) => Some(Agent {
                    activity: activity(report.phase),
                    usage: Usage {
                        model: report.model.clone(),
                        context: report.context,
                    },
                    transcript: report.transcript.clone(),
                    slot: presence::socket_for(file).ok(),
                    ..Agent::new(
                        &report.harness,
                        &report.session,
                        presence.process.clone(),
                        report.cwd.clone(),
                    )
                }),
                Role::Tools(tools) => {
                    processes.insert(presence.herdr_pane.as_ref(), &tools.agent);
                    round.owner_of(site, tools)
                }
                Role::Herdr { .. } => None,
            };
            let agent = agent.map(|agent| round.add_announced(agent));
            if agent.as_ref().is_none_or(|agent| agent.started.is_none()) {
                seated.extend(presence.herdr_pane.as_ref().zip(agent.map(Agent::identity)));
                round.mortals.push(presence.process.clone());
            }
        }

        let mut earlier = std::mem::take(&mut self.herdr_lists);
        for (_, presence) in &present {
            let Role::Herdr { socket, at } = &presence.role else {
                continue;
            };
            let herdr = Herdr::new(socket.clone());
            let list = match earlier.remove(socket) {
                Some((then, list)) if then == *at => list,
                stale => herdr.agents().unwrap_or_else(|error| {
                    tracing::warn!("cannot list herdr's agents: {error}");
                    stale.map(|(_, list)| list).unwrap_or_default()
                }),
            };
            for listed in &list {
                let agent = match processes.get(&Some(&listed.pane_id)) {
                    Some(&own) => listed.agent(own.clone(), false),
                    None => listed.agent(presence.process.clone(), true),
                };
                let identity = (seated.get(&listed.pane_id).cloned()).unwrap_or(agent.identity());
                let agent = round.agents.entry(identity).or_insert(agent);
                agent.herdr_pane = Some((herdr.clone(), listed.pane_id.clone()));
            }
            self.herdr_lists.insert(socket.clone(), (*at, list));
        }
        self.servers.clone_from(&round.servers);
        round
    }
}

impl Round {
    /// The files of living processes. Those of the dead are removed.
    fn read_presences(&mut self, site: &Site) -> Vec<(PathBuf, Presence)> {
        let dir = presence::dir(&site.settings().env.paths());
        let files = std::fs::read_dir(&dir).into_iter().flatten().flatten();
        let mut files: Vec<_> = files.map(|entry| entry.path()).collect();
        files.retain(|file| file.extension().is_some_and(|it| it == "json"));
        files.sort();
        self.sources.push(dir);
        let read = |file: PathBuf| {
            let presence = presence::FORMAT.read::<Presence>(&file);
            let presence = presence
                .inspect_err(|newer| tracing::warn!("{newer}"))
                .ok()??;
            if presence.node == *site.node() && !presence.process.is_dead() {
                return Some((file, presence));
            }
            if presence.node.name == site.node().name {
                presence::socket_for(&file)
                    .and_then(std::fs::remove_file)
                    .ok();
                std::fs::remove_file(file).ok();
            }
            None
        };
        files.into_iter().filter_map(read).collect()
    }

    fn add_started(&mut self, site: &Site, live: &LiveWorker, is_worker: bool) {
        let LiveWorker { key, run, .. } = live;
        let (harness, heard) = (Harness::from_name(&run.harness), site.heard(key, run));
        let is_sessionless = harness == Harness::Program;
        let session = match heard.sessions.last().or(run.session_uuid.as_ref()) {
            _ if is_sessionless => run.token.clone(),
            Some(session) => session.clone(),
            None => return,
        };
        // A session that was learnt from its history, and not from a hook, has had its prompt.
        let is_prompted = heard.is_prompted
            || matches!(live.activity.phase, Phase::Working | Phase::Waiting)
            || matches!(harness, Harness::Program | Harness::Codex)
            || harness.learns_session_id() && heard.sessions.is_empty() && !run.is_resumed
            || site.is_promptless(key, run);
        let listing = heard
            .pid
            .filter(|_| harness == Harness::Claude)
            .and_then(|pid| {
                let paths = site.settings().env.paths();
                Listing::read(&Listing::file(&paths, heard.transcript.as_deref(), pid))
            });
        let process = match (run.process(), run.thread()) {
            (Some(pane), _) => Some(pane.into()),
            (None, thread) => thread.and_then(|thread| self.server_at(&thread.socket)),
        };
        let Some(process) = process else {
            return;
        };
        let kind = match harness {
            Harness::Program => &run.harness,
            known => known.cli(),
        };
        let agent = Agent {
            shares_process: run.thread().is_some(),
            started: Some(Started {
                key: key.clone(),
                run: run.clone(),
                is_worker,
            }),
            activity: live.activity.clone(),
            transcript: heard.transcript,
            slot: listing.and_then(|listing| listing.socket),
            is_closed: !is_prompted || run.is_stopping || live.liveness != Liveness::Alive,
            is_sessionless,
            ..Agent::new(kind, &session, process, run.cwd.clone())
        };
        self.agents.insert(agent.identity(), agent);
    }

    /// The process of the App Server that listens at `socket`.
    fn server_at(&mut self, socket: &Path) -> Option<ProcessId> {
        if let Some(known) = self.servers.get(socket).filter(|known| !known.is_dead()) {
            return Some(known.clone());
        }
        let stream = socket.canonicalize().and_then(UnixStream::connect).ok()?;
        stream.set_nonblocking(true).ok()?;
        let peer = tokio::net::UnixStream::from_std(stream)
            .ok()?
            .peer_cred()
            .ok()?;
        let server = ProcessId::of(peer.pid()?)?;
        self.servers.insert(socket.to_owned(), server.clone());
        Some(server)
    }

    /// The Claude Code or the Codex thread that a `shuttle mcp` serves.
    fn owner_of(&mut self, site: &Site, tools: &Tools) -> Option<Agent> {
        let blank = |harness: Harness, session: &str| {
            Agent::new(
                harness.cli(),
                session,
                tools.agent.clone(),
                tools.cwd.clone(),
            )
        };
        if let Some(thread) = &tools.thread {
            let mut agent = blank(Harness::Codex, thread);
            agent.shares_process = true;
            if !self.agents.contains_key(&agent.identity()) {
                let file = Harness::Codex.transcript(&site.settings().env.paths(), thread)?;
                agent.activity = inbox::codex_activity(&file);
                agent.transcript = Some(file.clone());
                self.sources.push(file);
            }
            return Some(agent);
        }
        let file = tools.listing.as_ref()?;
        self.sources.push(file.clone());
        let listing = Listing::read(file).filter(|it| harness::is_session_id(&it.session))?;
        Some(Agent {
            activity: listing.activity,
            slot: listing.socket,
            ..blank(Harness::Claude, &listing.session)
        })
    }

    /// What an agent that shuttle started says of itself only adds to what its run shows.
    fn add_announced(&mut self, new: Agent) -> &Agent {
        let agent = self.agents.entry(new.identity()).or_insert(new.clone());
        // A call is taken to be from the nearest process that has agents, so threads must share one.
        if new.shares_process {
            (agent.process, agent.shares_process) = (new.process, true);
        }
        agent.usage = new.usage;
        agent.slot = agent.slot.take().or(new.slot);
        agent.transcript = agent.transcript.take().or(new.transcript);
        agent
    }
}

pub(super) fn activity(phase: Phase) -> Activity {
    Activity {
        phase,
        ..Activity::default()
    }
}
