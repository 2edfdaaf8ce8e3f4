//! Hosts that list each other, and what their boards show.

use std::collections::BTreeMap;
use std::net::TcpStream;
use std::ops::Deref;
use std::time::Duration;

use e2e::{Daemon, Sandbox, wait_for, wait_until};
use serde_json::{Value, json};

pub(super) struct Host {
    pub(super) name: &'static str,
    pub(super) daemon: Option<Daemon>,
    sandbox: Sandbox,
}

impl Deref for Host {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Host {
    pub(super) fn start(name: &'static str) -> Self {
        Self::start_in(name, Sandbox::with_puppet())
    }

    pub(super) fn start_in(name: &'static str, mut sandbox: Sandbox) -> Self {
        sandbox.set_env("SHUTTLE_HOST", name);
        Self {
            name,
            daemon: Some(sandbox.start_daemon()),
            sandbox,
        }
    }

    /// Two hosts with a link each way.
    pub(super) fn pair() -> (Self, Self) {
        let (a, b) = (Self::start("a"), Self::start("b"));
        a.follow(&[("b", b.url())]);
        b.follow(&[("a", a.url())]);
        (a, b)
    }

    /// Writes `remotes.json`, with so much patience that a loaded machine makes no host stale.
    pub(super) fn list(&self, remotes: &[(&str, String)]) {
        self.list_with_patience(remotes, 120);
    }

    pub(super) fn list_with_patience(&self, remotes: &[(&str, String)], seconds: u32) {
        let entry = |(name, url): &(&str, String)| json!({"name": name, "url": url});
        let file = json!({
            "defaults": {"discover": false, "poll_interval_ms": 250, "request_timeout_ms": 5000, "stale_multiplier": 4 * seconds},
            "remotes": remotes.iter().map(entry).collect::<Vec<_>>(),
        });
        self.write(self.paths().remotes, &file.to_string());
    }

    #[track_caller]
    pub(super) fn follow(&self, remotes: &[(&str, String)]) {
        self.list(remotes);
        for (name, _) in remotes {
            self.wait_for_origin(name, false);
        }
    }

    #[track_caller]
    pub(super) fn wait_for_origin(&self, name: &str, is_stale: bool) -> Value {
        wait_for(
            &format!("{} sees {name} with stale {is_stale}", self.name),
            || {
                let origin = self.get("/fibers/composite").ok()["origins"][name].take();
                (origin["stale"] == is_stale).then_some(origin)
            },
        )
    }

    /// Adds a task of its own, and returns its ULID once the daemon has it. Any host can run it.
    pub(super) fn add(&self, id: &str, status: &str) -> String {
        self.write_task(
            id,
            status,
            &format!("host: {}\nproject_dir: '~'", self.name),
        );
        let row = self.wait_for_row(self.name, id, |_| true);
        row["fiber"]["id"].as_str().unwrap().to_owned()
    }

    /// What a sync of the store would do to one fiber.
    pub(super) fn copy_to(&self, other: &Self, id: &str) {
        other.write(other.fiber_path(id), &self.fiber_text(id));
    }

    pub(super) fn row(&self, origin: &str, id: &str) -> Option<Value> {
        let board = self.get("/fibers/composite").ok();
        let mut rows = board["fibers"].as_array().unwrap().iter();
        (rows.find(|row| row["origin"] == origin && row["fiber"]["slug"] == id)).cloned()
    }

    #[track_caller]
    pub(super) fn wait_for_row(
        &self,
        origin: &str,
        id: &str,
        holds: impl Fn(&Value) -> bool,
    ) -> Value {
        wait_for(
            &format!("{} has the expected {id} of {origin}", self.name),
            || self.row(origin, id).filter(&holds),
        )
    }

    #[track_caller]
    pub(super) fn wait_for_hold(&self, id: &str, code: &str) {
        wait_until(&format!("{} holds {id} as {code}", self.name), || {
            self.row(self.name, id)
                .is_some_and(|row| row["card"]["reason"]["code"] == code)
        });
    }
}

pub(super) fn is_running(row: &Value) -> bool {
    row["runtime"].is_object()
}

/// A client of `/stream`, which keeps what the page would.
pub(super) struct Page {
    socket: tungstenite::WebSocket<TcpStream>,
    pub(super) rows: BTreeMap<String, Value>,
    pub(super) peers: Value,
    pub(super) revision: u64,
}

impl Page {
    pub(super) fn open(host: &Sandbox) -> Self {
        let stream = TcpStream::connect(("127.0.0.1", host.port())).unwrap();
        stream
            .set_read_timeout(Some(Duration::from_secs(90)))
            .unwrap();
        let url = format!("ws://127.0.0.1:{}/api/v1/stream", host.port());
        Self {
            socket: tungstenite::client(url, stream).unwrap().0,
            rows: BTreeMap::new(),
            peers: Value::Null,
            revision: 0,
        }
    }

    #[track_caller]
    pub(super) fn until(&mut self, what: &str, holds: impl Fn(&Self) -> bool) {
        wait_until(what, || {
            holds(self) || {
                self.receive();
                holds(self)
            }
        });
    }

    fn receive(&mut self) {
        let mut message: Value =
            serde_json::from_slice(&self.socket.read().unwrap().into_data()).unwrap();
        for key in message["removed"].as_array().into_iter().flatten() {
            self.rows.remove(key.as_str().unwrap());
        }
        for row in message["rows"].as_array().into_iter().flatten() {
            self.rows
                .insert(row["card"]["key"].as_str().unwrap().to_owned(), row.clone());
        }
        if message["peers"].is_array() {
            self.peers = message["peers"].take();
        }
        self.revision = message["revision"].as_u64().unwrap_or(self.revision);
    }

    pub(super) fn cards(&self, id: &str) -> Vec<&Value> {
        (self.rows.values())
            .filter(|row| row["fiber"]["slug"] == id)
            .collect()
    }
}
