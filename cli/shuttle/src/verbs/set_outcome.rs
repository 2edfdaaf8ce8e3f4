use std::io::IsTerminal;

use anyhow::{Result, bail};
use lifecycle::Verb;

use crate::context::Context;
use crate::flags::{Owned, read_text};

/// Set the line that a task's card shows
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    fiber: Owned,
    /// The text [default: read from stdin]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    outcome: Option<String>,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let outcome = match args.outcome {
        Some(text) => text,
        None if std::io::stdin().is_terminal() => bail!("pass --outcome, or pipe the text in"),
        None => read_text("-".as_ref())?.trim_end_matches('\n').to_owned(),
    };
    context.apply_on_owner(&args.fiber, Verb::SetOutcome(outcome))
}
