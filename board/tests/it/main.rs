//! The API over real sockets, in front of the real stores, dispatcher and tmux.

mod boundary;
mod description;
mod reads;
mod rig;
mod stream;
mod writes;
