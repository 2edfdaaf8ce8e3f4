//! Starts, watches and ends workers.
//!
//! [`Site`] does the work, synchronously and under file locks, so the CLI needs no daemon. In the
//! daemon, [`Control`] offers the same, and the dispatcher does what `lifecycle::plan` says. The
//! crate decides nothing itself, and knows nothing of HTTP or of other hosts.

mod app;
mod control;
mod create;
mod deliver;
mod desktop;
mod dispatcher;
mod end;
mod error;
mod handoff;
mod heartbeat;
pub mod history;
mod launch;
mod mounts;
mod moves;
mod observer;
mod overview;
mod preflight;
mod process;
mod process_id;
mod prune;
mod reach;
mod records;
pub mod report;
mod request;
mod review;
mod run_dir;
mod shown_file;
mod site;
mod state;
mod step;
mod stop_all;
mod tally;
mod terminal;
mod tmux;
mod unassigned;
mod watcher;
mod worktree;

pub use app::{AppError, Approval, Conversation, Decision, Event, Sent, Turn};
pub use control::Control;
pub use deliver::Delivery;
pub use desktop::FolderDialog;
pub use error::Error;
pub use heartbeat::{check_heartbeat, mark_stopped};
pub use mounts::unless_silent;
pub use overview::{Card, LiveWorker, Overview};
pub use preflight::{check_wrapper, resolve_project_dir, working_dir};
pub use process_id::ProcessId;
pub use reach::{Keyboard, Unassigned, this_node};
pub use request::Applied;
pub use review::{
    Diff, DiffHunk, DiffLine, FileChange, FileDiff, LineComment, Omission, ReviewState,
    WorktreeFacts,
};
pub use shown_file::{NotShown, ShownFile};
pub use site::Site;
pub use state::Bell;
pub use terminal::{ControlMode, Shown, Terminal};
pub use tmux::{SeenPane, Tmux, TmuxError};
pub use unassigned::Claimant;
pub use worktree::{Peers, Work, WorktreeRow};
