//! One folder, as Syncthing's REST API shows it.

use std::path::Path;
use std::time::Duration;

use config::Env;
use reqwest::{Method, StatusCode};
use serde_json::Value;

use super::login::Login;
use crate::carriers::Trouble;
use crate::carriers::configured::http_client;
use crate::keys::Token;

const PROBE_DEADLINE: Duration = Duration::from_secs(5);
/// For a wait on events, which Syncthing ends after a minute, and a scan, which waits its turn.
const LONG_DEADLINE: Duration = Duration::from_secs(70);
const EVENTS: &str =
    "ItemFinished,StateChanged,FolderCompletion,DeviceConnected,DeviceDisconnected,ConfigSaved";

pub(super) struct Folder {
    client: reqwest::Client,
    login: Login,
    id: String,
}

pub(super) struct Events {
    pub(super) latest: u64,
    /// False if all were about other folders.
    pub(super) may_matter: bool,
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Folder {
    /// The folder that Syncthing keeps at `root`.
    pub(super) async fn find(login: Login, env: &Env, root: &Path) -> Result<Self, Trouble> {
        // The API is on loopback, and its certificate is one that it signed itself.
        let client = http_client().no_proxy();
        let client = client.tls_danger_accept_invalid_certs(true).build();
        let client = client.map_err(Trouble::from("cannot make a client"))?;
        let id = String::new();
        let mut folder = Self { client, login, id };
        let real = tokio::fs::canonicalize(root).await;
        let real = real.map_err(Trouble::from(format!("cannot use {}", root.display())))?;
        for shared in items(&folder.get("config/folders", &[]).await?) {
            let path = tokio::fs::canonicalize(env.expand_home(text(&shared["path"]))).await;
            if path.is_ok_and(|path| path == real) {
                folder.id = text(&shared["id"]).to_owned();
                return Ok(folder);
            }
        }
        let root = root.display();
        Err(Trouble(format!(
            "Syncthing has no folder at {root}; add it there"
        )))
    }

    /// Why a parcel that was written now would reach nobody.
    pub(super) async fn fault(&self) -> Result<Option<Trouble>, Trouble> {
        let fault = |what: &str| Ok(Some(Trouble(format!("Syncthing's folder {what}"))));
        let folders = self.get("config/folders", &[]).await?;
        let Some(config) = items(&folders).find(|it| it["id"] == self.id) else {
            return Err(Trouble("the folder was removed from Syncthing".into()));
        };
        if config["paused"] == true {
            return fault("is paused");
        }
        if config["type"] != "sendreceive" {
            return fault("must be of the type \"Send & Receive\"");
        }
        let status = self.get("db/status", &[("folder", &self.id)]).await?;
        if status["state"] == "error" {
            return fault(&format!("has stopped: {}", text(&status["error"])));
        }
        let connections = self.get("system/connections", &[]).await?;
        let mut why = "is shared with no device that is connected";
        for device in items(&config["devices"]).map(|it| text(&it["deviceID"])) {
            if connections["connections"][device]["connected"] == true {
                let query = [("folder", self.id.as_str()), ("device", device)];
                // Older versions do not say, and then only a missing receipt tells.
                match text(&self.get("db/completion", &query).await?["remoteState"]) {
                    "paused" | "notSharing" => why = "is paused or declined on the other devices",
                    _ => return Ok(None),
                }
            }
        }
        fault(why)
    }

    /// Announces changes now. Syncthing's own watcher waits about ten seconds.
    pub(super) async fn scan(&self, dirs: impl IntoIterator<Item = Token>) -> Result<(), Trouble> {
        let dirs: Vec<_> = dirs.into_iter().map(|dir| dir.to_string()).collect();
        let mut query = vec![("folder", self.id.as_str())];
        query.extend(dirs.iter().map(|dir| ("sub", dir.as_str())));
        let scanned = self.call(Method::POST, "db/scan", &query, LONG_DEADLINE);
        scanned.await.map(drop)
    }

    /// Waits for events after `since`. With none, only finds where the present is.
    pub(super) async fn events(&self, since: Option<u64>) -> Result<Events, Trouble> {
        let (wait, deadline) = since.map_or(("0", PROBE_DEADLINE), |_| ("60", LONG_DEADLINE));
        let since = since.unwrap_or(0);
        let position = since.to_string();
        let query = [("events", EVENTS), ("since", &position), ("timeout", wait)];
        let events = self.call(Method::GET, "events", &query, deadline).await?;
        let is_elsewhere = |it: &&Value| {
            it["data"]["folder"]
                .as_str()
                .is_some_and(|id| id != self.id)
        };
        let (all, elsewhere) = (
            items(&events).count(),
            items(&events).filter(is_elsewhere).count(),
        );
        let ids = items(&events).filter_map(|event| event["id"].as_u64());
        let latest = ids.max().unwrap_or(since);
        // A gap in the numbers means that some were dropped.
        let has_gap = latest.saturating_sub(since) > all as u64;
        let may_matter = all == 0 || all > elsewhere || has_gap;
        Ok(Events { latest, may_matter })
    }

    async fn get(&self, path: &str, query: &[(&str, &str)]) -> Result<Value, Trouble> {
        self.call(Method::GET, path, query, PROBE_DEADLINE).await
    }

    async fn call(
        &self,
        method: Method,
        path: &str,
        query: &[(&str, &str)],
        deadline: Duration,
    ) -> Result<Value, Trouble> {
        let url = self.login.url.as_str().trim_end_matches('/');
        let failed = |error: reqwest::Error| {
            Trouble::from(format!("cannot reach Syncthing at {url}"))(error.without_url())
        };
        let request = self.client.request(method, format!("{url}/rest/{path}"));
        let request = request.query(query).header("X-API-Key", &self.login.key);
        let response = request.timeout(deadline).send().await.map_err(failed)?;
        let (status, body) = (response.status(), response.text().await.map_err(failed)?);
        match status {
            StatusCode::OK if body.is_empty() => Ok(Value::Null),
            StatusCode::OK => serde_json::from_str(&body).map_err(Trouble::from(format!(
                "{url} does not answer as Syncthing does"
            ))),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(Trouble(
                "Syncthing refused the API key; copy it again from its settings".into(),
            )),
            StatusCode::NOT_FOUND if path.starts_with("config/") => Err(Trouble(format!(
                "{url} has no /rest/config; it takes Syncthing 1.12 or later"
            ))),
            _ => Err(Trouble(format!(
                "Syncthing answered {path} with {status}: {:.200}",
                body.trim()
            ))),
        }
    }
}
