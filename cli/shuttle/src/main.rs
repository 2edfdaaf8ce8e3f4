//! The `shuttle` command: a file per verb, and the wiring of the daemon's tree.
//!
//! Verbs parse and print. What they do to a task is decided in `lifecycle` and done by `dispatch`.
//! No other crate knows of this one, so nothing that the board needs as well belongs here.

mod activity;
mod arming;
mod browser;
mod client;
mod context;
mod daemon;
mod flags;
mod letters;
mod mcp_output;
mod mesh_events;
mod output;
mod remote;
mod remote_history;
mod report;
mod sending;
mod stdio;
mod verbs;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};

use crate::context::Context;

/// Run a coding agent for each armed fiber, and watch them on a board
#[derive(Parser)]
#[command(
    name = "shuttle",
    args_override_self = true,
    version,
    after_help = "\
To begin, in a project:
  shuttle up
  felt add fix-login \"Fix the login page\"
  shuttle install fix-login

Or see it work first, with no API key: shuttle demo"
)]
struct Cli {
    /// Use the store in this directory, and not the nearest one
    #[arg(short = 'C', long, global = true, value_name = "DIR", value_hint = clap::ValueHint::DirPath, help_heading = "Global options")]
    store: Option<PathBuf>,
    /// Print JSON
    #[arg(short, long, global = true, help_heading = "Global options")]
    json: bool,
    #[command(subcommand)]
    verb: verbs::Command,
}

/// Ends the command with this status and no message, as the verb has said all there is to say.
#[derive(Debug, thiserror::Error)]
#[error("exit status {0}")]
struct Exit(u8);

/// For the few verbs that call async code. The daemon builds its own.
fn small_runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
}

/// The whole command line, for man pages and completions.
fn command() -> clap::Command {
    let complete_ids = |arg: clap::Arg| match arg.get_value_names() {
        Some([name]) if name == "FIBER" => arg.add(felt_cli::fiber_ids()),
        _ => arg,
    };
    Cli::command().mut_subcommands(|verb| verb.mut_args(complete_ids))
}

/// The help, with the verbs of a first day alone.
fn first_help() -> clap::builder::StyledStr {
    let first = "up demo install repeat status attach logs message pause diff accept digest doctor";
    let all = Cli::command();
    let examples = all.get_after_help().cloned().unwrap_or_default();
    all.mut_subcommands(|verb| {
        let is_first = first.split(' ').any(|name| name == verb.get_name());
        verb.hide(!is_first)
    })
    .after_help(format!("{examples}\n`shuttle --help` lists every command."))
    .render_help()
}

fn main() -> ExitCode {
    felt_cli::answer_the_shell(command);
    if std::env::args_os().len() == 1 {
        let _ = output::say(first_help());
        return ExitCode::SUCCESS;
    }
    let cli = match felt_cli::parse_arguments::<Cli>() {
        Ok(cli) => cli,
        Err(usage) if usage.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
            let _ = output::say(usage);
            return ExitCode::SUCCESS;
        }
        Err(usage) => {
            let _ = usage.print();
            // A usage error is 1, like any other.
            return ExitCode::from(u8::from(usage.use_stderr()));
        }
    };
    let context = Context::new(cli.store, cli.json);
    let result = cli.verb.run(&context);
    match result.as_ref().err().and_then(|error| error.downcast_ref()) {
        Some(Exit(status)) => ExitCode::from(*status),
        None => context
            .felt()
            .finish(result.map_err(|error| format!("{error:#}"))),
    }
}
