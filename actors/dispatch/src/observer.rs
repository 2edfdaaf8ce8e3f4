//! Gathering a [`World`] from the index, the records, the process table and git.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use lifecycle::{Activity, Key, Reason, Record, Refusal, RefusalCode, Worker, World, plan};
use stores::Index;

use crate::records::is_busy;
use crate::tally::Tallies;
use crate::{Card, Error, Overview, SeenPane, Site, Tmux, heartbeat};

/// The records as last read, so that a pass need not read them all.
#[derive(Default)]
pub(crate) struct Observer {
    records: HashMap<Key, Arc<Record>>,
    damaged: HashMap<Key, String>,
    /// Those that could not be read for want of descriptors. Their last reading stands.
    unread: BTreeSet<Key>,
    pub(crate) stray_sessions: Vec<String>,
}

impl Observer {
    pub(crate) fn read_all(&mut self, site: &Site) -> Result<(), Error> {
        let keys = BTreeSet::from_iter(site.records.keys()?);
        self.records.retain(|key, _| keys.contains(key));
        self.damaged.retain(|key, _| keys.contains(key));
        keys.into_iter().for_each(|key| self.read(site, key));
        Ok(())
    }

    pub(crate) fn read(&mut self, site: &Site, key: Key) {
        self.damaged.remove(&key);
        self.unread.remove(&key);
        match site.records.read(&key) {
            Ok(record)
                if self
                    .records
                    .get(&key)
                    .is_some_and(|known| **known == record) => {}
            Ok(record) => drop(self.records.insert(key, Arc::new(record))),
            Err(error) => {
                if error.is_shortage() {
                    self.unread.insert(key.clone());
                } else {
                    self.records.remove(&key);
                }
                self.damaged.insert(key, error.to_string());
            }
        }
    }

    /// Tries again what was unread, and looks among the shelved for each armed task that has no record.
    pub(crate) fn read_the_rest(&mut self, site: &Site, index: &Index) {
        let tasks = index.entries().iter().map(|entry| &entry.task);
        let is_unknown =
            |key: &Key| !self.records.contains_key(key) && !self.damaged.contains_key(key);
        let unknown = tasks
            .filter(|task| task.is_armed() && task.host() == Some(&site.settings.host_id))
            .map(|task| &task.key)
            .filter(|key| is_unknown(key));
        let keys: Vec<_> = unknown.chain(&self.unread).cloned().collect();
        keys.into_iter().for_each(|key| self.read(site, key));
    }

    /// With those that could not be read, as they may be.
    pub(crate) fn busy_keys(&self) -> impl Iterator<Item = &Key> {
        let busy = self.records.iter().filter(|(_, record)| is_busy(record));
        busy.map(|(key, _)| key).chain(self.damaged.keys())
    }

    pub(crate) fn has_unread(&self) -> bool {
        !self.unread.is_empty()
    }

    pub(crate) fn note_panes(&mut self, panes: Vec<SeenPane>) {
        let runs = || {
            self.records
                .values()
                .filter_map(|record| record.run.as_ref())
        };
        let is_stray = |pane: &SeenPane| {
            !pane.is_dead && runs().all(|run| run.tmux_session() != Some(&pane.session))
        };
        self.stray_sessions = panes
            .into_iter()
            .filter(is_stray)
            .map(|pane| pane.session)
            .collect();
    }

    pub(crate) fn world(
        &self,
        site: &Site,
        index: &Index,
        tallies: &Tallies,
        activity: impl Fn(&str) -> Activity,
    ) -> World {
        let settings = &site.settings;
        let mut world = World::new(
            settings.host_id.clone(),
            settings.host.limits.max_workers,
            settings.agents.clone(),
        );
        world.tasks = index
            .entries()
            .iter()
            .map(|entry| entry.task.clone())
            .collect();
        world.limits = settings.host.limits.clone();
        world.zone = TimeZone::system();
        world.home = settings.env.home().to_owned();
        let notes = index.listings().iter().flat_map(|listing| &listing.notes);
        world.notes = notes.cloned().collect();
        world.duplicates = index.duplicates().clone();
        world.claims = site.claims.clone();
        world.records = self.records.clone();
        world.damaged_records = self.damaged.clone();
        world.stray_sessions = self.stray_sessions.clone();
        for (key, record) in &self.records {
            if let Some(run) = &record.run {
                world.tokens.insert(key.clone(), tallies.of(site, key, run));
                world.workers.insert(
                    key.clone(),
                    Worker {
                        liveness: site.liveness(key, run),
                        activity: activity(&run.token),
                    },
                );
            }
        }
        let may_start = world
            .tasks
            .iter()
            .filter(|task| task.is_armed() && !world.workers.contains_key(&task.key));
        let mut stores: Vec<_> = may_start.map(|task| task.store.clone()).collect();
        stores.dedup_by(|a, b| Arc::ptr_eq(a, b));
        for store in stores {
            let operation = fiber::git::operation_in_progress(&store.join(".felt"));
            world
                .busy_stores
                .extend(operation.map(|operation| (store, operation.to_string())));
        }
        world
    }
}

impl Site {
    /// Refuses a launch that the daily budget would stop at once.
    pub(crate) fn check_daily_budget(&self, record: &Record) -> Result<(), Error> {
        let budget = &self.settings.host.limits.daily_budget;
        if budget.is_unlimited() {
            return Ok(());
        }
        let mut observer = Observer::default();
        observer.read_all(self)?;
        let world = observer.world(self, &Index::default(), &Tallies::default(), |_| {
            Activity::default()
        });
        match world
            .spend_today(&ZonedDateTime::now())
            .bars_a_run(record, budget)
        {
            Some(shortfall) => {
                let message = format!(
                    "This host's daily_budget of {shortfall} is spent; `shuttle limits` raises it."
                );
                Err(Refusal::new(RefusalCode::NotDueOrBlocked, message).into())
            }
            None => Ok(()),
        }
    }

    /// Where every task in `index` stands, worked out with no daemon. It changes nothing.
    pub fn survey(&self, index: Index) -> Result<Overview, Error> {
        let mut observer = Observer::default();
        observer.read_all(self)?;
        Ok(self.overview_of(observer, index))
    }

    /// The same, but blind to the records of other tasks that have no run. Its workers are all there are.
    pub fn survey_workers(&self, index: Index) -> Result<Overview, Error> {
        let mut observer = Observer::default();
        let listed = index.entries().iter().map(|entry| entry.task.key.clone());
        for key in self.records.busy_keys()?.into_iter().chain(listed) {
            observer.read(self, key);
        }
        Ok(self.overview_of(observer, index))
    }

    /// A survey that is true of the task at `path`. The rest of `stores` is read only if it could matter.
    pub fn survey_one(&self, stores: &[PathBuf], path: &Path) -> Result<Overview, Error> {
        let alone = self.survey_workers(Index::read_files(stores, &[path]))?;
        match (alone.card_at(path)).is_some_and(|card| self.stands_alone(card)) {
            true => Ok(alone),
            false => self.survey(Index::read(stores)),
        }
    }

    /// Other tasks bear on one that waits to start, through the slots, the limits and a shared uid.
    fn stands_alone(&self, card: &Card) -> bool {
        let task = card.task();
        let is_settled = match &card.worker {
            Some(worker) => {
                (&worker.key, &worker.run.path) == (&task.key, &task.path)
                    && self.settings.host.limits.daily_budget.is_unlimited()
            }
            None => {
                let is_at_rest =
                    matches!(card.reason, Reason::Closed | Reason::Draft | Reason::Parked);
                is_at_rest && !task.is_armed()
            }
        };
        is_settled && task.prerequisites().is_empty()
    }

    fn overview_of(&self, mut observer: Observer, index: Index) -> Overview {
        observer.read_the_rest(self, &index);
        observer.note_panes(Tmux::new(self.env()).worker_panes().unwrap_or_default());
        let mut world = observer.world(self, &index, &Tallies::default(), |_| Activity::default());
        self.read_activities(&mut world);
        world.quarantine = heartbeat::read(&self.paths).and_then(|beat| beat.quarantine);
        let now = Timestamp::now();
        let (settings, plan) = (self.settings.clone(), plan(&world, now));
        Overview::new(settings, Arc::new(index), &world, plan, now)
    }
}
