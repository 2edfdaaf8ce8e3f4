//! The API over real sockets, in front of the real stores, dispatcher and tmux.

mod boundary;
mod content;
mod description;
mod files;
mod reads;
mod rig;
mod settings;
mod stream;
mod writes;
