//! What shuttle knows about each coding agent: how to start and resume it, what it is doing,
//! where it keeps its conversations, and how a message gets into one.
//! Most of what is particular to one harness is in the files named for it.
//!
//! The crate is synchronous, starts no process, and knows nothing of tmux or of a fiber's states.
//! It never answers a trust or permission dialog: those are the user's to accept.

mod claude;
mod codex;
mod codex_thread;
mod command;
mod conversation;
mod hook;
pub mod inbox;
mod lines;
mod meter;
mod opencode;
mod pi;
mod program;
mod state;
mod tokens;
mod transcript;

use std::path::{Path, PathBuf};

use config::{Paths, ResolvedAgent};
use jiff::Timestamp;

pub use codex_thread::ThreadSettings;
pub use command::{Launch, PromptFile, Session};
pub use config::program::quote;
pub use conversation::{Dialogue, Remark};
pub use hook::{EventKind, Heard, Payload};
pub use lines::lines_backwards;
pub use meter::{Meter, Sessions};
pub use state::{Reading, Subject};
pub use tokens::Tokens;
pub use transcript::Started;

/// A family of agents that share a command line and a transcript format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Harness {
    Claude,
    Codex,
    Pi,
    OpenCode,
    /// Any other program. It gets the prompt as its last argument, and has no sessions.
    Program,
}

impl Harness {
    /// The harnesses that keep sessions.
    pub const KNOWN: [Self; 4] = [Self::Claude, Self::Codex, Self::Pi, Self::OpenCode];

    pub fn of(agent: &ResolvedAgent) -> Self {
        Self::from_name(&agent.cli)
    }

    /// Reads an agent's `cli` or a ledger's `harness`.
    pub fn from_name(name: &str) -> Self {
        match name {
            "claude" | "claude-code" => Self::Claude,
            "codex" => Self::Codex,
            "pi" => Self::Pi,
            "opencode" => Self::OpenCode,
            _ => Self::Program,
        }
    }

    /// The name written in ledgers.
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude-code",
            Self::Codex => "codex",
            Self::Pi => "pi",
            Self::OpenCode => "opencode",
            Self::Program => "program",
        }
    }

    /// The name in an agent's `cli` and in an address.
    pub fn cli(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            other => other.name(),
        }
    }

    /// A new session id for [`Session::Fresh`], if this harness lets its caller choose one.
    pub fn mint_session_id(self) -> Option<String> {
        (self == Self::Claude).then(|| uuid::Uuid::new_v4().to_string())
    }

    /// Whether [`Session::Resume`] continues a conversation. If not, it starts a new one.
    pub fn can_resume(self) -> bool {
        self != Self::Program
    }

    /// Whether the harness picks its own session id, which [`Harness::learn_session_id`] finds.
    pub fn learns_session_id(self) -> bool {
        matches!(self, Self::Codex | Self::Pi | Self::OpenCode)
    }

    /// Looks once for the session that a fresh launch began. It appears with the first prompt, or
    /// for pi the first reply, so call this again until it answers.
    pub fn learn_session_id(self, paths: &Paths, started: &Started<'_>) -> Option<String> {
        match self {
            Self::Codex => codex::learn_session_id(paths, started),
            Self::Pi => pi::learn_session_id(paths, started),
            Self::OpenCode => opencode::learn_session_id(paths, started),
            Self::Claude | Self::Program => None,
        }
    }

    /// The file that holds a session's conversation, if it is on this host.
    pub fn transcript(self, paths: &Paths, session_id: &str) -> Option<PathBuf> {
        if !is_session_id(session_id) {
            return None;
        }
        match self {
            Self::Claude => claude::transcript(paths, session_id),
            Self::Codex => codex::transcript(paths, session_id),
            Self::Pi => pi::transcript(paths, session_id),
            Self::OpenCode | Self::Program => None,
        }
    }

    /// Where a session's conversation is kept. `told` is the transcript that the harness has named.
    pub fn history(
        self,
        paths: &Paths,
        session_id: &str,
        told: Option<&Path>,
    ) -> Option<inbox::History> {
        if self == Self::OpenCode {
            return Some(inbox::History::OpenCode {
                database: opencode::database(paths),
                session: session_id.to_owned(),
            });
        }
        let file = told.map(Path::to_owned);
        let file = file.or_else(|| self.transcript(paths, session_id))?;
        Some(inbox::History::Transcript(self, file))
    }

    /// When a session's history last grew, or `None` if this host has no such session to resume.
    pub fn last_written(self, paths: &Paths, session_id: &str) -> Option<Timestamp> {
        match self {
            Self::OpenCode => opencode::last_written(paths, session_id),
            _ => transcript::modified(&self.transcript(paths, session_id)?),
        }
    }

    /// The files to write in [`Launch::hooks`], by their paths there.
    ///
    /// Codex has none: it would ask the user to review them before it started.
    pub fn hook_files(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Claude => claude::HOOK_FILES,
            Self::Pi => pi::HOOK_FILES,
            Self::OpenCode => opencode::HOOK_FILES,
            Self::Codex | Self::Program => &[],
        }
    }

    /// The end of the last usage limit that a Codex session met.
    pub fn last_reset(self, paths: &Paths, session_id: &str) -> Option<lifecycle::Reset> {
        let file = self
            .transcript(paths, session_id)
            .filter(|_| self == Self::Codex)?;
        Some(codex::last_reset(&file))
    }

    /// A session's conversation as JSON lines, for a harness that keeps it in no file of its own.
    pub fn export_transcript(paths: &Paths, session_id: &str) -> Option<(Self, String)> {
        is_session_id(session_id).then_some(())?;
        Some((Self::OpenCode, opencode::export(paths, session_id)?))
    }

    /// Where the vendor's site shows the session whose transcript this is.
    pub fn web_link(self, transcript: &Path) -> Option<String> {
        (self == Self::Claude).then(|| claude::web_link(transcript))?
    }

    /// Finds which harness has a session, and the directory to resume it in.
    pub fn find_session_dir(paths: &Paths, session_id: &str) -> Option<(Self, PathBuf)> {
        let (harness, dir) = match Self::find_transcript(paths, session_id) {
            Some((harness, file)) => (harness, transcript::session_dir(&file)?),
            None => (Self::OpenCode, opencode::session_dir(paths, session_id)?),
        };
        Some((harness, dir.into()))
    }

    /// Finds a session's transcript without knowing which harness wrote it.
    pub fn find_transcript(paths: &Paths, session_id: &str) -> Option<(Self, PathBuf)> {
        let find = |harness: Self| Some((harness, harness.transcript(paths, session_id)?));
        Self::KNOWN.into_iter().find_map(find)
    }
}

/// The bash command that runs a launch's agent, and ends with its exit status.
///
/// It may be a `{ ...; }` group, and the wrapper may be a shell function, so it cannot follow
/// `exec`. The prompt file must stay until the agent has ended, as the agent may be told to read it.
pub fn command_line(launch: &Launch<'_>) -> String {
    match Harness::of(launch.agent) {
        Harness::Claude => claude::command_line(launch),
        Harness::Codex => codex::command_line(launch),
        Harness::Pi => pi::command_line(launch),
        Harness::OpenCode => opencode::command_line(launch),
        Harness::Program => program::command_line(launch),
    }
}

/// Whether `id` could be a session's: it can be neither an option nor a path.
pub fn is_session_id(id: &str) -> bool {
    id.starts_with(|c: char| c.is_ascii_alphanumeric())
        && id
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
}
