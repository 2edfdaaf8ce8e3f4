//! Names, and the four forms of address.

use std::fmt;
use std::str::FromStr;

use config::mesh::Projects;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Code, Error, Result};

/// The person at this host, and any caller that is no agent.
pub const OPERATOR: &str = "operator";
/// The sender of bounces. Nothing can be sent to it.
pub const SYSTEM: &str = "transit";
/// The rooms that every project has.
pub const DEFAULT_CHANNELS: [&str; 5] =
    ["general", "dup-check", "learnings", "handoff", "heartbeats"];

const NAME_LIMIT: usize = 32;
const ADDRESS_LIMIT: usize = 4096;
/// No two of these are easily taken for each other.
const SUFFIX_LETTERS: &[u8] = b"abcdefghjkmnpqrstvwxyz23456789";
const ESCAPED_IN_ID: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~')
    .remove(b'+')
    .remove(b':')
    .remove(b'@')
    .remove(b'$')
    .remove(b'&')
    .remove(b'=');

/// A missing host is this one.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Address {
    /// `name@host`. A bare name that no agent has is tried as a fiber's id.
    Agent { name: String, host: Option<String> },
    /// `#room`, or `#project/channel`. It is held without the `#`.
    Room(String),
    /// `fiber:ID@host`, by id or uid: whoever works on it now or next.
    Fiber { fiber: String, host: Option<String> },
    /// Upstream's `shuttle://HOST/HARNESS/ID`.
    Session {
        host: String,
        harness: String,
        id: String,
    },
}

impl Address {
    pub fn agent(name: &str, host: &str) -> Self {
        Self::Agent {
            name: name.to_owned(),
            host: Some(host.to_owned()),
        }
    }

    pub fn fiber(fiber: &str, host: &str) -> Self {
        Self::Fiber {
            fiber: fiber.to_owned(),
            host: Some(host.to_owned()),
        }
    }

    pub fn host(&self) -> Option<&str> {
        match self {
            Self::Agent { host, .. } | Self::Fiber { host, .. } => host.as_deref(),
            Self::Session { host, .. } => Some(host),
            Self::Room(_) => None,
        }
    }

    /// Whether it leads nowhere but to `host`, as that host reads it.
    pub fn is_on(&self, host: &str) -> bool {
        self.host()
            .is_none_or(|own| own == "local" || own.eq_ignore_ascii_case(host))
    }

    fn session(rest: &str) -> Option<Self> {
        let [host, harness, id] = rest.split('/').collect::<Vec<_>>()[..] else {
            return None;
        };
        let plain = percent_decode_str(id).decode_utf8().ok()?;
        let is_canonical = utf8_percent_encode(&plain, ESCAPED_IN_ID).to_string() == id;
        (is_host(host) && is_host(harness) && !id.is_empty() && is_canonical).then(|| {
            Self::Session {
                host: host.to_owned(),
                harness: harness_name(harness).to_owned(),
                id: plain.into_owned(),
            }
        })
    }
}

impl FromStr for Address {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let invalid = || {
            Code::InvalidAddress.because(format!(
                "{text:?} is not an address; write name@host, #room, fiber:ID or shuttle://HOST/HARNESS/ID"
            ))
        };
        // A bare id is written back with its prefix, and must then still be readable.
        let prefix = if text.starts_with("fiber:") {
            ""
        } else {
            "fiber:"
        };
        if prefix.len() + text.len() > ADDRESS_LIMIT {
            return Err(Code::InvalidAddress
                .because(format!("an address holds {ADDRESS_LIMIT} bytes at most")));
        }
        if text.contains(char::is_control) {
            return Err(invalid());
        }
        if let Some(rest) = text.strip_prefix("shuttle://") {
            return Self::session(rest).ok_or_else(invalid);
        }
        if text.starts_with('#') {
            return room_name(text).map(Self::Room);
        }
        let (who, host) = match text.rsplit_once('@') {
            Some((who, host)) if is_host(host) => (who, Some(host.to_owned())),
            Some(_) => return Err(invalid()),
            None => (text, None),
        };
        let is_fiber = |id: &str| !id.is_empty() && id == id.trim();
        match who.strip_prefix("fiber:") {
            Some(id) if is_fiber(id) => Ok(Self::Fiber {
                fiber: id.to_owned(),
                host,
            }),
            None if is_name(who) => Ok(Self::Agent {
                name: who.to_owned(),
                host,
            }),
            None if is_fiber(who) && !who.contains([':', ' ', '@']) => Ok(Self::Fiber {
                fiber: who.to_owned(),
                host,
            }),
            _ => Err(invalid()),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Room(room) => return write!(f, "#{room}"),
            Self::Session { host, harness, id } => {
                return write!(
                    f,
                    "shuttle://{host}/{harness}/{}",
                    utf8_percent_encode(id, ESCAPED_IN_ID)
                );
            }
            Self::Agent { name, .. } => f.write_str(name)?,
            Self::Fiber { fiber, .. } => write!(f, "fiber:{fiber}")?,
        }
        self.host().map_or(Ok(()), |host| write!(f, "@{host}"))
    }
}

impl TryFrom<String> for Address {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Address> for String {
    fn from(address: Address) -> Self {
        address.to_string()
    }
}

fn is_name(text: &str) -> bool {
    text.len() <= NAME_LIMIT
        && text.starts_with(|c: char| c.is_ascii_lowercase())
        && text
            .chars()
            .all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'))
}

pub(crate) fn is_host(text: &str) -> bool {
    (1..=255).contains(&text.len())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

pub(crate) fn harness_name(harness: &str) -> &str {
    if harness == "claude-code" {
        "claude"
    } else {
        harness
    }
}

fn not_a_name(text: &str) -> Error {
    Code::InvalidAddress.because(format!(
        "{text:?} is not a name; use up to {NAME_LIMIT} lower-case letters, digits and hyphens, starting with a letter"
    ))
}

/// Whether an agent may take this name.
pub(crate) fn check_name(name: &str) -> Result<()> {
    match name {
        OPERATOR | SYSTEM => {
            Err(Code::ReservedName.because(format!("{name} is reserved; choose another name")))
        }
        _ if is_name(name) => Ok(()),
        _ => Err(not_a_name(name)),
    }
}

/// Reads `NAME`, `#NAME` or `#project/channel`, and drops the `#`.
pub fn room_name(text: &str) -> Result<String> {
    let room = text.trim();
    let room = room.strip_prefix('#').unwrap_or(room);
    let is_valid = match room.split_once('/') {
        Some((project, channel)) => {
            Projects::is_name(project) && DEFAULT_CHANNELS.contains(&channel)
        }
        None => is_name(room),
    };
    is_valid
        .then(|| room.to_owned())
        .ok_or_else(|| not_a_name(room))
}

/// The room that someone in `project` means: a default channel is the project's own.
pub(crate) fn room_in(project: &str, room: &str) -> String {
    match DEFAULT_CHANNELS.contains(&room) {
        true => format!("{project}/{room}"),
        false => room.to_owned(),
    }
}

/// The project whose default channel this is, if it is one.
pub(crate) fn project_of_room(room: &str) -> Option<&str> {
    Some(room.split_once('/')?.0)
}

/// The names that an unnamed agent may get, best first. They follow from its token, so that a
/// session has the same name after a restart even where nothing was written down.
pub(crate) fn automatic_names(harness: &str, token: &str) -> impl Iterator<Item = String> {
    let stem: String = harness
        .chars()
        .filter(char::is_ascii_lowercase)
        .take(16)
        .collect();
    let stem = if stem.is_empty() {
        "agent".to_owned()
    } else {
        stem
    };
    (0u32..).map(move |round| {
        let digest = Sha256::digest(format!("{token} {round}"));
        let letter =
            |byte: &u8| char::from(SUFFIX_LETTERS[usize::from(*byte) % SUFFIX_LETTERS.len()]);
        format!(
            "{stem}-{}",
            digest[..4].iter().map(letter).collect::<String>()
        )
    })
}
