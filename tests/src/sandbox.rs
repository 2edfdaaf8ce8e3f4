//! A machine of one's own: home, data directory, store, port, tmux server and environment.

use std::ffi::OsStr;
use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use config::{DirList, Env, Paths};
use harness::quote;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::servers::Namespace;
use crate::{Run, binary, find_program};

/// The host id of every sandbox, unless a test sets another.
pub const HOST: &str = "testhost";

/// Dropping it ends the processes that it started, and removes its files.
/// After a failure it first prints the daemon's log and every tmux pane.
pub struct Sandbox {
    root: PathBuf,
    env: Env,
    port: u16,
    caps: Option<String>,
    pub(crate) namespace: Option<Namespace>,
    _port_claim: UdpSocket,
    _dir: TempDir,
}

impl Sandbox {
    /// A sandbox whose [`project`](Self::project) holds an empty, registered store.
    pub fn new() -> Self {
        let sandbox = Self::bare();
        std::fs::create_dir(sandbox.project().join(".felt")).expect("create the store");
        DirList::Stores
            .add(&sandbox.env, &sandbox.project())
            .expect("register the store");
        sandbox
    }

    /// As [`new`](Self::new), with this host id.
    pub fn named(host: &str) -> Self {
        let mut sandbox = Self::new();
        sandbox.set_env("SHUTTLE_HOST", host);
        sandbox
    }

    /// A sandbox as a new user has it: no store and no settings.
    pub fn bare() -> Self {
        // Not under `TMPDIR`, which on macOS is too long for a socket's path.
        let dir = tempfile::Builder::new().prefix("e2e-").tempdir_in("/tmp");
        let dir = dir.expect("create the sandbox");
        let root = dir.path().canonicalize().expect("resolve the sandbox");
        for name in ["bin", "home", "project", "tmp", "tmux"] {
            std::fs::create_dir(root.join(name)).expect("lay out the sandbox");
        }
        for name in ["bash", "git", "node", "tmux"] {
            if let Some(program) = find_program(name) {
                symlink(program, root.join("bin").join(name)).expect("link a program");
            }
        }
        let (port, port_claim) = claim_port();
        let path = format!("{}/bin:/usr/bin:/bin", root.display());
        let env = Env::with_home(root.join("home"))
            .with("PATH", &path)
            .with("SHELL", "/bin/bash")
            .with("TERM", "xterm-256color")
            .with("LANG", "C.UTF-8")
            .with("TZ", "UTC")
            .with("TMPDIR", root.join("tmp"))
            .with("TMUX_TMPDIR", root.join("tmux"))
            .with("GIT_CONFIG_NOSYSTEM", "1")
            // With this and its own home, no daemon finds a real Tailscale's program or socket.
            .with("SHUTTLE_TAILSCALE", root.join("bin/tailscale"))
            .with("SHUTTLE_HOST", HOST)
            .with("SHUTTLE_PORT", port.to_string());
        let sandbox = Self {
            root,
            env,
            port,
            caps: None,
            namespace: None,
            _port_claim: port_claim,
            _dir: dir,
        };
        // The system's profile sets a `PATH` of its own.
        sandbox.write(
            "home/.bash_profile",
            &format!("export PATH={}\n", quote(&path)),
        );
        sandbox.write(
            "home/.gitconfig",
            "[user]\nname = Test\nemail = test@example.com\n",
        );
        // These hide the user's real agents until `install_harnesses` replaces them.
        for name in ["claude", "codex", "opencode", "pi"] {
            sandbox.write_program(name, "echo 'this sandbox has no harnesses' >&2; exit 127");
        }
        // Recovery would try the real one on any remote that is down.
        sandbox.write_program("ssh", "echo 'this sandbox has no ssh' >&2; exit 255");
        sandbox
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The store's directory, and the one that commands run in.
    pub fn project(&self) -> PathBuf {
        self.root.join("project")
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Where other sandboxes reach it.
    pub fn address(&self) -> Ipv4Addr {
        (self.namespace.as_ref()).map_or(Ipv4Addr::LOCALHOST, |it| it.address)
    }

    pub fn env(&self) -> &Env {
        &self.env
    }

    pub fn paths(&self) -> Paths {
        self.env.paths()
    }

    /// Sets a variable for commands started from now on. shuttle treats an empty one as unset.
    pub fn set_env(&mut self, name: &str, value: impl AsRef<Path>) {
        self.env = self.env.clone().with(name, value);
    }

    /// Runs `felt` and `shuttle` under these flags of bash's `ulimit` from now on.
    pub fn set_caps(&mut self, flags: &str) {
        self.caps = Some(format!(r#"ulimit {flags} && exec "$@""#));
    }

    /// Writes a file atomically, with its directories. A relative path starts at the root.
    pub fn write(&self, path: impl AsRef<Path>, text: &str) -> PathBuf {
        let path = self.root.join(path);
        std::fs::create_dir_all(path.parent().expect("a file has a directory"))
            .and_then(|()| fiber::fs::replace(&path, text.as_bytes(), 0o644))
            .unwrap_or_else(|error| panic!("cannot write {}: {error}", path.display()));
        path
    }

    /// A file's text, or nothing while it is missing. A relative path starts at the root.
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let bytes = std::fs::read(self.root.join(path)).unwrap_or_default();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Puts a bash script on the sandbox's `PATH`.
    pub fn write_program(&self, name: &str, script: &str) -> PathBuf {
        let path = self.root.join("bin").join(name);
        // It may be a link to a real program, which must not be written through.
        let _ = std::fs::remove_file(&path);
        self.write(&path, &format!("#!/usr/bin/env bash\n{script}\n"));
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).expect("mark a program");
        path
    }

    /// Makes these, by name and URL, its whole fleet.
    pub fn list_remotes(&self, remotes: impl IntoIterator<Item = (String, String)>) {
        let entry = |(name, url)| json!({"name": name, "url": url});
        let remotes: Vec<_> = remotes.into_iter().map(entry).collect();
        let file = json!({"defaults": {"discover": false}, "remotes": remotes});
        self.write(self.paths().remotes, &file.to_string());
    }

    /// Adds a record to `agents.json`.
    pub fn add_agent(&self, record: Value) {
        let path = self.paths().agents;
        let mut records: Vec<Value> = serde_json::from_str(&self.read(&path)).unwrap_or_default();
        records.push(record);
        self.write(path, &Value::from(records).to_string());
    }

    /// Registers an agent that is a bash script, with the prompt in `$PROMPT` and its id in `$FIBER`.
    pub fn script_agent(&self, id: &str, script: &str) {
        let preamble = r#"PROMPT=${!#}; FIBER=$(sed -n 's/^Fiber: //p' <<<"$PROMPT" | head -n 1)"#;
        let program = self.write_program(&format!("agent-{id}"), &format!("{preamble}\n{script}"));
        let wrapper = quote(&program.to_string_lossy());
        self.add_agent(json!({"id": id, "cli": "script", "wrapper": wrapper}));
    }

    /// Adds a fiber with no status and no block, named for its id.
    pub fn add_fiber(&self, id: &str) {
        let bytes = fiber::Draft::new(id).expect("draft a fiber").to_bytes();
        self.write(self.fiber_path(id), &String::from_utf8_lossy(&bytes));
    }

    /// Adds a fiber and arms it as a oneshot for `agent`, in the project.
    pub fn add_task(&self, id: &str, agent: &str) {
        self.add_fiber(id);
        self.shuttle(["install", id, "--project-dir", ".", "--model", agent])
            .ok();
    }

    pub fn fiber_path(&self, id: &str) -> PathBuf {
        let leaf = id.rsplit('/').next().unwrap_or(id);
        self.project().join(format!(".felt/{id}/{leaf}.md"))
    }

    pub fn fiber_text(&self, id: &str) -> String {
        self.read(self.fiber_path(id))
    }

    /// A command that runs in the project with the sandbox's environment and no other.
    /// `felt` and `shuttle` are the ones under test.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let is_ours = matches!(program.as_ref().to_str(), Some("felt" | "shuttle"));
        let program = match program.as_ref().to_str() {
            Some(name @ ("felt" | "shuttle")) => binary(name),
            _ => program.as_ref().into(),
        };
        let mut command = match (&self.namespace, &self.caps) {
            (Some(namespace), _) => namespace.command(&program),
            (None, Some(caps)) if is_ours => {
                let mut bash = Command::new("bash");
                bash.args(["-c", caps, "bash"]).arg(program);
                bash
            }
            _ => Command::new(program),
        };
        command.env_clear().envs(self.env.vars());
        command.current_dir(self.project()).stdin(Stdio::null());
        command
    }

    #[track_caller]
    pub fn run(&self, program: &str, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Run {
        Run::of(self.command(program).args(args))
    }

    #[track_caller]
    pub fn felt(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Run {
        self.run("felt", args)
    }

    #[track_caller]
    pub fn shuttle(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Run {
        self.run("shuttle", args)
    }

    #[track_caller]
    pub fn tmux(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Run {
        Run::of(self.tmux_command().args(args))
    }

    /// The real tmux, even when a test has hidden or replaced the one on the sandbox's `PATH`.
    fn tmux_command(&self) -> Command {
        let mut tmux = self.command(find_program("tmux").expect("the tests need tmux"));
        tmux.current_dir(&self.root);
        tmux
    }

    /// The names of the tmux sessions, with none when there is no server.
    pub fn tmux_sessions(&self) -> Vec<String> {
        let listing = self.tmux(["list-sessions", "-F", "#{session_name}"]).stdout;
        listing.lines().map(str::to_owned).collect()
    }

    /// Everything that a session's pane has shown.
    pub fn screen(&self, session: &str) -> String {
        let pane = format!("={session}:");
        self.tmux(["capture-pane", "-p", "-J", "-S", "-", "-t", &pane])
            .stdout
    }

    /// The processes that have both this sandbox's home and a directory inside it. Linux only.
    fn strays(&self) -> Vec<Pid> {
        let home = format!("HOME={}", self.env.home().display());
        let processes = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        let ours = processes.filter_map(|process| {
            let pid = process.file_name().to_str()?.parse().ok()?;
            let cwd = process.path().join("cwd").read_link().ok()?;
            cwd.starts_with(&self.root).then_some(())?;
            let environ = std::fs::read(process.path().join("environ")).ok()?;
            let mut vars = environ.split(|&byte| byte == 0);
            vars.any(|var| var == home.as_bytes())
                .then(|| Pid::from_raw(pid))
        });
        ours.collect()
    }
}

impl Default for Sandbox {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- daemon log\n{}", self.read(self.paths().log));
            for session in self.tmux_sessions() {
                eprintln!(
                    "--- tmux session {session}\n{}",
                    self.screen(&session).trim_end()
                );
            }
        }
        // A daemon that put itself in the background would start the workers again.
        if self.paths().daemon_lock.exists() {
            let _ = self
                .command("shuttle")
                .current_dir(&self.root)
                .args(["daemon", "stop"])
                .output();
        }
        let _ = self.tmux(["kill-server"]);
        for pid in self.strays() {
            let _ = kill(pid, Signal::SIGKILL);
        }
    }
}

/// Picks a free TCP port below the range that the kernel hands out. Holding the UDP port of the
/// same number keeps other sandboxes off it, even while no daemon is listening.
pub(crate) fn claim_port() -> (u16, UdpSocket) {
    let claim = |_| {
        let port = 20_000 + (uuid::Uuid::new_v4().as_u128() % 12_000) as u16;
        Some((port, try_claim(port)?))
    };
    (0..1000).find_map(claim).expect("find a free port")
}

pub(crate) fn try_claim(port: u16) -> Option<UdpSocket> {
    let claim = UdpSocket::bind((Ipv4Addr::LOCALHOST, port)).ok()?;
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).ok()?;
    Some(claim)
}
