//! References followed to the fibers they reach, and back.

use std::fmt;

use serde::Serialize;

use super::Link;
use crate::resolve::{Hit, Miss, Names, OnDisk, Resolver};
use crate::{Entry, Index, id};

/// A link, seen from the fiber that it reaches. Citations sort by source, then fragment.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Citation {
    /// The fiber that holds the link.
    #[serde(rename = "SourceID")]
    pub source: String,
    /// The fiber that it reaches.
    #[serde(rename = "TargetID")]
    pub target: String,
    /// The link's fragment, or nothing.
    #[serde(rename = "Fragment")]
    pub fragment: String,
    /// The name of the source.
    #[serde(rename = "SourceName")]
    pub source_name: String,
}

/// An input, seen from the fiber that it comes from. Consumers sort by output, source, then input.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Consumer {
    /// The output that is taken, or nothing.
    #[serde(rename = "OutputID")]
    pub output: String,
    /// The fiber that has the input.
    #[serde(rename = "SourceID")]
    pub source: String,
    /// The input's own name, or nothing.
    #[serde(rename = "InputID")]
    pub input: String,
    /// The fiber that it comes from.
    #[serde(rename = "TargetID")]
    pub target: String,
    /// The name of the source.
    #[serde(rename = "SourceName")]
    pub source_name: String,
}

impl fmt::Display for Citation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Link {
            target: self.source.clone(),
            fragment: self.fragment.clone(),
        }
        .fmt(f)
    }
}

impl fmt::Display for Consumer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.output.is_empty() {
            write!(f, "{} → ", self.output)?;
        }
        Link {
            target: self.source.clone(),
            fragment: self.input.clone(),
        }
        .fmt(f)
    }
}

/// The references of an [`Index`]. A link is resolved from the fiber that holds it.
pub struct Graph<'a> {
    index: &'a Index,
    enclosing: Option<OnDisk<'a>>,
}

impl<'a> Graph<'a> {
    /// Makes ready to follow references. An enclosing store is only walked if one leads there.
    pub fn new(index: &'a Index) -> Self {
        Self {
            index,
            enclosing: index.store().enclosing().map(OnDisk::new),
        }
    }

    pub(crate) fn resolver(&self) -> Resolver<'_> {
        let enclosing = self
            .enclosing
            .as_ref()
            .map(|outer| (self.index.store().prefix(), outer as &dyn Names));
        Resolver {
            local: self.index,
            enclosing,
            for_links: true,
        }
    }

    pub(crate) fn follow(&self, target: &str, source: &str) -> Result<Hit, Miss<'_>> {
        self.resolver().resolve(&id::clean(target), source)
    }

    /// `link` with a full id for its target, if that is exact, and otherwise as it is.
    pub fn spelled_out(&self, link: &Link, source: &str) -> Link {
        match self.resolver().exact(&id::clean(&link.target), source) {
            Ok(Some(hit)) => Link {
                target: hit.id,
                fragment: link.fragment.clone(),
            },
            _ => link.clone(),
        }
    }

    /// A test for references that reach the fiber `id`.
    fn reaches(&self, id: &str) -> impl Fn(&str, &Entry) -> bool {
        let outer_id = id::join(self.index.store().prefix(), id);
        move |target, source| {
            // Whichever rule answers, the last segment is part of the id.
            outer_id.contains(&*id::nfc(id::basename(target).trim()))
                && self
                    .follow(target, source.id())
                    .is_ok_and(|hit| !hit.outside && hit.id == id)
        }
    }

    /// The links in this index that reach the fiber `id`, sorted.
    pub fn citations(&self, id: &str) -> Vec<Citation> {
        let reaches = self.reaches(id);
        let mut found = Vec::new();
        for source in &self.index.entries {
            found.extend(
                source
                    .links
                    .iter()
                    .filter(|link| reaches(&link.target, source))
                    .map(|link| Citation {
                        source: source.id().to_owned(),
                        target: id.to_owned(),
                        fragment: link.fragment.clone(),
                        source_name: source.fiber.name.clone(),
                    }),
            );
        }
        found.sort();
        found.dedup();
        found
    }

    /// The inputs in this index that come from the fiber `id`, sorted.
    pub fn consumers(&self, id: &str) -> Vec<Consumer> {
        let reaches = self.reaches(id);
        let mut found = Vec::new();
        for source in &self.index.entries {
            found.extend(
                source
                    .fiber
                    .inputs()
                    .filter(|input| reaches(input.source, source))
                    .map(|input| Consumer {
                        output: input.output.to_owned(),
                        source: source.id().to_owned(),
                        input: input.id,
                        target: id.to_owned(),
                        source_name: source.fiber.name.clone(),
                    }),
            );
        }
        found.sort();
        found.dedup();
        found
    }
}
