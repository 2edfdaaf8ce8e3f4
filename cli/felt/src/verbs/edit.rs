use fiber::{Draft, Editor, Error, Result};

use super::{parse_due, parse_status, split_commas};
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
    #[arg(long, allow_hyphen_values = true)]
    name: Option<String>,

    /// Set the status: open, active or closed
    #[arg(short, long)]
    status: Option<String>,

    /// Replace the whole body
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    body: Option<String>,

    /// Say what came of it
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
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
    let mut found = context.resolve(&context.store()?, &id)?;
    if changes.body.is_some() {
        found = found.certain(&id)?;
    }
    let mut old_body = String::new();
    let fiber = Editor::update(&found.path, &found.id, |draft| {
        old_body.clone_from(&draft.fiber().body);
        changes.apply(draft)?;
        draft.touch()
    })?;
    let remark = match fiber.body.as_str() {
        body if old_body.is_empty() || body == old_body => "",
        "" => " (body cleared)",
        _ => " (body overwritten)",
    };
    context.out.line(format!(
        "Updated {}{}{remark}",
        found.id,
        location(found.enclosing.as_ref())
    ));
    Ok(())
}

impl Changes {
    fn apply(&self, draft: &mut Draft) -> Result<()> {
        if let Some(name) = &self.name {
            draft.set_name(name)?;
        }
        if let Some(status) = &self.status {
            draft.set_status(parse_status(status)?)?;
        }
        if let Some(body) = &self.body {
            draft.set_body(body);
        }
        if let Some(outcome) = &self.outcome {
            draft.set_outcome(outcome)?;
        }
        if let Some(due) = &self.due {
            draft.set_due(parse_due(due)?)?;
        }

        let (mut tags, unwanted) = (draft.fiber().tags.clone(), split_commas(&self.untag));
        tags.extend(
            split_commas(&self.tag)
                .into_iter()
                .filter(|tag| !draft.fiber().tags.contains(tag)),
        );
        tags.retain(|tag| !unwanted.contains(tag));
        draft.set_tags(&tags)?;

        for key in &self.unset {
            match key.trim() {
                "" => return Err(Error::Refused("--unset needs the name of a key".into())),
                key => draft.remove(&[key])?,
            }
        }
        for assignment in &self.set {
            match assignment
                .split_once('=')
                .map(|(key, value)| (key.trim(), value))
            {
                Some((key, value)) if !key.is_empty() && !value.trim().is_empty() => {
                    draft.set_scalar(key, value)?
                }
                _ => {
                    return Err(Error::Refused(format!(
                        "--set takes KEY=VALUE, not \"{assignment}\"; to remove a key, use --unset"
                    )));
                }
            }
        }
        Ok(())
    }
}
