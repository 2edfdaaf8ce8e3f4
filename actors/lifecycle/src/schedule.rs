//! Standing roles' schedules: five-field cron in a time zone.
//!
//! croner matches wall times. The grammar and the daylight saving rules are upstream's, which
//! differ from croner's: a skipped wall time does not fire, and a repeated one fires twice.

use croner::Cron;
use croner::parser::CronParser;
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use crate::Fault;

/// How far back a missed tick is looked for.
pub(crate) const LOOK_BACK: SignedDuration = SignedDuration::from_hours(366 * 24);

const MONTHS: &[&str] = &[
    "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
];
const WEEKDAYS: &[&str] = &["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
const FIELDS: [Field; 5] = [
    Field {
        name: "minute",
        min: 0,
        max: 59,
        names: &[],
    },
    Field {
        name: "hour",
        min: 0,
        max: 23,
        names: &[],
    },
    Field {
        name: "day of month",
        min: 1,
        max: 31,
        names: &[],
    },
    Field {
        name: "month",
        min: 1,
        max: 12,
        names: MONTHS,
    },
    Field {
        name: "day of week",
        min: 0,
        max: 6,
        names: WEEKDAYS,
    },
];

/// A schedule as the file has it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ScheduleSpec {
    pub expr: String,
    pub tz: String,
}

/// A schedule that is known to be valid.
#[derive(Clone, Debug)]
pub struct Schedule {
    cron: Cron,
    zone: TimeZone,
}

impl Schedule {
    pub fn new(spec: &ScheduleSpec) -> Result<Self, Fault> {
        let mut words: Vec<&str> = spec.expr.split_whitespace().collect();
        let prefix = words
            .first()
            .and_then(|word| word.strip_prefix("CRON_TZ=").or(word.strip_prefix("TZ=")));
        if prefix.is_some() {
            words.remove(0);
        }
        let cron = parse(&words).map_err(|message| Fault::new("schedule.expr", message))?;
        let name = prefix.unwrap_or(&spec.tz);
        let unknown = || {
            Fault::new(
                "schedule.tz",
                format!("{name:?} is not a time zone; use a name such as Europe/Paris or UTC"),
            )
        };
        let zone = TimeZone::get(name)
            .ok()
            .filter(|zone| !zone.is_unknown())
            .ok_or_else(unknown)?;
        Ok(Self { cron, zone })
    }

    /// The first occurrence after `instant`, if there ever is one.
    pub fn next_after(&self, instant: Timestamp) -> Option<Timestamp> {
        let (mut from, mut inclusive) = (instant, false);
        loop {
            let offset = self.zone.to_offset(from);
            let wall = self
                .cron
                .find_next_occurrence(&offset.to_datetime(from), inclusive)
                .ok()?;
            let found = offset.to_timestamp(wall).ok()?;
            match self.zone.following(from).next() {
                Some(change) if change.timestamp() <= found => {
                    (from, inclusive) = (change.timestamp(), true)
                }
                _ => return Some(found),
            }
        }
    }

    /// Every occurrence after `instant`, in order.
    pub fn runs_after(&self, instant: Timestamp) -> impl Iterator<Item = Timestamp> {
        std::iter::successors(self.next_after(instant), |tick| self.next_after(*tick))
    }

    /// A sentence in English, without the zone.
    pub fn words(&self) -> String {
        let weekdays = "Monday, Tuesday, Wednesday, Thursday, and Friday";
        let words = self.cron.describe();
        words.replace(&format!("on {weekdays}"), "on weekdays")
    }

    /// The last occurrence at or before `instant`, within a year.
    pub fn last_by(&self, instant: Timestamp) -> Option<Timestamp> {
        let earliest = instant.checked_sub(LOOK_BACK).ok()?;
        // Widening windows keep a frequent schedule from being walked through a whole year.
        let mut window = SignedDuration::from_mins(1);
        loop {
            let from = instant.checked_sub(window).ok()?.max(earliest);
            let ticks = self.runs_after(from);
            let last = ticks.take_while(|tick| *tick <= instant).last();
            if last.is_some() || from == earliest {
                return last;
            }
            window *= 2;
        }
    }

    /// RFC 3339, with the offset of the schedule's zone.
    pub fn display(&self, instant: Timestamp) -> String {
        match self.zone.to_offset(instant) {
            Offset::UTC => instant.to_string(),
            offset => instant.display_with_offset(offset).to_string(),
        }
    }
}

fn parse(words: &[&str]) -> Result<Cron, String> {
    if words.len() != FIELDS.len() {
        return Err(format!(
            "{:?} should have five fields (minute, hour, day, month, weekday), as in \"0 9 * * mon-fri\"",
            words.join(" ")
        ));
    }
    let fields = FIELDS
        .iter()
        .zip(words)
        .map(|(field, word)| field.expand(word));
    let pattern = fields.collect::<Result<Vec<_>, _>>()?.join(" ");
    CronParser::new()
        .parse(&pattern)
        .map_err(|error| error.to_string())
}

struct Field {
    name: &'static str,
    min: usize,
    max: usize,
    names: &'static [&'static str],
}

impl Field {
    /// Spells the field as `*` or a list of numbers, which every cron dialect reads alike.
    fn expand(&self, word: &str) -> Result<String, String> {
        let mut values = Vec::new();
        let mut is_unrestricted = false;
        for part in word.split(',') {
            let (range, step) = part
                .split_once('/')
                .map_or((part, None), |(range, step)| (range, Some(step)));
            let is_star = matches!(range, "*" | "?");
            let (low, high) = match range.split_once('-') {
                _ if is_star => (self.min, self.max),
                Some((low, high)) => (self.value(low)?, self.value(high)?),
                None if step.is_some() => (self.value(range)?, self.max),
                None => (self.value(range)?, self.value(range)?),
            };
            let step = step.map_or(Some(1), |step| step.parse().ok().filter(|step| *step > 0));
            let step =
                step.ok_or_else(|| format!("the step in {part:?} should be a number above 0"))?;
            if low > high {
                return Err(format!("the {} range {range:?} runs backwards", self.name));
            }
            is_unrestricted |= is_star && step == 1;
            values.extend((low..=high).step_by(step).map(|value| value.to_string()));
        }
        Ok(if is_unrestricted {
            "*".to_owned()
        } else {
            values.join(",")
        })
    }

    fn value(&self, text: &str) -> Result<usize, String> {
        let named = self
            .names
            .iter()
            .position(|name| name.eq_ignore_ascii_case(text));
        named
            .map(|index| index + self.min)
            .or_else(|| text.parse().ok())
            .filter(|value| (self.min..=self.max).contains(value))
            .ok_or_else(|| {
                format!(
                    "the {} {text:?} should be from {} to {}",
                    self.name, self.min, self.max
                )
            })
    }
}
