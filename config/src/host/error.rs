//! Why a host's settings cannot be used.

use serde::Serialize;

use crate::FileError;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum HostErrorKind {
    Unreadable,
    Malformed,
    DuplicateKey,
    BadClass,
    BadListen,
    NonLoopback,
    BadPort,
    RelativeSocketPath,
    BadSocketPath,
    SocketPathTooLong,
}

impl HostErrorKind {
    pub(crate) fn because(self, message: String) -> HostError {
        HostError {
            kind: self,
            message,
        }
    }
}

/// Host settings that cannot be used. There is no falling back, as a default could let others in.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct HostError {
    pub kind: HostErrorKind,
    pub message: String,
}

impl From<FileError> for HostError {
    fn from(error: FileError) -> Self {
        let kind = match error {
            FileError::Invalid { .. } => HostErrorKind::Malformed,
            _ => HostErrorKind::Unreadable,
        };
        kind.because(error.to_string())
    }
}
