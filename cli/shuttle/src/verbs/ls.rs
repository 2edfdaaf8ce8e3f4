use anyhow::Result;
use felt_cli::verbs::ls;

use crate::context::Context;

/// List fibers as felt does; JSON adds each task's resolved agent and schedule
#[derive(clap::Args)]
#[command(long_about = None, after_help = "Examples:
  shuttle ls -s active -j")]
pub(crate) struct Args {
    #[command(flatten)]
    felt: ls::Args,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    context.run_felt(|felt| ls::run(args.felt, felt))
}
