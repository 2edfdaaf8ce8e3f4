//! A sandbox with an App Server, a daemon, and a task called `task` on the app surface.

use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Stdio};

use e2e::{Daemon, MockModel, Response, Sandbox, wait_for, wait_until};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde_json::{Value, json};

/// In every fresh or resumed run's prompt.
pub(crate) const PROMPT: &str = "You are a shuttle worker";
/// A command that runs until the file `go` appears, having written its pid.
pub(crate) const HOLD: &str = "echo $$ > pid; until [ -e go ]; do sleep 0.05; done";

/// Dropping it kills it.
pub(crate) struct Server {
    launcher: Child,
    socket: PathBuf,
}

impl Server {
    fn listens(&self) -> bool {
        self.socket
            .canonicalize()
            .and_then(UnixStream::connect)
            .is_ok()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // On some versions of Node.js, the launcher stays as the real program's parent.
        let _ = killpg(
            Pid::from_raw(self.launcher.id().cast_signed()),
            Signal::SIGKILL,
        );
        let _ = self.launcher.wait();
        wait_until("the App Server is gone", || !self.listens());
    }
}

pub(crate) struct Rig {
    pub(crate) daemon: Option<Daemon>,
    pub(crate) server: Option<Server>,
    pub(crate) mock: MockModel,
    pub(crate) sandbox: Sandbox,
}

/// A turn of the mock's script that runs one command and says `finished`.
pub(crate) fn shell(when: &str, command: &str) -> Value {
    // Codex would otherwise leave a slow command in the background, and go on.
    let input = json!({"yield_time_ms": 300_000});
    json!({"when": when, "steps": [{"shell": command, "input": input}, {"text": "finished"}]})
}

impl Rig {
    /// Nothing is running yet, and the task is a draft.
    pub(crate) fn idle(turns: &[Value]) -> Self {
        let sandbox = Sandbox::new();
        let mock = sandbox.install_harnesses(json!({"turns": turns}));
        let flags = "-a untrusted -s danger-full-access";
        sandbox.add_agent(json!({"id": "careful", "cli": "codex", "extra_flags": flags}));
        sandbox.felt(["add", "task", "Task"]).ok();
        let install = "install task --project-dir . -m mock-codex --surface app --disabled";
        sandbox.shuttle(install.split(' ')).ok();
        Self {
            daemon: None,
            server: None,
            mock,
            sandbox,
        }
    }

    /// The server and the daemon are up, and the task is a draft.
    pub(crate) fn ready(turns: &[Value]) -> Self {
        let mut rig = Self::idle(turns);
        rig.start_server();
        rig.start_daemon();
        rig
    }

    /// The task has been armed, and has a thread, whose id is returned.
    pub(crate) fn running(turns: &[Value]) -> (Self, String) {
        let rig = Self::ready(turns);
        rig.shuttle("resume task");
        let thread = rig.await_thread();
        (rig, thread)
    }

    pub(crate) fn server_socket(&self) -> PathBuf {
        let codex = self.sandbox.root().join("home/.codex");
        codex.join("app-server-control/app-server-control.sock")
    }

    /// As a server that someone else started, it has none of shuttle's settings.
    pub(crate) fn start_server(&mut self) {
        let socket = self.server_socket();
        let mut command = self.sandbox.command(self.sandbox.root().join("bin/codex"));
        command
            .args(["app-server", "--listen", "unix://"])
            .process_group(0);
        command
            .env_remove("SHUTTLE_HOST")
            .env_remove("SHUTTLE_PORT");
        let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let server = self.server.insert(Server {
            launcher: child.expect("start the App Server"),
            socket,
        });
        wait_until("the App Server listens", || server.listens());
    }

    pub(crate) fn start_daemon(&mut self) {
        self.daemon = Some(self.sandbox.start_daemon());
        self.shuttle("daemon release");
    }

    #[track_caller]
    pub(crate) fn shuttle(&self, words: &str) -> String {
        self.sandbox.shuttle(words.split(' ')).ok()
    }

    /// Posts about the task.
    pub(crate) fn post(&self, route: &str, mut body: Value) -> Response {
        body["fiber_id"] = "task".into();
        self.sandbox.post(route, body)
    }

    /// The daemon's row for the worker, or null.
    pub(crate) fn worker(&self) -> Value {
        self.sandbox.get("/state").ok()["eligible"][0].clone()
    }

    pub(crate) fn status(&self) -> Value {
        self.sandbox.shuttle(["status", "task", "--json"]).json()
    }

    #[track_caller]
    pub(crate) fn await_thread(&self) -> String {
        wait_for("the task has a thread", || {
            self.worker()["thread_id"].as_str().map(str::to_owned)
        })
    }

    #[track_caller]
    pub(crate) fn await_phase(&self, phase: &str) {
        wait_until(&format!("the worker's phase is {phase}"), || {
            self.worker()["phase"] == phase
        });
    }

    /// Waits for a command to write a line in a file of the project.
    #[track_caller]
    pub(crate) fn await_file(&self, name: &str) -> String {
        wait_for(&format!("{name} is written"), || {
            let text = self.sandbox.read(format!("project/{name}"));
            text.strip_suffix('\n').map(str::to_owned)
        })
    }

    #[track_caller]
    pub(crate) fn await_exit(&self, pid: &str) {
        self.sandbox.wait_for_death(pid.parse().unwrap());
    }

    /// How many prompts the worker's thread has had.
    pub(crate) fn prompts(&self) -> usize {
        self.shuttle("logs task").matches(PROMPT).count()
    }

    /// The files of the conversations that the server has kept.
    pub(crate) fn conversations(&self) -> Vec<String> {
        let sessions = self.sandbox.paths().codex_sessions;
        let found = self
            .sandbox
            .run("find", [sessions.to_str().unwrap(), "-name", "rollout-*"]);
        found.stdout.lines().map(str::to_owned).collect()
    }
}
