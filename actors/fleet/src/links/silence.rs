//! Since when each host has been silent, kept across restarts.
//!
//! A verb given during a host's silence lifts its hold on a task. Were every boot the start of a
//! new silence, a host that is gone for good would take its holds back each time.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::io;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use runtime::{Failure, Tasks};
use serde::{Deserialize, Serialize};

use super::feed::SAVED;
use super::{Known, Links, Roll};

type Silences = BTreeMap<String, Timestamp>;

#[derive(Serialize, Deserialize)]
struct Stored<S> {
    since: S,
}

fn file(dir: &Path) -> PathBuf {
    dir.with_file_name("peers-silent.json")
}

/// Without the file every silence begins now, which only holds more.
pub(super) fn load(dir: &Path) -> io::Result<Silences> {
    let stored = SAVED.read::<Stored<Silences>>(&file(dir))?;
    Ok(stored.map(|stored| stored.since).unwrap_or_default())
}

/// A link that stops with this daemon says nothing of its host.
fn noticed(roll: &Roll) -> Silences {
    let entry = |(host, known): (&String, &Known)| {
        let has_left = roll.is_called && roll.members.iter().all(|member| member.name != *host);
        let goes_on = known.silent_before_boot.is_some() && known.health.transport.is_none();
        let is_noticed = known.health.last_error.is_some() || has_left || goes_on;
        let since = known.silent_since()?;
        (is_noticed && !known.feed.claims.is_empty()).then(|| (host.clone(), since))
    };
    roll.known.iter().filter_map(entry).collect()
}

pub(super) async fn keep(links: Links, tasks: Tasks<Infallible>) -> Result<(), Failure> {
    let (mut claims, dir) = (links.claims(), links.0.dir.clone());
    let mut saved = tasks.blocking(move || load(&dir)).await?;
    loop {
        let silences = noticed(&links.roll());
        if silences != saved {
            let (file, bytes) = (
                file(&links.0.dir),
                SAVED.to_json(Stored { since: &silences })?,
            );
            let write = move || fiber::fs::replace(&file, &bytes, 0o600);
            match tasks.blocking(write).await {
                Ok(()) => saved = silences,
                Err(error) => tracing::warn!("cannot save which peers are silent: {error}"),
            }
        }
        claims.changed().await?;
    }
}
