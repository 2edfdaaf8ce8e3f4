use anyhow::Result;
use jiff::Timestamp;
use lifecycle::{RuntimeMarks, Verb};

use crate::context::Context;

/// Write the keys that record a task's run
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("marks").required(true).multiple(true))]
pub(crate) struct Args {
    /// The fiber's id or ULID
    fiber: String,
    /// When the run began, in RFC 3339
    #[arg(long, group = "marks", value_name = "TIME")]
    dispatched_at: Option<Timestamp>,
    /// When the run was concluded, in RFC 3339
    #[arg(long, group = "marks", value_name = "TIME")]
    handed_off_at: Option<Timestamp>,
    /// The harness's session id
    #[arg(long, group = "marks", value_name = "ID")]
    session: Option<String>,
    /// The id of a standing role's run
    #[arg(long, group = "marks", value_name = "ID")]
    run_id: Option<String>,
    /// The meeting that the run belongs to
    #[arg(long, group = "marks", value_name = "ID")]
    meeting: Option<String>,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let marks = RuntimeMarks {
        dispatched_at: args.dispatched_at,
        handed_off_at: args.handed_off_at,
        session_uuid: args.session,
        run_id: args.run_id,
        meeting: args.meeting,
    };
    context.apply(&args.fiber, Verb::MarkRuntime(marks))
}
