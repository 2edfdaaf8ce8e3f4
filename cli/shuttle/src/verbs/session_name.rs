use anyhow::Result;
use serde_json::json;

use crate::context::Context;

/// Print the name of a task's tmux session
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The fiber's id or ULID
    fiber: String,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let task = context.read_task(&args.fiber, false)?;
    // A fiber that was renamed in mid-run has a worker under its old name.
    let run = context.site()?.live_run(&task)?;
    let live = run.as_ref().and_then(|run| run.tmux_session());
    let session = live.map_or_else(|| task.session_name(), str::to_owned);
    context.show(&json!({"fiber_id": task.id, "session": session}), &session)
}
