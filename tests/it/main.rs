//! End-to-end tests, a module per topic.

mod agents;
mod app_server;
mod capture;
mod cli;
mod connectors;
mod delivery;
mod discovery;
mod dispatch;
mod fleet;
mod harnesses;
mod history;
mod imports;
mod main_job;
mod manual;
mod mesh;
mod overnight;
mod package;
mod past_sessions;
mod plugin;
mod worktrees;
