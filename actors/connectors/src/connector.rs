//! What a service must provide. A connector does one poll, reads one webhook or makes one post;
//! when, how often and with what on record is the host's business.

use std::time::Duration;

use async_trait::async_trait;
use config::{ConnectorSecrets, ConnectorSettings, Secret};
use jiff::Timestamp;
use reqwest::header::HeaderMap;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::http::Http;

/// A service that can be connected.
pub struct Kind {
    pub name: &'static str,
    /// What the service calls its API credential, if it has one.
    pub token: Option<&'static str>,
    /// Whether it signs its webhooks with a secret that the user chooses.
    pub signs: bool,
    /// The OAuth scopes to ask for. With any, the token comes from the user's consent.
    pub scopes: &'static [&'static str],
    /// What `--allow` takes. Without it, whoever holds the secret is the sender.
    pub senders: Option<&'static str>,
    /// Which of `--notify`, `--public-url` and `--reply-prefix` it takes.
    pub flags: &'static [&'static str],
    pub(crate) build: fn(Setup) -> Result<Box<dyn Connector>, String>,
}

/// What a connector is made from.
pub(crate) struct Setup {
    pub(crate) name: String,
    pub(crate) settings: ConnectorSettings,
    pub(crate) secrets: ConnectorSecrets,
    pub(crate) http: Http,
}

impl Setup {
    pub(crate) fn token(&self) -> Result<Secret, String> {
        self.required(&self.secrets.token)
    }

    pub(crate) fn secret(&self) -> Result<Secret, String> {
        self.required(&self.secrets.secret)
    }

    pub(crate) fn required<T: Clone>(&self, credential: &Option<T>) -> Result<T, String> {
        let name = &self.name;
        credential.clone().ok_or_else(|| {
            format!("its credentials are missing; give them with `shuttle connector login {name}`")
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intake {
    Poll,
    /// The service holds each poll open until it has news.
    LongPoll,
    Webhook,
}

#[async_trait]
pub(crate) trait Connector: Send + Sync {
    fn intake(&self) -> Intake;

    /// Proves the credentials and changes nothing. It answers with the account's name.
    async fn check(&self) -> Result<String, Fault>;

    /// Tells the service where to send events. It follows a good `check`.
    async fn subscribe(&self) -> Result<(), Fault> {
        Ok(())
    }

    /// What tells the account from others, if its name can change. It follows a good `check`.
    fn account_id(&self) -> Option<&str> {
        None
    }

    /// What has happened since `cursor`. That is null at first, and then it begins at `start`, in epoch milliseconds.
    async fn poll(&self, cursor: Value, _start: i64) -> Result<Batch, Fault> {
        Ok(Batch::new(Vec::new(), cursor))
    }

    /// Authenticates a request and reads its event, if it has one for us.
    async fn receive(&self, _webhook: &Webhook<'_>) -> Result<Option<Event>, Rejection> {
        Err(Rejection::Unknown)
    }

    /// The most UTF-16 units in one post. A longer text goes in several.
    fn post_limit(&self) -> usize {
        usize::MAX
    }

    /// The route of a post that answers nothing.
    fn route_to(&self, _destination: &str) -> Value {
        Value::Null
    }

    async fn post(&self, post: &Post<'_>) -> Result<Posted, Fault>;

    /// Looks for a post whose sending was cut short.
    async fn find(&self, post: &Post<'_>) -> Result<Earlier, Fault>;
}

#[derive(Debug, Default)]
pub(crate) struct Event {
    /// The same whenever the service shows this event again.
    pub(crate) key: String,
    pub(crate) conversation: String,
    /// The thread that it continues, as [`Posted`] names it.
    pub(crate) thread: Option<String>,
    /// Whether it is meant for us. Any other counts only in a thread that we are part of.
    pub(crate) is_addressed: bool,
    /// What the service vouches for about the sender. One of these must be on the list.
    pub(crate) sender: Vec<String>,
    /// The sender, for people.
    pub(crate) user: Option<String>,
    pub(crate) trigger: Option<String>,
    pub(crate) content: String,
    /// Where a reply goes, if the source takes any. It comes back in [`Post`].
    pub(crate) route: Option<Value>,
}

pub(crate) struct Batch {
    pub(crate) events: Vec<Event>,
    /// Stored once the events are.
    pub(crate) cursor: Value,
    /// There is a backlog, so the next poll need not wait for news.
    pub(crate) has_more: bool,
}

impl Batch {
    pub(crate) fn new(events: Vec<Event>, cursor: Value) -> Self {
        Self {
            events,
            cursor,
            has_more: false,
        }
    }
}

pub struct Webhook<'a> {
    pub headers: &'a HeaderMap,
    pub body: &'a [u8],
    pub now: Timestamp,
}

impl Webhook<'_> {
    pub(crate) fn header(&self, name: &str) -> Result<&str, Rejection> {
        let value = self.headers.get(name).and_then(|value| value.to_str().ok());
        value.ok_or_else(|| Rejection::Unauthentic(format!("the header {name} is missing")))
    }

    pub(crate) fn json<T: DeserializeOwned>(&self) -> Result<T, Rejection> {
        serde_json::from_slice(self.body).map_err(|error| Rejection::Malformed(error.to_string()))
    }
}

/// Why a webhook was not stored.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    #[error("no connector takes webhooks here")]
    Unknown,
    #[error("{0}")]
    Unauthentic(String),
    #[error("{0}")]
    Malformed(String),
    #[error("{0}")]
    TooLarge(String),
    #[error("more events than \"limits\" in mesh.json allows; send this one again in a second")]
    RateLimited,
    #[error("the connector is paused; send this again later")]
    Paused,
    /// The cause is in the connector's status, and is not for the sender.
    #[error("the event could not be stored; send it again")]
    Failed,
}

pub(crate) struct Post<'a> {
    /// The same at every attempt, and different for every other post.
    pub(crate) key: &'a str,
    pub(crate) route: &'a Value,
    pub(crate) text: &'a str,
    /// The address of the agent that wrote it.
    pub(crate) agent: &'a str,
    /// The agent asked for the top of the channel, and not the thread.
    pub(crate) is_at_root: bool,
    /// No attempt was made before this.
    pub(crate) recorded_at: Timestamp,
}

impl Post<'_> {
    pub(crate) fn route<T: DeserializeOwned>(&self) -> Result<T, Fault> {
        T::deserialize(self.route)
            .map_err(|_| Fault::Refused("it answers an event of another kind of connector".into()))
    }
}

#[derive(Default)]
pub(crate) struct Posted {
    /// What an answer to this post will have as its [`Event::thread`].
    pub(crate) thread: Option<String>,
}

pub(crate) enum Earlier {
    Found(Posted),
    /// It is not there, or the receiver drops a repeat.
    SafeToPost,
    /// The service does not show a bot its own posts.
    Unknowable,
}

/// How a request to a service went wrong.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("the service asked for a pause")]
    Throttled(Option<Duration>),
    /// It did nothing, and may work later.
    #[error("{0}")]
    Passing(String),
    /// It may have taken effect.
    #[error("{0}")]
    Unanswered(String),
    /// This request will never work.
    #[error("{0}")]
    Refused(String),
    /// Nothing will work until the user gives new credentials.
    #[error("{0}")]
    Credential(String),
}
