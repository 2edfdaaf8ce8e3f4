//! A harness's end of `shuttle mcp`.

use std::fmt::Display;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

/// The client's end of one `shuttle mcp`. Dropping it kills the process that the test started.
pub struct Mcp {
    child: Option<Child>,
    input: Box<dyn Write + Send>,
    output: BufReader<Box<dyn Read + Send>>,
    last_id: u64,
    /// Sent as each call's `_meta.threadId`, as an App Server does.
    pub thread: Option<String>,
}

impl Mcp {
    pub(super) fn spawn(mut command: Command) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("start the server");
        let (input, output) = (
            child.stdin.take().expect("a pipe"),
            child.stdout.take().expect("a pipe"),
        );
        Self::open(Some(child), Box::new(input), Box::new(output))
    }

    /// Opens as Claude Code and Codex do: `server/discover` first.
    pub(super) fn open(
        child: Option<Child>,
        input: Box<dyn Write + Send>,
        output: Box<dyn Read + Send>,
    ) -> Self {
        let mut mcp = Self {
            child,
            input,
            output: BufReader::new(output),
            last_id: 0,
            thread: None,
        };
        mcp.request("server/discover", json!({}));
        let client = json!({"name": "scripted", "version": "1"});
        let opened = mcp.request(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}),
        );
        assert_eq!(
            opened["result"]["serverInfo"]["name"], "shuttle",
            "{opened}"
        );
        mcp.write(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        mcp
    }

    fn write(&mut self, message: impl Display) {
        self.input
            .write_all(format!("{message}\n").as_bytes())
            .expect("write to the server");
    }

    /// The line that answers a request, whose `params` are JSON already.
    pub fn exchange(&mut self, method: &str, params: &str) -> String {
        self.last_id += 1;
        let id = self.last_id;
        self.write(format_args!(
            r#"{{"jsonrpc":"2.0","id":{id},"method":"{method}","params":{params}}}"#
        ));
        let mut line = String::new();
        self.output
            .read_line(&mut line)
            .expect("read from the server");
        line
    }

    /// The whole JSON-RPC response.
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let line = self.exchange(method, &params.to_string());
        serde_json::from_str(&line)
            .unwrap_or_else(|_| panic!("{method} was answered with {line:?}"))
    }

    /// The result's text, as an error if it is marked as one.
    pub fn try_call(&mut self, tool: &str, arguments: Value) -> Result<String, String> {
        let mut params = json!({"name": tool, "arguments": arguments});
        if let Some(thread) = &self.thread {
            params["_meta"] = json!({"threadId": thread});
        }
        let response = self.request("tools/call", params);
        let text = response["result"]["content"][0]["text"].as_str();
        let text = text
            .unwrap_or_else(|| panic!("{tool} gave {response}"))
            .to_owned();
        if response["result"]["isError"] == true {
            Err(text)
        } else {
            Ok(text)
        }
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> String {
        match self.try_call(tool, arguments) {
            Ok(text) => text,
            Err(text) => panic!("{tool} failed: {text}"),
        }
    }

    #[track_caller]
    pub fn json(&mut self, tool: &str, arguments: Value) -> Value {
        serde_json::from_str(&self.call(tool, arguments)).expect("a result in JSON")
    }

    #[track_caller]
    pub fn fails_with(&mut self, tool: &str, arguments: Value, expected: &str) {
        let result = self.try_call(tool, arguments);
        assert!(
            result.as_ref().is_err_and(|text| text.contains(expected)),
            "{tool} gave {result:?}, and not {expected:?}"
        );
    }

    /// Returns the message's id.
    #[track_caller]
    pub fn send(&mut self, to: &str, message: &str) -> String {
        let result = self.call("send_message", json!({"to": to, "message": message}));
        result.split(' ').nth(1).expect("an id").to_owned()
    }

    pub fn address(&mut self) -> String {
        self.call("whoami", json!({}))
            .split(' ')
            .next()
            .unwrap_or_default()
            .to_owned()
    }
}

impl Drop for Mcp {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            child.kill().and_then(|()| child.wait()).ok();
        }
    }
}
