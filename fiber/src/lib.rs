//! Notes and tasks ("fibers") as markdown files with YAML frontmatter.
//!
//! This crate is synchronous, and gives no meaning to any key but felt's own.

pub mod check;
mod document;
mod draft;
mod editor;
mod error;
mod fiber;
pub mod fs;
pub mod git;
pub mod id;
mod index;
mod json;
mod key;
pub mod links;
mod lock;
mod moves;
mod resolve;
pub mod search;
mod store;
mod time;
mod yaml;

pub use draft::Draft;
pub use editor::Editor;
pub use error::{Error, Result};
pub use fiber::{Fiber, Flaw, Status};
pub use index::{Entry, Index, Unreadable};
pub use json::{Listing, json_key};
pub use key::Key;
pub use moves::{Migration, Moved, Rewritten};
pub use resolve::Resolved;
pub use store::{FiberFile, Mount, Mounts, Slug, Stamp, Store, Walk, owner_of};
pub use time::Time;
