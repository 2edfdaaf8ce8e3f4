//! Notes and tasks ("fibers") as markdown files with YAML frontmatter: the library behind `felt`.
//!
//! It is synchronous, prints nothing, and gives no meaning to any key but felt's own.
//!
//! ```
//! use fiber::search::{Filter, Query};
//! use fiber::{Draft, Status, Store};
//!
//! # let project = tempfile::tempdir()?;
//! # let project = project.path();
//! let store = Store::init(project)?;
//! store.add("pottery/kiln", &Draft::new("Build a kiln")?)?;
//!
//! // An edit holds the fiber's lock, and changes only the bytes of the keys that it sets.
//! let mut editor = store.resolve("kiln", project)?.edit()?;
//! editor.set_status(Some(Status::Active))?;
//! editor.set(&["firing", "cone"], 6)?;
//! assert_eq!(editor.commit()?.extras["firing"]["cone"], 6);
//!
//! let index = store.index();
//! let filter = Filter { query: Some(Query::words("cone")?), ..Filter::default() };
//! assert_eq!(index.search(&filter)[0].entry.id(), "pottery/kiln");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Find a store, and a fiber in it | [`Store::discover`], [`Store::resolve`] |
//! | Read one fiber, or all | [`Fiber::read`], [`Store::index`] |
//! | Change one | [`Editor`], with the setters of [`Draft`] |
//! | Add, delete or move one | [`Store::add`], [`Store::remove`], [`Store::nest`] |
//! | Search, or follow links | [`search`], [`links::Graph`], [`links::Web`] |
//! | Keep an index of your own current | [`Store::walk_under`], [`Store::id_of`], [`Stamp`] |
//! | Find and mend faults | [`Store::check`], [`Store::migrate`] |

#![warn(missing_docs)]

mod cache;
mod changes;
pub mod check;
mod document;
mod draft;
mod editor;
mod error;
mod fiber;
mod fields;
mod flaw;
pub mod format;
pub mod fs;
pub mod git;
pub mod id;
mod index;
mod json;
mod key;
pub mod links;
mod lock;
mod moves;
pub mod progress;
mod resolve;
pub mod search;
mod shell;
mod status;
mod store;
mod time;
mod yaml;

pub use changes::Changes;
pub use draft::Draft;
pub use editor::Editor;
pub use error::{Error, Result};
pub use fiber::Fiber;
pub use flaw::Flaw;
pub use index::{Entry, Index, Unreadable};
pub use json::{Listing, json_key};
pub use key::Key;
pub use moves::{Migration, Moved, Rewritten};
pub use resolve::Resolved;
pub use shell::shell_word;
pub use status::Status;
pub use store::{
    FiberFile, Mount, Mounts, Slug, Stamp, Store, Walk, owner_of, redirect_stores,
    refuse_unusable_id,
};
pub use time::Time;
