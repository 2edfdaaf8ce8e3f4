//! Requests to services: bounded, never redirected, and with no URL in an error, since one may hold a token.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use config::Env;
use reqwest::header::RETRY_AFTER;
use reqwest::{Client, Method, RequestBuilder, StatusCode, Url, redirect};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::OnceCell;

use crate::Fault;

const TIMEOUT: Duration = Duration::from_secs(30);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(8);
/// Room for the largest mail that Gmail takes, in base64.
const ANSWER_LIMIT: usize = 72 << 20;
const DETAIL_LIMIT: usize = 200;

#[derive(Clone)]
pub(crate) struct Http {
    env: Env,
    /// For `http` and for `https`. Only the second reads the root certificates.
    clients: Arc<[OnceCell<Client>; 2]>,
}

pub(crate) struct Answer {
    pub(crate) status: StatusCode,
    retry_after: Option<Duration>,
    body: Vec<u8>,
}

/// An `http` or `https` address with no user in it. `setting` is named in the error.
pub(crate) fn parse_url(text: &str, setting: &str) -> Result<Url, String> {
    let is_fit = |url: &Url| {
        ["http", "https"].contains(&url.scheme())
            && url.username().is_empty()
            && url.password().is_none()
    };
    let url = Url::parse(text.trim()).ok().filter(is_fit);
    url.ok_or_else(|| {
        format!("{setting} must start with http:// or https://, and hold no user or password")
    })
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost"
        || host
            .parse()
            .is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
}

/// `base` with more of a path. A segment stays one segment, whatever it holds.
pub(crate) fn join(base: &Url, segments: &[&str]) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

impl Http {
    pub(crate) fn new(env: &Env) -> Self {
        Self {
            env: env.clone(),
            clients: Arc::default(),
        }
    }

    /// Any status is an answer. `finish` adds the headers and the body.
    pub(crate) async fn send(
        &self,
        method: Method,
        url: Url,
        finish: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Answer, Fault> {
        let host = url.host_str().unwrap_or_default().to_owned();
        let explain = |error: reqwest::Error| {
            let was_not_sent = error.is_connect() || error.is_builder();
            let error = error.without_url();
            let causes = std::iter::successors(Some(&error as &dyn Error), |&it| it.source());
            let cause = causes.last().map(ToString::to_string).unwrap_or_default();
            match was_not_sent {
                true => Fault::Passing(format!("cannot reach {host}: {cause}")),
                false => Fault::Unanswered(format!("{host} did not answer: {cause}")),
            }
        };
        let client = self.client(url.scheme() == "https").await?;
        let request = finish(client.request(method, url));
        let mut response = request.send().await.map_err(explain)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(explain)? {
            if body.len() + chunk.len() > ANSWER_LIMIT {
                let limit = ANSWER_LIMIT >> 20;
                let cause = format!("{host} answered with more than {limit} MiB");
                return Err(Fault::Unanswered(cause));
            }
            body.extend(chunk);
        }
        let seconds = response.headers().get(RETRY_AFTER);
        let seconds = seconds.and_then(|value| value.to_str().ok()?.parse().ok());
        Ok(Answer {
            status: response.status(),
            retry_after: seconds.map(Duration::from_secs),
            body,
        })
    }

    async fn client(&self, is_secure: bool) -> Result<&Client, Fault> {
        let env = self.env.clone();
        let build = move || {
            let tls = match is_secure {
                true => fleet::tls::trusting_this_machine(&env)?,
                false => fleet::tls::trusting_nobody()?,
            };
            let builder = Client::builder()
                .tls_backend_preconfigured(tls)
                .user_agent(concat!("shuttle/", env!("CARGO_PKG_VERSION")))
                .redirect(redirect::Policy::none())
                .retry(reqwest::retry::never())
                .connect_timeout(CONNECT_TIMEOUT)
                // A post on a connection that the server has just closed could not be told from a lost answer.
                .pool_idle_timeout(Duration::from_secs(4))
                .timeout(TIMEOUT);
            builder.build().map_err(std::io::Error::other)
        };
        let cell = &self.clients[usize::from(is_secure)];
        let client = cell.get_or_try_init(|| async { tokio::task::spawn_blocking(build).await? });
        (client.await).map_err(|error| Fault::Passing(error.to_string()))
    }
}

impl Answer {
    /// The body, or null if it is not JSON.
    pub(crate) fn value(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// Reads the status as most services mean it.
    pub(crate) fn success(&self) -> Result<(), Fault> {
        let fault = match self.status.as_u16() {
            200..300 => return Ok(()),
            429 => return Err(Fault::Throttled(self.retry_after)),
            401 => Fault::Credential,
            408 | 503 => Fault::Passing,
            500.. => Fault::Unanswered,
            _ => Fault::Refused,
        };
        Err(fault(self.account()))
    }

    pub(crate) fn json<T: DeserializeOwned>(&self) -> Result<T, Fault> {
        self.success()?;
        // serde's own message could quote a token.
        serde_json::from_slice(&self.body).map_err(|_| {
            Fault::Unanswered("the answer is not that of this service; check its URL".into())
        })
    }

    /// The status, with the service's own words if it has any.
    pub(crate) fn account(&self) -> String {
        let (status, value) = (self.status, self.value());
        let places = [
            "/message",
            "/description",
            "/error/message",
            "/error_description",
        ];
        let detail = (places.iter()).find_map(|place| value.pointer(place)?.as_str());
        match detail.filter(|detail| detail.len() <= DETAIL_LIMIT) {
            Some(detail) => format!("the service answered {status}: {detail}"),
            None if status.is_redirection() => {
                format!("the service answered {status}, and redirects are not followed")
            }
            None => format!("the service answered {status}"),
        }
    }
}
