//! An address that outlives the actor behind it.

use std::{fmt, time::Duration};

use ractor::{ActorRef, Message, MessagingErr};
use tokio::sync::{oneshot, watch};

use crate::Reply;

/// The address of whichever actor runs as one [`Child`](crate::Child), now or after a restart.
///
/// It can be made before the tree, so that siblings can be given each other's.
pub struct Handle<M>(watch::Sender<Option<ActorRef<M>>>);

/// Why a [`Handle::call`] has no answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum CallError {
    /// No actor ran during the whole wait, so the message was never delivered.
    #[error("the actor is not running")]
    Down,
    /// The actor ended, or dropped the reply port. It may have acted on the message.
    #[error("the actor stopped before it answered")]
    Dropped,
    /// The message was delivered, and the actor may still act on it.
    #[error("the actor did not answer within {0:?}")]
    TimedOut(Duration),
}

impl<M: Message> Handle<M> {
    /// An address with no actor behind it yet.
    pub fn new() -> Self {
        Self(watch::Sender::new(None))
    }

    /// Queues a message, and says whether an actor was there to take it.
    ///
    /// The mailbox opens before `pre_start` runs. So a wake-up that is refused here is not
    /// missed by an actor that looks at the world when it starts.
    pub fn cast(&self, message: M) -> bool {
        let actor = self.0.borrow().clone();
        actor.is_some_and(|actor| actor.cast(message).is_ok())
    }

    /// Sends a request and waits for its reply, `timeout` at most in all.
    ///
    /// If the actor is down, the request waits for its restart. It is never delivered twice.
    pub async fn call<R>(
        &self,
        timeout: Duration,
        request: impl FnOnce(Reply<R>) -> M,
    ) -> Result<R, CallError> {
        let (reply, answer) = oneshot::channel();
        let message = request(reply.into());
        let expiry = tokio::time::sleep(timeout);
        tokio::pin!(expiry);
        tokio::select! {
            biased;
            () = self.deliver(message) => {}
            () = &mut expiry => return Err(CallError::Down),
        }
        tokio::select! {
            biased;
            answer = answer => answer.map_err(|_| CallError::Dropped),
            () = expiry => Err(CallError::TimedOut(timeout)),
        }
    }

    pub(crate) async fn deliver(&self, mut message: M) {
        let mut current = self.0.subscribe();
        loop {
            let actor = current.borrow_and_update().clone();
            if let Some(actor) = actor {
                match actor.cast(message) {
                    Err(MessagingErr::SendErr(refused)) => message = refused,
                    _ => return,
                }
            }
            // `self` holds the sender, so the channel cannot close.
            current.changed().await.ok();
        }
    }

    pub(crate) fn point_at(&self, actor: Option<ActorRef<M>>) {
        self.0.send_replace(actor);
    }
}

impl<M: Message> Default for Handle<M> {
    fn default() -> Self {
        Self::new()
    }
}

impl<M> Clone for Handle<M> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<M> fmt::Debug for Handle<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle").finish_non_exhaustive()
    }
}
