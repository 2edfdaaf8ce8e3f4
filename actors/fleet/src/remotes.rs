//! Edits to `remotes.json`, as the verbs and the route both make and report them.

use config::{Env, FileError, HttpsRoute, NewRemote, Remotes, Removal};
use serde_json::{Value, json};

use crate::tunnels;

/// Adds or replaces an entry. One with nothing but an ssh destination gets a private socket.
pub fn add(env: &Env, mut new: NewRemote) -> Result<String, FileError> {
    if new.ssh.is_some() && new.url.is_none() && new.port.is_none() {
        let socket = tunnels::private_socket(env, new.name.trim());
        new.local_socket
            .get_or_insert(socket.to_string_lossy().into_owned());
    }
    let added = Remotes::add(env, &new)?;
    if config::host_id(env)? == added.name {
        let name = added.name;
        return Ok(format!(
            "Added {name}, which is this host's own id and so is passed over here"
        ));
    }
    Ok(match tunnels::is_kept_here(&added) {
        true => format!(
            "Added {}; `shuttle tunnels install` opens its tunnel",
            added.name
        ),
        false => format!("Added {}", added.name),
    })
}

/// Removes an entry, or hides a host that has none because it was discovered.
pub fn remove(env: &Env, name: &str, is_discovered: bool) -> Result<String, FileError> {
    let had_tunnel = Remotes::load_leniently(env).is_ok_and(|(remotes, _)| {
        let mut entries = remotes.entries.iter();
        entries.any(|entry| entry.name == name && tunnels::is_kept_here(entry))
    });
    match Remotes::remove(env, name, is_discovered)? {
        Removal::Removed if had_tunnel => Ok(format!(
            "Removed {name}; `shuttle tunnels install` closes its tunnel"
        )),
        Removal::Removed => Ok(format!("Removed {name}")),
        Removal::Hidden => Ok(format!(
            "Disabled {name}, which discovery finds; remove it again to undo that"
        )),
        Removal::NoSuchRemote => Err(FileError::Invalid {
            path: env.paths().remotes,
            cause: format!("there is no remote {name:?}; see `shuttle remotes list`"),
        }),
    }
}

/// The file's keys other than its entries, with their defaults filled in.
pub fn header(remotes: &Remotes) -> Value {
    let mut defaults = json!(remotes.polling);
    defaults["discover"] = remotes.discover.into();
    match &remotes.https_route {
        HttpsRoute::System => defaults["tailscale_socket"] = "system".into(),
        HttpsRoute::Tailscale(socket) => defaults["tailscale_socket"] = json!(socket),
        HttpsRoute::Proxy(proxy) => defaults["https_proxy"] = proxy.to_string().into(),
        HttpsRoute::Default | HttpsRoute::Invalid => {}
    }
    json!({"version": 1, "launchd_label_prefix": remotes.launchd_label_prefix, "defaults": defaults})
}
