//! The way to the daemon from another process: the command line, or `shuttle mcp`.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use config::Env;
use dispatch::ProcessId;
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::net::UnixStream;
use tokio::time::{Instant, sleep, timeout};

use super::request::{Answer, Asked};
use super::spool::{Spool, Spooled};
use super::{PROTOCOL, Reader, Writer, split};
use crate::origin::PARENT_LIMIT;
use crate::{Caller, Code, Error, Origin, Request, Result, ToolCall, ToolResult};

/// How long a daemon may take over a request, beyond any wait that was asked for.
const PATIENCE: Duration = Duration::from_secs(30);
/// How long a tool call waits for a daemon that is restarting.
const RESTART: Duration = Duration::from_secs(2);
const RESTART_POLL: Duration = Duration::from_millis(50);

/// Outlives any restart of the daemon. Requests may overlap, each on a connection of its own.
pub struct Client {
    env: Env,
    socket: PathBuf,
    spool: Spool,
    state: Mutex<State>,
    /// Keeps this process's sends in the order in which they were asked for.
    sending: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct State {
    idle: Vec<(Reader, Writer)>,
    /// Who the daemon last took each thread for.
    callers: HashMap<Option<String>, Caller>,
}

fn unavailable() -> Error {
    Code::Unavailable.because("the daemon does not answer; start it with `shuttle up`")
}

impl Client {
    pub fn new(env: &Env) -> Self {
        let paths = env.paths();
        Self {
            env: env.clone(),
            socket: paths.agent_socket(),
            spool: Spool::new(&paths),
            state: Mutex::default(),
            sending: tokio::sync::Mutex::default(),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Asks once, and blocks: for a command that has no runtime. Inside an agent's session, it asks as that agent.
    pub fn ask<T: DeserializeOwned>(env: &Env, request: &Request) -> Result<T> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        runtime.block_on(async { Self::new(env).request(request, env.caller_session()).await })
    }

    /// `thread` is the caller's, under an App Server.
    pub async fn request<T: DeserializeOwned>(
        &self,
        request: &Request,
        thread: Option<&str>,
    ) -> Result<T> {
        let wait = match request {
            Request::Call(call) => call.wait(),
            _ => Duration::ZERO,
        };
        let asked = Asked {
            thread: thread.map(str::to_owned),
            was_agent: self
                .last_caller(thread)
                .is_some_and(|caller| !caller.is_operator()),
            request,
        };
        match timeout(PATIENCE + wait, self.exchange(&asked))
            .await
            .map_err(|_| unavailable())??
        {
            Answer::Result { value, caller } => {
                self.state().callers.insert(asked.thread, caller);
                serde_json::from_value(value).map_err(|error| mismatch(&error))
            }
            Answer::Error(error) => Err(error),
            _ => Err(unavailable()),
        }
    }

    /// A kept connection may be to a daemon that is gone, so its failure only leads to the next.
    async fn exchange(&self, asked: &Asked<&Request>) -> Result<Answer> {
        loop {
            let kept = self.state().idle.pop();
            let is_kept = kept.is_some();
            let (mut reader, mut writer) = match kept {
                Some(connection) => connection,
                None => self.connect().await?,
            };
            if writer.send(asked).await.is_some()
                && let Some(answer) = reader.next().await
            {
                self.state().idle.push((reader, writer));
                // A daemon that dies while it writes leaves half a line.
                return answer.map_err(|error| {
                    if error.is_eof() {
                        unavailable()
                    } else {
                        mismatch(&error)
                    }
                });
            }
            if !is_kept {
                return Err(unavailable());
            }
        }
    }

    async fn connect(&self) -> Result<(Reader, Writer)> {
        let owner = std::fs::symlink_metadata(&self.socket)
            .map_err(|_| unavailable())?
            .uid();
        if owner != nix::unistd::geteuid().as_raw() {
            return Err(Code::NotOwner.because(format!(
                "{} belongs to another user; run this as the daemon's",
                self.socket.display()
            )));
        }
        let stream = UnixStream::connect(&self.socket)
            .await
            .map_err(|_| unavailable())?;
        let (mut reader, mut writer) = split(stream, usize::MAX);
        let hello = json!({"t": "hello", "proto": PROTOCOL, "cwd": cwd()});
        writer.send(&hello).await;
        match reader.next().await {
            Some(Ok(Answer::Welcome)) => Ok((reader, writer)),
            Some(Ok(Answer::RegisterErr { error })) => Err(Code::Unavailable.because(error)),
            _ => Err(unavailable()),
        }
    }

    /// Calls a tool. Whatever is repeated after a lost answer goes under the same id, and so is done once.
    pub async fn call(&self, call: ToolCall, thread: Option<&str>) -> ToolResult {
        let outcome = match call.is_send() {
            true => self.send_or_spool(&call, thread).await,
            false => self.call_through_restart(&call, thread).await,
        };
        outcome.unwrap_or_else(|error| call.failure(&error))
    }

    async fn call_through_restart(
        &self,
        call: &ToolCall,
        thread: Option<&str>,
    ) -> Result<ToolResult> {
        let (request, mut deadline) = (Request::Call(call.clone()), None);
        loop {
            match self.request(&request, thread).await {
                Err(error) if error.code == Code::Unavailable => {
                    if call.tool == "whoami" {
                        return Ok(ToolResult::whoami(&self.last_address(thread), false));
                    }
                    if Instant::now() >= *deadline.get_or_insert(Instant::now() + RESTART) {
                        return Err(error);
                    }
                    sleep(RESTART_POLL).await;
                }
                outcome => return outcome,
            }
        }
    }

    fn last_caller(&self, thread: Option<&str>) -> Option<Caller> {
        self.state()
            .callers
            .get(&thread.map(str::to_owned))
            .cloned()
    }

    fn last_address(&self, thread: Option<&str>) -> String {
        let known = self
            .last_caller(thread)
            .zip(config::host_id(&self.env).ok());
        known.map_or_else(
            || "unknown".to_owned(),
            |(caller, host)| format!("{}@{host}", caller.name),
        )
    }

    async fn send_or_spool(&self, call: &ToolCall, thread: Option<&str>) -> Result<ToolResult> {
        let draft = call.draft()?;
        let _turn = self.sending.lock().await;
        match self.request(&Request::Call(call.clone()), thread).await {
            Err(error) if error.code == Code::Unavailable => {}
            outcome => return outcome,
        }
        let lineage = ProcessId::lineage(std::process::id().cast_signed(), PARENT_LIMIT);
        let origin = Origin {
            lineage,
            thread: thread.map(str::to_owned),
            cwd: cwd().map(PathBuf::from),
        };
        self.env.paths().create_data_dir()?;
        self.spool.add(&Spooled::new(
            call.clone(),
            origin,
            self.last_caller(thread),
        ))?;
        // A daemon that started just now has looked at the spool already, and looks again on a new connection.
        self.state().idle.clear();
        timeout(RESTART, self.connect()).await.ok();
        Ok(call.sent(&draft.to, "spooled"))
    }
}

fn cwd() -> Option<String> {
    std::env::current_dir()
        .ok()?
        .into_os_string()
        .into_string()
        .ok()
}

fn mismatch(error: &serde_json::Error) -> Error {
    Code::InvalidRequest.because(format!(
        "the daemon's answer cannot be read ({error}); restart it, in case it is another version"
    ))
}
