//! The way into a running agent, and the proof that a message has gone in.

mod composer;
mod receipts;
mod usage;

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

pub use composer::{Obstacle, Screen, typeable};
pub use receipts::{History, Receipts, marks};
pub use usage::Usage;

pub use crate::claude::Listing;
pub use crate::codex::{codex_activity, codex_home, queued_marks};

const PATIENCE: Duration = Duration::from_secs(3);

/// The extension for pi or OMP, or the plugin for OpenCode, set to run `shuttle` by that name.
pub fn extension(harness: &str, shuttle: &str) -> String {
    let source = match harness {
        "opencode" => crate::opencode::INBOX,
        _ => crate::pi::INBOX,
    };
    let set = |source: &str, name: &str, default: &str, value: &str| {
        let line = |value: &str| format!("const {name} = {};", Value::from(value));
        source.replacen(&line(default), &line(value), 1)
    };
    let source = set(source, "SHUTTLE", "shuttle", shuttle);
    set(&source, "HARNESS", "pi", harness)
}

/// A socket that takes a line of JSON on each connection: Claude Code's own, or an extension's.
pub struct Slot(UnixStream);

impl Slot {
    /// If this fails, nothing has been sent.
    pub fn open(socket: &Path) -> io::Result<Self> {
        let stream = UnixStream::connect(socket)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        Ok(Self(stream))
    }

    pub fn post(self, session: &str, text: &str) -> io::Result<()> {
        let message = json!({"role": "user", "content": text});
        self.send(&json!({"type": "user", "session": session, "message": message}))
    }

    /// Sets the widget of pi's extension.
    pub fn show_peers(self, lines: &[String]) -> io::Result<()> {
        self.send(&json!({"type": "peers", "lines": lines}))
    }

    /// Whether the agent reads its socket. One that is suspended has yet to see what was posted.
    pub fn is_attended(mut self) -> bool {
        self.0.shutdown(Shutdown::Write).is_ok() && self.0.read(&mut [0]).is_ok()
    }

    fn send(mut self, frame: &Value) -> io::Result<()> {
        self.0.write_all(format!("{frame}\n").as_bytes())
    }
}
