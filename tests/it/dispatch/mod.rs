//! The daemon running workers in real tmux.

mod bad_input;
mod holds;
mod mounts;
mod pruning;
mod recovery;
mod runs;
#[cfg(target_os = "linux")]
mod shortages;
mod stopping;
mod users_tmux;
