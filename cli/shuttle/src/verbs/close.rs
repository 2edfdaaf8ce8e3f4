use anyhow::Result;
use lifecycle::Verb;

use crate::context::Context;
use crate::flags::Owned;

/// Close a task, for review or with your verdict
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    fiber: Owned,
    /// Accept the work (true) or discard it (false)
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true", value_parser = clap::builder::BoolishValueParser::new())]
    tempered: Option<bool>,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    context.apply_on_owner(
        &args.fiber,
        Verb::Close {
            verdict: args.tempered,
            kill: false,
        },
    )
}
