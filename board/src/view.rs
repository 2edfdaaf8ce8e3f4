//! The cards of the whole fleet, one for each uid, as the board shows them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use fleet::{Link, Links, PeerRow, Peers};
use jiff::Timestamp;
use lifecycle::Key;
use serde::Serialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::feed::{Feed, Feeds, WrittenRow};

#[derive(Default)]
pub(crate) struct Views(Mutex<Option<Arc<View>>>);

impl Views {
    pub(crate) fn last_revision(&self) -> u64 {
        let latest = runtime::lock(&self.0);
        latest.as_ref().map_or(0, |view| view.revision)
    }

    pub(crate) fn current(&self, feeds: &Feeds, links: &Links) -> Arc<View> {
        let mut latest = runtime::lock(&self.0);
        // Read under the lock, so that the view never goes back in time.
        let (own, peers) = (feeds.current(), links.peers());
        let view = match latest.as_ref() {
            Some(view) if Arc::ptr_eq(&view.own, &own) && Arc::ptr_eq(&view.source, &peers) => {
                return view.clone();
            }
            previous => View::new(own, peers, previous.map(Arc::as_ref)),
        };
        latest.insert(Arc::new(view)).clone()
    }
}

pub(crate) struct View {
    pub(crate) own: Arc<Feed>,
    source: Arc<Peers>,
    pub(crate) peers: Vec<PeerSummary>,
    pub(crate) lines: Lines,
    /// Grows whenever a row or a summary changes.
    pub(crate) revision: u64,
}

/// Another host of the fleet.
#[derive(PartialEq, Serialize, ToSchema)]
pub(crate) struct PeerSummary {
    /// The `origin` of its rows.
    host: String,
    display: String,
    /// Its rows are the last that were heard, and may be out of date.
    stale: bool,
    /// While it is stale, when it was last heard from.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    heard_at: Option<i64>,
    /// Why it is stale.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    error: Option<String>,
    workers: usize,
    /// How many tasks its boot quarantine holds.
    quarantined: usize,
}

impl PeerSummary {
    fn of((host, peer): (&String, &Link)) -> Self {
        let (health, stale) = (&peer.health, peer.health.is_stale());
        Self {
            host: host.clone(),
            display: peer.member.display.clone(),
            stale,
            heard_at: (health.heard_at.filter(|_| stale)).map(Timestamp::as_millisecond),
            error: health.last_error.clone().filter(|_| stale),
            workers: peer.feed.about.workers,
            quarantined: peer.feed.about.quarantined,
        }
    }
}

impl View {
    fn new(own: Arc<Feed>, source: Arc<Peers>, previous: Option<&Self>) -> Self {
        let peers: Vec<_> = source.iter().map(PeerSummary::of).collect();
        let lines = Lines(one_for_each_uid(&own, &source));
        let revision = previous.map_or(1, |old| {
            let is_same =
                old.own.summary == own.summary && old.peers == peers && old.lines == lines;
            old.revision + u64::from(!is_same)
        });
        Self {
            own,
            source,
            peers,
            lines,
            revision,
        }
    }
}

/// The owner's row comes first, then this host's, then a fresh peer's, then the newest.
type Rank = (bool, bool, bool, Option<Timestamp>);

/// A host keeps all its rows of a uid or none, as two files with one uid are for the user to see.
fn one_for_each_uid(own: &Feed, peers: &Peers) -> Vec<Line> {
    if peers.is_empty() {
        return own.written().cloned().map(Line::Own).collect();
    }
    let here = own.overview.settings.host_id.as_str();
    let own_rows = own.written().map(|row| {
        let task = row.card.task();
        let rank = (task.host() == Some(here), true, true, None);
        let uid = Some(&task.key).filter(|key| key.ulid().is_some());
        (Line::Own(row.clone()), uid, rank, here)
    });
    let peers_rows = peers.iter().flat_map(|(host, peer)| {
        peer.feed.rows.values().map(move |row| {
            let rank = (
                row.claim.is_owned,
                false,
                !peer.health.is_stale(),
                row.modified_at,
            );
            (
                Line::Peer(row.clone()),
                row.uid.as_ref(),
                rank,
                host.as_str(),
            )
        })
    });
    let rows: Vec<_> = own_rows.chain(peers_rows).collect();
    let mut best: HashMap<&Key, (Rank, &str)> = HashMap::with_capacity(rows.len());
    for &(_, uid, rank, host) in &rows {
        if let Some(uid) = uid {
            let known = best.entry(uid).or_insert((rank, host));
            *known = (rank, host).max(*known);
        }
    }
    rows.into_iter()
        .filter(|(_, uid, _, host)| uid.is_none_or(|uid| best[uid].1 == *host))
        .map(|(line, ..)| line)
        .collect()
}

/// Rows that a client has been, or is to be, sent.
#[derive(Default, PartialEq)]
pub(crate) struct Lines(Vec<Line>);

enum Line {
    Own(Arc<WrittenRow>),
    Peer(Arc<PeerRow>),
}

impl Line {
    fn key(&self) -> &[u8] {
        match self {
            Self::Own(row) => row.card.task().path.as_os_str().as_encoded_bytes(),
            Self::Peer(row) => row.key.as_bytes(),
        }
    }

    fn json(&self) -> &RawValue {
        match self {
            Self::Own(row) => &row.json,
            Self::Peer(row) => &row.json,
        }
    }
}

impl PartialEq for Line {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Own(a), Self::Own(b)) => a.digest == b.digest,
            (Self::Peer(a), Self::Peer(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }
}

impl Lines {
    /// The rows that are this host's to tell its peers.
    pub(crate) fn owned(feed: &Feed) -> Self {
        Self(feed.owned().cloned().map(Line::Own).collect())
    }

    pub(crate) fn rows(&self) -> Vec<&RawValue> {
        self.0.iter().map(Line::json).collect()
    }

    /// The rows that are new or different, and the keys of those that are gone.
    pub(crate) fn changes_since(&self, earlier: &Self) -> (Vec<&RawValue>, Vec<String>) {
        // Rows keep their order, so after an edit nearly all are passed over without hashing.
        let is_same = |(new, old): &(&Line, &Line)| new == old;
        let head = self.0.iter().zip(&earlier.0).take_while(is_same).count();
        let (new, old) = (&self.0[head..], &earlier.0[head..]);
        let tail = (new.iter().rev().zip(old.iter().rev()))
            .take_while(is_same)
            .count();
        let (new, old) = (&new[..new.len() - tail], &old[..old.len() - tail]);

        let mut old: HashMap<_, _> = old.iter().map(|line| (line.key(), line)).collect();
        let changed = new
            .iter()
            .filter(|line| old.remove(line.key()) != Some(line));
        let changed = changed.map(Line::json).collect();
        let removed = old.into_keys().map(String::from_utf8_lossy);
        (changed, removed.map(Into::into).collect())
    }
}
