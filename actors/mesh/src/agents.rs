//! How an agent joins, and gets its name.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use config::mesh::Projects;
use dispatch::ProcessId;
use jiff::Timestamp;
use lifecycle::Key;

use crate::address::{check_name, harness_name, is_host};
use crate::origin::PARENT_LIMIT;
use crate::router::{Adapter, Presence, Router, store_around};
use crate::{Caller, Code, Identity, Inbox, Ledger, Mesh, NamedBy, Result, Session, Status, Via};

const ID_LIMIT: usize = 512;
const UNRECORDED_LIMIT: usize = 1000;

#[derive(Clone, Debug)]
pub struct Registration {
    pub harness: String,
    pub session_id: String,
    /// The harness's process: the one whose descendants call tools as this agent.
    pub process: ProcessId,
    /// The process is an App Server, and the session's id is that of one of its threads.
    pub is_thread: bool,
    pub via: Via,
    pub cwd: PathBuf,
    pub status: Status,
    /// A name that it would like, if it has not chosen one and this one is free.
    pub name: Option<String>,
    /// The token that it had under an earlier session id.
    pub token: Option<String>,
    /// Without these, they are found from the running workers and from the directory.
    pub fiber: Option<Key>,
    pub project: Option<String>,
}

impl Registration {
    pub fn new(
        harness: &str,
        session_id: &str,
        process: ProcessId,
        cwd: impl Into<PathBuf>,
    ) -> Self {
        Self {
            harness: harness_name(harness).to_owned(),
            session_id: session_id.to_owned(),
            process,
            is_thread: false,
            via: Via::Native,
            cwd: cwd.into(),
            status: Status::default(),
            name: None,
            token: None,
            fiber: None,
            project: None,
        }
    }

    fn check(&self) -> Result<()> {
        let is_id =
            |id: &String| (1..=ID_LIMIT).contains(&id.len()) && !id.contains(char::is_control);
        if !is_host(&self.harness) || !is_id(&self.session_id) || !self.token.iter().all(is_id) {
            return Err(Code::InvalidRequest.because(format!("a harness is one word, and a session's id or token is one line of 1 to {ID_LIMIT} bytes")));
        }
        if let Some(project) = self
            .project
            .as_ref()
            .filter(|name| !Projects::is_name(name))
        {
            return Err(
                Code::InvalidRequest.because(format!("{project:?} is not a project's name"))
            );
        }
        self.name.as_deref().map_or(Ok(()), check_name)
    }
}

impl Router {
    fn bears(&self, token: &str) -> bool {
        self.present
            .values()
            .any(|presence| presence.identity.token == token)
    }

    /// Seats an agent. An earlier adapter of the same kind, or of an earlier session, is closed.
    fn seat(&mut self, mut new: Presence) -> Identity {
        let identity = new.identity.clone();
        let is_same = |old: &Presence| {
            (&old.identity.session.harness, &old.identity.session.id)
                == (&identity.session.harness, &identity.session.id)
        };
        let displaced: Vec<_> = self
            .present
            .extract_if(.., |name, old| *name == identity.name || is_same(old))
            .collect();
        for (_, mut old) in displaced {
            old.wake();
            if is_same(&old) {
                old.adapters.append(&mut new.adapters);
                old.status.update(new.status);
                (new.adapters, new.status, new.arrival) = (old.adapters, old.status, old.arrival);
            }
        }
        self.present.insert(identity.name.clone(), new);
        identity
    }
}

impl Mesh {
    /// Adds an agent to the roster, until the inbox is dropped or its process ends.
    pub async fn register(&self, registration: Registration) -> Result<Inbox> {
        registration.check()?;
        let Registration { name, token, .. } = registration.clone();
        let serial = {
            let mut router = self.router();
            router.last_serial += 1;
            router.last_serial
        };
        let adapter = Adapter {
            serial,
            wake: Arc::default(),
        };
        // Made first, so that the agent leaves again if this future is dropped.
        let mut inbox = Inbox::new(self.clone(), &adapter);
        let mut presence = self.presence(registration, adapter);

        // While nobody has messaged there is no ledger, and an automatic name needs none.
        let pending = self.change(|router| {
            if router.has_ledger
                || name.is_some()
                || token.as_ref().is_some_and(|token| router.bears(token))
            {
                return Some(presence);
            }
            let session = presence.identity.session.clone();
            let earlier = router
                .present
                .values()
                .map(|other| &other.identity)
                .find(|other| {
                    (&other.session.harness, &other.session.id) == (&session.harness, &session.id)
                });
            presence.identity = match earlier {
                Some(earlier) => Identity {
                    generation: earlier.generation + 1,
                    session,
                    ..earlier.clone()
                },
                None => Identity::new(session, token.as_deref(), |name| {
                    router.present.contains_key(name)
                }),
            };
            router.unrecorded.truncate(UNRECORDED_LIMIT - 1);
            router.unrecorded.push_front(presence.identity.clone());
            inbox.identity = Some(router.seat(presence));
            None
        });
        if let Some(mut presence) = pending {
            let (mesh, session) = (self.clone(), presence.identity.session.clone());
            let enrolled = self.write(move |ledger, now| {
                let identity =
                    ledger.enrol(session, token.as_deref(), |other| mesh.is_live(other))?;
                let Some(name) = name.filter(|_| identity.named_by == NamedBy::Auto) else {
                    return Ok(identity);
                };
                match ledger.rename(&identity.name, &name, |other| mesh.is_live(other), now) {
                    Err(error) if error.code == Code::NameTaken => Ok(identity),
                    renamed => renamed,
                }
            });
            presence.identity = enrolled.await?;
            inbox.identity = Some(self.change(|router| router.seat(presence)));
        }
        Ok(inbox)
    }

    fn presence(&self, registration: Registration, adapter: Adapter) -> Presence {
        let Registration {
            harness,
            session_id,
            process,
            is_thread,
            cwd,
            ..
        } = registration;
        let lineage = ProcessId::lineage(process.pid, PARENT_LIMIT);
        let session = Session {
            harness,
            id: session_id,
            process,
            is_thread,
            project: String::new(),
            run: None,
            has_left: false,
        };
        let mut presence = Presence {
            identity: Identity::new(session, None, |_| false),
            arrival: adapter.serial,
            adapters: BTreeMap::from([(registration.via, adapter)]),
            lineage,
            store: store_around(&cwd),
            cwd,
            stated_fiber: registration.fiber,
            stated_project: registration.project,
            worker: None,
            status: Status::default(),
            updated_at: Timestamp::now(),
        };
        presence.status.update(registration.status);
        presence.follow(&self.control().overview(), &self.config());
        presence
    }

    /// Whether a session runs, though its adapter may be away.
    pub(crate) fn is_live(&self, identity: &Identity) -> bool {
        let (session, overview) = (&identity.session, self.control().overview());
        let is_present = self.router().present.contains_key(&identity.name);
        let has_run_ended = session.run.as_ref().is_some_and(|token| {
            overview.is_ready
                && !overview
                    .workers
                    .values()
                    .any(|worker| worker.run.token == *token)
        });
        let has_ended = session.has_left || has_run_ended && (session.is_thread || !is_present);
        !has_ended && !session.process.is_dead()
    }

    /// Writes down those who joined before there was a ledger.
    pub(crate) fn record_roster(&self, ledger: &mut Ledger) -> Result<()> {
        let joined: Vec<_> = {
            let mut router = self.router();
            router.has_ledger = true;
            let mut ended = std::mem::take(&mut router.unrecorded);
            ended.iter_mut().for_each(|it| it.session.has_left = true);
            let present = router.present.values().map(|it| it.identity.clone());
            present.chain(ended).collect()
        };
        ledger.atomically(|ledger| {
            for identity in &joined {
                let Session { harness, id, .. } = &identity.session;
                if ledger.identity(&identity.name)?.is_none()
                    && ledger.identity_of(harness, id)?.is_none()
                {
                    ledger.record_identity(identity)?;
                }
            }
            Ok(())
        })
    }

    /// Gives the caller a name of its own choosing, and returns its new address.
    pub async fn claim_name(&self, caller: &Caller, name: &str) -> Result<String> {
        if caller.is_operator() {
            return Err(Code::NotAnAgent.because("only an agent can take a name; `shuttle mesh setup` equips those that you start yourself"));
        }
        let (mesh, old, new) = (self.clone(), caller.name.clone(), name.to_owned());
        let renamed = self
            .write(move |ledger, now| ledger.rename(&old, &new, |other| mesh.is_live(other), now));
        // A task of its own, so that the roster follows the ledger even if the caller hangs up.
        let (mesh, old) = (self.clone(), caller.name.clone());
        let follow = tokio::spawn(async move {
            let Identity { name, named_by, .. } = renamed.await?;
            mesh.change(|router| {
                if let Some(mut presence) = router.present.remove(&old) {
                    (presence.identity.name, presence.identity.named_by) = (name.clone(), named_by);
                    router.seat(presence);
                }
            });
            Ok(mesh.address(&name))
        });
        follow
            .await
            .map_err(|_| Code::Unavailable.because("the daemon is stopping"))?
    }
}
