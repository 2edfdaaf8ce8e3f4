//! What the workers in tmux are doing. `harness` reads the signs; this finds them and keeps up.

mod bells;
mod follow;

use std::path::PathBuf;

use harness::{Harness, Heard, Reading, Started, Subject};
use lifecycle::{Activity, Edit, Key, Liveness, Phase, Run, World};
use stores::LockedTask;

pub use bells::Bell;
pub(crate) use bells::Bells;
pub(crate) use follow::follow;

use crate::launch::id_seen_from;
use crate::records::LockedRecord;
use crate::run_dir::{RUN_FILES, RunDir};
use crate::site::location_of;
use crate::{Control, Error, Site, Tmux};

impl RunDir {
    /// Where `shuttle hook event` sums up the run's events.
    pub(crate) fn heard_file(&self) -> PathBuf {
        self.file("heard.json")
    }

    pub(crate) fn heard(&self) -> Heard {
        let heard = RUN_FILES.read(&self.heard_file());
        heard.ok().flatten().unwrap_or_default()
    }
}

impl Control {
    pub fn bell(&self) -> Bell {
        self.bells().bell()
    }

    /// How long to trust a bell, which a network file system does not ring.
    pub fn audit_interval(&self) -> std::time::Duration {
        self.bells().audit_interval()
    }

    /// Codex has no hooks of ours on either surface, so its watcher's reports stand in for events.
    pub(crate) fn note_in_history(&self, token: &str, earlier: &Activity, new: &Activity) {
        let minute = |activity: &Activity| activity.at.map(|at| at.as_second() / 60);
        let works_on = new.phase == Phase::Working && minute(new) != minute(earlier);
        if new.phase == earlier.phase && !works_on {
            return;
        }
        let overview = self.overview();
        let is_it =
            |run: &Run| run.token == token && Harness::from_name(&run.harness) == Harness::Codex;
        if let Some(worker) = overview.workers.values().find(|worker| is_it(&worker.run)) {
            let (site, worker, phase) = (self.site(), worker.clone(), new.phase);
            tokio::task::spawn_blocking(move || {
                site.history().note_phase(&worker.key, &worker.run, phase)
            });
        }
    }
}

impl Site {
    pub(crate) fn read_state(&self, key: &Key, run: &Run) -> Reading {
        let (dir, harness) = (self.run_dir(key, run), Harness::from_name(&run.harness));
        // The id on the prompt matters only in the search for the session.
        let local_id = (run.session_uuid.is_none() && harness.learns_session_id())
            .then(|| id_seen_from(&run.cwd, &run.path))
            .flatten();
        let subject = Subject {
            started: Started {
                cwd: &run.cwd,
                at: run.dispatched_at,
                fiber_id: local_id.as_ref().unwrap_or(&run.fiber_id),
                prompt_path: &dir.prompt(),
            },
            is_resumed: run.is_resumed,
            session: run.session_uuid.as_deref(),
            heard: &dir.heard(),
        };
        harness.read_state(&self.paths, &subject)
    }

    pub(crate) fn activity_now(&self, key: &Key, run: &Run) -> Option<Activity> {
        let (pane, process) = run.pane().zip(run.process())?;
        let reading = self.read_state(key, run);
        let screen = reading
            .wants_screen
            .then(|| Tmux::holding(self.env(), pane).screen(process, None).ok());
        Some(match screen.flatten() {
            Some(screen) => Harness::from_name(&run.harness).with_screen(reading.activity, &screen),
            None => reading.activity,
        })
    }

    /// Reads afresh what each live worker is doing, for a caller that has no watchers.
    pub(crate) fn read_activities(&self, world: &mut World) {
        for (key, worker) in &mut world.workers {
            let run = world
                .records
                .get(key)
                .and_then(|record| record.run.as_ref());
            let run = run.filter(|_| worker.liveness == Liveness::Alive);
            if let Some(activity) = run.and_then(|run| self.activity_now(key, run)) {
                worker.activity = activity;
            }
        }
    }

    /// A worker may exit at a usage limit before its watcher has reported that.
    pub(crate) fn note_limit(&self, locked: &mut LockedRecord) {
        let record = &mut locked.record;
        let in_pane = record.run.as_ref().filter(|run| run.pane().is_some());
        let until =
            in_pane.and_then(|run| record.limit_ends(&self.read_state(&locked.key, run).activity));
        if let Some(run) = &mut record.run {
            run.pace.limited_until = until.or(run.pace.limited_until);
        }
    }

    /// Records the session that a run in tmux is in, if that is news, in its fiber and its record.
    pub(crate) fn note_session(&self, locked: &mut LockedRecord) -> Result<(), Error> {
        let Some(run) = locked
            .record
            .run
            .as_mut()
            .filter(|run| run.pane().is_some())
        else {
            return Ok(());
        };
        let seen = self.read_state(&locked.key, run).session;
        let Some(session) = seen.filter(|session| Some(session) != run.session_uuid.as_ref())
        else {
            return Ok(());
        };
        let fiber = LockedTask::open(&location_of(run))?;
        if fiber.task().markers().dispatched_at == Some(run.dispatched_at) {
            fiber.commit(&[Edit::session(&session)])?;
        }
        run.session_uuid = Some(session);
        locked.save()
    }
}
