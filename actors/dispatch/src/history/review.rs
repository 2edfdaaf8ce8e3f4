//! What a person looks over after a run: what was said, and what was committed.

use std::collections::HashSet;
use std::io;

use harness::Dialogue;
use lifecycle::{SESSION_SUFFIX, Task};

use super::{CommitRow, History, Window};

impl History {
    /// The end of a session's conversation, if its transcript is on this host.
    pub fn dialogue(&self, session: &str) -> io::Result<Option<Dialogue>> {
        let found = self.find_transcript(session)?;
        found
            .map(|(harness, path)| harness.dialogue(&path))
            .transpose()
    }

    /// The commits that were made in a task's sessions or terminals, oldest first.
    pub fn commits_of(&self, task: &Task) -> Vec<CommitRow> {
        let sessions = self.sessions(Window::default(), Some(&task.key));
        let sessions: HashSet<_> = sessions.into_iter().map(|row| row.session).collect();
        let by_leaf = format!("{}{SESSION_SUFFIX}", task.leaf());
        let names = (sessions.iter().map(String::as_str)).chain([task.key.as_str(), &by_leaf]);
        let mut rows: Vec<CommitRow> = self.commit_ledger().rows_named(&Vec::from_iter(names));
        rows.retain(|row| !row.sha.is_empty());
        rows.sort_by_key(|row| row.at);
        rows.retain(|row| {
            row.session.as_ref().is_some_and(|id| sessions.contains(id))
                || row
                    .tmux
                    .as_ref()
                    .is_some_and(|name| task.matches_session(name))
        });
        rows
    }
}
