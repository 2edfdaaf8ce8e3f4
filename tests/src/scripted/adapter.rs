//! An adapter's end of `agent.sock`.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

use crate::wait::PATIENCE;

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
