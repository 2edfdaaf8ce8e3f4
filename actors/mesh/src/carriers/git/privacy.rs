//! Whether the remote is private. Only GitHub can be asked; of any other, the user must say so.

use std::time::{Duration, SystemTime};

use config::mesh::GitSettings;
use config::program;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::program::output;
use crate::carriers::Trouble;
use crate::carriers::configured::{Host, http_client};

const TRUST_FOR: Duration = Duration::from_secs(600);
const ASK_AGAIN: Duration = Duration::from_secs(60);
const DEADLINE: Duration = Duration::from_secs(15);

pub(super) struct Privacy<'a> {
    host: &'a Host,
    settings: &'a GitSettings,
    github: Option<GitHub>,
    last: Option<Finding>,
}

struct GitHub {
    api: String,
    /// `owner/name`.
    repository: String,
}

struct Finding {
    result: Result<(), Trouble>,
    /// By the wall clock, which runs on while a laptop sleeps.
    at: SystemTime,
    lasts: Duration,
}

impl<'a> Privacy<'a> {
    pub(super) fn new(host: &'a Host, settings: &'a GitSettings) -> Result<Self, Trouble> {
        let (server, repository) = settings.remote.repository().unwrap_or_default();
        let api = match &settings.github_api {
            Some(api) => Some(api.as_str().trim_end_matches('/')),
            None => (server == "github.com").then_some("https://api.github.com"),
        };
        let is_word = |word: &str| {
            let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
            !word.trim_matches('.').is_empty() && word.chars().all(is_allowed)
        };
        let names = repository.split_once('/');
        if api.is_some() && !names.is_some_and(|(owner, name)| is_word(owner) && is_word(name)) {
            return Err(Trouble(
                "the remote does not name a GitHub owner/repository".into(),
            ));
        }
        if api.is_none() && !settings.private {
            return Err(Trouble(
                "only GitHub can be asked whether a repository is private; if this one is, set \"private\": true in mesh.json".into(),
            ));
        }
        let api = api.map(str::to_owned);
        Ok(Self {
            host,
            settings,
            github: api.map(|api| GitHub { api, repository }),
            last: None,
        })
    }

    /// The least time between pushes to the repository. GitHub asks for six a minute at most.
    pub(super) fn push_gap(&self) -> Duration {
        match self.github {
            Some(_) => Duration::from_secs(10),
            None => Duration::from_millis(250),
        }
    }

    pub(super) async fn verify(&mut self) -> Result<(), Trouble> {
        let Some(github) = &self.github else {
            return Ok(());
        };
        let stands = |it: &&Finding| it.at.elapsed().is_ok_and(|age| age < it.lasts);
        if let Some(finding) = self.last.as_ref().filter(stands) {
            return finding.result.clone();
        }
        let finding = github.ask(&self.token().await?).await?;
        self.last.insert(finding).result.clone()
    }

    /// The user's own token goes to github.com alone.
    async fn token(&self) -> Result<String, Trouble> {
        let missing = || {
            Trouble("GitHub must be asked whether the remote is private; set \"token_file\" in mesh.json".into())
        };
        if let Some(file) = &self.settings.token_file {
            return self.host.secret("token_file", file).await;
        }
        if self.settings.github_api.is_some() {
            return Err(missing());
        }
        let env = &self.host.env;
        if let Some(token) = env.get("GH_TOKEN").or(env.get("GITHUB_TOKEN")) {
            return Ok(token.to_owned());
        }
        let mut gh = program::command(env, "gh").map_err(|_| missing())?;
        gh.args(["auth", "token", "--hostname", "github.com"]);
        output(gh, DEADLINE).await.map_err(|_| missing())
    }
}

impl GitHub {
    async fn ask(&self, token: &str) -> Result<Finding, Trouble> {
        let Self { api, repository } = self;
        let failed = || Trouble::from(format!("cannot ask GitHub about {repository}"));
        let client = http_client().timeout(DEADLINE);
        // Plain HTTP is only ever to loopback.
        let client = if api.starts_with("http:") {
            client.no_proxy()
        } else {
            client
        };
        let request = client
            .build()
            .map_err(failed())?
            .get(format!("{api}/repos/{repository}"));
        let request = request
            .bearer_auth(token)
            .header("Accept", "application/vnd.github+json")
            .header("X-GitHub-Api-Version", "2022-11-28");
        let response = request.send().await.map_err(failed())?;
        let (status, mut lasts) = (response.status(), ASK_AGAIN);
        let problem = match status {
            StatusCode::OK => self.judge(&response.json().await.map_err(failed())?),
            StatusCode::NOT_FOUND => Some("does not exist, or the token cannot see it".into()),
            StatusCode::MOVED_PERMANENTLY => Some("has moved; register its new address".into()),
            StatusCode::UNAUTHORIZED => Some("cannot be checked: GitHub refused the token".into()),
            StatusCode::FORBIDDEN | StatusCode::TOO_MANY_REQUESTS => {
                lasts = asked_to_wait(response.headers()).unwrap_or(ASK_AGAIN);
                let seconds = lasts.as_secs();
                Some(format!(
                    "cannot be checked for {seconds} s: GitHub answered {status}"
                ))
            }
            _ => Some(format!("cannot be checked: GitHub answered {status}")),
        };
        Ok(Finding {
            lasts: if problem.is_none() { TRUST_FOR } else { lasts },
            result: problem.map_or(Ok(()), |it| Err(Trouble(format!("{repository} {it}")))),
            at: SystemTime::now(),
        })
    }

    fn judge(&self, answer: &Value) -> Option<String> {
        let name = answer["full_name"].as_str().unwrap_or_default();
        if !name.eq_ignore_ascii_case(&self.repository) {
            return Some(format!("is now {name:?}; register its new address"));
        }
        // An internal repository also has `private` set, though a whole enterprise can read it.
        let visibility = &answer["visibility"];
        (visibility != "private").then(|| format!("is {visibility}; make it private"))
    }
}

fn asked_to_wait(headers: &HeaderMap) -> Option<Duration> {
    let number = |name| headers.get(name)?.to_str().ok()?.parse::<u64>().ok();
    let until_reset = || {
        let reset =
            number("x-ratelimit-reset").filter(|_| number("x-ratelimit-remaining") == Some(0));
        Some(reset?.saturating_sub(SystemTime::UNIX_EPOCH.elapsed().ok()?.as_secs()) + 1)
    };
    number("retry-after")
        .or_else(until_reset)
        .map(Duration::from_secs)
}
