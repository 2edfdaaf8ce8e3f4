//! The daemon's address.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::{HostError, HostErrorKind};

/// macOS allows 104 bytes for a socket's path, and Linux 108.
pub const SOCKET_PATH_LIMIT: usize = 100;

/// Where the daemon listens. The API has no login, so it is never reachable from the network.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Listen {
    /// A port on 127.0.0.1.
    Tcp(u16),
    Unix(PathBuf),
}

impl Listen {
    /// Reads `tcp://127.0.0.1:<port>` or `unix://<path>`. Errors name `setting` as the thing to mend.
    pub fn parse(address: &str, setting: &str) -> Result<Self, HostError> {
        let address = address.trim();
        if let Some(path) = address.strip_prefix("unix://") {
            return Self::socket(path, setting);
        }
        let parts = address
            .strip_prefix("tcp://")
            .and_then(|rest| rest.split_once(':'));
        match parts {
            Some((host, port)) if !port.contains(':') => match host {
                "127.0.0.1" => Self::port(port, setting),
                _ => Err(HostErrorKind::NonLoopback.because(format!(
                    "{setting} names the host {host:?}; use 127.0.0.1, as the API has no login"
                ))),
            },
            _ => Err(HostErrorKind::BadListen.because(format!(
                "{setting} is {address:?}; write tcp://127.0.0.1:<port> or unix://<absolute path>"
            ))),
        }
    }

    pub(crate) fn port(port: &str, setting: &str) -> Result<Self, HostError> {
        match port.parse() {
            Ok(number @ 1..) if !port.starts_with('+') => Ok(Self::Tcp(number)),
            _ => Err(HostErrorKind::BadPort.because(format!(
                "{setting} gives the port {port:?}; use a number from 1 to 65535"
            ))),
        }
    }

    pub(crate) fn socket(path: &str, setting: &str) -> Result<Self, HostError> {
        let refuse = |kind: HostErrorKind, remedy: &str| {
            Err(kind.because(format!("{setting} puts the socket at {path:?}; {remedy}")))
        };
        if !path.starts_with('/') {
            return refuse(HostErrorKind::RelativeSocketPath, "use an absolute path");
        }
        if path.ends_with('/') || path.split('/').any(|segment| segment == "..") {
            return refuse(
                HostErrorKind::BadSocketPath,
                "use a path with no \"..\" and no trailing \"/\"",
            );
        }
        let clean: PathBuf = Path::new(path).components().collect();
        if clean.as_os_str().len() >= SOCKET_PATH_LIMIT {
            return refuse(
                HostErrorKind::SocketPathTooLong,
                &format!("use a path shorter than {SOCKET_PATH_LIMIT} bytes"),
            );
        }
        Ok(Self::Unix(clean))
    }
}

impl fmt::Display for Listen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(port) => write!(f, "tcp://127.0.0.1:{port}"),
            Self::Unix(path) => write!(f, "unix://{}", path.display()),
        }
    }
}

impl serde::Serialize for Listen {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
