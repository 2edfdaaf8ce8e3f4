//! Making a session that is already running the recorded run of a task.
//!
//! It holds the task's record as a launch does, so of the two only the first happens. The tmux
//! session is renamed before anything is written: after a crash it is adopted by that name.

use jiff::Timestamp;
use lifecycle::{
    Edit, Launch, Pane, Place, Process, Refusal, RefusalCode, Run, Runtime, SESSION_SUFFIX,
    Surface, Task, Thread, admit_claim,
};
use stores::{Location, LockedTask};

use super::run_dirs;
use crate::run_dir::RunDir;
use crate::{Error, SeenPane, Site, Tmux, TmuxError, preflight};

/// The session that wants to be a task's worker.
#[derive(Clone, Debug)]
pub struct Claimant {
    pub surface: Surface,
    /// The name of a tmux session, or on the app surface a thread's id.
    pub name: String,
    /// Which pane of that session the agent is in, by its first process. Otherwise the first.
    pub pane_pid: Option<i32>,
    /// The harness's own id for the conversation.
    pub session_uuid: Option<String>,
    /// The agent that it is, if that is not the task's.
    pub agent: Option<String>,
}

impl Site {
    /// Records `claimant` as the task's worker, and leaves its status alone. It is safe to repeat.
    pub fn claim(&self, location: &Location, claimant: &Claimant) -> Result<Run, Error> {
        let (host, now) = (&self.settings.host_id, Timestamp::now());
        let mut task = location.read()?;
        admit_claim(&task, claimant.surface, host, now)?;
        if !task.has_uid {
            task = LockedTask::open(location)?.commit(&[])?;
        }
        let _claims = self.lock_unassigned()?;
        let mut locked = self.records.lock(&task.key)?;
        self.settle_past_run(&mut locked, location)?;
        let pane = self.pane_of(claimant)?;
        if locked.record.run.is_none() {
            // A worker that another daemon started is in no record.
            let is_rival = |name: &str| name != claimant.name && task.matches_session(name);
            match self.adopt(&mut locked, &task, is_rival) {
                Err(Error::Tmux(TmuxError::Missing)) => {}
                other => other?,
            }
        }
        if let Some(run) = locked.record.run.clone() {
            let was_renamed = pane.is_none() && run.claimed_as.as_ref() == Some(&claimant.name);
            return match run.place_name() == claimant.name || was_renamed {
                true => self.mark_claim(location, &run).map(|()| run),
                false => Err(Error::AlreadyRunning(Box::new(run))),
            };
        }
        self.refuse_if_contested(&task)?;
        let capture = self.capture_named(&claimant.name);
        let capture_dir = capture.as_ref().map(|(dir, _)| dir);
        self.require_free(&task, claimant, pane.as_ref(), capture_dir)?;

        let fiber = LockedTask::open(location)?;
        let task = fiber.task().clone();
        admit_claim(&task, claimant.surface, host, now)?;
        let (run, markers) = self.claimed_run(
            &task,
            &locked.record,
            claimant,
            capture.as_ref().map(|(_, run)| run),
            pane.as_ref(),
        )?;
        if let Some(pane) = &pane {
            Tmux::new(self.env())
                .make_worker(pane, run.place_name())
                .map_err(|error| Refusal::new(RefusalCode::RenameFailed, error))?;
        }
        if let Some((dir, _)) = capture {
            dir.hand_over(&self.run_dir(&locked.key, &run))
                .map_err(Error::io("move", dir.path()))?;
        }
        locked.record.acknowledge(&task, now);
        locked.record.run = Some(run);
        match pane {
            Some(SeenPane { pid, pane_id, .. }) => locked.record.confirm(Process {
                started: self.started(pid)?.unwrap_or_default(),
                pid,
                pane_id,
            }),
            None => locked.record.confirm_prompt(),
        }
        locked.save()?;
        fiber.commit(&markers)?;
        tracing::info!(
            fiber = task.id,
            session = claimant.name,
            "a session claimed a task"
        );
        locked.record.run.clone().ok_or(Error::Stale)
    }

    /// Finishes a claim that was cut off between its record and its fiber.
    fn mark_claim(&self, location: &Location, run: &Run) -> Result<(), Error> {
        let fiber = LockedTask::open(location)?;
        if run.claimed_as.is_none()
            || fiber.task().markers().dispatched_at >= Some(run.dispatched_at)
        {
            return Ok(());
        }
        let mut runtime = Runtime {
            host: Some(self.settings.host_id.clone()),
            session_uuid: run.session_uuid.clone(),
            run_id: run.run_id.clone(),
            ..Runtime::default()
        };
        runtime.markers.dispatched_at = Some(run.dispatched_at);
        fiber.commit(&Edit::launch_keys(&runtime))?;
        Ok(())
    }

    fn pane_of(&self, claimant: &Claimant) -> Result<Option<SeenPane>, Error> {
        if claimant.surface == Surface::App {
            return Ok(None);
        }
        let is_it = |pane: &SeenPane| {
            pane.session == claimant.name
                && !pane.is_dead
                && claimant.pane_pid.is_none_or(|pid| pid == pane.pid)
        };
        Ok(Tmux::new(self.env()).panes()?.into_iter().find(is_it))
    }

    /// Checks that the session exists, and that it is not another task's worker.
    fn require_free(
        &self,
        task: &Task,
        claimant: &Claimant,
        pane: Option<&SeenPane>,
        capture_dir: Option<&RunDir>,
    ) -> Result<(), Error> {
        let name = claimant.name.as_str();
        if let Some((_, run)) = self.recorded_run(|run| run.place_name() == name)? {
            return Err(Error::AlreadyRunning(Box::new(run)));
        }
        let refuse = |code, why: &str| Err(Refusal::new(code, format!("{name:?} {why}.")).into());
        let is_taken = name == "shuttle-daemon"
            || name.ends_with(SESSION_SUFFIX) && !task.matches_session(name);
        match claimant.surface {
            Surface::App if self.has_thread(name, capture_dir)? => Ok(()),
            Surface::App => refuse(
                RefusalCode::SessionNotFound,
                "is not a thread of this host's App Server",
            ),
            Surface::Cli if pane.is_none() => refuse(
                RefusalCode::SessionNotFound,
                "is not a live session of the daemon's tmux server; `tmux ls` lists them",
            ),
            Surface::Cli if is_taken => refuse(
                RefusalCode::AlreadyRunning,
                "is named as shuttle's own, or as another task's worker",
            ),
            Surface::Cli => Ok(()),
        }
    }

    fn capture_named(&self, name: &str) -> Option<(RunDir, Run)> {
        let read = |dir: RunDir| dir.unassigned_run().map(|run| (dir, run));
        let runs = run_dirs(&self.paths).into_iter().filter_map(read);
        runs.filter(|(_, run)| run.place_name() == name)
            .max_by_key(|(_, run)| run.dispatched_at)
    }

    /// The run, and the edits that mark it in the fiber. A capture keeps its token and its agent.
    fn claimed_run(
        &self,
        task: &Task,
        record: &lifecycle::Record,
        claimant: &Claimant,
        capture: Option<&Run>,
        pane: Option<&SeenPane>,
    ) -> Result<(Run, Vec<Edit>), Error> {
        let block = task.block.as_ref().ok_or(Error::Stale)?;
        let agents = &self.settings.agents;
        let agent = match &claimant.agent {
            Some(name) => agents
                .resolve(Some(name), None, false)
                .map_err(|error| Refusal::new(RefusalCode::ArmRefused, error))?,
            None => block.resolve_agent(agents).unwrap_or_default(),
        };
        let (place, session) = match pane {
            Some(pane) => (
                Place::Pane(Pane {
                    socket: pane.socket.clone(),
                    session: task.session_name(),
                    process: None,
                }),
                (claimant.session_uuid.clone()).or_else(|| capture?.session_uuid.clone()),
            ),
            None => (
                Place::Thread(Thread {
                    socket: self.paths.codex_socket.clone(),
                    is_prompted: false,
                }),
                Some(claimant.name.clone()),
            ),
        };
        let host = &self.settings.host_id;
        let runtime = Launch::of_claim().runtime(block, record, host, session, Timestamp::now());
        let cwd = preflight::working_dir(self.env(), task, block)
            .unwrap_or_else(|_| task.store.to_path_buf());
        let mut run = self.new_run(task, &runtime, &agent, &cwd, place);
        run.claimed_as = Some(claimant.name.clone());
        if let Some(capture) = capture.cloned() {
            (run.token, run.cwd) = (capture.token, capture.cwd);
            (run.agent, run.harness) = (capture.agent, capture.harness);
        }
        Ok((run, Edit::launch_keys(&runtime)))
    }
}
