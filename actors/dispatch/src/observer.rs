//! Gathering a [`World`] from the index, the records, the process table and git.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use lifecycle::{Activity, Key, Reason, Record, Refusal, RefusalCode, Worker, World, plan};
use stores::Index;

use crate::records::is_busy;
use crate::tally::Tallies;
use crate::{Card, Error, Overview, SeenPane, Site, Tmux, heartbeat, unless_silent};

/// The records as last read, so that a pass need not read them all.
#[derive(Default)]
pub(crate) struct Observer {
    records: HashMap<Key, Arc<Record>>,
    damaged: HashMap<Key, String>,
    /// Those that could not be read for want of descriptors. Their last reading stands.
    unread: BTreeSet<Key>,
    /// Of deleted tasks. Their records are not held, and are read again if the task comes back.
    set_aside: HashSet<Key>,
    /// Whether there was a daily budget when they were set aside.
    had_budget: bool,
    pub(crate) stray_sessions: Vec<String>,
}

impl Observer {
    pub(crate) fn read_all(&mut self, site: &Site) -> Result<(), Error> {
        let keys = BTreeSet::from_iter(site.records.keys()?);
        self.records.retain(|key, _| keys.contains(key));
        self.damaged.retain(|key, _| keys.contains(key));
        self.set_aside.retain(|key| keys.contains(key));
        for key in keys {
            let was_aside = self.set_aside.contains(&key);
            self.read(site, key.clone());
            if was_aside {
                self.try_to_set_aside(key, &ZonedDateTime::now());
            }
        }
        Ok(())
    }

    pub(crate) fn read(&mut self, site: &Site, key: Key) {
        self.damaged.remove(&key);
        self.unread.remove(&key);
        self.set_aside.remove(&key);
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
        self.take_back(site, index);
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

    /// Lets go of the records that no task in `present` has, and that bear on no other.
    pub(crate) fn set_aside_all_but(&mut self, present: &HashSet<&Key>) {
        let gone = self.records.keys().filter(|key| !present.contains(key));
        let now = ZonedDateTime::now();
        for key in Vec::from_iter(gone.cloned()) {
            self.try_to_set_aside(key, &now);
        }
    }

    fn try_to_set_aside(&mut self, key: Key, now: &ZonedDateTime) {
        let is_over = self.records.get(&key).is_some_and(|record| {
            let has_spent_today = record.spent_on.is_some_and(|(day, _)| day >= now.date());
            !is_busy(record)
                && record.limited_until < Some(now.timestamp())
                && !(self.had_budget && has_spent_today)
        });
        if is_over {
            self.records.remove(&key);
            self.set_aside.insert(key);
        }
    }

    /// Reads what was set aside and counts again: a task is back, or there is now a daily budget.
    fn take_back(&mut self, site: &Site, index: &Index) {
        let has_budget = !site.settings.host.limits.daily_budget.is_unlimited();
        let keys = index.entries().iter().map(|entry| &entry.task.key);
        let back: Vec<_> = match std::mem::replace(&mut self.had_budget, has_budget) {
            false if has_budget => self.set_aside.iter().cloned().collect(),
            _ => keys
                .filter(|key| self.set_aside.contains(key))
                .cloned()
                .collect(),
        };
        back.into_iter().for_each(|key| self.read(site, key));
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
            match unless_silent(&store.join(".felt"), fiber::git::operation_in_progress) {
                Some(Some(operation)) => {
                    drop(world.busy_stores.insert(store, operation.to_string()))
                }
                Some(None) => {}
                None => drop(world.silent_stores.insert(store)),
            }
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

#[cfg(test)]
mod tests {
    use lifecycle::Spend;
    use stores::Settings;

    use super::*;

    #[test]
    fn a_deleted_tasks_record_is_held_only_while_it_counts() {
        let home = tempfile::tempdir().unwrap();
        let env = config::Env::with_home(home.path());
        let site = || Site::new(Arc::new(Settings::load(env.clone()).unwrap()));
        fiber::Store::init(home.path()).unwrap();
        let index = || Index::read(&[home.path().to_owned()]);
        let [back, limited, spent] = ["01ARZ3NDEKTSV4RRFFQ69G5FAV", "limited", "spent"]
            .map(|key| Key::try_from(key.to_owned()).unwrap());
        for key in [&back, &limited, &spent] {
            let mut locked = site().records.lock(key).unwrap();
            locked.record = Record {
                killed: true,
                limited_until: (*key == limited).then_some(Timestamp::MAX),
                spent_on: (*key == spent).then(|| (jiff::civil::Date::MAX, Spend::default())),
                ..Record::default()
            };
            locked.save().unwrap();
        }
        let held = |observer: &Observer| {
            Vec::from_iter(BTreeSet::from_iter(observer.records.keys().cloned()))
        };

        let mut observer = Observer::default();
        observer.read_all(&site()).unwrap();
        observer.set_aside_all_but(&HashSet::new());
        observer.read_all(&site()).unwrap();
        assert_eq!(held(&observer), std::slice::from_ref(&limited));

        let budget = [("daily_budget".to_owned(), "9 runs".into())];
        config::HostConfig::save_limits(&env, budget.into_iter().collect()).unwrap();
        observer.read_the_rest(&site(), &index());
        observer.set_aside_all_but(&HashSet::new());
        assert_eq!(held(&observer), [limited.clone(), spent.clone()]);

        let dir = home.path().join(".felt/back");
        std::fs::create_dir(&dir).unwrap();
        let text = format!(
            "---\nid: {back}\nname: Back\nstatus: closed\nshuttle: {{kind: oneshot}}\n---\n"
        );
        std::fs::write(dir.join("back.md"), text).unwrap();
        observer.read_the_rest(&site(), &index());
        assert_eq!(held(&observer), [back, limited, spent]);
    }
}
