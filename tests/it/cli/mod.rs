//! The `shuttle` command: its flags, output and exit statuses.

mod daemon;
mod demo;
mod first_day;
mod hub;
mod operation;
mod progress;
mod reading;
mod remotes;
mod settings;
mod status;
mod tunnels;
mod uninstall;
mod up;
mod verbs;
mod workers;

use e2e::{Run, Sandbox, wait_for};
use serde_json::Value;

/// Runs `shuttle` with the words of `line`.
#[track_caller]
fn shuttle(sandbox: &Sandbox, line: &str) -> Run {
    sandbox.shuttle(line.split_whitespace())
}

/// A fiber as felt's JSON has it.
fn read(sandbox: &Sandbox, id: &str) -> Value {
    fiber::Fiber::read(&sandbox.fiber_path(id), id)
        .unwrap()
        .to_json()
        .into()
}

/// Registers the agent `idler`, which says hello and then does nothing.
fn add_idler(sandbox: &Sandbox) {
    sandbox.script_agent("idler", r#"echo "hello from $FIBER"; sleep 600"#);
}

/// Waits for a task's worker, and returns its tmux session.
#[track_caller]
fn await_worker(sandbox: &Sandbox, id: &str) -> String {
    wait_for("the worker runs", || {
        let status = sandbox.shuttle(["status", id, "-j"]).json();
        status["session"].as_str().map(str::to_owned)
    })
}
