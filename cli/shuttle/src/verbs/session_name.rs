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
    let pane = run.as_ref().and_then(|run| run.pane());
    let session = pane.map_or_else(|| task.session_name(), |pane| pane.session.clone());
    context.show(&json!({"fiber_id": task.id, "session": session}), &session)
}
