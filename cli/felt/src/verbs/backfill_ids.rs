use fiber::progress::counted;
use fiber::{Draft, Editor, Entry, Result};

use super::migrate::Target;
use crate::Context;

/// Give a ULID to every fiber that lacks one
///
/// Run it on one clone and commit the result, so that every clone has the same ULIDs.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  felt backfill-ids --dry-run")]
pub(crate) struct Args {
    #[command(flatten)]
    target: Target,
}

pub(crate) fn run(Args { target }: Args, context: &mut Context) -> Result<()> {
    let index = context.index(&target.store(context)?);
    let mut lacking: Vec<&Entry> = index
        .entries
        .iter()
        .filter(|entry| entry.fiber.uid.is_none())
        .collect();
    lacking.sort_by_key(|entry| entry.id());
    let verb = if target.dry_run {
        "Would assign"
    } else {
        "Assigned"
    };
    let mut assigned = Vec::new();
    for entry in counted("Assigning ids", &lacking) {
        if !target.dry_run
            && let Err(error) = Editor::update(&entry.file.path, entry.id(), Draft::ensure_uid)
        {
            context.report(error);
            continue;
        }
        assigned.push(entry.id());
    }
    for id in &assigned {
        context.out.line(format!("{verb} intrinsic id to {id}"));
    }
    match lacking.is_empty() {
        true => context.out.line("No intrinsic ids needed"),
        false => context
            .out
            .line(format!("{verb} {} intrinsic ids", assigned.len())),
    };
    Ok(())
}
