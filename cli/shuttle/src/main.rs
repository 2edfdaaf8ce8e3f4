//! The `shuttle` command: a file per verb, and the wiring of the daemon's tree.
//!
//! Verbs parse and print. What they do to a task is decided in `lifecycle` and done by `dispatch`.

mod browser;
mod client;
mod context;
mod daemon;
mod flags;
mod output;
mod verbs;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

use crate::context::Context;

/// Run a coding agent for each armed fiber, and watch them on a board
#[derive(Parser)]
#[command(
    name = "shuttle",
    version,
    after_help = "\
To begin, in a project:
  shuttle up
  felt add fix-login \"Fix the login page\"
  shuttle install fix-login --project-dir .

Or see it work first, with no API key: shuttle demo"
)]
struct Cli {
    /// Use the store in this directory, and not the nearest one
    #[arg(short = 'C', long, global = true, value_name = "DIR")]
    store: Option<PathBuf>,
    /// Print JSON
    #[arg(short, long, global = true)]
    json: bool,
    #[command(subcommand)]
    verb: verbs::Command,
}

/// Ends the command with this status and no message, as the verb has said all there is to say.
#[derive(Debug, thiserror::Error)]
#[error("exit status {0}")]
struct Exit(u8);

fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(usage) => {
            let _ = usage.print();
            return ExitCode::from(u8::from(usage.use_stderr()));
        }
    };
    let Err(error) = cli.verb.run(&Context::new(cli.store, cli.json)) else {
        return ExitCode::SUCCESS;
    };
    if let Some(Exit(status)) = error.downcast_ref() {
        return ExitCode::from(*status);
    }
    output::note(format_args!("error: {error:#}"));
    ExitCode::FAILURE
}
