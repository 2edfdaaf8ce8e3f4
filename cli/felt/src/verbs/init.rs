use std::path::Path;

use fiber::{Result, Store};

use crate::Context;

/// Make a store, .felt/, in this directory
///
/// It is safe to repeat: a store that is already there only regains a missing .gitignore.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  felt init
  felt -C ~/notes init")]
pub(crate) struct Args {}

pub(crate) fn run(_: Args, context: &mut Context) -> Result<()> {
    let dir = context
        .globals
        .directory
        .as_deref()
        .unwrap_or(Path::new("."));
    let news = if Store::open(dir).is_ok() {
        "There is already a store"
    } else {
        "Created a new store"
    };
    let store = Store::init(dir)?;
    context
        .out
        .line(format!("{news} in {}", store.dir().display()));
    Ok(())
}
