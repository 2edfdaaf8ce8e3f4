use anyhow::Result;
use dispatch::{Approval, Decision};

use crate::context::Context;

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
    let (task, site) = (context.read_task(&args.fiber, false)?, context.site()?);
    let Some(request) = &args.request else {
        let approvals = site.approvals(&task)?;
        let describe = |Approval { id, summary, .. }: &Approval| {
            format!("{summary}\n  shuttle approve {} {id} [--decline]", task.id)
        };
        let text = match approvals.is_empty() {
            true => format!("{} asks for nothing.", task.id),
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
    let approval = site.answer(&task, request, decision)?;
    context.show(&approval, format_args!("{done}. {}", approval.summary))
}
