use anyhow::Result;
use dispatch::{Overview, Tmux};
use lifecycle::{Liveness, Phase, Surface};
use serde::Serialize;
use stores::Index;

use crate::context::Context;
use crate::{activity, output};

/// List the live workers' tmux sessions and threads
#[derive(clap::Args)]
pub(crate) struct Args {}

#[derive(Serialize)]
pub(crate) struct Session {
    /// A tmux session's name, or on the app surface a thread's id.
    pub(crate) session: String,
    /// Given only for a thread.
    #[serde(skip_serializing_if = "Option::is_none")]
    surface: Option<Surface>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) fiber_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    phase: Option<Phase>,
    #[serde(skip_serializing_if = "Option::is_none")]
    phase_reason: Option<String>,
}

pub(crate) fn run(_: Args, context: &Context) -> Result<()> {
    let site = context.site()?;
    let stores = context.listed_stores(site.settings())?;
    let overview = site.survey_workers(Index::default())?;
    let state = activity::ask_daemon(context, &overview);
    let mut sessions = sessions(&overview, state.as_ref());
    // The stores are read only for a session whose fiber is not where its run began.
    for found in &mut sessions {
        let mut runs = overview.workers.values().map(|worker| &worker.run);
        let run = runs.find(|run| run.place_name() == found.session);
        let run = run.filter(|run| stores.contains(&run.store) && run.path.is_file());
        found.fiber_id = run.map(|run| run.fiber_id.clone());
    }
    if sessions.iter().any(|found| found.fiber_id.is_none()) {
        sessions = self::sessions(&site.survey(Index::read(&stores))?, state.as_ref());
    }
    if sessions.is_empty() {
        return context.show(&sessions, "No workers are running.");
    }
    let row = |found: &Session| {
        [
            found.session.clone(),
            found.fiber_id.clone().unwrap_or("-".to_owned()),
            activity::words(found.phase.unwrap_or_default()).to_owned(),
            found.phase_reason.clone().unwrap_or_default(),
        ]
    };
    let header = ["SESSION", "FIBER", "STATE", "REASON"];
    context.show(&sessions, output::headed(header, sessions.iter().map(row)))
}

/// The recorded workers, and any other live session that is named like one.
pub(crate) fn sessions(overview: &Overview, state: Option<&serde_json::Value>) -> Vec<Session> {
    let alive = overview
        .workers
        .values()
        .filter(|worker| worker.liveness == Liveness::Alive);
    let mut names: Vec<_> = alive
        .map(|worker| worker.run.place_name().to_owned())
        .collect();
    let panes = Tmux::new(&overview.settings.env)
        .worker_panes()
        .unwrap_or_default();
    names.extend(
        panes
            .into_iter()
            .filter(|pane| !pane.is_dead)
            .map(|pane| pane.session),
    );
    names.sort();
    names.dedup();
    let describe = |session: String| {
        let card = overview.cards.iter().find(|card| match &card.worker {
            Some(worker) => worker.run.place_name() == session,
            None => card.task().matches_session(&session),
        });
        let worker = overview
            .workers
            .values()
            .find(|worker| worker.run.place_name() == session);
        let activity = worker
            .map(|worker| activity::of(worker, state))
            .unwrap_or_default();
        Session {
            surface: worker
                .and_then(|worker| worker.run.thread())
                .map(|_| Surface::App),
            phase: Some(activity.phase).filter(|phase| *phase != Phase::Unknown),
            phase_reason: activity.detail,
            fiber_id: card.map(|card| card.task().id.clone()),
            session,
        }
    };
    names.into_iter().map(describe).collect()
}
