//! The library, through its public API.

mod cache;
mod editing;
mod editing_properties;
mod links;
mod moves;
mod reading;
mod store;
mod support;
