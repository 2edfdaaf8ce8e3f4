//! A store's links, for a process that is told of each change and asks about one fiber at a time.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::Link;
use crate::resolve::{Ids, Names, OnDisk, Resolver};
use crate::{Entry, Fiber, Index, Store, id};

/// Answers as a [`Graph`](super::Graph) does, but reads only the files that may be in the answer.
#[derive(Debug)]
pub struct Web {
    store: Store,
    ids: Ids,
    /// Each fiber, under the hashes of its uid and of its links' last segments. Some are out of date.
    leads: BTreeSet<(u64, Arc<str>)>,
}

fn hash(word: &str) -> u64 {
    xxh3_64(word.as_bytes())
}

fn leads_to(entry: &Entry) -> impl Iterator<Item = (u64, Arc<str>)> {
    let id = Arc::<str>::from(entry.id());
    let links = (entry.links.iter()).map(|link| hash(id::basename(&id::clean(&link.target))));
    let uid = (entry.fiber.uid.iter()).map(|uid| hash(&uid.to_ascii_uppercase()));
    links.chain(uid).map(move |hash| (hash, id.clone()))
}

impl Web {
    /// The store as `index` has it.
    pub fn new(index: &Index) -> Self {
        Self {
            store: index.store().clone(),
            ids: index.files().map(|file| file.id.clone()).collect(),
            leads: index.entries.iter().flat_map(leads_to).collect(),
        }
    }

    /// Takes in a file that has been made, changed or removed.
    pub fn update(&mut self, path: &Path) {
        if let Some(id) = self.store.id_of(path) {
            self.ids.set(&id, self.store.file_of(&id).is_some());
            let entry = self.entry(&id);
            self.leads.extend(entry.iter().flat_map(leads_to));
        }
    }

    fn entry(&self, id: &str) -> Option<Entry> {
        let path = self.store.file_of(id).filter(|_| self.ids.contains(id))?;
        Entry::read_at(&path, id).ok()
    }

    /// The fiber with this id, without its body, if it can be read.
    pub fn fiber(&self, id: &str) -> Option<Fiber> {
        self.entry(id).map(|entry| entry.fiber)
    }

    /// The fibers directly below `id`, by id.
    pub fn children(&self, id: &str) -> impl Iterator<Item = Fiber> {
        let ids = self.ids.siblings_starting_with(&format!("{id}/"));
        ids.iter().filter_map(|id| self.fiber(id))
    }

    /// The fibers that any of these words leads to, as they are now, by id.
    fn led_to<'a>(&self, words: impl Iterator<Item = &'a str>) -> impl Iterator<Item = Entry> {
        let under = |word| {
            let hash = hash(word);
            let leads = self.leads.range((hash, Arc::from(""))..);
            leads.map_while(move |(other, id)| (*other == hash).then_some(id))
        };
        let ids: BTreeSet<_> = words.flat_map(under).collect();
        ids.into_iter().filter_map(|id| self.entry(id))
    }

    /// The ids of the fibers that have this uid.
    pub fn holders(&self, uid: &str) -> Vec<String> {
        let uid = uid.to_ascii_uppercase();
        let has_it = |held: &String| held.eq_ignore_ascii_case(&uid);
        self.led_to(std::iter::once(uid.as_str()))
            .filter(|entry| entry.fiber.uid.as_ref().is_some_and(has_it))
            .map(|entry| entry.file.id)
            .collect()
    }

    /// A function from a link, and the id of the fiber that holds it, to the id that it reaches in this store.
    pub fn follower(&self) -> impl Fn(&Link, &str) -> Option<String> {
        let outer = self.store.enclosing().map(OnDisk::new);
        move |link, source| {
            let resolver = Resolver {
                local: self,
                enclosing: (outer.as_ref()).map(|outer| (self.store.prefix(), outer as &dyn Names)),
                for_links: true,
            };
            let hit = resolver.resolve(&id::clean(&link.target), source).ok()?;
            (!hit.outside).then_some(hit.id)
        }
    }

    /// The fibers that link to `id`, by id.
    pub fn citers(&self, id: &str) -> Vec<Fiber> {
        // Whichever rule answers, a link's last segment begins one of the id's.
        let (outer_id, follow) = (id::join(self.store.prefix(), id), self.follower());
        let beginnings = outer_id.split('/').flat_map(|segment| {
            (1..=segment.len()).filter_map(move |length| segment.get(..length))
        });
        let beginnings: BTreeSet<_> = beginnings.collect();
        let cites = |source: &Entry| {
            source.links.iter().any(|link| {
                beginnings.contains(id::basename(&id::clean(&link.target)))
                    && follow(link, source.id()).is_some_and(|reached| reached == id)
            })
        };
        let citers = self.led_to(beginnings.iter().copied()).filter(cites);
        citers.map(|entry| entry.fiber).collect()
    }
}

impl Names for Web {
    fn contains(&self, id: &str) -> bool {
        self.ids.contains(id)
    }

    fn stray_at(&self, id: &str) -> Option<PathBuf> {
        self.store.stray_at(id)
    }

    fn all(&self) -> &Ids {
        &self.ids
    }
}
