//! Planning for tasks that have no run: the holds, in the order that they are reported.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::{Planner, Todo, later};
use crate::block::AD_HOC;
use crate::schedule::LOOK_BACK;
use crate::{Block, Duplicate, Ending, Fault, Kind, Links, Reason, Record, Task, WaitFor};

const BREAKER_EXITS: u32 = 5;
const BREAKER_PAUSE: SignedDuration = SignedDuration::from_mins(10);
/// How soon to look again at what raises no event when it changes.
const REPOSITORY_RECHECK: SignedDuration = SignedDuration::from_millis(250);

impl<'a> Planner<'a> {
    /// Why a task with no run of its own should not start, or `None` if it should.
    pub(super) fn tend_idle(&mut self, index: usize, task: &Arc<Task>) -> Option<Reason> {
        let world = self.world;
        if let Some(problem) = &task.unreadable {
            return Some(Reason::Unreadable(problem.clone()));
        }
        let Some(block) = &task.block else {
            return Some(Reason::Unmanaged);
        };
        match task.host() {
            Some(host) if host != world.host => {
                return Some(
                    match task.is_armed() && world.claims.is_news_to(host, task) {
                        true => Reason::Undelivered(host.to_owned()),
                        false => Reason::Elsewhere(host.to_owned()),
                    },
                );
            }
            None if task.is_armed() => return Some(Reason::NoHost),
            None => return Some(at_rest(task)),
            Some(_) => {}
        }
        if let Some(problem) = world.damaged_records.get(&task.key) {
            return Some(Reason::Unknown(problem.clone()));
        }
        let record = self.record(&task.key);
        if let Some(session) = self.stray_session_of(task).filter(|_| record.run.is_none()) {
            let todo = if task.has_uid {
                Todo::Adopt(session.to_owned())
            } else {
                Todo::Identify
            };
            self.propose(&task.key, Some(task), todo);
            return Some(Reason::Running);
        }
        if !task.is_armed() {
            if !world.duplicates.contains_key(&task.key)
                && (record.killed || record.rapid_exits > 0)
            {
                self.amend(&task.key, Some(task), Record::forgive);
            }
            let accept = record.accept_under_way(task).cloned();
            return Some(accept.map_or_else(|| at_rest(task), Reason::Worktree));
        }
        self.forget_sources(index, task, &record);
        self.duplicate_hold(task, &record)
            .or_else(|| world.claims.hold(task, &world.host, record.verb_at))
            .or_else(|| history_hold(task, block, &record, &world.host))
            .or_else(|| {
                let mut faults = block.faults(&world.agents);
                let misshapen = task.depends_on.as_ref().err();
                let misshapen = misshapen.filter(|_| block.wait_for != WaitFor::Nothing);
                faults.extend(misshapen.map(|problem| Fault::new("depends_on", problem)));
                (!faults.is_empty()).then_some(Reason::Invalid(faults))
            })
            .or_else(|| self.kind_hold(task, block, &record))
            .or_else(|| failure_hold(&record, self.now))
            .or_else(|| self.host_hold(task, &record))
            .or_else(|| self.rules_hold(index, task, &record))
            .or_else(|| self.worktree_hold(task, &record))
    }

    /// A prerequisite that has gone back to work will have more for a worktree that is already made.
    fn forget_sources(&mut self, index: usize, task: &Arc<Task>, record: &Record) {
        let has_some = (record.worktree.as_ref()).is_some_and(|tree| !tree.sources.is_empty());
        let is_waiting = |links: &Links| links.obstacle().is_some();
        if has_some && self.plan.links.get(&index).is_some_and(is_waiting) {
            self.amend(&task.key, Some(task), |record| {
                if let Some(tree) = &mut record.worktree {
                    tree.sources.clear();
                }
            });
        }
    }

    /// It comes last, so that a worktree starts from what is accepted when the task is free to run.
    fn worktree_hold(&mut self, task: &Arc<Task>, record: &Record) -> Option<Reason> {
        let now = self.now;
        let (stage, is_to_ask) = record.worktree_hold(task, now)?;
        if !task.has_uid {
            self.propose(&task.key, Some(task), Todo::Identify);
        } else if is_to_ask {
            self.amend(&task.key, Some(task), |record| {
                record.prepare_worktree(task.sources(), now)
            });
        }
        Some(Reason::Worktree(stage))
    }

    /// The session that only this task can be meant by. One that is not closed comes first.
    fn stray_session_of(&self, task: &Task) -> Option<&'a str> {
        let world = self.world;
        // The old form of name may be anyone's session, and adopting it could end it.
        let may_have_worker = task.is_armed() || !task.markers().is_clean();
        let is_its = |session: &&String| {
            task.matches_session(session)
                && (may_have_worker || task.key.is_in_session_name(session))
        };
        let session = world.stray_sessions.iter().find(is_its)?;
        let mut rivals = world
            .tasks
            .iter()
            .filter(|other| other.path != task.path && other.matches_session(session));
        rivals
            .all(|other| other.is_closed() && !task.is_closed())
            .then_some(session)
    }

    fn duplicate_hold(&mut self, task: &Arc<Task>, record: &Record) -> Option<Reason> {
        let paths = self.world.duplicates.get(&task.key);
        if paths.is_some() != record.duplicate.is_some() {
            self.amend(&task.key, Some(task), |record| {
                record.duplicate = paths.map(|_| Duplicate::Seen)
            });
        }
        let others = |paths: &Vec<_>| {
            paths
                .iter()
                .filter(|path| **path != task.path)
                .cloned()
                .collect()
        };
        if let Some(run) = &record.run {
            // The run under this uid belongs to another file.
            return Some(Reason::Duplicate(
                paths.map_or_else(|| vec![run.path.clone()], others),
            ));
        }
        let is_chosen =
            matches!(&record.duplicate, Some(Duplicate::Chosen(path)) if *path == task.path);
        paths
            .filter(|_| !is_chosen)
            .map(others)
            .map(Reason::Duplicate)
    }

    fn kind_hold(&mut self, task: &Arc<Task>, block: &Block, record: &Record) -> Option<Reason> {
        let markers = task.markers();
        let is_orphan =
            !markers.is_clean() && markers.latest() > record.known_marker && task.verdict.is_none();
        let is_ad_hoc = block
            .runtime
            .run_id
            .as_ref()
            .is_some_and(|id| id.starts_with(AD_HOC));
        match block.kind() {
            Kind::Oneshot => None,
            _ if record.awaits_resumption(task) => None,
            Kind::Pinned if markers.is_clean() && markers.dispatched_at.is_some() => None,
            Kind::Pinned => {
                if is_orphan {
                    self.propose(&task.key, Some(task), Todo::ConcludeOrphan);
                }
                Some(Reason::AwaitsDispatch)
            }
            Kind::Standing if is_orphan && !is_ad_hoc => {
                self.propose(&task.key, Some(task), Todo::ConcludeOrphan);
                Some(Reason::Closed)
            }
            Kind::Standing => schedule_hold(task, block, self.now),
        }
    }

    fn host_hold(&mut self, task: &Task, record: &Record) -> Option<Reason> {
        let world = self.world;
        if let Some(quarantine) = world
            .quarantine
            .as_ref()
            .filter(|quarantine| quarantine.holds(task, record))
        {
            return Some(Reason::Quarantined {
                cause: quarantine.cause,
                since: quarantine.since,
            });
        }
        let is_waiting = |refused: &&crate::Refused| {
            record.verb_at < Some(refused.last_at)
                && (refused.last_at..refused.retry_at()).contains(&self.now)
        };
        if let Some(refused) = world.refused.get(&task.key).filter(is_waiting) {
            return Some(Reason::Refused(refused.clone()));
        }
        if world.silent_stores.contains(&task.store) {
            return Some(Reason::StoreSilent);
        }
        // The worker may have crashed in the middle of its own merge, which only it can finish.
        let is_crash_resume = record.last.as_ref().is_some_and(|last| {
            last.ending == Ending::Crashed && task.markers().latest() == Some(last.dispatched_at)
        });
        let operation = world
            .busy_stores
            .get(&task.store)
            .filter(|_| !is_crash_resume)?;
        self.wake_by(Some(later(self.now, REPOSITORY_RECHECK)));
        Some(Reason::RepositoryBusy(operation.clone()))
    }
}

pub(crate) fn at_rest(task: &Task) -> Reason {
    match () {
        () if task.is_closed() => Reason::Closed,
        () if task.is_draft() && task.kind() == Kind::Pinned => Reason::Parked,
        () if task.is_draft() => Reason::Draft,
        () => Reason::NoStatus,
    }
}

/// Holds where the fiber and this host's memory of it disagree. Only a verb lifts them.
fn history_hold(task: &Task, block: &Block, record: &Record, host: &str) -> Option<Reason> {
    let markers = task.markers();
    let other_host = block
        .runtime
        .host
        .as_ref()
        .filter(|began_on| *began_on != host);
    match other_host {
        _ if record.killed => Some(Reason::Killed),
        _ if markers.latest() < record.known_marker && block.unreadable.is_empty() => {
            Some(Reason::RolledBack)
        }
        Some(other) if !markers.is_clean() && markers.latest() > record.known_marker => {
            Some(Reason::ForeignRun(other.clone()))
        }
        _ => None,
    }
}

/// A standing role is due once a tick has passed since it was created or last ran.
pub(crate) fn schedule_hold(task: &Task, block: &Block, now: Timestamp) -> Option<Reason> {
    if task.verdict.is_some() {
        return Some(Reason::Judged);
    }
    let horizon = later(now, -LOOK_BACK);
    let since = task
        .markers()
        .latest()
        .max(task.created_at)
        .map_or(horizon, |since| since.max(horizon));
    let next = block
        .resolve_schedule()
        .ok()
        .flatten()
        .and_then(|schedule| schedule.next_after(since));
    next.is_none_or(|tick| tick > now)
        .then_some(Reason::Scheduled(next))
}

/// No delay after a handoff or a first crash; then growing ones, up to the breaker.
pub(crate) fn failure_hold(record: &Record, now: Timestamp) -> Option<Reason> {
    let ended_at = record.last.as_ref()?.ended_at;
    let reason = match (record.rapid_exits, record.crashes) {
        (exits @ BREAKER_EXITS.., _) => Reason::Breaker {
            exits,
            until: later(ended_at, BREAKER_PAUSE),
        },
        (_, crashes @ 2..) => {
            let delay = SignedDuration::from_secs(1 << (crashes.min(BREAKER_EXITS) - 2));
            Reason::Backoff {
                crashes,
                until: later(ended_at, delay),
            }
        }
        _ => return None,
    };
    // A clock that has jumped back must not stretch the wait.
    (ended_at..reason.until()?).contains(&now).then_some(reason)
}
