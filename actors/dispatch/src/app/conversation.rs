//! A connection that is subscribed to one thread.

use std::path::Path;
use std::time::Duration;

use harness::ThreadSettings;
use jiff::Timestamp;
use lifecycle::Activity;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::connection::{Connection, patiently};
use super::state::ThreadState;
use super::{AppError, Approval, Event, Turn};

/// How long to wait for a request that may just have been answered elsewhere.
const REPLAY: Duration = Duration::from_secs(2);

/// Dropping it changes nothing for the thread, whose turn runs on.
pub struct Conversation {
    connection: Connection,
    thread_id: String,
    state: ThreadState,
    /// The server had to load the thread, so no turn of it was running.
    pub(super) was_unloaded: bool,
    /// The type of the sandbox in force, if the thread was resumed.
    sandbox: Option<String>,
}

/// A message that the server has taken. [`Turn::has_message`] is the proof that the agent got it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sent {
    pub message_id: String,
    pub turn_id: String,
    /// It joined a running turn, which takes it after the tool call in hand.
    pub is_steering: bool,
}

impl Conversation {
    /// Makes a thread. The server forgets one that never gets a message.
    pub(super) async fn start(
        socket: &Path,
        cwd: &Path,
        settings: &ThreadSettings,
    ) -> Result<Self, AppError> {
        let mut connection = Connection::open(socket).await?;
        let mut params = json!(settings);
        params["cwd"] = cwd.to_string_lossy().into();
        let started = connection.call("thread/start", params).await?;
        Ok(Self::new(connection, text_at(&started, "/thread/id")?))
    }

    /// Joins a thread. `settings` apply if it has to be loaded, since an unload forgets them.
    pub(super) async fn join(
        socket: &Path,
        thread_id: &str,
        settings: &ThreadSettings,
    ) -> Result<Self, AppError> {
        let mut this = Self::new(Connection::open(socket).await?, thread_id.to_owned());
        this.was_unloaded = !this.is_loaded().await?;
        // Given settings, the server reloads an idle thread, which ends its background terminals.
        let params = if this.was_unloaded {
            json!(settings)
        } else {
            json!({})
        };
        this.subscribe(params).await
    }

    /// Reaches a thread without subscribing to it, or taking it from another process.
    pub(super) async fn if_loaded(
        socket: &Path,
        thread_id: &str,
    ) -> Result<Option<Self>, AppError> {
        let mut this = Self::new(Connection::open(socket).await?, thread_id.to_owned());
        Ok(this.is_loaded().await?.then_some(this))
    }

    async fn is_loaded(&mut self) -> Result<bool, AppError> {
        match self.call("thread/read", json!({})).await {
            Err(AppError::Refused(_)) => Ok(false),
            read => Ok(text_at(&read?, "/thread/status/type")? != "notLoaded"),
        }
    }

    /// Joins a thread for a new run, with that run's directory and settings.
    pub(super) async fn resume(
        socket: &Path,
        thread_id: &str,
        cwd: &Path,
        settings: &ThreadSettings,
    ) -> Result<Self, AppError> {
        let mut params = json!(settings);
        params["cwd"] = cwd.to_string_lossy().into();
        let this = Self::new(Connection::open(socket).await?, thread_id.to_owned());
        this.subscribe(params).await
    }

    fn new(connection: Connection, thread_id: String) -> Self {
        Self {
            connection,
            thread_id,
            state: ThreadState::default(),
            was_unloaded: false,
            sandbox: None,
        }
    }

    async fn subscribe(mut self, mut params: Value) -> Result<Self, AppError> {
        params["excludeTurns"] = true.into();
        let resumed = match self.call("thread/resume", params).await {
            // Every refusal has the same code. Words that are not known here prove nothing.
            Err(AppError::Refused(why))
                if why.starts_with("no rollout found") || why.contains(" is archived") =>
            {
                return Err(AppError::Gone(why));
            }
            other => other?,
        };
        self.sandbox = text_at(&resumed, "/sandbox/type").ok();
        self.state.turn = self.list_turns(1, "notLoaded").await?.pop();
        while let Some(event) = self.connection.backlog.pop_front() {
            self.note(&event);
        }
        // Open requests are sent again after the resume, at no set time.
        if resumed["thread"]["status"]["activeFlags"][0].is_string() {
            let asked = async {
                while self.approvals().is_empty() && self.state.running_turn().is_some() {
                    self.next_event().await?;
                }
                Ok(())
            };
            tokio::time::timeout(REPLAY, asked)
                .await
                .unwrap_or(Ok(()))?;
        }
        // The event that named the files is not sent again, and only a resume shows an unfinished item.
        if self.state.asks_to_change_files() {
            let page = json!({"limit": 1, "itemsView": "full"});
            let params = json!({"excludeTurns": true, "initialTurnsPage": page});
            let resumed = self.call("thread/resume", params).await?;
            let items = resumed["initialTurnsPage"]["data"][0]["items"].as_array();
            for item in items.into_iter().flatten() {
                self.state.note_item(item);
            }
        }
        Ok(self)
    }

    pub fn thread_id(&self) -> &str {
        &self.thread_id
    }

    pub fn activity(&self) -> Activity {
        self.state.activity()
    }

    /// What the thread is waiting for its user to answer.
    pub fn approvals(&self) -> &[Approval] {
        &self.state.approvals
    }

    pub(super) fn last_turn(&self) -> Option<&Turn> {
        self.state.turn.as_ref()
    }

    /// The last turns with their items, oldest first.
    pub async fn history(&mut self, turns: u32) -> Result<Vec<Turn>, AppError> {
        self.list_turns(turns, "full").await
    }

    async fn list_turns(&mut self, limit: u32, items: &str) -> Result<Vec<Turn>, AppError> {
        let params = json!({"limit": limit, "itemsView": items});
        let page = match self.call("thread/turns/list", params).await {
            Err(AppError::Refused(why)) if why.contains("not materialized") => {
                return Ok(Vec::new());
            }
            page => page?,
        };
        let mut turns = Vec::<Turn>::deserialize(&page["data"]).map_err(AppError::transport)?;
        turns.reverse();
        Ok(turns)
    }

    /// Waits for the thread's next event. It is safe to cancel.
    pub async fn next_event(&mut self) -> Result<Event, AppError> {
        loop {
            let event = self.connection.next_event().await?;
            if !self.note(&event) {
                continue;
            }
            let is_unloaded = event.params["status"]["type"] == "notLoaded";
            return match event.method.as_str() {
                "thread/closed" | "thread/archived" | "thread/deleted" => Err(unloaded()),
                "thread/status/changed" if is_unloaded => Err(unloaded()),
                _ => Ok(event),
            };
        }
    }

    /// Returns whether the event is this thread's. Some go to every connection.
    fn note(&mut self, event: &Event) -> bool {
        let is_ours = event.params["threadId"] == self.thread_id.as_str();
        if is_ours {
            self.state.note(event, Timestamp::now());
        }
        is_ours
    }

    /// Starts a turn, or steers the one that is running.
    pub(super) async fn say(&mut self, text: &str, message_id: &str) -> Result<Sent, AppError> {
        self.start_turn(text, message_id, json!({})).await
    }

    /// Sends a run's prompt. A thread that another client holds open ignores the settings of a
    /// resume, so they go with the turn as well.
    pub(super) async fn prompt(
        &mut self,
        text: &str,
        message_id: &str,
        cwd: &Path,
        settings: &ThreadSettings,
    ) -> Result<Sent, AppError> {
        let sandbox = settings.sandbox.as_deref().map(|mode| match mode {
            "danger-full-access" => "dangerFullAccess",
            "workspace-write" => "workspaceWrite",
            _ => "readOnly",
        });
        // Naming the sandbox that is in force would drop what the user has configured for it.
        let is_change = |wanted: &&str| self.sandbox.as_deref().is_some_and(|now| now != *wanted);
        let params = json!({
            "cwd": cwd.to_string_lossy(),
            "model": settings.model,
            "effort": settings.effort(),
            "approvalPolicy": settings.approval_policy,
            "approvalsReviewer": settings.approvals_reviewer,
            "sandboxPolicy": sandbox.filter(is_change).map(|kind| json!({"type": kind})),
        });
        self.start_turn(text, message_id, params).await
    }

    async fn start_turn(
        &mut self,
        text: &str,
        message_id: &str,
        mut params: Value,
    ) -> Result<Sent, AppError> {
        params["input"] = json!([{"type": "text", "text": text}]);
        params["clientUserMessageId"] = message_id.into();
        let turn_id = text_at(&self.call("turn/start", params).await?, "/turn/id")?;
        Ok(Sent {
            message_id: message_id.to_owned(),
            is_steering: self.last_turn().is_some_and(|turn| turn.id == turn_id),
            turn_id,
        })
    }

    pub(super) async fn set_name(&mut self, name: &str) -> Result<(), AppError> {
        let params = json!({"name": name});
        self.call("thread/name/set", params).await.map(drop)
    }

    /// Ends the running turn, if there is one, and returns its id. Its commands run on.
    pub(super) async fn interrupt(&mut self) -> Result<Option<String>, AppError> {
        let Some(turn_id) = self.state.running_turn().map(|turn| turn.id.clone()) else {
            return Ok(None);
        };
        match self
            .call("turn/interrupt", json!({"turnId": turn_id}))
            .await
        {
            Err(AppError::Refused(why)) if why.starts_with("no active turn") => Ok(None),
            done => done.map(|_| Some(turn_id)),
        }
    }

    pub(super) async fn end_commands(&mut self) -> Result<(), AppError> {
        let cleaned = self.call("thread/backgroundTerminals/clean", json!({}));
        cleaned.await.map(drop)
    }

    /// Sends the answer to an approval, and waits until the server has closed it.
    pub(super) async fn answer(&mut self, id: &str, answer: Value) -> Result<(), AppError> {
        self.connection.send(answer).await?;
        patiently(async {
            while self.approvals().iter().any(|open| open.id == id) {
                self.next_event().await?;
            }
            Ok(())
        })
        .await
    }

    async fn call(&mut self, method: &str, mut params: Value) -> Result<Value, AppError> {
        params["threadId"] = self.thread_id.as_str().into();
        self.connection.call(method, params).await
    }
}

fn unloaded() -> AppError {
    AppError::transport("the thread was unloaded")
}

fn text_at(answer: &Value, pointer: &str) -> Result<String, AppError> {
    let text = answer.pointer(pointer).and_then(Value::as_str);
    text.map(str::to_owned)
        .ok_or_else(|| AppError::transport(format_args!("its answer has no {pointer}")))
}
