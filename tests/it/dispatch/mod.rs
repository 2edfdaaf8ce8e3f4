//! The daemon running workers in real tmux.

mod bad_input;
mod holds;
mod recovery;
mod runs;
mod stopping;
