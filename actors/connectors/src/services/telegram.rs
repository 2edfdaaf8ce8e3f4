//! Telegram's Bot API: long polling, or a webhook where the host has a public address.

use std::time::Duration;

use async_trait::async_trait;
use config::Secret;
use reqwest::{Method, Url};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::connector::{Batch, Connector, Earlier, Event, Post, Posted, Setup};
use crate::http::{Http, join, parse_url};
use crate::{Fault, Intake, Kind, Rejection, Webhook, signature, text};

const API: &str = "https://api.telegram.org";
/// The longest that Telegram holds a poll.
const HOLD_SECONDS: u64 = 50;

pub(super) const KIND: Kind = Kind {
    name: "telegram",
    token: Some("bot's token"),
    signs: false,
    scopes: &[],
    senders: Some("numeric user ids, or user names"),
    flags: &["--notify", "--public-url"],
    build,
};

struct Telegram {
    /// It holds the token.
    api: Url,
    name: String,
    webhook: Option<Url>,
    /// Telegram sends it with each webhook. It is made from the token, so there is one secret to keep.
    webhook_secret: String,
    http: Http,
    me: OnceCell<User>,
}

fn build(setup: Setup) -> Result<Box<dyn Connector>, String> {
    let (settings, token): (_, Secret) = (&setup.settings, setup.token()?);
    let api = parse_url(settings.url.as_deref().unwrap_or(API), "--url")?;
    let public = settings.public_url.as_deref();
    let public = public.map(|url| parse_url(url, "--public-url"));
    Ok(Box::new(Telegram {
        api: join(&api, &[&format!("bot{}", token.expose())]),
        webhook: (public.transpose()?).map(|url| join(&url, &["ingest", &setup.name])),
        webhook_secret: signature::sign(&token, &[b"webhook"]),
        name: setup.name,
        http: setup.http,
        me: OnceCell::new(),
    }))
}

#[derive(Deserialize)]
struct Outcome<T> {
    result: T,
}

#[derive(Deserialize)]
struct Update {
    update_id: i64,
    message: Option<Message>,
}

#[derive(Deserialize)]
struct Message {
    message_id: i64,
    chat: Chat,
    from: Option<User>,
    text: Option<String>,
    caption: Option<String>,
    message_thread_id: Option<i64>,
    #[serde(default)]
    is_topic_message: bool,
    /// Set on the away messages of a business account.
    #[serde(default)]
    is_from_offline: bool,
    reply_to_message: Option<Box<Message>>,
}

#[derive(Deserialize)]
struct Chat {
    id: i64,
    r#type: String,
}

#[derive(Deserialize)]
struct User {
    id: i64,
    is_bot: bool,
    first_name: String,
    username: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Route {
    chat: Value,
    topic: Option<i64>,
    message: Option<i64>,
}

impl Message {
    fn key(&self) -> String {
        format!("{}:{}", self.chat.id, self.message_id)
    }

    fn into_event(self, me: &User) -> Option<Event> {
        let key = self.key();
        let user = (self.from).filter(|user| !user.is_bot && !self.is_from_offline)?;
        let caption = self.caption.map(|it| it + "\n[attachment, not fetched]");
        let content = self.text.or(caption)?;
        let answered = self.reply_to_message;
        let answered = answered.filter(|it| it.from.as_ref().is_some_and(|from| from.id == me.id));
        let trigger = match &me.username {
            _ if answered.is_some() => "reply",
            _ if self.chat.r#type == "private" => "dm",
            Some(name) if text::mentions(&content, name) => "mention",
            _ => return None,
        };
        let chat = self.chat.id;
        let topic = self.message_thread_id.filter(|_| self.is_topic_message);
        Some(Event {
            // Not the update's id: those start again at random after a quiet week.
            key: format!("{}:{key}", me.id),
            conversation: topic.map_or(chat.to_string(), |topic| format!("{chat}:{topic}")),
            thread: answered.map(|message| message.key()),
            is_addressed: true,
            user: Some(user.username.clone().unwrap_or(user.first_name)),
            sender: [user.id.to_string()]
                .into_iter()
                .chain(user.username)
                .collect(),
            trigger: Some(trigger.into()),
            content,
            route: Some(json!(Route {
                chat: chat.into(),
                topic,
                message: Some(self.message_id),
            })),
        })
    }
}

impl Telegram {
    async fn call<T: DeserializeOwned>(&self, method: &str, mut body: Value) -> Result<T, Fault> {
        let timeout = Duration::from_secs(30 + body["timeout"].as_u64().unwrap_or(0));
        let send = async |body: Value| {
            let url = join(&self.api, &[method]);
            let finish = |it: reqwest::RequestBuilder| it.json(&body).timeout(timeout);
            self.http.send(Method::POST, url, finish).await
        };
        let mut answer = send(body.clone()).await?;
        // A group gets a new id when it becomes a supergroup.
        if let Some(chat) = answer.value()["parameters"].get("migrate_to_chat_id") {
            body = json!({"chat_id": chat, "text": body["text"]});
            answer = send(body).await?;
        }
        match answer.status.as_u16() {
            // A token of the wrong shape matches no route.
            404 => Err(Fault::Credential(answer.account())),
            409 => Err(Fault::Passing(format!(
                "{}; a bot serves one program at a time, so stop the other or make a new bot",
                answer.account()
            ))),
            429 => {
                let seconds = answer.value()["parameters"]["retry_after"].as_u64();
                Err(Fault::Throttled(seconds.map(Duration::from_secs)))
            }
            _ => Ok(answer.json::<Outcome<T>>()?.result),
        }
    }

    async fn me(&self) -> Result<&User, Fault> {
        (self.me.get_or_try_init(|| self.call("getMe", json!({})))).await
    }
}

#[async_trait]
impl Connector for Telegram {
    fn intake(&self) -> Intake {
        (self.webhook.as_ref()).map_or(Intake::LongPoll, |_| Intake::Webhook)
    }

    async fn check(&self) -> Result<String, Fault> {
        let me = self.me().await?;
        Ok(format!(
            "@{}",
            me.username.as_ref().unwrap_or(&me.first_name)
        ))
    }

    async fn subscribe(&self) -> Result<(), Fault> {
        if let Some(url) = &self.webhook {
            let body = json!({
                "url": url.as_str(),
                "secret_token": self.webhook_secret,
                "allowed_updates": ["message"],
                // More would let messages overtake each other.
                "max_connections": 1,
            });
            return self.call::<bool>("setWebhook", body).await.map(drop);
        }
        // Another program's webhook is left alone, and the poll then says what is wrong.
        let info: Value = self.call("getWebhookInfo", json!({})).await?;
        let own = format!("/ingest/{}", self.name);
        if info["url"].as_str().is_some_and(|url| url.ends_with(&own)) {
            self.call::<bool>("deleteWebhook", json!({})).await?;
        }
        Ok(())
    }

    /// The offset makes Telegram forget what came before it, and is sent only until that has
    /// happened: kept for longer, it could be above the ids that follow a quiet week.
    async fn poll(&self, offset: Value, _start: i64) -> Result<Batch, Fault> {
        let mut body = json!({"timeout": HOLD_SECONDS, "allowed_updates": ["message"]});
        if offset.is_i64() {
            (body["offset"], body["timeout"]) = (offset, 0.into());
        }
        let me = self.me().await?;
        let updates: Vec<Update> = self.call("getUpdates", body).await?;
        let next = updates.last().map(|update| update.update_id + 1);
        let messages = updates.into_iter().filter_map(|update| update.message);
        let events = messages.filter_map(|message| message.into_event(me));
        Ok(Batch::new(events.collect(), json!(next)))
    }

    async fn receive(&self, webhook: &Webhook<'_>) -> Result<Option<Event>, Rejection> {
        let given = webhook.header("X-Telegram-Bot-Api-Secret-Token")?;
        signature::verify(given, &self.webhook_secret)?;
        let update: Update = webhook.json()?;
        let me = self.me().await.map_err(|_| Rejection::Failed)?;
        Ok(update.message.and_then(|message| message.into_event(me)))
    }

    fn post_limit(&self) -> usize {
        4096
    }

    fn route_to(&self, chat: &str) -> Value {
        json!({"chat": chat})
    }

    async fn post(&self, post: &Post<'_>) -> Result<Posted, Fault> {
        let route: Route = post.route()?;
        let mut body = json!({"chat_id": route.chat, "text": post.text});
        if let Some(topic) = route.topic {
            body["message_thread_id"] = topic.into();
        }
        if let Some(message) = route.message.filter(|_| !post.is_at_root) {
            body["reply_parameters"] =
                json!({"message_id": message, "allow_sending_without_reply": true});
        }
        let message: Message = self.call("sendMessage", body).await?;
        Ok(Posted {
            thread: Some(message.key()),
        })
    }

    async fn find(&self, _: &Post<'_>) -> Result<Earlier, Fault> {
        Ok(Earlier::Unknowable)
    }
}
