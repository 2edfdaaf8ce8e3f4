//! Threads that are no task's worker yet.

use config::ResolvedAgent;
use lifecycle::{Refusal, RefusalCode, Run};

use super::{AppError, Conversation, Turn, block_on};
use crate::run_dir::RunDir;
use crate::{Error, Site};

impl Site {
    /// Starts a thread on `prompt`, and returns `run` with its id.
    pub(crate) fn start_unassigned_thread(
        &self,
        dir: &RunDir,
        mut run: Run,
        agent: &ResolvedAgent,
        prompt: &str,
    ) -> Result<Run, Error> {
        self.prepare_thread(dir, &run, agent, prompt)?;
        let settings = dir.thread_settings()?;
        let start = async {
            let mut thread = Conversation::start(&self.paths.codex_socket, &run.cwd, &settings)
                .await
                .map_err(|error| Refusal::new(RefusalCode::AppLaunchFailed, error))?;
            run.session_uuid = Some(thread.thread_id().to_owned());
            dir.save_unassigned(&run)?;
            match thread.prompt(prompt, &run.token, &run.cwd, &settings).await {
                Ok(_) => Ok(()),
                Err(error @ AppError::Refused(_)) => {
                    Err(Refusal::new(RefusalCode::AppLaunchFailed, error).into())
                }
                Err(error) => {
                    let id = thread.thread_id();
                    let why = format_args!("Thread {id} may have taken its prompt, as {error}.");
                    Err(Error::from(Refusal::new(RefusalCode::AppLaunchFailed, why)))
                }
            }
        };
        block_on(async { Ok(start.await) })??;
        Ok(run)
    }

    /// Gives a thread a message if this host's server has it loaded, and says whether it had.
    pub fn tell_loaded_thread(
        &self,
        id: &str,
        text: &str,
        message_id: &str,
    ) -> Result<bool, AppError> {
        block_on(async {
            match Conversation::if_loaded(&self.paths.codex_socket, id).await {
                Ok(Some(mut thread)) => thread.say(text, message_id).await.map(|_| true),
                Ok(None) | Err(AppError::Absent { .. }) => Ok(false),
                Err(error) => Err(error),
            }
        })
    }

    /// Whether an unclaimed thread is at work. `None` if no server has it loaded.
    pub(crate) fn is_in_a_turn(&self, run: &Run) -> Result<Option<bool>, AppError> {
        let Some((thread, id)) = run.thread().zip(run.thread_id()) else {
            return Ok(None);
        };
        block_on(async {
            match Conversation::if_loaded(&thread.socket, id).await {
                Ok(Some(mut thread)) => {
                    Ok(Some(thread.history(1).await?.iter().any(Turn::is_running)))
                }
                Ok(None) | Err(AppError::Absent { .. }) => Ok(None),
                Err(error) => Err(error),
            }
        })
    }

    /// Whether this host's server has the thread. Asking loads it, so a capture's directory gives its settings.
    pub(crate) fn has_thread(&self, id: &str, dir: Option<&RunDir>) -> Result<bool, AppError> {
        let settings = dir
            .map(RunDir::thread_settings)
            .transpose()?
            .unwrap_or_default();
        let join = Conversation::join(&self.paths.codex_socket, id, &settings);
        match block_on(async { join.await.map(drop) }) {
            Ok(()) => Ok(true),
            Err(AppError::Gone(_) | AppError::Refused(_)) => Ok(false),
            Err(error) => Err(error),
        }
    }
}
