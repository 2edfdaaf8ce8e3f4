//! Carrying out the cascade's actions on one host.

use std::path::PathBuf;

use config::{Env, Member, PeerUrl, Polling, Remotes};

use super::Outcome;
use crate::service::Manager;
use crate::{Dialer, Limits, Ssh, tunnels};

const NO_DAEMON: i32 = 86;
/// A daemon counts as down only if it is sure: its port or socket refuses, and `shuttle` finds none.
/// How it was started plays no part, and one that is slow to answer is left alone.
const CHECK: &str = "curl -q -s -o /dev/null -m 8 --noproxy \"*\" \"$@\" && exit; by_curl=$?; \
    shuttle daemon status >/dev/null 2>&1 && exit; \
    case $by_curl:$? in 7:2|7:127|127:2) exit 86;; esac; \
    echo cannot tell whether the daemon runs, run shuttle doctor there >&2; exit 1";
const RESTART: &str = "exec shuttle-launch";

/// All that recovery knows of a host. When any of it changes, recovery starts afresh.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Patient {
    pub(super) name: String,
    pub(super) polling: Polling,
    /// The labels of its tunnel's job under launchd and systemd, if this host keeps one.
    pub(super) job: Option<[String; 2]>,
    url: PeerUrl,
    ssh: Ssh,
    remote_port: Option<u16>,
    remote_socket: Option<PathBuf>,
}

impl Patient {
    /// A host with no ssh destination is beyond help.
    pub(super) fn of(member: &Member, remotes: &Remotes) -> Option<Self> {
        let label = |manager| tunnels::label(manager, remotes, member);
        Some(Self {
            ssh: Ssh::configured(member)?,
            name: member.name.clone(),
            polling: member.polling,
            job: tunnels::is_kept_here(member)
                .then(|| [Manager::Launchd, Manager::Systemd].map(label)),
            url: member.url.clone(),
            remote_port: member.remote_port,
            remote_socket: member.remote_socket.clone(),
        })
    }

    /// Any reply shows life, a refusal too.
    pub(super) async fn probe(&self, dialer: &Dialer) -> Outcome {
        let limits = Limits {
            time: self.polling.timeout(),
            reply_bytes: 1 << 20,
        };
        outcome(dialer.get(&self.url, "/api/v1/version", limits).await)
    }

    pub(super) fn bounce(&self, env: &Env) -> Outcome {
        let [launchd, systemd] = self.job.clone().unwrap_or_default();
        outcome(
            Manager::of_this_system(env).and_then(|manager| match manager {
                Manager::Launchd => manager.restart(env, &launchd),
                Manager::Systemd => manager.restart(env, &systemd),
            }),
        )
    }

    pub(super) fn check(&self, env: &Env) -> Outcome {
        let port = self.remote_port.unwrap_or(80);
        let url = format!("http://127.0.0.1:{port}/api/v1/version");
        let mut args = vec![url.as_str()];
        if let Some(socket) = self.remote_socket.as_ref().and_then(|path| path.to_str()) {
            args.extend(["--unix-socket", socket]);
        }
        match self.ssh.run(env, CHECK, &args, &[0, NO_DAEMON]) {
            Ok(NO_DAEMON) => Outcome::DaemonIsDown,
            result => outcome(result),
        }
    }

    pub(super) fn restart(&self, env: &Env) -> Outcome {
        outcome(self.ssh.run(env, RESTART, &[], &[0]))
    }
}

fn outcome<T>(result: Result<T, impl ToString>) -> Outcome {
    result.map_or_else(
        |error| Outcome::Failed(error.to_string()),
        |_| Outcome::Done,
    )
}
