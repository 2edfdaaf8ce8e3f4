//! End-to-end tests, a module per topic.

mod harnesses;
mod imports;
