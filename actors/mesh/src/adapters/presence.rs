//! The files by which running agents tell the daemon where they are.
//!
//! A file outlasts the daemon and needs none to be written, so an agent never has to reconnect.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use config::{Env, Paths};
use dispatch::ProcessId;
use fiber::format::Format;
use fiber::fs::create_private_dir;
use jiff::Timestamp;
use lifecycle::{Node, Phase};
use serde::{Deserialize, Serialize};

/// Of a presence, and of a note of what was handed over.
pub(super) const FORMAT: Format = Format(1);

/// What a process says of itself. It stands for as long as that process lives.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Presence {
    pub(super) node: Node,
    pub(super) process: ProcessId,
    pub(super) herdr_pane: Option<String>,
    pub(super) role: Role,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Role {
    Extension(Report),
    Tools(Tools),
    Herdr { socket: PathBuf, at: Timestamp },
}

/// What the extension in pi, OMP or OpenCode reports.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub(super) pid: i32,
    pub(super) harness: String,
    pub(super) session: String,
    pub(super) cwd: PathBuf,
    pub(super) transcript: Option<PathBuf>,
    pub(super) phase: Phase,
    pub(super) model: Option<String>,
    pub(super) context: Option<f64>,
}

/// What `shuttle mcp` can tell of the agent that started it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Tools {
    pub(super) agent: ProcessId,
    pub(super) cwd: PathBuf,
    /// Where the agent lists itself, if it is Claude Code.
    pub(super) listing: Option<PathBuf>,
    /// The Codex thread that has called a tool.
    pub(super) thread: Option<String>,
    /// The token of the run that it is part of.
    pub(super) run: Option<String>,
}

/// Records an extension's report, and returns the socket that it is to listen on.
pub fn announce_extension(env: &Env, report: Report) -> io::Result<PathBuf> {
    if !harness::is_session_id(&report.session) {
        return Err(io::Error::other(format!(
            "{:?} is no session id",
            report.session
        )));
    }
    let file = announce(env, report.pid, Role::Extension(report))?;
    socket_for(&file)
}

/// Records that this process serves the tools to its parent, and for Codex, to which thread.
pub fn announce_tools(env: &Env, thread: Option<&str>) -> io::Result<()> {
    let signs = [
        "CLAUDE_CODE_SESSION_ID",
        "HERDR_PANE_ID",
        config::program::RUN_VARIABLE,
    ];
    if thread.is_none() && signs.iter().all(|name| env.get(name).is_none()) {
        return Ok(());
    }
    let parent = std::os::unix::process::parent_id();
    let listing = harness::inbox::Listing::file(&env.paths(), None, parent);
    let tools = Tools {
        agent: identify(parent.cast_signed())?,
        cwd: std::env::current_dir().unwrap_or_default(),
        listing: env.get("CLAUDE_CODE_SESSION_ID").map(|_| listing),
        thread: thread
            .filter(|id| harness::is_session_id(id))
            .map(str::to_owned),
        run: env.get(config::program::RUN_VARIABLE).map(str::to_owned),
    };
    announce(env, std::process::id().cast_signed(), Role::Tools(tools)).map(drop)
}

/// Has the daemon list the agents of the herdr server that started this process.
pub fn announce_herdr(env: &Env) -> io::Result<()> {
    let unset = || io::Error::other("HERDR_SOCKET_PATH is not set; herdr's plugin runs this");
    let role = Role::Herdr {
        socket: env.path("HERDR_SOCKET_PATH").ok_or_else(unset)?,
        at: Timestamp::now(),
    };
    announce(env, std::os::unix::process::parent_id().cast_signed(), role).map(drop)
}

fn announce(env: &Env, pid: i32, role: Role) -> io::Result<PathBuf> {
    let file = file_of(&env.paths(), pid);
    let presence = Presence {
        node: dispatch::this_node(),
        process: identify(pid)?,
        herdr_pane: env.get("HERDR_PANE_ID").map(str::to_owned),
        role,
    };
    FORMAT.spare(&file)?;
    write(&file, &presence).map(|()| file)
}

fn identify(pid: i32) -> io::Result<ProcessId> {
    ProcessId::of(pid).ok_or_else(|| io::Error::other(format!("there is no process {pid}")))
}

pub(super) fn dir(paths: &Paths) -> PathBuf {
    paths.mesh_dir.join("present")
}

pub(super) fn file_of(paths: &Paths, pid: i32) -> PathBuf {
    dir(paths).join(format!("{pid}.json"))
}

/// An extension's socket: beside its file, unless that is too deep for one.
pub(super) fn socket_for(file: &Path) -> io::Result<PathBuf> {
    let beside = file.with_extension("sock");
    let socket = Paths::short_socket(beside.clone());
    if let Some(dir) = socket.parent().filter(|_| socket != beside) {
        create_private_dir(dir)?;
        let facts = dir.symlink_metadata()?;
        if facts.uid() != nix::unistd::geteuid().as_raw() || facts.mode() & 0o077 != 0 {
            return Err(io::Error::other(format!(
                "{} is open to other users",
                dir.display()
            )));
        }
    }
    Ok(socket)
}

/// Replaces a file that describes a process. It is not synced, as that would not outlive a power cut.
pub(super) fn write(file: &Path, content: &impl Serialize) -> io::Result<()> {
    file.parent().map_or(Ok(()), create_private_dir)?;
    let staged = file.with_extension(format!("{}.new", std::process::id()));
    std::fs::write(&staged, FORMAT.to_json(content)?)?;
    std::fs::rename(staged, file)
}
