//! A seeded soak: three hosts do their work while faults are dealt to them, round after round.
//!
//! It judges by what workers and agents wrote down themselves, and by the files.

mod app_server;
mod edits;
mod evidence;
mod faults;
mod files;
mod gauges;
mod host;
mod inbox;
mod isolation;
mod messages;
mod process;
mod recovery;
mod report;
mod sabotage;
mod soak;
mod tasks;
mod worker;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

#[derive(Parser)]
struct Args {
    /// For how long to deal faults. Each kind is dealt once, however short this is
    #[arg(long, default_value_t = 30.0)]
    minutes: f64,
    /// Chooses the faults, their order and their hosts [default: at random]
    #[arg(long)]
    seed: Option<u64>,
    /// How many workers the three hosts keep running between them
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u16).range(12..=1000))]
    workers: u16,
    /// How many seconds the hosts may go without getting any better
    #[arg(long, default_value_t = 180)]
    patience: u64,
    /// Deal only these faults
    #[arg(long, value_delimiter = ',')]
    only: Vec<faults::Fault>,
    /// Deal no fault, and break what each check guards, to show that it can fail
    #[arg(long)]
    sabotage: bool,
    /// Where a failed run leaves its evidence [default: beside this program]
    #[arg(long)]
    out: Option<PathBuf>,
    #[command(subcommand)]
    part: Option<Part>,
}

#[derive(Subcommand)]
enum Part {
    /// Be a task's worker
    #[command(hide = true)]
    Worker { evidence: PathBuf, shuttle: PathBuf },
}

fn main() -> ExitCode {
    let args = Args::parse();
    match &args.part {
        Some(Part::Worker { evidence, shuttle }) => worker::work(evidence, shuttle),
        None => {
            isolation::enter();
            soak::run(&args)
        }
    }
}
