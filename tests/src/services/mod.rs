//! Strict stand-ins for the services that connectors reach, written from their owners' documentation
//! and source. Each refuses what the real one refuses, and can be held or failed at any request.

mod gmail;
mod kaneo;
mod mattermost;
mod receiver;
mod telegram;

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use hmac::{Hmac, Mac};
use serde_json::Value;
use tokio::sync::watch;

pub use self::gmail::Gmail;
pub use self::kaneo::Kaneo;
pub use self::mattermost::Mattermost;
pub use self::receiver::Receiver;
pub use self::telegram::Telegram;
use crate::authority::Authority;
use crate::stand_in::StandIn;
use crate::wait_until;

/// The API credential that every fake takes. It has the shape of a Telegram token.
pub const TOKEN: &str = "7000:token-that-must-not-leak";
/// What webhooks are signed with.
pub const SECRET: &str = "secret-that-must-not-leak";

pub trait Service: Default + Send + 'static {
    fn answer(&mut self, request: &Request) -> Answer;
}

pub struct Request {
    pub method: Method,
    pub path: String,
    pub query: BTreeMap<String, String>,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub arrived: Instant,
}

impl Request {
    fn header(&self, name: &str) -> &str {
        let value = self.headers.get(name);
        value.and_then(|value| value.to_str().ok()).unwrap_or("")
    }

    fn param(&self, name: &str) -> Option<&str> {
        self.query.get(name).map(String::as_str)
    }

    fn number(&self, name: &str) -> Option<usize> {
        self.param(name)?.parse().ok()
    }

    fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// The method, and the segments of the path after `prefix`.
    fn route(&self, prefix: &str) -> (&str, Vec<&str>) {
        let rest = self.path.strip_prefix(prefix).unwrap_or("?");
        (self.method.as_str(), rest.split('/').collect())
    }
}

pub enum Answer {
    Json(u16, Value),
    Text(u16, String),
    /// A status with one header, and no body.
    Header(u16, &'static str, String),
    /// Ask again when something changes, or this long after the request arrived.
    Later(Duration),
}

/// What happens to one request in place of its answer.
pub enum Mishap {
    /// It has no effect, and is never answered.
    HangsBefore,
    /// It has its effect, and is never answered.
    HangsAfter,
    /// It has no effect, and gets this.
    Gets(Answer),
    /// It has its effect, and gets a proxy's 502.
    LosesAnswer,
}

/// A running service. It stops when dropped.
pub struct Fake<S> {
    server: StandIn,
    shared: Arc<Shared<S>>,
}

#[derive(Default)]
struct Shared<S> {
    service: Mutex<S>,
    log: Mutex<Vec<(String, Instant)>>,
    mishaps: Mutex<Vec<(String, Mishap)>>,
    changed: watch::Sender<()>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("the fake did not panic")
}

impl<S: Service> Fake<S> {
    pub fn start() -> Self {
        let shared = Arc::<Shared<S>>::default();
        let app = axum::Router::new().fallback(serve::<S>);
        let app = app.with_state(shared.clone());
        let server = StandIn::start(0, app).expect("start a fake");
        Self { server, shared }
    }

    pub fn url(&self) -> &str {
        &self.server.url
    }

    /// Serves it over TLS as well. Returns that URL, and the root that its certificate comes from.
    pub fn over_tls(&self) -> (String, String) {
        let (authority, plain) = (Authority::new(), self.server.url.replace("http://", ""));
        let acceptor = authority.acceptor("127.0.0.1");
        let binding = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
        let listener = self.server.runtime.block_on(binding).expect("bind a fake");
        let url = format!("https://{}", listener.local_addr().expect("read its port"));
        self.server.runtime.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (handshake, plain) = (acceptor.accept(stream), plain.clone());
                tokio::spawn(async move {
                    let mut inner = tokio::net::TcpStream::connect(plain).await?;
                    tokio::io::copy_bidirectional(&mut handshake.await?, &mut inner).await
                });
            }
        });
        (url, authority.pem())
    }

    /// Reads or changes what the service holds.
    pub fn with<T>(&self, work: impl FnOnce(&mut S) -> T) -> T {
        let result = work(&mut lock(&self.shared.service));
        self.shared.changed.send_replace(());
        result
    }

    /// Befalls the next request whose method, URL and body, with spaces between, contain `pattern`.
    pub fn plan(&self, pattern: &str, mishap: Mishap) {
        lock(&self.shared.mishaps).push((pattern.to_owned(), mishap));
    }

    #[track_caller]
    pub fn wait_for_mishaps(&self) {
        wait_until("every mishap has happened", || {
            lock(&self.shared.mishaps).is_empty()
        });
    }

    /// When each request that matches `pattern` arrived.
    pub fn requests(&self, pattern: &str) -> Vec<Instant> {
        let log = lock(&self.shared.log);
        let matching = log.iter().filter(|(line, _)| line.contains(pattern));
        matching.map(|(_, at)| *at).collect()
    }
}

fn form(bytes: &[u8]) -> BTreeMap<String, String> {
    form_urlencoded::parse(bytes).into_owned().collect()
}

async fn serve<S: Service>(
    State(shared): State<Arc<Shared<S>>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let line = format!("{method} {uri} {}", String::from_utf8_lossy(&body));
    let request = Request {
        method,
        path: uri.path().to_owned(),
        query: form(uri.query().unwrap_or("").as_bytes()),
        headers,
        body,
        arrived: Instant::now(),
    };
    lock(&shared.log).push((line.clone(), request.arrived));
    let mut changed = shared.changed.subscribe();
    let ask = || lock(&shared.service).answer(&request);
    let first = {
        // A mishap leaves the list only once its effect is there to see.
        let mut mishaps = lock(&shared.mishaps);
        let due = mishaps.iter().position(|(it, _)| line.contains(it));
        match due.map(|index| mishaps.remove(index).1) {
            None => Some(ask()),
            Some(Mishap::Gets(answer)) => Some(answer),
            Some(Mishap::HangsBefore) => None,
            Some(mishap) => {
                ask();
                matches!(mishap, Mishap::LosesAnswer).then(|| Answer::Text(502, String::new()))
            }
        }
    };
    let Some(mut answer) = first else {
        return std::future::pending().await;
    };
    let status = |code| StatusCode::from_u16(code).expect("a status");
    loop {
        match answer {
            Answer::Json(code, body) => return (status(code), body.to_string()).into_response(),
            Answer::Text(code, body) => return (status(code), body).into_response(),
            Answer::Header(code, name, it) => return (status(code), [(name, it)]).into_response(),
            Answer::Later(patience) => {
                let deadline = (request.arrived + patience).into();
                tokio::time::timeout_at(deadline, changed.changed())
                    .await
                    .ok();
                answer = ask();
            }
        }
    }
}

/// The HMAC-SHA256 of `text` under [`SECRET`], in hexadecimal.
pub fn sign(text: &str) -> String {
    let mut mac = Hmac::<sha2::Sha256>::new_from_slice(SECRET.as_bytes()).expect("any key fits");
    mac.update(text.as_bytes());
    hex::encode(mac.finalize().into_bytes())
}
