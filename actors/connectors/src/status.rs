//! What people are shown of connectors. None of it is a secret, or a URL that could hold one.

use std::fmt;

use config::ConnectorSettings;
use jiff::Timestamp;
use mesh::ChannelRecord;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const PREVIEW_LIMIT: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ConnectorState {
    Starting,
    Running,
    /// Its last poll or post failed, and it keeps trying.
    Failing,
    /// Its credentials were refused.
    Stopped,
    Misconfigured,
    Paused,
    /// Another host runs it.
    Elsewhere,
    /// No daemon is running.
    Down,
}

impl ConnectorState {
    /// The state of a connector that is not meant to run on `host`.
    pub(crate) fn by_choice(settings: &ConnectorSettings, host: &str) -> Option<Self> {
        match settings.host == host {
            true => settings.paused.then_some(Self::Paused),
            false => Some(Self::Elsewhere),
        }
    }

    pub fn is_wanted(self) -> bool {
        !matches!(self, Self::Paused | Self::Elsewhere)
    }

    pub fn is_faulty(self) -> bool {
        matches!(self, Self::Failing | Self::Stopped | Self::Misconfigured)
    }
}

impl fmt::Display for ConnectorState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Incident {
    pub at: i64,
    pub message: String,
}

impl Incident {
    pub(crate) fn now(message: String) -> Option<Self> {
        let at = Timestamp::now().as_millisecond();
        Some(Self { at, message })
    }
}

/// Times and incidents go back to the connector's last start.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ConnectorStatus {
    pub name: String,
    pub kind: String,
    pub host: String,
    pub to: String,
    pub allow: Vec<String>,
    pub notify: Option<String>,
    pub start: bool,
    pub state: ConnectorState,
    pub takes_webhooks: bool,
    /// Who it is to its service.
    pub account: Option<String>,
    pub last_poll_at: Option<i64>,
    pub last_event_at: Option<i64>,
    pub last_post_at: Option<i64>,
    /// It stays after the connector has recovered.
    pub last_error: Option<Incident>,
    /// The last sender who addressed it and is not on its list.
    pub last_refused: Option<Incident>,
    /// What to do about its state, or about an ingress that it needs and that is off.
    pub remedy: Option<String>,
}

impl ConnectorStatus {
    pub(crate) fn new(name: &str, settings: &ConnectorSettings, state: ConnectorState) -> Self {
        let settings = settings.clone();
        Self {
            name: name.to_owned(),
            kind: settings.kind,
            host: settings.host,
            to: settings.to,
            allow: settings.allow,
            notify: settings.notify,
            start: settings.start,
            state,
            takes_webhooks: false,
            account: None,
            last_poll_at: None,
            last_event_at: None,
            last_post_at: None,
            last_error: None,
            last_refused: None,
            remedy: None,
        }
    }

    pub fn with_remedy(self, has_ingress: bool) -> Self {
        let Self { name, host, .. } = &self;
        let remedy = match self.state {
            ConnectorState::Stopped => Some(format!(
                "Give it new credentials: run `shuttle connector login {name}` on {host}."
            )),
            ConnectorState::Misconfigured => Some(format!(
                "Mend connectors.json on {host}, or set it up again there with `shuttle connector add`."
            )),
            ConnectorState::Failing => Some(format!(
                "It keeps trying. On {host}, `shuttle connector test {name}` checks its service now."
            )),
            ConnectorState::Paused => Some(format!(
                "Webhooks are refused and replies wait, until `shuttle connector resume {name}`."
            )),
            ConnectorState::Elsewhere => None,
            _ => {
                (self.takes_webhooks && !has_ingress).then(|| crate::setup::open_the_ingress(host))
            }
        };
        Self { remedy, ..self }
    }
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ConnectorDelivery {
    pub id: String,
    pub at: i64,
    pub to: String,
    pub conversation: String,
    pub user: Option<String>,
    pub preview: String,
    /// `queued`, `delivered`, `read`, `replied`, `handled` or `dead`.
    pub state: String,
    pub reply: Option<ConnectorReply>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ConnectorReply {
    pub at: i64,
    pub agent: String,
    pub preview: String,
    /// `pending`, `posted` or `failed`.
    pub state: String,
    pub error: Option<String>,
}

impl From<ChannelRecord> for ConnectorDelivery {
    fn from(record: ChannelRecord) -> Self {
        let preview = |text: &str| text.chars().take(PREVIEW_LIMIT).collect();
        let (envelope, deliveries) = (record.message.envelope, record.message.deliveries);
        let state = deliveries.iter().map(|delivery| delivery.state).min();
        Self {
            id: envelope.id.to_string(),
            at: envelope.created_at.as_millisecond(),
            to: envelope.to.to_string(),
            conversation: record.facts.conversation,
            user: record.facts.user,
            preview: preview(&envelope.content.body),
            state: state.map(|state| state.to_string()).unwrap_or_default(),
            reply: record.reply.map(|reply| ConnectorReply {
                at: reply.recorded_at.as_millisecond(),
                agent: reply.agent,
                preview: preview(&reply.message),
                state: reply.state.to_string(),
                error: reply.error,
            }),
        }
    }
}
