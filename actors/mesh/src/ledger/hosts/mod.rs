//! The ledger's part in a mesh of several hosts. It moves no bytes: it yields [`Batch`]es to send,
//! and takes the [`Frame`]s that arrive, lost, repeated and reordered as they may be.
//!
//! All that one host tells another is an item in the one outbox, which stays until the other says
//! that it is stored. The items of one lane are acted on in order.

mod amendments;
mod copy;
mod council;
mod events;
mod frames;
mod inbound;
mod mail;
mod membership;
mod moves;
mod outbox;
mod parting;
mod pieces;
mod presence;
mod report;
mod roster;
mod succession;
mod upkeep;
mod ways;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

pub use self::amendments::Amendment;
pub use self::frames::{Batch, Frame, Item};
pub use self::membership::{Clash, Membership};
pub use self::report::{HostQueue, Leg, RungState, Trace, TraceStep};
pub use self::roster::{Member, Roster, SignedRoster, Term};
pub use self::ways::Ways;
use super::Ledger;
use crate::keys::HostKey;
use crate::{Code, Error, Files, MessageId, Result};

/// How long an item may wait for its host.
const TRANSIT: SignedDuration = SignedDuration::from_hours(30 * 24);

/// What is kept in memory. All of it can be lost.
#[derive(Default)]
pub(super) struct State {
    membership: Option<Arc<Membership>>,
    key: Option<HostKey>,
    files: Option<Files>,
    peers: BTreeMap<String, ways::Peer>,
    /// Counts that are yet to be stored. They outlast the rollback of what was dropped.
    dropped: BTreeMap<&'static str, u64>,
    /// Proposals whose callers are still waiting, and so need no notice.
    awaited: HashSet<MessageId>,
    /// When it last asked the home for what it lacks.
    asked_at: Option<Timestamp>,
    /// When to go on putting a copy in place.
    adoption_due: Option<Timestamp>,
    polled_at: Option<Timestamp>,
    /// The outbox's times are known to be by the clock as it now stands.
    is_on_time: bool,
    news: News,
}

/// What has happened since it was last taken. Act on it only after the commit.
#[derive(Debug, Default)]
pub struct News {
    pub batches: Vec<Batch>,
    /// A proposal was decided or refused, or the home has stored an amendment.
    pub has_settled: bool,
    /// Another host's agents have changed, or it has gone away or come back.
    pub has_presence: bool,
}

/// What to go back to when a transaction fails.
pub(super) struct Mark(Option<Arc<Membership>>, usize, Option<Timestamp>);

impl State {
    pub(super) fn mark(&self) -> Mark {
        Mark(
            self.membership.clone(),
            self.news.batches.len(),
            self.adoption_due,
        )
    }

    pub(super) fn restore(&mut self, Mark(membership, batches, adoption_due): Mark) {
        (self.membership, self.adoption_due) = (membership, adoption_due);
        if self.news.batches.len() > batches {
            self.news.batches.truncate(batches);
            self.peers.values_mut().for_each(ways::Peer::start_over);
        }
    }
}

impl Ledger {
    pub(super) fn load_membership(&mut self) -> Result<()> {
        let record = self.document("SELECT record FROM membership", ())?;
        self.hosts.membership = record.map(Arc::new);
        let is_adopting = self.value::<bool>("SELECT 1 FROM adoption", ())?;
        self.hosts.adoption_due = is_adopting.map(|_| Timestamp::MIN);
        Ok(())
    }

    /// The key with which it signs rosters, while it is the home.
    pub fn use_key(&mut self, key: HostKey) {
        self.hosts.key = Some(key);
    }

    /// Where attachments are read to be sent, and written when they arrive.
    pub fn use_files(&mut self, files: Files) {
        self.hosts.files = Some(files);
    }

    pub fn membership(&self) -> Option<Arc<Membership>> {
        self.hosts.membership.clone()
    }

    pub(crate) fn in_mesh(&self) -> Result<Arc<Membership>> {
        self.membership().ok_or_else(Membership::missing)
    }

    pub fn take_news(&mut self) -> News {
        std::mem::take(&mut self.hosts.news)
    }

    /// Forgets all that is not on disk, as a restart does.
    pub fn restart(&mut self) -> Result<()> {
        self.hosts = State {
            key: self.hosts.key.take(),
            files: self.hosts.files.take(),
            ..State::default()
        };
        self.load_membership()
    }

    fn count_dropped(&mut self, reason: &'static str) {
        *self.hosts.dropped.entry(reason).or_default() += 1;
    }
}

/// The host in `name@host`.
fn host_of(address: &str) -> &str {
    address.rsplit('@').next().unwrap_or_default()
}

/// Whether the fault is this host's, and not that of what it was given.
fn is_own_fault(error: &Error) -> bool {
    matches!(error.code, Code::Storage | Code::DiskFull)
}
