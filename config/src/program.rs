//! Finding and running other programs, none of which may hang its caller.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::{AccessFlags, Pid, access};

use crate::Env;

/// Set to the run's token in every process of a worker.
pub const RUN_VARIABLE: &str = "SHUTTLE_RUN";
/// Set to the file that a worker was started for.
pub const FIBER_PATH_VARIABLE: &str = "SHUTTLE_FIBER_PATH";

/// A program that failed, in its own words.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error("cannot run `{line}`: {cause}")]
    Start { line: String, cause: io::Error },
    #[error("`{line}` failed: {said}")]
    Failed { line: String, said: String },
}

/// `text` as one shell word that expands to nothing else.
pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// The executable that `name` stands for on `PATH`.
pub fn find(env: &Env, name: &str) -> Option<PathBuf> {
    let mut candidates = std::env::split_paths(env.get("PATH")?).map(|dir| dir.join(name));
    candidates.find(|path| {
        path.is_absolute() && path.is_file() && access(path, AccessFlags::X_OK).is_ok()
    })
}

/// A command in `env`. It may start a tmux server, so it must not pass for part of a worker.
pub fn command(env: &Env, name: &str) -> io::Result<Command> {
    // Given a full path, the standard library spawns without copying this process.
    let mut command = Command::new(find(env, name).ok_or(io::ErrorKind::NotFound)?);
    let is_ours = |name: &str| name == RUN_VARIABLE || name == FIBER_PATH_VARIABLE;
    command
        .env_clear()
        .envs(env.vars().filter(|(name, _)| !is_ours(name)));
    Ok(command)
}

/// What a quick program prints.
pub fn run(env: &Env, name: &str, args: &[&str]) -> Result<String, RunError> {
    let line = format!("{name} {}", args.join(" "));
    let limit = Duration::from_secs(30);
    match command(env, name).and_then(|mut command| output_within(command.args(args), limit)) {
        Ok(output) if output.status.success() => {
            Ok(String::from_utf8_lossy(&output.stdout).into_owned())
        }
        Ok(output) => Err(RunError::Failed {
            line,
            said: String::from_utf8_lossy(&output.stderr).trim().to_owned(),
        }),
        Err(cause) => Err(RunError::Start { line, cause }),
    }
}

/// Runs to the end, or is killed at `limit` and fails with [`io::ErrorKind::TimedOut`].
pub fn output_within(command: &mut Command, limit: Duration) -> io::Result<Output> {
    output_reading(command, Stdio::null(), limit)
}

/// The same, with something to read.
pub fn output_reading(command: &mut Command, input: Stdio, limit: Duration) -> io::Result<Output> {
    let child = command
        .stdin(input)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .process_group(0)
        .spawn()?;
    let group = Pid::from_raw(child.id().cast_signed());
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().spawn(move || sender.send(child.wait_with_output()))?;
    receiver.recv_timeout(limit).unwrap_or_else(|_| {
        killpg(group, Signal::SIGKILL).ok();
        Err(io::ErrorKind::TimedOut.into())
    })
}
