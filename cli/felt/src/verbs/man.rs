use std::path::PathBuf;

use fiber::{Error, Result};

use crate::Context;

/// Write the man pages: felt.1, and one for each verb
#[derive(clap::Args)]
#[command(after_help = "Examples:
  felt man ~/.local/share/man/man1")]
pub(crate) struct Args {
    /// Where to put them
    #[arg(value_hint = clap::ValueHint::DirPath)]
    dir: PathBuf,
}

pub(crate) fn run(Args { dir }: Args, context: &mut Context) -> Result<()> {
    let command = crate::command().version(env!("CARGO_PKG_VERSION"));
    let written =
        std::fs::create_dir_all(&dir).and_then(|()| clap_mangen::generate_to(command, &dir));
    written.map_err(|cause| Error::Io {
        path: dir.clone(),
        cause,
    })?;
    context
        .out
        .line(format!("Wrote the man pages to {}", dir.display()));
    Ok(())
}
