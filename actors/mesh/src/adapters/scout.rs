//! The actor that keeps the list of this host's agents. It sleeps until one of them changes.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use dispatch::{Control, ProcessId};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use runtime::{Failure, Tasks};
use tokio::sync::watch;
use tokio::time::sleep;

use super::agent::{Agent, Identity};
use super::presence;
use super::survey::Surveyor;

/// A change is usually several writes, and a burst of launches has better use for the time.
const SETTLE: Duration = Duration::from_millis(10);

#[derive(Default, PartialEq)]
pub(super) struct Found {
    pub(super) agents: BTreeMap<Identity, Arc<Agent>>,
    /// How many times a fresh look had been asked for when this one began.
    pub(super) answered: u64,
}

pub(super) async fn scout(
    control: Control,
    found: watch::Sender<Found>,
    mut asked: watch::Receiver<u64>,
    tasks: Tasks<Infallible>,
) -> Result<(), Failure> {
    let mut overviews = control.subscribe();
    overviews.wait_for(|overview| overview.is_ready).await?;
    let paths = control.site().settings().env.paths();
    // Were it missing, its bell would wake at each write to the ledger beside it.
    fiber::fs::create_private_dir(&presence::dir(&paths))?;
    super::note::sweep(&paths);
    let mut surveyor = Surveyor::new(control.bell());
    loop {
        let answered = *asked.borrow_and_update();
        let workers = overviews.borrow_and_update().workers.clone();
        let (caller, known) = (control.clone(), workers.clone());
        let look = move || {
            let round = surveyor.look(&caller.site(), &known);
            (surveyor, round, caller.audit_interval())
        };
        let (round, audit);
        (surveyor, round, audit) = tasks.blocking(look).await;
        let agents = round
            .agents
            .into_iter()
            .map(|(id, agent)| (id, agent.into()));
        let new = Found {
            agents: agents.collect(),
            answered,
        };
        found.send_if_modified(|old| std::mem::replace(old, new) != *old);

        let mut exits = FuturesUnordered::from_iter(round.mortals.iter().map(ProcessId::exit));
        let change = async {
            tokio::select! {
                () = surveyor.bell.rung() => {}
                Some(()) = exits.next() => {}
                () = sleep(audit) => {}
                _ = overviews.wait_for(|overview| overview.workers != workers) => {}
            }
            sleep(SETTLE).await;
        };
        tokio::select! {
            () = change => {}
            question = asked.changed() => question?,
        }
    }
}
