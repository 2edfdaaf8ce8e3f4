//! `felt ls`.

use std::cmp::Reverse;

use fiber::search::Match;
use fiber::{Error, Listing, Result, Status, json_key};
use serde_json::{Map, Value};

use super::split_commas;
use crate::Context;
use crate::listing::{self, Search};

/// List fibers: by default the open and active ones, oldest first
///
/// A query, --tag, --has-field or --recent looks at every status. In a project whose .felt is a
/// view of a larger store, ls stays in the view; find does not.
#[derive(clap::Args, Clone, Debug)]
#[group(id = "ls")]
#[command(after_help = "Examples:
  felt ls
  felt ls -t bug -s closed
  felt ls \"session cookie\" --body
  felt ls -s all -j --json-field id,due")]
pub struct Args {
    #[command(flatten)]
    search: Search,

    /// Only the N newest, by when they were closed or else created
    #[arg(
        short = 'n',
        long,
        value_name = "N",
        default_value_t = 0,
        hide_default_value = true
    )]
    recent: usize,

    /// With --json, print only this field (repeatable, comma-separated)
    #[arg(long = "json-field", value_name = "FIELD")]
    json_fields: Vec<String>,
}

/// Lists the fibers that `args` picks.
pub fn run(args: Args, context: &mut Context) -> Result<()> {
    let Args {
        search,
        recent,
        json_fields,
    } = args;
    if !json_fields.is_empty() && !context.globals.json {
        return Err(Error::Refused("--json-field needs --json".into()));
    }
    let mut filter = search.filter()?;
    let status_is_implied = !search.has_status() && recent == 0;
    let is_bare = status_is_implied && !search.is_narrowed();
    if is_bare {
        filter.statuses = vec![Status::Open, Status::Active];
    }
    let store = context.store()?;
    let index = context.index(&store);
    let mut matches = index.search(&filter);
    if recent > 0 {
        matches.sort_by_cached_key(|Match { entry, .. }| {
            Reverse(
                entry
                    .fiber
                    .closed_at
                    .or(entry.fiber.created_at)
                    .map(|time| time.timestamp),
            )
        });
        matches.truncate(recent);
    } else if search.query().is_none() {
        matches.sort_by_cached_key(|found| found.entry.fiber.created_at.map(|time| time.timestamp));
    }

    if context.globals.json {
        let fields = split_commas(&json_fields);
        let (out, listing) =
            context.for_json(search.body || fields.iter().any(|field| field == "body"));
        match fields.is_empty() {
            true => out.json_array(&matches, |found| listing(found.entry)),
            false => out.json_array(&matches, |found| project(&listing(found.entry), &fields)),
        }
        return Ok(());
    }

    let out = &mut context.out;
    let closed = if status_is_implied {
        listing::withhold_closed(&mut matches)
    } else {
        0
    };
    listing::print_rows(
        out,
        &listing::rows(&matches, search.query().is_some() && !search.verbose),
    );
    if matches.is_empty() {
        search.print_nothing_found(out);
    }
    listing::print_closed_hint(out, closed);
    if is_bare && index.entries.len() > matches.len() {
        listing::print_hint(
            out,
            &format!(
                "{} more; add -s all to list them",
                index.entries.len() - matches.len()
            ),
        );
    }
    if let Some(enclosing) = store.enclosing().filter(|_| search.is_narrowed()) {
        listing::print_hint(
            out,
            &format!(
                "this view only; `felt find` searches all of {}",
                enclosing.root().display()
            ),
        );
    }
    Ok(())
}

/// The fields that were asked for, under the names that they were asked by.
fn project(listing: &Listing, fields: &[String]) -> Map<String, Value> {
    let object = serde_json::to_value(listing).unwrap_or_default();
    let value = |field: &String| {
        object
            .get(json_key(field))
            .or_else(|| object.get(field))
            .cloned()
    };
    fields
        .iter()
        .filter_map(|field| Some((field.clone(), value(field)?)))
        .collect()
}
