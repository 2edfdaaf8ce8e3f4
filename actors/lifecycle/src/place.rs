//! Where a run is: in a tmux pane, or in a thread of the Codex App Server.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Run, Surface};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    Pane(Pane),
    Thread(Thread),
}

/// Where in tmux a run is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pane {
    pub socket: PathBuf,
    pub session: String,
    /// Absent between the intent to launch and the proof of it.
    pub process: Option<Process>,
}

/// The first process of a worker's pane.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Process {
    pub pid: i32,
    /// The system's own word for when it started, which tells it from a later holder of the pid.
    pub started: String,
    pub pane_id: String,
}

/// Which App Server a run's thread is in. The thread's id is the run's `session_uuid`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Thread {
    pub socket: PathBuf,
    /// False between the intent to launch and the proof that the thread took its prompt.
    pub is_prompted: bool,
}

impl Run {
    /// Whether the run is known to have started.
    pub fn is_confirmed(&self) -> bool {
        match &self.place {
            Place::Pane(pane) => pane.process.is_some(),
            Place::Thread(thread) => thread.is_prompted,
        }
    }

    pub fn surface(&self) -> Surface {
        match self.place {
            Place::Pane(_) => Surface::Cli,
            Place::Thread(_) => Surface::App,
        }
    }

    pub fn pane(&self) -> Option<&Pane> {
        match &self.place {
            Place::Pane(pane) => Some(pane),
            Place::Thread(_) => None,
        }
    }

    pub fn thread(&self) -> Option<&Thread> {
        match &self.place {
            Place::Pane(_) => None,
            Place::Thread(thread) => Some(thread),
        }
    }

    pub fn process(&self) -> Option<&Process> {
        self.pane()?.process.as_ref()
    }

    pub fn tmux_session(&self) -> Option<&str> {
        Some(&self.pane()?.session)
    }

    pub fn thread_id(&self) -> Option<&str> {
        self.thread().and(self.session_uuid.as_deref())
    }

    /// The tmux session's name or the thread's id.
    pub fn place_name(&self) -> &str {
        self.tmux_session()
            .or(self.thread_id())
            .unwrap_or(&self.token)
    }

    /// Where the run is, as part of a sentence.
    pub fn whereabouts(&self) -> String {
        let kind = match self.place {
            Place::Pane(_) => "tmux session",
            Place::Thread(_) => "Codex thread",
        };
        format!("{kind} {}", self.place_name())
    }
}
