//! shuttle's settings, and where its files live.
//!
//! Everything is derived from an [`Env`], so a test needs no process-wide state. The crate is
//! synchronous, reads no fiber, and knows nothing of tmux or the daemon.

mod agents;
mod budget;
mod connectors;
mod dirs;
mod env;
mod host;
mod host_id;
mod hours;
mod json_file;
mod limits;
mod listen;
pub mod mesh;
pub mod oldest;
mod paths;
pub mod program;
mod remotes;
mod settings_file;
mod worktrees;

pub use agents::{AgentError, AgentRecord, Axes, Registry, ResolvedAgent, Source};
pub use budget::{Budget, read_duration};
pub use connectors::{ConnectorSecrets, ConnectorSettings, ConnectorsFile, OAuthClient, Secret};
pub use dirs::DirList;
pub use env::Env;
pub use host::{
    Admission, ClassSource, HostClass, HostConfig, HostError, HostErrorKind, ListenSource,
};
pub use host_id::{host_id, is_valid_host_id, node_name, save_host_id, short_host_name};
pub use hours::Hours;
pub use json_file::FileError;
pub use limits::{Cap, Limits, Price};
pub use listen::{Listen, SOCKET_PATH_LIMIT};
pub use mesh::MeshConfig;
pub use paths::Paths;
pub use remotes::{
    Authority, HttpsRoute, Member, NewRemote, PeerUrl, Polling, Remote, RemoteSource, Remotes,
    Removal, Tunnel, TunnelManager,
};
pub use settings_file::{Expected, SettingsFile};
pub use worktrees::WorktreeSettings;
