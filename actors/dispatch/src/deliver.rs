//! Getting words to whoever works on a task, by starting someone if need be.

use lifecycle::{Key, Launch, Liveness, ResumeMode, Run};
use stores::Location;

use crate::{Error, Sent, Site};

#[derive(Debug)]
pub enum Delivery {
    /// There was no worker, so one was started with the words in its prompt.
    Started(Run),
    /// The worker's thread took them.
    Replied(Run, Sent),
    /// The worker is in a terminal, or delivery is paused, so the caller is to leave the words as a message to the task.
    ToLeave(Key, Run),
}

impl Site {
    /// `from` is a label that nobody has checked.
    pub fn deliver(
        &self,
        location: &Location,
        text: &str,
        from: Option<&str>,
        is_paused: bool,
    ) -> Result<Delivery, Error> {
        let text = match from {
            Some(from) => format!("Sent by {from:?} (unverified):\n{text}"),
            None => text.to_owned(),
        };
        let task = location.read()?;
        // A forced start would arm the task even as it found the worker.
        let recorded = self.records.read(&task.key)?.run;
        let live = recorded
            .filter(|run| run.is_confirmed() && self.liveness(&task.key, run) != Liveness::Dead);
        let launch = Launch {
            force: true,
            resume_mode: ResumeMode::Continue,
            user_message: Some(text.clone()),
            ..Launch::default()
        };
        let run = match live {
            Some(run) => run,
            None => match self.dispatch(location, &launch) {
                Err(Error::AlreadyRunning(run)) => *run,
                started => return started.map(Delivery::Started),
            },
        };
        if is_paused || run.thread().is_none() {
            return Ok(Delivery::ToLeave(task.key, run));
        }
        let sent = self.reply(&location.read()?, &text, None)?;
        Ok(Delivery::Replied(run, sent))
    }
}
