//! A running supervisor.
//!
//! It never waits for a child while it takes messages. An event changes what is wanted, and one pass
//! then takes whatever step is possible. So no child can deadlock it, and a hung start can be stopped.

use std::{
    collections::BTreeSet,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use futures_util::future::join_all;
use ractor::{Actor, ActorRef};
use tokio::time::Instant;

use crate::{
    Backoff, Child, Failure, Restart, State, Strategy, Supervisor, Tasks,
    life::{Exit, Life},
    policy::Intensity,
    snapshot::Node,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ChildId(u64);

impl ChildId {
    pub(crate) fn next() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

pub(crate) enum Event {
    /// A child has started, or a backoff has passed.
    Wake,
    Ended(ChildId, Exit),
    Membership {
        removed: BTreeSet<ChildId>,
        added: Vec<(ChildId, Child)>,
    },
}

pub(crate) struct Supervising {
    pub(crate) life: Arc<Life>,
    pub(crate) tasks: Tasks<Event>,
}

pub(crate) struct Family {
    strategy: Strategy,
    intensity: Option<Intensity>,
    backoff: Backoff,
    slots: Vec<Slot>,
}

struct Slot {
    id: ChildId,
    child: Child,
    node: Arc<Node>,
    life: Option<Arc<Life>>,
    /// When it is due to start, once no `life` is left.
    start_at: Option<Instant>,
    /// The current life must end, and its exit is nobody's failure.
    doomed: bool,
    removed: bool,
    began: Instant,
    /// Restarts since it last ran for a good while.
    streak: u32,
}

impl Slot {
    fn new(id: ChildId, child: Child, parent: &Node) -> Self {
        let now = Instant::now();
        Self {
            id,
            node: Node::new(Some(parent), &child.name, child.strategy),
            child,
            life: None,
            start_at: Some(now),
            doomed: false,
            removed: false,
            began: now,
            streak: 0,
        }
    }

    fn doom(&mut self) {
        self.doomed = self.life.is_some();
    }
}

impl Actor for Supervising {
    type Msg = Event;
    type State = Family;
    type Arguments = Supervisor;

    async fn pre_start(
        &self,
        _: ActorRef<Event>,
        supervisor: Supervisor,
    ) -> Result<Family, Failure> {
        let Supervisor {
            strategy,
            intensity,
            backoff,
            children,
            follower,
            ..
        } = supervisor;
        let mut names = BTreeSet::new();
        if let Some(twin) = children.iter().find(|child| !names.insert(&child.name)) {
            return Err(format!("two children are named {}", twin.name).into());
        }
        let slots = children
            .into_iter()
            .map(|child| Slot::new(ChildId::next(), child, &self.life.node));
        let mut family = Family {
            strategy,
            intensity,
            backoff,
            slots: slots.collect(),
        };
        if let Some(follower) = follower {
            self.tasks.spawn(follower(self.tasks.owner.clone()));
        }
        self.publish(&family);
        self.reconcile(&mut family);
        Ok(family)
    }

    async fn handle(
        &self,
        myself: ActorRef<Event>,
        event: Event,
        family: &mut Family,
    ) -> Result<(), Failure> {
        match event {
            Event::Wake => {}
            Event::Ended(id, exit) => {
                if let Err(reason) = self.child_ended(family, id, exit) {
                    // An error would skip `post_stop`, which stops the children in order.
                    self.life.record(Exit::Abnormal(reason));
                    myself.stop(None);
                    return Ok(());
                }
            }
            Event::Membership { removed, added } => {
                for slot in family
                    .slots
                    .iter_mut()
                    .filter(|slot| removed.contains(&slot.id))
                {
                    slot.doom();
                    slot.removed = true;
                }
                let added = added
                    .into_iter()
                    .map(|(id, child)| Slot::new(id, child, &self.life.node));
                family.slots.extend(added);
                self.publish(family);
            }
        }
        self.reconcile(family);
        Ok(())
    }

    async fn post_stop(&self, _: ActorRef<Event>, family: &mut Family) -> Result<(), Failure> {
        let lives = family
            .slots
            .iter()
            .rev()
            .filter_map(|slot| slot.life.clone());
        let stops: Vec<_> = lives.map(stop_and_wait).collect();
        if family.strategy == Strategy::Dynamic {
            join_all(stops).await;
        } else {
            for stop in stops {
                stop.await;
            }
        }
        Ok(())
    }
}

async fn stop_and_wait(life: Arc<Life>) {
    life.stop();
    life.ended().await;
}

impl Supervising {
    /// Decides what an exit means. An error is the reason to give up.
    fn child_ended(&self, family: &mut Family, id: ChildId, exit: Exit) -> Result<(), String> {
        let Some(index) = family.slots.iter().position(|slot| slot.id == id) else {
            return Ok(());
        };
        let slot = &mut family.slots[index];
        let had_started = slot
            .life
            .take()
            .is_some_and(|life| life.ready.is_cancelled());
        if std::mem::take(&mut slot.doomed) {
            return Ok(());
        }
        let name = &slot.child.name;
        let cause = match &exit {
            Exit::Normal => "it stopped",
            Exit::Abnormal(reason) => reason,
        };
        if !had_started && !self.life.ready.is_cancelled() && family.intensity.is_some() {
            return Err(format!("{name} could not start: {cause}"));
        }
        match (slot.child.restart, &exit) {
            (Restart::Temporary, _) | (Restart::Transient, Exit::Normal) => return Ok(()),
            (Restart::Permanent, _) | (Restart::Transient, Exit::Abnormal(_)) => {}
        }
        let now = Instant::now();
        if let Some(intensity) = &mut family.intensity
            && !intensity.allows(now)
        {
            let Intensity {
                restarts, period, ..
            } = intensity;
            return Err(format!(
                "gave up after {restarts} restarts within {period:?}; {name}: {cause}"
            ));
        }

        if had_started && now - slot.began >= family.backoff.reset_after {
            slot.streak = 0;
        }
        let delay = family.backoff.delay(slot.streak);
        slot.streak = slot.streak.saturating_add(1);
        slot.start_at = Some(now + delay);
        if !delay.is_zero() {
            self.tasks.send_after(delay, Event::Wake);
        }

        let siblings = match family.strategy {
            Strategy::OneForOne | Strategy::Dynamic => &mut [],
            Strategy::RestForOne => &mut family.slots[index + 1..],
            Strategy::OneForAll => &mut family.slots[..],
        };
        for sibling in siblings {
            sibling.doom();
            if sibling.child.restart != Restart::Temporary {
                sibling.start_at.get_or_insert(now);
            }
        }
        Ok(())
    }

    fn reconcile(&self, family: &mut Family) {
        let before = family.slots.len();
        family
            .slots
            .retain(|slot| !slot.removed || slot.life.is_some());
        if family.slots.len() != before {
            self.publish(family);
        }
        for slot in family
            .slots
            .iter()
            .filter(|slot| slot.life.is_none() && slot.start_at.is_some())
        {
            slot.node.status().state = State::Waiting;
        }

        let is_dynamic = family.strategy == Strategy::Dynamic;
        let mut departing = BTreeSet::new();
        for slot in family.slots.iter().rev().filter(|slot| slot.doomed) {
            if let Some(life) = &slot.life {
                life.stop();
            }
            if !is_dynamic {
                return;
            }
            departing.insert(slot.child.name.clone());
        }

        let depend_on_elders =
            matches!(family.strategy, Strategy::RestForOne | Strategy::OneForAll);
        let one_at_a_time = depend_on_elders || !(is_dynamic || self.life.ready.is_cancelled());
        let now = Instant::now();
        for slot in &mut family.slots {
            let is_due = slot.start_at.is_some_and(|at| at <= now);
            if slot.life.is_none() && is_due && !departing.contains(&slot.child.name) {
                self.start(slot, now);
            }
            match &slot.life {
                Some(life) if one_at_a_time && !life.ready.is_cancelled() => return,
                None if depend_on_elders && slot.start_at.is_some() => break,
                _ => {}
            }
        }
        self.life.mark_ready();
    }

    fn start(&self, slot: &mut Slot, now: Instant) {
        let life = Life::begin(&slot.child, &slot.node, Some(&self.life));
        slot.life = Some(life.clone());
        slot.start_at = None;
        slot.began = now;
        let (id, supervisor) = (slot.id, self.tasks.owner.clone());
        self.tasks.send_when(async move {
            if life.started().await {
                supervisor.cast(Event::Wake);
            }
            Event::Ended(id, life.ended().await)
        });
    }

    fn publish(&self, family: &Family) {
        let children = family.slots.iter().map(|slot| slot.node.clone()).collect();
        self.life.node.status().children = children;
    }
}
