//! End-to-end tests, a module per topic.

mod app_server;
mod cli;
mod dispatch;
mod harnesses;
mod imports;
mod main_job;
