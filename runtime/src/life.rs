//! One run of one actor, from its factory to the end of its last task.
//!
//! ractor's links report a death while the dead actor's children and tasks may still be running.
//! A restart must not overlap them, so a [`Life`] takes the links' place and ends only after them.

use std::{
    panic::AssertUnwindSafe,
    sync::{Arc, OnceLock},
    time::Duration,
};

use futures_util::{FutureExt, future::BoxFuture};
use ractor::{Actor, ActorCell, ActorRef, ActorRuntime, SupervisionEvent};
use tokio::task::AbortHandle;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tracing::{Instrument, Span};

use crate::{Child, Failure, Handle, State, Tasks, snapshot::Node};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Exit {
    Normal,
    Abnormal(String),
}

pub(crate) struct Life {
    pub(crate) node: Arc<Node>,
    pub(crate) span: Span,
    /// Ends the actor at once, with its tasks and its children, whose tokens descend from this one.
    pub(crate) killed: CancellationToken,
    /// The actor's tasks and its children's lives.
    pub(crate) dependents: TaskTracker,
    pub(crate) ready: CancellationToken,
    asked_to_stop: CancellationToken,
    ended: CancellationToken,
    deadline: Option<Duration>,
    /// The first cause recorded wins.
    exit: OnceLock<Exit>,
}

impl Life {
    /// Starts `child` and returns at once.
    pub(crate) fn begin(child: &Child, node: &Arc<Node>, parent: Option<&Life>) -> Arc<Self> {
        let label = if parent.is_some() {
            &node.path
        } else {
            &node.name
        };
        let life = Arc::new(Self {
            node: node.clone(),
            span: tracing::info_span!(parent: None, "actor", path = %label),
            killed: parent
                .map(|parent| parent.killed.child_token())
                .unwrap_or_default(),
            dependents: TaskTracker::new(),
            ready: CancellationToken::new(),
            asked_to_stop: CancellationToken::new(),
            ended: CancellationToken::new(),
            deadline: child.deadline,
            exit: OnceLock::new(),
        });
        {
            let mut status = node.status();
            status.state = State::Starting;
            status.starts += 1;
            status.life = Arc::downgrade(&life);
        }
        let body = (child.body)(life.clone());
        let tracker = parent
            .map(|parent| parent.dependents.clone())
            .unwrap_or_default();
        let this = life.clone();
        tracker.spawn(async move {
            this.guard(body).await.ok();
            this.finish().await;
        });
        life
    }

    /// Builds an actor and runs it until it ends, is stopped or is killed.
    pub(crate) async fn host<A: Actor>(
        self: Arc<Self>,
        handle: Handle<A::Msg>,
        factory: impl FnOnce(Tasks<A::Msg>) -> (A, A::Arguments),
        ready_after_pre_start: bool,
    ) -> Result<(), Failure> {
        let tasks = Tasks::new(self.clone());
        let (actor, arguments) = factory(tasks.clone());
        let hosted = Hosted {
            actor,
            handle: handle.clone(),
            tasks,
            life: self.clone(),
        };
        let (actor, starting) = ActorRuntime::spawn_instant(None, hosted, arguments)?;
        let running = async {
            if let Ok(Ok(running)) = starting.await {
                if ready_after_pre_start {
                    self.mark_ready();
                }
                running.await.ok();
            }
        };
        tokio::pin!(running);
        tokio::select! {
            biased;
            () = &mut running => {}
            () = self.kill_when_due(&actor) => running.await,
        }
        handle.point_at(None);
        Ok(())
    }

    async fn kill_when_due(&self, actor: &ActorCell) {
        let overdue = async {
            self.asked_to_stop.cancelled().await;
            actor.stop(None);
            self.deadline_passes().await;
            self.record(Exit::Abnormal("killed: it did not stop in time".into()));
        };
        self.killed.run_until_cancelled(overdue).await;
        actor.kill();
    }

    async fn deadline_passes(&self) {
        match self.deadline {
            Some(deadline) => tokio::time::sleep(deadline).await,
            None => std::future::pending().await,
        }
    }

    async fn finish(&self) {
        self.killed.cancel();
        self.dependents.close();
        tokio::select! {
            biased;
            () = self.dependents.wait() => {}
            () = self.deadline_passes() => {
                tracing::warn!(parent: &self.span, "a blocking task has outlived its actor");
            }
        }
        if let Exit::Abnormal(reason) = self.exit() {
            tracing::warn!(parent: &self.span, reason, "actor failed");
            self.node.record_failure(reason);
        }
        self.node.status().state = State::Stopped;
        self.ended.cancel();
    }

    /// Runs `work` until the actor is killed, and kills the actor if it fails.
    pub(crate) fn spawn(
        self: Arc<Self>,
        work: BoxFuture<'static, Result<(), Failure>>,
    ) -> AbortHandle {
        let task = self.dependents.clone().spawn(async move {
            if let Some(Err(_)) = self.killed.run_until_cancelled(self.guard(work)).await {
                self.killed.cancel();
            }
        });
        task.abort_handle()
    }

    /// Runs the user's code in the actor's span, and records its error or panic as the exit.
    ///
    /// As an `async fn` it would hold `work` twice.
    fn guard<T>(
        &self,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> impl Future<Output = Result<T, Failure>> {
        let running = AssertUnwindSafe(work).catch_unwind();
        running.instrument(self.span.clone()).map(|caught| {
            let result = caught.unwrap_or_else(|panic| {
                let formatted = panic.downcast_ref::<String>().map(String::as_str);
                let message = formatted.or(panic.downcast_ref::<&str>().copied());
                Err(format!("panicked: {}", message.unwrap_or("no message")).into())
            });
            result.inspect_err(|error| self.record(Exit::Abnormal(error.to_string())))
        })
    }

    pub(crate) fn record(&self, exit: Exit) {
        self.exit.set(exit).ok();
    }

    pub(crate) fn mark_ready(&self) {
        self.advance(State::Starting, State::Running);
        self.ready.cancel();
    }

    pub(crate) fn stop(&self) {
        self.advance(State::Starting, State::Stopping);
        self.advance(State::Running, State::Stopping);
        self.asked_to_stop.cancel();
    }

    /// Kills the actor, and says whether this call is what ended it.
    pub(crate) fn kill(&self) -> bool {
        let was_alive = self.exit.set(Exit::Abnormal("killed".into())).is_ok();
        self.killed.cancel();
        was_alive
    }

    fn advance(&self, from: State, to: State) {
        let mut status = self.node.status();
        if status.state == from {
            status.state = to;
        }
    }

    pub(crate) fn was_asked_to_stop(&self) -> bool {
        self.asked_to_stop.is_cancelled()
    }

    /// Waits for the start to succeed or fail, and says which.
    pub(crate) async fn started(&self) -> bool {
        self.ended.run_until_cancelled(self.ready.cancelled()).await;
        self.ready.is_cancelled()
    }

    pub(crate) async fn ended(&self) -> Exit {
        self.ended.cancelled().await;
        self.exit().clone()
    }

    /// Only a kill ends an actor without passing through [`Hosted`].
    fn exit(&self) -> &Exit {
        self.exit.get_or_init(|| Exit::Abnormal("killed".into()))
    }
}

/// The user's actor, with its addresses published and its exit recorded.
struct Hosted<A: Actor> {
    actor: A,
    handle: Handle<A::Msg>,
    tasks: Tasks<A::Msg>,
    life: Arc<Life>,
}

impl<A: Actor> Actor for Hosted<A> {
    type Msg = A::Msg;
    type State = A::State;
    type Arguments = A::Arguments;

    async fn pre_start(
        &self,
        myself: ActorRef<A::Msg>,
        arguments: A::Arguments,
    ) -> Result<A::State, Failure> {
        self.handle.point_at(Some(myself.clone()));
        self.tasks.owner.point_at(Some(myself.clone()));
        self.life
            .guard(self.actor.pre_start(myself, arguments))
            .await
    }

    async fn post_start(
        &self,
        myself: ActorRef<A::Msg>,
        state: &mut A::State,
    ) -> Result<(), Failure> {
        self.life.guard(self.actor.post_start(myself, state)).await
    }

    async fn handle(
        &self,
        myself: ActorRef<A::Msg>,
        message: A::Msg,
        state: &mut A::State,
    ) -> Result<(), Failure> {
        self.life
            .guard(self.actor.handle(myself, message, state))
            .await
    }

    async fn handle_supervisor_evt(
        &self,
        myself: ActorRef<A::Msg>,
        event: SupervisionEvent,
        state: &mut A::State,
    ) -> Result<(), Failure> {
        self.life
            .guard(self.actor.handle_supervisor_evt(myself, event, state))
            .await
    }

    async fn post_stop(
        &self,
        myself: ActorRef<A::Msg>,
        state: &mut A::State,
    ) -> Result<(), Failure> {
        self.life.guard(self.actor.post_stop(myself, state)).await?;
        self.life.record(Exit::Normal);
        Ok(())
    }
}
