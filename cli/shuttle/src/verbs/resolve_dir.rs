use anyhow::Result;
use serde_json::json;

use crate::context::Context;

/// Expand a project directory, and check that it exists
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A directory, which may use ~ and $VARIABLES
    dir: String,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let dir = dispatch::resolve_project_dir(&context.env, &args.dir)?;
    context.show(&json!({"path": dir.to_string_lossy()}), dir.display())
}
