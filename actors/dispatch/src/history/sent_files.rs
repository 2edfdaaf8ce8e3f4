//! The files that agents have sent to their user.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use harness::EventKind;
use lifecycle::Key;
use serde::Serialize;
use utoipa::ToSchema;

use super::events::Event;
use super::ledger::Named;
use super::{History, SessionRow, Window, key_in};

const SENDING_TOOL: &str = "SendUserFile";
const MOST_FOR_A_FIBER: usize = 50;

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SentFile {
    pub full_path: String,
    pub basename: String,
    pub timestamp: i64,
    pub session_id: String,
    /// The fiber that the sender was working on.
    pub uid: Option<String>,
}

/// Only the events that sent a file have names.
impl Named for Event {
    const WORDS: &[&str] = &["file_sent", SENDING_TOOL];

    fn names(&self) -> Vec<String> {
        let mut names: Vec<_> = full_paths(self).map(|path| name_of(&path)).collect();
        if !names.is_empty() {
            names.push(self.uid.as_ref().unwrap_or(&self.session_id).clone());
            names.extend(uid_in_tmux_session(self));
        }
        names
    }
}

impl History {
    /// Every sending in a window, oldest first.
    pub fn sent_files(&self, window: Window) -> Vec<SentFile> {
        self.sendings(&self.event_ledger().rows(window, Event::WORDS))
    }

    /// A fiber's latest files, newest first, each once.
    pub fn files_sent_for(&self, key: &Key) -> Vec<SentFile> {
        let sessions = self.sessions(Window::default(), Some(key));
        let names = (sessions.iter().map(|row| &*row.session)).chain([key.as_str()]);
        let events = self.event_ledger().rows_named(&Vec::from_iter(names));
        let mut seen = HashSet::new();
        let all = self.sendings(&events).into_iter().rev();
        all.filter(|file| {
            file.uid.as_deref() == Some(key.as_str()) && seen.insert(file.full_path.clone())
        })
        .take(MOST_FOR_A_FIBER)
        .collect()
    }

    /// Whether a file of the same name as `like` was sent, by a path that `is_it`.
    pub(crate) fn was_sent(&self, like: &Path, is_it: impl Fn(&Path) -> bool) -> bool {
        let is_match = |path: PathBuf| path.file_name() == like.file_name() && is_it(&path);
        (self.event_ledger().named(&[&name_of(like)]))
            .any(|event: Event| full_paths(&event).any(&is_match))
    }

    /// Oldest first.
    fn sendings(&self, events: &[Event]) -> Vec<SentFile> {
        let owners = self.owners(events);
        let mut sent = Vec::new();
        for event in events {
            let uid = (event.uid.clone())
                .or_else(|| owners.get(&event.session_id)?.clone())
                .or_else(|| uid_in_tmux_session(event));
            sent.extend(full_paths(event).map(|path| SentFile {
                basename: name_of(&path),
                full_path: path.to_string_lossy().into_owned(),
                timestamp: event.timestamp,
                session_id: event.session_id.clone(),
                uid: uid.clone(),
            }));
        }
        sent.sort_by_key(|file| file.timestamp);
        sent
    }

    /// For the events that name no fiber, the one that each of their sessions last worked on.
    fn owners(&self, events: &[Event]) -> HashMap<String, Option<String>> {
        let unowned = events.iter().filter(|event| event.uid.is_none());
        let ids: Vec<_> = unowned.map(|event| &*event.session_id).collect();
        if ids.is_empty() {
            return HashMap::new();
        }
        let mut rows: Vec<SessionRow> = self.session_ledger().rows_named(&ids);
        rows.sort_by_key(|row| row.at);
        rows.into_iter().map(|row| (row.session, row.uid)).collect()
    }
}

fn full_paths(event: &Event) -> impl Iterator<Item = PathBuf> {
    let paths = match event.kind {
        EventKind::FileSent => event.files.iter().map(String::as_str).collect(),
        EventKind::PreToolUse if event.tool.as_deref() == Some(SENDING_TOOL) => {
            let files = event.tool_input["files"].as_array().into_iter().flatten();
            files.filter_map(|file| file.as_str()).collect()
        }
        _ => Vec::new(),
    };
    (paths.into_iter()).map(|path| Path::new(&event.cwd).join(path))
}

fn name_of(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().into_owned()
}

fn uid_in_tmux_session(event: &Event) -> Option<String> {
    let key = Key::of_uid(key_in(event.tmux_session.as_ref()?)?);
    key.ulid().map(str::to_owned)
}
