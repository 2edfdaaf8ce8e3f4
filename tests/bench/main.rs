//! Measures the real programs, each against a floor that is measured in the same run.

mod daemon;
mod felt;
mod fleet;
mod hot_code;
mod mesh;
mod messages;
mod store;
mod survey;
mod table;
mod webhooks;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};

#[derive(Parser)]
struct Args {
    /// Which tables to print [default: all]
    tables: Vec<Table>,
    #[command(flatten)]
    store: store::Spec,
    /// Another felt, to measure beside ours
    #[arg(long)]
    peer: Option<PathBuf>,
    /// How many messages to store
    #[arg(long, default_value_t = 1_000_000)]
    messages: usize,
    #[command(flatten)]
    mesh: mesh::Spec,
    /// Measure nothing, and list here the functions that every daemon runs
    #[arg(long, value_name = "FILE")]
    hot_code: Option<PathBuf>,
    #[command(flatten)]
    survey: survey::Options,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Table {
    Felt,
    Daemon,
    Messages,
    /// Takes a minute
    Idle,
    /// Starts 50 daemons
    Fleet,
    Webhooks,
    /// Starts NATS, Syncthing and 50 daemons
    Mesh,
    /// Every verb, route and tool, at up to ten times --fibers. Takes minutes
    Survey,
}

fn main() {
    let args = Args::parse();
    if let Some(file) = &args.hot_code {
        return hot_code::list(&args.store, file);
    }
    let tables = if args.tables.is_empty() {
        Table::value_variants()
    } else {
        &args.tables
    };
    for table in tables {
        match table {
            Table::Felt => felt::measure(&args.store, args.peer.as_deref()),
            Table::Daemon => daemon::measure_reactions(&args.store),
            Table::Fleet => fleet::measure(&args.store),
            Table::Messages => messages::measure(args.messages),
            Table::Webhooks => webhooks::measure(),
            Table::Mesh => mesh::measure(&args.mesh),
            Table::Survey => survey::measure(&args.store, &args.survey),
            Table::Idle => daemon::measure_idle(&args.store),
        }
    }
}
