//! The job that keeps one tunnel open.

use std::path::{Path, PathBuf};

use config::{Env, Remote, program};

use super::TunnelError;
use crate::service::Job;

/// Set in every job to the `remotes.json` that asked for it, which is how pruning knows its own.
pub(super) const OWNER_VARIABLE: &str = "SHUTTLE_TUNNEL_OF";

const OPTIONS: [&str; 7] = [
    "ServerAliveInterval=30",
    "ServerAliveCountMax=3",
    "ControlMaster=no",
    "ExitOnForwardFailure=yes",
    "BatchMode=yes",
    "StreamLocalBindUnlink=yes",
    "StreamLocalBindMask=0177",
];

/// Asks the user's own connection to carry the tunnel, whenever there is one. `-O` only ever talks
/// to a control socket, so this cannot log in. The user's configuration is read for that socket's
/// path alone, lest its other forwards be cancelled with ours.
///
/// The forward belongs to that connection, and outlives this job unless it is cancelled. systemd
/// sends TERM to each process of a stopping unit, those that appear meanwhile too, so the ssh that
/// cancels it has to ignore TERM.
const MULTIPLEX: &str = "ssh=$1 host=$2 forward=$3 socket=$4; \
    ask() { master=$(\"$ssh\" -G \"$host\" | sed -n 's/^controlpath //p'); \
    \"$ssh\" -F /dev/null -S \"$master\" -O \"$1\" -L \"$forward\" \"$host\"; }; \
    trap 'trap \"\" TERM INT; ask cancel; exit 0' TERM INT; \
    while :; do \
    if \"$ssh\" -O check \"$host\" 2>/dev/null; then \
    ask forward || { [ -S \"$socket\" ] && rm \"$socket\" && ask forward; }; \
    fi; sleep 30 & wait $!; done";

pub(super) fn job(
    env: &Env,
    remote: &Remote,
    label: String,
    log_dir: &Path,
    autossh: Option<&Path>,
) -> Result<Job, TunnelError> {
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let find = |name| program::find(env, name).ok_or(TunnelError::Missing(name));
    // `localhost` could also mean ::1, where the daemon does not listen and another user might.
    let end = |socket: &Option<PathBuf>, port: Option<u16>| {
        let on_port = || format!("127.0.0.1:{}", port.unwrap_or_default());
        socket.as_deref().map_or_else(on_port, text)
    };
    let forward = format!(
        "{}:{}",
        end(&remote.local_socket, remote.port),
        end(&remote.remote_socket, remote.remote_port)
    );
    let (ssh, host) = (
        text(&find("ssh")?),
        remote.ssh.as_ref().unwrap_or(&remote.name),
    );

    let mut variables = vec![(OWNER_VARIABLE, text(&env.paths().remotes))];
    variables.extend(env.get("PATH").map(|path| ("PATH", path.to_owned())));
    let (program, args): (PathBuf, Vec<String>) = if remote.tunnel.multiplex {
        let socket = remote.local_socket.as_deref().map(text).unwrap_or_default();
        let args = [
            "-c",
            MULTIPLEX,
            "shuttle-tunnel",
            &ssh,
            host,
            &forward,
            &socket,
        ];
        ("/bin/sh".into(), args.map(String::from).into())
    } else {
        // launchd's own agent has another path after every boot, and launchd supplies it.
        let agent = env
            .get("SSH_AUTH_SOCK")
            .filter(|path| !path.contains("com.apple.launchd"));
        variables.extend(agent.map(|path| ("SSH_AUTH_SOCK", path.to_owned())));
        variables.extend([("AUTOSSH_GATETIME", "0".to_owned()), ("AUTOSSH_PATH", ssh)]);
        let args = ["-N", "-M", "0", "-S", "none"]
            .into_iter()
            .chain(OPTIONS.into_iter().flat_map(|option| ["-o", option]))
            .chain(["-L", &forward, host]);
        let program = autossh.map_or_else(|| find("autossh"), |path| Ok(path.to_owned()))?;
        (program, args.map(String::from).collect())
    };
    Ok(Job {
        label,
        description: format!("shuttle tunnel to {}", remote.name),
        program,
        args,
        env: variables,
        log: log_dir.join(format!("tunnel-{}.log", remote.name)),
        leaves_children: false,
    })
}
