use std::path::Path;

use fiber::Result;

use super::nest::print_move;
use crate::Context;

/// Move a fiber, and all below it, to the top of the store
///
/// Links and inputs that the move would break are rewritten. If it is interrupted, run it again.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  felt unnest auth/fix-login")]
pub(crate) struct Args {
    /// The fiber to move: an id, its unique ending, or a ULID
    #[arg(add = crate::fiber_ids())]
    child: String,
}

pub(crate) fn run(args: Args, context: &mut Context) -> Result<()> {
    let moved = context.store()?.unnest(&args.child, Path::new("."))?;
    print_move(&mut context.out, &moved);
    Ok(())
}
