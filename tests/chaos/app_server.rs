//! A host's real `codex app-server`, whose mock model has each thread run the soak's worker.

use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};

use e2e::{Sandbox, wait_until};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde_json::{Value, json};

use crate::worker::APP_SERVER;

/// The mock's script. Codex gives a slow command only so long, so further ones keep the turn going.
pub(crate) fn script(worker: &str) -> Value {
    let wait = r#"while grep -q '^status: active' "$SHUTTLE_FIBER_PATH"; do sleep 1; done"#;
    let step = |command| json!({"shell": command, "input": {"yield_time_ms": 300_000}});
    let commands = [worker].into_iter().chain([wait; 8]);
    let steps: Vec<_> = commands
        .map(step)
        .chain([json!({"text": "done"})])
        .collect();
    json!({"turns": [{"when": "You are a shuttle worker", "steps": steps}]})
}

/// Dropping it kills it.
pub(crate) struct AppServer(Child);

impl AppServer {
    pub(crate) fn start(sandbox: &Sandbox) -> Self {
        let script = format!("{APP_SERVER}=$$ exec codex app-server --listen unix://");
        let mut command = sandbox.command("sh");
        // The clock's library is for glibc, and the server is not.
        command.args(["-c", &script]).env_remove("LD_PRELOAD");
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let server = Self(command.process_group(0).spawn().expect("start Codex"));
        wait_until("the App Server listens", || {
            let socket = sandbox.paths().codex_socket.canonicalize();
            socket.and_then(UnixStream::connect).is_ok()
        });
        server
    }

    pub(crate) fn pid(&self) -> u32 {
        self.0.id()
    }

    /// Its launcher may be a process of its own, so the whole group gets it.
    pub(crate) fn signal(&self, signal: Signal) {
        killpg(Pid::from_raw(self.pid().cast_signed()), signal).ok();
    }
}

impl Drop for AppServer {
    fn drop(&mut self) {
        self.signal(Signal::SIGKILL);
        self.0.wait().ok();
    }
}
