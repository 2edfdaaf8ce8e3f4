//! Finding transcripts, and telling which one a launch began.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::Tokens;
use crate::meter::Use;

/// The prompt is near the top of a transcript, so a long one is not read to its end.
const SEARCHED_BYTES: u64 = 16 << 20;

/// What tells one fresh launch from the others in the same directory.
#[derive(Clone, Copy, Debug)]
pub struct Started<'a> {
    pub cwd: &'a Path,
    /// A moment before the agent's process began.
    pub at: Timestamp,
    /// The id on the prompt's `Fiber:` line.
    pub fiber_id: &'a str,
    /// The prompt's file, which is all that the transcript shows of a prompt passed by name.
    pub prompt_path: &'a Path,
}

impl Started<'_> {
    /// The id of the first session among `files` that this launch could have begun.
    /// `header` points to the object in a file's first line that has `id`, `cwd` and `timestamp`.
    pub(crate) fn session_among(
        &self,
        files: impl Iterator<Item = PathBuf>,
        header: &str,
    ) -> Option<String> {
        let sessions = files.filter_map(|file| self.read_session(&file, header));
        sessions.min().map(|(_, id)| id)
    }

    fn read_session(&self, file: &Path, header: &str) -> Option<(Timestamp, String)> {
        // Some file systems keep times in whole seconds.
        if modified(file)?.as_second() + 2 < self.at.as_second() {
            return None;
        }
        let reader = BufReader::new(File::open(file).ok()?.take(SEARCHED_BYTES));
        let mut lines = reader.lines().map_while(Result::ok);
        let first: Value = serde_json::from_str(&lines.next()?).ok()?;
        let header = first.pointer(header)?;
        let began: Timestamp = header["timestamp"].as_str()?.parse().ok()?;
        let id = header["id"]
            .as_str()
            .filter(|id| crate::is_session_id(id))?;
        let is_ours = began.as_millisecond() >= self.at.as_millisecond()
            && self.is_cwd(header["cwd"].as_str()?)
            && lines.any(|line| line.contains(r#""role":"user""#) && self.is_prompt(&line));
        is_ours.then(|| (began, id.to_owned()))
    }

    pub(crate) fn is_cwd(&self, dir: &str) -> bool {
        let real = |dir: &Path| dir.canonicalize().unwrap_or_else(|_| dir.to_owned());
        real(Path::new(dir)) == real(self.cwd)
    }

    /// Whether a message, still encoded as JSON, is this launch's prompt.
    pub(crate) fn is_prompt(&self, json: &str) -> bool {
        let fiber_line = format!("Fiber: {}\n", self.fiber_id);
        let path = self.prompt_path.to_string_lossy().into_owned();
        [fiber_line, path].into_iter().any(|text| {
            let encoded = Value::from(text).to_string();
            json.contains(&encoded[1..encoded.len() - 1])
        })
    }
}

/// The directory that a transcript says its session began in.
pub(crate) fn session_dir(file: &Path) -> Option<String> {
    let reader = BufReader::new(File::open(file).ok()?.take(SEARCHED_BYTES));
    reader.lines().map_while(Result::ok).find_map(|line| {
        let entry: Value = serde_json::from_str(&line).ok()?;
        let dir = entry["cwd"].as_str().or(entry["payload"]["cwd"].as_str());
        dir.map(str::to_owned)
    })
}

/// A directory's entries, last name first, so that dated ones come newest first.
pub(crate) fn entries(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let listing = std::fs::read_dir(dir).into_iter().flatten().flatten();
    let mut paths: Vec<_> = listing.map(|entry| entry.path()).collect();
    paths.sort_unstable();
    paths.into_iter().rev()
}

pub(crate) fn has_suffix(file: &Path, suffix: &str) -> bool {
    file.to_str().is_some_and(|name| name.ends_with(suffix))
}

pub(crate) fn modified(file: &Path) -> Option<Timestamp> {
    file.metadata().ok()?.modified().ok()?.try_into().ok()
}

/// The use in a line that holds a model's reply, where Claude Code and pi both put it.
pub(crate) fn use_in_reply(line: &[u8], counts: [&str; 4]) -> Option<Use> {
    #[derive(Deserialize)]
    struct Line {
        timestamp: Timestamp,
        message: Reply,
    }
    #[derive(Deserialize)]
    struct Reply {
        id: Option<String>,
        usage: Value,
    }
    let Line { timestamp, message } = serde_json::from_slice(line).ok()?;
    Some(Use {
        at: timestamp,
        id: message.id,
        tokens: Tokens::at(&message.usage, counts),
    })
}

/// Content is a string or blocks. A tool's result is a block with no `text`.
pub(crate) fn texts(content: &Value) -> impl Iterator<Item = &str> {
    let blocks = content.as_array().into_iter().flatten();
    let texts = blocks.filter_map(|block| block["text"].as_str());
    content.as_str().into_iter().chain(texts)
}
