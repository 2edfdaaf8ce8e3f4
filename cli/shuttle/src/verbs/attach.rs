use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context as _, Result};
use config::Member;
use dispatch::Tmux;
use fleet::Ssh;
use lifecycle::Run;

use super::remotes;
use crate::context::Context;

const HOP_VARIABLE: &str = "SHUTTLE_ATTACH_HOP";

/// Join a worker's terminal on any host (leave it running with Ctrl-B, then D), or its thread in Codex
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The fiber's id or ULID
    fiber: String,
    /// Look on this host, and not on the one that owns the task
    #[arg(long)]
    host: Option<String>,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let site = context.site()?;
    let is_elsewhere = |host: &&str| *host != site.settings().host_id;
    if let Some(host) = args.host.as_deref().filter(is_elsewhere) {
        let member = remotes::member(context, host)?;
        let member = member
            .with_context(|| format!("there is no remote {host:?}; see `shuttle remotes list`"))?;
        return attach_on(&member, &args.fiber);
    }
    let task = context.read_task(&args.fiber, false)?;
    // A host that was asked over ssh never passes the question on, as the two copies may disagree.
    let may_hop = args.host.is_none() && context.env.get(HOP_VARIABLE).is_none();
    let run = site.live_run(&task);
    if may_hop
        && !matches!(run, Ok(Some(_)))
        && let Some(owner) = task.host().filter(is_elsewhere)
        && let Some(member) = remotes::member(context, owner)?
    {
        return attach_on(&member, task.key.ulid().unwrap_or(&task.id));
    }
    let run = run?;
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

/// That host's own `shuttle` knows where the worker is, and whether it is a terminal or a thread.
fn attach_on(member: &Member, fiber: &str) -> Result<()> {
    let hop = format!("{HOP_VARIABLE}=1");
    let words = Ssh::in_terminal(member, &["env", &hop, "shuttle", "attach", "--", fiber])?;
    let error = Command::new(&words[0]).args(&words[1..]).exec();
    Err(error).with_context(|| format!("cannot run ssh, which reaches {}", member.name))
}
