use anyhow::Result;
use lifecycle::Verb;

use crate::context::Context;
use crate::flags::Owned;

/// Make a task a draft again, and stop its worker
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    fiber: Owned,
    /// Let the worker finish its run
    #[arg(long)]
    no_kill: bool,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    context.apply_on_owner(
        &args.fiber,
        Verb::Pause {
            kill: !args.no_kill,
        },
    )
}
