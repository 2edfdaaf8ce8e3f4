//! Searching a host's tasks, bodies included.

use std::ops::Range;
use std::sync::Arc;

use fiber::Fiber;
use fiber::search::Query;
use rayon::prelude::*;

use crate::{Entry, Index};

/// How many bytes of an excerpt stand before, and after, the word that was found.
const CONTEXT: (usize, usize) = (60, 120);

#[derive(Debug)]
pub struct Hit {
    pub entry: Arc<Entry>,
    /// The fields that hold a word of the query, best first.
    pub fields: Vec<&'static str>,
    pub excerpt: String,
    /// 0 for the very name or id, then 1 to 5 for a best field of name, id, outcome, tags or body.
    pub rank: usize,
}

impl Index {
    /// The tasks of `host` that have every word of `query`: by rank, then the last changed first.
    pub fn search(&self, host: &str, query: &Query) -> (Vec<Hit>, Vec<fiber::Error>) {
        let (hits, errors): (Vec<_>, Vec<_>) = self
            .entries()
            .par_iter()
            .filter(|entry| entry.task.host() == Some(host))
            .map(|entry| {
                Ok(hit(
                    entry,
                    &Fiber::read(&entry.task.path, &entry.task.id)?,
                    query,
                ))
            })
            .partition_map(|read: fiber::Result<_>| match read {
                Ok(hit) => rayon::iter::Either::Left(hit),
                Err(error) => rayon::iter::Either::Right(error),
            });
        let mut hits: Vec<Hit> = hits.into_iter().flatten().collect();
        hits.sort_by_key(|hit| (hit.rank, std::cmp::Reverse(hit.entry.fiber.modified_at)));
        (hits, errors)
    }
}

fn hit(entry: &Arc<Entry>, fiber: &Fiber, query: &Query) -> Option<Hit> {
    let tags = fiber.tags.join(" ");
    let fields = [
        ("name", fiber.name.as_str()),
        ("id", &fiber.id),
        ("outcome", fiber.outcome.as_deref().unwrap_or_default()),
        ("tags", &tags),
        ("body", &fiber.body),
    ];
    let places = query.places_in(&fields.map(|(_, text)| text))?;
    let found = || {
        let places = places.iter().enumerate();
        places.filter_map(|(index, place)| Some((index, place.clone()?)))
    };
    // The name and the id are shown anyway, so the excerpt comes from the least of the fields.
    let (last, place) = found().next_back()?;
    Some(Hit {
        entry: entry.clone(),
        fields: found().map(|(index, _)| fields[index].0).collect(),
        excerpt: excerpt(fields[last].1, place),
        rank: match query.is_exactly(fiber) {
            true => 0,
            false => found().next()?.0 + 1,
        },
    })
}

fn excerpt(text: &str, word: Range<usize>) -> String {
    let start = text.floor_char_boundary(word.start.saturating_sub(CONTEXT.0));
    let end = text.ceil_char_boundary(word.end + CONTEXT.1);
    let dots = |is_cut| if is_cut { "…" } else { "" };
    let words: Vec<_> = text[start..end].split_whitespace().collect();
    [dots(start > 0), &words.join(" "), dots(end < text.len())].concat()
}
