//! A relay between shuttle and the App Server, which records what is sent and can hold it up.

use std::io::ErrorKind;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;
use tungstenite::{Error, Message, WebSocket};

use super::rig::Rig;

#[derive(Default)]
struct Shared {
    sent: Vec<Value>,
    /// The method at which the next connection to send it stalls, and whether the server gets it.
    trap: Option<(&'static str, bool)>,
}

#[derive(Clone, Default)]
pub(super) struct Relay(Arc<Mutex<Shared>>);

impl Relay {
    /// Call it before the daemon starts.
    pub(super) fn insert(rig: &mut Rig) -> Self {
        let (path, server) = (rig.sandbox.root().join("relay.sock"), rig.server_socket());
        let listener = UnixListener::bind(&path).unwrap();
        rig.sandbox.set_env("SHUTTLE_CODEX_SOCKET", path);
        let relay = Self::default();
        let serving = relay.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (relay, server) = (serving.clone(), server.clone());
                std::thread::spawn(move || relay.serve(client, &server));
            }
        });
        relay
    }

    pub(super) fn sent(&self) -> Vec<Value> {
        self.0.lock().unwrap().sent.clone()
    }

    pub(super) fn stall_at(&self, method: &'static str, reaches_server: bool) {
        self.0.lock().unwrap().trap = Some((method, reaches_server));
    }

    pub(super) fn has_stalled(&self) -> bool {
        self.0.lock().unwrap().trap.is_none()
    }

    fn serve(&self, client: UnixStream, server: &Path) -> Option<()> {
        let mut client = tungstenite::accept(client).ok()?;
        let server = UnixStream::connect(server.canonicalize().ok()?).ok()?;
        let (mut server, _) = tungstenite::client("ws://localhost/", server).ok()?;
        for socket in [&client, &server] {
            let brief = Some(Duration::from_millis(2));
            socket.get_ref().set_read_timeout(brief).ok()?;
        }
        loop {
            if let Some(frame @ Message::Text(_)) = poll(&mut client)? {
                let message: Value = serde_json::from_str(frame.to_text().ok()?).ok()?;
                let mut shared = self.0.lock().unwrap();
                let trap = shared
                    .trap
                    .take_if(|(method, _)| message["method"] == *method);
                shared.sent.push(message);
                if trap.is_none_or(|(_, reaches_server)| reaches_server) {
                    server.send(frame).ok()?;
                }
                drop(shared);
                while trap.is_some() {
                    poll(&mut client)?;
                    poll(&mut server)?;
                }
            }
            if let Some(frame @ Message::Text(_)) = poll(&mut server)? {
                client.send(frame).ok()?;
            }
        }
    }
}

/// A frame if one has come, or `None` once the socket is closed.
fn poll(socket: &mut WebSocket<UnixStream>) -> Option<Option<Message>> {
    match socket.read() {
        Err(Error::Io(error)) if error.kind() == ErrorKind::WouldBlock => Some(None),
        read => read.ok().map(Some),
    }
}
