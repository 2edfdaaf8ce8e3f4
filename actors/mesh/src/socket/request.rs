//! What a client may ask, and the daemon's side of its connection.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::spool::Drain;
use super::{IDLE, Reader, Writer};
use crate::{
    Caller, Code, Draft, Error, Mesh, MessageId, Operation, Origin, Query, Result, ToolCall, Upload,
};

/// Each is answered with what the [`Mesh`] method of its name returns.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "t", rename_all = "snake_case")]
pub enum Request {
    /// Answered with a [`ToolResult`](crate::ToolResult).
    Call(ToolCall),
    Send {
        draft: Draft,
        files: Vec<EncodedFile>,
    },
    Propose {
        id: MessageId,
        operation: Operation,
    },
    ReadRoom {
        room: String,
        after: Option<i64>,
        limit: u32,
    },
    Rooms,
    Agents,
    Claims,
    Records {
        query: Query,
    },
    Record {
        id: MessageId,
    },
    Unseen,
    MarkSeen {
        ids: Vec<MessageId>,
    },
    Requeue {
        id: MessageId,
    },
    SetPaused {
        is_paused: bool,
    },
    Summary,
    HostsStatus,
    Actors,
    MintActorToken {
        name: String,
        roles: Vec<String>,
        may_send: bool,
    },
    RevokeActor {
        name: String,
    },
    /// Answered with the [`Caller`].
    Identify,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EncodedFile {
    pub name: String,
    /// In base64.
    pub data: String,
}

impl From<Upload> for EncodedFile {
    fn from(upload: Upload) -> Self {
        Self {
            name: upload.name,
            data: BASE64_STANDARD.encode(upload.bytes),
        }
    }
}

impl EncodedFile {
    pub fn decode(self) -> Result<Upload> {
        let not_base64 = |_| {
            Code::InvalidRequest.because(format!("the attachment {:?} is not in base64", self.name))
        };
        Ok(Upload {
            bytes: BASE64_STANDARD.decode(&self.data).map_err(not_base64)?,
            name: self.name,
        })
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Asked<R> {
    pub(super) thread: Option<String>,
    /// The client was last taken for an agent, and so must not be taken for the operator.
    #[serde(default)]
    pub(super) was_agent: bool,
    #[serde(flatten)]
    pub(super) request: R,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "t", rename_all = "snake_case")]
pub(super) enum Answer {
    Welcome,
    Result { value: Value, caller: Caller },
    Error(Error),
    RegisterErr { error: String },
}

impl Request {
    fn is_send(&self) -> bool {
        match self {
            Self::Call(call) => call.is_send(),
            other => matches!(other, Self::Send { .. }),
        }
    }
}

pub(super) async fn serve(
    mesh: &Mesh,
    drain: &Drain,
    mut origin: Origin,
    mut reader: Reader,
    mut writer: Writer,
) -> Option<()> {
    // What this client spooled must not be overtaken by what it sends now.
    let mut drained = drain.run().await;
    writer.send(&Answer::Welcome).await?;
    loop {
        let answer = match timeout(IDLE, reader.next::<Asked<Request>>())
            .await
            .ok()??
        {
            Err(error) => Err(Code::InvalidRequest.because(format!(
                "the daemon does not understand this request: {error}"
            ))),
            Ok(Asked {
                thread,
                was_agent,
                request,
            }) => {
                origin.thread = thread;
                if drained.is_err() && request.is_send() {
                    drained = drain.run().await;
                }
                match &drained {
                    Err(error) if request.is_send() => Err(error.clone()),
                    // A caller that has hung up must not take the message that it was waiting for.
                    _ if matches!(&request, Request::Call(call) if call.is_wait()) => {
                        tokio::select! {
                            answer = answer(mesh, &origin, was_agent, request) => answer,
                            _ = reader.next::<Value>() => return None,
                        }
                    }
                    _ => answer(mesh, &origin, was_agent, request).await,
                }
            }
        };
        writer.send(&answer.unwrap_or_else(Answer::Error)).await?;
    }
}

async fn answer(mesh: &Mesh, origin: &Origin, was_agent: bool, request: Request) -> Result<Answer> {
    let caller = mesh.identify(origin).await?;
    if was_agent && caller.is_operator() {
        return Err(
            Code::Unavailable.because("this agent has not rejoined the daemon yet; try again")
        );
    }
    let value = match request {
        Request::Call(call) => json!(mesh.call_tool(&caller, &call).await?),
        Request::Send { draft, files } => {
            let uploads = files
                .into_iter()
                .map(EncodedFile::decode)
                .collect::<Result<_>>()?;
            json!(mesh.send_files(&caller, draft, uploads).await?)
        }
        Request::Propose { id, operation } => json!(mesh.propose(&caller, id, operation).await?),
        Request::ReadRoom { room, after, limit } => {
            json!(mesh.read_room(&caller, &room, after, limit).await?)
        }
        Request::Rooms => json!(mesh.rooms().await?),
        Request::Agents => serde_json::to_value(mesh.agents())
            .map_err(|error| Code::InvalidRequest.because(error.to_string()))?,
        Request::Claims => json!(mesh.claims().await?),
        Request::Records { query } => json!(mesh.records(query).await?),
        Request::Record { id } => json!(mesh.record(id).await?),
        Request::Unseen => json!(mesh.unseen(&caller).await?),
        Request::MarkSeen { ids } => json!(mesh.mark_seen(&caller, ids).await?),
        Request::Requeue { id } => json!(mesh.requeue(id).await?),
        Request::SetPaused { is_paused } => json!(mesh.set_paused(is_paused)?),
        Request::Summary => json!(mesh.summary().await?),
        Request::HostsStatus => json!(mesh.hosts_status().await?),
        Request::Actors => json!(mesh.actors().await?),
        Request::MintActorToken {
            name,
            roles,
            may_send,
        } => json!(mesh.mint_actor_token(name, roles, may_send).await?),
        Request::RevokeActor { name } => json!(mesh.revoke_actor(name).await?),
        Request::Identify => json!(caller),
    };
    Ok(Answer::Result { value, caller })
}
