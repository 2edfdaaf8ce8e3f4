//! Bringing back a host that has gone quiet: an actor for each one that ssh can reach.

mod cascade;
mod remedies;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::{Arc, Weak};

use jiff::Timestamp;
use runtime::{Child, Failure, Supervisor, Tasks};
use serde::Serialize;
use stores::LiveSettings;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

pub use self::cascade::{Action, Cascade, Outcome, State};
use self::remedies::Patient;
use crate::{Fleet, Links, Members, Peers};

/// It outlives its actor's restarts, so that a crash does not close the breaker.
type SharedCascade = watch::Sender<Cascade>;

/// Where recovery stands for one host.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Report {
    pub state: State,
    pub attempt: u32,
    pub last_error: Option<String>,
    pub last_action: Option<Action>,
    pub next_retry_at: Option<Timestamp>,
}

/// The cascade of every host that has one.
#[derive(Clone, Default)]
pub struct Recovery(watch::Sender<BTreeMap<String, Weak<SharedCascade>>>);

impl Recovery {
    /// A host that has no cascade never leaves the first state.
    pub fn report(&self, name: &str) -> Report {
        let now = Instant::now().into_std();
        let cascade = self.cascade(name).map(|cascade| cascade.borrow().clone());
        let cascade = cascade.unwrap_or_else(|| Cascade::new(Default::default(), false, now));
        let wait = cascade.next().1.saturating_duration_since(now);
        Report {
            state: cascade.state(),
            next_retry_at: (cascade.state() == State::Unreachable).then(|| Timestamp::now() + wait),
            attempt: cascade.attempt,
            last_error: cascade.last_error,
            last_action: cascade.last_action,
        }
    }

    /// Buys a host one more pass. False if its breaker has not tripped.
    pub fn reset(&self, name: &str) -> bool {
        let reset = |cascade: &mut Cascade| cascade.reset(Instant::now().into_std());
        self.cascade(name)
            .is_some_and(|cascade| cascade.send_if_modified(reset))
    }

    fn cascade(&self, name: &str) -> Option<Arc<SharedCascade>> {
        self.0.borrow().get(name)?.upgrade()
    }
}

/// The `recovery` branch of the tree.
pub fn branch(fleet: &Fleet, links: &Links, settings: &LiveSettings) -> Supervisor {
    let (members, fleet, links) = (fleet.subscribe(), fleet.clone(), links.clone());
    let (settings, for_labels) = (settings.clone(), settings.clone());
    let patients = move |members: &Members| {
        let remotes = &for_labels.current().remotes;
        let patient = |member| Patient::of(member, remotes);
        members.iter().filter_map(patient).collect()
    };
    let child = move |patient: &Patient| {
        let (interval, now) = (patient.polling.interval(), Instant::now().into_std());
        let cascade = Cascade::new(interval, patient.job.is_some(), now);
        let carer = Carer {
            patient: patient.clone(),
            cascade: Arc::new(watch::Sender::new(cascade)),
            fleet: fleet.clone(),
            links: links.clone(),
            settings: settings.clone(),
        };
        fleet.recovery().0.send_modify(|cascades| {
            cascades.retain(|_, cascade| cascade.strong_count() > 0);
            cascades.insert(patient.name.clone(), Arc::downgrade(&carer.cascade));
        });
        Child::task(&patient.name, move |tasks| carer.clone().run(tasks))
    };
    Supervisor::dynamic_from("recovery", members, patients, child).never_escalate()
}

#[derive(Clone)]
struct Carer {
    patient: Patient,
    cascade: Arc<SharedCascade>,
    fleet: Fleet,
    links: Links,
    settings: LiveSettings,
}

impl Carer {
    async fn run(self, tasks: Tasks<Infallible>) -> Result<(), Failure> {
        let (mut changes, mut peers) = (self.cascade.subscribe(), self.links.subscribe());
        let is_linked = |peers: &Arc<Peers>| {
            let link = peers.get(&self.patient.name);
            link.is_some_and(|link| link.health.failures == 0 && !link.health.is_stale())
        };
        let answered = |cascade: &mut Cascade| cascade.answered(Instant::now().into_std());
        loop {
            // While the link hears from the host there is nothing to do, not even a probe.
            if is_linked(&peers.borrow()) {
                self.cascade.send_modify(answered);
                peers.wait_for(|peers| !is_linked(peers)).await?;
                self.cascade.send_modify(answered);
            }
            let (action, due) = changes.borrow_and_update().next();
            let is_due = tokio::select! {
                biased;
                reset = changes.changed() => reset.map(|()| false)?,
                linked = peers.wait_for(is_linked) => linked.map(|_| false)?,
                () = sleep_until(due.into()) => true,
            };
            if is_due {
                self.record(action, self.perform(action, &tasks).await);
            }
        }
    }

    async fn perform(&self, action: Action, tasks: &Tasks<Infallible>) -> Outcome {
        let remedy = match action {
            Action::Probe => return self.patient.probe(self.fleet.dialer()).await,
            Action::Bounce => Patient::bounce,
            Action::Check => Patient::check,
            Action::Restart => Patient::restart,
        };
        let (patient, settings) = (self.patient.clone(), self.settings.current());
        tasks
            .blocking(move || remedy(&patient, &settings.env))
            .await
    }

    fn record(&self, action: Action, outcome: Outcome) {
        let host = &self.patient.name;
        if action != Action::Probe {
            tracing::info!(%host, ?action, ?outcome, "recovering a quiet host");
        }
        self.cascade.send_modify(|cascade| {
            // A reset may have come in between.
            if cascade.next().0 != action {
                return;
            }
            let before = cascade.state();
            cascade.advance(outcome, Instant::now().into_std());
            if before != State::Tripped && cascade.state() == State::Tripped {
                tracing::warn!("gave up on {host}; `shuttle daemon reset {host}` tries once more");
            }
        });
    }
}
