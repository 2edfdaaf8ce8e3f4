use std::cmp::Reverse;
use std::collections::HashSet;

use fiber::{Entry, Error, Index, Result, Status, Time, id};
use jiff::{SignedDuration, Timestamp};

use crate::context::{Context, keep, warn_of_gaps};
use crate::listing::{icon, tag_suffix};
use crate::printer::inert;

const ENTRIES: usize = 5;
const OUTCOME_CHARS: usize = 100;
const STALE_AFTER: SignedDuration = SignedDuration::from_hours(30 * 24);

const TITLE: &str = "# Felt Workflow Context";
const DIRECTIVE: &str = "This project keeps its tasks and notes in felt. Load the `felt` skill before you do anything \
                         else: it says how to find what is already known, and how to record what you learn.";

/// Print what an agent should know as it starts: work in flight, and what changed last
#[derive(clap::Args)]
#[command(after_help = "Examples:
  felt session")]
pub(crate) struct Args {}

pub(crate) fn run(_: Args, context: &mut Context) -> Result<()> {
    let text = text(context, |index| warn_of_gaps(index, |_| true));
    context.out.lines(&text);
    Ok(())
}

/// The markdown, which says so if there is no store. `inspect` sees the store as it was read.
pub(super) fn text(context: &Context, inspect: impl Fn(&Index)) -> String {
    let mut blocks = vec![TITLE.to_owned(), DIRECTIVE.to_owned()];
    match context.store() {
        Ok(store) => {
            let index = keep(store.index());
            inspect(index);
            blocks.extend(sections(index));
        }
        Err(Error::NoStore { .. }) => blocks
            .push("*There is no felt store here yet. Run `felt init` to start one.*".to_owned()),
        Err(error) => blocks.push(format!("*The store cannot be opened: {error}*")),
    }
    inert(&(blocks.join("\n\n") + "\n")).into_owned()
}

fn sections(index: &Index) -> Vec<String> {
    let (pending, others): (Vec<&Entry>, Vec<&Entry>) = index
        .entries
        .iter()
        .partition(|entry| entry.fiber.is_pending());
    let notes = attention(index, &pending);
    let latest = |entries, with_outcome| {
        let latest = first(entries, ENTRIES, |entry| {
            Reverse(entry.fiber.recency().map(|time| time.timestamp))
        });
        latest
            .into_iter()
            .map(|entry| describe(entry, with_outcome))
            .collect::<Vec<_>>()
    };
    let section = |title, lines: Vec<String>| {
        (!lines.is_empty()).then(|| format!("## {title}\n\n{}", lines.join("\n")))
    };
    let in_flight = section("Active / Open", latest(pending, false))
        .unwrap_or_else(|| "*No fibers are active or open.*".to_owned());
    [
        Some(in_flight),
        section("Recently Touched", latest(others, true)),
        section("Attention", notes),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// The first few by `key`, and then by id, without sorting the rest.
fn first<K: Ord>(mut entries: Vec<&Entry>, count: usize, key: impl Fn(&Entry) -> K) -> Vec<&Entry> {
    let order = |a: &&Entry, b: &&Entry| key(a).cmp(&key(b)).then_with(|| a.id().cmp(b.id()));
    if entries.len() > count {
        entries.select_nth_unstable_by(count, order);
        entries.truncate(count);
    }
    entries.sort_by(order);
    entries
}

fn describe(entry: &Entry, with_outcome: bool) -> String {
    let fiber = &entry.fiber;
    let when = fiber.recency().map(|time| {
        format!(
            "{} — ",
            Time::local(time.timestamp)
                .civil()
                .strftime("%Y-%m-%d %H:%M")
        )
    });
    let lines = [
        format!("{} {}{}", icon(fiber), when.unwrap_or_default(), fiber.id),
        format!("    {}{}", fiber.name, tag_suffix(fiber)),
    ];
    let outcome = fiber
        .outcome
        .as_ref()
        .filter(|_| with_outcome)
        .map(|outcome| {
            let outcome = outcome.split_whitespace().collect::<Vec<_>>().join(" ");
            match outcome.char_indices().nth(OUTCOME_CHARS) {
                Some((end, _)) => format!("    → {}...", &outcome[..end]),
                None => format!("    → {outcome}"),
            }
        });
    lines
        .into_iter()
        .chain(outcome)
        .map(|line| line.replace('\n', " "))
        .collect::<Vec<_>>()
        .join("\n")
}

/// Up to three ways in which the store wants tidying.
fn attention(index: &Index, pending: &[&Entry]) -> Vec<String> {
    let flat = index.flat_files().into_iter().map(|file| file.id.as_str());
    let misplaced: Vec<&str> = flat
        .chain(index.strays().into_iter().map(|(id, _)| id.as_str()))
        .collect();
    let migration = (!misplaced.is_empty()).then(|| {
        let examples = misplaced[..misplaced.len().min(3)].join(", ");
        format!("- Files outside a directory of their own: {}. Run `felt migrate`. Among them: {examples}", misplaced.len())
    });

    let mut parents = HashSet::new();
    for entry in &index.entries {
        // Once one ancestor is known, so are all of its own.
        id::chain(entry.id())
            .skip(1)
            .all(|ancestor| parents.insert(ancestor));
    }
    let cutoff = Timestamp::now() - STALE_AFTER;
    let pending_where = |test: &dyn Fn(&Entry) -> bool| {
        pending
            .iter()
            .copied()
            .filter(|entry| test(entry))
            .collect::<Vec<_>>()
    };
    let concerns = [
        (
            index
                .entries
                .iter()
                .filter(|entry| !entry.id().contains('/'))
                .collect(),
            20,
            "Top-level fibers",
            "Nest them under a few themes.",
        ),
        (
            pending_where(&|entry| parents.contains(entry.id())),
            0,
            "Open or active fibers with descendants",
            "One that only groups others needs no status.",
        ),
        (
            pending_where(&|entry| entry.fiber.status == Some(Status::Active)),
            3,
            "Active fibers",
            "Keep that for what is being worked on.",
        ),
        (
            pending_where(&|entry| entry.fiber.status == Some(Status::Open)),
            20,
            "Open fibers",
            "Close those that will not be done.",
        ),
        (
            pending_where(&|entry| {
                entry
                    .fiber
                    .created_at
                    .is_some_and(|time| time.timestamp < cutoff)
            }),
            0,
            "Open or active fibers created over 30 days ago",
            "Close them, or say where they stand.",
        ),
    ];
    let notes = concerns
        .into_iter()
        .filter(|(entries, tolerated, ..)| entries.len() > *tolerated)
        .map(|(entries, _, what, advice)| {
            let count = entries.len();
            let oldest: Vec<&str> = first(entries, 3, |entry| {
                entry.fiber.created_at.map(|time| time.timestamp)
            })
            .into_iter()
            .map(Entry::id)
            .collect();
            format!("- {what}: {count}. {advice} Oldest: {}", oldest.join(", "))
        });
    migration.into_iter().chain(notes).take(3).collect()
}
