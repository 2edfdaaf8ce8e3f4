//! The home's side. A feed puts its next pages in the outbox as the receipts for earlier ones come.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{PART_ROWS, Row, Tip, attached_to};
use crate::ledger::hosts::Term;
use crate::ledger::hosts::frames::{Payload, Ruling, encode};
use crate::ledger::hosts::mail::check_for_travel;
use crate::ledger::sql::Json;
use crate::{Content, Decision, Envelope, Ledger, Operation, Result};

const PART_BYTES: usize = 96 * 1024;
/// Rows that are read together. Each may be a whole post.
const READ: u32 = 16;
/// No page is added while the host's lane holds this many items.
const WINDOW: u32 = 16;
const PAGES_AT_ONCE: usize = 4;

/// How far a feed has come. Each follows the log to its end, however that grows meanwhile.
#[derive(Serialize, Deserialize)]
enum Feed {
    Missed { position: i64 },
    Whole(Cursor),
}

#[derive(Default, Serialize, Deserialize)]
struct Cursor {
    entry: i64,
    position: i64,
    /// The last post of each room.
    posts: BTreeMap<String, i64>,
    parts: i64,
}

#[derive(Default)]
struct Page {
    rows: Vec<Row>,
    bytes: usize,
}

impl Page {
    /// Says whether the page is now full.
    fn add(&mut self, row: Row) -> bool {
        self.bytes += encode(&row).len() + row.attached();
        self.rows.push(row);
        self.bytes >= PART_BYTES || self.rows.len() >= PART_ROWS
    }
}

impl Ledger {
    pub(in crate::ledger::hosts) fn fed_hosts(&self) -> Result<Vec<String>> {
        self.values("SELECT host FROM feeds", ())
    }

    pub(in crate::ledger::hosts) fn take_behind(
        &mut self,
        host: &str,
        term: Term,
        tip: Option<Tip>,
        now: Timestamp,
    ) -> Result<()> {
        let membership = self.in_mesh()?;
        // It asks again if the feed that is under way leaves it short.
        if !membership.is_home() || self.fed_hosts()?.iter().any(|fed| fed == host) {
            return Ok(());
        }
        if term == membership.roster.term {
            return self.start_feed(host, tip, now);
        }
        let roster = Payload::Roster(membership.signed.clone(), BTreeSet::new());
        self.post_to(host, roster, now)?;
        self.rule(host, Ruling::RollCall, now)
    }

    pub(in crate::ledger::hosts) fn start_feed(
        &mut self,
        host: &str,
        tip: Option<Tip>,
        now: Timestamp,
    ) -> Result<()> {
        let feed = match tip {
            Some(tip) if self.tip_at(tip.position)? == tip => Feed::Missed {
                position: tip.position,
            },
            _ => self.begin_copy(host, now)?,
        };
        self.run(
            "INSERT OR REPLACE INTO feeds VALUES (?, ?)",
            (host, Json(feed)),
        )?;
        self.top_up(host, now)
    }

    fn begin_copy(&mut self, host: &str, now: Timestamp) -> Result<Feed> {
        self.rule(host, Ruling::CopyBegins, now)?;
        Ok(Feed::Whole(Cursor::default()))
    }

    /// Adds pages to a host's feed, if it has one, while there is room.
    pub(in crate::ledger::hosts) fn top_up(&mut self, host: &str, now: Timestamp) -> Result<()> {
        let Some(mut feed) = self.document("SELECT feed FROM feeds WHERE host = ?", [host])? else {
            return Ok(());
        };
        for _ in 0..PAGES_AT_ONCE {
            let sql = "SELECT 1 FROM outbox WHERE host = ? AND lane = 'log' LIMIT 1 OFFSET ?";
            if self.value::<bool>(sql, (host, WINDOW - 1))?.is_some() {
                break;
            }
            let next = match feed {
                Feed::Missed { position } => self.feed_missed(host, position, now)?,
                Feed::Whole(cursor) => self.feed_copy(host, cursor, now)?,
            };
            let Some(next) = next else {
                return self
                    .run("DELETE FROM feeds WHERE host = ?", [host])
                    .map(drop);
            };
            feed = next;
        }
        self.run(
            "UPDATE feeds SET feed = ? WHERE host = ?",
            (Json(feed), host),
        )
        .map(drop)
    }

    /// Ends the feeds whose pages have all expired, since no receipt will come to move them on.
    pub(in crate::ledger::hosts) fn end_lapsed_feeds(&mut self, now: Timestamp) -> Result<()> {
        let sql = "DELETE FROM feeds WHERE NOT EXISTS (SELECT 1 FROM outbox WHERE host = feeds.host AND lane = 'log') RETURNING host";
        let hosts: Vec<String> = self.values(sql, ())?;
        (hosts.iter()).try_for_each(|host| self.rule(host, Ruling::RollCall, now))
    }

    fn feed_missed(
        &mut self,
        host: &str,
        mut position: i64,
        now: Timestamp,
    ) -> Result<Option<Feed>> {
        let mut bytes = 0;
        for _ in 0..PART_ROWS {
            let Some(decision) = self.decisions_after(position, 1)?.pop() else {
                let tip = self.tip_at(position)?;
                return self.rule(host, Ruling::CaughtUp(tip), now).map(|()| None);
            };
            position += 1;
            // Retention may have taken a post out of the log.
            let whole = self.with_words(decision)?;
            let Some(decision) = whole.filter(|it| it.position == position) else {
                return self.begin_copy(host, now).map(Some);
            };
            bytes += encode(&decision).len();
            if let Operation::Post(post) = &decision.proposal.operation {
                bytes += attached_to(post);
            }
            self.rule(host, Ruling::Missed(Box::new(decision)), now)?;
            if bytes >= PART_BYTES {
                break;
            }
        }
        Ok(Some(Feed::Missed { position }))
    }

    /// A log that came in a copy has a post's place and id, and not its words.
    fn with_words(&self, mut decision: Decision) -> Result<Option<Decision>> {
        if let Operation::Post(post) = &mut decision.proposal.operation {
            if !self.contains(&post.id)? {
                return Ok(None);
            }
            post.content = self.require(&post.id)?.1.content;
        }
        Ok(Some(decision))
    }

    fn feed_copy(
        &mut self,
        host: &str,
        mut cursor: Cursor,
        now: Timestamp,
    ) -> Result<Option<Feed>> {
        let mut page = Page::default();
        let is_full = self.fill_page(&mut cursor, &mut page)?;
        self.post_part(host, page, &mut cursor, now)?;
        if is_full {
            return Ok(Some(Feed::Whole(cursor)));
        }
        // Rooms and claims go in the same commit as the end of the history, and so agree with it.
        let (history, mut page) = (cursor.parts, Page::default());
        let rooms = self.rooms()?.into_iter().map(Row::Room);
        for row in rooms.chain(self.claims()?.into_iter().map(Row::Claim)) {
            if page.add(row) {
                self.post_part(host, std::mem::take(&mut page), &mut cursor, now)?;
            }
        }
        self.post_part(host, page, &mut cursor, now)?;
        let parts = cursor.parts;
        self.rule(host, Ruling::CopyEnds { history, parts }, now)
            .map(|()| None)
    }

    fn post_part(
        &mut self,
        host: &str,
        page: Page,
        cursor: &mut Cursor,
        now: Timestamp,
    ) -> Result<()> {
        for row in &page.rows {
            if let Row::Post(post) = row {
                self.post_pieces(host, "log", post, now)?;
            }
        }
        cursor.parts += 1;
        self.rule(host, Ruling::CopyPart(page.rows), now)
    }

    /// False if the history ended before the page was full.
    fn fill_page(&self, cursor: &mut Cursor, page: &mut Page) -> Result<bool> {
        let sql = "SELECT n, project, kind, target, entry FROM fleet_entries WHERE n > ? ORDER BY n LIMIT ?";
        for (n, project, kind, target, entry) in self.rows(sql, (cursor.entry, PART_ROWS as u32))? {
            cursor.entry = n;
            if page.add(Row::Entry([project, kind, target, entry])) {
                return Ok(true);
            }
        }
        while let read @ [_, ..] = &mut self.decisions_after(cursor.position, READ)?[..] {
            for decision in read {
                cursor.position = decision.position;
                // A post's words go once, below.
                if let Operation::Post(post) = &mut decision.proposal.operation {
                    post.content = Content::default();
                }
                if page.add(Row::Decision(Box::new(decision.clone()))) {
                    return Ok(true);
                }
            }
        }
        for room in self.values::<String>("SELECT '#' || name FROM rooms ORDER BY name", ())? {
            let sql = "SELECT envelope FROM messages INDEXED BY posts WHERE recipient = ? AND class = 'room' AND seq > ? ORDER BY seq LIMIT ?";
            let seq = cursor.posts.entry(room.clone()).or_default();
            while let read @ [_, ..] = &self.documents::<Envelope>(sql, (&room, *seq, READ))?[..] {
                for post in read {
                    *seq = post.seq;
                    // One that was posted while this host was alone has not been checked.
                    if check_for_travel(&post.content).is_ok()
                        && page.add(Row::Post(Box::new(post.clone())))
                    {
                        return Ok(true);
                    }
                }
            }
        }
        Ok(false)
    }
}
