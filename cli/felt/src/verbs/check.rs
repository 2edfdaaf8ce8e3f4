use clap::builder::styling::AnsiColor;
use fiber::Result;
use fiber::check::Level;

use crate::Context;

/// Report unreadable files, broken links and misplaced fibers
///
/// The exit code is 1 if there is an error, and 0 if there are only warnings.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  felt check
  felt check -j")]
pub(crate) struct Args {}

pub(crate) fn run(_: Args, context: &mut Context) -> Result<()> {
    let issues = context.store()?.check();
    if issues.iter().any(|issue| issue.level == Level::Error) {
        context.fail();
    }
    if context.globals.json {
        context.out.json(&issues);
        return Ok(());
    }
    if issues.is_empty() {
        context.out.line("Check OK");
    }
    for issue in issues {
        let colour = match issue.level {
            Level::Error => AnsiColor::Red,
            Level::Warning => AnsiColor::Yellow,
            Level::Info => AnsiColor::Cyan,
        };
        let line = issue.to_string();
        let (level, rest) = line.split_at(issue.level.to_string().len());
        context
            .out
            .span(colour.on_default().bold(), level)
            .line(rest);
    }
    Ok(())
}
