//! A store's links and uids: learnt when someone first asks, kept current while they go on asking.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use fiber::Store;
use fiber::links::Web;

use crate::bulk;
use crate::watch::lock;

const KEPT_UNUSED: Duration = Duration::from_secs(120);

#[derive(Debug, Default)]
pub(crate) struct KeptWeb {
    /// With when it was last used. A reader holds this lock, so the store's actor never waits for it.
    web: Mutex<Option<(Web, Instant)>>,
    /// The files that have changed since, or `None` if it must be learnt anew.
    changed: Mutex<Option<BTreeSet<PathBuf>>>,
}

impl KeptWeb {
    pub(crate) fn read<T>(&self, store: &Store, work: impl FnOnce(&Web) -> T) -> T {
        let mut kept = lock(&self.web);
        let changed = lock(&self.changed).replace(BTreeSet::new());
        let web = match kept.take().zip(changed) {
            Some(((mut web, _), changed)) => {
                changed.iter().for_each(|path| web.update(path));
                web
            }
            None => {
                let index = bulk::run(true, || store.index());
                let web = Web::new(&index);
                // What lies behind a symlink changes with no event, and a shortage passes with none.
                if !index.walk.mounts.is_empty()
                    || index.files().any(|file| file.link.is_some())
                    || index.walk.errors.iter().any(fiber::Error::is_shortage)
                    || (index.unreadable.iter()).any(|failed| failed.error.is_shortage())
                {
                    self.distrust();
                    return work(&web);
                }
                web
            }
        };
        work(&kept.insert((web, Instant::now())).0)
    }

    pub(crate) fn note(&self, path: &Path) {
        if let Some(changed) = &mut *lock(&self.changed) {
            changed.insert(path.to_owned());
        }
    }

    pub(crate) fn distrust(&self) {
        *lock(&self.changed) = None;
    }

    pub(crate) fn forget_if_unused(&self) {
        if let Ok(mut kept) = self.web.try_lock()
            && (kept.take_if(|(_, used)| used.elapsed() > KEPT_UNUSED)).is_some()
        {
            self.distrust();
        }
    }
}
