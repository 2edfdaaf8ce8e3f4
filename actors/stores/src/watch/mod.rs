//! File events, gathered into a set of paths worth a look. An event is never taken as the truth.

#[cfg(target_os = "linux")]
mod branches;
mod inbox;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use notify::{
    Config, ErrorKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher, WatcherKind,
};
use runtime::Tasks;

pub use self::inbox::Changes;
use self::inbox::Inbox;
pub(crate) use self::inbox::lock;

/// The least time between two tries at the watches that were refused.
const MEND_PAUSE: Duration = Duration::from_secs(5);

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

enum Source {
    Notify(RecommendedWatcher),
    #[cfg(target_os = "linux")]
    Branches(Arc<branches::Branches>),
}

/// Watches directories until it is dropped. If it cannot, it says why and reports nothing.
pub struct Watch {
    source: Result<Source, String>,
    inbox: Arc<Inbox>,
    is_remote: bool,
    /// What notify was asked for, so that it can be asked again.
    kinds: EventKindMask,
    dirs: BTreeSet<PathBuf>,
    mended_at: Option<Instant>,
}

impl Watch {
    /// Calls `wake` when a path that passes `is_wanted` changes, and not again until [`Self::take`].
    pub fn new(
        is_wanted: impl Fn(&Path) -> bool + Send + Sync + 'static,
        wake: impl Fn() + Send + Sync + 'static,
    ) -> Self {
        // Reads are left out, or a scan would wake itself. Where a writer's close is reported, its
        // single writes are left out too, so that a file is not read half written.
        let kinds = if is_inotify() {
            (EventKindMask::CORE - EventKindMask::MODIFY_DATA) | EventKindMask::ACCESS_CLOSE
        } else {
            EventKindMask::CORE
        };
        Self::of_kinds(kinds, Inbox::new(is_wanted, wake))
    }

    /// Like [`Self::new`], for files that grow while their writer holds them open.
    pub fn of_every_write(
        is_wanted: impl Fn(&Path) -> bool + Send + Sync + 'static,
        wake: impl Fn() + Send + Sync + 'static,
    ) -> Self {
        Self::of_kinds(EventKindMask::CORE, Inbox::new(is_wanted, wake))
    }

    /// Like [`Self::new`], for [`Self::begin_tree`]. It reports for as long as `tasks` run.
    #[cfg(target_os = "linux")]
    pub(crate) fn of_tree<M: Send + 'static>(
        tasks: &Tasks<M>,
        is_wanted: impl Fn(&Path) -> bool + Send + Sync + 'static,
        wake: impl Fn() + Send + Sync + 'static,
    ) -> Self {
        let inbox = Inbox::new(is_wanted, wake);
        let source = branches::Branches::new().map(|branches| {
            tasks.try_spawn(branches.clone().report(inbox.clone()));
            Source::Branches(branches)
        });
        Self::of(source.map_err(notify::Error::io), inbox)
    }

    #[cfg(not(target_os = "linux"))]
    pub(crate) fn of_tree<M>(
        _: &Tasks<M>,
        is_wanted: impl Fn(&Path) -> bool + Send + Sync + 'static,
        wake: impl Fn() + Send + Sync + 'static,
    ) -> Self {
        Self::new(is_wanted, wake)
    }

    fn of_kinds(kinds: EventKindMask, inbox: Arc<Inbox>) -> Self {
        Self {
            kinds,
            ..Self::of(Self::notify(kinds, inbox.clone()), inbox)
        }
    }

    fn notify(kinds: EventKindMask, told: Arc<Inbox>) -> notify::Result<Source> {
        let on_event = move |event: notify::Result<notify::Event>| match event {
            Ok(event) if event.need_rescan() => told.note_loss(),
            Ok(event) => event.paths.into_iter().for_each(|path| told.note(path)),
            Err(error) => {
                *told.failure() = Some(explain(&error));
                told.note_loss();
            }
        };
        let config = Config::default()
            .with_event_kinds(kinds)
            .with_follow_symlinks(false);
        RecommendedWatcher::new(on_event, config).map(Source::Notify)
    }

    fn of(source: notify::Result<Source>, inbox: Arc<Inbox>) -> Self {
        Self {
            source: source.map_err(|error| explain(&error)),
            inbox,
            is_remote: false,
            kinds: EventKindMask::CORE,
            dirs: BTreeSet::new(),
            mended_at: None,
        }
    }

    /// Watches what lies directly in `dir`.
    pub fn add(&mut self, dir: &Path) {
        self.is_remote |= is_on_network(dir);
        self.dirs.insert(dir.to_owned());
        self.watch(dir, RecursiveMode::NonRecursive);
    }

    /// Tries again for what [`Self::add`] was refused. Success is reported as lost events.
    pub fn mend(&mut self) {
        if self.degraded().is_none() || self.mended_at.is_some_and(|at| at.elapsed() < MEND_PAUSE) {
            return;
        }
        self.mended_at = Some(Instant::now());
        if self.source.is_err() {
            let source = Self::notify(self.kinds, self.inbox.clone());
            self.source = source.map_err(|error| explain(&error));
        }
        *self.inbox.failure() = None;
        for dir in self.dirs.clone() {
            self.watch(&dir, RecursiveMode::NonRecursive);
        }
        if self.degraded().is_none() {
            self.inbox.note_loss();
        }
    }

    /// Whether it never began to watch, as when the user had no inotify instance left.
    pub(crate) fn is_blind(&self) -> bool {
        self.source.is_err()
    }

    pub fn remove(&mut self, dir: &Path) {
        self.dirs.remove(dir);
        if let Ok(Source::Notify(watcher)) = &mut self.source {
            // It fails if the directory has gone, and its watch with it.
            watcher.unwatch(dir).ok();
        }
    }

    /// Starts, or starts again, to watch a tree, whose directories [`Self::add_branch`] is then given.
    pub(crate) fn begin_tree(&mut self, root: &Path) {
        *self.inbox.failure() = None;
        self.is_remote = is_on_network(root);
        self.watch(root, RecursiveMode::Recursive);
    }

    /// inotify pays for each directory, so it is given the wanted ones alone, and no `.git`.
    #[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
    pub(crate) fn add_branch(&self, dirs: &[PathBuf]) {
        #[cfg(target_os = "linux")]
        if let Ok(Source::Branches(branches)) = &self.source {
            self.record(branches.add(dirs));
        }
    }

    fn watch(&mut self, dir: &Path, mode: RecursiveMode) {
        if let Ok(Source::Notify(watcher)) = &mut self.source {
            let outcome = watcher.watch(dir, mode);
            self.record(outcome);
        }
    }

    fn record(&self, outcome: notify::Result<()>) {
        let Err(error) = outcome else { return };
        let has_vanished = match &error.kind {
            ErrorKind::Io(cause) => cause.kind() == std::io::ErrorKind::NotFound,
            kind => matches!(kind, ErrorKind::PathNotFound),
        };
        if !has_vanished {
            *self.inbox.failure() = Some(explain(&error));
        }
    }

    pub fn take(&self) -> Changes {
        self.inbox.take()
    }

    /// Why events may be missing, with the remedy.
    pub fn degraded(&self) -> Option<String> {
        let at_start = self.source.as_ref().err().cloned();
        at_start.or_else(|| self.inbox.failure().clone())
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
