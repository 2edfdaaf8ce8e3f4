//! Which carrier a message goes by, and when. Reads no clock and makes no I/O.
//!
//! Keep a [`Route`] for each other host and a [`Progress`] for each message in the outbox. Call
//! [`Route::next`] until it stops saying to send: when the message is new, when its wait is over,
//! after [`Route::refused`], and whenever [`Route::set_open`] reports a change.

use std::collections::BTreeMap;
use std::fmt;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

/// Deliveries in a row that restore a rung.
const PROOF: u8 = 2;
const MAX_REST: SignedDuration = SignedDuration::from_mins(5);
/// A rung that holds a copy for a host that is away gains little from another.
const MAX_REST_WHILE_HELD: SignedDuration = SignedDuration::from_hours(1);

/// The ways to another host, best first.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, utoipa::ToSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Rung {
    Direct,
    Relay,
    Nats,
    Syncthing,
    Git,
}

impl Rung {
    pub const ALL: [Self; 5] = [
        Self::Direct,
        Self::Relay,
        Self::Nats,
        Self::Syncthing,
        Self::Git,
    ];

    /// How long a receipt may take.
    pub fn deadline(self) -> SignedDuration {
        SignedDuration::from_secs(match self {
            Self::Direct => 5,
            Self::Relay => 10,
            Self::Nats => 30,
            Self::Syncthing => 60,
            Self::Git => 300,
        })
    }

    /// Whether it keeps a parcel for a host that is away.
    pub fn holds_parcels(self) -> bool {
        self >= Self::Nats
    }
}

impl fmt::Display for Rung {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Direct => "direct",
            Self::Relay => "relay",
            Self::Nats => "nats",
            Self::Syncthing => "syncthing",
            Self::Git => "git",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Hand the message to this carrier. The attempt has been noted.
    Send(Rung),
    /// Ask again at this time.
    Wait(Timestamp),
    /// No rung is open.
    Stranded,
}

/// What is known of the ways to one host.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Route {
    rungs: BTreeMap<Rung, Footing>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Footing {
    is_open: bool,
    /// How often it has opened, which tells a message that it has come back.
    openings: u32,
    /// Deliveries that it must still make to be relied on again.
    owed: u8,
}

/// One message's latest attempt on each rung.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    attempts: BTreeMap<Rung, Attempt>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attempt {
    /// When it was sent, or refused.
    pub at: Timestamp,
    /// From 1, since the rung last opened.
    pub number: u32,
    pub outcome: Outcome,
    opening: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Awaited,
    /// No receipt came by the deadline.
    Missed,
    /// The carrier did not take it.
    Refused,
}

impl Progress {
    pub fn attempts(&self) -> &BTreeMap<Rung, Attempt> {
        &self.attempts
    }
}

impl Attempt {
    fn after(&self, wait: SignedDuration) -> Timestamp {
        self.at.saturating_add(wait).unwrap_or(Timestamp::MAX)
    }

    /// When its deadline passes or, once it has failed, when to make the next.
    fn due(&self, rung: Rung) -> Timestamp {
        let doubled = |first: SignedDuration| first * (1 << self.number.min(12));
        self.after(match self.outcome {
            Outcome::Awaited => rung.deadline(),
            Outcome::Refused => doubled(SignedDuration::from_millis(500)).min(MAX_REST),
            Outcome::Missed if rung.holds_parcels() => {
                doubled(rung.deadline()).min(MAX_REST_WHILE_HELD)
            }
            Outcome::Missed => doubled(rung.deadline()).min(MAX_REST),
        })
    }
}

impl Route {
    /// Notes whether a rung can be tried, and says whether that is news.
    pub fn set_open(&mut self, rung: Rung, is_open: bool) -> bool {
        let footing = self.rungs.entry(rung).or_default();
        let is_news = footing.is_open != is_open;
        footing.is_open = is_open;
        footing.openings = footing.openings.wrapping_add((is_news && is_open).into());
        is_news
    }

    /// The best open rung that is relied on, or failing that the best open one.
    pub fn current(&self) -> Option<Rung> {
        let open = self.rungs.iter().filter(|(_, footing)| footing.is_open);
        let best = open.min_by_key(|(_, footing)| footing.owed > 0);
        best.map(|(&rung, _)| rung)
    }

    pub fn is_doubted(&self, rung: Rung) -> bool {
        self.rungs.get(&rung).is_some_and(|it| it.owed > 0)
    }

    /// Whether the deadline for a receipt has just passed on the rung that is relied on.
    pub fn is_late(&self, progress: &Progress, now: Timestamp) -> bool {
        self.current().is_some_and(|rung| {
            let last = progress.attempts.get(&rung);
            last.is_some_and(|it| it.outcome == Outcome::Awaited && it.due(rung) <= now)
        })
    }

    pub fn next(&mut self, progress: &mut Progress, now: Timestamp) -> Step {
        let mut wake = Timestamp::MAX;
        for (&rung, footing) in self.rungs.iter_mut().filter(|(_, it)| it.is_open) {
            let last = progress.attempts.get_mut(&rung);
            let mut number = 1;
            if let Some(last) = last.filter(|last| last.opening == footing.openings) {
                // A clock that was set back must not lengthen a wait.
                last.at = last.at.min(now);
                if last.outcome == Outcome::Awaited && last.due(rung) <= now {
                    (last.outcome, footing.owed) = (Outcome::Missed, PROOF);
                }
                // A doubted rung is still tried, so that it can prove itself, but holds little up.
                let patience = rung.deadline() / if footing.owed > 0 { 10 } else { 1 };
                let is_first_hope = last.outcome == Outcome::Awaited && last.number == 1;
                if is_first_hope && now < last.after(patience) {
                    return Step::Wait(wake.min(last.after(patience)));
                }
                if now < last.due(rung) {
                    wake = wake.min(last.due(rung));
                    continue;
                }
                number = last.number.saturating_add(1);
            }
            let attempt = Attempt {
                at: now,
                number,
                outcome: Outcome::Awaited,
                opening: footing.openings,
            };
            progress.attempts.insert(rung, attempt);
            return Step::Send(rung);
        }
        match wake == Timestamp::MAX {
            true => Step::Stranded,
            false => Step::Wait(wake),
        }
    }

    /// The carrier did not take the message.
    pub fn refused(&mut self, progress: &mut Progress, rung: Rung, now: Timestamp) {
        if let Some(attempt) = progress.attempts.get_mut(&rung) {
            (attempt.at, attempt.outcome) = (now, Outcome::Refused);
            self.rungs.entry(rung).or_default().owed = PROOF;
        }
    }

    /// A receipt says that the message arrived by `rung`. A late one proves nothing of it.
    pub fn delivered(&mut self, progress: &Progress, rung: Rung, now: Timestamp) {
        let is_timely = |it: &Attempt| it.outcome == Outcome::Awaited && now <= it.due(rung);
        if progress.attempts.get(&rung).is_some_and(is_timely) {
            let footing = self.rungs.entry(rung).or_default();
            footing.owed = footing.owed.saturating_sub(1);
        }
    }
}
