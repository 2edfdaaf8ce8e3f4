use anyhow::Result;
use serde_json::json;

use crate::client::if_up;
use crate::context::Context;
use crate::output;

/// Print the daemon's version as JSON, or this program's if it is down
#[derive(clap::Args)]
pub(crate) struct Args {}

pub(crate) fn run(_: Args, context: &Context) -> Result<()> {
    if let Some(reply) = if_up(context.client()?.get("/version"))? {
        return output::json(&reply.success()?);
    }
    let version = env!("CARGO_PKG_VERSION");
    context.show(
        &json!({"mix_vsn": version, "ready": false}),
        format_args!("shuttle {version} (no daemon is running)"),
    )
}
