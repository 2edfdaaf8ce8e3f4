//! What follows when a run ends.

use fiber::Status;
use jiff::{SignedDuration, Timestamp};

use crate::plan::later;
use crate::{Edit, Ending, Exit, Kind, PastRun, Record, Spend, Task};

/// A run shorter than this counts towards the breaker.
const RAPID_EXIT: SignedDuration = SignedDuration::from_secs(90);
/// One that meets a usage limit sooner than this doubles the wait. A harness may retry for minutes first.
const RAPID_LIMIT: SignedDuration = SignedDuration::from_mins(10);

/// Moves the record's run into the past, and returns the edits that its fiber needs.
///
/// `task` is the fiber as it is now, or `None` if it is gone or cannot be read.
pub fn settle(
    record: &mut Record,
    task: Option<&Task>,
    exit: Exit,
    host: &str,
    now: Timestamp,
) -> Vec<Edit> {
    let Some(run) = record.run.take() else {
        return Vec::new();
    };
    let markers = task.map(Task::markers).unwrap_or_default();
    let has_handed_off = markers.handed_off_at >= Some(run.dispatched_at);
    let ending = match () {
        () if run.has_closed(task) || run.is_accepted => Ending::Closed,
        () if run.pace.is_over_budget && !has_handed_off => Ending::OverBudget,
        () if run.is_stopping && !run.pace.is_over_budget => Ending::Stopped,
        () if has_handed_off => Ending::HandedOff,
        // It closed the task, which was then reopened.
        () if run.closing.is_some() => Ending::Stopped,
        () if run.pace.limited_until.is_some() => Ending::Limited,
        () => Ending::Crashed,
    };

    // A fiber that shows another run, older or newer, is not this run's to write to.
    let own = task
        .filter(|task| task.block.is_some() && markers.dispatched_at == Some(run.dispatched_at));
    let mut edits = Vec::new();
    if let Some(task) = own {
        let ended_by_itself = task.is_armed()
            && matches!(
                ending,
                Ending::HandedOff | Ending::Crashed | Ending::OverBudget
            );
        let goes_to_review = ended_by_itself && task.kind() == Kind::Standing;
        if goes_to_review {
            edits = Edit::move_to(Status::Closed, None);
        } else if ended_by_itself && task.kind() == Kind::Pinned && !has_handed_off {
            edits = Edit::move_to(Status::Open, None);
        }
        // A new owner waits to see this run end, and can only see it in the file.
        let has_moved = task.host() != Some(host);
        let concludes = !has_handed_off && (task.is_closed() || goes_to_review || has_moved);
        if concludes {
            edits.push(Edit::conclude(markers, now));
        }
        let newest = if concludes {
            Some(markers.next(now))
        } else {
            markers.latest()
        };
        record.known_marker = record.known_marker.max(newest);
    } else if task.is_none() && ending == Ending::Closed {
        // A commit may bring back the copy from before the close, which must not run again.
        let just_after = later(run.dispatched_at, SignedDuration::from_micros(1));
        record.known_marker = record.known_marker.max(Some(just_after));
    }

    let is_role_run_over = edits.contains(&Edit::Status(Status::Closed));
    if ending == Ending::Closed || is_role_run_over {
        record.note_answered();
    }

    let is_rapid = now.duration_since(run.dispatched_at) < RAPID_EXIT;
    let runs_again = task.is_none_or(|task| task.is_armed() && task.kind() != Kind::Standing);
    (record.rapid_exits, record.crashes) = match ending {
        Ending::Crashed if runs_again && is_rapid => (record.rapid_exits + 1, record.crashes + 1),
        Ending::HandedOff if runs_again && is_rapid => (record.rapid_exits + 1, 0),
        Ending::Crashed => (0, 1),
        _ => (0, 0),
    };
    let is_limited = ending == Ending::Limited;
    let is_asked_to_retry = record.verb_at > run.pace.idle_since.or(Some(now));
    record.limited_until = (run.pace.limited_until).filter(|_| is_limited && !is_asked_to_retry);
    record.limits_met = match is_limited && run.worked(now) < RAPID_LIMIT {
        true => record.limits_met.saturating_add(1),
        false => 0,
    };
    // A role's budget is for each time that it is called on.
    let is_done_for_now = |task: &Task| match task.kind() {
        Kind::Oneshot => false,
        Kind::Standing => !is_limited,
        Kind::Pinned => !(is_limited || has_handed_off && task.is_armed()),
    };
    if task.is_some_and(is_done_for_now) {
        record.spent = Spend::default();
    }
    record.last = Some(PastRun {
        token: run.token,
        dispatched_at: run.dispatched_at,
        ended_at: now,
        ending,
        agent: run.agent,
        harness: run.harness,
        session_uuid: run.session_uuid,
        exit,
    });
    edits
}

/// The edit that shows a task's new host that the run which `host` last began is over.
pub fn conclude_for_move(task: &Task, record: &Record, host: &str, now: Timestamp) -> Option<Edit> {
    let runtime = &task.block.as_ref()?.runtime;
    let is_ours = runtime.host.as_deref() == Some(host);
    (is_ours && task.host() != Some(host) && record.run.is_none() && !runtime.markers.is_clean())
        .then(|| Edit::conclude(runtime.markers, now))
}

/// The edits for a role whose run died unrecorded, as under another daemon.
pub fn conclude_orphan(task: &Task, now: Timestamp) -> Vec<Edit> {
    match task.kind() {
        Kind::Standing => [
            Edit::move_to(Status::Closed, None),
            vec![Edit::conclude(task.markers(), now)],
        ]
        .concat(),
        Kind::Pinned | Kind::Oneshot => Edit::move_to(Status::Open, None),
    }
}
