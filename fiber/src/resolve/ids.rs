//! A set of ids, sorted in the three ways that resolution searches it.

use std::cmp::Ordering;

use std::sync::OnceLock;

use foldhash::HashSet;

use crate::id;

#[derive(Debug, Default)]
pub(crate) struct Ids {
    all: HashSet<String>,
    /// In each [`Order`], once that is asked for.
    sorted: [OnceLock<Vec<String>>; 3],
}

#[derive(Clone, Copy)]
enum Order {
    Text,
    Parent,
    Ending,
}

impl Order {
    const ALL: [Self; 3] = [Self::Text, Self::Parent, Self::Ending];

    fn compare(self, a: &str, b: &str) -> Ordering {
        match self {
            Self::Text => a.cmp(b),
            Self::Parent => (id::parent(a), a).cmp(&(id::parent(b), b)),
            Self::Ending => a.bytes().rev().cmp(b.bytes().rev()),
        }
    }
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

    /// Adds or removes an id.
    pub(crate) fn set(&mut self, id: &str, is_present: bool) {
        match is_present {
            true => self.all.insert(id.to_owned()),
            false => self.all.remove(id),
        };
        for order in Order::ALL {
            let Some(sorted) = self.sorted[order as usize].get_mut() else {
                continue;
            };
            match sorted.binary_search_by(|other| order.compare(other, id)) {
                Ok(place) if !is_present => drop(sorted.remove(place)),
                Err(place) if is_present => sorted.insert(place, id.to_owned()),
                _ => {}
            }
        }
    }

    /// The run of ids that `matches`, which starts where `probe` would be in the given order.
    fn run(&self, order: Order, probe: &str, matches: impl Fn(&str) -> bool) -> &[String] {
        let sorted = self.sorted[order as usize].get_or_init(|| {
            let mut sorted: Vec<String> = self.all.iter().cloned().collect();
            sorted.sort_unstable_by(|a, b| order.compare(a, b));
            sorted
        });
        let rest = &sorted[sorted.partition_point(|id| order.compare(id, probe).is_lt())..];
        &rest[..rest.partition_point(|id| matches(id))]
    }

    pub(crate) fn starting_with(&self, prefix: &str) -> &[String] {
        self.run(Order::Text, prefix, |id| id.starts_with(prefix))
    }

    /// The ids that start with `prefix` and have no further `/`.
    pub(crate) fn siblings_starting_with(&self, prefix: &str) -> &[String] {
        self.run(Order::Parent, prefix, |id| {
            id.strip_prefix(prefix)
                .is_some_and(|rest| !rest.contains('/'))
        })
    }

    /// The ids that end in `/<tail>`.
    pub(crate) fn with_tail(&self, tail: &str) -> &[String] {
        let ending = format!("/{tail}");
        self.run(Order::Ending, &ending, |id| id.ends_with(&ending))
    }
}
