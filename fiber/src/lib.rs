//! Notes and tasks ("fibers") as markdown files with YAML frontmatter.
//!
//! This crate is synchronous, and gives no meaning to any key but felt's own.

mod document;
mod draft;
mod editor;
mod error;
mod fiber;
pub mod fs;
pub mod git;
pub mod id;
mod json;
mod key;
mod lock;
mod resolve;
mod store;
mod time;
mod yaml;

pub use draft::Draft;
pub use editor::Editor;
pub use error::{Error, Result};
pub use fiber::{Fiber, Flaw, Status};
pub use key::Key;
pub use resolve::Resolved;
pub use store::{FiberFile, Mount, Mounts, Stamp, Store, Walk};
pub use time::Time;
