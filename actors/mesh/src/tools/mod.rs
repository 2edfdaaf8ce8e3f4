//! The tools that agents call: Transit's and armory-mesh's, with their names and result texts.
//! They parse and print. The rules are the ledger's.

mod armory;
mod catalog;
mod transit;

use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

pub use self::catalog::{INSTRUCTIONS, TOOLS, Tool};
use crate::{
    Address, Caller, Code, Content, Draft, Error, Mesh, MessageId, Operation, Policy, Receipt,
    Result, Sending, render, room_name,
};

const DEFAULT_WAIT: Duration = Duration::from_secs(5);
const LONGEST_WAIT: Duration = Duration::from_secs(600);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolCall {
    /// A call that is made again under the same id has no second effect.
    #[serde(default = "MessageId::generate")]
    pub id: MessageId,
    pub tool: String,
    #[serde(default)]
    pub arguments: Map<String, Value>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolResult {
    pub text: String,
    pub is_error: bool,
}

impl ToolResult {
    fn text(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            is_error: false,
        }
    }

    /// Others' words in it cannot pass for an envelope, and still parse as they were written.
    fn json(value: Value) -> Self {
        let text = value.to_string();
        Self::text(if render::defuse(&text) == text {
            text
        } else {
            text.replace('<', "\\u003c")
        })
    }

    pub(crate) fn whoami(address: &str, is_connected: bool) -> Self {
        Self::text(format!("{address} (connected: {is_connected})"))
    }
}

impl ToolCall {
    pub fn new(tool: &str, arguments: Map<String, Value>) -> Self {
        Self {
            id: MessageId::generate(),
            tool: tool.to_owned(),
            arguments,
        }
    }

    fn is_armory(&self) -> bool {
        self.tool.starts_with("mesh_")
    }

    pub(crate) fn is_send(&self) -> bool {
        matches!(self.tool.as_str(), "send_message" | "mesh_send")
    }

    pub(crate) fn is_wait(&self) -> bool {
        self.tool == "mesh_await"
    }

    /// How long it asks to wait for a message.
    pub(crate) fn wait(&self) -> Duration {
        let asked = self
            .number("timeoutMs")
            .ok()
            .flatten()
            .map(|millis| Duration::from_millis(millis.unsigned_abs()));
        if self.is_wait() {
            asked.unwrap_or(DEFAULT_WAIT).min(LONGEST_WAIT)
        } else {
            Duration::ZERO
        }
    }

    /// Models write `null` or `""` for what they mean to leave out, and numbers where text is wanted.
    fn optional(&self, name: &str) -> Result<Option<String>> {
        match self.arguments.get(name) {
            None | Some(Value::Null) => Ok(None),
            Some(Value::String(text)) => {
                Ok(Some(text.clone()).filter(|text| !text.trim().is_empty()))
            }
            Some(Value::Array(_) | Value::Object(_)) => {
                Err(Code::InvalidRequest.because(format!("{name} must be text")))
            }
            Some(other) => Ok(Some(other.to_string())),
        }
    }

    fn missing(name: &str) -> Error {
        Code::InvalidRequest.because(format!("{name} is required"))
    }

    fn required(&self, name: &str) -> Result<String> {
        self.optional(name)?.ok_or_else(|| Self::missing(name))
    }

    /// A required argument, without the space around it.
    fn word(&self, name: &str) -> Result<String> {
        Ok(self.required(name)?.trim().to_owned())
    }

    fn parsed<T: FromStr<Err = Error>>(&self, name: &str) -> Result<Option<T>> {
        self.optional(name)?
            .map(|text| text.trim().parse())
            .transpose()
    }

    fn number(&self, name: &str) -> Result<Option<i64>> {
        let parse = |text: String| match text.trim().parse::<f64>() {
            Ok(number) if number >= 0.0 => Ok(number as i64),
            _ => Err(Code::InvalidRequest
                .because(format!("{name} must be a number, and not a negative one"))),
        };
        self.optional(name)?.map(parse).transpose()
    }

    /// A reminder's id names the event too.
    fn message_id(&self, name: &str) -> Result<MessageId> {
        self.word(name)?
            .split('.')
            .next()
            .unwrap_or_default()
            .parse()
    }

    fn channel(&self) -> Result<Option<String>> {
        self.optional("channel")?
            .map(|channel| room_name(&channel))
            .transpose()
    }

    /// The message that a sending tool asks for.
    pub fn draft(&self) -> Result<Draft> {
        let (to, content) = if self.is_armory() {
            let room = Address::Room(self.channel()?.unwrap_or_else(|| "general".to_owned()));
            let payload = self
                .arguments
                .get("payload")
                .ok_or_else(|| Self::missing("payload"))?;
            (
                self.parsed("target")?.unwrap_or(room),
                Content::json(self.parsed("type")?.unwrap_or_default(), payload),
            )
        } else {
            (
                self.required("to")?.parse()?,
                Content {
                    reply_to: self.parsed("reply_to")?,
                    ..Content::text(self.required("message")?)
                },
            )
        };
        content.check()?;
        Ok(Draft {
            id: self.id.clone(),
            to,
            content,
        })
    }

    pub(crate) fn sent(&self, to: &Address, state: &str) -> ToolResult {
        match self.is_armory() {
            true => ToolResult::json(json!({"ok": true, "id": self.id, "to": to})),
            false => ToolResult::text(format!("Message {} to {to}: {state}", self.id)),
        }
    }

    pub(crate) fn failure(&self, error: &Error) -> ToolResult {
        let text = match self.is_armory() {
            true => format!("{} failed: {error}", self.tool),
            false => format!("Error: {error}"),
        };
        ToolResult {
            text: render::defuse(&text),
            is_error: true,
        }
    }

    fn unknown(&self) -> Error {
        Code::InvalidRequest.because(format!("there is no tool {:?}", self.tool))
    }
}

impl Mesh {
    /// A refusal is the tool's result. A call that was cut short is an error, as it may have had its
    /// effect: the client repeats it under the same id, where the agent would take a new one.
    pub async fn call_tool(&self, caller: &Caller, call: &ToolCall) -> Result<ToolResult> {
        let outcome = if call.is_send() {
            let receipt = self.send_by_tool(caller, call, None, Sending::Live).await;
            // The address is shown as it was given: a fiber's id says more to its sender than its uid.
            receipt.and_then(|receipt| match receipt.to {
                Address::Agent { .. } => Ok(call.sent(&receipt.to, receipt.state.as_str())),
                _ => Ok(call.sent(&call.draft()?.to, receipt.state.as_str())),
            })
        } else if call.is_armory() {
            Box::pin(armory::call(self, caller, call)).await
        } else {
            Box::pin(transit::call(self, caller, call)).await
        };
        match outcome {
            Err(error) if error.code != Code::Unavailable => Ok(call.failure(&error)),
            outcome => outcome,
        }
    }

    pub(crate) async fn send_by_tool(
        &self,
        caller: &Caller,
        call: &ToolCall,
        label: Option<String>,
        sending: Sending,
    ) -> Result<Receipt> {
        let mut draft = call.draft()?;
        draft.content.label = label;
        if let Address::Room(room) = &draft.to
            && call.is_armory()
        {
            self.subscribe(caller, room).await?;
        }
        self.send_as(caller, draft, sending).await
    }

    /// armory-mesh's channels come into being, and gain members, by being used.
    async fn subscribe(&self, caller: &Caller, room: &str) -> Result<()> {
        let join = || {
            self.propose(
                caller,
                MessageId::generate(),
                Operation::Join {
                    room: room.to_owned(),
                },
            )
        };
        let create = || {
            self.propose(
                caller,
                MessageId::generate(),
                Operation::Create {
                    room: room.to_owned(),
                    policy: Policy::Open,
                },
            )
        };
        match self.read_room(caller, room, None, 0).await {
            Err(error) if error.code == Code::NotMember => join().await.map(drop),
            Err(error) if error.code == Code::NoRoute => match create().await {
                Err(error) if error.code == Code::RoomExists => join().await.map(drop),
                created => created.map(drop),
            },
            page => page.map(drop),
        }
    }
}
