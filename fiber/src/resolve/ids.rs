//! A set of ids, sorted in the three ways that resolution searches it.

use std::cmp::Ordering;

use std::sync::OnceLock;

use foldhash::HashSet;

use crate::id;

#[derive(Debug, Default)]
pub(crate) struct Ids {
    all: HashSet<String>,
    by_text: OnceLock<Vec<String>>,
    by_parent: OnceLock<Vec<String>>,
    by_ending: OnceLock<Vec<String>>,
}

impl FromIterator<String> for Ids {
    fn from_iter<T: IntoIterator<Item = String>>(ids: T) -> Self {
        Self {
            all: ids.into_iter().collect(),
            ..Self::default()
        }
    }
}

impl Ids {
    pub(crate) fn contains(&self, id: &str) -> bool {
        self.all.contains(id)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &str> {
        self.all.iter().map(String::as_str)
    }

    /// The run of ids that `matches`, which starts where `probe` would be in the given order.
    fn run<'a>(
        &'a self,
        sorted: &'a OnceLock<Vec<String>>,
        order: fn(&str, &str) -> Ordering,
        probe: &str,
        matches: impl Fn(&str) -> bool,
    ) -> &'a [String] {
        let sorted = sorted.get_or_init(|| {
            let mut sorted: Vec<String> = self.all.iter().cloned().collect();
            sorted.sort_unstable_by(|a, b| order(a, b));
            sorted
        });
        let rest = &sorted[sorted.partition_point(|id| order(id, probe).is_lt())..];
        &rest[..rest.partition_point(|id| matches(id))]
    }

    pub(crate) fn starting_with(&self, prefix: &str) -> &[String] {
        self.run(&self.by_text, str::cmp, prefix, |id| id.starts_with(prefix))
    }

    /// The ids that start with `prefix` and have no further `/`.
    pub(crate) fn siblings_starting_with(&self, prefix: &str) -> &[String] {
        let order = |a: &str, b: &str| (id::parent(a), a).cmp(&(id::parent(b), b));
        self.run(&self.by_parent, order, prefix, |id| {
            id.strip_prefix(prefix)
                .is_some_and(|rest| !rest.contains('/'))
        })
    }

    /// The ids that end in `/<tail>`.
    pub(crate) fn with_tail(&self, tail: &str) -> &[String] {
        let ending = format!("/{tail}");
        self.run(
            &self.by_ending,
            |a, b| a.bytes().rev().cmp(b.bytes().rev()),
            &ending,
            |id| id.ends_with(&ending),
        )
    }
}
