//! What a thread is doing, kept current from its events. No I/O.

use std::collections::HashMap;

use jiff::Timestamp;
use lifecycle::{Activity, Phase, Reset, Run};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Event, text};

/// A turn, with the server's own field names.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Turn {
    pub id: String,
    /// `inProgress`, `completed`, `interrupted` or `failed`.
    pub status: String,
    pub error: Option<Value>,
    /// In seconds.
    pub started_at: Option<i64>,
    pub completed_at: Option<i64>,
    #[serde(default)]
    pub items: Vec<Value>,
}

impl Turn {
    pub fn is_running(&self) -> bool {
        self.status == "inProgress"
    }

    /// Whether the message sent under `id` entered the conversation in this turn.
    pub fn has_message(&self, id: &str) -> bool {
        self.items.iter().any(|item| item["clientId"] == id)
    }

    /// Its server died under it. A turn that someone interrupts has an end.
    pub(super) fn was_cut_off(&self) -> bool {
        self.status == "interrupted" && self.completed_at.is_none()
    }

    /// Whether it is a turn of this run. A resumed thread also has those of the runs before.
    pub(super) fn is_of(&self, run: &Run) -> bool {
        !run.is_resumed
            || self.has_message(&run.token)
            || self.started_at > Some(run.dispatched_at.as_second())
    }
}

/// Something that the thread asks of its user. Only the user answers it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Approval {
    /// Names it for as long as it is open. The server's own numbers start again when it restarts.
    pub id: String,
    /// What is asked, in a line.
    pub summary: String,
    /// The server's request.
    pub request: Event,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Decision {
    Accept,
    /// Also accepts the like for the rest of the conversation.
    AcceptForSession,
    /// The turn goes on without it.
    Decline,
}

const COMMAND: &str = "item/commandExecution/requestApproval";
const FILE_CHANGE: &str = "item/fileChange/requestApproval";
const PERMISSIONS: &str = "item/permissions/requestApproval";
const QUESTION: &str = "item/tool/requestUserInput";
const ELICITATION: &str = "mcpServer/elicitation/request";

impl Approval {
    fn of(request: &Event, files: &HashMap<String, String>) -> Option<Self> {
        let (number, params) = (request.id.as_ref()?, &request.params);
        let text = |pointer| params.pointer(pointer).and_then(Value::as_str);
        let asked = match request.method.as_str() {
            COMMAND => format!("run `{}`", text("/command").unwrap_or("a command")),
            FILE_CHANGE => {
                let named = text("/itemId").and_then(|item| files.get(item));
                format!("change {}", named.map_or("files", String::as_str))
            }
            PERMISSIONS => format!("have the permissions {}", params["permissions"]),
            QUESTION => format!(
                "know: {}",
                text("/questions/0/question").unwrap_or_default()
            ),
            ELICITATION => format!("know: {}", text("/message").unwrap_or_default()),
            _ => return None,
        };
        let reason = text("/reason").map(|reason| format!(" ({reason})"));
        let turn = text("/turnId").and_then(|id| id.rsplit('-').next());
        Some(Self {
            id: format!("{}.{number}", turn.unwrap_or_default()),
            summary: format!("It asks to {asked}{}", reason.unwrap_or_default()),
            request: request.clone(),
        })
    }

    /// The answer that carries `decision`, unless the request needs more than a yes or a no.
    pub(super) fn answer(&self, decision: Decision) -> Option<Value> {
        let result = match (self.request.method.as_str(), decision) {
            (COMMAND | FILE_CHANGE, _) => json!({"decision": decision}),
            (PERMISSIONS, Decision::Decline) => json!({"permissions": {}}),
            (PERMISSIONS, _) => json!({
                "permissions": self.request.params["permissions"],
                "scope": if decision == Decision::Accept { "turn" } else { "session" },
            }),
            (ELICITATION, Decision::Decline) => json!({"action": "decline"}),
            _ => return None,
        };
        Some(json!({"id": self.request.id, "result": result}))
    }
}

#[derive(Debug, Default)]
pub(super) struct ThreadState {
    /// The latest turn.
    pub(super) turn: Option<Turn>,
    pub(super) approvals: Vec<Approval>,
    /// The error that the running turn is trying to get past.
    retrying: Option<Value>,
    progress_at: Option<Timestamp>,
    /// The files of each change in this turn. The request to approve one names only its item.
    files: HashMap<String, String>,
}

impl ThreadState {
    pub(super) fn note(&mut self, event: &Event, now: Timestamp) {
        let params = &event.params;
        match event.method.as_str() {
            "turn/started" | "turn/completed" => {
                *self = Self {
                    turn: Turn::deserialize(&params["turn"]).ok(),
                    progress_at: Some(now),
                    ..Self::default()
                };
            }
            "item/started" | "item/completed" => {
                (self.retrying, self.progress_at) = (None, Some(now));
                self.note_item(&params["item"]);
            }
            "error" if params["willRetry"] == true => self.retrying = Some(params["error"].clone()),
            "serverRequest/resolved" => self
                .approvals
                .retain(|open| open.request.id.as_ref() != params.get("requestId")),
            _ => {
                let is_new = |new: &Approval| self.approvals.iter().all(|open| open.id != new.id);
                let asked = Approval::of(event, &self.files).filter(is_new);
                self.approvals.extend(asked);
            }
        }
    }

    /// Names the files of a change, also in a request that came before this connection knew of them.
    pub(super) fn note_item(&mut self, item: &Value) {
        if let Some(id) = item["id"].as_str().filter(|_| item["type"] == "fileChange") {
            self.files.insert(id.to_owned(), text::changed_files(item));
            let again = |open: &Approval| Approval::of(&open.request, &self.files);
            self.approvals = self.approvals.iter().filter_map(again).collect();
        }
    }

    pub(super) fn asks_to_change_files(&self) -> bool {
        (self.approvals.iter()).any(|open| open.request.method == FILE_CHANGE)
    }

    pub(super) fn running_turn(&self) -> Option<&Turn> {
        self.turn.as_ref().filter(|turn| turn.is_running())
    }

    pub(super) fn activity(&self) -> Activity {
        let turn = self.turn.as_ref();
        let error = turn.and_then(|turn| turn.error.as_ref());
        let (phase, detail) = match (self.approvals.first(), error.or(self.retrying.as_ref())) {
            (Some(approval), _) => (Phase::Attention, Some(approval.summary.clone())),
            (_, Some(error)) => {
                let phase = match self.running_turn() {
                    _ if is_limit(&error["codexErrorInfo"]) => Phase::Limited,
                    Some(_) => Phase::Working,
                    None => Phase::Attention,
                };
                (phase, error["message"].as_str().map(str::to_owned))
            }
            _ if self.running_turn().is_some() => (Phase::Working, None),
            _ => (Phase::Waiting, None),
        };
        let recorded = turn.and_then(|turn| turn.completed_at.or(turn.started_at));
        Activity {
            phase,
            detail,
            reset: match self.running_turn() {
                Some(_) if phase == Phase::Limited => Reset::Retrying,
                _ => Reset::Unknown,
            },
            at: (self.progress_at).or_else(|| Timestamp::from_second(recorded?).ok()),
        }
    }
}

/// The server names a cause by a word, or by an object that holds an HTTP status.
fn is_limit(cause: &Value) -> bool {
    match cause {
        Value::String(name) => name.ends_with("LimitExceeded"),
        Value::Object(causes) => causes.values().any(|facts| facts["httpStatusCode"] == 429),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn phase_after(events: &[&Value]) -> Phase {
        let mut state = ThreadState::default();
        for event in events {
            state.note(&Event::deserialize(*event).unwrap(), Timestamp::UNIX_EPOCH);
        }
        state.activity().phase
    }

    #[test]
    fn events_give_the_phase() {
        let turn = |method, status, error| json!({"method": method, "params": {"turn": {"id": "u", "status": status, "error": error}}});
        let failed = |cause| turn("turn/completed", "failed", json!({"codexErrorInfo": cause}));
        let started = turn("turn/started", "inProgress", Value::Null);
        let interrupted = turn("turn/completed", "interrupted", Value::Null);
        let asked = json!({"id": 0, "method": FILE_CHANGE, "params": {}});
        let resolved = json!({"method": "serverRequest/resolved", "params": {"requestId": 0}});
        let retry = json!({"method": "error", "params": {"willRetry": true, "error": {}}});
        assert_eq!(phase_after(&[&started, &retry]), Phase::Working);
        assert_eq!(phase_after(&[&started, &asked]), Phase::Attention);
        assert_eq!(
            phase_after(&[&started, &asked, &asked, &resolved]),
            Phase::Working
        );
        assert_eq!(
            phase_after(&[&started, &asked, &interrupted]),
            Phase::Waiting
        );
        assert_eq!(
            phase_after(&[&failed("usageLimitExceeded")]),
            Phase::Limited
        );
        assert_eq!(phase_after(&[&failed("unauthorized")]), Phase::Attention);
        assert_eq!(
            phase_after(&[&failed("unauthorized"), &started]),
            Phase::Working
        );
    }
}
