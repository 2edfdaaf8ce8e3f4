use anyhow::Result;
use dispatch::WorktreeRow;
use stores::Index;

use crate::context::Context;
use crate::output;

/// List this host's worktrees with their disk use, or remove those that are merged and clean
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Remove each worktree, and its branch, that holds nothing which would be lost
    #[arg(long)]
    clean: bool,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let site = context.site()?;
    let index = match args.clean {
        true => Index::read(&site.settings().stores),
        false => site.tasks_with_worktrees()?,
    };
    let rows = site.worktrees(&index, args.clean)?;
    if rows.is_empty() {
        return context.show(
            &rows,
            "No worktrees; `shuttle install --worktree` gives a task one.",
        );
    }
    let heading = ["FIBER", "BRANCH", "SIZE", "STATE", "PATH"];
    context.show(&rows, output::headed(heading, rows.iter().map(cells)))
}

fn cells(row: &WorktreeRow) -> [String; 5] {
    let state = match &row.kept_because {
        Some(why) => format!("kept: {why}"),
        None if row.is_removed => "removed".to_owned(),
        None => "merged and clean".to_owned(),
    };
    let fiber = row.fiber_id.as_deref().unwrap_or("(gone)").to_owned();
    [
        fiber,
        row.branch.clone(),
        size(row.bytes),
        state,
        row.path.clone(),
    ]
}

fn size(bytes: u64) -> String {
    match bytes >> 20 {
        0 => format!("{} KiB", bytes >> 10),
        mebibytes @ ..1024 => format!("{mebibytes} MiB"),
        mebibytes => format!("{:.1} GiB", mebibytes as f64 / 1024.0),
    }
}
