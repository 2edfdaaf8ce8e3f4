//! One file watcher for all workers, as a user has few inotify instances to spend.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use runtime::lock;
use stores::{Pace, Watch};
use tokio::sync::Notify;

type Listeners = Mutex<Vec<(PathBuf, Arc<Notify>)>>;

pub(crate) struct Bells {
    /// Locked by the watcher's own thread, so never held while a watch is added or removed.
    listeners: Arc<Listeners>,
    /// With the number of bells that need each directory.
    watch: Mutex<(Watch, HashMap<PathBuf, usize>)>,
}

/// Rings when one of its paths, or anything directly in one, changes. They need not exist yet.
pub struct Bell {
    bells: Arc<Bells>,
    notify: Arc<Notify>,
    aim: Mutex<Aim>,
}

#[derive(Default, PartialEq)]
struct Aim {
    paths: BTreeSet<PathBuf>,
    dirs: BTreeSet<PathBuf>,
}

impl Bells {
    pub(crate) fn new() -> Arc<Self> {
        let listeners = Arc::<Listeners>::default();
        let (some, all) = (listeners.clone(), listeners.clone());
        let ring_some = move |changed: &Path| {
            for (path, notify) in lock(&some).iter() {
                if path.starts_with(changed) || changed.starts_with(path) {
                    notify.notify_one();
                }
            }
            false
        };
        // No path is kept, so this is called only when events were lost.
        let ring_all = move || {
            lock(&all)
                .iter()
                .for_each(|(_, notify)| notify.notify_one())
        };
        let watch = Mutex::new((Watch::of_every_write(ring_some, ring_all), HashMap::new()));
        Arc::new(Self { listeners, watch })
    }

    pub(super) fn bell(self: &Arc<Self>) -> Bell {
        Bell {
            bells: self.clone(),
            notify: Arc::default(),
            aim: Mutex::default(),
        }
    }

    pub(super) fn audit_interval(&self) -> Duration {
        let (watch, _) = &mut *lock(&self.watch);
        watch.mend();
        watch.take();
        watch.audit_interval(Pace::default())
    }
}

impl Bell {
    pub async fn rung(&self) {
        self.notify.notified().await;
    }

    /// Says whether the aim moved, in which case a change may have come before the watch did.
    pub fn aim(&self, paths: &[PathBuf]) -> bool {
        let (dirs, paths) = paths.iter().filter_map(|path| anchor(path)).unzip();
        let (new, mut old) = (Aim { paths, dirs }, lock(&self.aim));
        if new == *old {
            return false;
        }
        let mut listeners = lock(&self.bells.listeners);
        listeners.retain(|(_, notify)| !Arc::ptr_eq(notify, &self.notify));
        listeners.extend(
            new.paths
                .iter()
                .map(|path| (path.clone(), self.notify.clone())),
        );
        drop(listeners);

        let (watch, users) = &mut *lock(&self.bells.watch);
        for dir in new.dirs.difference(&old.dirs) {
            *users.entry(dir.clone()).or_default() += 1;
            watch.add(dir);
        }
        for dir in old.dirs.difference(&new.dirs) {
            match users.get_mut(dir) {
                Some(count) if *count > 1 => *count -= 1,
                _ => {
                    users.remove(dir);
                    watch.remove(dir);
                }
            }
        }
        *old = new;
        true
    }
}

impl Drop for Bell {
    fn drop(&mut self) {
        self.aim(&[]);
    }
}

/// The nearest directory that exists, and the path as events from there will spell it.
fn anchor(path: &Path) -> Option<(PathBuf, PathBuf)> {
    let dir = path.ancestors().find(|dir| dir.is_dir())?;
    let real = dir.canonicalize().ok()?;
    let spelt = real.join(path.strip_prefix(dir).ok()?);
    Some((real, spelt))
}
