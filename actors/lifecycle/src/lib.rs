//! The rules of shuttle, as functions of state and time. Nothing here reads a clock, a disk or tmux.
