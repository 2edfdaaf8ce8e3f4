//! `shuttle handoff`, which runs inside the worker that it ends.

use std::path::PathBuf;

use config::program::FIBER_PATH_VARIABLE;
use lifecycle::{Process, Task, Verb};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use stores::Location;

use crate::{Applied, Error, Site, Tmux};

impl Site {
    /// The file of the fiber that the calling worker was started for.
    pub fn own_fiber_path(&self) -> Option<PathBuf> {
        self.env().path(FIBER_PATH_VARIABLE)
    }

    /// Stamps the handoff. [`Site::hang_up`] comes next, once the caller has said what it has to.
    pub fn handoff(&self, location: &Location) -> Result<Applied, Error> {
        self.write(location, Verb::Handoff)
            .map(|(_, applied)| applied)
    }

    /// Ends the caller's tmux session if it is the task's worker, which may end the caller too.
    ///
    /// The daemon sees the exit and does the rest. Any other session is left alone.
    pub fn hang_up(&self, task: &Task) -> Result<(), Error> {
        // The lock waits out the launch, so that the worker's process is in the record. A sandbox
        // may reach neither it nor tmux; that worker, like a thread, is ended when its turn is.
        drop(self.records.lock(&task.key));
        let run = self.records.read(&task.key)?.run;
        if run.as_ref().is_some_and(|run| run.thread().is_some()) {
            return Ok(());
        }
        let run = run.filter(|run| self.is_inside(run));
        let Some((run, pane, process)) = run
            .as_ref()
            .and_then(|run| Some((run, run.pane()?, run.process()?)))
        else {
            return self.hang_up_by_name(task);
        };
        let tmux = Tmux::holding(self.env(), pane);
        if let Ok(screen) = tmux.capture(process) {
            self.run_dir(&task.key, run).save_output(&screen);
        }
        tmux.kill(process.pid, &process.pane_id).ok();
        self.terminate(process);
        Ok(())
    }

    /// For a worker that was adopted, and so has no token.
    fn hang_up_by_name(&self, task: &Task) -> Result<(), Error> {
        let tmux = Tmux::new(self.env());
        match tmux
            .own_pane()?
            .filter(|pane| task.matches_session(&pane.session))
        {
            Some(pane) => Ok(tmux.kill(pane.pid, &pane.pane_id)?),
            None => Ok(()),
        }
    }

    /// tmux may be out of reach, or the pane's shell deaf to a hang-up.
    fn terminate(&self, process: &Process) {
        if self.processes.liveness(process) == lifecycle::Liveness::Alive {
            killpg(Pid::from_raw(process.pid), Signal::SIGTERM).ok();
        }
    }
}
