mod everything;

use anyhow::Result;
use lifecycle::Verb;

use crate::context::Context;
use crate::flags::Owned;

/// Remove a fiber's shuttle block, or with --everything, take shuttle off this machine
///
/// A worker whose block is removed keeps running.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The fiber's id or ULID
    #[arg(value_name = "FIBER", required_unless_present = "everything")]
    id: Option<String>,
    /// Refuse a fiber that another host owns, instead of asking that host
    #[arg(long)]
    local: bool,
    /// Stop the daemon, and remove its service, the tunnels and all that was added to your agents
    ///
    /// Your fibers, settings and history are kept, as is any worktree with unmerged work.
    #[arg(long, conflicts_with_all = ["id", "local"])]
    everything: bool,
    /// With --everything, stop the workers that are running
    #[arg(long, conflicts_with = "id")]
    force: bool,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let local = args.local;
    match args.id {
        Some(id) => context.apply_on_owner(&Owned { id, local }, Verb::Uninstall),
        None => everything::run(args.force, context),
    }
}
