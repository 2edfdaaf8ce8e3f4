//! Finding the fiber that a request names.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use fiber::links::Web;
use fiber::{Fiber, Moved, Resolved, Store};
use lifecycle::{Key, Task};

use crate::Index;
use crate::web::KeptWeb;

/// Where a fiber is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub id: String,
    /// The file, with symlinks resolved.
    pub path: PathBuf,
    /// The directory that holds the `.felt` in which it has that id.
    pub store: Arc<Path>,
}

#[derive(Debug, thiserror::Error)]
pub enum LocateError {
    #[error(
        "no fiber in the daemon's stores has the id, uid or file {0:?}; if it was made on another host, commit it and `felt sync --push` there, then `felt sync` here"
    )]
    NotFound(String),
    #[error("{name} is the uid of {}; name one by its path, and delete the id line from the copy", ids.join(" and "))]
    Ambiguous { name: String, ids: Vec<String> },
}

impl Location {
    pub fn of(task: &Task) -> Self {
        Self {
            id: task.id.clone(),
            path: task.path.clone(),
            store: task.store.clone(),
        }
    }

    /// Where a query of `store` led.
    pub fn resolved(store: &Store, resolved: Resolved) -> Self {
        let store = resolved
            .enclosing
            .as_ref()
            .unwrap_or(store)
            .project_dir()
            .into();
        Self {
            id: resolved.id,
            path: resolved.path,
            store,
        }
    }

    /// Moves the fiber below another, or to the top.
    pub fn move_under(&self, parent: Option<&Self>) -> fiber::Result<Moved> {
        let store = Store::open(&self.store)?;
        let Some(parent) = parent else {
            return store.unnest(&self.id, &self.store);
        };
        let parent_id = store.id_of(&parent.path).ok_or_else(|| {
            let (child, parent) = (&self.id, &parent.id);
            fiber::Error::Refused(format!("{child} and {parent} are in different stores"))
        })?;
        store.nest(&self.id, &parent_id, &self.store)
    }

    /// Reads the fiber as it is now, without its lock.
    pub fn read(&self) -> fiber::Result<Task> {
        Ok(Task::of(
            &Fiber::read(&self.path, &self.id)?,
            self.store.clone(),
        ))
    }
}

impl Index {
    /// Finds a fiber by its uid, its exact id or its file, never by a guess. The first store wins an id.
    ///
    /// It may read the disk, for a fiber that is not on the board.
    pub fn locate(&self, name: &str) -> Result<Location, LocateError> {
        if Path::new(name).is_absolute() {
            return self
                .locate_file(Path::new(name))
                .ok_or_else(|| LocateError::NotFound(name.to_owned()));
        }
        let tasks = || self.entries().iter().map(|entry| &entry.task);
        let key = Key::of_uid(name);
        let by_uid: Vec<_> = match key.ulid() {
            Some(_) => tasks().filter(|task| task.key == key).collect(),
            None => Vec::new(),
        };
        let listed = match by_uid.as_slice() {
            [] => tasks().find(|task| task.id == name),
            [task] => Some(*task),
            several => {
                return Err(LocateError::Ambiguous {
                    name: name.to_owned(),
                    ids: several.iter().map(|task| task.id.clone()).collect(),
                });
            }
        };
        let on_disk = |dir: &PathBuf| {
            let store = Store::open(dir).ok()?;
            let found = match key.ulid() {
                None => store.find(name)?,
                Some(uid) => match self.holders_in(&store, uid).as_deref() {
                    Some([]) => store.find(name)?,
                    Some([id]) => store.find(id)?,
                    _ => store.resolve(name, dir).ok().filter(|found| !found.guess)?,
                },
            };
            Some(Location::resolved(&store, found))
        };
        let found = listed
            .map(|task| Location::of(task))
            .or_else(|| self.dirs().iter().find_map(on_disk));
        found.ok_or_else(|| LocateError::NotFound(name.to_owned()))
    }

    /// `None` where the store has to be read for it.
    fn holders_in(&self, store: &Store, uid: &str) -> Option<Vec<String>> {
        let web = self.web_of(store).filter(|_| store.enclosing().is_none())?;
        Some(web.read(store, |web| web.holders(uid)))
    }

    fn web_of(&self, store: &Store) -> Option<&KeptWeb> {
        let mut listings = self.listings().iter();
        let listing = listings.find(|listing| listing.root.as_deref() == Some(store.root()))?;
        listing.web.as_deref()
    }

    /// Runs `work` on a store's links. The first time in some minutes, that reads the whole store.
    pub fn with_web<T>(&self, store: &Store, work: impl FnOnce(&Web) -> T) -> T {
        (self.web_of(store).unwrap_or(&KeptWeb::default())).read(store, work)
    }

    fn locate_file(&self, path: &Path) -> Option<Location> {
        let path = path.canonicalize().ok().filter(|path| path.is_file())?;
        self.dirs().iter().find_map(|dir| {
            Some(Location {
                id: Store::open(dir).ok()?.id_of(&path)?,
                path: path.clone(),
                store: dir.as_path().into(),
            })
        })
    }
}
