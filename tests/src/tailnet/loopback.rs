//! A node's connections to its own loopback, after Tailscale's `wgengine/netstack` and `proxymap`.

use std::io::{self, Read};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpStream, UnixStream};
use tokio::time::sleep;

use super::{Net, Node};

/// The waits, in milliseconds, before each look for a record that may still be on its way.
const WHOIS_WAITS: [u64; 5] = [0, 10, 20, 50, 100];

/// A running `fake-tailscaled`.
pub(super) struct Process(Child);

impl Process {
    pub(super) fn start(local_api: &Path, answers: &Path, dials: &Path) -> io::Result<Self> {
        let test = std::env::current_exe()?;
        let programs = test.ancestors().nth(2).expect("tests run from deps");
        let mut command = Command::new(programs.join("fake-tailscaled"));
        command.args([local_api, answers, dials]).env_clear();
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = Self(command.spawn()?);
        let ready = process.0.stdout.as_mut().expect("its output is piped");
        ready.read_exact(&mut [0])?;
        Ok(process)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Connects from the node's tailscaled, and gives the port that the connection is from.
pub(super) async fn dial(node: &Node, port: u16) -> io::Result<(UnixStream, u16)> {
    let mut stream = UnixStream::connect(&node.dial_socket).await?;
    stream.write_u16(port).await?;
    let from = stream.read_u16().await?;
    Ok((stream, from))
}

/// Passes a connection on untouched. It dials first, then records the caller, and then copies.
pub(super) async fn forward(net: Net, from: String, to: String, port: u16, mut client: TcpStream) {
    let node = net.node(&to);
    let Ok((mut backend, source)) = dial(&node, port).await else {
        return;
    };
    let source = format!("127.0.0.1:{source}");
    sleep(node.record_delay).await;
    // `serve --tcp` keeps no record.
    if node.serves_raw != Some(port) {
        net.edit(&to, |node| drop(node.records.insert(source.clone(), from)));
    }
    copy_bidirectional(&mut client, &mut backend).await.ok();
    net.edit(&to, |node| drop(node.records.remove(&source)));
}

pub(super) async fn who_is(net: &Net, name: &str, source: &str) -> Option<Value> {
    for wait in WHOIS_WAITS {
        sleep(Duration::from_millis(wait)).await;
        if let Some(caller) = net.node(name).records.get(source) {
            let caller = net.nodes.borrow().get(caller)?.clone();
            let mut node = json!({"Addresses": [format!("{}/32", caller.address)]});
            if !caller.tags.is_empty() {
                node["Tags"] = json!(caller.tags);
            }
            return Some(json!({"Node": node, "UserProfile": {"LoginName": caller.login}}));
        }
    }
    None
}

pub(super) fn serve_config(node: &Node) -> Value {
    let mut config = Value::Null;
    if node.serves.is_some() {
        config["TCP"]["443"] = json!({"HTTPS": true});
    }
    if let Some(port) = node.serves_raw {
        config["TCP"][port.to_string()] = json!({"TCPForward": format!("127.0.0.1:{port}")});
    }
    config
}
