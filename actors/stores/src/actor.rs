//! The `stores` branch of the tree: an actor for each store, which keeps its listing current.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fiber::{Mounts, Store, Walk};
use runtime::{Actor, ActorRef, Child, Failure, Handle, Reply, Supervisor, Tasks};
use tokio::sync::watch;

use crate::files::Files;
use crate::watch::lock;
use crate::{Index, Listing, LiveSettings, Pace, Watch, bulk};

const REFRESH_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a store's first reading holds up the rest of the daemon.
const BOOT_PATIENCE: Duration = Duration::from_secs(20);
/// Directories that are still appearing after this many looks are left to the audit.
const WATCH_ROUNDS: usize = 4;

/// The daemon's stores. Clones share one index.
#[derive(Clone)]
pub struct Stores {
    settings: LiveSettings,
    pace: Pace,
    index: watch::Sender<Arc<Index>>,
    actors: Arc<Mutex<HashMap<PathBuf, Handle<Message>>>>,
}

impl Stores {
    pub fn new(settings: LiveSettings, pace: Pace) -> Self {
        let index = Index::default().merged(&settings.current().stores, None);
        Self {
            settings,
            pace,
            index: watch::Sender::new(Arc::new(index)),
            actors: Arc::default(),
        }
    }

    pub fn index(&self) -> Arc<Index> {
        self.index.borrow().clone()
    }

    pub fn subscribe(&self) -> watch::Receiver<Arc<Index>> {
        self.index.subscribe()
    }

    /// Returns once the index shows a file as it is now, for a caller that has just written it.
    pub async fn refresh(&self, path: &Path) {
        self.refresh_all(&[path.to_owned()]).await;
    }

    /// The same for several files and directories, which a store publishes in one step.
    pub async fn refresh_all(&self, paths: &[PathBuf]) {
        for listing in self.index().listings() {
            let is_its = |path: &&PathBuf| {
                (listing.root.as_ref()).is_some_and(|root| path.starts_with(root))
            };
            let own: Vec<_> = paths.iter().filter(is_its).cloned().collect();
            if !own.is_empty() {
                // A store that does not answer is restarting or scanning, and will find them itself.
                self.actor(&listing.dir)
                    .call(REFRESH_TIMEOUT, |reply| Message::Refresh(own, reply))
                    .await
                    .ok();
            }
        }
    }

    /// Returns once the index has the stores that the settings now name, or a new one proves slow.
    pub async fn follow_settings(&self) {
        self.publish(None);
        let mut indexes = self.subscribe();
        let all_read = indexes.wait_for(|index| index.listings().len() == index.dirs().len());
        tokio::time::timeout(REFRESH_TIMEOUT, all_read).await.ok();
    }

    /// The `stores` branch of the tree.
    pub fn branch(&self) -> Supervisor {
        let stores = self.clone();
        let registry = Child::task("registry", move |_| {
            let (stores, mut settings) = (stores.clone(), stores.settings.subscribe());
            async move {
                loop {
                    stores.publish(None);
                    settings.changed().await?;
                }
            }
        });
        let stores = self.clone();
        let dirs = |index: &Arc<Index>| index.dirs().iter().cloned().collect();
        let each =
            Supervisor::dynamic_from("each", self.subscribe(), dirs, move |dir: &PathBuf| {
                stores.child(dir)
            });
        Supervisor::one_for_one("stores")
            .child(registry)
            .child(each.never_escalate())
    }

    fn child(&self, dir: &Path) -> Child {
        let (stores, own) = (self.clone(), Arc::<Path>::from(dir));
        Child::actor(dir.to_string_lossy(), &self.actor(dir), move |tasks| {
            (
                StoreActor {
                    stores: stores.clone(),
                    dir: own.clone(),
                    tasks,
                },
                (),
            )
        })
    }

    fn actor(&self, dir: &Path) -> Handle<Message> {
        lock(&self.actors)
            .entry(dir.to_owned())
            .or_default()
            .clone()
    }

    /// Lists a store as unread, so that the others need not wait for it.
    fn go_on_without(&self, dir: &Path) {
        self.index.send_if_modified(|index| {
            let is_unread = index.listing(dir).is_none();
            if is_unread {
                let listing = Listing {
                    problem: Some(format!(
                        "{} is slow to answer, and its tasks wait until it has been read; if it is on a network mount, check that",
                        dir.display()
                    )),
                    ..Files::new(dir).listing()
                };
                *index = Arc::new(index.merged(&self.settings.current().stores, Some(listing)));
            }
            is_unread
        });
    }

    fn publish(&self, listing: Option<Listing>) {
        self.index.send_modify(|index| {
            *index = Arc::new(index.merged(&self.settings.current().stores, listing))
        });
    }
}

enum Message {
    Watch,
    Changed,
    Refresh(Vec<PathBuf>, Reply<()>),
    Audited(Box<fiber::Result<(Store, Walk)>>),
}

struct StoreActor {
    stores: Stores,
    dir: Arc<Path>,
    tasks: Tasks<Message>,
}

/// Shared only with the thread that does the actor's blocking work.
struct Watched {
    files: Files,
    watch: Watch,
    /// The directories that the first scan found, until their watches begin.
    unwatched: Vec<PathBuf>,
}

impl Actor for StoreActor {
    type Msg = Message;
    type State = Arc<Mutex<Watched>>;
    type Arguments = ();

    async fn pre_start(&self, myself: ActorRef<Message>, (): ()) -> Result<Self::State, Failure> {
        myself.cast(Message::Watch)?;
        let state = Arc::new(Mutex::new(Watched {
            files: Files::new(&self.dir),
            watch: self.new_watch(myself),
            unwatched: Vec::new(),
        }));
        // The listing is served first. Watches take as long again, and a second scan follows them.
        let scan = self.update(&state, |watched| watched.unwatched = watched.files.scan());
        let too_slow = async {
            tokio::time::sleep(BOOT_PATIENCE).await;
            self.stores.go_on_without(&self.dir);
            std::future::pending().await
        };
        tokio::select! {
            () = scan => {}
            () = too_slow => {}
        }
        Ok(state)
    }

    async fn handle(
        &self,
        myself: ActorRef<Message>,
        message: Message,
        state: &mut Self::State,
    ) -> Result<(), Failure> {
        match message {
            Message::Watch => {
                self.update(state, Watched::watch_tree).await;
                self.schedule_audit(state);
            }
            Message::Changed => self.update(state, Watched::follow_events).await,
            Message::Refresh(paths, reply) => {
                let look = move |watched: &mut Watched| {
                    paths.iter().for_each(|path| watched.look_at(path))
                };
                self.update(state, look).await;
                reply.send(()).ok();
            }
            Message::Audited(found) => {
                let is_blind = lock(state).watch.is_blind();
                let watch = is_blind.then(|| self.new_watch(myself));
                self.update(state, move |watched| watched.follow_audit(*found, watch))
                    .await;
                self.schedule_audit(state);
            }
        }
        Ok(())
    }
}

impl StoreActor {
    fn new_watch(&self, myself: ActorRef<Message>) -> Watch {
        let wake = move || drop(myself.cast(Message::Changed));
        Watch::of_tree(&self.tasks, could_matter, wake)
    }

    async fn update(
        &self,
        state: &Arc<Mutex<Watched>>,
        work: impl FnOnce(&mut Watched) + Send + 'static,
    ) {
        let (state, stores, dir) = (state.clone(), self.stores.clone(), self.dir.clone());
        let update = move || {
            let mut watched = lock(&state);
            work(&mut watched);
            let index = stores.index();
            let degraded = watched.watch.degraded();
            let is_published = (index.listing(&dir)).is_some_and(|old| old.degraded == degraded);
            if watched.files.has_changed() || !is_published {
                stores.publish(Some(Listing {
                    degraded,
                    web: Some(watched.files.web.clone()),
                    ..watched.files.listing()
                }));
            }
        };
        self.tasks.blocking(update).await;
    }

    /// The walk runs beside the actor, so that a slow file system delays no event.
    fn schedule_audit(&self, state: &Arc<Mutex<Watched>>) {
        let (state, pace, dir, tasks) = (
            state.clone(),
            self.stores.pace,
            self.dir.clone(),
            self.tasks.clone(),
        );
        self.tasks.send_when(async move {
            // The watch may become degraded during a long wait, so the wait is taken in short ones.
            let mut waited = Duration::ZERO;
            while waited < tasks.blocking(interval(state.clone(), pace)).await {
                tokio::time::sleep(pace.wary).await;
                waited += pace.wary;
            }
            let walk = |store: Store| {
                (
                    bulk::run(true, || store.walk_under(store.root(), Mounts::Skip)),
                    store,
                )
            };
            let found = tasks.blocking(move || Store::open(&dir).map(walk)).await;
            Message::Audited(Box::new(found.map(|(walk, store)| (store, walk))))
        });
    }
}

fn interval(state: Arc<Mutex<Watched>>, pace: Pace) -> impl FnOnce() -> Duration {
    move || match lock(&state) {
        watched if watched.files.has_problem() => pace.wary,
        watched => watched.watch.audit_interval(pace),
    }
}

impl Watched {
    fn follow_events(&mut self) {
        let changes = self.watch.take();
        if changes.everything {
            self.watch_everything();
        }
        changes.paths.iter().for_each(|path| self.look_at(path));
    }

    fn follow_audit(&mut self, found: fiber::Result<(Store, Walk)>, new_watch: Option<Watch>) {
        self.files.web.forget_if_unused();
        let Ok((store, walk)) = found else {
            return drop(self.files.scan());
        };
        if self.watch.degraded().is_some() {
            if let Some(watch) = new_watch {
                self.watch = watch;
            }
            self.watch.begin_tree(store.root());
            self.watch.add_branch(&walk.dirs);
            if self.watch.degraded().is_none() {
                return self.watch_everything();
            }
        }
        let missed = self.files.disagreements(&store, &walk);
        missed.iter().for_each(|path| self.look_at(path));
        // Whatever kept the events away may have passed.
        if self.files.has_changed() && !self.watch.is_remote() {
            self.watch_everything();
        }
    }

    fn watch_everything(&mut self) {
        self.unwatched = self.files.scan();
        self.watch_tree();
    }

    fn watch_tree(&mut self) {
        let mut dirs = std::mem::take(&mut self.unwatched);
        if let Some(root) = self.files.root().cloned() {
            // Where the watches run out, it is the notes that go without.
            let first = self.files.dirs_of_cards();
            dirs.sort_by_cached_key(|dir| **dir != *root && !first.contains(dir.as_path()));
            self.watch.begin_tree(&root);
            self.watch_then_look(&root, dirs);
        }
    }

    fn look_at(&mut self, path: &Path) {
        if self.files.root().is_some_and(|root| **root == *path) {
            return self.watch_everything();
        }
        let dirs = self.files.look_at(path);
        self.watch_then_look(path, dirs);
    }

    /// What was written in a directory before its watch began raised no event, so each is read again.
    fn watch_then_look(&mut self, path: &Path, mut dirs: Vec<PathBuf>) {
        let mut watched = BTreeSet::new();
        for _ in 0..WATCH_ROUNDS {
            dirs.retain(|dir| watched.insert(dir.as_os_str().to_owned()));
            if dirs.is_empty() {
                return;
            }
            self.watch.add_branch(&dirs);
            dirs = self.files.look_at(path);
        }
    }
}

/// Leaves out locks, temporary files and git's own.
fn could_matter(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    let is_hidden = name.starts_with(b".") && name != b".felt";
    !is_hidden && !name.ends_with(b".md.lock") && !path.iter().any(|part| part == ".git")
}
