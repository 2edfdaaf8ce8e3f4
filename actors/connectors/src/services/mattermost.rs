//! Mattermost's API v4, polled: direct messages, mentions, and the threads that they begin.

use std::collections::BTreeMap;

use async_trait::async_trait;
use config::Secret;
use reqwest::{Method, Url};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::connector::{Batch, Connector, Earlier, Event, Post, Posted, Setup};
use crate::http::{Answer, Http, join, parse_url};
use crate::{Fault, Intake, Kind, text};

/// An answer to `since` that is this long was cut before it was sorted, and may have holes.
const SINCE_CAP: usize = 1000;
const PAGE: usize = 200;
/// A post may be committed after one that is newer than it.
const OVERLAP_MS: i64 = 10_000;
/// A channel's first message comes before the poll that finds the channel.
const LOOK_BACK_MS: i64 = 120_000;
/// How far the server's clock may be behind ours when we look for a post.
const SKEW_MS: i64 = 3_600_000;
const ID_LENGTH: usize = 26;
const KEY_PROP: &str = "shuttle_post";

pub(super) const KIND: Kind = Kind {
    name: "mattermost",
    token: Some("bot's access token"),
    signs: false,
    scopes: &[],
    senders: Some("user names or ids"),
    flags: &["--notify"],
    build,
};

struct Mattermost {
    api: Url,
    token: Secret,
    http: Http,
    me: OnceCell<User>,
}

fn build(setup: Setup) -> Result<Box<dyn Connector>, String> {
    let url = parse_url(setup.settings.url.as_deref().unwrap_or(""), "--url")?;
    Ok(Box::new(Mattermost {
        api: join(&url, &["api", "v4"]),
        token: setup.token()?,
        http: setup.http,
        me: OnceCell::new(),
    }))
}

#[derive(Clone, Deserialize)]
struct User {
    id: String,
    username: String,
    #[serde(default)]
    is_bot: bool,
}

/// By id, and for one poll only: a name is a proof, and may pass to someone else.
type Users = BTreeMap<String, User>;

#[derive(Deserialize)]
struct Channel {
    id: String,
    r#type: String,
    last_post_at: i64,
    total_msg_count: i64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    id: String,
    create_at: i64,
    delete_at: i64,
    user_id: String,
    root_id: String,
    r#type: String,
    message: String,
    /// Left unread: anyone can nest them deeper than a parser goes, which would fail every poll.
    props: Option<BTreeMap<String, Box<RawValue>>>,
    file_ids: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct MessageList {
    order: Vec<String>,
    posts: BTreeMap<String, Message>,
}

#[derive(Serialize, Deserialize)]
struct Cursor {
    /// The newest post that any poll has heard of, by the server's clock.
    latest: i64,
    channels: BTreeMap<String, Watermark>,
}

#[derive(Default, Serialize, Deserialize)]
struct Watermark {
    /// The channel's last post time and count. Two posts may share a millisecond.
    read_to: (i64, i64),
    /// Everything up to this time has been read,
    floor: i64,
    /// and so have these later posts.
    seen: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Route {
    channel: String,
    root: String,
}

impl User {
    /// People choose their own names, so one that could be another's id proves nothing.
    fn proofs(self) -> Vec<String> {
        let could_be_id = |name: &String| {
            name.len() == ID_LENGTH && name.chars().all(|c| c.is_ascii_alphanumeric())
        };
        let name = Some(self.username).filter(|name| !could_be_id(name));
        [self.id].into_iter().chain(name).collect()
    }
}

impl Message {
    /// A string without its quotes, or any other value as it was written.
    fn prop(&self, key: &str) -> Option<&str> {
        Some(self.props.as_ref()?.get(key)?.get().trim_matches('"'))
    }

    fn root(&self) -> &str {
        match self.root_id.is_empty() {
            true => &self.id,
            false => &self.root_id,
        }
    }

    /// An incoming webhook posts under the id of whoever made it, and proves nothing of them.
    fn is_typed_by_a_person(&self) -> bool {
        let flags = ["from_webhook", "from_bot", "from_plugin", "from_oauth_app"];
        let is_set = |flag: &&str| self.prop(flag) == Some("true");
        self.r#type.is_empty() && !flags.iter().any(is_set)
    }

    fn posted(&self) -> Posted {
        Posted {
            thread: Some(self.root().to_owned()),
        }
    }
}

impl Mattermost {
    async fn ask(&self, path: &[&str], query: &[(&str, String)]) -> Result<Answer, Fault> {
        let sending = self.http.send(Method::GET, join(&self.api, path), |it| {
            it.bearer_auth(self.token.expose()).query(query)
        });
        sending.await
    }

    async fn get<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &[(&str, String)],
    ) -> Result<T, Fault> {
        self.ask(path, query).await?.json()
    }

    async fn me(&self) -> Result<&User, Fault> {
        (self.me.get_or_try_init(|| self.get(&["users", "me"], &[]))).await
    }

    async fn user(&self, id: &str, users: &mut Users) -> Result<User, Fault> {
        if !users.contains_key(id) {
            let answer = self.ask(&["users", id], &[]).await?;
            // A proxy's refusal has no such body, and says nothing of the user.
            let user = match answer.value()["status_code"].as_u64() {
                // One user who is hidden or gone must not hold up the channel.
                Some(403 | 404) => User {
                    id: id.to_owned(),
                    username: id.to_owned(),
                    is_bot: false,
                },
                _ => answer.json()?,
            };
            users.insert(id.to_owned(), user);
        }
        Ok(users[id].clone())
    }

    /// One answer's posts, newest first, without the older ones that come along for their threads.
    async fn list(&self, channel: &str, query: &[(&str, String)]) -> Result<Vec<Message>, Fault> {
        let mut list: MessageList = self.get(&["channels", channel, "posts"], query).await?;
        let listed = list.order.iter();
        Ok(listed.filter_map(|id| list.posts.remove(id)).collect())
    }

    /// Every post that was made after `floor` and still stands, oldest first.
    async fn since(&self, channel: &str, floor: i64) -> Result<Vec<Message>, Fault> {
        let since = [("since", floor.max(1).to_string())];
        let mut messages = self.list(channel, &since).await?;
        let mut query = vec![("per_page", PAGE.to_string())];
        let mut has_holes = messages.len() >= SINCE_CAP;
        while has_holes {
            let page = self.list(channel, &query).await?;
            let Some(oldest) = page.last() else { break };
            has_holes = page.len() == PAGE && oldest.create_at > floor;
            // `before` compares times strictly, so the posts of the last millisecond are asked for again.
            let anchor = page.iter().rfind(|it| it.create_at > oldest.create_at);
            query.truncate(1);
            query.push(("before", anchor.unwrap_or(oldest).id.clone()));
            messages.extend(page);
        }
        messages.retain(|it| it.create_at > floor && it.delete_at == 0);
        messages.sort_by(|a, b| (a.create_at, &a.id).cmp(&(b.create_at, &b.id)));
        messages.dedup_by(|a, b| a.id == b.id);
        Ok(messages)
    }

    async fn event(
        &self,
        channel: &Channel,
        message: Message,
        users: &mut Users,
    ) -> Result<Option<Event>, Fault> {
        let me = self.me().await?;
        let trigger = match channel.r#type.as_str() {
            _ if message.user_id == me.id || !message.is_typed_by_a_person() => return Ok(None),
            "D" => "dm",
            _ if text::mentions(&message.message, &self.user(&me.id, users).await?.username) => {
                "mention"
            }
            _ if !message.root_id.is_empty() => "thread",
            _ => return Ok(None),
        };
        let user = self.user(&message.user_id, users).await?;
        let root = message.root().to_owned();
        let files = match message.file_ids.map_or(0, |files| files.len()) {
            0 => String::new(),
            count => format!("\n[attachments, not fetched: {count}]"),
        };
        Ok((!user.is_bot).then(|| Event {
            key: message.id,
            conversation: format!("{}:{root}", channel.id),
            thread: Some(root.clone()),
            is_addressed: trigger != "thread",
            user: Some(user.username.clone()),
            sender: user.proofs(),
            trigger: Some(trigger.into()),
            content: message.message + &files,
            route: Some(json!(Route {
                channel: channel.id.clone(),
                root
            })),
        }))
    }
}

#[async_trait]
impl Connector for Mattermost {
    fn intake(&self) -> Intake {
        Intake::Poll
    }

    async fn check(&self) -> Result<String, Fault> {
        Ok(format!("@{}", self.me().await?.username))
    }

    fn account_id(&self) -> Option<&str> {
        Some(&self.me.get()?.id)
    }

    /// Goes by each channel's last post, and not by unread counts, which miss a post that lands
    /// between reading a channel and marking it read.
    async fn poll(&self, cursor: Value, start: i64) -> Result<Batch, Fault> {
        let mut old = Cursor::deserialize(cursor).unwrap_or(Cursor {
            latest: start,
            channels: BTreeMap::new(),
        });
        let channels: Vec<Channel> = self.get(&["users", "me", "channels"], &[]).await?;
        let times = channels.iter().map(|channel| channel.last_post_at);
        let latest = times.fold(old.latest, i64::max);
        let (mut events, mut marks, mut users) = (Vec::new(), BTreeMap::new(), Users::new());
        for channel in channels {
            let mut mark = old.channels.remove(&channel.id).unwrap_or(Watermark {
                floor: old.latest - LOOK_BACK_MS,
                ..Watermark::default()
            });
            let head = (channel.last_post_at, channel.total_msg_count);
            if head != mark.read_to && channel.last_post_at > mark.floor {
                let messages = match self.since(&channel.id, mark.floor).await {
                    // If the bot has been removed from it, it drops off the list. Otherwise it is tried again.
                    Err(Fault::Refused(_)) => {
                        marks.insert(channel.id, mark);
                        continue;
                    }
                    result => result?,
                };
                let newest = messages.last().map_or(mark.floor, |it| it.create_at);
                mark.floor = mark.floor.max(newest - OVERLAP_MS);
                let recent = messages.iter().filter(|it| it.create_at > mark.floor);
                let recent = recent.map(|it| it.id.clone()).collect();
                let seen = std::mem::replace(&mut mark.seen, recent);
                for message in messages.into_iter().filter(|it| !seen.contains(&it.id)) {
                    events.extend(self.event(&channel, message, &mut users).await?);
                }
            }
            mark.read_to = head;
            marks.insert(channel.id, mark);
        }
        let cursor = Cursor {
            latest,
            channels: marks,
        };
        Ok(Batch::new(events, json!(cursor)))
    }

    /// What a server on its oldest schema takes.
    fn post_limit(&self) -> usize {
        4000
    }

    fn route_to(&self, channel: &str) -> Value {
        json!({"channel": channel, "root": ""})
    }

    async fn post(&self, post: &Post<'_>) -> Result<Posted, Fault> {
        let route: Route = post.route()?;
        let body = json!({
            "channel_id": route.channel,
            "root_id": if post.is_at_root { "" } else { &route.root },
            "message": post.text,
            // Covers the 30 s in which an earlier attempt may still be on its way.
            "pending_post_id": post.key,
            "props": {KEY_PROP: post.key},
        });
        let url = join(&self.api, &["posts"]);
        let sending = self.http.send(Method::POST, url, |request| {
            request.bearer_auth(self.token.expose()).json(&body)
        });
        Ok(sending.await?.json::<Message>()?.posted())
    }

    async fn find(&self, post: &Post<'_>) -> Result<Earlier, Fault> {
        let (route, me) = (post.route::<Route>()?, self.me().await?);
        let floor = post.recorded_at.as_millisecond() - SKEW_MS;
        let messages = self.since(&route.channel, floor).await?;
        let is_it = |it: &&Message| it.user_id == me.id && it.prop(KEY_PROP) == Some(post.key);
        let found = messages.iter().find(is_it);
        Ok(found.map_or(Earlier::SafeToPost, |it| Earlier::Found(it.posted())))
    }
}
