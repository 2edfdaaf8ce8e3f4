use anyhow::Result;
use lifecycle::{Kind, Verb};

use crate::context::Context;
use crate::flags::{Owned, given};

/// Change a task's kind or schedule, and leave its status alone
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    fiber: Owned,
    /// oneshot, standing or pinned [default: as it is]
    kind: Option<Kind>,
    /// Five cron fields, for a standing role
    #[arg(short, long, value_name = "CRON")]
    schedule: Option<String>,
    /// The schedule's time zone
    #[arg(short = 'z', long, value_name = "ZONE")]
    tz: Option<String>,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    context.apply_on_owner(
        &args.fiber,
        Verb::Reshape {
            kind: args.kind,
            expr: given(&args.schedule),
            tz: given(&args.tz),
        },
    )
}
