//! The actor that reconciles: every wake-up gathers a world, plans, and starts the plan's steps.
//!
//! It keeps nothing that matters across its own death. Steps run beside it, one for each task.

mod desk;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use fiber::fs::create_private_dir;
use lifecycle::{Key, Step};
use runtime::{Actor, ActorRef, Failure, Reply, Task, Tasks};
use stores::Watch;

use self::desk::Desk;
use crate::observer::Observer;
use crate::records::Records;
use crate::{Control, Error, SeenPane, Tmux};

/// The heartbeat's period. Each beat is also a pass, which is how a jump of the clock is noticed.
const BEAT: Duration = Duration::from_secs(10);
/// How often tmux is asked for workers that someone else started.
const STRAY_SEARCH: Duration = Duration::from_secs(30);
/// How soon to read again what a want of descriptors kept from being read.
const SHORTAGE_RETRY: Duration = Duration::from_millis(500);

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

        tasks.spawn(crate::prune::now_and_then(control.clone(), tasks.clone()));

        let site = control.site();
        create_private_dir(&site.records.dir)?;
        myself.cast(Message::Pass)?;
        let mut watch = Watch::new(
            |path| Records::key_of(path).is_some(),
            move || drop(myself.cast(Message::Wake)),
        );
        watch.add(&site.records.dir);
        let observer = loop {
            let site = site.clone();
            match tasks.blocking(move || first_look(&site)).await {
                // Failing again and again would end the daemon.
                Err(error) if error.is_shortage() => tokio::time::sleep(SHORTAGE_RETRY).await,
                observer => break observer?,
            }
        };
        Ok(State {
            desk: Arc::new(Mutex::new(Desk::new(observer, watch))),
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
        let pass = move || runtime::lock(&desk).pass(&control, index);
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

/// It comes before any launch, so that a worker in the old form of name is not started again.
fn first_look(site: &crate::Site) -> Result<Observer, Error> {
    let mut observer = Observer::default();
    observer.read_all(site)?;
    if let Err(error) = site.records.mark_all(observer.busy_keys()) {
        tracing::warn!("cannot mark the records that hold a run or a worktree: {error}");
    }
    observer.note_panes(Tmux::new(site.env()).worker_panes().unwrap_or_default());
    Ok(observer)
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
