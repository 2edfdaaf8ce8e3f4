use anyhow::Result;
use dispatch::{Approval, Decision};
use serde_json::{from_value, json};

use crate::context::Context;
use crate::remote::Worker;

/// List what an app worker asks permission for, or answer one request
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The fiber's id or ULID
    fiber: String,
    /// The request to answer, as listed
    request: Option<String>,
    /// Refuse it; the turn goes on
    #[arg(long, requires = "request")]
    decline: bool,
    /// Also allow the like for the rest of the conversation
    #[arg(long, requires = "request", conflicts_with = "decline")]
    for_session: bool,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let (worker, site) = (context.worker_of(&args.fiber, false)?, context.site()?);
    let name = worker.name(&args.fiber);
    let Some(request) = &args.request else {
        let approvals = match &worker {
            Worker::Here(task) => site.approvals(task)?,
            Worker::Remote(task) => from_value(task.get(context, "/thread")?["approvals"].clone())?,
        };
        let describe = |Approval { id, summary, .. }: &Approval| {
            format!("{summary}\n  shuttle approve {name} {id} [--decline]")
        };
        let text = match approvals.is_empty() {
            true => format!("{name} asks for nothing."),
            false => approvals
                .iter()
                .map(describe)
                .collect::<Vec<_>>()
                .join("\n"),
        };
        return context.show(&approvals, text);
    };
    let (decision, done) = match (args.decline, args.for_session) {
        (true, _) => (Decision::Decline, "Declined"),
        (_, true) => (Decision::AcceptForSession, "Approved for the session"),
        _ => (Decision::Accept, "Approved"),
    };
    let approval = match &worker {
        Worker::Here(task) => json!(site.answer(task, request, decision)?),
        Worker::Remote(task) => {
            let answer = json!({"approval_id": request, "decision": decision});
            task.ask(context, "/thread/approve", answer)?
        }
    };
    let summary = approval["summary"].as_str().unwrap_or_default();
    context.show(&approval, format_args!("{done}. {summary}"))
}
