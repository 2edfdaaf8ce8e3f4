//! Deciding what this host should do next.
//!
//! Every wake-up, whatever caused it, ends in [`plan`]. A step is only a proposal: whoever carries
//! it out takes the locks, and drops it if the fiber or the record is no longer what was planned on.

mod idle;
mod pacing;
mod rules;
mod running;
mod slots;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp, ZonedDateTime};

pub(crate) use self::idle::{at_rest, failure_hold, schedule_hold};
use crate::{Key, Links, Reason, Record, Spend, Task, World};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    /// Where each of the world's tasks stands, in their order.
    pub reasons: Vec<Reason>,
    /// The prerequisites of each task that has any, by its place in that order.
    pub links: HashMap<usize, Links>,
    pub steps: Vec<Step>,
    /// When the answer may change with nothing else changing.
    pub wake_at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub key: Key,
    /// Absent for a run whose fiber has vanished.
    pub task: Option<Arc<Task>>,
    /// The record that the step was planned on.
    pub record: Arc<Record>,
    pub todo: Todo,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Todo {
    Launch,
    /// Give the fiber a uid, which its run will be recorded under.
    Identify,
    /// Put back the uid that this host gave the fiber, and so tie it to its runs again.
    Restore(Key),
    /// Record this tmux session, which someone else started, as the task's run.
    Adopt(String),
    /// Find out whether a recorded intent became a process, and if not, make sure it never does.
    Confirm,
    /// End the worker if it lives, and settle the run.
    End,
    /// Move on a role whose run ended with no record of it here.
    ConcludeOrphan,
    /// Replace the record with this one.
    Amend(Box<Record>),
}

impl Todo {
    /// Whether it takes up one of `max_workers` while it is under way.
    pub fn may_start_a_worker(&self) -> bool {
        matches!(self, Self::Launch | Self::Identify | Self::Adopt(_))
    }
}

/// Decides what this host should do next. Reads no clock, disk or tmux.
pub fn plan(world: &World, now: Timestamp) -> Plan {
    let mut planner = Planner::new(world, now);
    let runs = planner.tend_runs();
    let mut ready = Vec::new();
    for (index, task) in world.tasks.iter().enumerate() {
        planner.restore_uid(task);
        let reason = match runs.get(task.path.as_path()) {
            Some(reason) => reason.clone(),
            None => planner.tend_idle(index, task).unwrap_or_else(|| {
                ready.push(index);
                Reason::Starting
            }),
        };
        planner.wake_by(reason.until());
        planner.plan.reasons.push(reason);
    }
    planner.watch_the_days_time();
    planner.fill_slots(ready);
    planner.plan
}

pub(crate) fn later(time: Timestamp, by: SignedDuration) -> Timestamp {
    time.checked_add(by).unwrap_or(Timestamp::MAX)
}

struct Planner<'a> {
    world: &'a World,
    now: Timestamp,
    /// The same, in the host's zone.
    local: ZonedDateTime,
    /// Nothing, unless there is a daily budget.
    today: Spend,
    limited_agents: HashMap<&'a str, Timestamp>,
    in_review: usize,
    plan: Plan,
    /// The keys of the plan's steps.
    stepping: HashSet<Key>,
    /// Workers with no task whose turn has ended. Nothing will end them, so they hold no slot.
    abandoned: HashSet<Key>,
    no_record: Arc<Record>,
}

impl<'a> Planner<'a> {
    fn new(world: &'a World, now: Timestamp) -> Self {
        let local = now.to_zoned_datetime(world.zone.clone());
        let has_budget = !world.limits.daily_budget.is_unlimited();
        Self {
            world,
            now,
            today: if has_budget {
                world.spend_today(&local)
            } else {
                Spend::default()
            },
            local,
            limited_agents: world.limited_agents(now),
            in_review: world.limits.max_in_review.map_or(0, |_| world.in_review()),
            plan: Plan {
                links: crate::chain::links(world),
                ..Plan::default()
            },
            stepping: HashSet::new(),
            abandoned: HashSet::new(),
            no_record: Arc::default(),
        }
    }

    fn record(&self, key: &Key) -> Arc<Record> {
        self.world
            .records
            .get(key)
            .unwrap_or(&self.no_record)
            .clone()
    }

    fn wake_by(&mut self, time: Option<Timestamp>) {
        let time = time.filter(|time| *time > self.now);
        self.plan.wake_at = self.plan.wake_at.into_iter().chain(time).min();
    }

    /// A task gets one step at a time.
    fn propose(&mut self, key: &Key, task: Option<&Arc<Task>>, todo: Todo) {
        let is_taken =
            self.world.in_progress.contains_key(key) || self.world.cooling_off.contains(key);
        if !is_taken && self.stepping.insert(key.clone()) {
            self.plan.steps.push(Step {
                key: key.clone(),
                task: task.cloned(),
                record: self.record(key),
                todo,
            });
        }
    }

    fn amend(&mut self, key: &Key, task: Option<&Arc<Task>>, change: impl FnOnce(&mut Record)) {
        let old = self.record(key);
        let mut new = Record::clone(&old);
        change(&mut new);
        if new != *old {
            self.propose(key, task, Todo::Amend(Box::new(new)));
        }
    }

    /// A checkout, or an editor's stale copy, takes away a uid that was never committed. Under a new
    /// one the task would pass for new, and run again.
    fn restore_uid(&mut self, task: &Arc<Task>) {
        let world = self.world;
        let is_wanted = !task.has_uid
            && task.is_armed()
            && task.unreadable.is_none()
            && task.host() == Some(&world.host)
            && !world.busy_stores.contains_key(&task.store)
            && !world.silent_stores.contains(&task.store);
        if is_wanted
            && let Some(uid) = self.record(&task.key).given_uid.clone()
            && world.tasks.iter().all(|other| other.key != uid)
        {
            self.propose(&task.key, Some(task), Todo::Restore(uid));
        }
    }
}
