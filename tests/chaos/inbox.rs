//! One history of deliveries, read as it grows and held against what was acknowledged.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::Path;
use std::time::Instant;

use serde_json::Value;

use crate::report::{Check, Report};

/// A message's whole body is `word STREAM NUMBER`. A stream's numbers rise.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Word {
    pub(crate) stream: String,
    pub(crate) number: u64,
}

impl Word {
    fn in_body(body: &str) -> Option<Self> {
        let (stream, number) = body.strip_prefix("word ")?.split_once(' ')?;
        Some(Self {
            stream: stream.to_owned(),
            number: number.parse().ok()?,
        })
    }
}

impl std::fmt::Display for Word {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "word {} {}", self.stream, self.number)
    }
}

#[derive(Default)]
pub(crate) struct Inbox {
    read: u64,
    seen: BTreeSet<Word>,
    newest: BTreeMap<String, u64>,
    /// Acknowledged and not seen, with when and in what words.
    pub(crate) due: BTreeMap<Word, (Instant, String)>,
}

impl Inbox {
    pub(crate) fn catch_up(&mut self, history: &Path, report: &Report) {
        if let Ok(mut file) = File::open(history).map(BufReader::new) {
            file.seek(SeekFrom::Start(self.read)).expect("seek");
            let mut line = String::new();
            while file.read_line(&mut line).is_ok() && line.ends_with('\n') {
                self.read += line.len() as u64;
                self.note(&std::mem::take(&mut line), history, report);
            }
        }
        let arrived = self.due.extract_if(.., |word, _| self.seen.contains(word));
        report.pass(Check::MessageKept, arrived.count());
    }

    fn note(&mut self, line: &str, history: &Path, report: &Report) {
        let delivery: Value = serde_json::from_str(line).expect("a history is JSON");
        let envelope = delivery["text"].as_str().unwrap_or_default();
        let (body, place) = (
            envelope.lines().nth(1).unwrap_or_default(),
            history.display(),
        );
        let Some(word) = Word::in_body(body) else {
            return report.say(format_args!("a notice in {place}: {body}"));
        };
        let sender = word.stream.split('/').next().unwrap_or_default();
        if !envelope.contains(&format!(r#"from="agent@{sender}""#)) {
            report.fail(
                Check::MessageKept,
                format!("{word} has lost its sender in {place}"),
            );
        }
        let is_new = self.seen.insert(word.clone());
        let twice = (!is_new).then(|| format!("{word} is twice in {place}"));
        report.judge(Check::MessageOnce, twice);
        let newest = self.newest.entry(word.stream.clone()).or_default();
        let late = (word.number < *newest).then(|| format!("{word} follows {newest} in {place}"));
        *newest = word.number.max(*newest);
        report.judge(Check::MessageOrder, late);
    }
}
