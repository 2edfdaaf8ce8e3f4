//! Starting the daemon as a process of its own.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use config::program::{FIBER_PATH_VARIABLE, RUN_VARIABLE};
use config::{Env, Paths};

use super::lock::Holder;

const POLL: Duration = Duration::from_millis(5);

/// Makes sure that `env`'s daemon is running and ready, and says whether it had to be started.
///
/// A new one outlives the terminal and writes to the log. If it cannot start, the error is its own.
pub(crate) fn ensure_running(env: &Env) -> Result<bool> {
    let paths = env.paths();
    if await_existing(&paths)? {
        return Ok(false);
    }
    let mut log = open_log(&paths)?;
    let log_start = log.metadata()?.len();
    let mut child = spawn_detached(env, &log, &[])?;
    let status = loop {
        let is_child = |holder: &Holder| holder.pid == child.id().cast_signed();
        if Holder::read(&paths).is_ok_and(|holder| is_child(&holder) && holder.is_ready) {
            return Ok(true);
        }
        match child.try_wait()? {
            Some(status) => break status,
            None => std::thread::sleep(POLL),
        }
    };
    // It may only have lost a race with another start.
    if await_existing(&paths)? {
        return Ok(false);
    }
    let mut said = String::new();
    log.seek(SeekFrom::Start(log_start))?;
    log.read_to_string(&mut said)?;
    match said.lines().last() {
        Some(cause) => bail!("{}", cause.trim_start_matches("error: ")),
        None => bail!("the daemon ended as it started ({status})"),
    }
}

/// Waits out a daemon's boot. False if there is no daemon, or it ends meanwhile.
fn await_existing(paths: &Paths) -> Result<bool> {
    while let Some(holder) = Holder::current(paths)? {
        holder.require_local()?;
        if holder.is_ready {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Starts a process that restarts the daemon whenever it ends. It leaves at once if there is one.
pub(crate) fn start_keeper(env: &Env) -> Result<()> {
    spawn_detached(env, &open_log(&env.paths())?, &["--keep-alive"]).map(drop)
}

fn spawn_detached(env: &Env, log: &File, flags: &[&str]) -> Result<Child> {
    // Linux adds this to the name of a program that has been upgraded since it started.
    let program = std::env::current_exe()?
        .to_string_lossy()
        .trim_end_matches(" (deleted)")
        .to_owned();
    // It runs in the home directory, so as to keep no project's disk busy. That makes relative
    // settings wrong, and the worker's form of them is absolute.
    let settings = env.worker_settings().into_iter();
    Command::new(program)
        .args(["daemon", "start", "--detached"])
        .args(flags)
        .env_clear()
        .envs(env.vars())
        .envs(settings.filter_map(|(name, value)| Some((name, value?))))
        // If a worker starts it, stopping that worker must not end it.
        .env_remove(RUN_VARIABLE)
        .env_remove(FIBER_PATH_VARIABLE)
        .current_dir(env.home())
        .stdin(Stdio::null())
        .stdout(log.try_clone()?)
        .stderr(log.try_clone()?)
        .spawn()
        .context("cannot start the daemon")
}

pub(crate) fn open_log(paths: &Paths) -> Result<File> {
    let open = || {
        paths.create_data_dir()?;
        std::fs::create_dir_all(paths.log.parent().unwrap_or(&paths.data_dir))?;
        File::options()
            .read(true)
            .append(true)
            .create(true)
            .mode(0o600)
            .open(&paths.log)
    };
    open().with_context(|| format!("cannot write {}", paths.log.display()))
}
