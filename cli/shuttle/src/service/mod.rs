//! Jobs for the user's service manager, which keeps them running and starts them at login.

mod launchd;
mod systemd;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use config::Env;
use dispatch::program;

pub(crate) const DAEMON_LABEL: &str = "io.shuttle.daemon";
const TIMEOUT: Duration = Duration::from_secs(30);

/// A program to keep running. What it starts outlives its restarts.
pub(crate) struct Job {
    pub(crate) label: String,
    pub(crate) program: PathBuf,
    pub(crate) args: Vec<&'static str>,
    pub(crate) env: Vec<(&'static str, String)>,
    pub(crate) log: PathBuf,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Manager {
    #[value(name = "Darwin")]
    Launchd,
    #[value(name = "Linux")]
    Systemd,
}

impl Manager {
    pub(crate) fn of_this_system(env: &Env) -> Result<Self> {
        let is_darwin = run(env, "uname", &["-s"])?.trim() == "Darwin";
        Ok(if is_darwin {
            Self::Launchd
        } else {
            Self::Systemd
        })
    }

    /// Where the job with this label is described.
    pub(crate) fn file(self, env: &Env, label: &str) -> Result<PathBuf> {
        if !config::is_valid_host_id(label) {
            bail!("the label {label:?} should be at most 64 letters, digits, dots and dashes");
        }
        Ok(match self {
            Self::Launchd => env
                .home()
                .join(format!("Library/LaunchAgents/{label}.plist")),
            Self::Systemd => {
                let config = env
                    .path("XDG_CONFIG_HOME")
                    .unwrap_or_else(|| env.home().join(".config"));
                config.join("systemd/user").join(systemd::unit_name(label))
            }
        })
    }

    pub(crate) fn describe(self, job: &Job) -> Result<String> {
        let paths = [&job.program, &job.log].map(|path| path.to_string_lossy().into_owned());
        if let Some(text) = job
            .env
            .iter()
            .map(|(_, value)| value)
            .chain(&paths)
            .find(|text| text.contains(char::is_control))
        {
            bail!(
                "{text:?} has a control character, which a service's file cannot hold; mend that setting"
            );
        }
        match self {
            Self::Launchd => Ok(launchd::plist(job)),
            Self::Systemd => systemd::unit(job),
        }
    }

    /// Writes the job's file, and starts or restarts the job.
    pub(crate) fn install(self, env: &Env, job: &Job) -> Result<PathBuf> {
        let (file, text) = (self.file(env, &job.label)?, self.describe(job)?);
        if self == Self::Systemd {
            systemd::require_session(env)?;
        }
        std::fs::create_dir_all(file.parent().unwrap_or(Path::new("/")))
            .and_then(|()| fiber::fs::replace(&file, text.as_bytes(), 0o644))
            .with_context(|| format!("cannot write {}", file.display()))?;
        match self {
            Self::Launchd => launchd::start(env, &job.label, &file),
            Self::Systemd => systemd::start(env, &job.label),
        }?;
        Ok(file)
    }

    /// Stops the job and removes its file, which it returns if there was one.
    pub(crate) fn uninstall(self, env: &Env, label: &str) -> Result<Option<PathBuf>> {
        let file = self.file(env, label)?;
        if !file.exists() {
            return Ok(None);
        }
        match self {
            Self::Launchd => launchd::stop(env, label),
            Self::Systemd => systemd::stop(env, label),
        }
        std::fs::remove_file(&file).with_context(|| format!("cannot remove {}", file.display()))?;
        if self == Self::Systemd {
            systemd::reload(env).ok();
        }
        Ok(Some(file))
    }

    /// What else must be done for the job to run while the user is logged out.
    pub(crate) fn advice(self, env: &Env) -> Option<&'static str> {
        (self == Self::Systemd && !systemd::lingers(env))
            .then_some("systemd ends your services, workers included, when you log out; `loginctl enable-linger` prevents that.")
    }
}

/// A program's output, or its own words for its failure.
pub(crate) fn run(env: &Env, name: &str, args: &[&str]) -> Result<String> {
    let line = format!("`{name} {}`", args.join(" "));
    let output = program::command(env, name)
        .and_then(|mut command| program::output_within(command.args(args), TIMEOUT))
        .with_context(|| format!("cannot run {line}"))?;
    if !output.status.success() {
        bail!(
            "{line} failed: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        );
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
