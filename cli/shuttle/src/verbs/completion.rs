use anyhow::Result;
use felt_cli::verbs::completion;

use crate::context::Context;

/// Print the script that makes a shell complete verbs, flags and fiber ids
#[derive(clap::Args)]
#[command(long_about = None, after_help = "Examples:
  echo 'source <(shuttle completion bash)' >> ~/.bashrc
  echo 'source <(shuttle completion zsh)' >> ~/.zshrc
  echo 'shuttle completion fish | source' >> ~/.config/fish/config.fish")]
pub(crate) struct Args {
    #[command(flatten)]
    felt: completion::Args,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    context.run_felt(|felt| completion::run(args.felt, "shuttle", felt))
}
