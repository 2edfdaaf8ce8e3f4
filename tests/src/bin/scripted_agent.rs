//! A stand-in for a harness with its adapter. It appends each delivery to a history file before it
//! acknowledges, and runs `shuttle mcp` on its own standard input and output.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use clap::Parser;
use e2e::Adapter;
use serde_json::Value;

const RECONNECT: Duration = Duration::from_millis(20);

#[derive(Parser)]
struct Args {
    shuttle: PathBuf,
    history: PathBuf,
    /// The fields of the `register` frame that differ from the usual, as JSON.
    register: String,
}

fn main() {
    let args = Args::parse();
    let register: Value = serde_json::from_str(&args.register).expect("a JSON object");
    let history = args.history.clone();
    std::thread::spawn(move || Adapter::take_deliveries(&history, &register, RECONNECT));
    Command::new(args.shuttle)
        .arg("mcp")
        .status()
        .expect("run shuttle mcp");
}
