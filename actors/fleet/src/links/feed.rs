//! All that a peer has said, and its copy on disk.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::Path;
use std::sync::Arc;

use fiber::format::{Format, Unusable};
use jiff::Timestamp;
use lifecycle::{Claim, Key};

use super::row::{PeerRow, key_of};
use super::wire::{About, LinkMessage};

/// Of a saved feed, and of the file of silences.
pub(super) const SAVED: Format = Format(1);
/// The most that a peer may send at once, and that its rows may come to.
pub(super) const FEED_LIMIT: usize = 32 << 20;

#[derive(Clone, Debug, Default)]
pub struct PeerFeed {
    pub about: About,
    /// By their keys. A row that has not changed stays the same allocation.
    pub rows: BTreeMap<Arc<str>, Arc<PeerRow>>,
    /// The same allocation for as long as the claims are the same.
    pub(super) claims: Arc<HashMap<Key, Claim>>,
}

impl PeerFeed {
    /// The feed once `host` has said `message`.
    pub(super) fn after(&self, host: &str, message: LinkMessage<'_>) -> Result<Self, String> {
        let mut rows = match &message.host {
            Some(other) if other != host => {
                let other: String = other.chars().take(64).collect();
                return Err(format!(
                    "it calls itself {other:?}; a remote's name must be the id that `shuttle host` prints there"
                ));
            }
            Some(_) => BTreeMap::new(),
            None => self.rows.clone(),
        };
        for key in &message.removed {
            rows.remove(key_of(host, key).as_str());
        }
        for row in (message.rows.iter()).filter_map(|raw| PeerRow::read(host, raw)) {
            let known = self.rows.get(&row.key);
            let same = known.filter(|known| known.json.get() == row.json.get());
            rows.insert(row.key.clone(), same.cloned().unwrap_or_else(|| row.into()));
        }
        if rows.values().map(|row| row.json.get().len()).sum::<usize>() > FEED_LIMIT {
            return Err(format!(
                "it has more than {} MiB of cards",
                FEED_LIMIT >> 20
            ));
        }
        let about = message.about.unwrap_or_else(|| self.about.clone());
        let claims = claims_of(&rows, &about);
        Ok(Self {
            claims: match claims == *self.claims {
                true => self.claims.clone(),
                false => claims.into(),
            },
            about,
            rows,
        })
    }

    pub(super) fn save(
        &self,
        host: &str,
        heard_at: Option<Timestamp>,
        file: &Path,
    ) -> io::Result<()> {
        let snapshot = LinkMessage {
            host: Some(host.to_owned()),
            about: Some(self.about.clone()),
            rows: self.rows.values().map(|row| &*row.json).collect(),
            heard_at,
            ..LinkMessage::default()
        };
        save(file, &SAVED.to_json(&snapshot)?)
    }

    /// The host, its feed, and when that was last known to be true.
    pub(super) fn load(file: &Path) -> io::Result<(String, Self, Option<Timestamp>)> {
        let bytes = std::fs::read(file)?;
        let snapshot: LinkMessage<'_> = SAVED.parse(&bytes).map_err(|unusable| match unusable {
            Unusable::Newer(newer) => newer.at(file),
            Unusable::Damaged(cause) => cause.into(),
        })?;
        let host = snapshot.host.clone().ok_or(io::ErrorKind::InvalidData)?;
        let heard_at = snapshot.heard_at;
        let feed = Self::default().after(&host, snapshot);
        Ok((host, feed.map_err(io::Error::other)?, heard_at))
    }
}

pub(super) fn save(file: &Path, bytes: &[u8]) -> io::Result<()> {
    file.parent().map(std::fs::create_dir_all).transpose()?;
    fiber::fs::replace(file, bytes, 0o600)
}

fn claims_of(rows: &BTreeMap<Arc<str>, Arc<PeerRow>>, about: &About) -> HashMap<Key, Claim> {
    let owned = rows.values().filter(|row| row.claim.is_owned);
    let of_rows = owned.filter_map(|row| Some((row.uid.as_ref()?, &row.claim)));
    let mut claims = HashMap::<Key, Claim>::new();
    // A uid may be in two of its files, and either is reason enough to wait.
    for (uid, claim) in of_rows.chain(&about.runs) {
        let sum = claims.entry(uid.clone()).or_default();
        *sum = Claim {
            is_owned: sum.is_owned || claim.is_owned,
            is_armed: sum.is_armed || claim.is_armed,
            is_running: sum.is_running || claim.is_running,
            // Only a row tells it, and of two files with one uid, the less advanced is believed.
            progress: match (sum.is_owned, claim.is_owned) {
                (true, true) if sum.progress != claim.progress => lifecycle::Progress::Open,
                (false, true) => claim.progress,
                _ => sum.progress,
            },
            began_at: sum.began_at.max(claim.began_at),
            ended_at: sum.ended_at.max(claim.ended_at),
        };
    }
    claims
}
