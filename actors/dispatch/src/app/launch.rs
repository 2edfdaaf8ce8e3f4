//! Starting a thread, so that a crash at any point neither loses it nor prompts it twice.
//!
//! After the intent: the thread, its id in the record and the fiber, the prompt, the proof in the
//! record. Until the prompt nothing runs, and the server keeps nothing of a new thread. So a launch
//! that stopped part way is confirmed if the thread took its prompt, and is otherwise void.

use std::time::Duration;

use config::ResolvedAgent;
use harness::{Harness, ThreadSettings};
use lifecycle::{Edit, Refusal, RefusalCode, Run, Task};
use stores::LockedTask;

use super::connection::Connection;
use super::{AppError, Conversation, block_on};
use crate::launch::take_back_markers;
use crate::records::LockedRecord;
use crate::run_dir::{RunDir, worker_variables};
use crate::site::location_of;
use crate::{Error, Site, preflight};

/// How long the server is given to act on a prompt that it may have read from a dead connection.
const SECOND_LOOK: Duration = Duration::from_secs(1);

impl Site {
    pub(crate) fn check_app_server(&self, agent: &ResolvedAgent) -> Result<(), Refusal> {
        settings_of(agent)?;
        block_on(async { Connection::open(&self.paths.codex_socket).await.map(drop) }).map_err(
            |error| {
                let message = format_args!(
                    "It runs on the app surface, and {error}. `shuttle set-agent --surface cli` runs it in tmux instead."
                );
                Refusal::new(RefusalCode::AppServerUnavailable, message)
            },
        )
    }

    /// Whether `session` was one of Codex's on this host. Such a thread is resumed at any age, and
    /// if it has since been lost, the user is told.
    pub(crate) fn is_known_thread(&self, task: &Task, session: &str) -> bool {
        let last = self
            .records
            .read(&task.key)
            .ok()
            .and_then(|record| record.last);
        last.is_some_and(|last| {
            Harness::from_name(&last.harness) == Harness::Codex
                && last.session_uuid.as_deref() == Some(session)
        }) || Harness::Codex.transcript(&self.paths, session).is_some()
    }

    /// Writes the prompt, and the settings that the thread is given each time it is loaded.
    pub(crate) fn prepare_thread(
        &self,
        dir: &RunDir,
        run: &Run,
        agent: &ResolvedAgent,
        prompt: &str,
    ) -> Result<(), Error> {
        let mut settings = settings_of(agent)?;
        // Commands inherit the server's variables. To shuttle, an empty one is unset.
        let variables = worker_variables(self.env(), run);
        let variables = variables.map(|(name, value)| (name, value.unwrap_or_default()));
        let path = preflight::worker_path(self.env(), &run.cwd);
        settings.equip(variables.chain([("PATH", path)]));
        dir.prepare_thread(prompt, &settings)
            .map_err(Error::io("write", &dir.prompt()))
    }

    /// Carries out a recorded intent.
    pub(crate) fn start_thread(&self, locked: &mut LockedRecord, run: &Run) -> Result<(), Error> {
        let mut may_be_prompted = false;
        let prompted =
            block_on(async { Ok(self.send_prompt(locked, run, &mut may_be_prompted).await) });
        let error = match prompted.map_err(Error::from).flatten() {
            Ok(()) => {
                locked.record.confirm_prompt();
                return locked.save();
            }
            Err(error) => error,
        };
        if may_be_prompted && !matches!(error, Error::App(AppError::Refused(_))) {
            if let Err(cause) = self.confirm_thread(locked) {
                let thread = locked.record.run.as_ref().map(Run::place_name);
                let thread = thread.unwrap_or_default().to_owned();
                tracing::warn!(thread, "cannot tell whether a launch happened: {cause}");
                return Err(Error::Unconfirmed {
                    thread,
                    cause: error.to_string(),
                });
            }
        } else {
            self.void(locked)?;
        }
        let message = match (error, run.thread_id()) {
            _ if locked.record.run.is_some() => return Ok(()),
            (Error::App(error), Some(thread)) => format!(
                "Its thread {thread} cannot be resumed, as {error}. `shuttle dispatch --fresh` starts a new one."
            ),
            (Error::App(error), None) => format!("Its thread cannot be started, as {error}."),
            (other, _) => return Err(other),
        };
        Err(Refusal::new(RefusalCode::AppLaunchFailed, message).into())
    }

    async fn send_prompt(
        &self,
        locked: &mut LockedRecord,
        run: &Run,
        may_be_prompted: &mut bool,
    ) -> Result<(), Error> {
        let (dir, socket) = (self.run_dir(&locked.key, run), &self.paths.codex_socket);
        let settings = dir.thread_settings()?;
        let prompt =
            std::fs::read_to_string(dir.prompt()).map_err(Error::io("read", &dir.prompt()))?;
        let mut thread = match run.thread_id() {
            Some(id) => Conversation::resume(socket, id, &run.cwd, &settings).await?,
            None => {
                let thread = Conversation::start(socket, &run.cwd, &settings).await?;
                record_thread_id(locked, run, thread.thread_id())?;
                thread
            }
        };
        *may_be_prompted = true;
        thread
            .prompt(&prompt, &run.token, &run.cwd, &settings)
            .await?;
        if !run.is_resumed {
            // The name is only for Codex's own lists, but would make it keep an unprompted thread.
            thread.set_name(&run.fiber_id).await.ok();
        }
        Ok(())
    }

    /// [`Site::confirm`], for a thread. If the server cannot be asked, the intent stands.
    pub(crate) fn confirm_thread(&self, locked: &mut LockedRecord) -> Result<(), Error> {
        let Some(run) = locked
            .record
            .run
            .as_ref()
            .filter(|run| run.thread_id().is_some())
        else {
            return self.void(locked);
        };
        let is_prompted = async || match self.join(&locked.key, run).await {
            Err(AppError::Gone(_)) => Ok(false),
            Err(error) => Err(error),
            Ok(mut thread) => Ok(thread
                .history(1)
                .await?
                .pop()
                .is_some_and(|turn| turn.is_running() || turn.is_of(run))),
        };
        let is_prompted = block_on(async {
            if is_prompted().await? {
                return Ok(true);
            }
            tokio::time::sleep(SECOND_LOOK).await;
            is_prompted().await
        });
        if !is_prompted.map_err(|error| Error::OutOfReach(error.to_string()))? {
            return self.void(locked);
        }
        locked.record.confirm_prompt();
        locked.save()
    }

    fn void(&self, locked: &mut LockedRecord) -> Result<(), Error> {
        if let Some(run) = locked.record.run.take() {
            take_back_markers(&run);
            self.run_dir(&locked.key, &run).discard();
        }
        locked.save()
    }
}

fn settings_of(agent: &ResolvedAgent) -> Result<ThreadSettings, Refusal> {
    ThreadSettings::of(agent).map_err(|problem| {
        let message = format_args!(
            "Agent {} cannot run on the app surface: {problem}. Mend its flags in agents.json, or choose `shuttle set-agent --surface cli`.",
            agent.id
        );
        Refusal::new(RefusalCode::ArmRefused, message)
    })
}

fn record_thread_id(locked: &mut LockedRecord, run: &Run, id: &str) -> Result<(), Error> {
    locked.record.run = Some(Run {
        session_uuid: Some(id.to_owned()),
        ..run.clone()
    });
    locked.save()?;
    let fiber = LockedTask::open(&location_of(run))?;
    if fiber.task().markers().dispatched_at != Some(run.dispatched_at) {
        return Err(Error::Stale);
    }
    Ok(fiber.commit(&[Edit::session(id)]).map(drop)?)
}
