//! Ending a run: its processes, its tmux session, and what follows for its fiber and record.

use jiff::Timestamp;
use lifecycle::{Exit, Liveness, Record, Run, settle};
use stores::{Location, LockedTask};

use crate::process::Reach;
use crate::records::LockedRecord;
use crate::{Error, Site, Tmux, TmuxError};

impl Site {
    /// Ends the recorded run, alive or dead. It is safe to repeat after a crash at any point.
    pub(crate) fn end(&self, locked: &mut LockedRecord, location: &Location) -> Result<(), Error> {
        if let Some(Liveness::Unknown(why)) = locked
            .record
            .run
            .as_ref()
            .map(|run| self.liveness(&locked.key, run))
        {
            return Err(Error::OutOfReach(why));
        }
        self.confirm(locked)?;
        let Some(run) = locked.record.run.clone() else {
            return Ok(());
        };
        let dir = self.run_dir(&locked.key, &run);
        if run.thread().is_some() {
            self.end_thread(&locked.key, &run, reach(&run))?;
        }
        // After a reboot, the recorded pid and pane are someone else's.
        if let Some((pane, process)) = run.pane().zip(run.process())
            && !run.node.is_other_boot(&self.node)
        {
            let family = self
                .processes
                .family(Some(process), &run.token, reach(&run))
                .map_err(Error::Unending)?;
            match Tmux::holding(self.env(), pane).capture_and_kill(process) {
                Ok(screen) => dir.save_output(&screen),
                Err(TmuxError::Absent(_)) => {}
                Err(error) => tracing::warn!(
                    session = pane.session,
                    "cannot close a worker's session: {error}"
                ),
            }
            family.end().map_err(Error::Unending)?;
        }
        // The run may have been too short, or the daemon away, for its watcher to have done this.
        if let Err(error) = self.note_session(locked) {
            tracing::warn!(
                fiber = location.id,
                "cannot record a worker's session: {error}"
            );
        }
        self.note_limit(locked);
        self.conclude(locked, location, dir.exit())?;
        dir.retire();
        Ok(())
    }

    /// Settles the record's run, which is known or taken to be over.
    pub(crate) fn conclude(
        &self,
        locked: &mut LockedRecord,
        location: &Location,
        exit: Exit,
    ) -> Result<(), Error> {
        if let Some(run) = &locked.record.run {
            let metered = self.history().meter(&locked.key, run).metered();
            locked.record.charge(metered, &jiff::ZonedDateTime::now());
        }
        match self.settled(&locked.record, location, &exit) {
            Ok(record) => locked.record = record,
            // Settled without its fiber, a close or a handoff would count as a crash.
            Err(error) if error.is_shortage() => return Err(error.into()),
            // The slot must be freed even if the fiber is gone, broken or read-only.
            Err(error) => {
                tracing::warn!(
                    fiber = location.id,
                    "a run ended, and its fiber is out of reach: {error}"
                );
                settle(
                    &mut locked.record,
                    None,
                    exit,
                    &self.settings.host_id,
                    Timestamp::now(),
                );
            }
        }
        if let Some(last) = &locked.record.last {
            tracing::info!(fiber = location.id, ending = ?last.ending, status = last.exit.status, "a run ended");
        }
        locked.save()
    }

    fn settled(
        &self,
        record: &Record,
        location: &Location,
        exit: &Exit,
    ) -> Result<Record, fiber::Error> {
        let fiber = LockedTask::open(location)?;
        let mut record = record.clone();
        let edits = settle(
            &mut record,
            Some(fiber.task()),
            exit.clone(),
            &self.settings.host_id,
            Timestamp::now(),
        );
        if !edits.is_empty() {
            fiber.commit(&edits)?;
        }
        Ok(record)
    }
}

fn reach(run: &Run) -> Reach {
    if run.is_stopping || run.closing.is_some_and(|closing| closing.by_user) {
        Reach::Everything
    } else {
        Reach::Terminal
    }
}
