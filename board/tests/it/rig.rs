//! A daemon in this process, with its own home, store, port and tmux server.

use std::path::PathBuf;
use std::time::Duration;

use config::{Env, Listen};
use dispatch::Control;
use futures_util::StreamExt;
use runtime::{Supervisor, Tree, TreeView};
use serde_json::{Value, json};
use stores::{LiveSettings, Pace, Settings, Stores};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UnixStream};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::{self, client::IntoClientRequest};
use tokio_util::either::Either;

pub(crate) const PATIENCE: Duration = Duration::from_secs(60);
pub(crate) const ULID: &str = "01ARZ3NDEKTSV4RRFFQ69G5FAV";

type Connection = Either<TcpStream, UnixStream>;

pub(crate) struct Home {
    pub(crate) root: PathBuf,
    pub(crate) env: Env,
    _dir: TempDir,
}

impl Home {
    /// Has one store, `project`, and one agent, `idler`, which runs until it is stopped.
    pub(crate) fn new() -> Self {
        // macOS's own temporary directory is too long for a socket's path.
        let dir = tempfile::tempdir_in("/tmp").unwrap();
        let root = dir.path().canonicalize().unwrap();
        std::fs::create_dir_all(root.join("project/.felt")).unwrap();
        let env = Env::with_home(&root)
            .with("SHUTTLE_TAILSCALE", root.join("no-tailscale"))
            .with("PATH", std::env::var_os("PATH").unwrap())
            .with("SHELL", "/bin/sh")
            .with("TMUX_TMPDIR", &root)
            .with("SHUTTLE_HOST", "here")
            .with("SHUTTLE_STORES", root.join("project"));
        let home = Self {
            root,
            env,
            _dir: dir,
        };
        let idler =
            json!([{"id": "idler", "cli": "script", "wrapper": "sh", "extra_flags": "-c cat"}]);
        home.write(".config/shuttle/agents.json", &idler.to_string());
        home
    }

    pub(crate) fn write(&self, path: &str, text: &str) {
        let path = self.root.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        fiber::fs::replace(&path, text.as_bytes(), 0o644).unwrap();
    }

    pub(crate) fn task_text(&self, keys: &str) -> String {
        let block = format!(
            "shuttle:\n  host: here\n  agent: idler\n  project_dir: {}",
            self.root.display()
        );
        format!("---\nname: A task\n{keys}\n{block}\n---\n\nThe body.\n")
    }

    pub(crate) fn add_task(&self, id: &str, keys: &str) {
        self.write(
            &format!("project/.felt/{id}/{id}.md"),
            &self.task_text(keys),
        );
    }

    pub(crate) fn file(&self, id: &str) -> PathBuf {
        self.root.join(format!("project/.felt/{id}/{id}.md"))
    }

    pub(crate) fn read(&self, id: &str) -> String {
        std::fs::read_to_string(self.file(id)).unwrap()
    }

    pub(crate) async fn start(self) -> Daemon {
        let daemon = self.boot(true).await;
        let mut overviews = daemon.control.subscribe();
        tokio::time::timeout(PATIENCE, overviews.wait_for(|overview| overview.is_ready))
            .await
            .unwrap()
            .unwrap();
        daemon
    }

    /// Without its stores, the daemon stays in its boot.
    pub(crate) async fn boot(self, with_stores: bool) -> Daemon {
        let mut settings = Settings::load(self.env.clone()).unwrap();
        if let Listen::Tcp(port) = &mut settings.host.listen {
            *port = 0;
        }
        self.env.paths().create_data_dir().unwrap();
        let bound = board::bind(&settings.host, &self.env).unwrap();
        let (address, view) = (bound.address().clone(), TreeView::default());
        let settings = LiveSettings::new(settings);
        let stores = Stores::new(settings.clone(), Pace::default());
        let fleet = fleet::Fleet::new(settings.clone());
        let links = fleet::Links::new(
            fleet.clone(),
            &self.env.paths().data_dir,
            &settings.current().host_id,
        )
        .unwrap();
        let control = Control::new(settings.clone(), stores.clone(), links.claims());
        let mut root = Supervisor::one_for_one("root").child(settings.child());
        if with_stores {
            root = root.child(stores.branch()).child(control.branch());
        }
        let mesh = mesh::Mesh::new(control.clone());
        let connectors = connectors::Connectors::new(control.clone(), mesh.clone());
        let ingress = board::Ingress::new(control.settings().clone(), connectors, mesh.clone());
        let root = root.child(mesh.branch()).child(board::branch(
            bound,
            control.clone(),
            fleet,
            links,
            mesh,
            ingress,
            view.clone(),
        ));
        Daemon {
            tree: Tree::start_with_view(root, view).await.unwrap(),
            address,
            control,
            home: self,
        }
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        let mut tmux = std::process::Command::new("tmux");
        tmux.env_clear()
            .envs(self.env.vars())
            .arg("kill-server")
            .output()
            .ok();
    }
}

pub(crate) struct Daemon {
    pub(crate) tree: Tree,
    pub(crate) address: Listen,
    control: Control,
    pub(crate) home: Home,
}

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) status: u16,
    head: String,
    pub(crate) body: Vec<u8>,
}

impl Reply {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.head
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    pub(crate) fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(self.text()).unwrap()
    }

    /// Checks the status, and that the body has these fields among others.
    #[track_caller]
    pub(crate) fn expect(&self, status: u16, fields: Value) -> Value {
        assert_eq!(self.status, status, "{}", self.text());
        assert_includes(&self.json(), &fields);
        self.json()
    }
}

/// Objects may have more keys than `expected`; all else must be equal.
#[track_caller]
pub(crate) fn assert_includes(actual: &Value, expected: &Value) {
    fn includes(actual: &Value, expected: &Value) -> bool {
        match (actual, expected) {
            (Value::Object(_), Value::Object(keys)) => keys
                .iter()
                .all(|(key, value)| includes(&actual[key], value)),
            (Value::Array(a), Value::Array(b)) => {
                a.len() == b.len() && a.iter().zip(b).all(|(a, b)| includes(a, b))
            }
            _ => actual == expected,
        }
    }
    assert!(
        includes(actual, expected),
        "expected {expected:#}\nin {actual:#}"
    );
}

impl Daemon {
    async fn connect(&self) -> Connection {
        match &self.address {
            Listen::Tcp(port) => {
                Either::Left(TcpStream::connect(("127.0.0.1", *port)).await.unwrap())
            }
            Listen::Unix(path) => Either::Right(UnixStream::connect(path).await.unwrap()),
        }
    }

    /// `line` is a method and a path. Only the given headers are sent.
    pub(crate) async fn raw(&self, line: &str, headers: &[&str], body: &str) -> Reply {
        let headers: String = headers
            .iter()
            .map(|header| format!("{header}\r\n"))
            .collect();
        let request = format!("{line} HTTP/1.1\r\nconnection: close\r\n{headers}\r\n{body}");
        let mut connection = self.connect().await;
        connection.write_all(request.as_bytes()).await.unwrap();
        let mut bytes = Vec::new();
        tokio::time::timeout(PATIENCE, connection.read_to_end(&mut bytes))
            .await
            .unwrap()
            .unwrap();
        let end = bytes
            .windows(4)
            .position(|window| window == b"\r\n\r\n")
            .unwrap();
        let head = String::from_utf8(bytes[..end].to_vec()).unwrap();
        Reply {
            status: head[9..12].parse().unwrap(),
            head,
            body: bytes.split_off(end + 4),
        }
    }

    pub(crate) async fn get(&self, route: &str) -> Reply {
        self.raw(&format!("GET /api/v1{route}"), &["host: localhost"], "")
            .await
    }

    pub(crate) async fn post(&self, route: &str, body: impl ToString) -> Reply {
        let body = body.to_string();
        let headers = [
            "host: localhost",
            "content-type: application/json",
            &format!("content-length: {}", body.len()),
        ];
        self.raw(&format!("POST /api/v1{route}"), &headers, &body)
            .await
    }

    pub(crate) async fn only_row(&self) -> Value {
        self.get("/fibers/composite")
            .await
            .expect(200, json!({"fibers": [{}]}))["fibers"][0]
            .take()
    }

    /// Opens the stream as a page from `origin` would, or gives the status of the refusal.
    pub(crate) async fn open_stream(&self, host: &str, origin: &str) -> Result<Stream, u16> {
        let mut request = format!("ws://{host}/api/v1/stream")
            .into_client_request()
            .unwrap();
        request
            .headers_mut()
            .insert("origin", origin.parse().unwrap());
        match tokio_tungstenite::client_async(request, self.connect().await).await {
            Ok((socket, _)) => Ok(Stream(socket)),
            Err(tungstenite::Error::Http(response)) => Err(response.status().as_u16()),
            Err(error) => panic!("{error}"),
        }
    }

    pub(crate) async fn stream(&self) -> Stream {
        self.open_stream("localhost", "http://localhost")
            .await
            .unwrap()
    }
}

pub(crate) struct Stream(WebSocketStream<Connection>);

impl Stream {
    /// The next snapshot or change, or null once the daemon has hung up.
    pub(crate) async fn next(&mut self) -> Value {
        let news = async {
            while let Some(Ok(frame)) = self.0.next().await {
                let message: Value = serde_json::from_str(frame.to_text().unwrap()).unwrap();
                if message["type"] != "alive" {
                    return message;
                }
            }
            Value::Null
        };
        tokio::time::timeout(PATIENCE, news).await.unwrap()
    }
}
