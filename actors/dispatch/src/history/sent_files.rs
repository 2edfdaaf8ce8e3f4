//! The files that agents have sent to their user.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use harness::EventKind;
use lifecycle::Key;
use serde::Serialize;
use utoipa::ToSchema;

use super::events::Event;
use super::{History, Window};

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

impl History {
    /// Every sending in a window, oldest first.
    pub fn sent_files(&self, window: Window) -> Vec<SentFile> {
        let events: Vec<Event> = self
            .event_ledger()
            .rows(window, &["file_sent", SENDING_TOOL]);
        let mut owners = None;
        let mut sent = Vec::new();
        for event in &events {
            let uid = event.uid.clone().or_else(|| {
                let owners: &HashMap<_, _> = owners.get_or_insert_with(|| {
                    let rows = self.sessions(Window::default(), None).into_iter();
                    rows.map(|row| (row.session, row.uid)).collect()
                });
                owners
                    .get(&event.session_id)
                    .cloned()
                    .flatten()
                    .or_else(|| uid_in(event.tmux_session.as_ref()?))
            });
            sent.extend(paths_in(event).into_iter().map(|path| {
                SentFile {
                    basename: Path::new(path)
                        .file_name()
                        .unwrap_or_default()
                        .to_string_lossy()
                        .into_owned(),
                    full_path: Path::new(&event.cwd)
                        .join(path)
                        .to_string_lossy()
                        .into_owned(),
                    timestamp: event.timestamp,
                    session_id: event.session_id.clone(),
                    uid: uid.clone(),
                }
            }));
        }
        sent.sort_by_key(|file| file.timestamp);
        sent
    }

    /// A fiber's latest files, newest first, each once.
    pub fn files_sent_for(&self, key: &Key) -> Vec<SentFile> {
        let mut seen = HashSet::new();
        let all = self.sent_files(Window::default()).into_iter().rev();
        all.filter(|file| {
            file.uid.as_deref() == Some(key.as_str()) && seen.insert(file.full_path.clone())
        })
        .take(MOST_FOR_A_FIBER)
        .collect()
    }
}

fn paths_in(event: &Event) -> Vec<&str> {
    match event.kind {
        EventKind::FileSent => event.files.iter().map(String::as_str).collect(),
        EventKind::PreToolUse if event.tool.as_deref() == Some(SENDING_TOOL) => {
            let files = event.tool_input["files"].as_array().into_iter().flatten();
            files.filter_map(|file| file.as_str()).collect()
        }
        _ => Vec::new(),
    }
}

fn uid_in(tmux_session: &str) -> Option<String> {
    let (_, uid) = tmux_session
        .strip_suffix(lifecycle::SESSION_SUFFIX)?
        .rsplit_once('-')?;
    Key::of_uid(uid).ulid().map(str::to_owned)
}
