use anyhow::Result;
use serde_json::{from_value, json};

use crate::context::Context;
use crate::remote::Worker;

/// End an app worker's turn and its commands; it keeps its task, and waits for a reply
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The fiber's id or ULID
    fiber: String,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let worker = context.worker_of(&args.fiber, false)?;
    let turn_id = match &worker {
        Worker::Here(task) => context.site()?.interrupt(task)?,
        Worker::Remote(task) => {
            from_value(task.ask(context, "/thread/interrupt", json!({}))?["turn_id"].clone())?
        }
    };
    let name = worker.name(&args.fiber);
    let text = match turn_id {
        Some(_) => format!("Interrupted {name}"),
        None => format!("{name} has no turn running"),
    };
    let value = json!({"interrupted": turn_id.is_some(), "turn_id": turn_id});
    context.show(&value, text)
}
