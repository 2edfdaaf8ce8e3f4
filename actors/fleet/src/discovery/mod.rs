//! Finding the user's other daemons on the tailnet.
//!
//! A full round runs each minute. A request from a node that is not yet a peer brings on a lesser
//! one, which probes only such nodes. So a daemon that starts, and probes the others, is found at once.

mod round;
mod source;

use std::collections::HashSet;
use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use jiff::Timestamp;
use runtime::{Child, Failure, Tasks};
use serde::{Deserialize, Serialize};
use stores::{LiveSettings, Settings};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout};

pub use round::{Answers, Found, Rejected, Round};

use self::source::Source;
use crate::{Dialer, Route, Tailnet, TailnetDial};

const PERIOD: Duration = Duration::from_secs(60);
/// The least time between rounds, and the first wait for something that is still starting.
const PAUSE: Duration = Duration::from_millis(500);
/// How long a request waits for the status that says who sent it.
const CALLER_PATIENCE: Duration = Duration::from_secs(2);
const PROBES_AT_ONCE: usize = 32;
const MAX_CALLERS: usize = 1024;

/// What discovery last found, as `/version` reports it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Discovery {
    pub enabled: bool,
    pub state: DiscoveryState,
    pub via: Option<Via>,
    pub error: Option<String>,
    pub last_run_at: Option<Timestamp>,
    /// This node's MagicDNS name.
    pub dns_name: Option<String>,
    /// The Tailscale user whom this node lets in.
    pub login: Option<String>,
    /// See [`Tailnet::is_userspace`].
    pub userspace: bool,
    pub tailscale_version: Option<String>,
    pub peers: Vec<Found>,
    pub rejected: Vec<Rejected>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DiscoveryState {
    #[default]
    Pending,
    Ok,
    Unavailable,
    Disabled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Via {
    Cli,
    LocalApi,
}

/// The actor's findings, which outlive its restarts, and the way to wake it.
#[derive(Clone)]
pub(crate) struct Scout {
    settings: LiveSettings,
    dialer: Dialer,
    pub(crate) report: watch::Sender<Arc<Discovery>>,
    pub(crate) tailnet: watch::Sender<Option<Arc<Tailnet>>>,
    pub(crate) dial: watch::Sender<TailnetDial>,
    /// The nodes that have brought on a round since the last full one. Each may do so once.
    callers: watch::Sender<HashSet<IpAddr>>,
}

impl Scout {
    pub(crate) fn new(settings: LiveSettings, dialer: Dialer) -> Self {
        let report = Discovery {
            enabled: settings.current().remotes.discover,
            ..Discovery::default()
        };
        Self {
            settings,
            dialer,
            report: watch::Sender::new(Arc::new(report)),
            tailnet: watch::Sender::default(),
            dial: watch::Sender::default(),
            callers: watch::Sender::default(),
        }
    }

    pub(crate) fn child(&self) -> Child {
        let scout = self.clone();
        Child::task("discovery", move |tasks| scout.clone().run(tasks))
    }

    /// Notes a request from the tailnet, and waits a little if the status does not yet know its node.
    pub(crate) async fn expect(&self, address: IpAddr) {
        let (report, tailnet) = (self.report.borrow().clone(), self.tailnet.borrow().clone());
        let node = tailnet.as_ref().and_then(|net| net.node_at(address));
        if node.is_some_and(|node| report.peers.iter().any(|p| p.dns_name == node.dns_name)) {
            return;
        }
        let is_new = self
            .callers
            .send_if_modified(|callers| callers.len() < MAX_CALLERS && callers.insert(address));
        if node.is_none() && (is_new || report.state == DiscoveryState::Pending) {
            let mut tailnet = self.tailnet.subscribe();
            let knows =
                |net: &Option<Arc<Tailnet>>| net.iter().any(|net| net.node_at(address).is_some());
            timeout(CALLER_PATIENCE, tailnet.wait_for(knows)).await.ok();
        }
    }

    async fn run(self, tasks: Tasks<Infallible>) -> Result<(), Failure> {
        let (mut changes, mut callers) = (self.settings.subscribe(), self.callers.subscribe());
        let (mut full_at, mut retry) = (Instant::now(), PAUSE);
        loop {
            let is_full = Instant::now() >= full_at;
            if is_full {
                full_at = Instant::now() + PERIOD;
                self.callers.send_replace(HashSet::new());
            }
            callers.mark_unchanged();
            let settings = self.settings.current();
            let mut next_at = full_at;
            if self.round(&settings, is_full, &tasks).await {
                next_at = next_at.min(Instant::now() + retry);
                retry = (retry * 2).min(PERIOD);
            } else {
                retry = PAUSE;
            }

            let rested_at = Instant::now() + PAUSE;
            let differs = |now: &Arc<Settings>| {
                now.remotes != settings.remotes || now.host.admission != settings.host.admission
            };
            tokio::select! {
                () = sleep_until(next_at) => {}
                _ = callers.changed() => {}
                _ = changes.wait_for(differs) => full_at = Instant::now(),
            }
            sleep_until(rested_at).await;
        }
    }

    /// Says whether something is still starting, and so is worth asking again soon.
    async fn round(
        &self,
        settings: &Arc<Settings>,
        is_full: bool,
        tasks: &Tasks<Infallible>,
    ) -> bool {
        let owned = settings.clone();
        let look = move || {
            let route = Route::of(&owned);
            (Source::find(&route, &owned.env), route)
        };
        let (source, route) = tasks.blocking(look).await;
        let dial = TailnetDial::new(route, &settings.remotes.https_route);
        self.dial.send_replace(dial);

        // With discovery off the status is still needed, to know whom to let in.
        let status = match &source {
            Some(source) => source.status(&settings.env).await.map(Arc::new),
            None => Err("Tailscale is not installed".to_owned()),
        };
        let tailnet = status.as_deref().ok();
        self.tailnet.send_replace(status.clone().ok());
        let mut report = Discovery {
            enabled: settings.remotes.discover,
            state: DiscoveryState::Unavailable,
            via: source.as_ref().map(Source::via),
            error: status.as_ref().err().cloned(),
            dns_name: tailnet.and_then(Tailnet::own_name).map(str::to_owned),
            login: tailnet.and_then(Tailnet::own_login).map(str::to_owned),
            userspace: tailnet.is_some_and(Tailnet::is_userspace),
            tailscale_version: tailnet.and_then(|it| it.version.clone()),
            ..Discovery::default()
        };

        let previous = self.report.borrow().clone();
        let mut is_unsettled = source.is_some() && tailnet.is_none();
        if !report.enabled {
            report.state = DiscoveryState::Disabled;
        } else if let Some(tailnet) = tailnet {
            let round = Round {
                tailnet,
                admission: &settings.host.admission,
                own_host: &settings.host_id,
                previous: &previous.peers,
            };
            let answers = self.probe(&round, is_full).await;
            let mut versions = answers.values().flatten();
            is_unsettled = versions.any(|version| version["ready"] == false);
            (report.peers, report.rejected) = round.conclude(&answers, Timestamp::now());
            report.state = DiscoveryState::Ok;
        }
        report.last_run_at = Some(Timestamp::now());
        log_changes(&previous, &report);
        self.report.send_replace(Arc::new(report));
        is_unsettled
    }

    async fn probe(&self, round: &Round<'_>, is_full: bool) -> Answers {
        let mut urls = round.to_probe();
        urls.retain(|url| is_full || round.previous.iter().all(|peer| peer.url != *url));
        let probes = futures_util::stream::iter(urls).map(|url| async move {
            let answer = source::probe(&self.dialer, &url).await;
            (url, answer)
        });
        probes.buffer_unordered(PROBES_AT_ONCE).collect().await
    }
}

fn log_changes(before: &Discovery, after: &Discovery) {
    if let Some(error) = &after.error
        && after.via.is_some()
        && before.error != after.error
    {
        tracing::warn!("the tailnet is out of reach: {error}");
    }
    for (these, those, news) in [(after, before, "discovered"), (before, after, "lost")] {
        let is_only_here = |peer: &&Found| those.peers.iter().all(|other| other.name != peer.name);
        for peer in these.peers.iter().filter(is_only_here) {
            tracing::info!(host = %peer.name, url = %peer.url, "{news} a peer");
        }
    }
}
