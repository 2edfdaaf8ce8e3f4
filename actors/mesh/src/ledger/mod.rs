//! The truth about messages, in SQLite.
//!
//! It is synchronous, takes the time as an argument, and touches nothing but its database, so a
//! simulation can hold several in memory. Call an operation inside [`Ledger::atomically`].

mod actors;
mod agents;
mod channels;
mod connectors;
mod decide;
mod deliveries;
mod fleet;
mod hosts;
mod listings;
mod messages;
mod proposal;
mod pull;
mod rate;
mod rooms;
mod sql;
mod sweep;

use std::path::Path;

use config::mesh::Limits;
use fiber::format::Format;
use jiff::Timestamp;
use rusqlite::Connection;

pub use self::actors::{Actor, ActorMail};
pub use self::agents::{Identity, NamedBy, Session};
pub use self::channels::{
    ChannelEvent, ChannelFacts, ChannelRecord, Ingested, PostState, Reply, ReplyMode, Settlement,
};
pub use self::deliveries::{Failure, Waiting};
pub use self::fleet::{Claim, FleetEntry, Overlap};
pub use self::hosts::*;
pub use self::listings::{Counts, Finding, Progress, Query, Record};
pub use self::messages::Sending;
pub use self::proposal::{Decision, Operation, Policy, Proposal};
pub use self::pull::Filter;
pub use self::rooms::{Room, RoomPage};
use crate::{Address, Code, Event, Result};

/// Each is a list of files, run in one transaction. The database's version is how many have been run.
const MIGRATIONS: &[&[&str]] = &[&[
    include_str!("schema/agents.sql"),
    include_str!("schema/messages.sql"),
    include_str!("schema/channels.sql"),
    include_str!("schema/connectors.sql"),
    include_str!("schema/rooms.sql"),
    include_str!("schema/fleet.sql"),
    include_str!("schema/hosts.sql"),
    include_str!("schema/actors.sql"),
]];

/// Exclusive locking comes first: it keeps the WAL's index out of shared memory, which a network
/// file system does not have.
const LOCKING: &str = "PRAGMA locking_mode = EXCLUSIVE";
const PRAGMAS: &str =
    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;
    PRAGMA temp_store = MEMORY; PRAGMA cache_size = -1024; PRAGMA journal_size_limit = 8388608";

pub struct Ledger {
    db: Connection,
    host: String,
    pub limits: Limits,
    buckets: rate::Buckets,
    hosts: hosts::State,
    /// What has happened since they were last taken.
    events: Vec<Event>,
    /// No sweep is needed before this.
    due: Option<Timestamp>,
}

impl Ledger {
    pub fn open(path: &Path, host: &str) -> Result<Self> {
        Self::new(Connection::open(path)?, host)
    }

    pub fn in_memory(host: &str) -> Result<Self> {
        Self::new(Connection::open_in_memory()?, host)
    }

    fn new(db: Connection, host: &str) -> Result<Self> {
        db.execute_batch(LOCKING)?;
        let version: u32 = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
        (Format(MIGRATIONS.len() as u32).check(version.into()))
            .map_err(|newer| Code::Storage.because(format!("the ledger of messages: {newer}")))?;
        let missing = &MIGRATIONS[version as usize..];
        db.execute_batch(PRAGMAS)?;
        db.set_prepared_statement_cache_capacity(160);
        if !missing.is_empty() {
            let (schema, version) = (missing.concat().concat(), MIGRATIONS.len());
            db.execute_batch(&format!(
                "BEGIN; {schema} PRAGMA user_version = {version}; COMMIT"
            ))?;
        }
        let mut ledger = Self {
            db,
            hosts: hosts::State::default(),
            host: host.to_owned(),
            limits: Limits::default(),
            buckets: rate::Buckets::default(),
            events: Vec::new(),
            due: Some(Timestamp::MIN),
        };
        ledger.load_membership().map(|()| ledger)
    }

    pub fn host(&self) -> &str {
        &self.host
    }

    /// The address of an agent on this host.
    pub fn address(&self, name: &str) -> String {
        Address::agent(name, &self.host).to_string()
    }

    /// The name in an address on this host.
    fn local_name<'a>(&self, address: &'a str) -> Option<&'a str> {
        address.strip_suffix(&self.host)?.strip_suffix('@')
    }

    /// Does all of `work` or none of it. The outermost call commits.
    pub fn atomically<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let (events, mark) = (self.events.len(), self.hosts.mark());
        self.run("SAVEPOINT work", ())?;
        let done = work(self).and_then(|value| self.run("RELEASE work", ()).map(|_| value));
        if done.is_err() {
            self.events.truncate(events);
            self.hosts.restore(mark);
            // After some failures SQLite has rolled everything back already.
            if self.is_in_transaction() {
                self.db
                    .execute_batch("ROLLBACK TO work; RELEASE work")
                    .or_else(|_| self.db.execute_batch("ROLLBACK"))?;
            }
        }
        done
    }

    pub(crate) fn is_in_transaction(&self) -> bool {
        !self.db.is_autocommit()
    }

    pub fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }

    pub(crate) fn tell(&mut self, event: Event) {
        self.events.push(event);
    }

    /// Caps the database, so that it behaves as on a disk of that size.
    pub fn limit_pages(&self, pages: u32) -> Result<()> {
        Ok(self.db.pragma_update(None, "max_page_count", pages)?)
    }
}
