//! End-to-end tests, a module per topic.

mod agents;
mod app_server;
mod cli;
mod dispatch;
mod harnesses;
mod history;
mod imports;
mod main_job;
mod plugin;
