//! Which messages a session's history holds.
//!
//! Only what reached the model as input counts. An envelope is also quoted in queues, in notices
//! and in tools' output, and none of those is a delivery.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::path::PathBuf;

use memchr::memmem;
use rusqlite::{Connection, OpenFlags};
use serde_json::Value;

use crate::Harness;
use crate::lines::lines_onwards;
use crate::transcript::texts;

const TAG: &str = "<transit ";
/// How Claude Code says that it keeps a message back for its user to review.
const HELD: &str = "Held peer message";

/// Where a session's conversation is kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum History {
    Transcript(Harness, PathBuf),
    OpenCode { database: PathBuf, session: String },
}

impl History {
    /// The file that changes when the conversation grows.
    pub fn source(&self) -> PathBuf {
        match self {
            Self::Transcript(_, file) => file.clone(),
            Self::OpenCode { database, .. } => database.with_extension("db-wal"),
        }
    }
}

/// What names each envelope in `text`. A reminder has its first delivery's id, and a mark of its own.
pub fn marks(text: &str) -> impl Iterator<Item = String> {
    text.split(TAG).skip(1).filter_map(|rest| {
        let tag = format!(" {}", rest.split_once('>')?.0);
        let attribute = |name| Some(tag.split_once(name)?.1.split_once('"')?.0);
        let id = attribute(" id=\"")?;
        Some(match attribute(" redelivery=\"") {
            None | Some("0") => id.to_owned(),
            Some(count) => format!("{id}.{count}"),
        })
    })
}

/// A history, read up to some point.
#[derive(Debug, Default)]
pub struct Receipts {
    history: Option<History>,
    /// A transcript's bytes, or the time of OpenCode's newest part.
    position: u64,
    marks: HashSet<String>,
    holds: u32,
}

impl Receipts {
    pub fn has(&self, mark: &str) -> bool {
        self.marks.contains(mark)
    }

    /// How many times the harness has kept a message back for its user to review.
    pub fn holds(&self) -> u32 {
        self.holds
    }

    /// Reads what has been added since the last call.
    pub fn catch_up(&mut self, history: &History) -> io::Result<()> {
        if self.history.as_ref() != Some(history) {
            *self = Self {
                history: Some(history.clone()),
                ..Self::default()
            };
        }
        match history {
            History::Transcript(harness, file) => self.read_lines(*harness, File::open(file)?),
            History::OpenCode { database, session } => {
                Connection::open_with_flags(database, OpenFlags::SQLITE_OPEN_READ_ONLY)
                    .and_then(|database| self.read_parts(&database, session))
                    .map_err(io::Error::other)
            }
        }
    }

    fn read_lines(&mut self, harness: Harness, file: File) -> io::Result<()> {
        if file.metadata()?.len() < self.position {
            (self.position, self.holds) = (0, 0);
        }
        let finders = [TAG, HELD].map(memmem::Finder::new);
        lines_onwards(file, &mut self.position, |line| {
            if finders.iter().any(|finder| finder.find(line).is_some())
                && let Ok(entry) = serde_json::from_slice::<Value>(line)
            {
                let notice = entry["content"].as_str().unwrap_or_default();
                self.holds += u32::from(entry["type"] == "system" && notice.starts_with(HELD));
                let texts = input_of(harness, &entry).into_iter().flat_map(texts);
                self.marks.extend(texts.flat_map(marks));
            }
        })
    }

    fn read_parts(&mut self, database: &Connection, session: &str) -> rusqlite::Result<()> {
        // A part may be committed after a later one, so the last minute is read again.
        let inputs = "
            SELECT part.time_created, part.data ->> '$.text' FROM part
            JOIN message ON message.id = part.message_id
            WHERE part.session_id = ?1 AND part.time_created >= ?2 - 60000
                AND message.data ->> '$.role' = 'user' AND part.data ->> '$.type' = 'text'";
        let mut query = database.prepare(inputs)?;
        let mut rows = query.query((session, self.position.cast_signed()))?;
        while let Some(row) = rows.next()? {
            self.position = self.position.max(row.get::<_, i64>(0)?.unsigned_abs());
            self.marks.extend(marks(&row.get::<_, String>(1)?));
        }
        Ok(())
    }
}

/// The content of a transcript's line, if it is something said to the agent.
fn input_of(harness: Harness, line: &Value) -> Option<&Value> {
    let (message, payload) = (&line["message"], &line["payload"]);
    match (harness, line["type"].as_str()?) {
        (Harness::Claude, _) if line["isSidechain"] == true => None,
        (Harness::Claude, "user") => Some(&message["content"]),
        (Harness::Claude, "attachment") if line["attachment"]["type"] == "queued_command" => {
            Some(&line["attachment"]["prompt"])
        }
        (Harness::Codex, "response_item") if payload["role"] == "user" => Some(&payload["content"]),
        (Harness::Pi, "custom_message") => Some(&line["content"]),
        (Harness::Pi, "message") if message["role"] == "user" => Some(&message["content"]),
        _ => None,
    }
}
