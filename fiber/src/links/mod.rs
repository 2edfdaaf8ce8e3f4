//! How fibers refer to each other: links in a body, and `inputs` in frontmatter.

mod graph;
mod prose;
mod scan;
mod web;

use serde_json::Value;

pub use graph::{Citation, Consumer, Graph};
pub use web::Web;

pub(crate) use prose::without_code;
pub(crate) use scan::occurrences;

use crate::Fiber;

/// A `[text](target#fragment)` or a `[[target#fragment|label]]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Link {
    /// What it names, which has yet to be resolved.
    pub target: String,
    /// What it names within that fiber, or nothing.
    pub fragment: String,
}

impl std::fmt::Display for Link {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let hash = if self.fragment.is_empty() { "" } else { "#" };
        write!(f, "{}{hash}{}", self.target, self.fragment)
    }
}

/// The links to fibers in a body: markdown links, then wikilinks, without repeats.
///
/// ```
/// let links = fiber::links::in_body("[[kiln#Firing|how]], `[[code]]`, [plot](plot.png), [it](../shed)");
/// assert_eq!(links.iter().map(ToString::to_string).collect::<Vec<_>>(), ["shed", "kiln#Firing"]);
/// ```
pub fn in_body(body: impl AsRef<[u8]>) -> Vec<Link> {
    let mut links: Vec<Link> = occurrences(body.as_ref())
        .into_iter()
        .map(|(link, _)| link)
        .collect();
    if links.len() > 1 {
        let mut seen = std::collections::HashSet::new();
        links.retain(|link| seen.insert(link.clone()));
    }
    links
}

/// An entry of `inputs`: `{id: <name>, from: <fiber>.<output>}`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input<'a> {
    /// Its place in the list.
    pub index: usize,
    /// Its own name, or nothing.
    pub id: String,
    /// The fiber that it comes from, which has yet to be resolved.
    pub source: &'a str,
    /// That fiber's output, or nothing.
    pub output: &'a str,
}

impl Input<'_> {
    /// The value of `from`, with `source` as its fiber.
    pub(crate) fn spelled_with(&self, source: &str) -> String {
        if self.output.is_empty() {
            source.to_owned()
        } else {
            format!("{source}.{}", self.output)
        }
    }
}

impl Fiber {
    /// The entries of `inputs` that say where they come from.
    pub fn inputs(&self) -> impl Iterator<Item = Input<'_>> {
        items(self.extras.get("inputs"))
            .iter()
            .enumerate()
            .filter_map(|(index, item)| {
                let from = item.get("from")?.as_str()?;
                let (source, output) = from.split_once('.').unwrap_or((from, ""));
                let input = Input {
                    index,
                    id: item_id(item).unwrap_or_default(),
                    source: source.trim(),
                    output: output.trim(),
                };
                (!input.source.is_empty()).then_some(input)
            })
    }

    /// The `id` of each entry of `outputs`.
    pub fn outputs(&self) -> impl Iterator<Item = String> {
        items(self.extras.get("outputs")).iter().filter_map(item_id)
    }

    /// The parts of the extras that a link's fragment can name.
    pub fn elements(&self) -> impl Iterator<Item = String> {
        self.extras.values().flat_map(|extra| {
            let sections = extra.as_object().filter(|map| {
                map.values()
                    .all(|value| value.is_object() || value.is_array())
            });
            let keys = sections.into_iter().flat_map(|map| map.keys().cloned());
            keys.chain(items(Some(extra)).iter().filter_map(item_id))
        })
    }
}

fn items(list: Option<&Value>) -> &[Value] {
    list.and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

fn item_id(item: &Value) -> Option<String> {
    scalar_text(item.get("id")?)
}

/// A string, or a number or boolean that was surely meant as one.
pub(crate) fn scalar_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.trim().to_owned()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}
