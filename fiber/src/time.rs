//! Times as people and their editors write them.

use std::fmt;
use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::{Offset, TimeZone};

/// `TimeZone::system` first lists the whole time zone database, which takes a third of an edit's time.
static LOCAL_ZONE: LazyLock<TimeZone> = LazyLock::new(|| {
    let rules = std::env::var_os("TZ")
        .is_none()
        .then(|| std::fs::read("/etc/localtime").ok());
    rules
        .flatten()
        .and_then(|rules| TimeZone::tzif("Local", &rules).ok())
        .unwrap_or_else(TimeZone::system)
});

/// An instant, with the offset that it was written in. It displays as RFC 3339.
///
/// ```
/// let time = fiber::Time::parse("5 April 2025 09:30 +0100").unwrap();
/// assert_eq!(time.to_string(), "2025-04-05T09:30:00+01:00");
/// assert_eq!(fiber::Time::parse("04/05/2025"), None); // April, or May?
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time {
    /// The instant.
    pub timestamp: Timestamp,
    /// Its offset from UTC, as written.
    pub offset: Offset,
}

impl Time {
    /// The present, in the local offset.
    pub fn now() -> Self {
        Self::local(Timestamp::now())
    }

    /// An instant in the local offset.
    pub fn local(timestamp: Timestamp) -> Self {
        Self {
            timestamp,
            offset: LOCAL_ZONE.to_offset(timestamp),
        }
    }

    /// The date and time on a clock in this time's offset.
    pub fn civil(self) -> DateTime {
        self.offset.to_datetime(self.timestamp)
    }

    /// Reads a year-first date or one with an English month name, then an optional time and offset.
    ///
    /// No offset means UTC. A date whose day and month could be swapped gives `None`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut text = Cursor(text.trim());
        text.weekday();
        let date = text.date()?;
        let (mut datetime, mut offset) = (date.at(0, 0, 0, 0), Offset::UTC);
        if !text.0.is_empty() {
            text.skip(&['T', 't', ',', ' ', '\t']);
            text.word("at ");
            datetime = date.to_datetime(text.clock()?);
            offset = text.offset()?;
        }
        let timestamp = offset.to_timestamp(datetime).ok()?;
        text.0.is_empty().then_some(Self { timestamp, offset })
    }

    /// Reads only what YAML itself takes for a date or a time.
    pub(crate) fn parse_yaml(text: &str) -> Option<Self> {
        if text.as_bytes().get(4) != Some(&b'-') {
            return None;
        }
        let date = text.split(['T', 't', ' ', '\t']).next()?;
        let dashed = date.split('-').count() == 3
            && date
                .split('-')
                .all(|part| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit()));
        let has_seconds = || matches!(text.matches(':').count(), 0 | 2..);
        (dashed && has_seconds())
            .then(|| Self::parse(text))
            .flatten()
    }
}

impl From<Timestamp> for Time {
    /// The instant in UTC.
    fn from(timestamp: Timestamp) -> Self {
        Self {
            timestamp,
            offset: Offset::UTC,
        }
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.offset.is_zero() {
            self.timestamp.fmt(f)
        } else {
            self.timestamp.display_with_offset(self.offset).fmt(f)
        }
    }
}

impl serde::Serialize for Time {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// The text that is still to be read.
#[derive(Clone, Copy)]
struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    fn take(&mut self, wanted: impl Fn(&u8) -> bool) -> &'a str {
        let (taken, rest) = self.0.split_at(self.0.bytes().take_while(wanted).count());
        self.0 = rest;
        taken
    }

    fn skip(&mut self, any_of: &[char]) {
        self.0 = self.0.trim_start_matches(any_of);
    }

    fn word(&mut self, word: &str) -> bool {
        let split = self.0.split_at_checked(word.len());
        let found = split.filter(|(start, _)| start.eq_ignore_ascii_case(word));
        found.map(|(_, rest)| self.0 = rest).is_some()
    }

    fn small_number(&mut self) -> Option<i8> {
        let digits = self.take(u8::is_ascii_digit);
        digits.parse().ok().filter(|_| digits.len() <= 2)
    }

    fn year(&mut self) -> Option<i16> {
        let digits = self.take(u8::is_ascii_digit);
        digits.parse().ok().filter(|_| digits.len() == 4)
    }

    fn month_name(&mut self) -> Option<i8> {
        let name = self.take(u8::is_ascii_alphabetic).to_ascii_lowercase();
        let found = (1..)
            .zip(MONTHS)
            .find(|(_, month)| month.starts_with(&name));
        found.filter(|_| name.len() >= 3).map(|(number, _)| number)
    }

    /// Passes over the name of a day of the week, which the date makes needless.
    fn weekday(&mut self) {
        if ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
            .iter()
            .any(|day| self.word(day))
        {
            self.take(u8::is_ascii_alphabetic);
            self.skip(&[',', '.', ' ']);
        }
    }

    fn day(&mut self) -> Option<i8> {
        let day = self.small_number()?;
        let _ = ["st", "nd", "rd", "th"]
            .iter()
            .any(|ordinal| self.word(ordinal));
        Some(day)
    }

    /// Reads one part of a date, after the punctuation that comes before it.
    fn then<T>(&mut self, part: fn(&mut Self) -> Option<T>) -> Option<T> {
        self.skip(&['-', '/', '.', ',', ' ']);
        part(self)
    }

    fn attempt<T>(&mut self, part: fn(&mut Self) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        part(&mut ahead).inspect(|_| *self = ahead)
    }

    fn date(&mut self) -> Option<Date> {
        let (year, month, day);
        if let Some(first) = self.attempt(Self::year) {
            year = first;
            month = self.then(|text| {
                text.attempt(Self::small_number)
                    .or_else(|| text.month_name())
            })?;
            day = self.then(Self::small_number)?;
        } else if let Some(first) = self.attempt(Self::day) {
            (day, month, year) = (first, self.then(Self::month_name)?, self.then(Self::year)?);
        } else {
            (month, day, year) = (
                self.month_name()?,
                self.then(Self::day)?,
                self.then(Self::year)?,
            );
        }
        Date::new(year, month, day).ok()
    }

    fn clock(&mut self) -> Option<jiff::civil::Time> {
        let mut hour = self.small_number()?;
        let minute = self.word(":").then(|| self.small_number())??;
        let second = if self.word(":") {
            self.small_number()?
        } else {
            0
        };
        let mut nanos = 0;
        if self.word(".") || self.word(",") {
            let digits = self.take(u8::is_ascii_digit);
            let digits = &digits[..digits.len().min(9)];
            nanos = digits.parse::<i32>().ok()? * 10_i32.pow(9 - digits.len() as u32);
        }
        self.0 = self.0.trim_start();
        if (1..=12).contains(&hour) {
            if self.word("am") {
                hour %= 12;
            } else if self.word("pm") {
                hour = hour % 12 + 12;
            }
        }
        jiff::civil::Time::new(hour, minute, second, nanos).ok()
    }

    fn offset(&mut self) -> Option<Offset> {
        self.0 = self.0.trim_start();
        let _ = ["z", "utc", "gmt"].iter().any(|zone| self.word(zone));
        let sign = match () {
            () if self.word("+") => 1,
            () if self.word("-") => -1,
            () => return Some(Offset::UTC),
        };
        let digits = self.take(u8::is_ascii_digit);
        let (hours, minutes) = match digits.len() {
            4 => digits.split_at(2),
            1 | 2 if self.word(":") => (digits, self.take(u8::is_ascii_digit)),
            1 | 2 => (digits, "0"),
            _ => return None,
        };
        let hours = hours.parse::<u8>().ok().filter(|hours| *hours < 24)?;
        let minutes = minutes.parse::<u8>().ok().filter(|minutes| *minutes < 60)?;
        Offset::from_seconds(sign * (i32::from(hours) * 3600 + i32::from(minutes) * 60)).ok()
    }
}
