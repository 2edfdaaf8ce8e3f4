//! The daemon's part in a mesh of several hosts: it seals what the ledger yields, moves it by a
//! link or a carrier, and hands the ledger what arrives. None of it runs on a lone host.

mod admin;
mod dropped;
mod enrolment;
mod exchange;
mod following;
mod greeting;
mod link;
mod packing;
mod presence;
mod status;
mod switchboard;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use fleet::Fleet;
use runtime::{Child, Supervisor};
use tokio::sync::{Notify, mpsc, watch};

pub use self::admin::{Departure, Revocation};
pub use self::enrolment::{Application, Invitation, Invite, Joined, Welcome};
pub use self::link::LINK_MESSAGE_LIMIT;
pub use self::status::{HostStatus, HostsStatus};
use self::switchboard::Switchboard;
pub use self::switchboard::{HOP_LIMIT, Reach};
use crate::carriers::{Arrival, Carriers, patient};
use crate::keys::HostKey;
use crate::{
    Address, Agent, Batch, Code, Decision, Event, Ledger, Member, Membership, Mesh, Proposal,
    Result, Ways,
};

/// How long a caller waits for the home before it is told "undecided".
const DECISION_WAIT: Duration = Duration::from_secs(8);

/// A queue that outlives the restarts of its reader.
type Queue<R> = Arc<tokio::sync::Mutex<R>>;

pub(crate) struct Hosts {
    key: OnceLock<HostKey>,
    membership: watch::Sender<Option<Arc<Membership>>>,
    elsewhere: watch::Sender<Arc<Vec<Agent>>>,
    /// Changes when a proposal or an amendment may have been settled.
    settled: watch::Sender<()>,
    switchboard: watch::Sender<Switchboard>,
    ways: watch::Sender<Ways>,
    /// Cuts short the pause between attempts to link.
    redial: Notify,
    carriers: Carriers,
    arrivals: Queue<mpsc::Receiver<Arrival>>,
    for_carriers: mpsc::UnboundedSender<Batch>,
    departures: Queue<mpsc::UnboundedReceiver<Batch>>,
    troubles: Mutex<Troubles>,
    has_dropped: Notify,
    pub(crate) has_fiber_mail: Notify,
}

#[derive(Default)]
struct Troubles {
    /// Parcels by reason, which the ledger has yet to be told of.
    dropped: BTreeMap<String, u64>,
    /// Why each host's link last failed.
    links: BTreeMap<String, String>,
}

impl Hosts {
    pub(crate) fn new() -> Self {
        let (carriers, arrivals) = Carriers::new();
        let (for_carriers, departures) = mpsc::unbounded_channel();
        Self {
            key: OnceLock::new(),
            membership: watch::Sender::default(),
            elsewhere: watch::Sender::default(),
            settled: watch::Sender::default(),
            switchboard: watch::Sender::default(),
            ways: watch::Sender::default(),
            redial: Notify::new(),
            carriers,
            arrivals: Arc::new(arrivals.into()),
            for_carriers,
            departures: Arc::new(departures.into()),
            troubles: Mutex::default(),
            has_dropped: Notify::new(),
            has_fiber_mail: Notify::new(),
        }
    }

    fn troubles(&self) -> MutexGuard<'_, Troubles> {
        self.troubles.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Mesh {
    /// The `hosts` branch, which is empty until this host is in a mesh.
    pub fn hosts_branch(&self, fleet: &Fleet) -> Supervisor {
        let (mesh, fleet) = (self.clone(), fleet.clone());
        let admission =
            |it: &Option<Arc<Membership>>| it.iter().map(|it| it.own.admission).collect();
        let memberships = self.hosts().membership.subscribe();
        Supervisor::dynamic_from("hosts", memberships, admission, move |_| {
            let (wanted, settings) = watch::channel(BTreeSet::new());
            let env = &mesh.control().settings().current().env;
            Supervisor::one_for_one("member")
                .never_escalate()
                .child(mesh.task("ways", move |mesh| mesh.keep_ways(wanted.clone())))
                .child(mesh.task("presence", Mesh::keep_presence))
                .child(mesh.task("exchange", Mesh::exchange))
                .child(mesh.task("following", Mesh::follow_fibers))
                .child(mesh.task("dropped", Mesh::store_dropped))
                .child(mesh.links(&fleet))
                .child(mesh.hosts().carriers.supervisor(env, settings))
                .into()
        })
        .never_escalate()
    }

    fn links(&self, fleet: &Fleet) -> Supervisor {
        let (mesh, fleet) = (self.clone(), fleet.clone());
        let peers = |it: &Option<Arc<Membership>>| {
            let peers = it.iter().flat_map(|it| it.peers());
            let key = |it: &Member| (it.name.clone(), it.admission, it.url.clone());
            peers.map(key).collect()
        };
        let memberships = self.hosts().membership.subscribe();
        let link = move |(name, ..): &(String, _, _)| {
            let (host, fleet) = (name.clone(), fleet.clone());
            mesh.task(name, move |mesh| {
                mesh.keep_link(host.clone(), fleet.clone())
            })
        };
        patient(Supervisor::dynamic_from("links", memberships, peers, link))
    }

    fn task<F>(&self, name: &str, run: impl Fn(Mesh) -> F + Send + Sync + 'static) -> Child
    where
        F: Future<Output = Result<(), runtime::Failure>> + Send + 'static,
    {
        let mesh = self.clone();
        Child::task(name, move |_| run(mesh.clone()))
    }

    fn hosts(&self) -> &Hosts {
        &self.0.hosts
    }

    /// The roster, and how this host stands in it. Nothing, on a lone host.
    pub fn membership(&self) -> Option<Arc<Membership>> {
        self.hosts().membership.borrow().clone()
    }

    /// Whether an address is on this host, or on another of its mesh.
    pub fn reaches(&self, address: &Address) -> bool {
        let is_peer = |host| self.membership().is_some_and(|it| it.peer(host).is_some());
        address.is_on(self.host()) || address.host().is_some_and(is_peer)
    }

    /// It is made on first use.
    fn host_key(&self) -> Result<&HostKey> {
        if let Some(key) = self.hosts().key.get() {
            return Ok(key);
        }
        let paths = self.control().settings().current().env.paths();
        let key = HostKey::load_or_create(&paths);
        let key = key.map_err(|error| Code::Storage.because(error.to_string()))?;
        Ok(self.hosts().key.get_or_init(|| key))
    }

    /// Equips a ledger that has just been opened.
    pub(crate) fn attach_hosts(&self, ledger: &mut Ledger) -> Result<()> {
        ledger.use_files(self.files().clone());
        if ledger.membership().is_some() {
            match self.host_key() {
                Ok(key) => ledger.use_key(key.clone()),
                Err(error) => tracing::error!("{error}"),
            }
            (self.hosts().elsewhere).send_replace(ledger.agents_elsewhere()?.into());
            self.hosts().membership.send_replace(ledger.membership());
        }
        Ok(())
    }

    /// Acts on what the ledger has committed for other hosts.
    pub(crate) fn announce_hosts(&self, ledger: &mut Ledger) {
        let (hosts, news, membership) = (self.hosts(), ledger.take_news(), ledger.membership());
        news.batches.into_iter().for_each(|it| self.dispatch(it));
        let address = |it: &Option<Arc<Membership>>| it.as_ref().map(Arc::as_ptr);
        let is_new = hosts
            .membership
            .send_if_modified(|old| address(&std::mem::replace(old, membership)) != address(old));
        if is_new || news.has_settled {
            hosts.settled.send_replace(());
        }
        if news.has_presence
            && let Ok(agents) = ledger.agents_elsewhere()
        {
            hosts.elsewhere.send_replace(agents.into());
        }
        if is_new || news.has_presence {
            self.tell(Event::HostsChanged);
        }
    }

    /// Looks at the ledger whenever something is settled, until `look` finds it or the time is up.
    async fn settled<T: Send + 'static>(
        &self,
        patience: Duration,
        look: impl Fn(&Ledger) -> Result<Option<T>> + Clone + Send + 'static,
    ) -> Result<Option<T>> {
        let deadline = tokio::time::Instant::now() + patience;
        let mut settled = self.hosts().settled.subscribe();
        loop {
            let found = self.read(look.clone()).await?;
            if found.is_some()
                || (tokio::time::timeout_at(deadline, settled.changed()).await).is_err()
            {
                return Ok(found);
            }
        }
    }

    /// Has the home decide, and waits for that while there is a way to it.
    pub(crate) async fn put_to_home(&self, proposal: Proposal) -> Result<Decision> {
        let id = proposal.id.clone();
        let submitted = self.write(|ledger, now| {
            let id = proposal.id.clone();
            let decision = ledger.submit(proposal, now)?;
            ledger.set_awaited(&id, decision.is_none());
            Ok(decision)
        });
        if let Some(decision) = submitted.await? {
            return Ok(decision);
        }
        // A task of its own, so that the agent gets its notice even if the caller hangs up.
        let mesh = self.clone();
        let verdict = tokio::spawn(async move {
            let home = mesh.membership().map(|it| it.roster.home_name().to_owned());
            let (home, sought) = (home.unwrap_or_default(), id.clone());
            let patience = DECISION_WAIT * mesh.has_way_to(&home).into();
            if let Some(decision) = mesh
                .settled(patience, move |it| it.verdict(&sought))
                .await?
            {
                return Ok(decision);
            }
            let last = mesh.write(move |ledger, _| {
                ledger.set_awaited(&id, false);
                ledger.verdict(&id)
            });
            last.await?.ok_or_else(|| {
                Code::Undecided.because(format!(
                    "the mesh's home, {home}, has not answered. The request waits for it, and a message will tell you of a refusal or of a granted claim"
                ))
            })
        });
        let stopping = |_| Code::Unavailable.because("the daemon is stopping");
        verdict.await.map_err(stopping)?
    }

    fn has_way_to(&self, host: &str) -> bool {
        let ways = self.hosts().ways.borrow();
        ways.get(host).is_some_and(|rungs| !rungs.is_empty())
    }
}
