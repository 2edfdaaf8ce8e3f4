use anyhow::Result;
use lifecycle::Verb;

use crate::context::Context;
use crate::flags::{Owned, given};

/// Arm a draft, or lift whatever holds an armed task
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    fiber: Owned,
    /// Set the directory that the worker runs in
    #[arg(long, value_name = "DIR")]
    project_dir: Option<String>,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    context.apply_on_owner(
        &args.fiber,
        Verb::Resume {
            project_dir: given(&args.project_dir),
        },
    )
}
