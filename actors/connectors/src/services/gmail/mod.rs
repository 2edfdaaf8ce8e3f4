//! Gmail's API, polled by history.

mod mail;
mod provenance;

use std::collections::VecDeque;

use async_trait::async_trait;
use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, general_purpose};
use config::ConnectorSettings;
use jiff::Timestamp;
use reqwest::{Method, Url};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use self::mail::{KEY_HEADER, Route};
use crate::connector::{Batch, Connector, Earlier, Event, Post, Posted, Setup};
use crate::http::{Answer, Http, join, parse_url};
use crate::oauth::AccessTokens;
use crate::{Fault, Intake, Kind};

const API: &str = "https://gmail.googleapis.com";
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::URL_SAFE,
    general_purpose::PAD.with_decode_padding_mode(DecodePaddingMode::Indifferent),
);
/// At 10 quota units each and a poll a second, this stays under 15,000 units a minute.
const MAILS_PER_POLL: usize = 20;
/// How far Gmail's clock may be behind ours when we search by time.
const SKEW_SECONDS: i64 = 300;
const REMEMBERED: usize = 200;

pub(super) const KIND: Kind = Kind {
    name: "gmail",
    token: None,
    signs: false,
    scopes: &[
        "https://www.googleapis.com/auth/gmail.readonly",
        "https://www.googleapis.com/auth/gmail.send",
    ],
    senders: Some("mail addresses"),
    flags: &["--notify"],
    build,
};

struct Gmail {
    api: Url,
    tokens: AccessTokens,
    settings: ConnectorSettings,
    http: Http,
    address: OnceCell<String>,
}

fn build(setup: Setup) -> Result<Box<dyn Connector>, String> {
    let url = parse_url(setup.settings.url.as_deref().unwrap_or(API), "--url")?;
    Ok(Box::new(Gmail {
        api: join(&url, &["gmail", "v1", "users", "me"]),
        tokens: AccessTokens::new(setup.required(&setup.secrets.client)?, setup.token()?),
        settings: setup.settings,
        http: setup.http,
        address: OnceCell::new(),
    }))
}

#[derive(Default, Serialize, Deserialize)]
struct Cursor {
    history_id: Option<String>,
    /// Where a search starts if the history has expired, in epoch seconds.
    search_from: i64,
    /// Mail that is listed and not yet read, oldest first.
    backlog: VecDeque<String>,
    /// The last that were read, which that search may list again.
    recent: VecDeque<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Profile {
    email_address: String,
    history_id: String,
}

/// A page of history, a page of a search, or a thread.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Page {
    history: Vec<Change>,
    history_id: Option<String>,
    messages: Vec<Message>,
    next_page_token: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Change {
    messages_added: Vec<Added>,
}

#[derive(Deserialize)]
struct Added {
    message: Message,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Message {
    id: String,
    thread_id: String,
    label_ids: Vec<String>,
    raw: String,
    payload: Payload,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Payload {
    headers: Vec<Header>,
}

#[derive(Deserialize)]
struct Header {
    name: String,
    value: String,
}

impl Message {
    fn has_label(&self, label: &str) -> bool {
        self.label_ids.iter().any(|it| it == label)
    }

    fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.payload.headers.iter();
        Some(&headers.find(|it| it.name.eq_ignore_ascii_case(name))?.value)
    }

    fn posted(self) -> Posted {
        Posted {
            thread: Some(self.thread_id),
        }
    }
}

type Query<'a> = [(&'a str, &'a str)];

impl Gmail {
    async fn send(
        &self,
        path: &[&str],
        query: &Query<'_>,
        body: Option<&Value>,
    ) -> Result<Answer, Fault> {
        let send = async |token: config::Secret| {
            let method = body.map_or(Method::GET, |_| Method::POST);
            let sending = self.http.send(method, join(&self.api, path), |request| {
                let request = request.bearer_auth(token.expose()).query(query);
                body.iter()
                    .fold(request, |request, body| request.json(body))
            });
            sending.await
        };
        let token = self.tokens.get(&self.http, None).await?;
        let mut answer = send(token.clone()).await?;
        if answer.status == 401 {
            answer = send(self.tokens.get(&self.http, Some(&token)).await?).await?;
        }
        if answer.status != 403 {
            return Ok(answer);
        }
        match answer.value()["error"]["errors"][0]["reason"].as_str() {
            Some(reason) if reason.ends_with("LimitExceeded") => Err(Fault::Throttled(None)),
            Some("insufficientPermissions") => Err(Fault::Credential(answer.account())),
            _ => Ok(answer),
        }
    }

    /// `None` for what is gone.
    async fn get<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &Query<'_>,
    ) -> Result<Option<T>, Fault> {
        let answer = self.send(path, query, None).await?;
        (answer.status != 404).then(|| answer.json()).transpose()
    }

    async fn profile(&self) -> Result<Profile, Fault> {
        self.send(&["profile"], &[], None).await?.json()
    }

    async fn address(&self) -> Result<&String, Fault> {
        let ask = || async { Ok(self.profile().await?.email_address) };
        self.address.get_or_try_init(ask).await
    }

    /// Every page of a listing as one, with the last page's history id.
    async fn list(&self, path: &str, query: &Query<'_>) -> Result<Option<Page>, Fault> {
        let mut all = Page::default();
        loop {
            let token = all.next_page_token.as_deref().map(|it| ("pageToken", it));
            let query = [query, &[("maxResults", "500")], token.as_slice()].concat();
            let Some(page) = self.get::<Page>(&[path], &query).await? else {
                return Ok(None);
            };
            all.history.extend(page.history);
            all.messages.extend(page.messages);
            (all.history_id, all.next_page_token) = (page.history_id, page.next_page_token);
            if all.next_page_token.is_none() {
                return Ok(Some(all));
            }
        }
    }

    /// The ids of the mail under `label` since `second`, oldest first.
    async fn search(&self, label: &str, second: i64) -> Result<Vec<String>, Fault> {
        let query = [("labelIds", label), ("q", &format!("after:{second}"))];
        let found = self.list("messages", &query).await?.unwrap_or_default();
        Ok(found.messages.into_iter().rev().map(|it| it.id).collect())
    }

    /// Moves what has arrived into the backlog.
    async fn catch_up(&self, cursor: &mut Cursor) -> Result<(), Fault> {
        let began = Timestamp::now().as_second();
        let history = match &cursor.history_id {
            Some(id) => {
                let query = [
                    ("startHistoryId", id.as_str()),
                    ("historyTypes", "messageAdded"),
                    ("labelId", "INBOX"),
                ];
                self.list("history", &query).await?
            }
            None => None,
        };
        let (history_id, arrived) = match history {
            Some(page) => {
                let added = page.history.into_iter().flat_map(|it| it.messages_added);
                (page.history_id, added.map(|it| it.message.id).collect())
            }
            // The id comes first, so that mail which arrives during the search is in its history.
            None => {
                let id = self.profile().await?.history_id;
                (Some(id), self.search("INBOX", cursor.search_from).await?)
            }
        };
        if history_id.is_some() && history_id != cursor.history_id {
            cursor.history_id = history_id;
            cursor.search_from = cursor.search_from.max(began - SKEW_SECONDS);
        }
        let is_new = |id: &String| !cursor.recent.contains(id);
        cursor.backlog = arrived.into_iter().filter(is_new).collect();
        Ok(())
    }

    async fn read(&self, id: &str) -> Result<Option<Event>, Fault> {
        let path = ["messages", id];
        let head: Option<Message> = self.get(&path, &[("format", "metadata")]).await?;
        let Some(head) = head.filter(|it| it.has_label("INBOX") && !it.has_label("SENT")) else {
            return Ok(None);
        };
        // A stranger's mail is never downloaded.
        let from = head.header("From").and_then(mail::address_in);
        if let Some(stranger) = from.filter(|from| !self.settings.allows(from)) {
            return Ok(Some(mail::refused(stranger)));
        }
        let whole: Option<Message> = self.get(&path, &[("format", "raw")]).await?;
        let raw = whole.and_then(|message| BASE64.decode(message.raw).ok());
        let own = self.address().await?;
        Ok(raw.and_then(|raw| mail::read(&raw, id, &head.thread_id, own)))
    }
}

#[async_trait]
impl Connector for Gmail {
    fn intake(&self) -> Intake {
        Intake::Poll
    }

    async fn check(&self) -> Result<String, Fault> {
        self.address().await.cloned()
    }

    async fn poll(&self, cursor: Value, start: i64) -> Result<Batch, Fault> {
        let mut cursor = Cursor::deserialize(cursor).unwrap_or(Cursor {
            search_from: start / 1000,
            ..Cursor::default()
        });
        if cursor.backlog.is_empty() {
            self.catch_up(&mut cursor).await?;
        }
        let mut events = Vec::new();
        let count = cursor.backlog.len().min(MAILS_PER_POLL);
        for id in cursor.backlog.drain(..count) {
            events.extend(self.read(&id).await?);
            cursor.recent.push_front(id);
        }
        cursor.recent.truncate(REMEMBERED);
        Ok(Batch {
            events,
            has_more: !cursor.backlog.is_empty(),
            cursor: json!(cursor),
        })
    }

    fn route_to(&self, address: &str) -> Value {
        json!({"to": address})
    }

    async fn post(&self, post: &Post<'_>) -> Result<Posted, Fault> {
        let route: Route = post.route()?;
        let raw = mail::write(post, &route, self.address().await?);
        let mut body = json!({"raw": BASE64.encode(raw)});
        if let Some(thread) = route.thread {
            body["threadId"] = thread.into();
        }
        let answer = self.send(&["messages", "send"], &[], Some(&body)).await?;
        Ok(answer.json::<Message>()?.posted())
    }

    /// Goes by a header of our own, as Gmail may replace a `Message-ID`.
    async fn find(&self, post: &Post<'_>) -> Result<Earlier, Fault> {
        let query = [("format", "metadata"), ("metadataHeaders", KEY_HEADER)];
        let mut sent = Vec::new();
        // A thread shows a mail at once, which a search need not.
        if let Some(thread) = post.route::<Route>()?.thread {
            let thread: Option<Page> = self.get(&["threads", &thread], &query).await?;
            sent = thread.unwrap_or_default().messages;
        }
        let is_it = |it: &Message| it.has_label("SENT") && it.header(KEY_HEADER) == Some(post.key);
        if !sent.iter().any(is_it) {
            let since = post.recorded_at.as_second() - SKEW_SECONDS;
            for id in self.search("SENT", since).await? {
                sent.extend(self.get(&["messages", &id], &query).await?);
            }
        }
        let found = sent.into_iter().find(is_it);
        Ok(found.map_or(Earlier::SafeToPost, |it| Earlier::Found(it.posted())))
    }
}
