//! `sessions.jsonl` and `runs.jsonl`. Both follow from changes to a task's record, on any surface.

use std::collections::BTreeMap;
use std::io;

use fiber::format::Format;
use fiber::fs::create_private_dir;
use harness::{Harness, Tokens};
use jiff::Timestamp;
use jiff::civil::Date;
use lifecycle::{Ending, Key, PastRun, Record, Run, Surface};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use super::ledger::Named;
use super::{History, Window};
use crate::run_dir::RunDir;

/// Of each line of `runs.jsonl`. The other ledgers are upstream's, and have no version.
pub(super) const RUN_ROW: Format = Format(1);
/// How far back to look for a line that was written just before a crash.
const RECENT_LINES: usize = 64;

/// A run was found to be in a session.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct SessionRow {
    pub fiber: String,
    pub uid: Option<String>,
    pub session: String,
    pub harness: Option<String>,
    pub host: Option<String>,
    pub tmux: Option<String>,
    pub at: i64,
    /// `dispatch`, `resume` or `claim`.
    pub kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thread_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// The `run` of a row in `/runs`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    #[serde(flatten)]
    #[schema(value_type = std::collections::HashMap<String, Value>)]
    pub others: Map<String, Value>,
}

/// A run that has ended.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct RunRow {
    pub run: String,
    pub fiber: String,
    pub uid: String,
    pub host: String,
    pub agent: String,
    pub harness: String,
    /// `cli` or `app`.
    pub surface: String,
    pub session: Option<String>,
    pub resumed: bool,
    pub started_at: i64,
    pub ended_at: i64,
    /// `handed_off`, `closed`, `stopped`, `over_budget`, `limited` or `crashed`.
    #[schema(value_type = String)]
    pub ending: Ending,
    /// Null unless the agent exited by itself.
    pub exit_status: Option<i32>,
    /// Null where the harness keeps no count, or its record is not on this host.
    pub tokens: Option<Tokens>,
    /// The same by the host's day, if they were not all used on the day that it ended.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(value_type = std::collections::HashMap<String, Tokens>, required = false)]
    pub days: BTreeMap<Date, Tokens>,
    /// The time that it was not idle for, if it ever was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub worked_ms: Option<i64>,
}

impl Named for SessionRow {
    fn names(&self) -> Vec<String> {
        self.uid.iter().chain([&self.session]).cloned().collect()
    }
}

impl Named for RunRow {
    fn names(&self) -> Vec<String> {
        vec![self.uid.clone()]
    }
}

impl History {
    /// The session ledger, oldest first: all of it, or one fiber's.
    pub fn sessions(&self, window: Window, key: Option<&Key>) -> Vec<SessionRow> {
        let uid = key.map(Key::as_str);
        let mut rows: Vec<SessionRow> = match uid {
            Some(uid) => self.session_ledger().rows_named(&[uid]),
            None => self.session_ledger().rows(window, &[]),
        };
        rows.retain(|row| uid.is_none() || row.uid.as_deref() == uid && window.contains(row.at));
        rows.sort_by_key(|row| row.at);
        rows
    }

    /// The newest row about a session.
    pub fn session(&self, id: &str) -> Option<SessionRow> {
        (self.session_ledger().named(&[id])).find(|row: &SessionRow| row.session == id)
    }

    /// The runs that ended in a window, oldest first: all of them, or one task's.
    pub fn runs(&self, window: Window, key: Option<&Key>) -> Vec<RunRow> {
        let Some(uid) = key.map(Key::as_str) else {
            return self.run_ledger().rows(window, &[]);
        };
        let mut rows: Vec<RunRow> = self.run_ledger().rows_named(&[uid]);
        rows.retain(|row| row.uid == uid && window.contains(row.ended_at));
        rows
    }

    /// Called before a record is saved. History that cannot be written stops no run.
    pub(crate) fn note_change(&self, key: &Key, old: &Record, new: &Record) {
        fn started(record: &Record) -> Option<(&Run, &str)> {
            let run = record.run.as_ref().filter(|run| run.is_confirmed())?;
            Some((run, run.session_uuid.as_deref()?))
        }
        let is_news = |(run, session): &(&Run, &str)| {
            started(old).is_none_or(|(old, known)| old.token != run.token || known != *session)
        };
        let ended = old
            .run
            .as_ref()
            .zip(new.last.as_ref())
            .filter(|(run, last)| run.token == last.token);
        let results = [
            ended.map(|(run, last)| self.note_end(key, run, last)),
            started(new)
                .filter(is_news)
                .map(|(run, session)| self.note_session(key, run, session)),
        ];
        for error in results.into_iter().flatten().filter_map(Result::err) {
            tracing::warn!(%key, "cannot add to the history of runs: {error}");
        }
    }

    fn note_session(&self, key: &Key, run: &Run, session: &str) -> io::Result<()> {
        let was_launched = || {
            run.thread().is_some() || RunDir::new(&self.paths, key, &run.token).script().exists()
        };
        let kind = match run.is_resumed {
            true => "resume",
            false if run.claimed_as.is_some() => "claim",
            false if was_launched() => "dispatch",
            false => "claim",
        };
        let row = SessionRow {
            fiber: run.fiber_id.clone(),
            uid: Some(key.to_string()),
            session: session.to_owned(),
            harness: Some(Harness::from_name(&run.harness).name().to_owned()),
            host: Some(self.host()),
            tmux: run.tmux_session().map(str::to_owned),
            at: Timestamp::now().as_millisecond(),
            kind: kind.to_owned(),
            thread_id: run.thread_id().map(str::to_owned),
            agent: Some(run.agent.clone()),
            run: Some(run.token.clone()),
            others: Map::new(),
        };
        self.paths
            .sessions
            .parent()
            .map_or(Ok(()), create_private_dir)?;
        let is_twin = |other: SessionRow| other.run == row.run && other.session == row.session;
        self.session_ledger()
            .append_unless(&row, RECENT_LINES, is_twin)
    }

    fn note_end(&self, key: &Key, run: &Run, last: &PastRun) -> io::Result<()> {
        let row = RunRow {
            session: last.session_uuid.clone(),
            ending: last.ending,
            exit_status: last.exit.status,
            ..self.row_so_far(key, run, last.ended_at)
        };
        self.run_ledger()
            .append_unless(&RUN_ROW.stamp(&row), RECENT_LINES, |other: RunRow| {
                other.run == row.run
            })
    }

    /// The row that a run would have if it were stopped at `now`.
    pub(crate) fn row_so_far(&self, key: &Key, run: &Run, now: Timestamp) -> RunRow {
        let meter = self.meter(key, run);
        let today = jiff::tz::TimeZone::system().to_datetime(now).date();
        let is_spread = meter.days().keys().any(|day| *day != today);
        let was_idle = run.pace.idle_since.or(run.pace.awake_since).is_some();
        RunRow {
            run: run.token.clone(),
            fiber: run.fiber_id.clone(),
            uid: key.to_string(),
            host: self.host(),
            agent: run.agent.clone(),
            harness: Harness::from_name(&run.harness).name().to_owned(),
            surface: if run.surface() == Surface::App {
                "app"
            } else {
                "cli"
            }
            .to_owned(),
            session: run.session_uuid.clone(),
            resumed: run.is_resumed,
            started_at: run.dispatched_at.as_millisecond(),
            ended_at: now.as_millisecond(),
            ending: Ending::Stopped,
            exit_status: None,
            tokens: meter.tokens(),
            days: if is_spread {
                meter.days().clone()
            } else {
                BTreeMap::new()
            },
            worked_ms: was_idle.then(|| run.worked(now).as_millis() as i64),
        }
    }
}
