//! Mattermost's API v4. A user's id is `id-` and their name, and a channel whose id starts with
//! `dm` is a direct one.
//!
//! It never remembers a `pending_post_id`, as the real one does not after 30 s.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Answer, Request, Service, TOKEN};

const SINCE_CAP: usize = 1000;
const PAGE_CAP: usize = 200;
const MESSAGE_LIMIT: usize = 4000;

#[derive(Default)]
pub struct Mattermost {
    pub is_revoked: bool,
    /// Oldest first.
    pub posts: Vec<Value>,
    /// Stops the server's clock at this millisecond.
    pub clock: Option<i64>,
    /// New names, by the first. A user keeps the id.
    pub renamed: BTreeMap<String, String>,
}

fn time(post: &Value, field: &str) -> i64 {
    post[field].as_i64().unwrap_or(0)
}

fn error(status: u16, id: &str) -> Answer {
    let body = json!({"id": id, "message": id, "request_id": "request", "status_code": status});
    Answer::Json(status, body)
}

impl Mattermost {
    pub const BOT: &str = "bot";

    pub fn now(&self) -> i64 {
        (self.clock).unwrap_or_else(|| jiff::Timestamp::now().as_millisecond())
    }

    /// Returns the post's id. An empty `root` begins a thread.
    pub fn say(&mut self, user: &str, channel: &str, root: &str, text: &str) -> String {
        let (id, now) = (format!("post{:022}", self.posts.len()), self.now());
        if !root.is_empty() {
            self.post(root)["update_at"] = now.into();
        }
        self.posts.push(json!({
            "id": id, "create_at": now, "update_at": now, "delete_at": 0, "type": "",
            "user_id": format!("id-{user}"), "channel_id": channel, "root_id": root,
            "message": text, "props": {}, "file_ids": [],
        }));
        id
    }

    pub fn post(&mut self, id: &str) -> &mut Value {
        let found = self.posts.iter_mut().find(|post| post["id"] == id);
        found.expect("the post exists")
    }

    pub fn bot_posts(&self) -> Vec<Value> {
        let own = self.posts.iter().filter(|it| it["user_id"] == "id-bot");
        own.cloned().collect()
    }

    fn channels(&self) -> Value {
        let mut channels = BTreeMap::from([("town", (0, 0))]);
        for post in &self.posts {
            let id = post["channel_id"].as_str().unwrap_or_default();
            let (last, count) = channels.entry(id).or_default();
            (*last, *count) = (time(post, "create_at").max(*last), *count + 1);
        }
        let channel = |(id, (last, count)): (&str, (i64, i64))| {
            let kind = if id.starts_with("dm") { "D" } else { "O" };
            json!({"id": id, "type": kind, "last_post_at": last, "total_msg_count": count})
        };
        channels.into_iter().map(channel).collect()
    }

    fn list(&self, channel: &str, request: &Request) -> Answer {
        let by_id = |id: &str| self.posts.iter().find(|post| post["id"] == id);
        let all = self.posts.iter().filter(|it| it["channel_id"] == channel);
        let mut listed: Vec<&Value> = all.collect();
        if let Some(since) = request.number("since").filter(|since| *since > 0) {
            listed.retain(|post| time(post, "update_at") > since as i64);
            // The cap comes before any sorting, so it drops posts from anywhere.
            fastrand::Rng::with_seed(1).shuffle(&mut listed);
            listed.truncate(SINCE_CAP);
            listed.sort_by_key(|post| -time(post, "create_at"));
        } else {
            let before = request.param("before").and_then(by_id);
            let before = before.map_or(i64::MAX, |post| time(post, "create_at"));
            listed.retain(|it| time(it, "delete_at") == 0 && time(it, "create_at") < before);
            listed.sort_by_key(|post| -time(post, "create_at"));
            let size = request.number("per_page").unwrap_or(60).min(PAGE_CAP);
            let skipped = request.number("page").unwrap_or(0) * size;
            listed = listed.into_iter().skip(skipped).take(size).collect();
        }
        let roots =
            (listed.iter()).filter_map(|it| it["root_id"].as_str().filter(|id| !id.is_empty()));
        let with_roots = listed.iter().copied().chain(roots.filter_map(by_id));
        let posts = BTreeMap::from_iter(with_roots.map(|post| (post["id"].as_str(), post)));
        let order = Vec::from_iter(listed.iter().map(|post| &post["id"]));
        Answer::Json(200, json!({"order": order, "posts": posts}))
    }

    fn create(&mut self, body: &Value) -> Answer {
        let text = |key: &str| body[key].as_str().unwrap_or_default();
        let (channel, root) = (text("channel_id"), text("root_id"));
        let in_channel = || self.posts.iter().filter(|it| it["channel_id"] == channel);
        if channel != "town" && in_channel().next().is_none() {
            return error(403, "api.context.permissions.app_error");
        }
        if !root.is_empty() && !in_channel().any(|it| it["id"] == root && it["root_id"] == "") {
            return error(400, "api.post.create_post.root_id.app_error");
        }
        if text("message").chars().count() > MESSAGE_LIMIT {
            return error(400, "model.post.is_valid.message_length.app_error");
        }
        let id = self.say(Self::BOT, channel, root, text("message"));
        let post = self.post(&id);
        post["props"] = body["props"].clone();
        post["props"]["from_bot"] = "true".into();
        Answer::Json(201, post.clone())
    }
}

impl Service for Mattermost {
    fn answer(&mut self, request: &Request) -> Answer {
        if self.is_revoked || request.header("authorization") != format!("Bearer {TOKEN}") {
            return error(401, "api.context.session_expired.app_error");
        }
        let (method, path) = request.route("/api/v4/");
        match (method, &path[..]) {
            ("GET", ["users", "me", "channels"]) => Answer::Json(200, self.channels()),
            ("GET", ["users", id]) => {
                let name = id.strip_prefix("id-").unwrap_or(Self::BOT);
                let is_bot = name.ends_with("bot");
                let id = format!("id-{name}");
                let name = self.renamed.get(name).map_or(name, String::as_str);
                let user = json!({"id": id, "username": name, "is_bot": is_bot});
                Answer::Json(200, user)
            }
            ("GET", ["channels", id, "posts"]) => self.list(id, request),
            ("POST", ["posts"]) => self.create(&request.json()),
            _ => error(404, "api.context.404.app_error"),
        }
    }
}
