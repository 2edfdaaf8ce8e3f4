//! Agents that do what a test says: through the real `shuttle mcp`, and over the real `agent.sock`.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use harness::quote;
use serde_json::{Value, json};

use crate::wait::PATIENCE;
use crate::{Puppet, Sandbox, binary, wait_for, wait_until};

/// A connection to `agent.sock`, a frame at a time. It registers as the process that holds it.
pub struct Adapter {
    pub stream: BufReader<UnixStream>,
    capability: Value,
}

impl Adapter {
    pub fn connect(socket: &Path) -> Option<Self> {
        let stream = UnixStream::connect(socket).ok()?;
        stream.set_read_timeout(Some(PATIENCE)).ok()?;
        Some(Self {
            stream: BufReader::new(stream),
            capability: Value::Null,
        })
    }

    /// Sends `register` with these fields over the usual ones, and returns the answer.
    pub fn register(&mut self, fields: Value) -> Value {
        let cwd = std::env::current_dir().expect("a directory");
        let mut frame = json!({"t": "register", "proto": 1, "harness": "pi", "pid": std::process::id(), "cwd": cwd, "status": "idle"});
        for (key, value) in fields.as_object().expect("an object") {
            frame[key] = value.clone();
        }
        self.send(frame);
        let answer = self.next_frame().unwrap_or_default();
        self.capability = answer["capability"].clone();
        answer
    }

    /// Adds the capability, unless the frame has one. A closed connection shows at the next read.
    pub fn send(&mut self, mut frame: Value) {
        if frame["capability"].is_null() {
            frame["capability"] = self.capability.clone();
        }
        self.stream
            .get_mut()
            .write_all(format!("{frame}\n").as_bytes())
            .ok();
    }

    pub fn next_frame(&mut self) -> Option<Value> {
        let mut line = String::new();
        self.stream.read_line(&mut line).ok()?;
        serde_json::from_str(&line).ok()
    }

    /// The next `deliver` frame, or `None` once the connection has closed.
    pub fn delivery(&mut self) -> Option<Value> {
        loop {
            match self.next_frame()? {
                frame if frame["t"] == "deliver" => return Some(frame),
                _ => self.send(json!({"t": "pong"})),
            }
        }
    }

    pub fn ack(&mut self, delivery: &Value) {
        self.send(json!({"t": "deliver_ack", "id": delivery["id"], "persisted": true}));
    }

    /// Stays registered for ever, and adds each new delivery to a history before it acknowledges.
    pub fn take_deliveries(path: &Path, register: &Value, reconnect: Duration) {
        let socket = config::Env::from_process().paths().agent_socket();
        let history = std::fs::read_to_string(path).unwrap_or_default();
        let id = |line| Some(serde_json::from_str::<Value>(line).ok()?["id"].to_string());
        let mut seen: HashSet<_> = history.lines().filter_map(id).collect();
        let mut file = File::options()
            .create(true)
            .append(true)
            .open(path)
            .expect("open the history");
        loop {
            if let Some(mut adapter) = Self::connect(&socket) {
                adapter.register(register.clone());
                while let Some(delivery) = adapter.delivery() {
                    let line = format!(
                        "{}\n",
                        json!({"id": delivery["id"], "text": delivery["envelope"]})
                    );
                    if seen.insert(delivery["id"].to_string()) {
                        file.write_all(line.as_bytes()).expect("write the history");
                    }
                    adapter.ack(&delivery);
                }
            }
            std::thread::sleep(reconnect);
        }
    }
}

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
    fn spawn(mut command: Command) -> Self {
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
    fn open(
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
        mcp.write(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        mcp
    }

    fn write(&mut self, message: &Value) {
        self.input
            .write_all(format!("{message}\n").as_bytes())
            .expect("write to the server");
    }

    /// The whole JSON-RPC response.
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        self.write(
            &json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}),
        );
        let mut line = String::new();
        self.output
            .read_line(&mut line)
            .expect("read from the server");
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

/// A process of its own that is on the roster, with the tools of an [`Mcp`]. Dropping it kills it.
pub struct ScriptedAgent {
    mcp: Mcp,
    history: PathBuf,
}

impl std::ops::Deref for ScriptedAgent {
    type Target = Mcp;

    fn deref(&self) -> &Mcp {
        &self.mcp
    }
}

impl std::ops::DerefMut for ScriptedAgent {
    fn deref_mut(&mut self) -> &mut Mcp {
        &mut self.mcp
    }
}

impl ScriptedAgent {
    pub fn history_file(&self) -> &Path {
        &self.history
    }

    /// The envelopes that its session has been given, in order, over all its lives.
    pub fn history(&self) -> Vec<String> {
        let lines = std::fs::read_to_string(&self.history).unwrap_or_default();
        let text = |line| {
            Some(
                serde_json::from_str::<Value>(line).ok()?["text"]
                    .as_str()?
                    .to_owned(),
            )
        };
        lines.lines().filter_map(text).collect()
    }

    /// How often `words` stand in its history, as JSON writes them. It is quicker than reading that.
    pub fn count(&self, words: &str) -> usize {
        let lines = std::fs::read_to_string(&self.history).unwrap_or_default();
        lines.matches(words).count()
    }

    /// The first line of each body in its history.
    pub fn bodies(&self) -> Vec<String> {
        self.history()
            .iter()
            .map(|text| text.lines().nth(1).unwrap_or_default().to_owned())
            .collect()
    }

    /// Waits for an envelope that contains `words`.
    #[track_caller]
    pub fn received(&self, words: &str) -> String {
        wait_for(&format!("an agent has received {words:?}"), || {
            self.history().into_iter().find(|text| text.contains(words))
        })
    }

    /// Waits until the daemon has it on the roster.
    #[track_caller]
    pub fn joined(mut self) -> Self {
        wait_until("an agent has joined", || {
            let name = self
                .address()
                .split('@')
                .next()
                .unwrap_or_default()
                .to_owned();
            let agents = self.json("list_agents", json!({}));
            agents
                .as_array()
                .expect("a list")
                .iter()
                .any(|agent| agent["name"] == name)
        });
        self
    }
}

impl Sandbox {
    /// `shuttle mcp` as a child of the test: the operator, unless the test has registered itself.
    pub fn mcp(&self) -> Mcp {
        let mut command = self.command("shuttle");
        command.arg("mcp");
        Mcp::spawn(command)
    }

    /// An agent with this name, on the roster. Asking again for the name resumes its session.
    #[track_caller]
    pub fn scripted(&self, name: &str) -> ScriptedAgent {
        self.spawn_scripted(json!({"session_id": name, "name": name}))
            .joined()
    }

    /// Starts an agent that registers with these fields, `session_id` among them, whenever a daemon is there.
    pub fn spawn_scripted(&self, register: Value) -> ScriptedAgent {
        let (history, [program, args @ ..]) = self.scripted_command(&register);
        let mut command = self.command(program);
        command.args(args);
        ScriptedAgent {
            mcp: Mcp::spawn(command),
            history,
        }
    }

    /// Runs an agent in a worker's pane, so that it is that task's worker, and ends with it.
    #[track_caller]
    pub fn scripted_worker(&self, puppet: &Puppet, name: &str) -> ScriptedAgent {
        let (history, words) = self.scripted_command(&json!({"session_id": name, "name": name}));
        let [input, output] = ["in", "out"].map(|end| history.with_extension(end));
        self.run("mkfifo", [&input, &output]).ok();
        let [from, to] = [&input, &output].map(|path| quote(&path.to_string_lossy()));
        self.tell(
            puppet,
            &format!(
                "{} < {from} > {to} &",
                words.map(|word| quote(&word)).join(" ")
            ),
        );
        let input = File::options()
            .write(true)
            .open(input)
            .expect("open a pipe");
        let output = File::open(output).expect("open a pipe");
        ScriptedAgent {
            mcp: Mcp::open(None, Box::new(input), Box::new(output)),
            history,
        }
        .joined()
    }

    fn scripted_command(&self, register: &Value) -> (PathBuf, [String; 4]) {
        let session = register["session_id"].as_str().expect("a session_id");
        let history = self.root().join(format!("history-{session}.jsonl"));
        // It is built with this program, which is beside it or in `deps`.
        let own = std::env::current_exe().expect("a test knows its own path");
        let program = own
            .ancestors()
            .skip(1)
            .take(2)
            .map(|dir| dir.join("scripted-agent"))
            .find(|path| path.is_file());
        let paths = [
            program.expect("scripted-agent is built"),
            binary("shuttle"),
            history.clone(),
        ];
        let [program, shuttle, file] = paths.map(|path| path.to_string_lossy().into_owned());
        (history, [program, shuttle, file, register.to_string()])
    }
}
