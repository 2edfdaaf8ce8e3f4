//! A scripted model server on loopback, on which the real coding agents run offline.
//!
//! It speaks Anthropic Messages, OpenAI Responses and OpenAI chat completions. A script looks like:
//!
//! ```json
//! {"default": "ok", "turns": [{"when": "BUILD", "steps": [{"shell": "make"}, {"text": "built"}]}]}
//! ```
//!
//! The newest input message that contains a `when` picks the turn, and the number of replies since
//! picks the step. No state is kept, so retries, resumes and parallel agents cannot shift a script.
//! Tool output counts as input, so choose triggers that appear nowhere else.
//!
//! With `"limited_until": "<RFC 3339>"`, every request before then meets its provider's usage limit.

mod limit;
mod script;
mod wire;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::stand_in::StandIn;
use script::{Reply, Script};

/// The running server. It stops when dropped.
#[must_use = "dropping the mock model stops it"]
pub struct MockModel {
    server: StandIn,
    files: Arc<Files>,
}

struct Files {
    script: PathBuf,
    log: Mutex<Option<PathBuf>>,
}

impl MockModel {
    /// Listens on `port`, or any if 0. The script is read again for each request, and each request
    /// is appended to `log` as a line of JSON.
    pub fn start(port: u16, script: &Path, log: Option<&Path>) -> io::Result<Self> {
        Script::load(script)?;
        let files = Arc::new(Files {
            script: script.to_owned(),
            log: Mutex::new(log.map(Path::to_owned)),
        });
        let app = axum::Router::new()
            .fallback(answer)
            .layer(DefaultBodyLimit::disable())
            .with_state(files.clone());
        let server = StandIn::start(port, app)?;
        Ok(Self { server, files })
    }

    pub fn url(&self) -> &str {
        &self.server.url
    }

    pub fn set_script(&self, script: Value) {
        let written = fiber::fs::replace(&self.files.script, script.to_string().as_bytes(), 0o644);
        written.expect("replace the script");
    }

    /// The bodies of the requests so far: the proof of what reached the model.
    pub fn requests(&self) -> Vec<Value> {
        let log = self
            .files
            .log
            .lock()
            .expect("the log's writer did not panic");
        let text = log
            .as_ref()
            .and_then(|path| std::fs::read_to_string(path).ok());
        let body = |line| {
            serde_json::from_str::<Value>(line)
                .ok()
                .map(|mut entry| entry["body"].take())
        };
        text.as_deref()
            .unwrap_or_default()
            .lines()
            .filter_map(body)
            .collect()
    }

    /// Whether any string in any request contains `text`.
    pub fn has_seen(&self, text: &str) -> bool {
        self.requests()
            .iter()
            .any(|request| script::text_of(request).contains(text))
    }
}

impl Files {
    fn record(&self, path: &str, body: &Value) -> io::Result<()> {
        let Some(log) = &*self.log.lock().expect("the log's reader did not panic") else {
            return Ok(());
        };
        let line = json!({"time": jiff::Timestamp::now(), "path": path, "body": body});
        let mut log = std::fs::File::options()
            .create(true)
            .append(true)
            .open(log)?;
        log.write_all(format!("{line}\n").as_bytes())
    }
}

async fn answer(State(files): State<Arc<Files>>, uri: Uri, body: Bytes) -> Response {
    let request: Value = serde_json::from_slice(&body).unwrap_or_default();
    let script = match files
        .record(uri.path(), &request)
        .and_then(|()| Script::load(&files.script))
    {
        Ok(script) => script,
        Err(error) => return failure(400, &error.to_string()),
    };
    let Some(render) = wire::for_route(uri.path()) else {
        return failure(404, "no such route");
    };
    if request["stream"] != true {
        return failure(400, "only streaming requests are supported");
    }
    if let Some(reset) = script
        .limited_until
        .filter(|reset| *reset > jiff::Timestamp::now())
    {
        return limit::refusal(uri.path(), reset);
    }
    let (reply, delay) = script.answer(&request);
    tokio::time::sleep(Duration::from_secs_f64(delay)).await;
    match reply {
        Reply::Fail(status) => failure(status, "scripted failure"),
        Reply::Say(message) => {
            let events = render(&message, &request["model"]).concat();
            ([(header::CONTENT_TYPE, "text/event-stream")], events).into_response()
        }
    }
}

fn failure(status: u16, message: &str) -> Response {
    let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let body = json!({"type": "error", "error": {"type": "mock_error", "message": message}});
    (
        status,
        [(header::CONTENT_TYPE, "application/json")],
        body.to_string(),
    )
        .into_response()
}
