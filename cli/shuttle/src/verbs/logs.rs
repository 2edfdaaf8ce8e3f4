use anyhow::{Context as _, Result};
use serde_json::{from_value, json};

use crate::context::Context;
use crate::remote::Worker;

/// Print a worker's screen or conversation, or what the last one left there
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The fiber's id or ULID
    fiber: String,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let worker = context.worker_of(&args.fiber, true)?;
    let (output, host) = match &worker {
        Worker::Here(task) => (context.site()?.output(task)?, "this host"),
        Worker::Remote(task) => {
            let output = from_value(task.get(context, "/output")?["output"].clone())?;
            (output, task.host.as_str())
        }
    };
    let name = worker.name(&args.fiber);
    let text = output.with_context(|| {
        format!("no worker of {name} has left output on {host}; `shuttle status {name}` says where it stands")
    })?;
    context.show(&json!({"fiber_id": name, "output": text}), text.trim_end())
}
