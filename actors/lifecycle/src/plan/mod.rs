//! Deciding what this host should do next.
//!
//! Every wake-up, whatever caused it, ends in [`plan`]. A step is only a proposal: whoever carries
//! it out takes the locks, and drops it if the fiber or the record is no longer what was planned on.

mod idle;
mod running;

use std::collections::HashSet;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

pub(crate) use self::idle::{at_rest, failure_hold, schedule_hold};
use crate::{Key, Reason, Record, Task, World};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    /// Where each of the world's tasks stands, in their order.
    pub reasons: Vec<Reason>,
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
            None => planner.tend_idle(task).unwrap_or_else(|| {
                ready.push(index);
                Reason::Starting
            }),
        };
        planner.wake_by(reason.until());
        planner.plan.reasons.push(reason);
    }
    planner.fill_slots(ready);
    planner.plan
}

pub(crate) fn later(time: Timestamp, by: SignedDuration) -> Timestamp {
    time.checked_add(by).unwrap_or(Timestamp::MAX)
}

struct Planner<'a> {
    world: &'a World,
    now: Timestamp,
    plan: Plan,
    /// The keys of the plan's steps.
    stepping: HashSet<Key>,
    /// Workers with no task whose turn has ended. Nothing will end them, so they hold no slot.
    abandoned: usize,
    no_record: Arc<Record>,
}

impl<'a> Planner<'a> {
    fn new(world: &'a World, now: Timestamp) -> Self {
        Self {
            world,
            now,
            plan: Plan::default(),
            stepping: HashSet::new(),
            abandoned: 0,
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
        self.plan.wake_at = self.plan.wake_at.into_iter().chain(time).min();
    }

    /// A task gets one step at a time.
    fn propose(&mut self, key: &Key, task: Option<&Arc<Task>>, todo: Todo) {
        let is_taken = self.world.in_progress.contains_key(key) || self.world.resting.contains(key);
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
            && !world.busy_stores.contains_key(&task.store);
        if is_wanted
            && let Some(uid) = self.record(&task.key).given_uid.clone()
            && world.tasks.iter().all(|other| other.key != uid)
        {
            self.propose(&task.key, Some(task), Todo::Restore(uid));
        }
    }

    /// Starts the oldest of the ready tasks, as far as `max_workers` allows.
    fn fill_slots(&mut self, mut ready: Vec<usize>) {
        let world = self.world;
        let has_run = |key: &Key| {
            world
                .records
                .get(key)
                .is_some_and(|record| record.run.is_some())
        };
        let running = world
            .records
            .values()
            .filter(|record| record.run.is_some())
            .count()
            - self.abandoned;
        let starting = world
            .in_progress
            .iter()
            .filter(|(key, may_start)| **may_start && !has_run(key))
            .count();
        let adopting = self
            .plan
            .steps
            .iter()
            .filter(|step| matches!(step.todo, Todo::Adopt(_)))
            .count();
        let mut free = world
            .max_workers
            .saturating_sub(running + starting + adopting);
        ready.retain(|index| world.in_progress.get(&world.tasks[*index].key) != Some(&true));
        ready.sort_by_key(|index| (world.tasks[*index].created_at, &world.tasks[*index].id));
        for index in ready {
            let task = &world.tasks[index];
            if free == 0 {
                self.plan.reasons[index] = Reason::Queued {
                    max_workers: world.max_workers,
                };
                continue;
            }
            free -= 1;
            self.propose(
                &task.key,
                Some(task),
                if task.has_uid {
                    Todo::Launch
                } else {
                    Todo::Identify
                },
            );
        }
    }
}
