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
mod limits;
mod main_job;
mod manual;
mod mesh;
mod metrics;
mod overnight;
mod package;
mod parsers;
mod past_sessions;
mod plugin;
mod stored;
mod worktrees;
