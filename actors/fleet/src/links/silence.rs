//! Since when each host has been silent, kept across restarts.
//!
//! A verb given during a host's silence lifts its hold on a task. Were every boot the start of a
//! new silence, a host that is gone for good would take its holds back each time.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use runtime::{Failure, Tasks};

use super::{Known, Links};

type Silences = BTreeMap<String, Timestamp>;

fn file(dir: &Path) -> PathBuf {
    dir.with_file_name("peers-silent.json")
}

/// Without the file every silence begins now, which only holds more.
pub(super) fn load(dir: &Path) -> Silences {
    serde_json::from_slice(&std::fs::read(file(dir)).unwrap_or_default()).unwrap_or_default()
}

pub(super) async fn keep(links: Links, tasks: Tasks<Infallible>) -> Result<(), Failure> {
    let (mut claims, dir) = (links.claims(), links.0.dir.clone());
    let mut saved = tasks.blocking(move || load(&dir)).await;
    let entry = |(host, known): (&String, &Known)| {
        let since = known
            .silent_since()
            .filter(|_| !known.feed.claims.is_empty());
        Some((host.clone(), since?))
    };
    loop {
        let silences: Silences = links.roll().known.iter().filter_map(entry).collect();
        if silences != saved {
            let (file, bytes) = (file(&links.0.dir), serde_json::to_vec(&silences)?);
            let write = move || fiber::fs::replace(&file, &bytes, 0o600);
            match tasks.blocking(write).await {
                Ok(()) => saved = silences,
                Err(error) => tracing::warn!("cannot save which peers are silent: {error}"),
            }
        }
        claims.changed().await?;
    }
}
