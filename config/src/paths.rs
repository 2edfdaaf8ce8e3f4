//! Where every file lives.

use std::path::PathBuf;

use crate::listen::SOCKET_PATH_LIMIT;
use crate::{Env, SettingsFile};

/// The absolute location of each of shuttle's files. None of them need exist.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Paths {
    pub home: PathBuf,

    /// `~/.config/shuttle`. Each file in it can be moved by a variable of its own.
    pub config_dir: PathBuf,
    /// `host.json`.
    pub host_config: PathBuf,
    pub stores: PathBuf,
    pub projects: PathBuf,
    pub agents: PathBuf,
    pub remotes: PathBuf,
    /// `mesh.json`.
    pub mesh_config: PathBuf,
    pub connectors: PathBuf,

    pub data_dir: PathBuf,
    /// The file that holds this host's id.
    pub host_id: PathBuf,
    /// Locked by the running daemon.
    pub daemon_lock: PathBuf,
    pub heartbeat: PathBuf,
    /// Touched when the daemon is stopped on purpose.
    pub stop_marker: PathBuf,
    pub log: PathBuf,
    pub events: PathBuf,
    pub sessions: PathBuf,
    pub commits: PathBuf,
    pub transcript_cache: PathBuf,
    /// Holds the ledger of messages, their attachments and the spool.
    pub mesh_dir: PathBuf,
    /// Holds a file of credentials for each connector.
    pub connector_secrets: PathBuf,

    pub claude_projects: PathBuf,
    /// Claude Code's status files, one per process.
    pub claude_sessions: PathBuf,
    pub codex_sessions: PathBuf,
    pub codex_socket: PathBuf,
    pub pi_sessions: PathBuf,
    pub opencode_data: PathBuf,
}

impl Paths {
    pub fn new(env: &Env) -> Self {
        let or = |name: &str, default: PathBuf| env.path(name).unwrap_or(default);
        let home = env.home();
        let config = home.join(".config/shuttle");
        let data = or("SHUTTLE_DATA_DIR", home.join(".shuttle"));
        let claude = or("CLAUDE_CONFIG_DIR", home.join(".claude"));
        let codex = or("CODEX_HOME", home.join(".codex"));
        let pi = or("PI_CODING_AGENT_DIR", home.join(".pi/agent"));
        let heartbeat = or("SHUTTLE_HEARTBEAT_FILE", data.join("heartbeat.json"));
        let log = if cfg!(target_os = "macos") && env.get("SHUTTLE_DATA_DIR").is_none() {
            home.join("Library/Logs/shuttle.log")
        } else {
            data.join("shuttle.log")
        };
        Self {
            home: home.to_owned(),
            host_config: or("SHUTTLE_HOST_CONFIG_FILE", config.join("host.json")),
            stores: or("SHUTTLE_STORES_FILE", config.join("stores.json")),
            projects: or("SHUTTLE_PROJECTS_FILE", config.join("projects.json")),
            agents: or("SHUTTLE_AGENTS_FILE", config.join("agents.json")),
            remotes: or("SHUTTLE_REMOTES_FILE", config.join("remotes.json")),
            mesh_config: or("SHUTTLE_MESH_FILE", config.join("mesh.json")),
            connectors: or("SHUTTLE_CONNECTORS_FILE", config.join("connectors.json")),
            connector_secrets: data.join("connectors"),
            mesh_dir: data.join("mesh"),
            host_id: or("SHUTTLE_HOST_FILE", data.join("host")),
            daemon_lock: data.join("daemon.lock"),
            stop_marker: heartbeat.with_file_name("heartbeat.stopped"),
            heartbeat,
            log: or("SHUTTLE_LOG", log),
            events: or("SHUTTLE_EVENTS_FILE", data.join("events.jsonl")),
            sessions: or("SHUTTLE_SESSIONS_FILE", data.join("sessions.jsonl")),
            commits: or("SHUTTLE_COMMITS_FILE", data.join("commits.jsonl")),
            transcript_cache: or(
                "SHUTTLE_TRANSCRIPT_CACHE_DIR",
                home.join(".cache/felt/transcripts"),
            ),
            claude_projects: or("SHUTTLE_CLAUDE_PROJECTS_DIR", claude.join("projects")),
            claude_sessions: claude.join("sessions"),
            codex_sessions: or("SHUTTLE_CODEX_SESSIONS_DIR", codex.join("sessions")),
            codex_socket: or(
                "SHUTTLE_CODEX_SOCKET",
                codex.join("app-server-control/app-server-control.sock"),
            ),
            pi_sessions: or("SHUTTLE_PI_SESSIONS_DIR", pi.join("sessions")),
            opencode_data: or("XDG_DATA_HOME", home.join(".local/share")).join("opencode"),
            config_dir: config,
            data_dir: data,
        }
    }

    /// Where agents reach the daemon: in the data directory, unless that is too deep for a socket.
    pub fn agent_socket(&self) -> PathBuf {
        Self::short_socket(self.data_dir.join("agent.sock"))
    }

    /// `path`, or a stand-in for it if it is too long for a socket.
    pub fn short_socket(path: PathBuf) -> PathBuf {
        if path.as_os_str().len() <= SOCKET_PATH_LIMIT {
            return path;
        }
        // Not TMPDIR, which need not be the same for the daemon and for an agent.
        let digest = SettingsFile::digest(&path.to_string_lossy());
        format!(
            "/tmp/shuttle-{}/{}.sock",
            nix::unistd::geteuid(),
            &digest[..24]
        )
        .into()
    }

    /// Creates the data directory if it is missing, and closes it to other users either way.
    pub fn create_data_dir(&self) -> std::io::Result<()> {
        use std::os::unix::fs::PermissionsExt;

        fiber::fs::create_private_dir(&self.data_dir)?;
        std::fs::set_permissions(&self.data_dir, PermissionsExt::from_mode(0o700))
    }
}
