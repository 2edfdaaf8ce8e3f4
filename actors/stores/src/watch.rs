//! File events, gathered into a set of paths worth a look. An event is never taken as the truth.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use notify::{Config, ErrorKind, EventKindMask, PathOp, RecommendedWatcher, Watcher, WatcherKind};

/// Past this many paths, looking at everything is cheaper.
const MAX_PENDING: usize = 4096;

/// How often to look for what events have missed.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    /// Where events can be trusted.
    pub relaxed: Duration,
    /// On a network file system, or with watches missing.
    pub wary: Duration,
}

impl Default for Pace {
    fn default() -> Self {
        Self {
            relaxed: Duration::from_secs(300),
            wary: Duration::from_secs(15),
        }
    }
}

#[derive(Debug, Default)]
pub struct Changes {
    pub paths: BTreeSet<PathBuf>,
    /// Events were lost, so anything may have changed.
    pub everything: bool,
}

#[derive(Default)]
struct Shared {
    changes: Changes,
    failure: Option<String>,
}

/// Watches directories until it is dropped. If it cannot, it says why and reports nothing.
pub struct Watch {
    watcher: Result<RecommendedWatcher, String>,
    shared: Arc<Mutex<Shared>>,
    is_remote: bool,
}

impl Watch {
    /// Calls `wake` when a path that passes `is_wanted` changes, and not again until [`Self::take`].
    pub fn new(
        is_wanted: impl Fn(&Path) -> bool + Send + 'static,
        wake: impl Fn() + Send + 'static,
    ) -> Self {
        // Reads are left out, or a scan would wake itself. Where a writer's close is reported, its
        // single writes are left out too, so that a file is not read half written.
        let kinds = if is_inotify() {
            (EventKindMask::CORE - EventKindMask::MODIFY_DATA) | EventKindMask::ACCESS_CLOSE
        } else {
            EventKindMask::CORE
        };
        Self::of_kinds(kinds, is_wanted, wake)
    }

    /// Like [`Self::new`], for files that grow while their writer holds them open.
    pub fn of_every_write(
        is_wanted: impl Fn(&Path) -> bool + Send + 'static,
        wake: impl Fn() + Send + 'static,
    ) -> Self {
        Self::of_kinds(EventKindMask::CORE, is_wanted, wake)
    }

    fn of_kinds(
        kinds: EventKindMask,
        is_wanted: impl Fn(&Path) -> bool + Send + 'static,
        wake: impl Fn() + Send + 'static,
    ) -> Self {
        let shared = Arc::new(Mutex::new(Shared::default()));
        let inbox = shared.clone();
        let on_event = move |event: notify::Result<notify::Event>| {
            let mut shared = inbox.lock().unwrap_or_else(PoisonError::into_inner);
            let was_quiet = shared.changes.is_empty();
            match event {
                Ok(event) if event.need_rescan() => shared.changes.everything = true,
                Ok(event) => shared
                    .changes
                    .paths
                    .extend(event.paths.into_iter().filter(|path| is_wanted(path))),
                Err(error) => {
                    (shared.failure, shared.changes.everything) = (Some(explain(&error)), true)
                }
            }
            if shared.changes.everything || shared.changes.paths.len() > MAX_PENDING {
                shared.changes = Changes {
                    paths: BTreeSet::new(),
                    everything: true,
                };
            }
            if was_quiet && !shared.changes.is_empty() {
                wake();
            }
        };
        let config = Config::default()
            .with_event_kinds(kinds)
            .with_follow_symlinks(false);
        let watcher = RecommendedWatcher::new(on_event, config).map_err(|error| explain(&error));
        Self {
            watcher,
            shared,
            is_remote: false,
        }
    }

    /// Watches what lies directly in `dir`.
    pub fn add(&mut self, dir: &Path) {
        self.is_remote |= is_on_network(dir);
        self.apply(vec![PathOp::watch_non_recursive(dir)]);
    }

    pub fn remove(&mut self, dir: &Path) {
        if let Ok(watcher) = &mut self.watcher {
            // It fails if the directory has gone, and its watch with it.
            watcher.unwatch(dir).ok();
        }
    }

    /// Starts, or starts again, to watch a tree, whose directories [`Self::add_branch`] is then given.
    pub(crate) fn begin_tree(&mut self, root: &Path) {
        self.lock().failure = None;
        self.is_remote = is_on_network(root);
        if !is_inotify() {
            self.apply(vec![PathOp::watch_recursive(root)]);
        }
    }

    /// inotify pays for each directory, so it is given the wanted ones alone, and no `.git`.
    pub(crate) fn add_branch(&mut self, dirs: &[PathBuf]) {
        if is_inotify() {
            self.apply(dirs.iter().map(PathOp::watch_non_recursive).collect());
        }
    }

    fn apply(&mut self, mut ops: Vec<PathOp>) {
        let Ok(watcher) = &mut self.watcher else {
            return;
        };
        while let Err(error) = watcher.update_paths(ops) {
            let has_vanished = match &error.source.kind {
                ErrorKind::Io(cause) => cause.kind() == std::io::ErrorKind::NotFound,
                kind => matches!(kind, ErrorKind::PathNotFound),
            };
            if !has_vanished {
                self.shared
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .failure = Some(explain(&error.source));
            }
            if error.origin.is_none() || matches!(error.source.kind, ErrorKind::MaxFilesWatch) {
                return;
            }
            ops = error.remaining;
        }
    }

    pub fn take(&self) -> Changes {
        std::mem::take(&mut self.lock().changes)
    }

    /// Why events may be missing, with the remedy.
    pub fn degraded(&self) -> Option<String> {
        self.watcher
            .as_ref()
            .err()
            .cloned()
            .or_else(|| self.lock().failure.clone())
    }

    pub(crate) fn is_remote(&self) -> bool {
        self.is_remote
    }

    pub fn audit_interval(&self, pace: Pace) -> Duration {
        if self.is_remote || self.degraded().is_some() {
            pace.wary
        } else {
            pace.relaxed
        }
    }

    fn lock(&self) -> std::sync::MutexGuard<'_, Shared> {
        self.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Changes {
    fn is_empty(&self) -> bool {
        self.paths.is_empty() && !self.everything
    }
}

fn is_inotify() -> bool {
    RecommendedWatcher::kind() == WatcherKind::Inotify
}

fn explain(error: &notify::Error) -> String {
    match error.kind {
        ErrorKind::MaxFilesWatch => {
            "no inotify watches are left; raise fs.inotify.max_user_watches".to_owned()
        }
        _ if is_inotify() => {
            format!("cannot watch for changes: {error}; check fs.inotify.max_user_instances")
        }
        _ => format!("cannot watch for changes: {error}"),
    }
}

/// Whether other machines can write here, which raises no event.
#[cfg(target_os = "linux")]
fn is_on_network(dir: &Path) -> bool {
    // NFS, SMB (three), Lustre, GPFS, BeeGFS, PanFS, Ceph, AFS (two), 9P and FUSE.
    const MAGIC: [u32; 13] = [
        0x6969,
        0x517B,
        0xFF53_4D42,
        0xFE53_4D42,
        0x0BD0_0BD0,
        0x4750_4653,
        0x1983_0326,
        0xAAD7_AAEA,
        0x00C3_6400,
        0x5346_414F,
        0x6B41_4653,
        0x0102_1997,
        0x6573_5546,
    ];
    nix::sys::statfs::statfs(dir)
        .is_ok_and(|stats| MAGIC.contains(&(stats.filesystem_type().0 as u32)))
}

#[cfg(not(target_os = "linux"))]
fn is_on_network(dir: &Path) -> bool {
    nix::sys::statfs::statfs(dir)
        .is_ok_and(|stats| !matches!(stats.filesystem_type_name(), "apfs" | "hfs"))
}
