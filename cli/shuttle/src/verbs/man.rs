use anyhow::Result;
use felt_cli::verbs::man;

use crate::context::Context;

/// Write the man pages: shuttle.1, and one for each verb
#[derive(clap::Args)]
#[command(long_about = None, after_help = "Examples:
  shuttle man ~/.local/share/man/man1")]
pub(crate) struct Args {
    #[command(flatten)]
    felt: man::Args,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    context.run_felt(|felt| man::run(args.felt, crate::command(), felt))
}
