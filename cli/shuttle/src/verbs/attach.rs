use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context as _, Result};
use dispatch::Tmux;
use lifecycle::Run;

use crate::context::Context;

/// Join a worker's terminal (leave it running with Ctrl-B, then D), or its thread in Codex
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The fiber's id or ULID
    fiber: String,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let task = context.read_task(&args.fiber, false)?;
    let run = context.site()?.live_run(&task)?;
    if let Some(run) = &run
        && let Some((thread, id)) = run.thread().zip(run.thread_id())
    {
        let remote = format!("unix://{}", thread.socket.display());
        let mut codex = Command::new("codex");
        codex.args(["resume", "--remote", &remote, id]);
        return Err(codex.exec()).context("cannot run codex, which shows an app worker's thread");
    }
    let (tmux, session, socket) = match run.as_ref().and_then(Run::pane) {
        Some(pane) => (
            Tmux::holding(&context.env, pane),
            pane.session.clone(),
            pane.socket.clone(),
        ),
        // A worker that another daemon started is in no record.
        None => {
            let tmux = Tmux::new(&context.env);
            let mut panes = tmux.worker_panes()?.into_iter();
            let pane = panes.find(|pane| !pane.is_dead && task.matches_session(&pane.session));
            let pane = pane.with_context(|| {
                format!(
                    "{0} has no live worker; `shuttle status {0}` says why",
                    task.id
                )
            })?;
            (tmux, pane.session, pane.socket)
        }
    };
    // From inside the same server, attaching would nest it in itself.
    let own_socket = context
        .env
        .get("TMUX")
        .and_then(|value| value.split(',').next());
    let verb = if own_socket == socket.to_str() {
        "switch-client"
    } else {
        "attach-session"
    };
    let error = tmux
        .command()?
        .args([verb, "-t", &format!("={session}")])
        .exec();
    Err(error).context("cannot run tmux")
}
