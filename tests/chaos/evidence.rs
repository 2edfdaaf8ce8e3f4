//! What a task's workers write down about themselves, on a disk that never fills.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::process::Process;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Event {
    Began(Run),
    /// It began while a process of another run still held the task's lock.
    Overlapped,
    /// `shuttle close` succeeded.
    Closed,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Run {
    pub(crate) worker: Process,
    /// The pid of the tmux server or App Server that it runs under.
    pub(crate) server: u32,
}

/// One task's.
#[derive(Clone)]
pub(crate) struct Evidence(PathBuf);

impl Evidence {
    pub(crate) fn of(dir: &Path, task: &str) -> Self {
        Self(dir.join(task).with_extension("runs"))
    }

    /// The messages that its workers have been given.
    pub(crate) fn history(&self) -> PathBuf {
        self.0.with_extension("history")
    }

    pub(crate) fn open(&self) -> File {
        let file = File::options().create(true).append(true).open(&self.0);
        file.expect("open the evidence")
    }

    pub(crate) fn add(&self, event: Event) {
        let line = serde_json::to_string(&event).expect("an event is JSON") + "\n";
        let written = self.open().write_all(line.as_bytes());
        written.expect("write the evidence");
    }

    pub(crate) fn events(&self) -> Vec<Event> {
        let text = std::fs::read_to_string(&self.0).unwrap_or_default();
        let events = text.lines().map(serde_json::from_str);
        events.flatten().collect()
    }
}

pub(crate) fn runs(events: &[Event]) -> Vec<Run> {
    let run = |event: &Event| match event {
        Event::Began(run) => Some(*run),
        _ => None,
    };
    events.iter().filter_map(run).collect()
}

/// How the events show that the task ran twice, if they do.
pub(crate) fn second_run(events: &[Event]) -> Option<&'static str> {
    let mut after_close = events.iter().skip_while(|event| **event != Event::Closed);
    if events.contains(&Event::Overlapped) {
        Some("had two workers at once")
    } else if after_close.any(|event| matches!(event, Event::Began(_))) {
        Some("was started again after it was closed")
    } else {
        None
    }
}
