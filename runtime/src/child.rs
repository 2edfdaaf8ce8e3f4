//! How to start, restart and stop one member of a tree.

use std::{convert::Infallible, sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use ractor::{Actor, ActorRef};

use crate::{
    Failure, Handle, Restart, Strategy, Supervisor, Tasks, life::Life, supervising::Supervising,
};

const WORKER_DEADLINE: Duration = Duration::from_secs(5);

/// Makes the future that is one run of a child. The user's code runs only once it is polled.
type Body = Arc<dyn Fn(Arc<Life>) -> BoxFuture<'static, Result<(), Failure>> + Send + Sync>;

/// OTP's child specification. A [`Supervisor`] converts into one.
#[derive(Clone)]
pub struct Child {
    pub(crate) name: String,
    pub(crate) restart: Restart,
    pub(crate) deadline: Option<Duration>,
    pub(crate) strategy: Option<Strategy>,
    pub(crate) body: Body,
}

impl Child {
    /// A permanent worker, reached through `handle`.
    ///
    /// `factory` makes the actor and its arguments for every start. The child has started,
    /// and its next sibling may start, when `pre_start` returns.
    pub fn actor<A: Actor>(
        name: impl Into<String>,
        handle: &Handle<A::Msg>,
        factory: impl Fn(Tasks<A::Msg>) -> (A, A::Arguments) + Send + Sync + 'static,
    ) -> Self {
        let (handle, factory) = (handle.clone(), Arc::new(factory));
        Self {
            name: name.into(),
            restart: Restart::Permanent,
            deadline: Some(WORKER_DEADLINE),
            strategy: None,
            body: Arc::new(move |life| {
                let factory = factory.clone();
                Box::pin(life.host(handle.clone(), move |tasks| factory(tasks), true))
            }),
        }
    }

    /// A permanent worker that takes no messages: one future, whose `Ok` is a normal exit.
    ///
    /// Stopping the child drops the future.
    pub fn task<F>(
        name: impl Into<String>,
        work: impl Fn(Tasks<Infallible>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<(), Failure>> + Send + 'static,
    {
        Self::actor(name, &Handle::new(), move |tasks| {
            let work: BoxFuture<'static, _> = Box::pin(work(tasks.clone()));
            (OneTask(tasks), work)
        })
    }

    /// Which exits restart it. The default is [`Restart::Permanent`].
    #[must_use]
    pub fn restart(mut self, restart: Restart) -> Self {
        self.restart = restart;
        self
    }

    /// How long it may take to stop before it is killed: by default 5 s, or no limit for a supervisor.
    #[must_use]
    pub fn shutdown(mut self, deadline: Duration) -> Self {
        self.deadline = Some(deadline);
        self
    }
}

impl From<Supervisor> for Child {
    fn from(supervisor: Supervisor) -> Self {
        Self {
            name: supervisor.name.clone(),
            restart: Restart::Permanent,
            deadline: None,
            strategy: Some(supervisor.strategy),
            body: Arc::new(move |life| {
                let (supervisor, own) = (supervisor.clone(), life.clone());
                let factory = move |tasks| (Supervising { life: own, tasks }, supervisor);
                Box::pin(life.host(Handle::new(), factory, false))
            }),
        }
    }
}

struct OneTask(Tasks<Infallible>);

impl Actor for OneTask {
    type Msg = Infallible;
    type State = ();
    type Arguments = BoxFuture<'static, Result<(), Failure>>;

    async fn pre_start(
        &self,
        myself: ActorRef<Infallible>,
        work: Self::Arguments,
    ) -> Result<(), Failure> {
        self.0
            .try_spawn(async move { work.await.map(|()| myself.stop(None)) });
        Ok(())
    }
}
