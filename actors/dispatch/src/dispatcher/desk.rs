//! One pass of the dispatcher, and what it carries to the next.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use fiber::Stamp;
use jiff::Timestamp;
use lifecycle::{Key, Refused, Step, Todo, World, plan};
use runtime::Backoff;
use stores::{Index, Pace, Settings, Watch};

use super::{BEAT, SHORTAGE_RETRY};
use crate::observer::Observer;
use crate::records::Records;
use crate::{Control, Error, Overview};

/// The waits before a task gets another step after ones that failed.
const STEP_BACKOFF: Backoff = Backoff {
    first: Duration::from_millis(5),
    max: Duration::from_secs(5),
    reset_after: Duration::MAX,
};

/// What a pass reads and changes. It is shared only with the thread that runs the pass.
pub(super) struct Desk {
    pub(super) observer: Observer,
    watch: Watch,
    read_all_at: Option<Instant>,
    pub(super) changed: HashSet<Key>,
    in_progress: HashMap<Key, bool>,
    failures: HashMap<Key, (u32, Instant)>,
    refusals: HashMap<Key, Refusal>,
    pub(super) is_beat_due: bool,
}

/// A refused launch, with what it was refused on.
struct Refusal {
    refused: Refused,
    stamp: Option<Stamp>,
    settings: Arc<Settings>,
}

impl Desk {
    /// `observer` has just read every record.
    pub(super) fn new(observer: Observer, watch: Watch) -> Self {
        Self {
            observer,
            watch,
            read_all_at: Some(Instant::now()),
            changed: HashSet::new(),
            in_progress: HashMap::new(),
            failures: HashMap::new(),
            refusals: HashMap::new(),
            is_beat_due: false,
        }
    }

    /// Plans and publishes. Returns the steps to start, and how long the plan holds.
    pub(super) fn pass(
        &mut self,
        control: &Control,
        index: Arc<Index>,
    ) -> Result<(Vec<Step>, Option<Duration>), Error> {
        let site = control.site();
        self.catch_up(&site)?;
        self.observer.read_the_rest(&site, &index);
        if self.is_beat_due {
            self.forget_the_deleted(&index);
        }
        let activity = |token: &str| control.activity().get(token).cloned().unwrap_or_default();
        let mut world = self
            .observer
            .world(&site, &index, control.tallies(), activity);
        let tokens: HashSet<_> = world
            .records
            .values()
            .filter_map(|record| Some(record.run.as_ref()?.token.clone()))
            .collect();
        control.activity().retain(|token, _| tokens.contains(token));
        control
            .tallies()
            .lock()
            .retain(|token, _| tokens.contains(token));
        let rest = self.add_own_knowledge(&mut world, &index, &site.settings);
        let now = Timestamp::now();
        {
            let mut pulse = control.pulse();
            if pulse.review(&world, &index) | std::mem::take(&mut self.is_beat_due) {
                pulse.write(&site.paths, now);
            }
            world.quarantine = pulse.quarantine();
        }
        let mut plan = plan(&world, now);
        let (steps, wake_at) = (std::mem::take(&mut plan.steps), plan.wake_at);
        self.in_progress.extend(
            steps
                .iter()
                .map(|step| (step.key.clone(), step.todo.may_start_a_worker())),
        );
        control.publish(Overview::new(
            site.settings.clone(),
            index,
            &world,
            plan,
            now,
        ));
        let until_due = wake_at.map(|at| {
            Duration::try_from(at.duration_since(now))
                .unwrap_or_default()
                .min(BEAT)
        });
        let is_behind = self.read_all_at.is_none() || self.observer.has_unread();
        let retry = is_behind.then_some(SHORTAGE_RETRY);
        Ok((steps, [until_due, rest, retry].into_iter().flatten().min()))
    }

    fn catch_up(&mut self, site: &crate::Site) -> Result<(), Error> {
        self.watch.mend();
        let changes = self.watch.take();
        self.changed.extend(
            changes
                .paths
                .iter()
                .filter_map(|path| Records::key_of(path)),
        );
        let audit_interval = self.watch.audit_interval(Pace::default());
        if changes.everything
            || self
                .read_all_at
                .is_none_or(|at| at.elapsed() >= audit_interval)
        {
            self.read_all_at = match self.observer.read_all(site) {
                Err(error) if error.is_shortage() => None,
                read => read.map(|()| Some(Instant::now()))?,
            };
        }
        self.changed
            .drain()
            .for_each(|key| self.observer.read(site, key));
        Ok(())
    }

    fn forget_the_deleted(&mut self, index: &Index) {
        let present: HashSet<_> = index.entries().iter().map(|it| &it.task.key).collect();
        self.observer.set_aside_all_but(&present);
        self.refusals.retain(|key, _| present.contains(key));
        // A step that goes on failing has been tried again by then.
        self.failures.retain(|_, (_, until)| until.elapsed() < BEAT);
    }

    /// Adds what no file knows, and returns how soon a task that is cooling off may be given a step.
    fn add_own_knowledge(
        &self,
        world: &mut World,
        index: &Index,
        settings: &Arc<Settings>,
    ) -> Option<Duration> {
        world.in_progress = self.in_progress.clone();
        for entry in index.entries() {
            let key = &entry.task.key;
            if let Some(refusal) = self.refusals.get(key)
                && Arc::ptr_eq(&refusal.settings, settings)
                && refusal.stamp == Some(entry.stamp)
            {
                world.refused.insert(key.clone(), refusal.refused.clone());
            }
        }
        let now = Instant::now();
        let cooling_off = || self.failures.iter().filter(|(_, (_, until))| *until > now);
        world.cooling_off = cooling_off().map(|(key, _)| key.clone()).collect();
        cooling_off().map(|(_, (_, until))| *until - now).min()
    }

    pub(super) fn finish(&mut self, control: &Control, step: &Step, result: Result<(), Error>) {
        let key = &step.key;
        self.in_progress.remove(key);
        self.changed.insert(key.clone());
        if let (Todo::Adopt(session), Ok(())) = (&step.todo, &result) {
            self.observer
                .stray_sessions
                .retain(|stray| stray != session);
        }
        let earlier = self.failures.remove(key).map_or(0, |(count, _)| count);
        match result {
            Ok(()) | Err(Error::AlreadyRunning(_)) => drop(self.refusals.remove(key)),
            Err(error)
                if matches!(step.todo, Todo::Launch | Todo::Identify)
                    && !matches!(error, Error::Stale) =>
            {
                self.refuse(control, key, &error);
            }
            Err(error) => {
                if !matches!(error, Error::Stale) {
                    tracing::warn!(%key, "a step failed, and will be tried again: {error}");
                }
                self.failures.insert(
                    key.clone(),
                    (earlier + 1, Instant::now() + STEP_BACKOFF.delay(earlier)),
                );
            }
        }
    }

    fn refuse(&mut self, control: &Control, key: &Key, error: &Error) {
        let (refusal, now) = (error.to_refusal(), Timestamp::now());
        let earlier = self
            .refusals
            .remove(key)
            .map(|earlier| earlier.refused)
            .filter(|earlier| earlier.refusal == refusal);
        if earlier.is_none() {
            tracing::warn!(%key, "a launch was refused: {refusal}");
        }
        let (attempts, first_at) =
            earlier.map_or((1, now), |earlier| (earlier.attempts + 1, earlier.first_at));
        let refusal = Refusal {
            refused: Refused {
                refusal,
                attempts,
                first_at,
                last_at: now,
            },
            stamp: stamp_of(&control.stores().index(), key),
            settings: control.settings().current(),
        };
        self.refusals.insert(key.clone(), refusal);
    }
}

fn stamp_of(index: &Index, key: &Key) -> Option<Stamp> {
    index
        .entries()
        .iter()
        .find(|entry| entry.task.key == *key)
        .map(|entry| entry.stamp)
}
