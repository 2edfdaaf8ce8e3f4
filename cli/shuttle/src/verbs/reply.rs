use std::path::Path;

use anyhow::Result;
use serde_json::{from_value, json};

use crate::context::Context;
use crate::flags::read_text;
use crate::remote::Worker;

/// Send a message to an app worker: it starts a turn, or steers the running one
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The fiber's id or ULID
    fiber: String,
    /// The message, or `-` to read it from stdin
    text: String,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let worker = context.worker_of(&args.fiber, false)?;
    let text = match args.text.as_str() {
        "-" => read_text(Path::new("-"))?,
        _ => args.text,
    };
    let sent = match &worker {
        Worker::Here(task) => context.site()?.reply(task, &text, None)?,
        Worker::Remote(task) => {
            from_value(task.ask(context, "/thread/reply", json!({"text": text}))?)?
        }
    };
    let done = match sent.is_steering {
        true => "Sent to the running turn of",
        false => "Started a turn of",
    };
    context.show(&sent, format_args!("{done} {}", worker.name(&args.fiber)))
}
