//! A real bare repository, behind a fake of GitHub's "Get a repository" and of its ssh login.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::Sandbox;
use crate::stand_in::StandIn;

const NAME: &str = "lab/parcels";
const TOKEN: &str = "ghp_test_token";

pub struct GitHub {
    api: StandIn,
    answers: Arc<Mutex<Answers>>,
    files: Sandbox,
}

struct Answers {
    visibility: &'static str,
    retry_after: Option<u32>,
    requests: usize,
}

impl GitHub {
    /// `visibility` is `private`, `internal` or `public`.
    pub fn start(visibility: &'static str) -> Self {
        let files = Sandbox::bare();
        files
            .run("git", ["init", "--quiet", "--bare", "../remote.git"])
            .ok();
        let answers = Arc::new(Mutex::new(Answers {
            visibility,
            retry_after: None,
            requests: 0,
        }));
        let routes = axum::Router::new()
            .route("/repos/{owner}/{repo}", axum::routing::get(repository))
            .with_state(answers.clone());
        Self {
            api: StandIn::start(0, routes).expect("start a fake"),
            answers,
            files,
        }
    }

    pub fn repository(&self) -> PathBuf {
        self.files.root().join("remote.git")
    }

    /// Runs git in the repository.
    pub fn git(&self, args: &[&str]) -> String {
        let args = ["-C", "../remote.git"].iter().chain(args);
        self.files.run("git", args).ok()
    }

    /// Gives a host a login and a token, and returns the `git` section of its `mesh.json`.
    pub fn admit(&self, host: &Sandbox) -> Value {
        let repository = self.repository();
        let login = format!(
            r#"case "$*" in
                *"git@github.com git-upload-pack '{NAME}.git'") exec git upload-pack {repository:?} ;;
                *"git@github.com git-receive-pack '{NAME}.git'") exec git receive-pack {repository:?} ;;
            esac
            echo 'ERROR: Repository not found.' >&2; exit 1"#
        );
        host.write_program("ssh", &login);
        host.write("home/.config/shuttle/github-token", &format!("{TOKEN}\n"));
        json!({
            "remote": format!("git@github.com:{NAME}.git"),
            "github_api": self.api.url,
            "token_file": "github-token",
            "poll_seconds": 1,
        })
    }

    pub fn set_visibility(&self, visibility: &'static str) {
        self.answers.lock().unwrap().visibility = visibility;
    }

    /// Refuses the next request, as the secondary rate limit does.
    pub fn throttle(&self, seconds: u32) {
        self.answers.lock().unwrap().retry_after = Some(seconds);
    }

    pub fn requests(&self) -> usize {
        self.answers.lock().unwrap().requests
    }
}

async fn repository(
    State(answers): State<Arc<Mutex<Answers>>>,
    Path((owner, repo)): Path<(String, String)>,
    headers: HeaderMap,
) -> Response {
    let mut answers = answers.lock().unwrap();
    answers.requests += 1;
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let refuse = |status, message| (status, json!({"message": message}).to_string());
    let (token, visibility) = (header("authorization"), answers.visibility);
    if header("user-agent").is_none() {
        refuse(StatusCode::FORBIDDEN, "A User-Agent is required").into_response()
    } else if header("x-github-api-version").is_some_and(|version| version != "2022-11-28") {
        refuse(StatusCode::BAD_REQUEST, "Unsupported version").into_response()
    } else if token.is_some_and(|token| token != format!("Bearer {TOKEN}")) {
        refuse(StatusCode::UNAUTHORIZED, "Bad credentials").into_response()
    } else if let Some(seconds) = answers.retry_after.take() {
        let (status, body) = refuse(StatusCode::TOO_MANY_REQUESTS, "Secondary rate limit");
        (status, [("retry-after", seconds.to_string())], body).into_response()
    } else if !format!("{owner}/{repo}").eq_ignore_ascii_case(NAME)
        || token.is_none() && visibility != "public"
    {
        refuse(StatusCode::NOT_FOUND, "Not Found").into_response()
    } else {
        let private = visibility != "public";
        let body = json!({"full_name": NAME, "private": private, "visibility": visibility});
        body.to_string().into_response()
    }
}
