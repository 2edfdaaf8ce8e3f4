//! ssh tunnels to hosts off the tailnet, as jobs of the user's service manager.

mod job;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use config::{
    Authority, Env, FileError, HostConfig, Remote, Remotes, SOCKET_PATH_LIMIT, TunnelManager,
};
use serde::Serialize;
use stores::Settings;

use crate::SocketError;
use crate::service::{Job, Manager, ServiceError};

#[derive(Debug, thiserror::Error)]
pub enum TunnelError {
    #[error("{0:?} is not a remote whose tunnel this host keeps; see `shuttle remotes list`")]
    NoTunnel(String),
    #[error("{0} is not on PATH; install it with your package manager")]
    Missing(&'static str),
    #[error(
        "you have no systemd user session here, so nothing would start the tunnels; pass --write-only to write their units all the same"
    )]
    NoSession,
    #[error(
        "{0} is too long for a tunnel's socket, or has a colon; add its remote again with another --local-socket"
    )]
    UnfitSocket(PathBuf),
    #[error("{0} is another job's file; give {1} another \"label\" under \"tunnel\"")]
    Taken(PathBuf, String),
    #[error(transparent)]
    Remotes(#[from] FileError),
    #[error(transparent)]
    Host(#[from] config::HostError),
    #[error(transparent)]
    Service(#[from] ServiceError),
    #[error(transparent)]
    Socket(#[from] SocketError),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Start,
    /// Write and remove files, and ask nothing of the service manager.
    WriteOnly,
    DryRun,
}

/// What to install. Paths are absolute.
#[derive(Clone, Debug, Default)]
pub struct Install {
    /// Every tunnel, if empty.
    pub names: Vec<String>,
    pub mode: Mode,
    pub unit_dir: Option<PathBuf>,
    pub log_dir: Option<PathBuf>,
    pub autossh: Option<PathBuf>,
}

/// What was done, or in a dry run would be.
#[derive(Debug, Default, Serialize)]
pub struct Installed {
    pub files: Vec<String>,
    pub pruned: Vec<String>,
    pub warnings: Vec<String>,
    /// The same for people, less the warnings.
    pub output: String,
}

/// Whether this host runs a job for the remote's tunnel.
pub fn is_kept_here(remote: &Remote) -> bool {
    remote.enabled && remote.tunnel.manager != TunnelManager::None
}

/// Where a tunnel ends by default, out of other users' reach.
pub(crate) fn private_socket(env: &Env, name: &str) -> PathBuf {
    env.paths()
        .data_dir
        .join(format!("sock/tunnel-{name}.sock"))
}

/// The socket that an installed job opens in place of the port at `address`, if there is one.
/// A job that upstream wrote still opens the port.
pub(crate) fn stand_in(settings: &Settings, address: &Authority) -> Option<PathBuf> {
    let mut entries = settings.remotes.entries.iter();
    let remote = entries.find(|remote| remote.port == Some(address.port))?;
    let is_loopback = ["127.0.0.1", "localhost"].contains(&address.host.as_str());
    opened_socket(&settings.env, remote).filter(|_| is_loopback)
}

fn opened_socket(env: &Env, remote: &Remote) -> Option<PathBuf> {
    Some(private_socket(env, &remote.name)).filter(|socket| is_kept_here(remote) && socket.exists())
}

fn has_one_user(host: &HostConfig) -> bool {
    host.class_declared() && !host.class.is_shared()
}

/// The remotes that are reached through a port which other users may be able to reach too.
pub fn on_open_ports(settings: &Settings) -> impl Iterator<Item = &Remote> {
    settings.remotes.entries.iter().filter(|remote| {
        let has_port = remote.enabled && remote.port.is_some() && remote.name != settings.host_id;
        has_port && !has_one_user(&settings.host) && opened_socket(&settings.env, remote).is_none()
    })
}

/// The name of that job.
pub fn label(manager: Manager, remotes: &Remotes, remote: &Remote) -> String {
    match (manager, &remote.tunnel.label) {
        (Manager::Systemd, None) => format!("shuttle-tunnel-{}", remote.name),
        _ => remotes.launchd_label(remote),
    }
}

impl Install {
    /// Makes the jobs match `remotes.json`. Whatever can be refused is, before anything changes.
    pub fn run(&self, env: &Env) -> Result<Installed, TunnelError> {
        let (remotes, host) = (Remotes::load(env)?, HostConfig::load(env)?);
        let manager = Manager::of_this_system(env)?;
        let dir = self.unit_dir.clone().unwrap_or_else(|| manager.dir(env));
        let log_dir = self.log_dir.clone();
        let log_dir = log_dir.unwrap_or_else(|| env.home().join(".local/state/shuttle"));
        let here = config::host_id(env)?;
        let is_wanted = |remote: &&Remote| is_kept_here(remote) && remote.name != here;
        let wanted: Vec<_> = remotes.entries.iter().filter(is_wanted).collect();
        let is_unknown = |name: &&String| wanted.iter().all(|remote| remote.name != **name);
        if let Some(name) = self.names.iter().find(is_unknown) {
            return Err(TunnelError::NoTunnel(name.clone()));
        }

        let mut done = Installed::default();
        let (mut kept, mut jobs) = (BTreeSet::new(), Vec::new());
        for remote in wanted {
            let label = label(manager, &remotes, remote);
            let file = dir.join(manager.file_name(&label)?);
            if !kept.insert(file.clone()) || is_another_job(&file) {
                return Err(TunnelError::Taken(file, remote.name.clone()));
            }
            if self.names.is_empty() || self.names.contains(&remote.name) {
                let mut remote = remote.clone();
                done.warnings
                    .extend(close_near_end(env, &mut remote, &host)?);
                let job = job::job(env, &remote, label, &log_dir, self.autossh.as_deref())?;
                jobs.push((manager.describe(&job)?, remote, job, file));
            }
        }
        if self.mode == Mode::Start && !jobs.is_empty() && !manager.is_running(env) {
            return Err(TunnelError::NoSession);
        }

        // First, as a job that was renamed still holds its port.
        let mut lines = Vec::new();
        for file in own_jobs(env, manager, &dir).difference(&kept) {
            lines.push(format!(
                "{} {}",
                self.prune(env, manager, file)?,
                file.display()
            ));
            done.pruned.push(file.display().to_string());
        }
        for (text, remote, job, file) in &jobs {
            lines.push(match self.mode {
                Mode::DryRun => format!("Would write {}:\n{text}", file.display()),
                _ => self.put(env, manager, remote, job, file)?,
            });
            done.files.push(file.display().to_string());
        }
        if jobs.is_empty() {
            lines.push("No remote has a tunnel; add one with `shuttle remotes add`".to_owned());
        } else if self.mode == Mode::Start {
            done.warnings.extend(manager.advice(env).map(String::from));
        }
        done.output = lines.join("\n").trim_end().to_owned();
        Ok(done)
    }

    fn prune(&self, env: &Env, manager: Manager, file: &Path) -> Result<&str, ServiceError> {
        match self.mode {
            Mode::Start => manager.uninstall(env, file).map(|()| "Stopped and removed"),
            Mode::WriteOnly => std::fs::remove_file(file)
                .map(|()| "Removed")
                .map_err(|error| ServiceError::Remove(file.to_owned(), error)),
            Mode::DryRun => Ok("Would remove"),
        }
    }

    fn put(
        &self,
        env: &Env,
        manager: Manager,
        remote: &Remote,
        job: &Job,
        file: &Path,
    ) -> Result<String, TunnelError> {
        match &remote.local_socket {
            Some(socket) => crate::unix_socket::prepare_directory(socket)?,
            // Left by an earlier job, it would be dialled in place of the port.
            None => drop(std::fs::remove_file(private_socket(env, &remote.name))),
        }
        std::fs::create_dir_all(job.log.parent().unwrap_or(&job.log))
            .map_err(|error| ServiceError::Write(job.log.clone(), error))?;
        manager.write(job, file)?;
        if self.mode == Mode::WriteOnly {
            return Ok(format!("Wrote {}", file.display()));
        }
        manager.start(env, file)?;
        let (file, log) = (file.display(), job.log.display());
        Ok(format!("Started {file}, which logs to {log}"))
    }
}

/// Stops and removes the job of every tunnel, and returns their files.
pub fn uninstall(env: &Env) -> Result<Vec<PathBuf>, ServiceError> {
    let manager = Manager::of_this_system(env)?;
    let remove = |file: PathBuf| {
        // systemd keeps a link to a unit that is in another directory.
        let file = file.read_link().unwrap_or(file);
        manager.uninstall(env, &file).map(|()| file)
    };
    let jobs = own_jobs(env, manager, &manager.dir(env));
    jobs.into_iter().map(remove).collect()
}

/// A tunnel lends this user's rights on the far host to whoever reaches its near end.
/// So a port gives way to a socket unless the host is declared to have one user. The result says so.
fn close_near_end(
    env: &Env,
    remote: &mut Remote,
    host: &HostConfig,
) -> Result<Option<String>, TunnelError> {
    let notice = remote.port.take_if(|_| !has_one_user(host)).map(|port| {
        let name = &remote.name;
        remote.local_socket = Some(private_socket(env, name));
        format!(
            "the tunnel to {name} ends in a private socket, as any user here could control {name} through port {port}; if nobody else logs in and you need the port, run `shuttle host class single-user` and install again"
        )
    });
    let is_unfit = |socket: &&PathBuf| {
        socket.as_os_str().len() >= SOCKET_PATH_LIMIT || socket.to_string_lossy().contains(':')
    };
    match remote.local_socket.as_ref().filter(is_unfit) {
        Some(socket) => Err(TunnelError::UnfitSocket(socket.clone())),
        None => Ok(notice),
    }
}

/// A tunnel that upstream wrote may be replaced. Anything else under a tunnel's label may not.
fn is_another_job(file: &Path) -> bool {
    let forwards = |text: &str| text.contains(" -L ") || text.contains(">-L<");
    fiber::fs::is_foreign(file, |text| text.contains("ssh") && forwards(text))
}

/// The files in `dir` that were written for this `remotes.json`.
fn own_jobs(env: &Env, manager: Manager, dir: &Path) -> BTreeSet<PathBuf> {
    let mark = manager.variable(job::OWNER_VARIABLE, &env.paths().remotes.to_string_lossy());
    let is_own = |file: &PathBuf| {
        let extension = file.extension().unwrap_or_default();
        (extension == "plist" || extension == "service")
            && std::fs::read_to_string(file).is_ok_and(|text| text.contains(&mark))
    };
    let entries = std::fs::read_dir(dir).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).filter(is_own).collect()
}
