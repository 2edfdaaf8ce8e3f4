use anyhow::{Result, bail};
use lifecycle::Verb;

use crate::context::Context;
use crate::flags::{Message, Owned, given};

/// Arm a closed task again, clearing its verdict
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    fiber: Owned,
    /// Reopen it without arming it
    #[arg(long)]
    as_draft: bool,
    /// Set the directory that the worker runs in
    #[arg(long, value_name = "DIR")]
    project_dir: Option<String>,
    /// Also mark the last run as ended, so that the next one starts fresh
    #[arg(long, hide = true)]
    conclude_run: bool,
    #[command(flatten)]
    message: Message,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    if args.message.is_given() {
        bail!("a message needs a launch to carry it; use `shuttle dispatch --ad-hoc --message`");
    }
    let verb = Verb::Reopen {
        as_draft: args.as_draft,
        project_dir: given(&args.project_dir),
        conclude: args.conclude_run,
    };
    context.apply(&args.fiber.id, verb)
}
