use std::path::PathBuf;

use fiber::{Result, Store, id};

use crate::Context;

/// Convert the forms that older versions wrote
///
/// Bare and stray files get directories of their own, title becomes name, and depends-on keys and
/// MyST anchor lines are dropped.
#[derive(clap::Args)]
#[group(id = "migrate")]
#[command(after_help = "Examples:
  felt migrate --dry-run
  felt migrate --dir ~/notes")]
pub(crate) struct Args {
    #[command(flatten)]
    target: Target,
}

/// The flags of a verb that rewrites a whole store.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(super) struct Target {
    /// Say what would change, and change nothing
    #[arg(long)]
    pub dry_run: bool,

    /// The project, or its .felt directory
    #[arg(long, value_name = "PATH", value_hint = clap::ValueHint::DirPath)]
    dir: Option<PathBuf>,
}

impl Target {
    pub(super) fn store(&self, context: &Context) -> Result<Store> {
        match &self.dir {
            Some(dir) if dir.ends_with(".felt") => {
                Store::open(&std::path::Path::new(".").join(dir.parent().unwrap_or(dir)))
            }
            Some(dir) => Store::open(dir),
            None => context.store(),
        }
    }
}

pub(crate) fn run(Args { target }: Args, context: &mut Context) -> Result<()> {
    let done = target.store(context)?.migrate(target.dry_run)?;
    let tense = |did, would| {
        if target.dry_run {
            format!("Would {would}")
        } else {
            String::from(did)
        }
    };
    let ids = |ids: &[String], lead: &str| {
        ids.iter()
            .map(|id| format!("{lead} {id}"))
            .collect::<Vec<_>>()
    };
    let steps = [
        (
            tense("Migrated", "migrate"),
            done.moved
                .iter()
                .map(|(old, new)| format!("{old} -> {new}"))
                .collect(),
        ),
        (
            tense("Folded", "fold"),
            done.folded
                .iter()
                .map(|id| format!(".felt/{id}.md -> .felt/{id}/{}.md", id::basename(id)))
                .collect(),
        ),
        (
            tense("Renamed", "rename"),
            ids(&done.retitled, "title -> name in"),
        ),
        (
            tense("Removed", "remove"),
            ids(&done.lost_depends_on, "legacy depends-on from"),
        ),
        (
            tense("Stripped", "strip"),
            ids(&done.lost_anchor, "legacy MyST anchor from"),
        ),
    ];
    let out = &mut context.out;
    if done.resumed {
        out.line("Finished a move that had been interrupted");
    }
    for (verb, lines) in &steps {
        lines
            .iter()
            .fold(&mut *out, |out, line| out.line(format!("{verb} {line}")));
    }
    match steps.map(|(_, lines)| lines.len()) {
        [0, 0, 0, 0, 0] if done.resumed || !done.problems.is_empty() => {}
        [0, 0, 0, 0, 0] => _ = out.line("No migrations needed"),
        [flat, strays, titles, keys, anchors] => {
            let lead = if target.dry_run { "Dry run" } else { "Done" };
            out.line(format!("{lead}: {flat} flat fibers, {strays} stray files, {titles} titles, {keys} depends-on keys, {anchors} anchors"));
        }
    }
    done.problems
        .into_iter()
        .for_each(|problem| context.report(problem));
    Ok(())
}
