//! The library, through its public API.

mod editing;
mod store;
mod support;
