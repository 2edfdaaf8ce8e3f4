use std::path::Path;

use fiber::Result;

use crate::context::{Context, location};

/// Delete a fiber's file
///
/// Its children and the other files in its directory stay, and links to it are not touched.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  felt rm fix-login/cookies")]
pub(crate) struct Args {
    /// The fiber: an id, its unique ending, or a ULID
    #[arg(add = crate::fiber_ids())]
    id: String,
}

pub(crate) fn run(args: Args, context: &mut Context) -> Result<()> {
    let store = context.store()?;
    let found = store.resolve(&args.id, Path::new("."))?.certain(&args.id)?;
    found
        .enclosing
        .as_ref()
        .unwrap_or(&store)
        .remove(&found.id)?;
    context.out.line(format!(
        "Deleted {}{}",
        found.id,
        location(found.enclosing.as_ref())
    ));
    Ok(())
}
