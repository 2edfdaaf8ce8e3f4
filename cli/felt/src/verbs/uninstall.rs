//! `felt uninstall`, whose steps a program that is built on felt can take too.

use std::path::PathBuf;

use fiber::{Result, shell_word};

use crate::plugin::{self, Harness, skills};
use crate::release::CargoInstall;
use crate::system::own_path;
use crate::{Context, warn};

/// Remove the plugin from every coding agent, and say how to remove felt itself
///
/// No fiber is touched.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  felt uninstall")]
pub(crate) struct Args {}

pub(crate) fn run(_: Args, context: &mut Context) -> Result<()> {
    remove_plugin(context)?;
    let command = removal(&[own_path()?]);
    context
        .out
        .line(format!("To remove felt itself: {command}"));
    Ok(())
}

/// The command that deletes these programs, of which felt is the first.
pub fn removal(programs: &[PathBuf]) -> String {
    let paths = programs.iter().map(|it| shell_word(&it.to_string_lossy()));
    match programs.first().and_then(|felt| CargoInstall::of(felt)) {
        Some(cargo) => cargo.removal(programs.len() > 1),
        None => format!("rm {}", Vec::from_iter(paths).join(" ")),
    }
}

/// Takes the plugin and the skills' links from every agent. It warns of one that fails.
pub fn remove_plugin(context: &mut Context) -> Result<()> {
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
    Ok(())
}
