//! Jobs for the user's service manager, which keeps them running and starts them at login.

mod launchd;
mod systemd;

use std::io;
use std::path::{Path, PathBuf};

use config::Env;
use config::program::{self, RunError};

pub const DAEMON_LABEL: &str = "io.shuttle.daemon";
const LABEL_LIMIT: usize = 200;

#[derive(Debug, thiserror::Error)]
pub enum ServiceError {
    #[error("the label {0:?} should be at most {LABEL_LIMIT} letters, digits, dots and dashes")]
    BadLabel(String),
    #[error("{0:?} has a control character, which a service's file cannot hold; mend that setting")]
    ControlCharacter(String),
    #[error("systemd refuses the path {0}; install it in a directory with a plainer name")]
    OddProgram(PathBuf),
    #[error("cannot write {0}: {1}")]
    Write(PathBuf, io::Error),
    #[error("cannot remove {0}: {1}")]
    Remove(PathBuf, io::Error),
    #[error(transparent)]
    Run(#[from] RunError),
}

/// A program to keep running.
pub struct Job {
    pub label: String,
    pub description: String,
    pub program: PathBuf,
    pub args: Vec<String>,
    pub env: Vec<(&'static str, String)>,
    pub log: PathBuf,
    /// Whether what it starts outlives it.
    pub leaves_children: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manager {
    Launchd,
    Systemd,
}

impl Manager {
    pub fn of_this_system(env: &Env) -> Result<Self, ServiceError> {
        Ok(match program::run(env, "uname", &["-s"])?.trim() {
            "Darwin" => Self::Launchd,
            _ => Self::Systemd,
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Launchd => "launchd",
            Self::Systemd => "systemd",
        }
    }

    /// Whether it runs for this user, which on a cluster's login node systemd seldom does.
    pub fn is_running(self, env: &Env) -> bool {
        self == Self::Launchd || systemd::has_session(env)
    }

    /// Where it looks for the user's jobs.
    pub fn dir(self, env: &Env) -> PathBuf {
        match self {
            Self::Launchd => env.home().join("Library/LaunchAgents"),
            Self::Systemd => systemd::dir(env),
        }
    }

    /// Where the job with this label is described.
    pub fn file(self, env: &Env, label: &str) -> Result<PathBuf, ServiceError> {
        Ok(self.dir(env).join(self.file_name(label)?))
    }

    pub fn file_name(self, label: &str) -> Result<String, ServiceError> {
        let is_safe = |letter: char| letter.is_ascii_alphanumeric() || "._-".contains(letter);
        if !label.starts_with(char::is_alphanumeric)
            || !label.chars().all(is_safe)
            || label.len() > LABEL_LIMIT
        {
            return Err(ServiceError::BadLabel(label.to_owned()));
        }
        Ok(match self {
            Self::Launchd => format!("{label}.plist"),
            Self::Systemd => systemd::unit_name(label),
        })
    }

    pub fn describe(self, job: &Job) -> Result<String, ServiceError> {
        let paths = [&job.program, &job.log].map(|path| path.to_string_lossy().into_owned());
        let values = job.env.iter().map(|(_, value)| value);
        let mut texts = values
            .chain(&paths)
            .chain(&job.args)
            .chain([&job.description]);
        if let Some(text) = texts.find(|text| text.contains(char::is_control)) {
            return Err(ServiceError::ControlCharacter(text.clone()));
        }
        match self {
            Self::Launchd => Ok(launchd::plist(job)),
            Self::Systemd => systemd::unit(job),
        }
    }

    /// The line with which a job's file sets a variable.
    pub fn variable(self, name: &str, value: &str) -> String {
        match self {
            Self::Launchd => launchd::variable(name, value),
            Self::Systemd => systemd::variable(name, value),
        }
    }

    pub fn write(self, job: &Job, file: &Path) -> Result<(), ServiceError> {
        let text = self.describe(job)?;
        std::fs::create_dir_all(file.parent().unwrap_or(Path::new("/")))
            .and_then(|()| fiber::fs::replace(file, text.as_bytes(), 0o644))
            .map_err(|error| ServiceError::Write(file.to_owned(), error))
    }

    /// Starts the job that `file` describes, in place of any earlier form of it.
    pub fn start(self, env: &Env, file: &Path) -> Result<(), ServiceError> {
        Ok(match self {
            Self::Launchd => launchd::start(env, &label_of(file), file),
            Self::Systemd => systemd::start(env, &label_of(file), file),
        }?)
    }

    /// Ends an installed job and starts it again.
    pub fn restart(self, env: &Env, label: &str) -> Result<(), ServiceError> {
        self.file_name(label)?;
        Ok(match self {
            Self::Launchd => launchd::restart(env, label),
            Self::Systemd => systemd::restart(env, label),
        }?)
    }

    /// Stops the job that `file` describes, and removes the file.
    pub fn uninstall(self, env: &Env, file: &Path) -> Result<(), ServiceError> {
        match self {
            Self::Launchd => launchd::stop(env, &label_of(file)),
            Self::Systemd => systemd::stop(env, &label_of(file)),
        }
        std::fs::remove_file(file).map_err(|error| ServiceError::Remove(file.to_owned(), error))?;
        if self == Self::Systemd {
            systemd::reload(env).ok();
        }
        Ok(())
    }

    /// What else must be done for the job to run while the user is logged out.
    pub fn advice(self, env: &Env) -> Option<&'static str> {
        (self == Self::Systemd && !systemd::lingers(env))
            .then_some("systemd ends your services, workers included, when you log out; `loginctl enable-linger` prevents that.")
    }
}

fn label_of(file: &Path) -> String {
    let stem = file.file_stem().unwrap_or_default();
    stem.to_string_lossy().into_owned()
}
