mod backlog;
mod beads;
mod github;
mod record;

use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::path::{Path, PathBuf};

use fiber::progress::counted;
use fiber::{Error, Index, Result, Slug, id};
use serde_json::json;

use self::record::{ORIGIN_KEY, Reading, Record, Skipped};
use crate::context::{Context, note, warn};

const MOST_MIB: u64 = 256;

/// Bring in tasks from Backlog.md, beads or GitHub
///
/// Statuses, tags and dependencies are kept. A task that is here from an earlier import is left as it
/// is, so the command can be repeated.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  felt import backlog --dry-run
  felt import .beads/issues.jsonl --under beads
  gh issue list --state all --limit 1000 --json url,title,state,body,labels | felt import -")]
pub(crate) struct Args {
    /// A Backlog.md folder, beads' JSONL, gh's JSON, or - for standard input
    #[arg(value_hint = clap::ValueHint::AnyPath)]
    source: PathBuf,

    /// Put the new fibers below this id
    #[arg(long, value_name = "ID", add = crate::fiber_ids())]
    under: Option<String>,

    /// Say what would be imported, and write nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
}

pub(crate) fn run(args: Args, context: &mut Context) -> Result<()> {
    let store = context.store()?;
    let under = match &args.under {
        Some(typed) => store.place(&Slug::parse(typed)?.id)?,
        None => String::new(),
    };
    let mut reading = read(&args.source)
        .map_err(|why| Error::Refused(format!("cannot import {}: {why}", args.source.display())))?;
    let mut places = Places::of(context.index(&store));
    let (new, present) = places.sort_out(&mut reading);
    places.assign(&new, &under);

    let mut imported = Vec::new();
    for record in counted("Importing", &new) {
        let mut warnings = Vec::new();
        let depends_on = places.dependencies(record, &mut warnings);
        let id = &places.ids[&record.origin];
        let written =
            record
                .draft(&depends_on, &mut warnings)
                .and_then(|draft| match args.dry_run {
                    true => fiber::refuse_unusable_id(id),
                    false => store.add(id, &draft).map(drop),
                });
        for warning in warnings {
            warn(format_args!("{}: {warning}", record.label));
        }
        match written {
            Ok(()) => imported.push((&record.label, id)),
            Err(error) => reading.take(record.label.clone(), Err(error.to_string())),
        }
    }
    report(context, args.dry_run, &imported, present, &reading.skipped);
    Ok(())
}

fn report(
    context: &mut Context,
    is_dry: bool,
    imported: &[(&String, &String)],
    present: usize,
    skipped: &[Skipped],
) {
    for skip in skipped {
        let line = format!("skipped {}: {}", skip.what, skip.why);
        match skip.is_fault {
            true => context.report(line),
            false => note(line),
        }
    }
    if context.globals.json {
        let imported = imported
            .iter()
            .map(|(from, id)| json!({"from": from, "id": id}));
        let skipped = skipped
            .iter()
            .map(|skip| json!({"record": skip.what, "reason": skip.why}));
        return context.out.json(&json!({
            "dry_run": is_dry,
            "imported": imported.collect::<Vec<_>>(),
            "already_here": present,
            "skipped": skipped.collect::<Vec<_>>(),
        }));
    }
    let verb = if is_dry { "Would import" } else { "Imported" };
    for (label, id) in imported {
        context.out.line(format!("{verb} {label} as {id}"));
    }
    let (imported, skipped) = (imported.len(), skipped.len());
    context.out.line(format!(
        "{verb} {imported}; {present} already here, {skipped} skipped"
    ));
}

fn read(source: &Path) -> Result<Reading, String> {
    if source.is_dir() {
        let exports = ["issues.jsonl", ".beads/issues.jsonl"].map(|name| source.join(name));
        return match (
            backlog::folder(source),
            exports.iter().find(|file| file.is_file()),
        ) {
            (Some(_), Some(export)) => Err(format!(
                "it holds both a Backlog.md folder and {}; name one of them",
                export.display()
            )),
            (Some(folder), None) => backlog::read(&folder),
            (None, Some(export)) => read(export),
            (None, None) => {
                Err("it has neither Backlog.md's tasks folder nor beads' issues.jsonl".into())
            }
        };
    }
    let text = read_text(source)?;
    let is_an_object = |line: &str| line.starts_with('{') && line.trim_end().ends_with('}');
    match text.trim_start() {
        "" => Err("it is empty, as a failed export leaves it".into()),
        array if array.starts_with('[') => github::read(array),
        lines if lines.lines().any(is_an_object) => Ok(beads::read(&text)),
        _ => Err("it is neither gh's JSON array nor beads' JSONL, with an issue on each line. For Backlog.md, name its folder".into()),
    }
}

fn read_text(path: &Path) -> Result<String, String> {
    let read = || {
        let source: Box<dyn Read> = match path == Path::new("-") {
            true => Box::new(std::io::stdin()),
            false => Box::new(std::fs::File::open(path)?),
        };
        let mut bytes = Vec::new();
        if source.take((MOST_MIB << 20) + 1).read_to_end(&mut bytes)? as u64 > MOST_MIB << 20 {
            let why = format!("it is past the limit of {MOST_MIB} MiB; split it");
            return Err(std::io::Error::other(why));
        }
        Ok(fiber::fs::decode(&bytes)?.into_owned())
    };
    read().map_err(|error| error.to_string())
}

/// Which fiber each record is, or will be.
struct Places {
    /// By origin.
    ids: HashMap<String, String>,
    taken: HashSet<String>,
}

impl Places {
    fn of(index: &Index) -> Self {
        let imported = index.entries.iter().filter_map(|entry| {
            let origin = entry.fiber.extras.get(ORIGIN_KEY)?.as_str()?;
            Some((origin.to_owned(), entry.id().to_owned()))
        });
        // A file that cannot be read may be an earlier import, so its id is not stepped around.
        let taken = index.entries.iter().map(|entry| entry.id().to_lowercase());
        Self {
            ids: imported.collect(),
            taken: taken.collect(),
        }
    }

    /// Takes out the records that are new, and counts those that are here.
    fn sort_out(&self, reading: &mut Reading) -> (Vec<Record>, usize) {
        let (mut seen, mut new, mut present) = (HashSet::new(), Vec::new(), 0);
        for record in std::mem::take(&mut reading.records) {
            if !seen.insert(record.origin.clone()) {
                let what = format!("{} ({})", record.label, record.title);
                reading.take(what, Err("an earlier record has its id".to_owned()));
            } else if self.ids.contains_key(&record.origin) {
                present += 1;
            } else {
                new.push(record);
            }
        }
        (new, present)
    }

    /// Gives each record a free id, below its parent's.
    fn assign(&mut self, records: &[Record], under: &str) {
        let mut waiting: HashMap<_, _> = records
            .iter()
            .map(|record| (&record.origin, record))
            .collect();
        for record in records {
            // Each is taken out as it is met, which ends a circle of parents.
            let ancestry = std::iter::successors(waiting.remove(&record.origin), |child| {
                waiting.remove(child.parent.as_ref()?)
            });
            for record in ancestry.collect::<Vec<_>>().into_iter().rev() {
                let parent = record
                    .parent
                    .as_ref()
                    .and_then(|parent| self.ids.get(parent));
                let wanted = id::join(parent.map_or(under, String::as_str), &record.slug());
                let mut id = wanted.clone();
                for copy in 2.. {
                    if self.taken.insert(id.to_lowercase()) {
                        break;
                    }
                    id = format!("{wanted}-{copy}");
                }
                self.ids.insert(record.origin.clone(), id);
            }
        }
    }

    fn dependencies(&self, record: &Record, warnings: &mut Vec<String>) -> Vec<String> {
        let known = record.depends_on.iter().filter_map(|origin| {
            self.ids.get(origin).cloned().or_else(|| {
                warnings.push(format!(
                    "it depends on {origin}, which is neither here nor in this import"
                ));
                None
            })
        });
        super::without_repeats(known)
    }
}
