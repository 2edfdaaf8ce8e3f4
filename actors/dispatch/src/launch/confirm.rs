//! Tying a run to its process: as it starts, after a launch that was cut off, or by adoption.

use lifecycle::{Edit, Pane, Place, Process, Run, Task};
use stores::{Location, LockedTask};

use crate::records::LockedRecord;
use crate::run_dir::Claim;
use crate::site::location_of;
use crate::{Error, SeenPane, Site, Tmux, preflight};

impl Site {
    pub(super) fn record_pane(
        &self,
        locked: &mut LockedRecord,
        pane: SeenPane,
    ) -> Result<(), Error> {
        let started = self.started(pane.pid)?.unwrap_or_default();
        locked.record.confirm(Process {
            pid: pane.pid,
            started,
            pane_id: pane.pane_id,
        });
        if let Some(Place::Pane(place)) = locked.record.run.as_mut().map(|run| &mut run.place) {
            place.socket = pane.socket;
        }
        locked.save()
    }

    pub(crate) fn started(&self, pid: i32) -> Result<Option<String>, Error> {
        self.processes.started(pid).map_err(unseen(pid))
    }

    /// Leaves the record with a confirmed run or none: an intent that has no process is voided.
    pub(crate) fn confirm(&self, locked: &mut LockedRecord) -> Result<(), Error> {
        let Some(run) = locked.record.run.clone().filter(|run| !run.is_confirmed()) else {
            return Ok(());
        };
        if run.thread().is_some() {
            return self.confirm_thread(locked);
        }
        let dir = self.run_dir(&locked.key, &run);
        match dir
            .contest()
            .map_err(Error::io("settle the launch in", &dir.script()))?
        {
            Claim::Taken { pid, pane_id } => {
                let is_ours = self
                    .processes
                    .is_marked(pid, &run.token)
                    .map_err(unseen(pid))?;
                let started = self.started(pid)?.filter(|_| is_ours).unwrap_or_default();
                locked.record.confirm(Process {
                    pid,
                    started,
                    pane_id,
                });
            }
            Claim::Unwritten { for_long: false } => return Err(Error::Stale),
            Claim::Void | Claim::Unwritten { for_long: true } => {
                take_back_markers(&run);
                dir.retire();
                locked.record.run = None;
            }
        }
        locked.save()
    }

    /// Adopts a live session that is named for the task, and clears away a dead one.
    pub(super) fn refuse_if_in_tmux(
        &self,
        locked: &mut LockedRecord,
        task: &Task,
    ) -> Result<(), Error> {
        self.adopt(locked, task, |session| task.key.is_in_session_name(session))?;
        locked
            .record
            .run
            .clone()
            .map_or(Ok(()), |run| Err(Error::AlreadyRunning(Box::new(run))))
    }

    /// Records as the task's run a worker that no record here accounts for.
    pub(crate) fn adopt(
        &self,
        locked: &mut LockedRecord,
        task: &Task,
        is_its: impl Fn(&str) -> bool,
    ) -> Result<(), Error> {
        let tmux = Tmux::new(self.env());
        let (dead, live): (Vec<_>, Vec<_>) = tmux
            .worker_panes()?
            .into_iter()
            .filter(|pane| is_its(&pane.session))
            .partition(|pane| pane.is_dead);
        for pane in dead {
            tmux.kill(pane.pid, &pane.pane_id).ok();
        }
        let (Some(pane), Some(block)) = (live.into_iter().next(), &task.block) else {
            return Ok(());
        };
        let agent = block
            .resolve_agent(&self.settings.agents)
            .unwrap_or_default();
        let cwd = preflight::working_dir(self.env(), task, block)
            .unwrap_or_else(|_| task.store.to_path_buf());
        let place = Pane {
            socket: pane.socket.clone(),
            session: pane.session.clone(),
            process: None,
        };
        let run = self.new_run(task, &block.runtime, &agent, &cwd, Place::Pane(place));
        if task.markers().dispatched_at.is_none() {
            let mut runtime = block.runtime.clone();
            (runtime.markers.dispatched_at, runtime.host) =
                (Some(run.dispatched_at), Some(self.settings.host_id.clone()));
            LockedTask::open(&Location::of(task))?.commit(&Edit::launch_keys(&runtime))?;
        }
        tracing::info!(fiber = task.id, session = pane.session, "adopted a worker");
        locked.record.run = Some(run);
        self.record_pane(locked, pane)
    }
}

fn unseen(pid: i32) -> impl FnOnce(std::io::Error) -> Error {
    move |error| Error::OutOfReach(format!("process {pid} cannot be looked up ({error})"))
}

/// Puts back what a launch that never started wrote, so that the run before it can still resume.
pub(crate) fn take_back_markers(run: &Run) {
    if let Err(error) = restore_markers(run) {
        tracing::warn!(
            fiber = run.fiber_id,
            "cannot take back the markers of a launch: {error}"
        );
    }
}

fn restore_markers(run: &Run) -> Result<(), fiber::Error> {
    let fiber = LockedTask::open(&location_of(run))?;
    if let Some(displaced) = run
        .displaced
        .as_ref()
        .filter(|_| fiber.task().markers().dispatched_at == Some(run.dispatched_at))
    {
        fiber.commit(&Edit::launch_keys(displaced))?;
    }
    Ok(())
}
