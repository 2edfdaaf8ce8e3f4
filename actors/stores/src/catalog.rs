//! One store's files and cards, and what follows from them: shared uids, and the notes that are waited for.
//!
//! An edit costs no look at the other files, unless it gives a uid or touches such a note.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::path::Path;
use std::sync::Arc;

use fiber::Store;
use lifecycle::{Key, Task};

use crate::duplicates::{Digest, Duplicates, digest, find_duplicates};
use crate::notes::{Wanted, note};
use crate::reading::{Earlier, Known};
use crate::{Entry, Location};

/// Past this many changed uids, counting them all again is cheaper.
const FEW_KEYS: usize = 16;

#[derive(Default)]
pub(crate) struct Catalog {
    known: BTreeMap<Box<Path>, Known>,
    /// By path.
    cards: Vec<Arc<Entry>>,
    pub(crate) duplicates: Arc<Duplicates>,
    pub(crate) notes: Vec<Arc<Task>>,
    wanted: Option<Wanted>,
    /// The uids of the notes, by which other hosts know them.
    note_keys: BTreeMap<Digest, Key>,
    pending: Pending,
}

/// What has happened since the catalog was last settled.
#[derive(Default)]
struct Pending {
    cards: bool,
    notes: bool,
    /// The uids that came or went, or `None` if they are many.
    keys: Option<Vec<Digest>>,
}

impl Catalog {
    pub(crate) fn of(files: Vec<(Box<Path>, Known, Option<Arc<Entry>>)>) -> Self {
        let mut cards: Vec<_> = files.iter().filter_map(|file| file.2.clone()).collect();
        cards.sort_by(|a, b| a.task.path.cmp(&b.task.path));
        let mut catalog = Self {
            known: files.into_iter().map(|file| (file.0, file.1)).collect(),
            cards,
            ..Self::default()
        };
        catalog.pending.cards = true;
        catalog
    }

    pub(crate) fn get(&self, path: &Path) -> Option<&Known> {
        self.known.get(path)
    }

    pub(crate) fn cards(&self) -> &[Arc<Entry>] {
        &self.cards
    }

    fn place_of(&self, path: &Path) -> Result<usize, usize> {
        (self.cards).binary_search_by(|card| card.task.path.as_path().cmp(path))
    }

    pub(crate) fn earlier(&self, path: &Path) -> Earlier<'_> {
        Earlier {
            key: self.get(path).and_then(|known| known.key),
            card: self.place_of(path).ok().map(|place| &self.cards[place]),
        }
    }

    pub(crate) fn under<'a>(&'a self, dir: &'a Path) -> impl Iterator<Item = &'a Path> {
        let from_dir = (self.known).range::<Path, _>((Bound::Included(dir), Bound::Unbounded));
        from_dir
            .map(|(path, _)| &**path)
            .take_while(move |path| path.starts_with(dir))
    }

    pub(crate) fn insert(&mut self, path: &Path, known: Known, card: Option<&Entry>) {
        let old = self.known.insert(path.into(), known);
        self.follow(path, old, Some(known), card);
    }

    pub(crate) fn remove(&mut self, path: &Path) {
        let old = self.known.remove(path);
        self.follow(path, old, None, None);
    }

    fn follow(
        &mut self,
        path: &Path,
        old: Option<Known>,
        new: Option<Known>,
        card: Option<&Entry>,
    ) {
        let keys = [old, new].map(|known| known?.key);
        if keys[0] != keys[1] {
            (self.pending.keys.iter_mut())
                .for_each(|changed| changed.extend(keys.iter().flatten()));
            self.pending.keys.take_if(|keys| keys.len() > FEW_KEYS);
        }
        let is_wanted = |wanted: &Wanted| keys.iter().any(|key| wanted.may_be(path, *key));
        self.pending.notes |= self.wanted.as_ref().is_some_and(is_wanted);
        if card.is_none() && !old.is_some_and(|old| old.is_card) {
            return;
        }
        // Copied here, what is kept lies together, and does not pin the pages of the parsers' garbage.
        match (self.place_of(path), card) {
            (Ok(place), Some(card)) if *self.cards[place] != *card => {
                self.cards[place] = card.copied()
            }
            (Ok(place), None) => drop(self.cards.remove(place)),
            (Err(place), Some(card)) => self.cards.insert(place, card.copied()),
            _ => return,
        }
        self.pending.cards = true;
    }

    /// Brings `duplicates` and `notes` up to date, and says whether they or the cards have changed.
    pub(crate) fn settle(&mut self, store: &Store, dir: &Arc<Path>) -> bool {
        let nothing = Pending {
            keys: Some(Vec::new()),
            ..Pending::default()
        };
        let Pending {
            cards,
            mut notes,
            keys,
        } = std::mem::replace(&mut self.pending, nothing);
        let mut has_changed = cards;
        if keys.as_ref().is_none_or(|keys| !keys.is_empty()) {
            let duplicates = self.count_duplicates(keys.as_deref());
            has_changed |= duplicates != *self.duplicates;
            self.duplicates = Arc::new(duplicates);
        }
        if cards {
            let wanted = Wanted::by(self.cards.iter().map(|card| &*card.task));
            notes |= wanted != self.wanted;
            self.wanted = wanted;
        }
        if notes {
            let notes = self.find_notes(store, dir);
            has_changed |= notes != self.notes;
            self.notes = notes;
        }
        has_changed
    }

    fn count_duplicates(&self, changed: Option<&[Digest]>) -> Duplicates {
        let is_changed = |key: &Digest| changed.is_none_or(|keys| keys.contains(key));
        let files = self.known.iter();
        let mut duplicates = find_duplicates(
            files.filter_map(|(path, known)| Some((known.key.filter(is_changed)?, &**path))),
        );
        let others = self.duplicates.iter().filter(|(key, _)| !is_changed(key));
        duplicates.extend(others.map(|(key, paths)| (*key, paths.clone())));
        duplicates
    }

    fn find_notes(&mut self, store: &Store, dir: &Arc<Path>) -> Vec<Arc<Task>> {
        let mut earlier = std::mem::take(&mut self.note_keys);
        let Some(wanted) = &self.wanted else {
            return Vec::new();
        };
        let others = (self.known.iter())
            .filter(|(path, known)| !known.is_card && wanted.may_be(path, known.key));
        others
            .filter_map(|(path, known)| {
                let blank = Task::blank(store.id_of(path)?, path.to_path_buf(), dir.clone());
                let key = known.key.and_then(|sought| {
                    let read = || Some(Location::of(&blank).read().ok()?.key);
                    let key = earlier.remove(&sought).or_else(read)?;
                    self.note_keys.insert(digest(&key), key.clone());
                    Some(key)
                });
                Some(note(blank, key, known.progress))
            })
            .collect()
    }
}
