use fiber::Result;

use crate::Context;

/// Fetch and merge the branch that the store's repository tracks
///
/// It never stages, stashes, commits your work or forces. A conflict is left for you to resolve.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  felt sync
  git commit -am \"Close fix-login\" && felt sync --push")]
pub(crate) struct Args {
    /// Then push your commits
    #[arg(long)]
    push: bool,
}

pub(crate) fn run(args: Args, context: &mut Context) -> Result<()> {
    fiber::git::sync(context.store()?.root(), args.push, |progress| {
        let _ = context.out.lines(progress).flush();
    })
}
