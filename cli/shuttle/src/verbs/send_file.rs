use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use dispatch::history::History;
use serde_json::json;

use crate::context::Context;

/// Send files from an agent to its user, who finds them with the task
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The files, which stay where they are
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The sender's session, if it is not the one that this runs in
    #[arg(long)]
    session: Option<String>,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let check =
        |path: &PathBuf| readable(path).with_context(|| format!("cannot send {}", path.display()));
    let files = args.paths.iter().map(check).collect::<Result<Vec<_>>>()?;
    let session = History::new(context.env.clone()).send_files(args.session.as_deref(), &files)?;
    let lines: Vec<_> = files
        .iter()
        .map(|file| format!("Sent {}", file.display()))
        .collect();
    context.show(
        &json!({"session": session, "files": files}),
        lines.join("\n"),
    )
}

fn readable(path: &Path) -> Result<PathBuf> {
    // Before opening it, which would hang on a pipe.
    ensure!(path.metadata()?.is_file(), "it is not a regular file");
    std::fs::File::open(path)?;
    let path = std::path::absolute(path)?;
    ensure!(path.to_str().is_some(), "its name is not UTF-8; rename it");
    Ok(path)
}
