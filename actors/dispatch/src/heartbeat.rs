//! `heartbeat.json`, from which the next boot learns how this one went, and what it was holding.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::PathBuf;

use config::Paths;
use fiber::format::Format;
use jiff::Timestamp;
use lifecycle::{Doubt, Heartbeat, Quarantine, QuarantineCause, World};
use stores::Index;

use crate::Site;

/// The file is upstream's, where the version is `v`.
const FORMAT: Format = Format(1);

/// Refuses a data directory that a newer daemon has run on. Call it before anything is written there.
pub fn check_heartbeat(paths: &Paths) -> io::Result<()> {
    let bytes = std::fs::read(&paths.heartbeat).unwrap_or_default();
    let beat: serde_json::Value = serde_json::from_slice(&bytes).unwrap_or_default();
    let checked = FORMAT.check(beat["v"].as_u64().unwrap_or_default());
    checked.map_err(|newer| newer.at(&paths.heartbeat))
}

/// Notes that the daemon is being stopped on purpose, so that its next start is no crash loop.
pub fn mark_stopped(paths: &Paths) -> io::Result<()> {
    let marker = &paths.stop_marker;
    // A link needs no descriptor. The marker may then be the heartbeat, so it is never truncated.
    let opened = File::options().create(true).append(true).open(marker);
    opened
        .map(drop)
        .or_else(|error| std::fs::hard_link(&paths.heartbeat, marker).map_err(|_| error))
}

pub(crate) fn read(paths: &Paths) -> Option<Heartbeat> {
    serde_json::from_slice(&std::fs::read(&paths.heartbeat).ok()?).ok()
}

/// This daemon's heartbeat, which outlives any one dispatcher.
pub(crate) struct Pulse {
    beat: Heartbeat,
    /// A reason to hold work that has yet to be acted on, as the stores have not been read.
    doubt: Option<QuarantineCause>,
}

impl Pulse {
    pub(crate) fn at_boot(site: &Site, now: Timestamp) -> Self {
        let previous = read(&site.paths);
        let was_stopped = std::fs::remove_file(&site.paths.stop_marker).is_ok();
        let boots = Heartbeat::boots_after(previous.as_ref(), was_stopped, now);
        let doubt = QuarantineCause::at_boot(
            previous.as_ref(),
            &boots,
            site.settings.host.quarantine_auto_release,
            now,
        );
        let beat = Heartbeat {
            v: FORMAT.0,
            booted_at: now.as_millisecond(),
            host: site.settings.host_id.clone(),
            node: site.node.name.clone(),
            pid: std::process::id(),
            boots,
            doubt: previous.as_ref().and_then(|beat| beat.doubt.clone()),
            quarantine: previous.and_then(|beat| beat.quarantine),
            ..Heartbeat::default()
        };
        Self { beat, doubt }
    }

    /// Brings the quarantine up to date with `world`, and says whether it needs writing.
    pub(crate) fn review(&mut self, world: &World, index: &Index) -> bool {
        let before = (self.beat.quarantine.take(), self.beat.doubt.clone());
        let is_unread = |dir: &&PathBuf| {
            index
                .listing(dir)
                .is_none_or(|listing| listing.root.is_none())
        };
        let unread: BTreeSet<_> = index.dirs().iter().filter(is_unread).cloned().collect();
        let beat = &mut self.beat;
        if let Some(cause) = self.doubt.take() {
            let since = Timestamp::from_millisecond(beat.booted_at).unwrap_or_default();
            beat.quarantine = Quarantine::begin(cause, world, since);
            beat.doubt = Some(Doubt {
                cause,
                since,
                stores: unread,
            });
        } else {
            beat.quarantine = before.0.as_ref().and_then(|held| held.remaining(world));
            let late = beat
                .doubt
                .as_mut()
                .and_then(|doubt| doubt.settle(world, &unread));
            match (
                &mut beat.quarantine,
                late.and_then(|late| late.remaining(world)),
            ) {
                (Some(quarantine), Some(late)) => quarantine.held.extend(late.held),
                (quarantine @ None, late) => *quarantine = late,
                _ => {}
            }
        }
        beat.doubt.take_if(|doubt| doubt.stores.is_empty());
        beat.workers = world.workers.keys().map(ToString::to_string).collect();
        beat.at == 0 || beat.quarantine != before.0 || beat.doubt != before.1
    }

    pub(crate) fn quarantine(&self) -> Option<Quarantine> {
        self.beat.quarantine.clone()
    }

    pub(crate) fn release(&mut self) {
        (self.doubt, self.beat.doubt, self.beat.quarantine) = (None, None, None);
    }

    pub(crate) fn write(&mut self, paths: &Paths, now: Timestamp) {
        self.beat.at = now.as_millisecond();
        let bytes = serde_json::to_vec(&self.beat).map_err(io::Error::other);
        if let Err(error) =
            bytes.and_then(|bytes| fiber::fs::replace(&paths.heartbeat, &bytes, 0o600))
        {
            tracing::warn!("cannot write {}: {error}", paths.heartbeat.display());
        }
    }
}
