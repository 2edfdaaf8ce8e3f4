//! Opening a past conversation for its user, and keeping workers out of it meanwhile.

use config::ResolvedAgent;
use harness::{Harness, Session};
use lifecycle::{Key, Liveness, Refusal, RefusalCode, Run};

use crate::{Error, Site, Tmux, TmuxError};

fn session_name(id: &str) -> String {
    format!("resume-{id}")
}

impl Site {
    /// Starts or finds the tmux session in which the conversation `id` is open, and returns its name.
    pub fn reopen_session(&self, id: &str) -> Result<String, Error> {
        let lock = self.lock_unassigned()?;
        self.sweep_unassigned(&lock);
        let row = self.history().session(id);
        // A launch that would resume it holds this lock too, and looks for our session.
        let key = row
            .as_ref()
            .and_then(|row| Key::try_from(row.uid.clone()?).ok());
        let _task = key.map(|key| self.records.lock(&key)).transpose()?;
        if let Some((_, run)) = self.worker_in(id)? {
            return Err(Error::AlreadyRunning(Box::new(run)));
        }
        let name = session_name(id);
        if self.is_reopened(id)? {
            return Ok(name);
        }
        let Some((harness, cwd)) = Harness::find_session_dir(&self.paths, id) else {
            let why = format_args!("This host has no transcript of session {id:?}.");
            return Err(Refusal::new(RefusalCode::SessionNotFound, why).into());
        };
        if !cwd.is_dir() {
            let why = format_args!("The session ran in {}, which is gone.", cwd.display());
            return Err(Refusal::new(RefusalCode::ProjectDirMissing, why).into());
        }
        let agent = self.agent_for(harness, row.and_then(|row| row.agent));
        self.start_unassigned(&name, &agent, &cwd, Session::Resume(id), "")?;
        Ok(name)
    }

    /// The agent that ran the session if it is still known, and otherwise the bare harness.
    fn agent_for(&self, harness: Harness, name: Option<String>) -> ResolvedAgent {
        let known =
            name.and_then(|name| self.settings.agents.resolve(Some(&name), None, false).ok());
        match known.filter(|agent| Harness::of(agent) == harness) {
            Some(agent) => ResolvedAgent {
                headless: false,
                ..agent
            },
            None => ResolvedAgent {
                id: harness.cli().to_owned(),
                cli: harness.cli().to_owned(),
                wrapper: harness.cli().to_owned(),
                ..ResolvedAgent::default()
            },
        }
    }

    /// The worker whose conversation is `id`, unless it is known to be over.
    fn worker_in(&self, id: &str) -> Result<Option<(Key, Run)>, Error> {
        let found = self.recorded_run(|run| run.session_uuid.as_deref() == Some(id))?;
        Ok(found.filter(|(key, run)| self.liveness(key, run) != Liveness::Dead))
    }

    fn is_reopened(&self, id: &str) -> Result<bool, Error> {
        let name = session_name(id);
        match Tmux::new(self.env()).panes() {
            Err(TmuxError::Missing) => Ok(false),
            panes => Ok(panes?
                .iter()
                .any(|pane| pane.session == name && !pane.is_dead)),
        }
    }

    /// Two programs in one conversation would each write over the other's turns.
    pub(crate) fn refuse_if_in_use(&self, id: &str, task: &Key) -> Result<(), Error> {
        let user = match self.worker_in(id)? {
            Some((key, run)) if key != *task => format!("the worker of {}", run.fiber_id),
            _ if self.is_reopened(id)? => format!("open in tmux session {}", session_name(id)),
            _ => return Ok(()),
        };
        let why = format_args!(
            "Its conversation is {user}; end that, or start another with `shuttle dispatch --fresh`."
        );
        Err(Refusal::new(RefusalCode::SessionOpenInResume, why).into())
    }
}
