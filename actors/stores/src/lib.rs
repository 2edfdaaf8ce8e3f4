//! Fiber I/O for shuttle: a watched index of every store, and edits under a fiber's lock.
//!
//! It also keeps the settings current, since they say which stores there are. It knows nothing of
//! workers.

mod actor;
mod bulk;
mod catalog;
mod duplicates;
mod files;
mod index;
mod locate;
mod notes;
mod reading;
mod revision;
mod roster;
mod search;
mod settings;
mod watch;
mod web;
mod writer;

pub use actor::Stores;
pub use bulk::own_fibers;
pub use duplicates::{Digest, digest};
pub use index::{Entry, Index, Listing};
pub use locate::{LocateError, Location};
pub use revision::{Clash, Wording};
pub use roster::{Member, Roster};
pub use search::Hit;
pub use settings::{LiveSettings, Settings, SettingsError};
pub use watch::{Changes, Pace, Watch};
pub use writer::LockedTask;
