//! Counting a run's tokens as its transcripts grow. No byte is read twice.

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::path::{Path, PathBuf};

use config::Paths;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use lifecycle::Metered;
use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};

use crate::lines::lines_onwards;
use crate::transcript::has_suffix;
use crate::{Harness, Tokens, claude, codex, opencode, pi};

/// The lines of one reply lie close together, however many subagents write between them.
const REMEMBERED_REPLIES: usize = 32;

/// The count so far, and where it has got to. It may be saved, and taken up by another process.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Meter {
    /// By the day on this host.
    days: BTreeMap<Date, Tokens>,
    /// Each session's record, once it has been found. OpenCode's has no file.
    sessions: BTreeMap<String, Option<PathBuf>>,
    offsets: BTreeMap<PathBuf, u64>,
    recent: VecDeque<(String, Tokens)>,
}

/// The run that a count is of.
#[derive(Clone, Copy, Debug)]
pub struct Sessions<'a> {
    pub harness: Harness,
    pub ids: &'a [String],
    /// Where a hook said that one's record is, which may be outside the usual directories.
    pub transcript: Option<&'a Path>,
    /// What a resumed session used before this is another run's.
    pub since: Timestamp,
}

/// What one line says that a request used.
pub(crate) struct Use {
    pub(crate) at: Timestamp,
    /// Lines with the same id tell of the same request.
    pub(crate) id: Option<String>,
    pub(crate) tokens: Tokens,
}

impl Meter {
    /// Takes in what has been written since the last call.
    pub fn catch_up(&mut self, paths: &Paths, sessions: &Sessions<'_>) {
        let Sessions { harness, since, .. } = *sessions;
        let read: fn(&[u8]) -> Option<Use> = match harness {
            Harness::Claude => claude::use_in,
            Harness::Codex => codex::use_in,
            Harness::Pi => pi::use_in,
            Harness::OpenCode => return self.ask_opencode(paths, sessions),
            Harness::Program => return,
        };
        for id in sessions.ids {
            let told = (sessions.transcript)
                .filter(|file| has_suffix(file, &format!("{id}.jsonl")) && file.is_file());
            let known = self.sessions.get(id).cloned().flatten();
            let found = known.or_else(|| {
                told.map(Path::to_owned)
                    .or_else(|| harness.transcript(paths, id))
            });
            let Some(file) = found else { continue };
            self.read_on(&file, read, since);
            if harness == Harness::Claude {
                claude::subagents(&file).for_each(|file| self.read_on(&file, read, since));
            }
            self.sessions.insert(id.clone(), Some(file));
        }
    }

    fn read_on(&mut self, path: &Path, read: fn(&[u8]) -> Option<Use>, since: Timestamp) {
        let mut offset = self.offsets.get(path).copied().unwrap_or(0);
        if !path.metadata().is_ok_and(|file| file.len() > offset) {
            return;
        }
        let word = Finder::new("usage\"");
        let count = |line: &[u8]| {
            if let Some(used) = word.find(line).and_then(|_| read(line)) {
                self.add(used, since);
            }
        };
        // What cannot be read now is read the next time.
        File::open(path)
            .and_then(|file| lines_onwards(file, &mut offset, count))
            .ok();
        self.offsets.insert(path.to_owned(), offset);
    }

    fn add(&mut self, Use { at, id, mut tokens }: Use, since: Timestamp) {
        if let Some(id) = id {
            if let Some((_, counted)) = self.recent.iter_mut().find(|(known, _)| *known == id) {
                tokens = tokens - *counted;
                *counted = *counted + tokens;
            } else {
                self.recent.truncate(REMEMBERED_REPLIES - 1);
                self.recent.push_front((id, tokens));
            }
        }
        if at >= since && tokens != Tokens::default() {
            let day = self
                .days
                .entry(TimeZone::system().to_datetime(at).date())
                .or_default();
            *day = *day + tokens;
        }
    }

    /// Its database changes rows in place, so the run's counts are asked for afresh.
    fn ask_opencode(&mut self, paths: &Paths, sessions: &Sessions<'_>) {
        let each = sessions
            .ids
            .iter()
            .map(|id| opencode::uses(paths, id, sessions.since));
        let Some(uses) = each.collect::<Option<Vec<_>>>() else {
            return;
        };
        self.days.clear();
        self.sessions = sessions.ids.iter().map(|id| (id.clone(), None)).collect();
        uses.into_iter()
            .flatten()
            .for_each(|used| self.add(used, sessions.since));
    }

    /// `None` if this host has no record of any of the sessions.
    pub fn tokens(&self) -> Option<Tokens> {
        (!self.sessions.is_empty()).then(|| self.days.values().copied().sum())
    }

    pub fn days(&self) -> &BTreeMap<Date, Tokens> {
        &self.days
    }

    /// What a budget is measured against.
    pub fn metered(&self) -> Metered {
        Metered {
            tokens: self.tokens().unwrap_or_default().total(),
            last_day: self
                .days
                .last_key_value()
                .map(|(day, tokens)| (*day, tokens.total())),
        }
    }

    /// The sessions' own transcripts, whose growth calls for another reading.
    pub fn transcripts(&self) -> impl Iterator<Item = &PathBuf> {
        self.sessions.values().flatten()
    }
}
