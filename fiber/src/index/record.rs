//! What an entry owes to its file's contents, as bytes for the cache.

use std::borrow::Cow;

use jiff::Timestamp;
use jiff::tz::Offset;
use serde::{Deserialize, Serialize};

use super::Entry;
use crate::links::Link;
use crate::{Fiber, Flaw, Status, Time};

/// Seconds, nanoseconds and offset.
type Moment = Option<(i64, i32, i32)>;

#[derive(Serialize, Deserialize)]
struct Record<'a> {
    uid: Option<&'a str>,
    name: &'a str,
    status: Option<&'a str>,
    tags: Cow<'a, [String]>,
    times: [Moment; 4],
    outcome: Option<&'a str>,
    description: Option<&'a str>,
    extras_json: Option<&'a str>,
    extras_yaml: &'a str,
    flaws: Cow<'a, [Flaw]>,
    links: Cow<'a, [Link]>,
    has_body: bool,
    anchor: Option<&'a str>,
}

pub(super) fn encode(entry: &Entry) -> Option<Vec<u8>> {
    let fiber = &entry.fiber;
    let moment = |time: Time| {
        (
            time.timestamp.as_second(),
            time.timestamp.subsec_nanosecond(),
            time.offset.seconds(),
        )
    };
    let extras_json = (!fiber.extras.is_empty())
        .then(|| serde_json::to_string(&fiber.extras))
        .transpose()
        .ok()?;
    let record = Record {
        uid: fiber.uid.as_deref(),
        name: &fiber.name,
        status: fiber.status.as_ref().map(Status::as_str),
        tags: (&fiber.tags).into(),
        times: [
            fiber.created_at,
            fiber.updated_at,
            fiber.closed_at,
            fiber.due,
        ]
        .map(|time| time.map(moment)),
        outcome: fiber.outcome.as_deref(),
        description: fiber.description.as_deref(),
        extras_json: extras_json.as_deref(),
        extras_yaml: &entry.extras_yaml,
        flaws: (&fiber.flaws).into(),
        links: (&entry.links).into(),
        has_body: entry.has_body,
        anchor: entry.anchor.as_deref(),
    };
    postcard::to_extend(&record, Vec::with_capacity(512)).ok()
}

pub(super) fn decode(bytes: &[u8]) -> Option<Entry> {
    let record: Record = postcard::from_bytes(bytes).ok()?;
    let time = |(seconds, nanos, offset)| {
        Some(Time {
            timestamp: Timestamp::new(seconds, nanos).ok()?,
            offset: Offset::from_seconds(offset).ok()?,
        })
    };
    let [created_at, updated_at, closed_at, due] = record.times.map(|moment| moment.and_then(time));
    let fiber = Fiber {
        uid: record.uid.map(str::to_owned),
        name: record.name.to_owned(),
        status: record.status.map(Status::read),
        tags: record.tags.into_owned(),
        created_at,
        updated_at,
        closed_at,
        outcome: record.outcome.map(str::to_owned),
        due,
        description: record.description.map(str::to_owned),
        extras: record
            .extras_json
            .map(serde_json::from_str)
            .transpose()
            .ok()?
            .unwrap_or_default(),
        flaws: record.flaws.into_owned(),
        ..Fiber::default()
    };
    Some(Entry {
        fiber,
        links: record.links.into_owned(),
        has_body: record.has_body,
        extras_yaml: record.extras_yaml.to_owned(),
        anchor: record.anchor.map(str::to_owned),
        ..Entry::default()
    })
}
