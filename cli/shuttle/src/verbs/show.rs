use anyhow::Result;
use felt_cli::verbs::show;

use crate::context::Context;

/// Print a fiber as felt does; JSON adds its resolved agent and schedule
#[derive(clap::Args)]
#[command(long_about = None, after_help = "Examples:
  shuttle show fix-login -j")]
pub(crate) struct Args {
    #[command(flatten)]
    felt: show::Args,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    context.run_felt(|felt| show::run(args.felt, felt))
}
