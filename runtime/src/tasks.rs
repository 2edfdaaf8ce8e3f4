//! Background work and timers that die with their actor.

use std::{sync::Arc, time::Duration};

use futures_util::FutureExt;
use ractor::Message;
use tokio::{sync::watch, task::AbortHandle, time::sleep};

use crate::{Failure, Handle, life::Life};

/// The tasks of one run of one actor, given to it by its [`Child`](crate::Child)'s factory.
///
/// They are dropped when the actor ends, and it is not restarted until they are gone.
/// A task that panics fails the actor. Their messages never reach the actor's successor.
pub struct Tasks<M> {
    life: Arc<Life>,
    pub(crate) owner: Handle<M>,
}

/// A running task or timer. Dropping this leaves it running.
#[derive(Debug)]
pub struct Task(AbortHandle);

impl Task {
    /// Ends the task at its next `await`. A message that it has already sent still arrives.
    pub fn cancel(&self) {
        self.0.abort();
    }
}

impl<M: Message> Tasks<M> {
    pub(crate) fn new(life: Arc<Life>) -> Self {
        Self {
            life,
            owner: Handle::new(),
        }
    }

    /// Runs `work` beside the actor.
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) -> Task {
        self.try_spawn(work.map(Ok))
    }

    /// Runs `work` beside the actor, and fails the actor with its error.
    pub fn try_spawn(
        &self,
        work: impl Future<Output = Result<(), Failure>> + Send + 'static,
    ) -> Task {
        // Unboxed, it would be stored again in each future that wraps it.
        Task(self.life.clone().spawn(Box::pin(work)))
    }

    /// Runs `work` beside the actor, and sends the actor its result.
    pub fn send_when(&self, work: impl Future<Output = M> + Send + 'static) -> Task {
        let owner = self.owner.clone();
        self.spawn(async move { owner.deliver(work.await).await })
    }

    /// Sends the actor `message` once `delay` has passed.
    pub fn send_after(&self, delay: Duration, message: M) -> Task {
        let delay = sleep(delay);
        self.send_when(async move {
            delay.await;
            message
        })
    }

    /// Sends the actor a message after every `period`. Missed periods are not made up.
    pub fn send_every(
        &self,
        period: Duration,
        mut message: impl FnMut() -> M + Send + 'static,
    ) -> Task {
        let owner = self.owner.clone();
        self.spawn(async move {
            loop {
                sleep(period).await;
                owner.deliver(message()).await;
            }
        })
    }

    /// Sends the actor a message whenever `source` has a value that this receiver has not seen.
    pub fn send_on_change<T: Send + Sync + 'static>(
        &self,
        mut source: watch::Receiver<T>,
        mut message: impl FnMut() -> M + Send + 'static,
    ) -> Task {
        let owner = self.owner.clone();
        self.spawn(async move {
            while source.changed().await.is_ok() {
                owner.deliver(message()).await;
            }
        })
    }

    /// Runs `work` on a thread that may block, and passes its panic on to the caller.
    ///
    /// A thread cannot be killed, so a restart waits for it, up to the child's shutdown deadline.
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        let span = self.life.span.clone();
        match self
            .life
            .dependents
            .spawn_blocking(move || span.in_scope(work))
            .await
        {
            Ok(value) => value,
            Err(error) => match error.try_into_panic() {
                Ok(panic) => std::panic::resume_unwind(panic),
                // Only tokio's own shutdown cancels a blocking task, and it drops the caller next.
                Err(_) => std::future::pending().await,
            },
        }
    }
}

impl<M> Clone for Tasks<M> {
    fn clone(&self) -> Self {
        Self {
            life: self.life.clone(),
            owner: self.owner.clone(),
        }
    }
}
