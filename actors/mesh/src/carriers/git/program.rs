//! Running `git` and `gh`, either of which may hang.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

/// Kills a program, with the ssh or helper that it started, unless it has ended.
struct Running(Option<Pid>);

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(group) = self.0 {
            killpg(group, Signal::SIGKILL).ok();
        }
    }
}

/// What a program prints. It outlives neither its deadline nor its carrier.
pub(super) async fn output(
    command: std::process::Command,
    deadline: Duration,
) -> io::Result<String> {
    let child = tokio::process::Command::from(command)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .process_group(0)
        .spawn()?;
    let mut running = Running(child.id().map(|id| Pid::from_raw(id.cast_signed())));
    let output = tokio::time::timeout(deadline, child.wait_with_output()).await;
    let output = output.map_err(|_| io::Error::other(format!("it took over {deadline:?}")))??;
    running.0 = None;
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    match output.status.success() {
        true => Ok(text(&output.stdout)),
        false => Err(io::Error::other(format!("{:.500}", text(&output.stderr)))),
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncReadExt;
    use tokio::net::unix::pipe;

    use super::*;

    #[tokio::test]
    async fn a_program_past_its_deadline_is_killed_with_its_children() {
        let dir = tempfile::tempdir().unwrap();
        let fifo = dir.path().join("held");
        nix::unistd::mkfifo(&fifo, nix::sys::stat::Mode::S_IRWXU).unwrap();
        let mut held = pipe::OpenOptions::new().open_receiver(&fifo).unwrap();
        let mut shell = std::process::Command::new("/bin/sh");
        shell.env_clear().env("PATH", "/usr/bin:/bin");
        shell.args(["-c", r#"(echo up; exec sleep 900) > "$0" & wait"#]);
        shell.arg(&fifo);
        let error = output(shell, Duration::from_secs(3)).await.unwrap_err();
        assert_eq!(error.to_string(), "it took over 3s");
        // The pipe ends only when the child that holds it has.
        let mut said = String::new();
        held.read_to_string(&mut said).await.unwrap();
        assert_eq!(said, "up\n");
    }
}
