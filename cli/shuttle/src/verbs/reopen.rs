use anyhow::{Result, bail};
use lifecycle::Verb;
use serde_json::json;

use crate::context::Context;
use crate::flags::{Message, Owned, given};
use crate::remote::Whereabouts;

/// Arm a closed task again, clearing its verdict
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    fiber: Owned,
    /// Reopen it without arming it
    #[arg(long)]
    as_draft: bool,
    /// Set the directory that the worker runs in
    #[arg(long, value_name = "DIR")]
    project_dir: Option<String>,
    /// Also mark the last run as ended, so that the next one starts fresh
    #[arg(long, hide = true)]
    conclude_run: bool,
    #[command(flatten)]
    message: Message,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let place = context.whereabouts(&args.fiber, context.locate(&args.fiber.id, false))?;
    if let (Whereabouts::Remote(task), false) = (&place, args.as_draft) {
        let request = json!({
            "force": true,
            "resume_mode": "fresh",
            "project_dir": given(&args.project_dir),
            "user_message": args.message.read()?,
        });
        let reply = task.post(context, "/dispatch", request)?.success()?;
        let (id, host) = (&args.fiber.id, &task.host);
        return context.show(
            &reply,
            format_args!("Reopened {id}, and started a worker (on {host})"),
        );
    }
    if args.message.is_given() {
        bail!("a message needs a launch to carry it; use `shuttle dispatch --ad-hoc --message`");
    }
    let verb = Verb::Reopen {
        as_draft: args.as_draft,
        project_dir: given(&args.project_dir),
        conclude: args.conclude_run,
    };
    place.apply(context, verb)
}
