//! Carrying out one step of a plan.

use jiff::Timestamp;
use lifecycle::{
    Edit, Launch, Liveness, Run, Step, Task, Todo, Worker, World, conclude_orphan, plan,
};
use stores::{Location, LockedTask};

use crate::site::location_of;
use crate::{Error, Site};

impl Site {
    /// Fails with [`Error::Stale`], having done nothing, if the step's grounds have changed.
    pub(crate) fn perform(&self, step: &Step) -> Result<(), Error> {
        let mut locked = self.records.lock(&step.key)?;
        if locked.record != *step.record {
            return Err(Error::Stale);
        }
        // A verb writes the fiber and the record, and the index may have shown only the second.
        if let (Todo::Launch | Todo::Amend(_), Some(task)) = (&step.todo, &step.task)
            && Location::of(task).read()? != **task
        {
            return Err(Error::Stale);
        }
        let task = || step.task.as_deref().ok_or(Error::Stale);
        match &step.todo {
            Todo::Launch => {
                let launch = Launch::unasked(task()?, &locked.record);
                self.launch(&mut locked, task()?, &launch).map(drop)
            }
            Todo::Identify => {
                locked.record.given_uid = Some(lock_unchanged(task()?)?.commit(&[])?.key);
                locked.save()
            }
            Todo::Restore(uid) => {
                lock_unchanged(task()?)?.commit(&[Edit::Uid(uid.clone())])?;
                Ok(())
            }
            Todo::Adopt(name) => self.adopt(&mut locked, task()?, |session| session == name),
            Todo::Confirm => self.confirm(&mut locked),
            Todo::End => {
                let run = step.record.run.as_ref().ok_or(Error::Stale)?;
                // Only the fiber's status calls for this worker's end, so it is read again.
                if !run.is_stopping && self.liveness(&step.key, run) == Liveness::Alive {
                    self.check_against_activity(step, run)?;
                    step.task.as_deref().map(lock_unchanged).transpose()?;
                }
                self.end(
                    &mut locked,
                    &step
                        .task
                        .as_deref()
                        .map_or_else(|| location_of(run), Location::of),
                )
            }
            Todo::ConcludeOrphan => {
                let task = task()?;
                self.adopt(&mut locked, task, |session| {
                    task.key.is_in_session_name(session)
                })?;
                if locked.record.run.is_none() {
                    lock_unchanged(task)?.commit(&conclude_orphan(task, Timestamp::now()))?;
                }
                Ok(())
            }
            Todo::Amend(record) => {
                let forgets_close = record.run.as_ref().is_some_and(|run| run.closing.is_none());
                if let Some(run) = step
                    .record
                    .run
                    .as_ref()
                    .filter(|run| forgets_close && run.closing.is_some())
                {
                    self.check_against_activity(step, run)?;
                }
                locked.record = (**record).clone();
                locked.save()
            }
        }
    }

    /// A watcher's report may lag the file that closed the task, or be missing after a restart. So a
    /// step that rests on it is planned again on a fresh reading, which may have to wait for tmux.
    fn check_against_activity(&self, step: &Step, run: &Run) -> Result<(), Error> {
        let Some(activity) = self.activity_now(&step.key, run) else {
            return Ok(());
        };
        let settings = &self.settings;
        let liveness = Liveness::Alive;
        let world = World {
            tasks: step.task.iter().cloned().collect(),
            records: [(step.key.clone(), step.record.clone())].into(),
            workers: [(step.key.clone(), Worker { liveness, activity })].into(),
            ..World::new(settings.host_id.clone(), 0, settings.agents.clone())
        };
        let is_still_planned = plan(&world, Timestamp::now()).steps.contains(step);
        is_still_planned.then_some(()).ok_or(Error::Stale)
    }
}

pub(crate) fn lock_unchanged(task: &Task) -> Result<LockedTask, Error> {
    let fiber = LockedTask::open(&Location::of(task))?;
    if fiber.task() == task {
        Ok(fiber)
    } else {
        Err(Error::Stale)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use lifecycle::Record;
    use stores::Settings;

    use super::*;

    #[test]
    fn nothing_is_amended_or_launched_on_an_old_reading_of_its_fiber() {
        let home = tempfile::tempdir().unwrap();
        let home = home.path().canonicalize().unwrap();
        let site = Site::new(Arc::new(
            Settings::load(config::Env::with_home(&home)).unwrap(),
        ));
        let location = Location {
            id: "task".to_owned(),
            path: home.join("task.md"),
            store: home.into(),
        };
        let step_at = |status: &str| {
            std::fs::write(&location.path, format!("---\nstatus: {status}\n---\n")).unwrap();
            let task = location.read().unwrap();
            let todo = Todo::Amend(Box::new(Record {
                crashes: 1,
                ..Record::default()
            }));
            Step {
                key: task.key.clone(),
                task: Some(Arc::new(task)),
                record: Arc::default(),
                todo,
            }
        };
        let (old, current) = (step_at("active"), step_at("closed"));

        assert!(matches!(site.perform(&old), Err(Error::Stale)));
        let todo = Todo::Launch;
        let launch = Step { todo, ..old };
        assert!(matches!(site.perform(&launch), Err(Error::Stale)));
        site.perform(&current).unwrap();
        assert_eq!(site.records.read(&current.key).unwrap().crashes, 1);
    }
}
