//! felt's command line: flags in, text and JSON out. What a verb does is in [`fiber`].
//!
//! It has no async runtime, and knows nothing of the programs built on it. Those can offer a verb as
//! their own: flatten its `Args` into their parser, and call its `run` with a [`Context`].

mod arguments;
mod complete;
mod context;
mod listing;
mod plugin;
mod printer;
mod progress;
mod release;
mod system;
pub mod verbs;

use std::process::ExitCode;

use clap::{ArgAction, CommandFactory, Parser};

pub use arguments::parse_arguments;
pub use complete::{answer_the_shell, fiber_ids};
pub use context::{Context, Globals, note, warn};
pub use printer::{Printer, inert};
pub use progress::show_progress;

/// Tasks and notes as markdown files in git
///
/// Each is a "fiber": a markdown file with YAML frontmatter, in a directory of its own below
/// .felt/. That directory is its id. There is no database, so any editor will do as well.
#[derive(Parser)]
#[command(
    name = "felt",
    version = concat!("version ", env!("CARGO_PKG_VERSION")),
    disable_version_flag = true,
    args_override_self = true,
    max_term_width = 100,
    after_help = "Examples:
  felt init
  felt add fix-login \"Fix the login page\" -s open -t bug
  felt ls
  felt edit fix-login -s closed -o \"The cookie had expired\""
)]
struct Cli {
    #[command(subcommand)]
    verb: Option<verbs::Verb>,

    #[command(flatten)]
    globals: Globals,

    /// Print the version
    #[arg(short = 'v', short_alias = 'V', long, action = ArgAction::Version)]
    version: (),
}

/// The whole command line, for help, man pages and completions.
pub fn command() -> clap::Command {
    Cli::command()
}

/// Runs felt on the process's arguments.
pub fn main() -> ExitCode {
    answer_the_shell(command);
    show_progress();
    match parse_arguments() {
        Ok(Cli {
            verb: Some(verb),
            globals,
            ..
        }) => {
            let mut context = Context::new(globals);
            let result = verb.run(&mut context);
            context.finish(result)
        }
        Ok(_) => {
            let _ = command().print_help();
            ExitCode::SUCCESS
        }
        Err(error) => {
            let _ = error.print();
            // A usage error is 1, like any other.
            ExitCode::from(u8::from(error.use_stderr()))
        }
    }
}
