//! Every test runs on tokio's paused clock, so waits are exact and take no time.

mod dynamic;
mod handles;
mod probe;
mod shutdown;
mod strategies;
mod tasks;
