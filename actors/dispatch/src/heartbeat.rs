//! `heartbeat.json`, from which the next boot learns how this one went, and what it was holding.

use std::io;

use config::Paths;
use jiff::Timestamp;
use lifecycle::{Heartbeat, Quarantine, QuarantineCause, World};

use crate::Site;

const VERSION: u32 = 1;

/// Notes that the daemon is being stopped on purpose, so that its next start is no crash loop.
pub fn mark_stopped(paths: &Paths) -> io::Result<()> {
    std::fs::write(&paths.stop_marker, "")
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
            v: VERSION,
            booted_at: now.as_millisecond(),
            host: site.settings.host_id.clone(),
            node: site.node.name.clone(),
            pid: std::process::id(),
            boots,
            quarantine: previous.and_then(|beat| beat.quarantine),
            ..Heartbeat::default()
        };
        Self { beat, doubt }
    }

    /// Brings the quarantine up to date with `world`, and says whether it needs writing.
    pub(crate) fn review(&mut self, world: &World) -> bool {
        let booted_at = Timestamp::from_millisecond(self.beat.booted_at).unwrap_or_default();
        let quarantine = match self.doubt.take() {
            Some(cause) => Quarantine::begin(cause, world, booted_at),
            None => self
                .beat
                .quarantine
                .as_ref()
                .and_then(|quarantine| quarantine.remaining(world)),
        };
        self.beat.workers = world.workers.keys().map(ToString::to_string).collect();
        let is_due = self.beat.at == 0 || quarantine != self.beat.quarantine;
        self.beat.quarantine = quarantine;
        is_due
    }

    pub(crate) fn quarantine(&self) -> Option<Quarantine> {
        self.beat.quarantine.clone()
    }

    pub(crate) fn release(&mut self) {
        (self.doubt, self.beat.quarantine) = (None, None);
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
