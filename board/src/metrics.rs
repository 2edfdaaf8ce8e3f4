//! `/metrics`, for Prometheus. Each scrape works them out afresh, so nothing is kept or timed between.
//!
//! A label's values are words of ours or the names of hosts, and never a task's.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use dispatch::Overview;
use dispatch::history::{RunRow, Window};
use harness::Tokens;
use lifecycle::{Ending, Liveness, Reason};
use prometheus::core::Collector;
use prometheus::{CounterVec, GaugeVec, Opts, Registry, Result, TEXT_FORMAT, TextEncoder};
use runtime::Snapshot;
use serde::Serialize;

use crate::Api;
use crate::error::ApiError;

/// A ledger that is stuck must not cost the scrape.
const LEDGER_PATIENCE: Duration = Duration::from_secs(2);
const ENDINGS: [Ending; 6] = [
    Ending::HandedOff,
    Ending::Closed,
    Ending::Stopped,
    Ending::OverBudget,
    Ending::Limited,
    Ending::Crashed,
];

pub(crate) async fn serve(
    State(api): State<Arc<Api>>,
) -> std::result::Result<impl IntoResponse, ApiError> {
    // Taken first: a run is in the history before it leaves the overview, so none is missed.
    let overview = api.control.overview();
    let window = Window {
        since: Some(api.bound.at.as_millisecond()),
        until: None,
    };
    let ended = api
        .control
        .on_site(move |site, _| site.history().runs(window, None))
        .await?;
    let messages = async {
        Some((
            api.mesh.summary().await.ok()?,
            api.mesh.hosts_status().await.ok()?,
        ))
    };
    let messages = tokio::time::timeout(LEDGER_PATIENCE, messages).await;

    let sheet = Sheet::default();
    let text = (sheet.tasks(&overview))
        .and_then(|()| sheet.runs(&api, &overview, &ended))
        .and_then(|()| sheet.messages(messages.ok().flatten()))
        .and_then(|()| sheet.daemon(&api))
        .and_then(|()| TextEncoder::new().encode_to_string(&sheet.0.gather()))
        .map_err(|error| ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, "metrics", error))?;
    Ok(([(CONTENT_TYPE, TEXT_FORMAT)], text))
}

#[derive(Default)]
struct Sheet(Registry);

impl Sheet {
    fn add<C: Collector + Clone + 'static>(&self, family: C) -> Result<C> {
        self.0.register(Box::new(family.clone())).map(|()| family)
    }

    fn gauges(&self, name: &str, help: &str, labels: &[&str]) -> Result<GaugeVec> {
        self.add(GaugeVec::new(Opts::new(name, help), labels)?)
    }

    fn counters(&self, name: &str, help: &str, labels: &[&str]) -> Result<CounterVec> {
        self.add(CounterVec::new(Opts::new(name, help), labels)?)
    }

    fn gauge(&self, name: &str, help: &str, value: f64) -> Result<()> {
        self.add(prometheus::Gauge::new(name, help)?)?.set(value);
        Ok(())
    }

    fn tasks(&self, overview: &Overview) -> Result<()> {
        self.gauge(
            "shuttle_ready",
            "Whether the stores have been read.",
            overview.is_ready.into(),
        )?;
        let tasks = self.gauges(
            "shuttle_tasks",
            "Tasks, by why each is or is not running.",
            &["state"],
        )?;
        for card in &overview.cards {
            tasks.with_label_values(&[card.reason.code()]).inc();
        }
        let count = |is_it: fn(&Reason) -> bool| {
            overview
                .cards
                .iter()
                .filter(|card| is_it(&card.reason))
                .count() as f64
        };
        self.gauge(
            "shuttle_tasks_held",
            "Tasks that wait for you to mend or decide something.",
            count(Reason::is_hold),
        )?;
        self.gauge(
            "shuttle_launches_refused",
            "Tasks whose last launch was refused.",
            count(|reason| matches!(reason, Reason::Refused(_))),
        )?;

        let workers = self.gauges(
            "shuttle_workers",
            "Workers, by what each is doing.",
            &["phase"],
        )?;
        for phase in ["working", "waiting", "attention", "limited", "unknown"] {
            workers.with_label_values(&[phase]);
        }
        for worker in overview.workers.values() {
            let phase = match worker.liveness {
                Liveness::Alive => word(worker.activity.phase),
                _ => "unknown".to_owned(),
            };
            workers.with_label_values(&[phase]).inc();
        }
        let most = overview.settings.host.limits.max_workers;
        self.gauge("shuttle_max_workers", "The cap on workers.", most as f64)?;
        let tokens = overview.workers.values().map(|worker| worker.tokens as f64);
        self.gauge(
            "shuttle_worker_tokens",
            "What the open runs have used so far, as budgets count it.",
            tokens.fold(0.0, |sum, used| sum + used),
        )
    }

    fn runs(&self, api: &Api, overview: &Overview, ended: &[RunRow]) -> Result<()> {
        let open = (overview.cards.iter().filter_map(|card| card.open_run()))
            .chain(overview.workers.values().map(|worker| &worker.run))
            .filter(|run| run.is_confirmed())
            .map(|run| (&run.token, run.dispatched_at.as_millisecond()));
        let launched: HashSet<_> = (ended
            .iter()
            .map(|row| (&row.run, row.started_at))
            .chain(open))
        .filter(|(_, at)| *at >= api.bound.at.as_millisecond())
        .map(|(token, _)| token)
        .collect();
        let launches = prometheus::Counter::new(
            "shuttle_launches_total",
            "Runs begun since the daemon started.",
        )?;
        self.add(launches)?.inc_by(launched.len() as f64);

        let endings = self.counters(
            "shuttle_runs_ended_total",
            "Runs ended since the daemon started.",
            &["ending"],
        )?;
        for ending in ENDINGS {
            let count = ended.iter().filter(|row| row.ending == ending).count();
            endings
                .with_label_values(&[word(ending)])
                .inc_by(count as f64);
        }
        let tokens = self.counters("shuttle_tokens_total", "What those runs used.", &["kind"])?;
        for used in (ended.iter().filter_map(|row| row.tokens)).chain([Tokens::default()]) {
            for (kind, count) in [
                ("input", used.input),
                ("output", used.output),
                ("cache_read", used.cache_read),
                ("cache_write", used.cache_write),
            ] {
                tokens.with_label_values(&[kind]).inc_by(count as f64);
            }
        }
        Ok(())
    }

    fn messages(&self, read: Option<(mesh::Summary, mesh::HostsStatus)>) -> Result<()> {
        self.gauge(
            "shuttle_ledger_up",
            "Whether the ledger of messages could be read.",
            read.is_some().into(),
        )?;
        let Some((summary, status)) = read else {
            return Ok(());
        };
        self.gauge(
            "shuttle_agents",
            "Agents on this host's roster.",
            summary.agents as f64,
        )?;
        self.gauge(
            "shuttle_messages_queued",
            "Deliveries that wait for their recipient.",
            summary.counts.queued.into(),
        )?;
        self.gauge(
            "shuttle_dead_letters",
            "Deliveries that were given up on.",
            summary.counts.dead.into(),
        )?;
        let outbox = self.gauges(
            "shuttle_outbox_items",
            "What a member of the mesh has yet to store.",
            &["host"],
        )?;
        for host in &status.hosts {
            let items: u32 = host.queue.outbox.values().sum();
            outbox.with_label_values(&[&host.name]).set(items.into());
        }
        Ok(())
    }

    fn daemon(&self, api: &Api) -> Result<()> {
        let info = self.gauges("shuttle_build_info", "Always 1.", &["version"])?;
        info.with_label_values(&[env!("CARGO_PKG_VERSION")])
            .set(1.0);
        let peers = self.gauges(
            "shuttle_peer_up",
            "Whether a member of the fleet is heard from.",
            &["host"],
        )?;
        for (name, link) in api.links.peers().iter() {
            peers
                .with_label_values(&[name])
                .set((!link.health.is_stale()).into());
        }
        let restarts = self.gauges(
            "shuttle_actor_restarts",
            "Restarts of the actors that a branch of the tree now has.",
            &["branch"],
        )?;
        for branch in api.tree.snapshot().iter().flat_map(|root| &root.children) {
            restarts
                .with_label_values(&[&branch.name])
                .set(restarts_in(branch) as f64);
        }

        self.gauge(
            "process_start_time_seconds",
            "When the daemon started, since 1970.",
            api.bound.at.as_duration().as_secs_f64(),
        )?;
        self.gauge(
            "process_max_fds",
            "The most descriptors that it may open.",
            fleet::descriptors::limit() as f64,
        )?;
        if let Ok(open) = std::fs::read_dir("/dev/fd") {
            self.gauge(
                "process_open_fds",
                "Its open descriptors.",
                open.count() as f64,
            )?;
        }
        resident_kib().map_or(Ok(()), |kib| {
            self.gauge(
                "process_resident_memory_bytes",
                "Its resident memory.",
                kib * 1024.0,
            )
        })
    }
}

fn restarts_in(actor: &Snapshot) -> u64 {
    actor.restarts + actor.children.iter().map(restarts_in).sum::<u64>()
}

/// A variant's name, as the API spells it.
fn word(variant: impl Serialize) -> String {
    let name = serde_json::to_value(variant).unwrap_or_default();
    name.as_str().unwrap_or_default().to_owned()
}

/// Only Linux tells.
fn resident_kib() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let (_, rest) = status.split_once("VmRSS:")?;
    rest.split_whitespace().next()?.parse().ok()
}
