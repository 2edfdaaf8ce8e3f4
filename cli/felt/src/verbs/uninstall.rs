use fiber::Result;

use crate::plugin::{self, Harness, skills};
use crate::release::CargoInstall;
use crate::system::{own_path, quoted};
use crate::{Context, warn};

/// Remove the plugin from every coding agent, and say how to remove felt itself
///
/// No fiber is touched.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  felt uninstall")]
pub(crate) struct Args {}

pub(crate) fn run(_: Args, context: &mut Context) -> Result<()> {
    let dir = plugin::dir()?;
    let harnesses = Harness::ALL
        .into_iter()
        .filter(|harness| harness.is_present());
    let from_harnesses = harnesses.map(|harness| {
        (
            format!("plugin from {}", harness.program()),
            harness.uninstall(&dir),
        )
    });
    let from_targets = skills::targets(&dir).into_iter().map(|target| {
        (
            format!("skills from {}", target.display()),
            skills::unlink(&dir, &target),
        )
    });
    let mut is_unused = true;
    for (what, removed) in from_harnesses.chain(from_targets) {
        match removed {
            Ok(true) => drop(context.out.line(format!("Removed the {what}")).flush()),
            Ok(false) => {}
            Err(error) => {
                is_unused = false;
                warn(format_args!("cannot remove the {what}: {error}"));
            }
        }
    }
    // A harness that still lists the copy would complain of its absence at every start.
    if is_unused {
        plugin::remove(&dir).unwrap_or_else(warn);
        let _ = std::fs::remove_file(skills::record(&dir));
        let _ = dir.parent().map(std::fs::remove_dir);
        context.out.line("No agent has the plugin now");
    }
    let felt = own_path()?;
    let command = match CargoInstall::of(&felt) {
        Some(cargo) => cargo.removal(),
        None => format!("rm {}", quoted(&felt.to_string_lossy())),
    };
    context
        .out
        .line(format!("To remove felt itself: {command}"));
    Ok(())
}
