//! A link to each member of the fleet, and what they have heard.
//!
//! Each link only listens. Readers take a snapshot and never wait for a peer.

mod ask;
mod feed;
mod link;
mod poll;
mod row;
mod silence;
mod socket;
mod wire;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use config::Member;
use jiff::Timestamp;
use lifecycle::{Claims, HostClaims};
use runtime::{Child, Supervisor};
use serde::Serialize;
use tokio::sync::watch;

pub use self::ask::{Answer, Topic};
pub use self::feed::PeerFeed;
pub use self::row::PeerRow;
pub use self::wire::{About, LinkMessage};
use crate::{Fleet, Members};

const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(5);
/// How long after a boot the peers' first word is waited for.
const ROLL_CALL: Duration = Duration::from_secs(5);

/// Every member, by its name.
pub type Peers = BTreeMap<String, Link>;

#[derive(Clone)]
pub struct Link {
    pub member: Arc<Member>,
    pub health: Health,
    /// The last that was heard, however long ago.
    pub feed: Arc<PeerFeed>,
    line: Arc<Line>,
}

impl Link {
    /// Whether it has been heard from, and would ignore the block keys that upstream lacks.
    pub fn is_upstream(&self) -> bool {
        self.health.heard_at.is_some() && !self.feed.about.build.contains_key("block_keys")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Health {
    /// How it was last heard from, in this boot.
    pub transport: Option<Transport>,
    pub heard_at: Option<Timestamp>,
    /// When it fell silent, or this daemon started, while its feed may be out of date.
    pub stale_since: Option<Timestamp>,
    /// Attempts to reach it that have failed since it was last heard. The first few come quickly.
    pub failures: u32,
    pub last_error: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Transport {
    Stream,
    /// An upstream daemon, or one behind a proxy that passes no WebSocket.
    Polled,
}

impl Health {
    pub fn is_stale(&self) -> bool {
        self.stale_since.is_some()
    }
}

/// The way to one host's link, which outlasts its restarts.
#[derive(Default)]
struct Line {
    /// How often the link has been asked to catch up, and how many of those it has dealt with.
    asked: watch::Sender<u64>,
    answered: watch::Sender<u64>,
    answers: ask::Answers,
}

/// All that is known of one host. Its claims outlast its membership, as silence proves nothing.
#[derive(Clone)]
struct Known {
    health: Health,
    feed: Arc<PeerFeed>,
    line: Arc<Line>,
    /// When it fell silent, if that was before this boot.
    silent_before_boot: Option<Timestamp>,
}

impl Known {
    fn silent_since(&self) -> Option<Timestamp> {
        let is_unheard = self.health.transport.is_none();
        (self.silent_before_boot.filter(|_| is_unheard)).or(self.health.stale_since)
    }

    fn new(feed: PeerFeed, heard_at: Option<Timestamp>) -> Self {
        Self {
            health: Health {
                heard_at,
                stale_since: Some(Timestamp::now()),
                ..Health::default()
            },
            feed: feed.into(),
            line: Arc::default(),
            silent_before_boot: None,
        }
    }
}

#[derive(Default)]
struct Roll {
    members: Vec<Arc<Member>>,
    known: BTreeMap<String, Known>,
    is_called: bool,
}

impl Roll {
    fn host(&mut self, name: &str) -> &mut Known {
        let entry = self.known.entry(name.to_owned());
        entry.or_insert_with(|| Known::new(PeerFeed::default(), None))
    }
}

#[derive(Clone)]
pub struct Links(Arc<Shared>);

struct Shared {
    fleet: Fleet,
    dir: PathBuf,
    roll: Mutex<Roll>,
    peers: watch::Sender<Arc<Peers>>,
    claims: watch::Sender<Arc<Claims>>,
}

impl Links {
    /// Reads the saved feeds, so that their claims are known before anything is launched.
    ///
    /// It fails on one from a newer release: without its claims, a task could run on both hosts.
    pub fn new(fleet: Fleet, data_dir: &Path, own_host: &str) -> std::io::Result<Self> {
        let (dir, mut roll) = (data_dir.join("peers"), Roll::default());
        let silences = silence::load(&dir)?;
        let files = std::fs::read_dir(&dir).into_iter().flatten().flatten();
        for file in files.map(|entry| entry.path()) {
            match PeerFeed::load(&file) {
                Ok((host, feed, heard_at))
                    if host != own_host && file == feed_file(&dir, &host) =>
                {
                    let known = Known {
                        silent_before_boot: silences.get(&host).copied(),
                        ..Known::new(feed, heard_at)
                    };
                    roll.known.insert(host, known);
                }
                Ok(_) => {}
                Err(newer) if newer.kind() == std::io::ErrorKind::Unsupported => return Err(newer),
                Err(error) => {
                    tracing::warn!(file = %file.display(), "cannot read a peer's saved feed: {error}")
                }
            }
        }
        let links = Self(Arc::new(Shared {
            fleet,
            dir,
            roll: Mutex::new(roll),
            peers: watch::Sender::default(),
            claims: watch::Sender::default(),
        }));
        links.enrol();
        Ok(links)
    }

    /// The `links` branch of the tree.
    pub fn branch(&self) -> Supervisor {
        let links = self.clone();
        let roll = Child::task("roll", move |tasks| {
            let (links, called) = (links.clone(), links.clone());
            tasks.spawn(async move {
                tokio::time::sleep(ROLL_CALL).await;
                called.change(|roll| roll.is_called = true);
            });
            async move {
                let mut members = links.0.fleet.subscribe();
                loop {
                    links.enrol();
                    members.changed().await?;
                }
            }
        });
        let keys = |members: &Members| {
            let key =
                |member: &Member| (member.name.clone(), member.url.to_string(), member.polling);
            members.iter().map(key).collect()
        };
        let links = self.clone();
        let each =
            Supervisor::dynamic_from("to", self.0.fleet.subscribe(), keys, move |(name, ..)| {
                link::child(links.clone(), name.clone())
            });
        let links = self.clone();
        let silences = Child::task("silences", move |tasks| silence::keep(links.clone(), tasks));
        Supervisor::one_for_one("links")
            .child(roll)
            .child(silences)
            .child(each.never_escalate())
            .never_escalate()
    }

    pub fn peers(&self) -> Arc<Peers> {
        self.0.peers.borrow().clone()
    }

    /// Tells of every change but a new `heard_at`.
    pub fn subscribe(&self) -> watch::Receiver<Arc<Peers>> {
        self.0.peers.subscribe()
    }

    pub fn claims(&self) -> watch::Receiver<Arc<Claims>> {
        self.0.claims.subscribe()
    }

    /// Has the link hear from `host` now, cutting any wait short, and says whether it is then fresh.
    pub async fn catch_up(&self, host: &str) -> bool {
        let Some(line) = self.peers().get(host).map(|link| link.line.clone()) else {
            return false;
        };
        line.asked.send_modify(|asked| *asked += 1);
        let (ticket, mut answered) = (*line.asked.borrow(), line.answered.subscribe());
        let answer = answered.wait_for(|answered| *answered >= ticket);
        tokio::time::timeout(CATCH_UP_TIMEOUT, answer).await.is_ok()
            && (self.peers().get(host)).is_some_and(|link| link.health.failures == 0)
    }

    fn enrol(&self) {
        let members = self.0.fleet.members();
        self.change(|roll| roll.members = members.iter().cloned().map(Arc::new).collect());
    }

    fn roll(&self) -> MutexGuard<'_, Roll> {
        self.0.roll.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes the roll, and publishes what follows from it.
    fn change<T>(&self, work: impl FnOnce(&mut Roll) -> T) -> T {
        let mut roll = self.roll();
        let result = work(&mut roll);
        let members = roll.members.clone();
        let link = |member: Arc<Member>| {
            let Known {
                health, feed, line, ..
            } = roll.host(&member.name).clone();
            (
                member.name.clone(),
                Link {
                    member,
                    health,
                    feed,
                    line,
                },
            )
        };
        let peers: Peers = members.into_iter().map(link).collect();
        let said = |(host, known): (&String, &Known)| {
            let Health {
                transport,
                failures,
                ..
            } = known.health;
            let is_awaited = !roll.is_called && transport.is_none() && failures == 0;
            let said = HostClaims {
                is_awaited,
                tasks: known.feed.claims.clone(),
                // It may have come back while this daemon was down.
                stale_since: match is_awaited {
                    true => known.health.stale_since,
                    false => known.silent_since(),
                },
            };
            (host.clone(), said)
        };
        let claims = Claims(roll.known.iter().map(said).collect());
        (self.0.claims).send_if_modified(|old| std::mem::replace(old, claims.into()) != *old);
        self.0.peers.send_if_modified(|old| {
            let is_same =
                old.len() == peers.len() && old.values().zip(peers.values()).all(is_alike);
            *old = peers.into();
            !is_same
        });
        result
    }
}

fn is_alike((old, new): (&Link, &Link)) -> bool {
    let health = Health {
        heard_at: old.health.heard_at,
        ..new.health.clone()
    };
    Arc::ptr_eq(&old.member, &new.member)
        && Arc::ptr_eq(&old.feed, &new.feed)
        && old.health == health
}

/// A member's name is a host id, and so a plain word.
fn feed_file(dir: &Path, host: &str) -> PathBuf {
    dir.join(format!("{host}.json"))
}
