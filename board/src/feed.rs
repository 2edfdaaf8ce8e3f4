//! The overview as JSON rows, written once however many clients read them, and only if one does.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::sync::{Arc, Mutex};

use dispatch::{Card, Control, Overview};
use jiff::Timestamp;
use lifecycle::{Kind, Task};
use serde_json::value::{RawValue, to_raw_value};
use stores::{Digest, Settings, digest};

use crate::row::{Row, feed_id};
use crate::summary::DaemonSummary;

pub(crate) struct Feeds {
    control: Control,
    latest: Mutex<Option<Arc<Feed>>>,
}

impl Feeds {
    pub(crate) fn new(control: Control) -> Self {
        Self {
            control,
            latest: Mutex::new(None),
        }
    }

    /// The feed for the overview as it is now.
    pub(crate) fn current(&self) -> Arc<Feed> {
        let mut latest = runtime::lock(&self.latest);
        // Read under the lock, so that the feed never goes back in time.
        let overview = self.control.overview();
        let feed = match latest.as_ref() {
            Some(feed) if Arc::ptr_eq(&feed.overview, &overview) => return feed.clone(),
            previous => Feed::new(overview, previous.map(Arc::as_ref)),
        };
        latest.insert(Arc::new(feed)).clone()
    }
}

pub(crate) struct Feed {
    pub(crate) overview: Arc<Overview>,
    pub(crate) summary: DaemonSummary,
    /// A hash of the rows.
    pub(crate) digest: Digest,
    rows: Vec<Arc<WrittenRow>>,
    /// Where the card of each row is in the overview.
    places: Vec<usize>,
}

pub(crate) struct WrittenRow {
    pub(crate) card: Card,
    address: Option<String>,
    id: String,
    pub(crate) json: Box<RawValue>,
    pub(crate) digest: Digest,
}

impl WrittenRow {
    /// `old` itself, if it is still true.
    fn of(
        card: &Card,
        address: Option<&str>,
        old: Option<&Arc<Self>>,
        settings: &Settings,
    ) -> Arc<Self> {
        // A standing role's row also holds times that depend on the clock.
        let is_current = |row: &&Arc<Self>| {
            row.card == *card
                && row.address.as_deref() == address
                && card.task().kind() != Kind::Standing
        };
        old.filter(is_current).cloned().unwrap_or_else(|| {
            let json = to_raw_value(&Row::new(card, address, settings, Timestamp::now()))
                .expect("a row has only string keys");
            Arc::new(Self {
                card: card.clone(),
                address: address.map(str::to_owned),
                id: feed_id(&card.entry.fiber),
                digest: digest(json.get()),
                json,
            })
        })
    }
}

fn is_shown(card: &Card, settings: &Settings) -> bool {
    card.entry.is_in_feed_of(&settings.host_id) || card.reason.is_hold()
}

impl Feed {
    fn new(overview: Arc<Overview>, previous: Option<&Self>) -> Self {
        let settings = &overview.settings;
        let previous = previous.filter(|feed| feed.overview.settings.agents == settings.agents);
        let (places, rows) = match previous.filter(|feed| feed.is_laid_out_for(&overview)) {
            Some(Self { rows, places, .. }) => {
                let write = |(row, place): (&Arc<WrittenRow>, &usize)| {
                    WrittenRow::of(
                        &overview.cards[*place],
                        row.address.as_deref(),
                        Some(row),
                        settings,
                    )
                };
                (places.clone(), rows.iter().zip(places).map(write).collect())
            }
            None => Self::lay_out(&overview, &previous.map(Self::by_file).unwrap_or_default()),
        };
        Self {
            summary: DaemonSummary::of(&overview),
            digest: digest(rows.iter().map(|row| row.digest).collect::<Vec<_>>()),
            overview,
            rows,
            places,
        }
    }

    fn lay_out(
        overview: &Overview,
        reusable: &HashMap<&OsStr, &Arc<WrittenRow>>,
    ) -> (Vec<usize>, Vec<Arc<WrittenRow>>) {
        let (addresses, settings) = (Addresses::new(overview), &overview.settings);
        let write = |(place, card): (usize, &Card)| {
            let old = reusable.get(card.task().path.as_os_str()).copied();
            (
                place,
                WrittenRow::of(card, addresses.of(card.task()), old, settings),
            )
        };
        let shown =
            (overview.cards.iter().enumerate()).filter(|(_, card)| is_shown(card, settings));
        let mut rows: Vec<_> = shown.map(write).collect();
        rows.sort_by(|a, b| a.1.id.cmp(&b.1.id));
        rows.into_iter().unzip()
    }

    /// Whether the same files have rows, under the same names and so in the same order. So it is after most edits.
    fn is_laid_out_for(&self, new: &Overview) -> bool {
        let old = &self.overview;
        let is_alike = |(a, b): (&Card, &Card)| {
            let (x, y) = (a.task(), b.task());
            if Arc::ptr_eq(&a.entry, &b.entry) && a.reason.is_hold() == b.reason.is_hold() {
                return true;
            }
            (&x.path, &x.id, &x.key, &a.entry.fiber.uid)
                == (&y.path, &y.id, &y.key, &b.entry.fiber.uid)
                && is_shown(a, &old.settings) == is_shown(b, &new.settings)
        };
        old.cards.len() == new.cards.len()
            && old.index.duplicates() == new.index.duplicates()
            && old.cards.iter().zip(&new.cards).all(is_alike)
    }

    fn by_file(&self) -> HashMap<&OsStr, &Arc<WrittenRow>> {
        self.rows
            .iter()
            .map(|row| (row.card.task().path.as_os_str(), row))
            .collect()
    }

    pub(crate) fn row_at(&self, path: &std::path::Path) -> Option<serde_json::Value> {
        let id = feed_id(&self.overview.index.entry_at(path)?.fiber);
        let from_id = self.rows[self.rows.partition_point(|row| row.id < id)..].iter();
        let row = (from_id.take_while(|row| row.id == id))
            .find(|row| row.card.task().path.as_os_str() == path)?;
        serde_json::from_str(row.json.get()).ok()
    }

    /// Every card of the board, sorted by `fiber.id`.
    pub(crate) fn rows(&self) -> Vec<&RawValue> {
        self.rows.iter().map(|row| &*row.json).collect()
    }

    pub(crate) fn written(&self) -> impl Iterator<Item = &Arc<WrittenRow>> {
        self.rows.iter()
    }

    /// The rows that are this host's to show a fleet: not those of armed fibers that name no host.
    pub(crate) fn owned(&self) -> impl Iterator<Item = &Arc<WrittenRow>> {
        let host = &self.overview.settings.host_id;
        self.written()
            .filter(|row| row.card.entry.is_in_feed_of(host))
    }
}

/// Finds the name by which a request reaches one file, and never its namesake in another store.
struct Addresses<'a> {
    overview: &'a Overview,
    first_with_id: HashMap<&'a str, &'a Task>,
}

impl<'a> Addresses<'a> {
    fn new(overview: &'a Overview) -> Self {
        let tasks = overview.cards.iter().rev().map(Card::task);
        Self {
            overview,
            first_with_id: tasks.map(|task| (task.id.as_str(), task)).collect(),
        }
    }

    fn of<'t>(&self, task: &'t Task) -> Option<&'t str> {
        let ulid = task
            .key
            .ulid()
            .filter(|_| !self.overview.index.duplicates().contains_key(&task.key));
        ulid.or_else(|| {
            (self.first_with_id.get(task.id.as_str())?.path == task.path).then_some(&*task.id)
        })
        .or_else(|| task.path.to_str())
    }
}
