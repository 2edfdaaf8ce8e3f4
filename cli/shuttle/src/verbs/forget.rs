use anyhow::Result;
use serde_json::json;

use crate::context::Context;

/// Declare that a worker on a machine that is gone has ended
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The fiber's id or ULID
    fiber: String,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let location = context.locate(&args.fiber, false)?.location;
    let forgotten = context.site()?.forget(&location)?.is_some();
    let what = if forgotten {
        "Forgot the worker of"
    } else {
        "No worker is recorded for"
    };
    context.show(
        &json!({"fiber_id": location.id, "forgotten": forgotten}),
        format_args!("{what} {}", location.id),
    )
}
