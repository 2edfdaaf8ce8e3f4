//! The user's environment and other programs, for the verbs that install things.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use fiber::{Error, Result};

/// Names the file that an I/O error is about.
pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::Io {
        path: path.to_owned(),
        cause,
    }
}

/// A variable's value, unless it is empty.
pub(crate) fn env_path(name: &str) -> Option<PathBuf> {
    std::env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

pub(crate) fn home() -> Result<PathBuf> {
    let home = std::env::home_dir().filter(|home| home.is_absolute());
    home.ok_or_else(|| Error::Refused("cannot find your home directory; set HOME".to_owned()))
}

/// Where Claude Code keeps its settings, skills and transcripts.
pub(crate) fn claude_dir() -> Result<PathBuf> {
    env_path("CLAUDE_CONFIG_DIR").map_or_else(|| Ok(home()?.join(".claude")), Ok)
}

pub(crate) fn is_on_path(program: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|dir| dir.join(program).is_file())
}

/// This program's file, with symlinks resolved.
pub(crate) fn own_path() -> Result<PathBuf> {
    std::env::current_exe()
        .and_then(|path| path.canonicalize())
        .map_err(at("felt".as_ref()))
}

/// Runs a command to its end. If it fails, the error has its own words.
pub(crate) fn stdout_of(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.stdin(Stdio::null()).output().map_err(|cause| {
        Error::Refused(match cause.kind() {
            ErrorKind::NotFound if !program.contains('/') => {
                format!("`{program}` is not on your PATH; install it, and try again")
            }
            _ => format!("cannot run {program}: {cause}"),
        })
    })?;
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    if output.status.success() {
        return Ok(text(&output.stdout));
    }
    let words = if output.stderr.is_empty() {
        &output.stdout
    } else {
        &output.stderr
    };
    let args: String = command
        .get_args()
        .map(|arg| format!(" {}", arg.display()))
        .collect();
    Err(Error::Refused(format!(
        "`{program}{args}` failed ({}): {}",
        output.status,
        text(words).trim()
    )))
}
