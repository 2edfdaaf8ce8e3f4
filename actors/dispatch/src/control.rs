//! The daemon's way to the workers: the `dispatch` branch of the tree, its snapshot, and requests.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use jiff::Timestamp;
use lifecycle::{Activity, Claims, Key, Launch, Liveness, Run, Verb};
use runtime::{Child, Handle, Supervisor};
use stores::{Index, LiveSettings, Location, Stores};
use tokio::sync::watch;

use crate::dispatcher::{Dispatcher, Message};
use crate::heartbeat::Pulse;
use crate::state::Bells;
use crate::tally::Tallies;
use crate::watcher::Watched;
use crate::{Applied, Error, Overview, Site};

const CALL_TIMEOUT: Duration = Duration::from_secs(5);

/// Requests name a fiber by its uid or its exact path id, and return once the overview shows them.
///
/// They run under the same file locks as the CLI's, and never queue behind the dispatcher.
#[derive(Clone)]
pub struct Control(Arc<Shared>);

struct Shared {
    settings: LiveSettings,
    stores: Stores,
    site: Site,
    pulse: Mutex<Pulse>,
    /// What each run's watcher last reported, by the run's token.
    activity: Mutex<HashMap<String, Activity>>,
    tallies: Tallies,
    bells: Arc<Bells>,
    claims: watch::Receiver<Arc<Claims>>,
    overview: watch::Sender<Arc<Overview>>,
    dispatcher: Handle<Message>,
}

impl Control {
    /// Call it once for each boot, with the data directory locked.
    pub fn new(
        settings: LiveSettings,
        stores: Stores,
        claims: watch::Receiver<Arc<Claims>>,
    ) -> Self {
        let site = Site::new(settings.current());
        Self(Arc::new(Shared {
            pulse: Mutex::new(Pulse::at_boot(&site, Timestamp::now())),
            overview: watch::Sender::new(Arc::new(Overview::booting(settings.current()))),
            dispatcher: Handle::new(),
            activity: Mutex::default(),
            tallies: Tallies::default(),
            bells: Bells::new(),
            claims,
            site,
            settings,
            stores,
        }))
    }

    /// The `dispatch` branch of the tree.
    pub fn branch(&self) -> Supervisor {
        let control = self.clone();
        let dispatcher = Child::actor("dispatcher", &self.0.dispatcher, move |tasks| {
            (
                Dispatcher {
                    control: control.clone(),
                    tasks,
                },
                (),
            )
        });
        let live = |overview: &Arc<Overview>| {
            let workers = overview
                .workers
                .values()
                .filter(|worker| worker.liveness == Liveness::Alive);
            workers.map(|worker| Watched::of(worker)).collect()
        };
        let control = self.clone();
        let watchers = Supervisor::dynamic_from(
            "watchers",
            self.subscribe(),
            live,
            move |watched: &Watched| watched.child(&control),
        );
        Supervisor::rest_for_one("dispatch")
            .child(crate::app::followers(self))
            .child(dispatcher)
            .child(watchers.never_escalate())
            .child(crate::report::notifier(self))
    }

    pub fn overview(&self) -> Arc<Overview> {
        self.0.overview.borrow().clone()
    }

    pub fn subscribe(&self) -> watch::Receiver<Arc<Overview>> {
        self.0.overview.subscribe()
    }

    pub fn settings(&self) -> &LiveSettings {
        &self.0.settings
    }

    pub fn stores(&self) -> &Stores {
        &self.0.stores
    }

    /// This machine, under the settings now in force.
    pub fn site(&self) -> Site {
        Site {
            claims: self.0.claims.borrow().clone(),
            ..self.0.site.with_settings(self.0.settings.current())
        }
    }

    pub(crate) fn claims(&self) -> watch::Receiver<Arc<Claims>> {
        self.0.claims.clone()
    }

    pub async fn apply(&self, fiber: &str, verb: Verb) -> Result<Applied, Error> {
        self.request(fiber, move |site, location| site.apply(location, verb))
            .await
    }

    pub async fn dispatch(&self, fiber: &str, launch: Launch) -> Result<Run, Error> {
        self.request(fiber, move |site, location| {
            site.dispatch(location, &launch)
        })
        .await
    }

    /// Returns the run that it ended, if there was one.
    pub async fn kill(&self, fiber: &str) -> Result<Option<Run>, Error> {
        self.request(fiber, Site::kill).await
    }

    /// Lifts the boot quarantine, if there is one.
    pub async fn release(&self) -> Result<(), Error> {
        self.0
            .dispatcher
            .call(CALL_TIMEOUT, Message::Release)
            .await
            .map_err(|error| Error::Unavailable(error.to_string()))
    }

    /// Runs `work` on a fiber. It runs to its end even if the caller goes away.
    pub async fn request<T: Send + 'static>(
        &self,
        fiber: &str,
        work: impl FnOnce(&Site, &Location) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let name = fiber.to_owned();
        let working = self.on_site(move |site, index| {
            let location = index.locate(&name)?;
            let result = work(site, &location);
            let key = location.read().ok().map(|task| task.key);
            Ok::<_, Error>((result, location, key))
        });
        let (result, location, key) = working.await??;
        self.catch_up(&location.path, key).await;
        result
    }

    /// Runs `work` where it may block. It runs to its end even if the caller goes away.
    pub async fn on_site<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Site, &Index) -> T + Send + 'static,
    ) -> Result<T, Error> {
        let (site, index) = (self.site(), self.0.stores.index());
        tokio::task::spawn_blocking(move || work(&site, &index))
            .await
            .map_err(|error| Error::Unavailable(error.to_string()))
    }

    /// Returns once the overview shows what was just written at `path`, and in the record of `key`.
    pub async fn catch_up(&self, path: &Path, key: Option<Key>) {
        self.0.stores.refresh(path).await;
        self.await_pass(key).await;
    }

    /// The same, after a move.
    pub async fn follow_move(&self, moved: &fiber::Moved) {
        self.0.stores.refresh_all(&moved.touched).await;
        self.await_pass(None).await;
    }

    /// Returns once the settings files, as they are now, are in force.
    pub async fn reload_settings(&self) -> Result<(), Error> {
        let settings = self.0.settings.clone();
        self.on_site(move |_, _| settings.reload()).await?;
        self.0.stores.follow_settings().await;
        self.await_pass(None).await;
        Ok(())
    }

    /// The work is done either way, and a dispatcher that is restarting will see it.
    async fn await_pass(&self, key: Option<Key>) {
        self.0
            .dispatcher
            .call(CALL_TIMEOUT, |reply| Message::Sync(key, reply))
            .await
            .ok();
    }

    pub(crate) fn wake(&self) {
        self.0.dispatcher.cast(Message::Wake);
    }

    pub(crate) fn tallies(&self) -> &Tallies {
        &self.0.tallies
    }

    pub(crate) fn bells(&self) -> &Arc<Bells> {
        &self.0.bells
    }

    pub(crate) fn activity(&self) -> MutexGuard<'_, HashMap<String, Activity>> {
        runtime::lock(&self.0.activity)
    }

    /// Tells the dispatcher what a run's worker is doing.
    pub fn report(&self, token: &str, activity: Activity) {
        let earlier = self.activity().insert(token.to_owned(), activity.clone());
        // What a first report finds may have been recorded before a restart.
        if let Some(earlier) = &earlier {
            self.note_in_history(token, earlier, &activity);
        }
        if earlier != Some(activity) {
            self.wake();
        }
    }

    pub(crate) fn pulse(&self) -> MutexGuard<'_, Pulse> {
        runtime::lock(&self.0.pulse)
    }

    pub(crate) fn publish(&self, overview: Overview) {
        self.0.overview.send_if_modified(|current| {
            let has_changed = overview.differs_from(current);
            if has_changed {
                *current = Arc::new(overview);
            }
            has_changed
        });
    }
}
