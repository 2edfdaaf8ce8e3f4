use std::path::Path;

use anyhow::Result;
use fiber::Store;
use stores::Location;

use crate::context::{Context, Found};

/// End this worker's session, so that a fresh one carries on from its notes
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The worker's own fiber. Another's exact id marks that one handed off, and ends nothing
    fiber: String,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let site = context.site()?;
    let is_exact =
        |found: &Found| found.location.id == args.fiber || fiber::id::is_ulid(&args.fiber);
    // A worker that misspells its fiber, or has wandered out of the store, still means its own.
    let own = site.own_fiber_path().and_then(|path| location_of(&path));
    let found = match (context.locate(&args.fiber, false), own) {
        (Ok(named), _) if is_exact(&named) => named,
        (_, Some(own)) => Found::at(own),
        (named, None) => named?,
    };
    let applied = site.handoff(&found.location)?;
    let reported = context.report(&found, &applied);
    site.hang_up(&applied.task)?;
    reported
}

fn location_of(path: &Path) -> Option<Location> {
    let path = path.canonicalize().ok()?;
    let store = Store::discover(path.parent()?).ok()?;
    Some(Location {
        id: store.id_of(&path)?,
        store: store.project_dir().into(),
        path,
    })
}
