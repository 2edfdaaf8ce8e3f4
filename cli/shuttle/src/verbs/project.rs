use anyhow::Result;
use config::WorktreeSettings;
use serde_json::json;

use crate::context::Context;
use crate::output;

/// Show or set how a repository's worktrees are set up, checked and merged
///
/// An empty value clears a setting.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  shuttle project --setup \"npm ci\" --copy .env --check \"npm test\"")]
pub(crate) struct Args {
    /// Any directory of the repository
    #[arg(default_value = ".", value_hint = clap::ValueHint::DirPath)]
    dir: String,
    #[command(flatten)]
    changes: Changes,
}

#[derive(clap::Args, Default, PartialEq)]
struct Changes {
    /// A command to run in each new worktree
    #[arg(long, value_name = "COMMAND")]
    setup: Option<String>,
    /// A file or directory to copy in, from the repository's top (repeatable; replaces the list)
    #[arg(long, value_name = "PATH")]
    copy: Option<Vec<String>>,
    /// A command that must pass on the merged result
    #[arg(long, value_name = "COMMAND")]
    check: Option<String>,
    /// The branch to start from and merge into [default: the one that is checked out]
    #[arg(long)]
    branch: Option<String>,
    /// Whether accepting a task merges its branch [default: true]
    #[arg(long, value_name = "BOOL")]
    merge: Option<bool>,
    /// How long each command may take [default: 1800]
    #[arg(long, value_name = "N")]
    timeout_seconds: Option<u32>,
}

impl Changes {
    fn over(self, old: WorktreeSettings) -> WorktreeSettings {
        WorktreeSettings {
            setup: self.setup.or(old.setup),
            copy: self.copy.unwrap_or(old.copy),
            check: self.check.or(old.check),
            branch: self.branch.or(old.branch),
            merge: self.merge.unwrap_or(old.merge),
            timeout_seconds: self.timeout_seconds.unwrap_or(old.timeout_seconds),
        }
    }
}

pub(crate) fn run(Args { dir, changes }: Args, context: &Context) -> Result<()> {
    let env = &context.env;
    let top = context
        .site()?
        .repository(&dispatch::resolve_project_dir(env, &dir)?)?;
    let project = match changes == Changes::default() {
        true => WorktreeSettings::load(env, &top)?,
        false => WorktreeSettings::update(env, &top, |project| {
            *project = changes.over(project.clone());
            Ok(())
        })?,
    };
    let text = format!("{}\n{}", top.display(), output::fields(&json!(project)));
    context.show(
        &json!({"dir": top.to_string_lossy(), "settings": project}),
        text,
    )
}
