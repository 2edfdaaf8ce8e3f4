use anyhow::Result;

use crate::context::Context;
use crate::output;

/// Print the daemon's state as JSON
#[derive(clap::Args)]
pub(crate) struct Args {}

pub(crate) fn run(_: Args, context: &Context) -> Result<()> {
    output::json(&context.client()?.get("/state")?.success()?)
}
