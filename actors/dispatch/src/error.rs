use std::io;
use std::path::{Path, PathBuf};

use lifecycle::{Refusal, RefusalCode, Run, VerbError};
use stores::LocateError;

use crate::{AppError, TmuxError};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Locate(#[from] LocateError),
    #[error(transparent)]
    Fiber(#[from] fiber::Error),
    #[error(transparent)]
    Verb(#[from] VerbError),
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("{} already has a worker, in {}", .0.fiber_id, .0.whereabouts())]
    AlreadyRunning(Box<Run>),
    /// The worker can be neither seen nor ended from here, for this reason.
    #[error("its worker may still be running: {0}")]
    OutOfReach(String),
    #[error("project_dir: {0}")]
    ProjectDir(String),
    #[error(transparent)]
    Tmux(#[from] TmuxError),
    #[error(transparent)]
    App(#[from] AppError),
    #[error(
        "thread {thread} may have taken its prompt, as {cause}; it keeps the task until the server can say"
    )]
    Unconfirmed { thread: String, cause: String },
    /// What was asked needs a worker in a thread.
    #[error("{0}")]
    NoThread(String),
    /// The thread cannot take this reply or answer.
    #[error("{0}")]
    Unanswerable(String),
    #[error("the daemon has no store to put it in; run `shuttle up` in a project")]
    NoStore,
    /// Something could not be opened on the user's screen.
    #[error("{0}")]
    Desktop(String),
    /// git, or the state of a repository, stands in the way.
    #[error("{0}")]
    Worktree(String),
    /// A comment or a request for changes cannot be taken.
    #[error("{0}")]
    Review(String),
    #[error(transparent)]
    Settings(#[from] config::FileError),
    #[error("the fiber kept changing while this was under way; try again")]
    Stale,
    #[error("{} is damaged ({cause}); if the task has no worker, delete that file", path.display())]
    DamagedRecord {
        path: PathBuf,
        cause: serde_json::Error,
    },
    #[error("{0}")]
    Newer(io::Error),
    #[error("cannot {action} {}: {cause}", path.display())]
    Io {
        action: &'static str,
        path: PathBuf,
        cause: io::Error,
    },
    #[error("cannot end the worker: {0}")]
    Unending(io::Error),
    #[error("the daemon is busy ({0}); try again")]
    Unavailable(String),
}

impl Error {
    pub(crate) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io {
            action,
            path: path.to_owned(),
            cause,
        }
    }

    /// Whether it will pass when descriptors or memory are free again.
    pub(crate) fn is_shortage(&self) -> bool {
        matches!(self, Self::Io { cause, .. } if fiber::fs::is_shortage(cause))
    }

    /// The error as the reason that a launch did not happen.
    pub fn to_refusal(&self) -> Refusal {
        let code = match self {
            Self::Refused(refusal) => refusal.code,
            Self::AlreadyRunning(_) | Self::OutOfReach(_) | Self::NoThread(_) => {
                RefusalCode::AlreadyRunning
            }
            Self::Verb(VerbError::NeedsProjectDir(_)) | Self::ProjectDir(_) => {
                RefusalCode::NeedsProjectDir
            }
            Self::Verb(_) | Self::NoStore => RefusalCode::ArmRefused,
            Self::Worktree(_) | Self::Settings(_) => RefusalCode::Worktree,
            Self::Tmux(_) => RefusalCode::TmuxUnavailable,
            Self::App(_) => RefusalCode::AppServerUnavailable,
            Self::Unconfirmed { .. } => RefusalCode::AppLaunchFailed,
            _ => RefusalCode::WriteFailed,
        };
        Refusal::new(code, self)
    }
}
