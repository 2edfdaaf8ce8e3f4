//! Picking fibers out of an [`Index`].

mod re2;

use rayon::prelude::*;
use regex::{Regex, RegexBuilder};

use crate::error::{Error, Result};
use crate::{Entry, Fiber, Index, Status, id, json_key};

/// What a fiber must have. The default lets every fiber through.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// One of these statuses, unless there are none.
    pub statuses: Vec<Status>,
    /// All of these tags. One that ends in `:` is a prefix.
    pub tags: Vec<String>,
    /// All of these JSON keys or extras.
    pub fields: Vec<String>,
    /// This text.
    pub query: Option<Query>,
    /// Whether the query may be found in the body.
    pub in_body: bool,
    /// Whether only an exact match of the query will do.
    pub exact_only: bool,
}

/// Text to look for, ignoring case, in the name, id, ULID, outcome, description and extras.
#[derive(Clone, Debug)]
pub struct Query {
    /// All must match, though each may do so in a different field.
    patterns: Vec<Regex>,
    /// In lower case, what an exact match is equal to.
    whole: Option<String>,
}

impl Query {
    /// Looks for every word of `text`.
    pub fn words(text: &str) -> Result<Self> {
        let text = id::nfc(text.trim());
        let patterns = text
            .split_whitespace()
            .map(|word| compile(&regex::escape(word)))
            .collect::<Result<_>>()?;
        Ok(Self {
            patterns,
            whole: Some(text.to_lowercase()),
        })
    }

    /// Looks for a regular expression in RE2 syntax, of which no match counts as exact.
    pub fn regex(pattern: &str) -> Result<Self> {
        Ok(Self {
            patterns: vec![compile(&id::nfc(pattern))?],
            whole: None,
        })
    }

    /// For each text, where a word is first found in it. `None` if a word is in none of them.
    pub fn places_in(&self, texts: &[&str]) -> Option<Vec<Option<std::ops::Range<usize>>>> {
        let is_found = |pattern: &Regex| texts.iter().any(|text| pattern.is_match(text));
        let place = |text: &&str| {
            Some(
                self.patterns
                    .iter()
                    .find_map(|pattern| pattern.find(text))?
                    .range(),
            )
        };
        let has_all = self.patterns.iter().all(is_found);
        has_all.then(|| texts.iter().map(place).collect())
    }

    /// Whether the query is the fiber's name, its id or the last segment of that.
    pub fn is_exactly(&self, fiber: &Fiber) -> bool {
        let equals = |whole: &str, text: &str| match text.is_ascii() {
            true => text.eq_ignore_ascii_case(whole),
            false => id::nfc(text).to_lowercase() == whole,
        };
        let names = [&fiber.name, &fiber.id, id::basename(&fiber.id)];
        self.whole
            .as_ref()
            .is_some_and(|whole| names.iter().any(|name| equals(whole, name)))
    }
}

/// A pattern's accents are composed, so the text's must be too.
fn occurs(pattern: &Regex, text: &str) -> bool {
    pattern.is_match(text) || !pattern.as_str().is_ascii() && pattern.is_match(&id::nfc(text))
}

fn compile(pattern: &str) -> Result<Regex> {
    RegexBuilder::new(&re2::translate(pattern))
        .case_insensitive(true)
        .build()
        .map_err(|error| {
            let error = error.to_string();
            let cause = error
                .lines()
                .last()
                .unwrap_or_default()
                .trim_start_matches("error: ");
            Error::Refused(format!("invalid regular expression \"{pattern}\": {cause}"))
        })
}

/// How well a fiber matches, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    /// The query is its name, its id or the last segment of that.
    Exact,
    /// The query is in its frontmatter or id, or there is no query.
    Metadata,
    /// It took the body to find the query.
    Body,
}

/// A fiber that passed a [`Filter`].
#[derive(Clone, Copy, Debug)]
pub struct Match<'a> {
    /// The fiber.
    pub entry: &'a Entry,
    /// How well it matches.
    pub rank: Rank,
}

impl Index {
    /// The fibers that pass `filter`, by rank and then in walk order.
    pub fn search(&self, filter: &Filter) -> Vec<Match<'_>> {
        // A thread with patterns of its own need not share their scratch space.
        let ranked = self
            .entries
            .par_iter()
            .with_min_len(64)
            .map_with(filter.clone(), |filter, entry| {
                filter.rank(entry).map(|rank| Match { entry, rank })
            });
        let mut matches: Vec<Match> = ranked.flatten().collect();
        matches.sort_by_key(|found| found.rank);
        matches
    }
}

impl Filter {
    fn rank(&self, entry: &Entry) -> Option<Rank> {
        let fiber = &entry.fiber;
        let has_tag = |wanted: &String| {
            fiber
                .tags
                .iter()
                .any(|tag| tag == wanted || wanted.ends_with(':') && tag.starts_with(wanted))
        };
        let passes = (self.statuses.is_empty()
            || fiber
                .status
                .as_ref()
                .is_some_and(|status| self.statuses.contains(status)))
            && self.tags.iter().all(has_tag)
            && self.fields.iter().all(|field| has_field(entry, field));
        let query = match &self.query {
            _ if !passes => return None,
            None => return Some(Rank::Metadata),
            Some(query) if query.is_exactly(fiber) => return Some(Rank::Exact),
            Some(_) if self.exact_only => return None,
            Some(query) => query,
        };
        let optional = [&fiber.uid, &fiber.outcome, &fiber.description]
            .into_iter()
            .flatten();
        let texts = [&fiber.name, &fiber.id, &entry.extras_yaml]
            .into_iter()
            .chain(optional)
            .filter(|text| !text.is_empty());
        let mut missing = query
            .patterns
            .iter()
            .filter(|pattern| !texts.clone().any(|text| occurs(pattern, text)))
            .peekable();
        if missing.peek().is_none() {
            return Some(Rank::Metadata);
        }
        let body = self.in_body.then(|| entry.read_body())?.ok()?;
        missing
            .all(|pattern| occurs(pattern, &body))
            .then_some(Rank::Body)
    }
}

fn has_field(entry: &Entry, name: &str) -> bool {
    let fiber = &entry.fiber;
    let native = match json_key(name) {
        "id" | "path" | "modified_at" => true,
        "uid" => fiber.uid.is_some(),
        "name" => !fiber.name.is_empty(),
        "status" => fiber.status.is_some(),
        "tags" => !fiber.tags.is_empty(),
        "created_at" => fiber.created_at.is_some(),
        "updated_at" => fiber.updated_at.is_some(),
        "closed_at" => fiber.closed_at.is_some(),
        "outcome" => fiber.outcome.is_some(),
        "due" => fiber.due.is_some(),
        "description" => fiber.description.is_some(),
        "body" => entry.has_body,
        "report_path" => entry.file.has_report,
        "entry_point" => entry.file.is_entry_point(),
        _ => false,
    };
    native || fiber.extras.contains_key(name)
}
