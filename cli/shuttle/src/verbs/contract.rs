use anyhow::Result;

use crate::context::Context;
use crate::output;

/// Print the level of the contract between this command and a daemon
#[derive(clap::Args)]
pub(crate) struct Args {}

pub(crate) fn run(_: Args, _: &Context) -> Result<()> {
    output::say(board::CONTRACT)
}
