use anyhow::{Context as _, Result};
use dispatch::Tmux;
use lifecycle::{Surface, VerbError};
use serde_json::json;

use crate::context::Context;
use crate::flags::given;
use crate::output;

/// Make this session a task's worker, without arming the task
///
/// Its tmux session takes the worker's name, and ends when the task is handed off, paused or closed.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The fiber's id or ULID
    fiber: String,
    /// Where the session is: cli (in tmux) or app (the Codex App Server) [default: the task's]
    #[arg(long)]
    surface: Option<Surface>,
    /// The harness's id for the conversation [default: the caller's own]
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// The tmux session [default: this pane's]
    #[arg(long, value_name = "NAME")]
    tmux_session: Option<String>,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let task = context.read_task(&args.fiber, false)?;
    let block = task.block.as_ref();
    let block = block.ok_or_else(|| VerbError::NoBlock(task.id.clone()))?;
    let (surface, named) = (
        args.surface.unwrap_or(block.surface),
        given(&args.tmux_session),
    );
    // The caller's conversation is not the one in a session that it only names.
    let own_session = context.env.caller_session().filter(|_| named.is_none());
    let session = given(&args.session).or(own_session.map(str::to_owned));
    let mut request = json!({
        "fiber_id": task.key.ulid().unwrap_or(&task.id),
        "surface": surface,
        "session_uuid": session,
        "tmux_session": named,
    });
    if surface == Surface::App {
        session.context("this is not inside a Codex thread; name one with --session")?;
    } else if named.is_none() {
        let pane = Tmux::new(&context.env).own_pane()?;
        let pane = pane.context("this is not inside tmux; name a session with --tmux-session")?;
        (request["tmux_session"], request["pane_pid"]) = (pane.session.into(), pane.pid.into());
    }
    let reply = context.client()?.post("/claim", &request)?;
    if context.json {
        output::json(&reply.body)?;
        return reply.success().map(drop);
    }
    let claimed = reply.success()?;
    let place = claimed["tmux_session"]
        .as_str()
        .or(claimed["thread_id"].as_str());
    output::say(format_args!(
        "Claimed {} for {}",
        task.id,
        place.unwrap_or_default()
    ))
}
