use anyhow::Result;
use lifecycle::{Axes, Surface, Verb};

use crate::context::Context;
use crate::flags::{Owned, given};

/// Change how a task's next worker is launched
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    fiber: Owned,
    /// The agent; `shuttle agents` lists them [default: as it is]
    agent: Option<String>,
    /// One of the agent's effort levels, or "" for its default
    #[arg(long, value_name = "LEVEL")]
    effort: Option<String>,
    /// Let the agent drive Chrome, or stop it with --chrome=false
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    chrome: Option<bool>,
    /// Where it runs: cli (in tmux) or app (the Codex App Server)
    #[arg(long)]
    surface: Option<Surface>,
    /// Set the directory that the worker runs in
    #[arg(long, value_name = "DIR")]
    project_dir: Option<String>,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let axes = Axes {
        project_dir: given(&args.project_dir),
        agent: given(&args.agent),
        effort: args.effort,
        chrome: args.chrome,
        surface: args.surface,
    };
    context.apply_on_owner(&args.fiber, Verb::SetAxes(axes))
}
