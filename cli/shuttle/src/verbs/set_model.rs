use anyhow::Result;
use lifecycle::{Axes, Verb};

use crate::context::Context;
use crate::flags::Owned;

/// Change the agent of a task's next worker, and nothing else
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    fiber: Owned,
    /// The agent; `shuttle agents` lists them
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    agent: String,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let axes = Axes {
        agent: Some(args.agent),
        ..Axes::default()
    };
    context.apply_on_owner(&args.fiber, Verb::SetAxes(axes))
}
