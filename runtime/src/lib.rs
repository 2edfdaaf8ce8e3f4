//! OTP's supervision trees for [`ractor`] actors. It knows nothing of the program that it supervises.
//!
//! Describe a tree with [`Supervisor`] and [`Child`], run it with [`Tree::start`], and talk to its
//! actors through [`Handle`]s. An actor's background work belongs to its [`Tasks`].
//!
//! ```
//! use std::time::Duration;
//! use runtime::{Actor, ActorRef, Child, Failure, Handle, Reply, Supervisor, Tree};
//!
//! struct Counter;
//!
//! impl Actor for Counter {
//!     type Msg = Reply<u32>;
//!     type State = u32;
//!     type Arguments = u32;
//!
//!     async fn pre_start(&self, _: ActorRef<Self::Msg>, first: u32) -> Result<u32, Failure> {
//!         Ok(first)
//!     }
//!
//!     async fn handle(&self, _: ActorRef<Self::Msg>, reply: Self::Msg, count: &mut u32) -> Result<(), Failure> {
//!         *count += 1;
//!         reply.send(*count).ok();
//!         Ok(())
//!     }
//! }
//!
//! # #[tokio::main] async fn main() -> Result<(), Failure> {
//! let counter = Handle::new();
//! let root = Supervisor::one_for_one("root").child(Child::actor("counter", &counter, |_tasks| (Counter, 0)));
//! let tree = Tree::start(root).await?;
//! assert_eq!(counter.call(Duration::from_secs(1), |reply| reply).await?, 1);
//! tree.shutdown().await;
//! # Ok(()) }
//! ```

#![warn(missing_docs)]

mod child;
mod handle;
mod life;
mod policy;
mod snapshot;
mod supervising;
mod supervisor;
mod tasks;
mod tree;

pub use child::Child;
pub use handle::{CallError, Handle};
pub use policy::{Backoff, Restart, Strategy};
pub use ractor::{self, Actor, ActorProcessingErr as Failure, ActorRef, RpcReplyPort as Reply};
pub use snapshot::{LastFailure, Snapshot, State};
pub use supervisor::Supervisor;
pub use tasks::{Task, Tasks};
pub use tree::{KillError, Tree, TreeFailed, TreeView};

/// Locks a mutex that actors share. One that panicked while it held it is restarted, so the others go on.
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}
