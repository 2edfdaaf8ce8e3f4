use anyhow::Result;
use lifecycle::Verb;

use crate::context::Context;
use crate::flags::Owned;

/// Accept a task that awaits review, or a role's last run
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    fiber: Owned,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    context.apply_on_owner(&args.fiber, Verb::Accept)
}
