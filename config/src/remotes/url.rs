//! The addresses in `remotes.json`, and the alphabets that keep its values out of a shell's syntax.

use std::fmt;
use std::net::Ipv6Addr;
use std::path::PathBuf;
use std::str::FromStr;

/// A host, in lower case and without brackets, and a port.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
pub struct Authority {
    pub host: String,
    pub port: u16,
}

impl Authority {
    fn parse(text: &str, default_port: Option<u16>) -> Result<Self, String> {
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if !port.contains(']') => (host, port.parse().ok()),
            _ => (text, default_port),
        };
        let literal = host.strip_prefix('[').and_then(|ip| ip.strip_suffix(']'));
        let host = match literal.map(Ipv6Addr::from_str) {
            Some(Ok(ip)) => ip.to_string(),
            None if is_host_name(host) => host.to_ascii_lowercase(),
            _ => return Err("its host must be an IP address, or letters, digits, . and -".into()),
        };
        match port {
            Some(port @ 1..) => Ok(Self { host, port }),
            _ => Err("it needs a port from 1 to 65535".into()),
        }
    }

    /// Reads `[http(s)://][user@]host:port`.
    pub(super) fn of_proxy(text: &str) -> Result<Self, String> {
        let rest = match text.split_once("://") {
            Some(("http" | "https", rest)) => rest,
            Some(_) => return Err("write it as http://host:port".into()),
            None => text,
        };
        let rest = rest.strip_suffix('/').unwrap_or(rest);
        if rest.contains(['/', '?', '#']) {
            return Err("write it as http://host:port, with no path or query".into());
        }
        Self::parse(rest.rsplit('@').next().unwrap_or(rest), None)
    }

    fn text_unless(&self, default_port: u16) -> String {
        let mut text = match self.host.contains(':') {
            true => format!("[{}]", self.host),
            false => self.host.clone(),
        };
        if self.port != default_port {
            text += &format!(":{}", self.port);
        }
        text
    }
}

impl fmt::Display for Authority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text_unless(0))
    }
}

/// Where a peer's daemon answers. `prefix` is empty, or the path under which a proxy publishes it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum PeerUrl {
    Http {
        authority: Authority,
        prefix: String,
    },
    Https {
        authority: Authority,
        prefix: String,
    },
    /// The near end of a tunnel.
    Unix(PathBuf),
}

impl PeerUrl {
    pub fn https_authority(&self) -> Option<&Authority> {
        match self {
            Self::Https { authority, .. } => Some(authority),
            _ => None,
        }
    }

    /// What a request to this peer sends as `Host`.
    pub fn host_header(&self) -> String {
        match self {
            Self::Http { authority, .. } => authority.text_unless(80),
            Self::Https { authority, .. } => authority.text_unless(443),
            Self::Unix(_) => "localhost".to_owned(),
        }
    }

    /// What goes before a request's path.
    pub fn prefix(&self) -> &str {
        match self {
            Self::Http { prefix, .. } | Self::Https { prefix, .. } => prefix,
            Self::Unix(_) => "",
        }
    }
}

impl FromStr for PeerUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (scheme, rest) = text.trim().split_once("://").unwrap_or_default();
        let (authority, prefix) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let prefix = match prefix.trim_end_matches('/') {
            "" => Ok(String::new()),
            prefix if is_clean_path(prefix) => Ok(prefix.to_owned()),
            _ => Err(format!("its path must be {CLEAN_PATH}")),
        };
        match scheme.to_ascii_lowercase().as_str() {
            "http" => Ok(Self::Http {
                authority: Authority::parse(authority, Some(80))?,
                prefix: prefix?,
            }),
            "https" => Ok(Self::Https {
                authority: Authority::parse(authority, Some(443))?,
                prefix: prefix?,
            }),
            "unix" => socket_path(rest).map(Self::Unix),
            _ => Err("it must start with https://, http:// or unix://".into()),
        }
    }
}

impl fmt::Display for PeerUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Http { prefix, .. } => write!(f, "http://{}{prefix}", self.host_header()),
            Self::Https { prefix, .. } => write!(f, "https://{}{prefix}", self.host_header()),
            Self::Unix(path) => write!(f, "unix://{}", path.display()),
        }
    }
}

impl serde::Serialize for PeerUrl {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for PeerUrl {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        text.parse().map_err(serde::de::Error::custom)
    }
}

const CLEAN_PATH: &str =
    "absolute, of letters, digits and . _ / @ + -, with no empty, . or .. part";

fn is_made_of(text: &str, marks: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || marks.contains(c);
    !text.is_empty() && text.chars().all(is_allowed)
}

pub(crate) fn is_host_name(text: &str) -> bool {
    is_made_of(text, ".-")
}

fn is_clean_path(text: &str) -> bool {
    let is_clean = |part: &str| is_made_of(part, "._@+-") && part != "." && part != "..";
    text.strip_prefix('/')
        .is_some_and(|rest| rest.split('/').all(is_clean))
}

pub(super) fn socket_path(text: &str) -> Result<PathBuf, String> {
    match is_clean_path(text) {
        true => Ok(text.into()),
        false => Err(format!("the path must be {CLEAN_PATH}")),
    }
}

/// A value that no shell, unit file or option parser reads as anything but itself.
pub(super) fn word(text: &str, marks: &str) -> Result<String, String> {
    match is_made_of(text, marks) && !text.starts_with(['-', '.']) {
        true => Ok(text.to_owned()),
        false => Err(format!(
            "use only letters, digits and {marks:?}, with no - or . at the start"
        )),
    }
}
