//! Asking Tailscale for its status, and a node for its version.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use config::{Env, PeerUrl};
use http::StatusCode;
use serde_json::Value;

use super::Via;
use crate::dial::local_api;
use crate::{Dialer, Limits, Route, Tailnet};

const STATUS: Limits = Limits {
    time: Duration::from_secs(5),
    reply_bytes: 64 << 20,
};
const PROBE: Limits = Limits {
    time: Duration::from_secs(4),
    reply_bytes: 1 << 20,
};

/// A service manager's `PATH` may lack the folders that Tailscale installs to.
const USUAL_PLACES: [&str; 5] = [
    "/usr/local/bin/tailscale",
    "/opt/homebrew/bin/tailscale",
    "/usr/bin/tailscale",
    "/usr/sbin/tailscale",
    "/Applications/Tailscale.app/Contents/MacOS/Tailscale",
];

pub(super) enum Source {
    LocalApi(PathBuf),
    Cli(PathBuf),
}

impl Source {
    /// `None` where Tailscale is not installed. It may block.
    pub(super) fn find(route: &Route, env: &Env) -> Option<Self> {
        if let Route::Tailscale { socket, .. } = route {
            return Some(Self::LocalApi(socket.clone()));
        }
        let usual = || {
            USUAL_PLACES
                .map(PathBuf::from)
                .into_iter()
                .find(|p| p.is_file())
        };
        let program = match env.path("SHUTTLE_TAILSCALE") {
            Some(program) => program.is_file().then_some(program),
            None => config::program::find(env, "tailscale").or_else(usual),
        };
        program.map(Self::Cli)
    }

    pub(super) fn via(&self) -> Via {
        match self {
            Self::LocalApi(_) => Via::LocalApi,
            Self::Cli(_) => Via::Cli,
        }
    }

    pub(super) async fn status(&self, env: &Env) -> Result<Tailnet, String> {
        match self {
            Self::LocalApi(socket) => {
                let json = local_api::status(socket, STATUS).await;
                Tailnet::parse(&json.map_err(|error| error.to_string())?)
            }
            Self::Cli(program) => {
                let json = run_status(program, env).await;
                let explain = |cause| format!("`{} status` failed: {cause}", program.display());
                Tailnet::parse(&json.map_err(explain)?)
            }
        }
    }
}

async fn run_status(program: &Path, env: &Env) -> Result<Vec<u8>, String> {
    let mut command = tokio::process::Command::new(program);
    command
        .args(["status", "--json"])
        .env_clear()
        .envs(env.vars())
        // With no terminal, the macOS app would otherwise open its window.
        .env("TAILSCALE_BE_CLI", "1")
        .stdin(Stdio::null())
        .kill_on_drop(true);
    match tokio::time::timeout(STATUS.time, command.output()).await {
        Ok(Ok(output)) if output.status.success() => Ok(output.stdout),
        Ok(Ok(output)) => {
            let said = String::from_utf8_lossy(&output.stderr);
            let first_line = said.trim().lines().next().map(str::to_owned);
            Err(first_line.unwrap_or_else(|| output.status.to_string()))
        }
        Ok(Err(error)) => Err(error.to_string()),
        Err(_) => Err(format!("no answer within {:?}", STATUS.time)),
    }
}

/// An answer that is not JSON comes back as null.
pub(super) async fn probe(dialer: &Dialer, url: &PeerUrl) -> Result<Value, String> {
    let reply = dialer.get(url, "/api/v1/version", PROBE).await;
    let reply = reply.map_err(|error| error.to_string())?;
    match reply.status() {
        StatusCode::OK => Ok(serde_json::from_slice(reply.body()).unwrap_or_default()),
        StatusCode::FORBIDDEN => Err("it refuses this node; run `shuttle doctor` there".to_owned()),
        status => Err(format!("it answers {status}")),
    }
}
