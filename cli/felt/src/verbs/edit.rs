use std::path::Path;

use fiber::{Error, Result};

use super::split_commas;
use crate::context::{Context, location};

/// Change a fiber
///
/// The changes land together or not at all, and stamp updated-at. Nothing else in the file is
/// touched. An empty value removes a status, outcome, due date or body.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  felt edit fix-login -s active
  felt edit fix-login -s closed -o \"The cookie had expired\"
  felt edit fix-login -t urgent --untag someday --set owner=ada")]
pub(crate) struct Args {
    /// The fiber: an id, a unique part of one, or a ULID
    #[arg(add = crate::fiber_ids())]
    id: String,

    #[command(flatten)]
    changes: Changes,
}

#[derive(clap::Args, Default, PartialEq)]
struct Changes {
    /// Set the title
    #[arg(long)]
    name: Option<String>,

    /// Set the status: open, active or closed
    #[arg(short, long)]
    status: Option<String>,

    /// Replace the whole body
    #[arg(short, long, value_name = "TEXT")]
    body: Option<String>,

    /// Say what came of it
    #[arg(short, long, value_name = "TEXT")]
    outcome: Option<String>,

    /// Set when it should be done
    #[arg(short = 'D', long, value_name = "YYYY-MM-DD")]
    due: Option<String>,

    /// Add a tag (repeatable, comma-separated)
    #[arg(short, long, value_name = "TAG")]
    tag: Vec<String>,

    /// Remove a tag (repeatable, comma-separated)
    #[arg(long, value_name = "TAG")]
    untag: Vec<String>,

    /// Remove a frontmatter key of your own (repeatable)
    #[arg(long, value_name = "KEY")]
    unset: Vec<String>,

    /// Set a frontmatter key of your own to a YAML scalar (repeatable)
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

pub(crate) fn run(Args { id, changes }: Args, context: &mut Context) -> Result<()> {
    if changes == Changes::default() {
        return Err(Error::Refused(
            "nothing to change; give a flag such as --status (see `felt edit --help`)".into(),
        ));
    }
    let mut found = context.store()?.resolve(&id, Path::new("."))?;
    if changes.body.is_some() {
        found = found.certain(&id)?;
    }
    let remark = changes.checked()?.write(&found.path, &found.id)?;
    context.out.line(format!(
        "Updated {}{}{remark}",
        found.id,
        location(found.enclosing.as_ref())
    ));
    Ok(())
}

impl Changes {
    fn checked(self) -> Result<fiber::Changes> {
        if self.unset.iter().any(|key| key.trim().is_empty()) {
            return Err(Error::Refused("--unset needs the name of a key".into()));
        }
        let split = |assignment: &String| match assignment.split_once('=') {
            Some((key, value)) if !key.trim().is_empty() && !value.trim().is_empty() => {
                Ok((key.to_owned(), value.to_owned()))
            }
            _ => Err(Error::Refused(format!(
                "--set takes KEY=VALUE, not \"{assignment}\"; to remove a key, use --unset"
            ))),
        };
        Ok(fiber::Changes {
            name: self.name,
            status: self.status,
            body: self.body,
            outcome: self.outcome,
            due: self.due,
            add_tags: split_commas(&self.tag),
            remove_tags: split_commas(&self.untag),
            unset: self.unset,
            set: self.set.iter().map(split).collect::<Result<_>>()?,
        })
    }
}
