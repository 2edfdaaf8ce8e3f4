//! End-to-end tests, a module per topic.

mod dispatch;
mod harnesses;
mod imports;
