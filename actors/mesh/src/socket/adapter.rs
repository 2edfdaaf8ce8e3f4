//! `transit-agent/1`: an [`Inbox`] for an adapter that runs inside its harness.

use std::path::PathBuf;
use std::time::Duration;

use dispatch::ProcessId;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, MissedTickBehavior, interval_at, timeout};

use super::{PATIENCE, Reader, Writer};
use crate::envelope::random_hex;
use crate::{Code, Inbox, Mesh, Registration, Status};

const PING: Duration = Duration::from_secs(15);

#[derive(Deserialize)]
struct Register {
    harness: String,
    session_id: String,
    pid: i32,
    cwd: Option<PathBuf>,
    name: Option<String>,
    agent_token: Option<String>,
    project: Option<String>,
    #[serde(flatten)]
    report: Report,
}

#[derive(Deserialize)]
struct Report {
    status: Option<String>,
    title: Option<String>,
    model: Option<String>,
    context_usage: Option<f64>,
}

impl From<Report> for Status {
    fn from(
        Report {
            status,
            title,
            model,
            context_usage,
        }: Report,
    ) -> Self {
        Self {
            state: status,
            model,
            context_usage,
            title,
        }
    }
}

#[derive(Deserialize)]
struct Signed {
    capability: String,
    #[serde(flatten)]
    frame: Frame,
}

#[derive(Deserialize)]
#[serde(tag = "t", rename_all = "snake_case")]
enum Frame {
    DeliverAck {
        id: String,
        persisted: Option<bool>,
    },
    DeliverNak {
        id: String,
        code: Option<String>,
        retryable: Option<bool>,
    },
    Status(Report),
    /// The conversation is over, though the process runs on.
    Leave,
    Pong,
}

pub(super) async fn serve(
    mesh: &Mesh,
    process: ProcessId,
    first: Value,
    reader: Reader,
    mut writer: Writer,
) -> Option<()> {
    let register: Register = match serde_json::from_value(first) {
        Ok(register) => register,
        Err(error) => return writer.turn_away("bad_request", &error.to_string()).await,
    };
    if register.pid != process.pid {
        return writer
            .turn_away(
                "pid_mismatch",
                &format!("this connection comes from process {}", process.pid),
            )
            .await;
    }
    let registration = Registration {
        name: register.name.filter(|name| !name.is_empty()),
        token: register.agent_token.filter(|token| !token.is_empty()),
        project: register.project,
        status: register.report.into(),
        ..Registration::new(
            &register.harness,
            &register.session_id,
            process,
            register.cwd.unwrap_or_default(),
        )
    };
    let inbox = match mesh.register(registration).await {
        Ok(inbox) => inbox,
        Err(error) if error.code == Code::InvalidRequest => {
            return writer.turn_away("bad_request", &error.message).await;
        }
        Err(error) => return writer.turn_away(error.code.as_str(), &error.message).await,
    };
    let (identity, capability) = (inbox.identity(), random_hex());
    let registered = json!({
        "t": "registered",
        "agent": identity.name,
        "address": inbox.address(),
        "generation": identity.generation,
        "capability": capability,
        "agent_token": identity.token,
    });
    writer.send(&registered).await?;
    let fault = tokio::select! {
        fault = listen(&inbox, &capability, reader) => fault?,
        end = deliver(&inbox, &mut writer) => return end,
    };
    drop(inbox);
    let refusal = json!({"t": "error", "code": "bad_request", "error": fault.to_string()});
    writer.send(&refusal).await
}

async fn deliver(inbox: &Inbox, writer: &mut Writer) -> Option<()> {
    let mut pings = interval_at(Instant::now() + PING, PING);
    pings.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        let frame = tokio::select! {
            delivery = inbox.next() => delivery.map(|delivery| {
                json!({"t": "deliver", "id": delivery.id, "envelope": delivery.text, "attempt": delivery.attempt})
            })?,
            _ = pings.tick() => json!({"t": "ping"}),
        };
        writer.send(&frame).await?;
    }
}

/// Commits are not waited for, so that a burst of acknowledgements shares one.
///
/// Returns what was wrong with the last line, as one past the limit ends the connection.
async fn listen(inbox: &Inbox, capability: &str, mut reader: Reader) -> Option<serde_json::Error> {
    let mut fault = None;
    loop {
        let Some(signed) = timeout(PATIENCE, reader.next::<Signed>()).await.ok()? else {
            return fault;
        };
        fault = None;
        let signed = signed.map_err(|error| fault = Some(error)).ok();
        let Some(Signed { frame, .. }) = signed.filter(|signed| signed.capability == capability)
        else {
            continue;
        };
        match frame {
            Frame::DeliverAck {
                id,
                persisted: Some(true),
            } => drop(inbox.ack(&id)),
            Frame::DeliverAck { id, .. } => drop(inbox.nak(&id, "not_persisted", true)),
            Frame::DeliverNak {
                id,
                code,
                retryable,
            } => drop(inbox.nak(
                &id,
                code.as_deref().unwrap_or("refused"),
                retryable.unwrap_or(false),
            )),
            Frame::Status(report) => inbox.status(report.into()),
            Frame::Leave => {
                inbox.leave().await.ok();
                return None;
            }
            Frame::Pong => {}
        }
    }
}
