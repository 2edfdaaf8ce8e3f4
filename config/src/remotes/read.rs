//! From the file's JSON to [`Remotes`], one entry at a time so that a bad one costs only itself.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::url::{socket_path, word};
use super::{
    Authority, DEFAULT_REMOTE_PORT, HttpsRoute, PeerUrl, Polling, Remote, RemoteSource, Remotes,
    SOCKET_KEY, Tunnel, TunnelManager,
};
use crate::{FileError, is_valid_host_id, json_file};

/// The file as an object with a `remotes` list, whichever form it was written in.
pub(super) fn document(path: &Path, json: Option<Value>) -> Result<Value, FileError> {
    let mut document = match json.unwrap_or(json!([])) {
        list @ Value::Array(_) => json!({"version": 1, "remotes": list}),
        other => other,
    };
    json_file::check_version(path, &document)?;
    // A list under another name is a misspelling; reading it as empty would drop every host.
    let has_no_list = |keys: &Map<String, Value>| !keys.values().any(Value::is_array);
    if document["remotes"].is_null() && document.as_object().is_some_and(has_no_list) {
        document["remotes"] = json!([]);
    }
    if document["remotes"].is_array() {
        return Ok(document);
    }
    let example = json!({"version": 1, "remotes": [{"name": "server", "port": 4001}]});
    let cause = format!("expected a list of remotes, as in {example}");
    Err(FileError::invalid(path, cause))
}

pub(super) fn document_at(path: &Path) -> Result<Value, FileError> {
    document(path, json_file::read(path)?)
}

pub(super) fn strictly(document: &Value, path: &Path) -> Result<Remotes, FileError> {
    let (remotes, faults) = leniently(document, path);
    faults.into_iter().next().map_or(Ok(remotes), Err)
}

pub(super) fn leniently(document: &Value, path: &Path) -> (Remotes, Vec<FileError>) {
    let mut faults = Vec::new();
    let mut remotes = file_wide(document, &mut faults);
    let list = document["remotes"].as_array().into_iter().flatten();
    for (index, value) in list.enumerate() {
        let read = entry(value, remotes.polling);
        match read.and_then(|entry| check_unique(entry, &remotes)) {
            Ok(entry) => remotes.entries.push(entry),
            Err(fault) => {
                let name = name_of(value);
                let label =
                    name.map_or_else(|| (index + 1).to_string(), |name| format!("{name:?}"));
                faults.push(format!("remote {label}: {fault}"));
                remotes.unusable.extend(name.map(str::to_owned));
            }
        }
    }
    let faults = faults.iter().map(|fault| FileError::invalid(path, fault));
    (remotes, faults.collect())
}

pub(super) fn name_of(entry: &Value) -> Option<&str> {
    entry["name"].as_str().map(str::trim)
}

fn file_wide(document: &Value, faults: &mut Vec<String>) -> Remotes {
    fn or<T>(read: Result<T, String>, fallback: T, faults: &mut Vec<String>) -> T {
        read.map_err(|fault| faults.push(fault)).unwrap_or(fallback)
    }
    let mut remotes = Remotes::default();
    let mut top = or(Keys::of(document, ""), Keys::default(), faults);
    let prefix = top.text("launchd_label_prefix", |text| word(text, "._-"));
    if let Some(prefix) = or(prefix, None, faults) {
        remotes.launchd_label_prefix = prefix;
    }
    let defaults = Keys::of(&document["defaults"], "defaults.");
    let Some(mut defaults) = or(defaults.map(Some), None, faults) else {
        remotes.https_route = HttpsRoute::Invalid;
        return remotes;
    };
    remotes.discover = or(defaults.flag("discover"), Some(false), faults).unwrap_or(true);
    remotes.polling = or(defaults.polling(remotes.polling), remotes.polling, faults);
    remotes.https_route = or(https_route(&mut defaults), HttpsRoute::Invalid, faults);
    remotes
}

fn https_route(defaults: &mut Keys) -> Result<HttpsRoute, String> {
    let proxy = defaults.text("https_proxy", Authority::of_proxy)?;
    let socket = defaults.text(SOCKET_KEY, |text| match text {
        "system" => Ok(HttpsRoute::System),
        path => socket_path(path).map(HttpsRoute::Tailscale),
    })?;
    match (proxy, socket) {
        (Some(_), Some(HttpsRoute::Tailscale(_))) => {
            Err("defaults.https_proxy and defaults.tailscale_socket are both set; keep one".into())
        }
        (Some(proxy), _) => Ok(HttpsRoute::Proxy(proxy)),
        (None, socket) => Ok(socket.unwrap_or(HttpsRoute::Default)),
    }
}

fn entry(value: &Value, polling: Polling) -> Result<Remote, String> {
    let mut keys = Keys::of(value, "")?;
    let name = keys.text("name", |name| match is_valid_host_id(name) {
        true => Ok(name.to_owned()),
        false => Err("use that host's id: up to 64 letters, digits and inner . _ -".into()),
    })?;
    let name = name.ok_or("it has no name; use that host's id")?;
    let enabled = keys.flag("enabled")?.unwrap_or(true);

    let port = keys.port("port")?;
    let local_socket = keys.text("local_socket", socket_path)?;
    let near_end = match (port, &local_socket) {
        (Some(_), Some(_)) => return Err("port and local_socket are both set; keep one".into()),
        (Some(port), None) => format!("http://127.0.0.1:{port}").parse().ok(),
        (None, socket) => socket.clone().map(PeerUrl::Unix),
    };
    let has_tunnel = near_end.is_some();
    let written = keys.text("url", |text| Ok((text.to_owned(), text.parse()?)))?;
    let (url_text, url) = written
        .or(near_end.map(|url| (url.to_string(), url)))
        .unzip();
    if enabled && url.is_none() {
        return Err("it needs a url, or the port of a tunnel".into());
    }

    let remote_socket = keys.text("remote_socket", socket_path)?;
    let remote_port = match (keys.port("remote_port")?, &remote_socket) {
        (Some(_), Some(_)) => {
            return Err("remote_port and remote_socket are both set; keep one".into());
        }
        (None, None) => Some(DEFAULT_REMOTE_PORT),
        (port, _) => port,
    };
    let ssh = keys.text("ssh", |text| word(text, "._-@:/+"))?;
    let display = keys.text("display", |text| Ok(text.replace(char::is_control, " ")))?;
    keys.take("source");
    Ok(Remote {
        display: display.unwrap_or_else(|| name.clone()),
        ssh: ssh.or_else(|| has_tunnel.then(|| name.clone())),
        tunnel: tunnel(&keys.take("tunnel"), has_tunnel)?,
        polling: keys.polling(polling)?,
        source: RemoteSource::Configured,
        other: keys.rest,
        name,
        url,
        url_text,
        port,
        local_socket,
        remote_port,
        remote_socket,
        enabled,
    })
}

fn tunnel(value: &Value, has_tunnel: bool) -> Result<Tunnel, String> {
    let mut keys = Keys::of(value, "tunnel.")?;
    let manager = keys.text("manager", |name| match name {
        "none" => Ok(TunnelManager::None),
        "launchd" | "systemd" if !has_tunnel => Err("give the tunnel a port, or use none".into()),
        "launchd" => Ok(TunnelManager::Launchd),
        "systemd" => Ok(TunnelManager::Systemd),
        _ => Err("use launchd, systemd or none".into()),
    })?;
    Ok(Tunnel {
        manager: manager.unwrap_or(match (has_tunnel, cfg!(target_os = "macos")) {
            (false, _) => TunnelManager::None,
            (true, true) => TunnelManager::Launchd,
            (true, false) => TunnelManager::Systemd,
        }),
        multiplex: keys.flag("multiplex")?.unwrap_or(false),
        label: keys.text("label", |text| word(text, "._-"))?,
    })
}

fn check_unique(entry: Remote, earlier: &Remotes) -> Result<Remote, String> {
    fn shared<T: PartialEq>(a: Option<T>, b: Option<T>) -> bool {
        a.is_some() && a == b
    }
    let has_socket = matches!(earlier.https_route, HttpsRoute::Tailscale(_));
    for other in &earlier.entries {
        let what = if other.name == entry.name {
            "name"
        } else if shared(other.port, entry.port) {
            "port"
        } else if shared(other.local_socket.as_ref(), entry.local_socket.as_ref()) {
            "local_socket"
        } else if has_socket
            && other.enabled
            && entry.enabled
            && shared(other.https_authority(), entry.https_authority())
        {
            "https authority"
        } else {
            continue;
        };
        let other = &other.name;
        return Err(format!(
            "{other:?} already has its {what}; change or remove one"
        ));
    }
    Ok(entry)
}

/// An object's unread keys. Null, blank text and 0 all count as unset.
#[derive(Default)]
struct Keys {
    prefix: &'static str,
    rest: Map<String, Value>,
}

impl Keys {
    fn of(value: &Value, prefix: &'static str) -> Result<Self, String> {
        let rest = match value {
            Value::Object(keys) => keys.clone(),
            Value::Null => Map::new(),
            _ => {
                let name = prefix.strip_suffix('.').unwrap_or("it");
                return Err(format!("{name} is {value}; it must be an object"));
            }
        };
        Ok(Self { prefix, rest })
    }

    fn take(&mut self, key: &str) -> Value {
        self.rest.shift_remove(key).unwrap_or_default()
    }

    fn read<T>(
        &mut self,
        key: &str,
        read: impl FnOnce(&Value) -> Result<Option<T>, String>,
    ) -> Result<Option<T>, String> {
        match self.take(key) {
            Value::Null => Ok(None),
            value => read(&value).map_err(|why| format!("{}{key} is {value}; {why}", self.prefix)),
        }
    }

    fn text<T>(
        &mut self,
        key: &str,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<Option<T>, String> {
        self.read(key, |value| {
            match value.as_str().ok_or("it must be a string")?.trim() {
                "" => Ok(None),
                text => parse(text).map(Some),
            }
        })
    }

    fn flag(&mut self, key: &str) -> Result<Option<bool>, String> {
        self.read(key, |value| {
            Ok(Some(value.as_bool().ok_or("use true or false")?))
        })
    }

    fn number<T: TryFrom<u64>>(&mut self, key: &str, max: u32) -> Result<Option<T>, String> {
        self.read(key, |value| match value.as_u64() {
            Some(0) => Ok(None),
            number => number
                .and_then(|number| number.try_into().ok())
                .map(Some)
                .ok_or_else(|| format!("use a whole number from 1 to {max}, without quotes")),
        })
    }

    fn port(&mut self, key: &str) -> Result<Option<u16>, String> {
        self.number(key, u16::MAX.into())
    }

    fn polling(&mut self, defaults: Polling) -> Result<Polling, String> {
        let mut or = |key, default| self.number(key, u32::MAX).map(|n| n.unwrap_or(default));
        Ok(Polling {
            poll_interval_ms: or("poll_interval_ms", defaults.poll_interval_ms)?,
            request_timeout_ms: or("request_timeout_ms", defaults.request_timeout_ms)?,
            stale_multiplier: or("stale_multiplier", defaults.stale_multiplier)?,
        })
    }
}
