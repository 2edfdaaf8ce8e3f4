use anyhow::Result;
use serde_json::json;

use crate::context::Context;

/// End an app worker's turn and its commands; it keeps its task, and waits for a reply
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The fiber's id or ULID
    fiber: String,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let task = context.read_task(&args.fiber, false)?;
    let turn_id = context.site()?.interrupt(&task)?;
    let text = match turn_id {
        Some(_) => format!("Interrupted {}", task.id),
        None => format!("{} has no turn running", task.id),
    };
    let value = json!({"interrupted": turn_id.is_some(), "turn_id": turn_id});
    context.show(&value, text)
}
