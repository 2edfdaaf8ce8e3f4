//! What people ask of a task's thread: to see it, reply, answer, interrupt and stop.

use lifecycle::{Key, Run, Task};

use super::{AppError, Approval, Conversation, Decision, Sent, block_on, text};
use crate::process::Reach;
use crate::{Error, Site};

/// How much of a conversation counts as a worker's output.
const OUTPUT_TURNS: u32 = 20;

impl Site {
    /// Subscribes to the task's thread.
    pub async fn conversation(&self, task: &Task) -> Result<Conversation, Error> {
        let run = self.records.read(&task.key)?.run;
        Ok(self.join(&task.key, in_thread(task, run.as_ref())?).await?)
    }

    /// Gives the task's thread a message. The server does not notice one that is sent twice.
    pub fn reply(&self, task: &Task, text: &str, message_id: Option<&str>) -> Result<Sent, Error> {
        if text.trim().is_empty() {
            return Err(Error::Unanswerable("the message is empty".to_owned()));
        }
        let id = message_id.map_or_else(|| ulid::Ulid::generate().to_string(), str::to_owned);
        self.with_thread(task, async |thread| Ok(thread.say(text, &id).await?))
    }

    /// Ends the running turn and its commands, and returns its id. The thread keeps its task.
    pub fn interrupt(&self, task: &Task) -> Result<Option<String>, Error> {
        self.with_thread(task, async |thread| {
            let turn = thread.interrupt().await?;
            if turn.is_some() {
                thread.end_commands().await?;
            }
            Ok(turn)
        })
    }

    /// What the task's thread is waiting for its user to answer.
    pub fn approvals(&self, task: &Task) -> Result<Vec<Approval>, Error> {
        self.with_thread(task, async |thread| Ok(thread.approvals().to_vec()))
    }

    /// Passes on the user's decision about one approval, and returns that approval.
    pub fn answer(&self, task: &Task, id: &str, decision: Decision) -> Result<Approval, Error> {
        self.with_thread(task, async |thread| {
            let approval = thread.approvals().iter().find(|open| open.id == id);
            let approval = approval.cloned().ok_or_else(|| {
                Error::Unanswerable(format!(
                    "{} is not waiting on {id}; it may have been answered",
                    task.id
                ))
            })?;
            let answer = approval.answer(decision).ok_or_else(|| {
                Error::Unanswerable(format!(
                    "that needs more than a yes or a no; answer it in `shuttle attach {}`",
                    task.id
                ))
            })?;
            thread.answer(id, answer).await?;
            Ok(approval)
        })
    }

    /// Holds the record's lock, so that no turn is started in a thread that is being released.
    fn with_thread<T>(
        &self,
        task: &Task,
        work: impl AsyncFnOnce(&mut Conversation) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let locked = self.records.lock(&task.key)?;
        let run = in_thread(task, locked.record.run.as_ref())?;
        block_on(async { Ok(work(&mut self.join(&task.key, run).await?).await) })?
    }

    pub(super) async fn join(&self, key: &Key, run: &Run) -> Result<Conversation, AppError> {
        let Some((thread, id)) = run.thread().zip(run.thread_id()) else {
            return Err(AppError::Gone("the run has none".to_owned()));
        };
        let settings = self.run_dir(key, run).thread_settings()?;
        Conversation::join(&thread.socket, id, &settings).await
    }

    pub(crate) fn thread_output(&self, key: &Key, run: &Run) -> Result<String, AppError> {
        block_on(async { output_of(&mut self.join(key, run).await?).await })
    }

    /// Leaves the thread with no turn and no command running. The conversation itself is kept.
    pub(crate) fn end_thread(&self, key: &Key, run: &Run, reach: Reach) -> Result<(), Error> {
        let dir = self.run_dir(key, run);
        let stop = async {
            let mut thread = self.join(key, run).await?;
            thread.interrupt().await?;
            thread.end_commands().await?;
            // Losing the output is no reason to hold on to the task.
            dir.save_output(&output_of(&mut thread).await.unwrap_or_default());
            Ok(())
        };
        if !dir.is_lost() {
            match block_on(stop) {
                Ok(()) | Err(AppError::Gone(_)) => {}
                Err(error) => return Err(Error::OutOfReach(error.to_string())),
            }
        }
        let family = self.processes.family(None, &run.token, reach);
        family
            .and_then(|family| family.end())
            .map_err(Error::Unending)
    }
}

/// Whether the run is a thread whose server gives no answer, though it may accept connections.
pub(crate) fn is_unanswered(run: &Run) -> bool {
    run.thread()
        .zip(run.thread_id())
        .is_some_and(|(thread, id)| {
            let asked =
                block_on(async { Conversation::if_loaded(&thread.socket, id).await.map(drop) });
            matches!(asked, Err(AppError::Transport(_) | AppError::Absent { .. }))
        })
}

pub(super) async fn output_of(thread: &mut Conversation) -> Result<String, AppError> {
    Ok(text::render(&thread.history(OUTPUT_TURNS).await?))
}

fn in_thread<'a>(task: &Task, run: Option<&'a Run>) -> Result<&'a Run, Error> {
    let id = &task.id;
    match run.filter(|run| run.is_confirmed() && !run.is_stopping) {
        Some(run) if run.thread().is_some() => Ok(run),
        Some(_) => Err(Error::NoThread(format!(
            "{id} runs in tmux; talk to it with `shuttle attach {id}`"
        ))),
        None => Err(Error::NoThread(format!(
            "{id} has no live worker; `shuttle status {id}` says why"
        ))),
    }
}
