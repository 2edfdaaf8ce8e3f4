//! Why a launch did not happen, for people and for programs.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub code: RefusalCode,
    pub message: String,
}

impl Refusal {
    pub fn new(code: RefusalCode, message: impl fmt::Display) -> Self {
        Self {
            code,
            message: message.to_string(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefusalCode {
    AlreadyRunning,
    NoShuttleBlock,
    HomedElsewhere,
    ProjectDirMissing,
    Closed,
    Disabled,
    NotDueOrBlocked,
    /// Arming was refused for want of a `project_dir`.
    NeedsProjectDir,
    ArmRefused,
    MissingSessionId,
    WrapperUnresolved,
    TmuxUnavailable,
    /// The conversation to resume is open for its user.
    SessionOpenInResume,
    SessionNotFound,
    WrongSurface,
    RenameFailed,
    AppServerUnavailable,
    AppLaunchFailed,
    Worktree,
    /// The fiber or the data directory could not be written.
    WriteFailed,
}

impl RefusalCode {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::AlreadyRunning => "already_running",
            Self::NoShuttleBlock => "no_shuttle_block",
            Self::HomedElsewhere => "homed_elsewhere",
            Self::ProjectDirMissing => "project_dir_missing",
            Self::Closed => "closed",
            Self::Disabled => "disabled",
            Self::NotDueOrBlocked => "not_due_or_blocked",
            Self::NeedsProjectDir | Self::ArmRefused => "arm_refused",
            Self::MissingSessionId => "missing_session_id",
            Self::WrapperUnresolved => "wrapper_unresolved",
            Self::TmuxUnavailable => "tmux_server_unavailable",
            Self::SessionOpenInResume => "session_open_in_resume",
            Self::SessionNotFound => "session_not_found",
            Self::WrongSurface => "wrong_surface",
            Self::RenameFailed => "rename_failed",
            Self::AppServerUnavailable => "app_server_unavailable",
            Self::AppLaunchFailed => "app_launch_failed",
            Self::Worktree => "worktree_refused",
            Self::WriteFailed => "write_failed",
        }
    }
}
