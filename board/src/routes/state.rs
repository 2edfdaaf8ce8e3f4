//! What the dispatcher is doing.

use std::borrow::Cow;

use axum::Json;
use axum::extract::State;
use dispatch::{Card, LiveWorker, Overview};
use jiff::Timestamp;
use lifecycle::{Fault, Kind, Reason, ScheduleSpec};
use serde::Serialize;
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use super::Shared;
use super::version::{Build, Contract};
use crate::Api;
use crate::row::Runtime;
use crate::summary::{Cache, DaemonSummary, as_text};

/// Every `fiber_id` in it is a path id.
#[derive(Serialize, ToSchema)]
struct DispatchState<'a> {
    host: &'a str,
    /// When the dispatcher last saw a change.
    poll_at: i64,
    felt_stores: Vec<String>,
    claimed_count: usize,
    max_concurrent: usize,
    boot_quarantine: bool,
    build: Build,
    contract: Contract,
    /// The workers that are running.
    eligible: Vec<Running<'a>>,
    /// Fibers that should be running, and are held up by something other than the quarantine.
    blocked: Vec<Blocked<'a>>,
    /// Fibers that the boot quarantine holds.
    pending_launch: Vec<Parked<'a>>,
    /// Always empty, as a worker that is gone is dealt with at once.
    orphans: Vec<String>,
    standing_roles: Vec<StandingRole<'a>>,
    running_detail: Vec<RunningDetail<'a>>,
    document_cache: Cache,
    poll_health: PollHealth<'a>,
}

#[derive(Serialize, ToSchema)]
struct Named<'a> {
    fiber_id: &'a str,
    uid: Option<&'a str>,
}

#[derive(Serialize, ToSchema)]
struct Running<'a> {
    #[serde(flatten)]
    fiber: Named<'a>,
    felt_store: Cow<'a, str>,
    runtime_seconds: i64,
    #[serde(flatten)]
    runtime: Runtime<'a>,
}

#[derive(Serialize, ToSchema)]
struct RunningDetail<'a> {
    runtime_key: &'a str,
    fiber_id: &'a str,
    pid: Option<String>,
    session: &'a str,
    agent_id: &'a str,
    started_at: i64,
    last_activity_at: i64,
}

#[derive(Serialize, ToSchema)]
struct Blocked<'a> {
    #[serde(flatten)]
    fiber: Named<'a>,
    reason: &'static str,
    message: String,
    attempts: u32,
    attempted_at: Option<i64>,
    first_attempted_at: Option<i64>,
}

#[derive(Serialize, ToSchema)]
struct Parked<'a> {
    #[serde(flatten)]
    fiber: Named<'a>,
    reason: &'static str,
    parked_at: i64,
}

#[derive(Serialize, ToSchema)]
struct StandingRole<'a> {
    #[serde(flatten)]
    fiber: Named<'a>,
    /// `running`, `due` or `scheduled`.
    state: &'static str,
    next_due_at: Option<i64>,
    #[schema(value_type = Option<Object>)]
    schedule: Option<&'a ScheduleSpec>,
    validation_errors: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct PollHealth<'a> {
    /// Settings and stores that need mending.
    problems: Vec<String>,
    /// Why changes to a store may be found late.
    degraded: Vec<&'a str>,
}

/// The running workers, and what is held up and why.
#[utoipa::path(get, path = "/state", responses((status = OK, body = DispatchState)))]
pub(super) async fn state(State(api): Shared) -> Json<Value> {
    Json(snapshot(&api))
}

#[derive(Serialize, ToSchema)]
pub(super) struct FleetState {
    /// As `/state`, without `running_detail`.
    local: Value,
    /// The other hosts, by name.
    #[schema(value_type = Object)]
    remotes: Map<String, Value>,
}

/// The state of every host.
#[utoipa::path(get, path = "/state/composite", responses((status = OK, body = FleetState)))]
pub(super) async fn state_composite(State(api): Shared) -> Json<FleetState> {
    let mut local = snapshot(&api);
    if let Value::Object(keys) = &mut local {
        keys.shift_remove("running_detail");
    }
    Json(FleetState {
        local,
        remotes: Map::new(),
    })
}

fn snapshot(api: &Api) -> Value {
    let (overview, now) = (api.control.overview(), Timestamp::now());
    let Overview {
        settings,
        index,
        cards,
        workers,
        ..
    } = &*overview;
    let own = || {
        cards.iter().filter(|card| {
            card.task()
                .host()
                .is_none_or(|host| host == settings.host_id)
        })
    };
    let undelivered = (cards.iter()).filter(|card| matches!(card.reason, Reason::Undelivered(_)));
    let state = DispatchState {
        host: &settings.host_id,
        poll_at: overview.at.as_millisecond(),
        felt_stores: as_text(&settings.stores),
        claimed_count: workers.len(),
        max_concurrent: settings.host.limits.max_workers,
        boot_quarantine: overview.quarantine.is_some(),
        build: Build::of(api),
        contract: Contract::new(true),
        eligible: workers
            .values()
            .map(|worker| running(worker, now))
            .collect(),
        blocked: own().chain(undelivered).filter_map(blocked).collect(),
        pending_launch: own().filter_map(parked).collect(),
        orphans: Vec::new(),
        standing_roles: own().filter_map(standing_role).collect(),
        running_detail: workers
            .values()
            .map(|worker| running_detail(worker))
            .collect(),
        document_cache: Cache::of(&overview),
        poll_health: PollHealth {
            problems: DaemonSummary::of(&overview).problems,
            degraded: index
                .listings()
                .iter()
                .filter_map(|listing| listing.degraded.as_deref())
                .collect(),
        },
    };
    json!(state)
}

fn named(card: &Card) -> Named<'_> {
    Named {
        fiber_id: &card.task().id,
        uid: card.task().key.ulid(),
    }
}

fn running(worker: &LiveWorker, now: Timestamp) -> Running<'_> {
    Running {
        fiber: Named {
            fiber_id: &worker.run.fiber_id,
            uid: worker.key.ulid(),
        },
        felt_store: worker.run.store.to_string_lossy(),
        runtime_seconds: now
            .duration_since(worker.run.dispatched_at)
            .as_secs()
            .max(0),
        runtime: Runtime::new(worker),
    }
}

fn running_detail(worker: &LiveWorker) -> RunningDetail<'_> {
    let Runtime {
        started_at,
        last_activity_at,
        ..
    } = Runtime::new(worker);
    RunningDetail {
        runtime_key: worker.key.as_str(),
        fiber_id: &worker.run.fiber_id,
        pid: worker.run.process().map(|process| process.pid.to_string()),
        session: worker.run.place_name(),
        agent_id: &worker.run.agent,
        started_at,
        last_activity_at,
    }
}

fn blocked(card: &Card) -> Option<Blocked<'_>> {
    let (attempts, first, last) = match &card.reason {
        Reason::Quarantined { .. } => return None,
        Reason::Refused(refused) => (
            refused.attempts,
            Some(refused.first_at),
            Some(refused.last_at),
        ),
        Reason::Backoff { crashes: runs, .. } | Reason::Breaker { exits: runs, .. } => {
            (*runs, None, card.last_run().map(|run| run.dispatched_at))
        }
        reason if reason.is_hold() => (0, None, None),
        _ => return None,
    };
    Some(Blocked {
        fiber: named(card),
        reason: card.reason.code(),
        message: card.reason.to_string(),
        attempts,
        attempted_at: last.map(Timestamp::as_millisecond),
        first_attempted_at: first.map(Timestamp::as_millisecond),
    })
}

fn parked(card: &Card) -> Option<Parked<'_>> {
    let Reason::Quarantined { since, .. } = card.reason else {
        return None;
    };
    Some(Parked {
        fiber: named(card),
        reason: card.reason.code(),
        parked_at: since.as_millisecond(),
    })
}

fn standing_role(card: &Card) -> Option<StandingRole<'_>> {
    let block = card
        .task()
        .block
        .as_ref()
        .filter(|block| block.kind() == Kind::Standing && card.task().is_armed())?;
    let (state, next_due_at, faults) = match &card.reason {
        _ if card.worker.is_some() => ("running", None, &[][..]),
        Reason::Scheduled(next) => ("scheduled", *next, &[][..]),
        Reason::Invalid(faults) => ("scheduled", None, &faults[..]),
        _ => ("due", None, &[][..]),
    };
    Some(StandingRole {
        fiber: named(card),
        state,
        next_due_at: next_due_at.map(Timestamp::as_millisecond),
        schedule: block.schedule.as_ref(),
        validation_errors: faults.iter().map(Fault::to_string).collect(),
    })
}
