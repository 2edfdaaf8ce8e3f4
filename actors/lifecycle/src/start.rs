//! Starting a run: who may ask for one, whether it resumes, and what it writes in the fiber.

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use crate::block::AD_HOC;
use crate::plan::{at_rest, failure_hold, schedule_hold};
use crate::{Block, Kind, Markers, Reason, Record, Refusal, RefusalCode, Runtime, Task};

/// An older conversation has left the provider's cache, and is cheaper to start afresh.
const RESUME_WINDOW: SignedDuration = SignedDuration::from_mins(45);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ResumeMode {
    /// Resume a oneshot that was cut off a short while ago.
    #[default]
    #[serde(skip)]
    Auto,
    /// The same, for any kind.
    Continue,
    /// Resume any kind that a usage limit cut off, however long ago.
    #[serde(skip)]
    AfterLimit,
    Previous,
    Fresh,
}

/// How a launch was asked for. The default is the daemon's own.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Launch {
    /// Arm the task first, whatever its state.
    pub force: bool,
    /// A run outside a standing role's schedule. Implies `force`.
    pub ad_hoc: bool,
    pub resume_mode: ResumeMode,
    pub user_message: Option<String>,
    /// Saved in the block, if forced.
    pub project_dir: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Start {
    Fresh,
    Resume(String),
}

impl Launch {
    /// The daemon's own, for this task.
    pub fn unasked(task: &Task, record: &Record) -> Self {
        Self {
            resume_mode: match record.awaits_resumption(task) {
                true => ResumeMode::AfterLimit,
                false => ResumeMode::Auto,
            },
            ..Self::default()
        }
    }

    pub fn is_forced(&self) -> bool {
        self.force || self.ad_hoc
    }

    /// Chooses between a new conversation and the last one.
    ///
    /// `last_active` tells when a session's transcript was last written, if the harness that is
    /// about to run has it on this host.
    pub fn start(
        &self,
        block: &Block,
        last_active: impl FnOnce(&str) -> Option<Timestamp>,
        now: Timestamp,
    ) -> Result<Start, Refusal> {
        let Runtime {
            markers,
            session_uuid,
            ..
        } = &block.runtime;
        let is_warm = |at: Timestamp| {
            self.resume_mode == ResumeMode::AfterLimit
                || Some(at) > markers.dispatched_at && now.duration_since(at) < RESUME_WINDOW
        };
        match (self.resume_mode, session_uuid) {
            (ResumeMode::Previous, Some(session)) => Ok(Start::Resume(session.clone())),
            (ResumeMode::Previous, None) => Err(Refusal::new(
                RefusalCode::MissingSessionId,
                "It has no earlier session to resume; start a fresh one.",
            )),
            (ResumeMode::Fresh, _) | (_, None) => Ok(Start::Fresh),
            (ResumeMode::Auto, _) if block.kind() != Kind::Oneshot => Ok(Start::Fresh),
            (_, Some(session))
                if !markers.is_clean() && last_active(session).is_some_and(is_warm) =>
            {
                Ok(Start::Resume(session.clone()))
            }
            _ => Ok(Start::Fresh),
        }
    }

    /// The runtime keys of the run that begins now.
    pub fn runtime(
        &self,
        block: &Block,
        record: &Record,
        host: &str,
        session_uuid: Option<String>,
        now: Timestamp,
    ) -> Runtime {
        let old = block.runtime.markers;
        let known = Markers {
            dispatched_at: record.known_marker,
            handed_off_at: old.latest(),
        };
        let run_id = (block.kind() == Kind::Standing).then(|| {
            let tick = block
                .resolve_schedule()
                .ok()
                .flatten()
                .and_then(|schedule| schedule.last_by(now));
            match tick.filter(|_| !self.is_forced()) {
                Some(tick) => tick.strftime("%Y%m%dT%H%M%S+0000").to_string(),
                None => format!("{AD_HOC}{}", now.as_millisecond()),
            }
        });
        Runtime {
            markers: Markers {
                dispatched_at: Some(known.next(now)),
                ..old
            },
            session_uuid,
            run_id,
            host: Some(host.to_owned()),
        }
    }
}

/// Whether a launch that someone asked for may go ahead, its worker and its directory aside.
pub fn admit(
    task: &Task,
    record: &Record,
    launch: &Launch,
    host: &str,
    now: Timestamp,
) -> Result<(), Refusal> {
    let refuse = |code, reason: Reason| Err(Refusal::new(code, reason));
    let Some(block) = &task.block else {
        return refuse(RefusalCode::NoShuttleBlock, Reason::Unmanaged);
    };
    // It would be stopped as soon as it started.
    if let Some(shortfall) = record.spent.bars_a_run(record, &block.budget) {
        return refuse(RefusalCode::NotDueOrBlocked, Reason::OverBudget(shortfall));
    }
    match task.host() {
        None => return refuse(RefusalCode::HomedElsewhere, Reason::NoHost),
        Some(owner) if owner != host => {
            return refuse(
                RefusalCode::HomedElsewhere,
                Reason::Elsewhere(owner.to_owned()),
            );
        }
        Some(_) if launch.is_forced() => return Ok(()),
        Some(_) if task.is_closed() => return refuse(RefusalCode::Closed, Reason::Closed),
        Some(_) if !task.is_armed() => return refuse(RefusalCode::Disabled, at_rest(task)),
        Some(_) => {}
    }
    let breaker =
        failure_hold(record, now).filter(|reason| matches!(reason, Reason::Breaker { .. }));
    let not_due = || {
        schedule_hold(task, block, now)
            .filter(|_| block.kind() == Kind::Standing && record.run.is_none())
    };
    breaker.or_else(not_due).map_or(Ok(()), |reason| {
        let message = format!("{reason} `shuttle dispatch --ad-hoc` runs it now.");
        Err(Refusal::new(RefusalCode::NotDueOrBlocked, message))
    })
}
