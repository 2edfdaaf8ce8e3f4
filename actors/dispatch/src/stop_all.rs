//! Ending all that runs on this host, for a user who is removing shuttle from it.

use crate::process::Reach;
use crate::site::location_of;
use crate::{Error, LiveWorker, Site, Tmux};

/// Opened by `shuttle-launch`.
const LOG_SESSION: &str = "shuttle-daemon";

impl Site {
    /// The fibers that may have a worker, and the sessions that belong to none.
    ///
    /// A record that cannot be read is an error, as it may hide a worker.
    pub fn everything_running(&self) -> Result<Vec<String>, Error> {
        let mut names = Vec::new();
        for key in self.records.keys()? {
            let run = self.records.read(&key)?.run;
            let run = run.filter(|run| self.liveness(&key, run) != lifecycle::Liveness::Dead);
            names.extend(run.map(|run| run.fiber_id));
        }
        for LiveWorker { run, .. } in self.unassigned().sessions {
            if run.pane().is_some() || self.is_in_a_turn(&run)? == Some(true) {
                names.push(run.place_name().to_owned());
            }
        }
        Ok(names)
    }

    /// A task whose worker is stopped is held until its next verb, as after [`Site::kill`].
    pub fn stop_everything(&self) -> Result<(), Error> {
        for key in self.records.keys()? {
            let Some(run) = self.records.read(&key)?.run else {
                continue;
            };
            self.kill_run(&mut self.records.lock(&key)?, &location_of(&run))?;
        }
        for session in self.unassigned().sessions {
            if let Some((pane, process)) = session.run.pane().zip(session.run.process()) {
                Tmux::holding(self.env(), pane).kill(process.pid, &process.pane_id)?;
            } else if self.is_in_a_turn(&session.run)?.is_some() {
                self.end_thread(&session.key, &session.run, Reach::Everything)?;
            }
        }
        match Tmux::new(self.env()).kill_session(LOG_SESSION) {
            Ok(()) | Err(crate::TmuxError::Missing) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}
