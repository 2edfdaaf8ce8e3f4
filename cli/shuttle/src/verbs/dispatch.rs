use anyhow::Result;
use serde_json::json;

use crate::context::{Context, Found};
use crate::flags::{Message, Owned};
use crate::output;
use crate::remote::Whereabouts;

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
    let found = context.locate_anywhere(&args.fiber.id, false);
    let place = context.whereabouts(&args.fiber, found.map(Found::at))?;
    let mut request = json!({
        "force": args.ad_hoc,
        "ad_hoc": args.ad_hoc,
        "resume_mode": args.fresh.then_some("fresh"),
        "user_message": args.message.read()?,
    });
    let reply = match place {
        Whereabouts::Remote(task) => task.post(context, "/dispatch", request)?,
        Whereabouts::Here(found) => {
            let task = context.site()?.identify(&found.location)?;
            // Two stores may share an id, but not a ULID.
            request["fiber_id"] = task
                .key
                .ulid()
                .or(task.path.to_str())
                .unwrap_or(&task.id)
                .into();
            context.client()?.post("/dispatch", &request)?
        }
    };
    output::json(&reply.body)?;
    reply.success().map(drop)
}
