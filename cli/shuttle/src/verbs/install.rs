use anyhow::Result;
use lifecycle::Kind;

use crate::context::Context;
use crate::flags::NewBlock;

/// Arm a fiber, so that an agent works on it until it is closed
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    block: NewBlock,
    /// Leave it as a draft
    #[arg(long)]
    disabled: bool,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    args.block
        .install(context, Kind::Oneshot, None, args.disabled)
}
