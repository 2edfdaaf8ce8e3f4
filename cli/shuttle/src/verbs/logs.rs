use anyhow::{Context as _, Result};
use serde_json::json;

use crate::context::Context;

/// Print a worker's screen or conversation, or what the last one left there
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The fiber's id or ULID
    fiber: String,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let task = context.read_task(&args.fiber, true)?;
    let text = context.site()?.output(&task)?.with_context(|| {
format!("no worker of {0} has left output on this host; `shuttle status {0}` says where it stands", task.id)
})?;
    context.show(
        &json!({"fiber_id": task.id, "output": text}),
        text.trim_end(),
    )
}
