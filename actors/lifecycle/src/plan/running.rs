//! Planning for tasks that have a run: when it is settled, and when its worker is ended.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use jiff::SignedDuration;

use super::{Planner, Todo, later};
use crate::{Activity, Closing, Key, Liveness, Phase, Reason, Run, Task, Worker};

/// How long a closed task's worker runs on when the end of its turn cannot be seen.
const CLOSE_GRACE: SignedDuration = SignedDuration::from_secs(30);
/// How long it may take over its last turn when that can be seen.
const LAST_TURN_LIMIT: SignedDuration = SignedDuration::from_mins(10);

impl<'a> Planner<'a> {
    /// Plans for every recorded run, and says where the file of each stands.
    pub(super) fn tend_runs(&mut self) -> HashMap<&'a Path, Reason> {
        let world = self.world;
        let mut reasons = HashMap::new();
        for (key, record) in &world.records {
            let Some(run) = &record.run else { continue };
            let task = run.task_among(key, &world.tasks);
            let reason = self.tend_run(key, run, task);
            reasons.extend(task.map(|task| (task.path.as_path(), reason)));
        }
        reasons
    }

    fn tend_run(&mut self, key: &Key, run: &Run, task: Option<&Arc<Task>>) -> Reason {
        let Some(Worker { liveness, activity }) = self.world.workers.get(key) else {
            return Reason::Unknown("it has not been looked for yet".to_owned());
        };
        match liveness {
            Liveness::Unknown(why) => return Reason::Unknown(why.clone()),
            _ if !run.is_confirmed() => {
                self.propose(key, task, Todo::Confirm);
                return Reason::Starting;
            }
            Liveness::Dead => self.propose(key, task, Todo::End),
            Liveness::Alive if run.is_stopping => self.propose(key, task, Todo::End),
            // A file that vanishes or breaks changes nothing for its worker.
            Liveness::Alive => {
                if task.is_none() {
                    if activity.phase == Phase::Waiting {
                        self.abandoned.insert(key.clone());
                    }
                    self.tend_closing(key, run, None, activity.phase);
                }
                let readable = task.filter(|task| task.unreadable.is_none());
                if let Some(task) = readable {
                    self.tend_handoff(key, run, task, activity);
                    self.tend_closing(key, run, Some(task), activity.phase);
                }
                // A closed task's worker has minutes left at most, and is let commit its work.
                if !task.is_some_and(|task| task.is_closed())
                    && let Some(reason) = self.tend_pace(key, run, readable, activity)
                {
                    return reason;
                }
            }
        }
        if task.is_some_and(|task| task.is_closed()) {
            Reason::Finishing
        } else {
            Reason::Running
        }
    }

    /// A worker that hands off ends itself. A thread or a sandboxed one cannot, so the end of its turn does.
    fn tend_handoff(&mut self, key: &Key, run: &Run, task: &Arc<Task>, activity: &Activity) {
        let handed_off_at = task.markers().handed_off_at;
        let Some(at) = handed_off_at.filter(|at| *at >= run.dispatched_at) else {
            return;
        };
        if run.closing.is_some() {
            return;
        }
        let is_waiting = activity.phase == Phase::Waiting;
        if run.thread().is_none() {
            // A stamp from outside, on a pane that was already idle, ends nothing.
            if is_waiting && activity.at >= Some(at) {
                self.propose(key, Some(task), Todo::End);
            }
            return;
        }
        let deadline = later(at, CLOSE_GRACE);
        if is_waiting || deadline <= self.now {
            self.propose(key, Some(task), Todo::End);
        } else {
            self.wake_by(Some(deadline));
        }
    }

    /// A closed task's worker is ended once it has had time to commit and push.
    fn tend_closing(&mut self, key: &Key, run: &Run, task: Option<&Arc<Task>>, phase: Phase) {
        let is_over = run.has_closed(task.map(Arc::as_ref)) || run.is_accepted;
        let closing = match run.closing {
            None if is_over => Some(Closing {
                since: self.now,
                by_user: false,
                is_undone: false,
            }),
            // A clock that has jumped back must not stretch the grace.
            Some(closing) if is_over => Some(Closing {
                since: closing.since.min(self.now),
                is_undone: false,
                ..closing
            }),
            // Reopened. A worker that closed it has said its last, so the end of its turn still counts.
            closing => closing
                .filter(|closing| !closing.by_user && phase != Phase::Unknown)
                .map(|closing| Closing {
                    is_undone: true,
                    ..closing
                }),
        };
        if let Some(closing) = closing {
            let grace = match phase {
                Phase::Waiting => SignedDuration::ZERO,
                _ if !is_over => SignedDuration::MAX,
                Phase::Working | Phase::Attention if !closing.by_user => LAST_TURN_LIMIT,
                _ => CLOSE_GRACE,
            };
            let deadline = later(closing.since, grace);
            if deadline <= self.now {
                return self.propose(key, task, Todo::End);
            }
            self.wake_by(Some(deadline));
        }
        if closing != run.closing {
            self.amend(key, task, |record| {
                record.run = Some(Run {
                    closing,
                    ..run.clone()
                })
            });
        }
    }
}

impl Run {
    /// The run's fiber: where it was, even if its uid has been overwritten, or else where it moved.
    pub fn task_among<'a>(&self, key: &Key, tasks: &'a [Arc<Task>]) -> Option<&'a Arc<Task>> {
        let in_place = tasks
            .iter()
            .find(|task| task.path.as_os_str() == self.path.as_os_str());
        in_place
            .filter(|task| task.key == *key)
            .or_else(|| tasks.iter().find(|task| task.key == *key))
            .or(in_place)
    }
}
