//! Clearing away what is left of tasks that have been deleted.

use std::collections::HashSet;
use std::io;
use std::time::Duration;

use lifecycle::{Key, Record, Stage};
use runtime::Tasks;
use stores::Index;

use crate::run_dir::RunDir;
use crate::{Control, Error, Site};

/// How long a task's runs are kept after the last change to its record.
const KEPT: Duration = Duration::from_secs(7 * 24 * 60 * 60);
const PERIOD: Duration = Duration::from_secs(6 * 60 * 60);

pub(crate) async fn now_and_then<M: Send + 'static>(control: Control, tasks: Tasks<M>) {
    let mut overviews = control.subscribe();
    while overviews
        .wait_for(|overview| overview.is_ready)
        .await
        .is_ok()
    {
        let (site, index) = (control.site(), control.stores().index());
        if let Err(error) = tasks.blocking(move || site.prune(&index)).await {
            tracing::warn!("cannot clear away deleted tasks: {error}");
        }
        tokio::time::sleep(PERIOD).await;
    }
}

impl Site {
    /// Deletes the runs of the tasks that no store has, and shelves their records.
    fn prune(&self, index: &Index) -> Result<(), Error> {
        // A task in a store that is out of reach has not been deleted, nor has one whose store
        // is not listed because `stores.json` cannot be read.
        let is_whole =
            |dir: &std::path::Path| index.listing(dir).is_some_and(|it| it.problem.is_none());
        if index.dirs().is_empty() || !index.dirs().iter().all(|dir| is_whole(dir)) {
            return Ok(());
        }
        let present: HashSet<_> = index.entries().iter().map(|it| &it.task.key).collect();
        let is_due = |key: &Key| !present.contains(key) && self.records.is_older_than(key, KEPT);
        for key in self.records.keys()?.iter().filter(|key| is_due(key)) {
            // One that is damaged, or newer than this program, is left as it is.
            if let Ok(locked) = self.records.lock(key)
                && is_due(key)
                && holds_no_work(&locked.record)
            {
                let runs = RunDir::all_of(&self.paths, key);
                match std::fs::remove_dir_all(&runs) {
                    Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                    removed => removed.map_err(Error::io("remove", &runs))?,
                }
                self.records.shelve(locked)?;
            }
        }
        Ok(())
    }
}

fn holds_no_work(record: &Record) -> bool {
    record.run.is_none() && record.stage().is_none_or(|it| *it == Stage::Removed)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::time::SystemTime;

    use config::Env;
    use stores::Settings;

    use super::*;

    #[test]
    fn nothing_is_cleared_while_no_store_is_listed() {
        let home = tempfile::tempdir().unwrap();
        let env = Env::from_iter([("SHUTTLE_HOST", "here")]).with("HOME", home.path());
        let site = Site::new(Arc::new(Settings::load(env).unwrap()));
        let key = Key::try_from("old".to_owned()).unwrap();
        let mut locked = site.records.lock(&key).unwrap();
        locked.record.killed = true;
        locked.save().unwrap();
        drop(locked);
        let file = std::fs::File::open(site.records.dir.join("old.json")).unwrap();
        file.set_modified(SystemTime::now() - KEPT * 2).unwrap();

        site.prune(&Index::read(&[])).unwrap();
        assert_eq!(site.records.keys().unwrap(), [key]);

        fiber::Store::init(home.path()).unwrap();
        site.prune(&Index::read(&[home.path().to_owned()])).unwrap();
        assert!(site.records.keys().unwrap().is_empty());
    }
}
