use anyhow::Result;
use serde_json::json;

use crate::context::Context;
use crate::flags::{Message, Owned};
use crate::output;

/// Ask the daemon to start a task's worker now
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    fiber: Owned,
    /// Start it whatever its status or schedule
    #[arg(long)]
    ad_hoc: bool,
    /// Start a new conversation, where the last would be resumed
    #[arg(long)]
    fresh: bool,
    #[command(flatten)]
    message: Message,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let task = context.read_task(&args.fiber.id, false)?;
    let request = json!({
        // Two stores may share an id, but not a ULID.
        "fiber_id": task.key.ulid().or(task.path.to_str()).unwrap_or(&task.id),
        "force": args.ad_hoc,
        "ad_hoc": args.ad_hoc,
        "resume_mode": args.fresh.then_some("fresh"),
        "user_message": args.message.read()?,
    });
    let reply = context.client()?.post("/dispatch", &request)?;
    output::json(&reply.body)?;
    reply.success().map(drop)
}
