//! What runs have used, and how that compares with a budget.

use std::fmt;

use config::Budget;
use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use serde::{Deserialize, Serialize};

use crate::{Ending, Record, Run};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spend {
    pub tokens: u64,
    /// What its workers were not idle for.
    pub time: SignedDuration,
    pub runs: u64,
}

/// A run's tokens so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Metered {
    pub tokens: u64,
    /// The last day on which it used any, and how many.
    pub last_day: Option<(Date, u64)>,
}

/// The part of a budget that has run out, or nearly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shortfall(Budget);

/// A worker is asked to hand off with this share of its tokens or time left.
const RESERVE: u8 = 10;

impl Spend {
    /// What has run out, so that a worker must stop.
    pub fn beyond(&self, budget: &Budget) -> Option<Shortfall> {
        let tokens = budget.tokens.filter(|most| self.tokens >= *most);
        let time = budget.time.filter(|most| self.time >= *most);
        Shortfall::of(tokens, time, None)
    }

    /// What is down to its reserve, so that a worker should wind up.
    pub fn near(&self, budget: &Budget) -> Option<Shortfall> {
        let tokens = (budget.tokens).filter(|most| self.tokens >= most - most / u64::from(RESERVE));
        let time = budget.time.filter(|most| self.time >= less_reserve(*most));
        Shortfall::of(tokens, time, None)
    }

    /// What leaves no room for the record's next run. One begun on the reserve would only be cut off.
    pub fn bars_a_run(&self, record: &Record, budget: &Budget) -> Option<Shortfall> {
        let runs =
            (budget.runs).filter(|most| self.runs.saturating_add(record.runs_in_next()) > *most);
        self.near(budget).or(Shortfall::of(None, None, runs))
    }

    /// How long until one of the answers above changes, while `workers` use up the time.
    pub(crate) fn lasts(&self, budget: &Budget, workers: i32) -> Option<SignedDuration> {
        let marks = [less_reserve(budget.time?), budget.time?];
        let mark = marks.into_iter().find(|mark| *mark > self.time)?;
        mark.saturating_sub(self.time).checked_div(workers)
    }
}

fn dawn_of(now: &ZonedDateTime) -> Timestamp {
    now.start_of_day()
        .map_or(Timestamp::MIN, |dawn| dawn.timestamp())
}

fn less_reserve(time: SignedDuration) -> SignedDuration {
    time - time / i32::from(RESERVE)
}

impl std::ops::Add for Spend {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            tokens: self.tokens.saturating_add(other.tokens),
            time: self.time.saturating_add(other.time),
            runs: self.runs.saturating_add(other.runs),
        }
    }
}

impl Shortfall {
    fn of(tokens: Option<u64>, time: Option<SignedDuration>, runs: Option<u64>) -> Option<Self> {
        let part = Budget { tokens, time, runs };
        (!part.is_unlimited()).then_some(Self(part))
    }
}

impl fmt::Display for Shortfall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Run {
    /// The time that it has worked since it was last idle, leaving out what came before `from`.
    fn stint(&self, from: Timestamp, now: Timestamp) -> SignedDuration {
        let began = self
            .pace
            .awake_since
            .unwrap_or(self.dispatched_at)
            .max(from);
        match self.pace.idle_since {
            Some(_) => SignedDuration::ZERO,
            None => now.duration_since(began).max(SignedDuration::ZERO),
        }
    }

    /// The time that it has worked in all.
    pub fn worked(&self, now: Timestamp) -> SignedDuration {
        (self.pace.worked).saturating_add(self.stint(Timestamp::MIN, now))
    }
}

impl Record {
    /// What the run after the last adds to the count. One that resumes it after a usage limit adds nothing.
    pub(crate) fn runs_in_next(&self) -> u64 {
        let last = self.last.as_ref();
        last.is_none_or(|last| last.ending != Ending::Limited)
            .into()
    }

    /// What the task has used, with its open run and that run's tokens.
    pub fn spend(&self, metered: Metered, now: Timestamp) -> Spend {
        let open = self.run.as_ref().map(|run| Spend {
            tokens: metered.tokens,
            time: run.stint(Timestamp::MIN, now),
            runs: self.runs_in_next(),
        });
        self.spent + open.unwrap_or_default()
    }

    /// The same, on the day of `now` alone.
    pub fn spend_today(&self, metered: Metered, now: &ZonedDateTime) -> Spend {
        let open = self.run.as_ref().map(|run| {
            let dawn = dawn_of(now);
            let today = metered.last_day.filter(|(day, _)| *day == now.date());
            Spend {
                tokens: today.map_or(0, |(_, tokens)| tokens),
                time: run.stint(dawn, now.timestamp()),
                runs: if run.dispatched_at >= dawn {
                    self.runs_in_next()
                } else {
                    0
                },
            }
        });
        self.entered_on(now.date()) + open.unwrap_or_default()
    }

    fn entered_on(&self, date: Date) -> Spend {
        let entered = self.spent_on.filter(|(day, _)| *day == date);
        entered.map(|(_, spent)| spent).unwrap_or_default()
    }

    /// Enters what the open run has used. Call it once, just before the run is settled.
    pub fn charge(&mut self, metered: Metered, now: &ZonedDateTime) {
        self.spent_on = Some((now.date(), self.spend_today(metered, now)));
        self.spent = self.spend(metered, now.timestamp());
    }

    /// Stops the open run's clock, and enters its time so far.
    pub(crate) fn go_idle(&mut self, now: &ZonedDateTime) {
        let (spent, today) = (self.spent, self.entered_on(now.date()));
        let Some(run) = self
            .run
            .as_mut()
            .filter(|run| run.pace.idle_since.is_none())
        else {
            return;
        };
        let dawn = dawn_of(now);
        let since = |from| Spend {
            time: run.stint(from, now.timestamp()),
            ..Spend::default()
        };
        self.spent = spent + since(Timestamp::MIN);
        self.spent_on = Some((now.date(), today + since(dawn)));
        run.pace.worked = run.worked(now.timestamp());
        run.pace.idle_since = Some(now.timestamp());
    }
}
