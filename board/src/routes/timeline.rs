//! A period on this host, task by task: who worked, who waited, what was committed, and what is to run.

use std::collections::{BTreeMap, HashMap};

use axum::Json;
use axum::extract::State;
use dispatch::Overview;
use dispatch::history::{CommitRow, History, Wait, Window};
use jiff::Timestamp;
use lifecycle::{Column, Ending, Key, Schedule};
use serde::Serialize;
use utoipa::ToSchema;

use super::Shared;
use super::history::{Period, read};
use crate::error::ApiError;
use crate::request::Params;

/// A role that runs more often than this in the period has its launches thinned evenly.
const MOST_LAUNCHES: i64 = 200;

#[derive(Serialize, ToSchema)]
pub(super) struct Timeline {
    tracks: Vec<Track>,
    /// Those that no run in the period made.
    commits: Vec<CommitRow>,
}

#[derive(Default, Serialize, ToSchema)]
struct Track {
    /// The task's ULID or, without one, its path id.
    id: String,
    /// Its path id when it was last seen.
    fiber: String,
    runs: Vec<Stint>,
    waits: Vec<Wait>,
    commits: Vec<CommitRow>,
    /// When its schedule will start it.
    launches: Vec<i64>,
}

#[derive(Serialize, ToSchema)]
struct Stint {
    from: i64,
    /// Null while it runs.
    to: Option<i64>,
    agent: String,
    #[schema(value_type = Option<String>)]
    ending: Option<Ending>,
}

#[derive(Default)]
struct Tracks {
    by_key: BTreeMap<Key, Track>,
    /// A commit names only its harness's session, or its tmux session.
    by_session: HashMap<String, Key>,
}

impl Tracks {
    fn of(&mut self, key: &Key, fiber: &str) -> &mut Track {
        let track = self.by_key.entry(key.clone()).or_default();
        track.id = key.ulid().unwrap_or(fiber).to_owned();
        fiber.clone_into(&mut track.fiber);
        track
    }

    fn add_run(&mut self, key: &Key, fiber: &str, session: Option<String>, stint: Stint) {
        let names = session
            .into_iter()
            .chain([key.session_name(fiber::id::basename(fiber))]);
        self.by_session
            .extend(names.map(|name| (name, key.clone())));
        self.of(key, fiber).runs.push(stint);
    }

    fn making(&mut self, commit: &CommitRow) -> Option<&mut Track> {
        let mut names = commit.tmux.iter().chain(&commit.session);
        self.by_key
            .get_mut(names.find_map(|name| self.by_session.get(name))?)
    }
}

/// Each task's runs, waits, commits and scheduled launches in a period. Runs and waits may reach past its ends.
#[utoipa::path(get, path = "/timeline", params(Period), responses((status = OK, body = Timeline), (status = BAD_REQUEST, body = ApiError)))]
pub(super) async fn timeline(
    State(api): Shared,
    period: Params<Period>,
) -> Result<Json<Timeline>, ApiError> {
    let (period, overview) = (period?.0.checked()?, api.control.overview());
    read(&api, move |history| {
        Json(gather(history, &overview, period))
    })
    .await
}

fn gather(history: &History, overview: &Overview, period: Period) -> Timeline {
    let mut tracks = Tracks::default();
    let ended = history.runs(
        Window {
            since: Some(period.from_ms),
            until: None,
        },
        None,
    );
    for run in ended
        .into_iter()
        .filter(|run| run.started_at < period.to_ms)
    {
        let Ok(key) = Key::try_from(run.uid) else {
            continue;
        };
        let stint = Stint {
            from: run.started_at,
            to: Some(run.ended_at),
            agent: run.agent,
            ending: Some(run.ending),
        };
        tracks.add_run(&key, &run.fiber, run.session, stint);
    }
    let now = Timestamp::now().as_millisecond();
    for (key, worker) in &overview.workers {
        let (run, from) = (&worker.run, worker.run.dispatched_at.as_millisecond());
        // A run is in the ledger a moment before it leaves the overview.
        let known = tracks.by_key.get(key).and_then(|track| track.runs.last());
        if from < period.to_ms
            && now >= period.from_ms
            && known.is_none_or(|last| last.from != from)
        {
            let stint = Stint {
                from,
                to: None,
                agent: run.agent.clone(),
                ending: None,
            };
            tracks.add_run(key, &run.fiber_id, run.session_uuid.clone(), stint);
        }
    }

    // A wait may have begun long before the period, though never before its run.
    let runs = tracks.by_key.values().flat_map(|track| &track.runs);
    if let Some(since) = runs.map(|run| run.from).min() {
        for (uid, waits) in history.waits(Window {
            since: Some(since),
            until: Some(period.to_ms),
        }) {
            if let Some(track) = tracks.by_key.get_mut(&Key::of_uid(&uid)) {
                track.waits = waits
                    .into_iter()
                    .filter_map(|wait| within(&track.runs, wait))
                    .collect();
            }
        }
    }

    let mut commits = Vec::new();
    for commit in history.commits(period.into()) {
        tracks
            .making(&commit)
            .map_or(&mut commits, |track| &mut track.commits)
            .push(commit);
    }

    for card in &overview.cards {
        let task = card.task();
        let is_to_run = task.is_armed()
            && card.column() != Column::Cycles
            && task.host() == Some(&overview.settings.host_id);
        let block = task.block.as_ref().filter(|_| is_to_run);
        if let Some(Ok(Some(schedule))) = block.map(|block| block.resolve_schedule()) {
            let launches = launches(&schedule, period, now);
            if !launches.is_empty() {
                tracks.of(&task.key, &task.id).launches = launches;
            }
        }
    }
    Timeline {
        tracks: tracks.by_key.into_values().collect(),
        commits,
    }
}

/// A wait ends with its run, at the latest.
fn within(runs: &[Stint], wait: Wait) -> Option<Wait> {
    let run = runs.iter().rfind(|run| run.from <= wait.from)?;
    let to = wait.to.into_iter().chain(run.to).min();
    to.is_none_or(|to| to > wait.from)
        .then_some(Wait { to, ..wait })
}

fn launches(schedule: &Schedule, Period { from_ms, to_ms }: Period, now: i64) -> Vec<i64> {
    let gap = (to_ms - from_ms) / MOST_LAUNCHES;
    let after = |time| {
        Some(
            schedule
                .next_after(Timestamp::from_millisecond(time).ok()?)?
                .as_millisecond(),
        )
    };
    let all = std::iter::successors(after(now.max(from_ms.saturating_sub(1))), |last| {
        after(last + gap)
    });
    all.take_while(|time| *time < to_ms).collect()
}
