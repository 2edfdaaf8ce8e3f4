//! One machine: a sandbox with a small disk and a clock of its own, a daemon and an App Server.

use std::collections::BTreeSet;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use e2e::{Daemon, MockModel, Sandbox, binary};
use harness::quote;
use runtime::lock;
use serde_json::{Value, json};

use crate::app_server::{self, AppServer};
use crate::isolation::{mount, unmount};
use crate::process::Process;

pub(crate) const AGENT: &str = "soaker";

pub(crate) struct Host {
    pub(crate) name: &'static str,
    pub(crate) daemon: Mutex<Option<Daemon>>,
    pub(crate) app_server: Mutex<Option<AppServer>>,
    /// The workers and servers that the soak has ended, or told to end.
    pub(crate) doomed: Mutex<BTreeSet<u32>>,
    _model: MockModel,
    sandbox: Sandbox,
}

impl Deref for Host {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Host {
    /// No daemon runs yet.
    pub(crate) fn new(name: &'static str, evidence: &Path) -> Self {
        let mut sandbox = Sandbox::named(name);
        let disk = sandbox.root().join("disk");
        mount(&["-t", "tmpfs", "-o", "size=256m"], "disk", &disk);
        for (part, place) in parts(&sandbox) {
            std::fs::create_dir(disk.join(part)).expect("lay out the disk");
            mount(&["--bind"], disk.join(part), &place);
        }
        std::fs::create_dir(sandbox.project().join(".felt")).expect("make the store");

        let clock = sandbox.write("clock", "+0");
        sandbox.set_env("LD_PRELOAD", libfaketime());
        sandbox.set_env("FAKETIME_TIMESTAMP_FILE", clock);
        sandbox.set_env("FAKETIME_CACHE_DURATION", "1");
        sandbox.set_env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
        sandbox.set_env("NO_FAKE_STAT", "1");

        let own = std::env::current_exe().expect("find this program");
        let words = [&own, Path::new("worker"), evidence, &binary("shuttle")].map(Path::to_owned);
        let worker = words.map(|word| quote(&word.to_string_lossy())).join(" ");
        let program = sandbox.write_program(AGENT, &format!("exec {worker}"));
        sandbox.add_agent(json!({"id": AGENT, "cli": "script", "wrapper": program}));
        let model = sandbox.install_harnesses(app_server::script(&worker));
        sandbox.write(sandbox.paths().host_config, r#"{"max_workers": 1000}"#);
        Self {
            name,
            daemon: Mutex::default(),
            app_server: Mutex::new(Some(AppServer::start(&sandbox))),
            doomed: Mutex::default(),
            _model: model,
            sandbox,
        }
    }

    pub(crate) fn disk(&self) -> PathBuf {
        self.root().join("disk")
    }

    /// How far from the machine's its clock is.
    pub(crate) fn set_clock(&self, seconds: i64) {
        self.write("clock", &format!("{seconds:+}"));
    }

    pub(crate) fn daemon_process(&self) -> Option<Process> {
        Process::of(lock(&self.daemon).as_ref()?.pid())
    }

    /// Whether the last daemon to be started has ever served.
    pub(crate) fn has_served(&self) -> bool {
        let holder = self.read(self.paths().daemon_lock);
        let is_its = |daemon: &Daemon| holder.starts_with(&format!("{}\n", daemon.pid()));
        holder.ends_with("\nready\n") && lock(&self.daemon).as_ref().is_some_and(is_its)
    }

    /// As a service manager would, with no wait and no word to the daemon.
    pub(crate) fn restart_daemon(&self) {
        *lock(&self.daemon) = Some(self.spawn_daemon());
    }

    pub(crate) fn tmux_server(&self) -> Option<Process> {
        let pid = self.tmux(["display", "-p", "#{pid}"]).stdout;
        Process::of(pid.trim().parse().ok()?)
    }

    /// The answer, or null if there is none.
    pub(crate) fn ask(&self, route: &str) -> Value {
        let answer = self.request("GET", &format!("/api/v1{route}"), &[], "");
        let answer = answer.ok().filter(|answer| answer.status == 200);
        answer.map_or(Value::Null, |answer| answer.json())
    }

    /// Whether the daemon said that it had done it.
    pub(crate) fn acknowledges(&self, route: &str, body: &Value) -> bool {
        let headers = [("content-type", "application/json")];
        let path = format!("/api/v1{route}");
        let answer = self.request("POST", &path, &headers, &body.to_string());
        answer.is_ok_and(|answer| (200..300).contains(&answer.status))
    }

    /// Copies out what would go with the namespace.
    pub(crate) fn save(&self, out: &Path) {
        let dir = out.join(self.name);
        let _ = self.run("cp", [Path::new("-a"), &self.disk(), &dir]);
        std::fs::remove_file(dir.join(crate::faults::FILLER)).ok();
        for route in ["state", "tree", "fleet", "mesh/hosts", "mesh/status"] {
            let url = format!("{}/api/v1/{route}", self.url());
            let answer = self.run("curl", ["-sm", "5", &url]).stdout;
            std::fs::write(dir.join(route.replace('/', "-") + ".json"), answer).ok();
        }
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        *lock(&self.daemon) = None;
        for (_, place) in parts(self) {
            unmount(&place);
        }
        unmount(&self.disk());
    }
}

/// What is on the disk, and where the host sees it.
fn parts(sandbox: &Sandbox) -> [(&'static str, PathBuf); 2] {
    [
        ("data", sandbox.paths().data_dir),
        ("project", sandbox.project()),
    ]
}

fn libfaketime() -> PathBuf {
    let debian = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    let dirs = [&debian, "/usr/lib64", "/usr/lib", "/usr/local/lib"];
    let paths = dirs.map(|dir| Path::new(dir).join("faketime/libfaketimeMT.so.1"));
    let found = paths.into_iter().find(|path| path.exists());
    found.expect("libfaketime is missing; `make chaos` installs it")
}
