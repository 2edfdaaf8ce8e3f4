//! Codex holds a new session at a dialog until the user has trusted each hook, and asks again when
//! the plugin changes. Only its App Server can say which are trusted, or record that they are.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use fiber::{Error, Result};
use serde_json::{Map, Value, json};

use super::ID;

const PATIENCE: Duration = Duration::from_secs(60);

/// A private `codex app-server`, which ends when this is dropped.
pub(crate) struct CodexHooks {
    server: Child,
    requests: Option<ChildStdin>,
    replies: Receiver<Value>,
}

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::Refused(format!(
        "cannot ask `codex app-server` about hooks: {cause}; start codex and review them there"
    ))
}

impl CodexHooks {
    /// Whether Codex has none of the plugin's hooks left to ask about.
    pub(crate) fn are_trusted() -> Result<bool> {
        Ok(Self::start()?.untrusted()?.is_empty())
    }

    /// Trusts the plugin's hooks, and no others.
    pub(crate) fn trust() -> Result<()> {
        let mut codex = Self::start()?;
        let edit = json!({"keyPath": "hooks.state", "mergeStrategy": "upsert", "value": codex.untrusted()?});
        codex
            .call("config/batchWrite", json!({"edits": [edit]}))
            .map(drop)
    }

    fn start() -> Result<Self> {
        let mut command = Command::new("codex");
        command
            .arg("app-server")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut server = command.spawn().map_err(failed)?;
        let (sender, replies) = channel();
        let output = server.stdout.take().map(BufReader::new);
        std::thread::spawn(move || {
            let lines = output
                .into_iter()
                .flat_map(BufRead::lines)
                .map_while(Result::ok);
            lines
                .filter_map(|line| serde_json::from_str::<Value>(&line).ok())
                .filter(|message| message.get("method").is_none())
                .try_for_each(|reply| sender.send(reply))
        });
        let mut codex = Self {
            requests: server.stdin.take(),
            server,
            replies,
        };
        let client = json!({"name": "felt", "version": env!("CARGO_PKG_VERSION")});
        codex.call("initialize", json!({"clientInfo": client}))?;
        codex.send(&json!({"method": "initialized"}))?;
        Ok(codex)
    }

    /// The entries that `hooks.state` lacks.
    fn untrusted(&mut self) -> Result<Map<String, Value>> {
        let listing = self.call("hooks/list", json!({}))?;
        let hooks = listing["data"][0]["hooks"]
            .as_array()
            .ok_or_else(|| failed("it listed none"))?;
        let entry = |hook: &Value| {
            Some((
                hook["key"].as_str()?.to_owned(),
                json!({"trusted_hash": hook["currentHash"]}),
            ))
        };
        let ours = hooks
            .iter()
            .filter(|hook| hook["pluginId"] == ID && hook["trustStatus"] != "trusted");
        Ok(ours.filter_map(entry).collect())
    }

    fn send(&mut self, message: &Value) -> Result<()> {
        let mut requests = self.requests.iter_mut();
        requests
            .try_for_each(|pipe| pipe.write_all(format!("{message}\n").as_bytes()))
            .map_err(failed)
    }

    fn call(&mut self, method: &str, params: Value) -> Result<Value> {
        self.send(&json!({"id": method, "method": method, "params": params}))?;
        let mut reply = self
            .replies
            .recv_timeout(PATIENCE)
            .map_err(|_| failed("it did not answer"))?;
        match reply["error"]["message"].as_str() {
            Some(message) => Err(failed(message)),
            None => Ok(reply["result"].take()),
        }
    }
}

impl Drop for CodexHooks {
    fn drop(&mut self) {
        // The end of its input lets it leave tidily, even from behind a wrapper script.
        self.requests = None;
        let _ = self.replies.recv_timeout(Duration::from_secs(5));
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}
