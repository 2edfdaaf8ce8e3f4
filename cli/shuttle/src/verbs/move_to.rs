use anyhow::{Result, bail};
use lifecycle::Verb;

use crate::context::Context;
use crate::flags::{Owned, given};
use crate::output;
use crate::remote::require_absolute;

/// Give a task to another host, stopping its worker on the old one first
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    fiber: Owned,
    /// The new host, as `shuttle fleet` names it
    host: String,
    /// Set the directory that the worker runs in, on the new host
    #[arg(long, value_name = "DIR")]
    project_dir: Option<String>,
    /// Accept a host that is not in this one's fleet
    #[arg(long)]
    force: bool,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let (host, project_dir) = (args.host, given(&args.project_dir));
    if !args.force && host != config::host_id(&context.env)? && !context.is_member(&host)? {
        bail!(
            "no host {host:?} is known to a running daemon here; `shuttle fleet` lists the hosts, and --force takes any"
        );
    }
    if let Some(dir) = &project_dir {
        require_absolute(dir, &host)?;
    }
    let next = format!(
        "{host} takes it up when its copy of the store has this change; commit it and `felt sync --push` on the old host, then `felt sync` there."
    );
    context.apply_on_owner(&args.fiber, Verb::Move { host, project_dir })?;
    output::note(next);
    Ok(())
}
