//! The app surface: workers that are threads of the Codex App Server.
//!
//! The server owns the conversation, and outlives any connection to it. So whoever needs a thread
//! opens a [`Conversation`] of their own: a launch, a verb in the CLI, a page, and the daemon's
//! follower, which only listens. Nothing here starts a server or looks for another.

mod connection;
mod conversation;
mod follower;
mod launch;
mod requests;
mod state;
mod text;
mod unassigned;

pub use connection::{AppError, Event};
pub use conversation::{Conversation, Sent};
pub(crate) use follower::{Sightings, followers};
pub(crate) use requests::is_unanswered;
pub use state::{Approval, Decision, Turn};

/// Runs an exchange with the server from [`Site`](crate::Site)'s synchronous methods.
fn block_on<T>(exchange: impl Future<Output = Result<T, AppError>>) -> Result<T, AppError> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(AppError::transport)?
        .block_on(exchange)
}
