use std::path::Path;

use fiber::{Moved, Result};

use crate::context::{Context, location, warn};
use crate::printer::Printer;

/// Move a fiber, and all below it, under another
///
/// Links and inputs that the move would break are rewritten. If it is interrupted, run it again.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  felt nest fix-login auth")]
pub(crate) struct Args {
    /// The fiber to move: an id, its unique ending, or a ULID
    #[arg(add = crate::fiber_ids())]
    child: String,

    /// The fiber, or plain directory, to move it into
    #[arg(add = crate::fiber_ids())]
    parent: String,
}

pub(crate) fn run(args: Args, context: &mut Context) -> Result<()> {
    let moved = context
        .store()?
        .nest(&args.child, &args.parent, Path::new("."))?;
    print_move(&mut context.out, &moved);
    Ok(())
}

pub(super) fn print_move(out: &mut Printer, moved: &Moved) {
    for path in &moved.unread {
        warn(format_args!(
            "{} cannot be read, so its links were left as they are; run `felt check`",
            path.display()
        ));
    }
    out.plain(&moved.headline())
        .line(location(moved.enclosing.as_ref()));
    for fiber in &moved.rewritten {
        out.line(format!(
            "Rewrote references in {}{}",
            fiber.id,
            location(fiber.enclosing.as_ref())
        ));
    }
}
