//! Threads that are no task's worker yet.

use config::ResolvedAgent;
use harness::ThreadSettings;
use lifecycle::{Refusal, RefusalCode, Run};

use super::{AppError, Conversation, block_on};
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
        let settings = dir.thread_settings();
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

    /// Whether this host's server has the thread.
    pub(crate) fn has_thread(&self, id: &str) -> Result<bool, AppError> {
        let settings = ThreadSettings::default();
        let join = Conversation::join(&self.paths.codex_socket, id, &settings);
        match block_on(async { join.await.map(drop) }) {
            Ok(()) => Ok(true),
            Err(AppError::Gone(_) | AppError::Refused(_)) => Ok(false),
            Err(error) => Err(error),
        }
    }
}
