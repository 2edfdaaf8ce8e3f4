//! What `ls` and `find` share: their filters, and how a list of fibers is printed.

use std::collections::HashMap;

use clap::builder::styling::AnsiColor;
use fiber::search::{Filter, Match, Query, Rank};
use fiber::{Entry, Error, Fiber, Listing, Result, Status, id};

use crate::context::{Context, warn};
use crate::printer::{BOLD, DIM, Printer};
use crate::verbs::split_commas;

/// The flags that pick fibers.
#[derive(clap::Args, Clone, Debug, Default)]
#[command(about = None, long_about = None)]
pub(crate) struct Search {
    /// Words that must all occur in the name, id, ULID, outcome, description or other frontmatter
    query: Option<String>,

    /// Only this status: open, active, closed, or all
    #[arg(short, long)]
    status: Option<String>,

    /// Only fibers with this tag; one that ends in ":" is a prefix (repeatable)
    #[arg(short, long = "tag", value_name = "TAG")]
    tags: Vec<String>,

    /// Only fibers that have this field (repeatable, comma-separated)
    #[arg(long = "has-field", value_name = "FIELD")]
    fields: Vec<String>,

    /// Only fibers whose name, id or last segment is the query
    #[arg(short, long)]
    exact: bool,

    /// Take the query as a regular expression
    #[arg(short, long)]
    regex: bool,

    /// Search bodies too, and include them in JSON
    #[arg(long)]
    pub body: bool,

    /// List the matches below a matching ancestor, instead of counting them
    #[arg(short, long)]
    pub verbose: bool,
}

impl Search {
    pub(crate) fn query(&self) -> Option<&str> {
        self.query
            .as_deref()
            .filter(|query| !query.trim().is_empty())
    }

    pub(crate) fn has_status(&self) -> bool {
        self.status
            .as_ref()
            .is_some_and(|status| !status.is_empty())
    }

    /// Whether something other than the status narrows the list.
    pub(crate) fn is_narrowed(&self) -> bool {
        self.query().is_some() || !self.tags.is_empty() || !split_commas(&self.fields).is_empty()
    }

    pub(crate) fn filter(&self) -> Result<Filter> {
        let status = self
            .status
            .as_ref()
            .filter(|status| !status.is_empty() && !status.eq_ignore_ascii_case("all"));
        let unknown = |status| {
            Error::Refused(format!(
                "unknown status \"{status}\"; use open, active, closed or all"
            ))
        };
        let status = status
            .map(|status| status.parse().map_err(|_| unknown(status)))
            .transpose()?;
        Ok(Filter {
            statuses: status.into_iter().collect(),
            tags: self.tags.clone(),
            fields: split_commas(&self.fields),
            query: self
                .query()
                .map(if self.regex {
                    Query::regex
                } else {
                    Query::words
                })
                .transpose()?,
            in_body: self.body,
            exact_only: self.exact,
        })
    }

    pub(crate) fn print_nothing_found(&self, out: &mut Printer) {
        match self.query() {
            Some(query) => out.line(format!("No fibers matching \"{}\"", query.trim())),
            None => out.line("No fibers found"),
        };
    }
}

/// Takes the closed fibers out of `matches`, and counts them.
pub(crate) fn withhold_closed(matches: &mut Vec<Match>) -> usize {
    matches
        .extract_if(.., |found| found.entry.fiber.status == Some(Status::Closed))
        .count()
}

/// A fiber to print, and how many matches below it it stands for.
pub(crate) struct Row<'a> {
    entry: &'a Entry,
    folded: usize,
}

/// One row for each match. With `fold`, one that is not exact joins its topmost matching ancestor.
pub(crate) fn rows<'a>(matches: &[Match<'a>], fold: bool) -> Vec<Row<'a>> {
    let mut rows: Vec<Option<Row>> = matches
        .iter()
        .map(|found| {
            Some(Row {
                entry: found.entry,
                folded: 0,
            })
        })
        .collect();
    if fold {
        let places: HashMap<&str, usize> = matches
            .iter()
            .map(|found| found.entry.id())
            .zip(0..)
            .collect();
        for (place, found) in matches
            .iter()
            .enumerate()
            .filter(|(_, found)| found.rank != Rank::Exact)
        {
            let topmost = id::chain(found.entry.id())
                .skip(1)
                .filter_map(|id| places.get(id))
                .last();
            if let Some(Some(ancestor)) = topmost.map(|topmost| &mut rows[*topmost]) {
                ancestor.folded += 1;
                rows[place] = None;
            }
        }
    }
    rows.into_iter().flatten().collect()
}

pub(crate) fn print_rows(out: &mut Printer, rows: &[Row]) {
    for Row { entry, folded } in rows {
        print_icon(out, &entry.fiber)
            .span(BOLD, entry.id())
            .end()
            .plain("    ");
        print_name(out, &entry.fiber);
        if *folded > 0 {
            out.span(
                DIM,
                &format!(
                    " (+{}; -v to expand)",
                    count(*folded, "matching descendant")
                ),
            );
        }
        out.end();
    }
}

/// Such as `1 line` or `2 lines`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub(crate) fn icon(fiber: &Fiber) -> &'static str {
    match fiber.status {
        Some(Status::Open) => "○",
        Some(Status::Active) => "◐",
        Some(Status::Closed) => "●",
        Some(Status::Other(_)) => "?",
        None => "·",
    }
}

/// The status icon, and a space.
pub(crate) fn print_icon<'a>(out: &'a mut Printer, fiber: &Fiber) -> &'a mut Printer {
    let style = match fiber.status {
        Some(Status::Open) => AnsiColor::Blue.on_default(),
        Some(Status::Active) => AnsiColor::Yellow.on_default(),
        Some(Status::Closed) => AnsiColor::Green.on_default(),
        Some(Status::Other(_)) => AnsiColor::Red.on_default(),
        None => DIM,
    };
    out.span(style, icon(fiber)).plain(" ")
}

/// What follows a name: its tags in parentheses, or nothing.
pub(crate) fn tag_suffix(fiber: &Fiber) -> String {
    if fiber.tags.is_empty() {
        String::new()
    } else {
        [" (", &fiber.tags.join(", "), ")"].concat()
    }
}

pub(crate) fn print_name<'a>(out: &'a mut Printer, fiber: &Fiber) -> &'a mut Printer {
    out.plain(&fiber.name).span(DIM, &tag_suffix(fiber))
}

pub(crate) fn print_hint(out: &mut Printer, hint: &str) {
    out.end().span(DIM, &format!("({hint})")).end();
}

pub(crate) fn print_closed_hint(out: &mut Printer, closed: usize) {
    if closed > 0 {
        print_hint(
            out,
            &format!("+{closed} closed; add -s closed to list them"),
        );
    }
}

impl Context {
    /// Standard output, and the function that makes an entry ready to be printed there as JSON.
    pub(crate) fn for_json<'a>(
        &mut self,
        with_body: bool,
    ) -> (&mut Printer, impl Fn(&'a Entry) -> Listing<'a> + Sync) {
        let facet = self.facet.as_deref();
        let listing = move |entry: &'a Entry| {
            let mut listing = Listing::from(entry);
            if with_body {
                listing.fiber.to_mut().body = entry
                    .read_body()
                    .inspect_err(|error| warn(error))
                    .unwrap_or_default();
            }
            if let Some(facet) = facet {
                facet(listing.fiber.to_mut());
            }
            listing
        };
        (&mut self.out, listing)
    }
}
