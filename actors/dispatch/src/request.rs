//! What people and workers ask for: verbs, a dispatch, a kill.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use lifecycle::{
    Axes, Context, Edit, Exit, Key, Launch, Liveness, Reason, Refusal, RefusalCode, ResumeMode,
    Run, Task, Verb, admit, conclude_for_move,
};
use stores::{Location, LockedTask};

use crate::app::is_unanswered;
use crate::records::LockedRecord;
use crate::{Error, Site, resolve_project_dir};

/// `git status` and `git commit` hold the index for a moment, which should not fail a dispatch.
const REPOSITORY_PATIENCE: Duration = Duration::from_secs(2);

/// A verb that has been written.
#[derive(Clone, Debug)]
pub struct Applied {
    /// The task as it now is.
    pub task: Task,
    /// What was done, in a line for the user.
    pub summary: String,
}

impl Site {
    /// Writes a verb under the fiber's lock. One that stops the worker does so after the write.
    pub fn apply(&self, location: &Location, verb: Verb) -> Result<Applied, Error> {
        if !verb.launches_or_kills() {
            return self.write(location, verb).map(|(_, applied)| applied);
        }
        let task = location.read()?;
        let (verb, key) = (verb.meant_for(&task), task.key);
        let mut locked = match self.records.lock(&key) {
            // A worker's sandbox may not reach the data directory. The daemon sees the close itself.
            Err(Error::Io { .. }) if self.is_own_close(&key, &verb) => {
                return self.write(location, verb).map(|(_, applied)| applied);
            }
            locked => locked?,
        };
        let is_move = matches!(verb, Verb::Move { .. });
        let mut applied = match self.ask_to_merge(&mut locked, location, &verb)? {
            Some(applied) => applied,
            None => self.apply_locked(&mut locked, location, verb)?,
        };
        if locked
            .record
            .run
            .as_ref()
            .is_some_and(|run| run.is_stopping)
        {
            match self.end(&mut locked, location) {
                Ok(()) => applied.summary.push_str(", and stopped its worker"),
                // The request stays in the record, for a daemon on that machine to act on.
                Err(error @ Error::OutOfReach(_)) => {
                    applied.summary = format!("{}, but {error}", applied.summary)
                }
                Err(error) => return Err(error),
            }
        }
        if is_move {
            let fiber = LockedTask::open(location)?;
            let (host, now) = (&self.settings.host_id, Timestamp::now());
            if let Some(edit) = conclude_for_move(fiber.task(), &locked.record, host, now) {
                applied.task = fiber.commit(&[edit])?;
            }
        }
        Ok(applied)
    }

    fn is_own_close(&self, key: &Key, verb: &Verb) -> bool {
        let record = self.records.read(key).unwrap_or_default();
        let &Verb::Close {
            kill: false,
            verdict,
        } = verb
        else {
            return false;
        };
        // A merge has to be asked for in the record.
        !(verdict == Some(true) && self.awaits_merge(&record).unwrap_or(true))
            && record.run.is_some_and(|run| self.is_inside(&run))
    }

    pub(crate) fn apply_locked(
        &self,
        locked: &mut LockedRecord,
        location: &Location,
        verb: Verb,
    ) -> Result<Applied, Error> {
        let (before, applied) = self.write(location, verb.clone())?;
        if applied.task.key != locked.key {
            *locked = self.records.lock(&applied.task.key)?;
        }
        // A worker that another daemon started is in no record, and has to be stopped all the same.
        if verb.kills()
            && locked.record.run.is_none()
            && locked.record.known_marker < before.markers().dispatched_at
        {
            self.adopt(locked, &applied.task, |session| {
                before.matches_session(session)
            })?;
        }
        let by_worker = locked
            .record
            .run
            .as_ref()
            .is_some_and(|run| self.is_inside(run));
        verb.note(
            &mut locked.record,
            &before,
            &applied.task,
            by_worker,
            Timestamp::now(),
        );
        if !applied.task.is_in_review() {
            locked.record.withdraw_accept();
        }
        locked.save()?;
        Ok(applied)
    }

    pub(crate) fn context(&self) -> Context<'_> {
        Context {
            host: &self.settings.host_id,
            agents: &self.settings.agents,
            now: Timestamp::now(),
        }
    }

    pub(crate) fn write(
        &self,
        location: &Location,
        mut verb: Verb,
    ) -> Result<(Task, Applied), Error> {
        // Only that host can check a directory of its own.
        let is_for_other = matches!(&verb, Verb::Install { host: Some(host), .. } if *host != self.settings.host_id);
        let is_here = |dir: &&mut String| !(is_for_other && dir.starts_with(['/', '~']));
        if let Some(dir) = verb.project_dir_mut().filter(is_here) {
            *dir = self
                .lasting_dir(resolve_project_dir(self.env(), dir)?)
                .to_string_lossy()
                .into_owned();
        }
        let fiber = LockedTask::open(location)?;
        let before = fiber.task().clone();
        let change = lifecycle::apply(&verb, &before, &self.context())?;
        self.check_worktree_rule(&verb, &before)?;
        let task = if change.edits.is_empty() {
            before.clone()
        } else {
            fiber.commit(&change.edits)?
        };
        Ok((
            before,
            Applied {
                task,
                summary: change.summary,
            },
        ))
    }

    /// Starts a worker now, past the queue and the quarantine.
    pub fn dispatch(&self, location: &Location, launch: &Launch) -> Result<Run, Error> {
        self.await_worktree(location, launch)?;
        await_repository(location)?;
        let mut locked = self.records.lock(&location.read()?.key)?;
        self.settle_past_run(&mut locked, location)?;
        let mut task = location.read()?;
        admit(
            &task,
            &locked.record,
            launch,
            &self.settings.host_id,
            Timestamp::now(),
        )?;
        self.check_daily_budget(&locked.record)?;
        self.refuse_if_contested(&task)?;
        if launch.is_forced() {
            task = self.arm_for_launch(&mut locked, task, launch)?;
        } else if !task.has_uid {
            task = LockedTask::open(location)?.commit(&[])?;
            locked = self.records.lock(&task.key)?;
        }
        if let Some(run) = &mut locked.record.run {
            if !(launch.is_forced() && launch.resume_mode == ResumeMode::Fresh) {
                return Err(Error::AlreadyRunning(Box::new(run.clone())));
            }
            run.is_stopping = true;
            locked.save()?;
            self.end(&mut locked, location)?;
            let fiber = LockedTask::open(location)?;
            let conclusion = Edit::conclude(fiber.task().markers(), Timestamp::now());
            task = fiber.commit(&[conclusion])?;
        }
        locked.record.acknowledge(&task, Timestamp::now());
        self.launch(&mut locked, &task, launch)
    }

    /// Even a person's word does not start a task that another host runs or has armed.
    pub(crate) fn refuse_if_contested(&self, task: &Task) -> Result<(), Refusal> {
        let hold = self
            .claims
            .hold(task, &self.settings.host_id, Some(Timestamp::MAX));
        hold.map_or(Ok(()), |reason| {
            Err(Refusal::new(RefusalCode::NotDueOrBlocked, reason))
        })
    }

    /// Leaves the record with no run, or with one that has started and is not known to be over.
    pub(crate) fn settle_past_run(
        &self,
        locked: &mut LockedRecord,
        location: &Location,
    ) -> Result<(), Error> {
        self.confirm(locked)?;
        match &locked.record.run {
            Some(run) if self.liveness(&locked.key, run) == Liveness::Dead => {
                self.end(locked, location)
            }
            _ => Ok(()),
        }
    }

    /// Checks first, so that a launch that cannot happen arms nothing and stops no worker.
    fn arm_for_launch(
        &self,
        locked: &mut LockedRecord,
        mut task: Task,
        launch: &Launch,
    ) -> Result<Task, Error> {
        let dir = launch
            .project_dir
            .as_ref()
            .map(|dir| resolve_project_dir(self.env(), dir))
            .transpose()?;
        let project_dir = dir.map(|dir| dir.to_string_lossy().into_owned());
        task.block = task.block.map(|block| {
            Axes {
                project_dir: project_dir.clone(),
                ..Axes::default()
            }
            .over(&block)
        });
        self.clear_for_launch(&task, launch)?;
        let verb = Verb::Reopen {
            as_draft: false,
            project_dir,
            conclude: false,
        };
        Ok(self.apply_locked(locked, &Location::of(&task), verb)?.task)
    }

    /// Ends the task's worker and writes nothing in its fiber. It is then held until its next verb.
    pub fn kill(&self, location: &Location) -> Result<Option<Run>, Error> {
        let mut locked = self.records.lock(&self.identify(location)?.key)?;
        self.kill_run(&mut locked, location)
    }

    pub(crate) fn kill_run(
        &self,
        locked: &mut LockedRecord,
        location: &Location,
    ) -> Result<Option<Run>, Error> {
        let Some(run) = &mut locked.record.run else {
            return Ok(None);
        };
        run.is_stopping = true;
        let run = run.clone();
        locked.record.killed = true;
        locked.save()?;
        self.end(locked, location)?;
        Ok(Some(run))
    }

    /// Takes the user's word that a worker which cannot be seen has ended, and returns its run.
    pub fn forget(&self, location: &Location) -> Result<Option<Run>, Error> {
        let mut locked = self.records.lock(&self.identify(location)?.key)?;
        let Some(run) = locked.record.run.clone() else {
            return Ok(None);
        };
        match self.liveness(&locked.key, &run) {
            Liveness::Alive if !is_unanswered(&run) => {
                return Err(Error::AlreadyRunning(Box::new(run)));
            }
            Liveness::Dead => self.end(&mut locked, location)?,
            _ => self.conclude(&mut locked, location, Exit::default())?,
        }
        Ok(Some(run))
    }
}

fn await_repository(location: &Location) -> Result<(), Refusal> {
    let began = Instant::now();
    while let Some(operation) =
        fiber::git::operation_in_progress(location.path.parent().unwrap_or(&location.store))
    {
        if began.elapsed() > REPOSITORY_PATIENCE {
            return Err(Refusal::new(
                RefusalCode::NotDueOrBlocked,
                Reason::RepositoryBusy(operation.to_string()),
            ));
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}
