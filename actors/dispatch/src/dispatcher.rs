//! The actor that reconciles: every wake-up gathers a world, plans, and starts the plan's steps.
//!
//! It keeps nothing that matters across its own death. Steps run beside it, one for each task.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use fiber::Stamp;
use jiff::Timestamp;
use lifecycle::{Key, Refused, Step, Todo, World, plan};
use runtime::{Actor, ActorRef, Backoff, Failure, Reply, Task, Tasks};
use stores::{Index, Pace, Settings, Watch};

use crate::observer::Observer;
use crate::records::Records;
use crate::run_dir::create_private_dir;
use crate::{Control, Error, Overview, SeenPane, Tmux};

/// The heartbeat's period. Each beat is also a pass, which is how a jump of the clock is noticed.
const BEAT: Duration = Duration::from_secs(10);
/// How often tmux is asked for workers that someone else started.
const STRAY_SEARCH: Duration = Duration::from_secs(30);
/// The waits before a task gets another step after ones that failed.
const STEP_BACKOFF: Backoff = Backoff {
    first: Duration::from_millis(5),
    max: Duration::from_secs(5),
    reset_after: Duration::MAX,
};

pub(crate) enum Message {
    Wake,
    Pass,
    Beat,
    Panes(Vec<SeenPane>),
    Done(Box<Step>, Result<(), Error>),
    /// Answers after a pass that has seen this record, and the index, as they are now.
    Sync(Option<Key>, Reply<()>),
    Release(Reply<()>),
}

pub(crate) struct Dispatcher {
    pub(crate) control: Control,
    pub(crate) tasks: Tasks<Message>,
}

/// What a pass reads and changes. It is shared only with the thread that runs the pass.
struct Desk {
    observer: Observer,
    watch: Watch,
    read_all_at: Option<Instant>,
    changed: HashSet<Key>,
    in_progress: HashMap<Key, bool>,
    failures: HashMap<Key, (u32, Instant)>,
    refusals: HashMap<Key, Refusal>,
    is_beat_due: bool,
}

/// A refused launch, with what it was refused on.
struct Refusal {
    refused: Refused,
    stamp: Option<Stamp>,
    settings: Arc<Settings>,
}

pub(crate) struct State {
    desk: Arc<Mutex<Desk>>,
    is_pass_queued: bool,
    waiting: Vec<Reply<()>>,
    timer: Option<Task>,
}

impl Actor for Dispatcher {
    type Msg = Message;
    type State = State;
    type Arguments = ();

    async fn pre_start(&self, myself: ActorRef<Message>, (): ()) -> Result<State, Failure> {
        let (control, tasks) = (&self.control, &self.tasks);
        tasks.send_on_change(control.stores().subscribe(), || Message::Wake);
        tasks.send_on_change(control.settings().subscribe(), || Message::Wake);
        tasks.send_on_change(control.claims(), || Message::Wake);
        tasks.send_every(BEAT, || Message::Beat);
        tasks.spawn(search_for_strays(
            control.clone(),
            tasks.clone(),
            myself.clone(),
        ));

        let site = control.site();
        create_private_dir(&site.records.dir)?;
        myself.cast(Message::Pass)?;
        let mut watch = Watch::new(
            |path| Records::key_of(path).is_some(),
            move || drop(myself.cast(Message::Wake)),
        );
        watch.add(&site.records.dir);
        let mut observer = Observer::default();
        // Before any launch, so that a worker in the old form of name is not started again.
        let observer = tasks.blocking(move || {
            observer.read_all(&site)?;
            observer.note_panes(Tmux::new(site.env()).worker_panes().unwrap_or_default());
            Ok::<_, Error>(observer)
        });
        let desk = Desk {
            observer: observer.await?,
            watch,
            read_all_at: Some(Instant::now()),
            changed: HashSet::new(),
            in_progress: HashMap::new(),
            failures: HashMap::new(),
            refusals: HashMap::new(),
            is_beat_due: false,
        };
        Ok(State {
            desk: Arc::new(Mutex::new(desk)),
            is_pass_queued: true,
            waiting: Vec::new(),
            timer: None,
        })
    }

    async fn handle(
        &self,
        myself: ActorRef<Message>,
        message: Message,
        state: &mut State,
    ) -> Result<(), Failure> {
        if let Message::Pass = message {
            state.is_pass_queued = false;
            return self.pass(state).await;
        }
        let mut desk = runtime::lock(&state.desk);
        match message {
            Message::Wake | Message::Pass => {}
            Message::Beat => desk.is_beat_due = true,
            Message::Panes(panes) => desk.observer.note_panes(panes),
            Message::Done(step, result) => desk.finish(&self.control, &step, result),
            Message::Sync(key, reply) => {
                desk.changed.extend(key);
                state.waiting.push(reply);
            }
            Message::Release(reply) => {
                self.control.pulse().release();
                desk.is_beat_due = true;
                state.waiting.push(reply);
            }
        }
        // The pass goes to the back of the mailbox, so one serves everything that is queued now.
        if !std::mem::replace(&mut state.is_pass_queued, true) {
            myself.cast(Message::Pass)?;
        }
        Ok(())
    }
}

impl Dispatcher {
    async fn pass(&self, state: &mut State) -> Result<(), Failure> {
        let index = self.control.stores().index();
        if !index.is_ready() {
            return Ok(());
        }
        let (desk, control) = (state.desk.clone(), self.control.clone());
        let pass = move || {
            runtime::lock(&desk)
                .pass(&control, index)
        };
        let (steps, wait) = self.tasks.blocking(pass).await?;
        for step in steps {
            let (control, tasks) = (self.control.clone(), self.tasks.clone());
            self.tasks.send_when(async move {
                let site = control.site();
                let (result, step) = tasks.blocking(move || (site.perform(&step), step)).await;
                if let Some(task) = &step.task {
                    control.stores().refresh(&task.path).await;
                }
                Message::Done(Box::new(step), result)
            });
        }
        let timer = wait.map(|wait| self.tasks.send_after(wait, Message::Wake));
        std::mem::replace(&mut state.timer, timer).inspect(Task::cancel);
        state
            .waiting
            .drain(..)
            .for_each(|reply| drop(reply.send(())));
        Ok(())
    }
}

impl Desk {
    /// Plans and publishes. Returns the steps to start, and how long the plan holds.
    fn pass(
        &mut self,
        control: &Control,
        index: Arc<Index>,
    ) -> Result<(Vec<Step>, Option<Duration>), Error> {
        let site = control.site();
        self.catch_up(&site)?;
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
        Ok((steps, until_due.into_iter().chain(rest).min()))
    }

    fn catch_up(&mut self, site: &crate::Site) -> Result<(), Error> {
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
            self.read_all_at = Some(Instant::now());
            self.observer.read_all(site)?;
        }
        self.changed
            .drain()
            .for_each(|key| self.observer.read(site, key));
        Ok(())
    }

    /// Adds what no file knows, and returns how soon a resting task may be given a step.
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
        let resting = || self.failures.iter().filter(|(_, (_, until))| *until > now);
        world.resting = resting().map(|(key, _)| key.clone()).collect();
        resting().map(|(_, (_, until))| *until - now).min()
    }

    fn finish(&mut self, control: &Control, step: &Step, result: Result<(), Error>) {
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

async fn search_for_strays(control: Control, tasks: Tasks<Message>, dispatcher: ActorRef<Message>) {
    loop {
        tokio::time::sleep(STRAY_SEARCH).await;
        let site = control.site();
        if let Ok(panes) = tasks
            .blocking(move || Tmux::new(site.env()).worker_panes())
            .await
        {
            dispatcher.cast(Message::Panes(panes)).ok();
        }
    }
}
