//! `commits.jsonl`: which session made which commit.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use config::program;
use harness::Payload;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::ledger::Named;
use super::{History, Window, key_in};

const RECENT_LINES: usize = 200;
/// A commit is indexed under this much of its id, which is the least that git prints.
const SHORT_ID: usize = 7;
const GIT_TIMEOUT: Duration = Duration::from_secs(5);
/// An older `HEAD` is someone else's: the command failed, or had nothing to commit.
const FRESH_SECONDS: i64 = 600;

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct CommitRow {
    pub at: i64,
    pub kind: String,
    pub sha: String,
    pub subject: String,
    pub repo: String,
    pub files: u64,
    pub insertions: u64,
    pub deletions: u64,
    pub session: Option<String>,
    pub tmux: Option<String>,
    pub cwd: Option<String>,
}

impl Named for CommitRow {
    fn names(&self) -> Vec<String> {
        let tmux = self.tmux.as_deref();
        let names = [
            self.sha.get(..SHORT_ID),
            self.session.as_deref(),
            tmux,
            tmux.and_then(key_in),
        ];
        names.into_iter().flatten().map(str::to_owned).collect()
    }
}

impl History {
    pub fn commits(&self, window: Window) -> Vec<CommitRow> {
        let mut rows: Vec<CommitRow> = self.commit_ledger().rows(window, &[]);
        rows.retain(|row| !row.sha.is_empty());
        rows.sort_by_key(|row| row.at);
        rows
    }

    /// The commits whose id begins with `prefix`, oldest first.
    pub fn commits_by_prefix(&self, prefix: &str) -> Vec<CommitRow> {
        let prefix = prefix.to_ascii_lowercase();
        let mut rows: Vec<CommitRow> = match prefix.get(..SHORT_ID) {
            Some(short) => self.commit_ledger().rows_named(&[short]),
            None => self.commit_ledger().rows(Window::default(), &[&prefix]),
        };
        rows.retain(|row| row.sha.starts_with(&prefix));
        rows
    }

    /// Records the commit that a finished shell call made, if it made one.
    pub fn hear_commit(&self, payload: &Payload) -> io::Result<()> {
        let cwd = payload.cwd.as_deref().unwrap_or(Path::new("."));
        let dirs = self.dirs_committed_in(payload.command().unwrap_or_default(), cwd);
        if dirs.is_empty() || !self.may_record_in(&self.paths.commits, "SHUTTLE_COMMITS_FILE") {
            return Ok(());
        }
        for head in dirs.iter().filter_map(|dir| self.fresh_head(dir)) {
            let row = CommitRow {
                session: payload.session_id.clone(),
                tmux: self.own_tmux_session(),
                cwd: payload
                    .cwd
                    .as_ref()
                    .map(|cwd| cwd.to_string_lossy().into_owned()),
                ..head
            };
            self.commit_ledger()
                .append_unless(&row, RECENT_LINES, |other: CommitRow| other.sha == row.sha)?;
        }
        Ok(())
    }

    /// Follows `cd` and `git -C` as far as can be done without running anything.
    fn dirs_committed_in(&self, command: &str, cwd: &Path) -> Vec<PathBuf> {
        let (mut cwd, mut dirs) = (cwd.to_owned(), Vec::new());
        for part in command.split(['\n', ';', '&', '|', '(']) {
            // The words before a quote that never closes are enough.
            let mut words =
                shlex::Shlex::new(part).skip_while(|word| word != "git" && word != "cd");
            let (verb, mut dir) = (words.next(), cwd.clone());
            let enter = |dir: &mut PathBuf, word: Option<String>| {
                dir.push(self.env.expand_home(&word.unwrap_or_default()))
            };
            if verb.as_deref() == Some("cd") {
                enter(&mut cwd, words.next());
                continue;
            }
            while let Some(word) = words.next() {
                match word.as_str() {
                    "-C" => enter(&mut dir, words.next()),
                    "-c" => drop(words.next()),
                    option if option.starts_with('-') => {}
                    subcommand => {
                        dirs.extend((subcommand == "commit").then_some(dir));
                        break;
                    }
                }
            }
        }
        dirs.dedup();
        dirs
    }

    fn fresh_head(&self, dir: &Path) -> Option<CommitRow> {
        let git = |args: &[&str]| {
            let mut git = program::command(&self.env, "git").ok()?;
            let output =
                program::output_within(git.current_dir(dir).args(args), GIT_TIMEOUT).ok()?;
            output
                .status
                .success()
                .then(|| String::from_utf8_lossy(&output.stdout).into_owned())
        };
        let log = git(&[
            "log",
            "-1",
            "--no-show-signature",
            "--numstat",
            "--format=%H%n%ct%n%s",
        ])?;
        let mut lines = log.lines();
        let (sha, seconds, subject) = (lines.next()?, lines.next()?, lines.next()?);
        let now = Timestamp::now();
        if now.as_second().saturating_sub(seconds.parse().ok()?) > FRESH_SECONDS {
            return None;
        }
        let mut row = CommitRow {
            at: now.as_millisecond(),
            kind: "commit".to_owned(),
            sha: sha.to_owned(),
            subject: subject.to_owned(),
            repo: git(&["rev-parse", "--show-toplevel"])?
                .trim_end_matches('\n')
                .to_owned(),
            ..CommitRow::default()
        };
        for line in lines.filter(|line| !line.is_empty()) {
            // A binary file has `-` for both.
            let mut counts = line.split('\t').map(|count| count.parse().unwrap_or(0));
            row.files += 1;
            row.insertions += counts.next().unwrap_or(0);
            row.deletions += counts.next().unwrap_or(0);
        }
        Some(row)
    }
}
