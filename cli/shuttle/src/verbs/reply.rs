use anyhow::Result;
use dispatch::{Error, Sent};
use serde_json::{from_value, json};

use crate::context::Context;
use crate::flags::text_or_stdin;
use crate::remote::Worker;
use crate::sending::{Outgoing, report};

/// Say something to a fiber's worker
///
/// An app worker starts a turn on it, or steers the running one. For a worker in tmux, or the next
/// one if none runs, and while delivery is paused, it is left as a message.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The fiber's id or ULID
    fiber: String,
    /// The message, or `-` to read it from stdin
    text: String,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let worker = context.worker_of(&args.fiber, false)?;
    let (text, name) = (text_or_stdin(args.text)?, worker.name(&args.fiber));
    let Some(sent) = tell_thread(context, &worker, &text)? else {
        let receipt = Outgoing::text(context, text)?.send_to_worker(&worker)?;
        return report(context, &receipt, name);
    };
    let done = match sent.is_steering {
        true => "Sent to the running turn of",
        false => "Started a turn of",
    };
    context.show(&sent, format_args!("{done} {name}"))
}

/// `None` if the task has no thread, or delivery is paused.
fn tell_thread(context: &Context, worker: &Worker, text: &str) -> Result<Option<Sent>> {
    match worker {
        Worker::Here(_) if mesh::pause_marker(&context.env.paths()).exists() => Ok(None),
        Worker::Here(task) => match context.site()?.reply(task, text, None) {
            Err(Error::NoThread(_)) => Ok(None),
            sent => Ok(Some(sent?)),
        },
        Worker::Remote(task) => {
            let reply = task.post(context, "/thread/reply", json!({"text": text}))?;
            let code = &reply.body["error"];
            match reply.status == 404 || code == "no_thread" || code == "paused" {
                true => Ok(None),
                false => Ok(Some(from_value(task.answer(reply)?)?)),
            }
        }
    }
}
