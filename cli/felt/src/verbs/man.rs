//! `felt man`.

use std::path::PathBuf;

use fiber::Result;

use crate::Context;
use crate::system::at;

/// Write the man pages: felt.1, and one for each verb
#[derive(clap::Args)]
#[group(id = "man")]
#[command(after_help = "Examples:
  felt man ~/.local/share/man/man1")]
pub struct Args {
    /// Where to put them
    #[arg(value_hint = clap::ValueHint::DirPath)]
    dir: PathBuf,
}

/// Writes the pages of `command`.
pub fn run(Args { dir }: Args, command: clap::Command, context: &mut Context) -> Result<()> {
    let command = command.version(env!("CARGO_PKG_VERSION"));
    let written =
        std::fs::create_dir_all(&dir).and_then(|()| clap_mangen::generate_to(command, &dir));
    written.map_err(at(&dir))?;
    context
        .out
        .line(format!("Wrote the man pages to {}", dir.display()));
    Ok(())
}
