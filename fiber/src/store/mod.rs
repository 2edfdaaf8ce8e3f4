//! A store: where it is, and which store it is a view of.

mod add;
mod ignore;
mod layout;
mod listing;
mod stamp;
mod stand_ins;
mod visit;
mod walk;

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;

pub(crate) use add::ROLES;
pub use add::{Slug, refuse_unusable_id};
pub(crate) use ignore::complete_ignore_file;
pub use layout::owner_of;
pub(crate) use layout::{id_by_path, is_stray};
pub use stamp::Stamp;
pub use stand_ins::redirect_stores;
pub use walk::{FiberFile, Mount, Mounts, Walk};

use crate::cache::{self, Cache};
use crate::error::{At, Error, Result};
use crate::id;

const DIR_NAME: &str = ".felt";

/// A `.felt` directory. It holds only paths, so every answer comes from the files as they are.
///
/// A store that lies inside another is a *view* of that *enclosing* store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Store {
    dir: PathBuf,
    root: PathBuf,
    enclosing: Option<Arc<Store>>,
    prefix: String,
    cache_dir: Option<PathBuf>,
}

impl Store {
    /// Opens `project_dir/.felt`, or the store that [stands in for it](redirect_stores).
    pub fn open(project_dir: &Path) -> Result<Self> {
        let project_dir = absolute(project_dir)?;
        let project_dir = stand_ins::stand_in(&project_dir)?.unwrap_or(project_dir);
        let dir = project_dir.join(DIR_NAME);
        if !dir.is_dir() {
            return Err(match dir.read_link() {
                Ok(target) => Error::Refused(format!(
                    "{} links to {}, which is not a directory; mend or remove the link",
                    dir.display(),
                    target.display()
                )),
                Err(_) => Error::NoStore {
                    dir: project_dir,
                    above: false,
                },
            });
        }
        let root = dir.canonicalize().at(&dir)?;
        let mut above = root.ancestors().skip(1);
        let outer = above.find(|dir| dir.ends_with(DIR_NAME) && holds_a_fiber(dir));
        let enclosing = outer.map(|outer| Self {
            dir: outer.into(),
            root: outer.into(),
            enclosing: None,
            prefix: String::new(),
            cache_dir: None,
        });
        let prefix = enclosing
            .as_ref()
            .and_then(|outer| outer.dir_id(&root))
            .unwrap_or_default();
        let store = Self {
            enclosing: enclosing.map(Arc::new),
            dir,
            root,
            prefix,
            cache_dir: None,
        };
        Ok(store.with_cache_dir(cache::default_dir().as_deref()))
    }

    /// Opens the nearest store at or above `cwd`.
    pub fn discover(cwd: &Path) -> Result<Self> {
        let cwd = absolute(cwd)?;
        // A broken link stops the search, lest a write land in some store further up.
        let has_store = |dir: &&Path| {
            dir.join(DIR_NAME).is_dir()
                || dir.join(DIR_NAME).is_symlink()
                || (dir.join(".git").is_file() && !matches!(stand_ins::stand_in(dir), Ok(None)))
        };
        match cwd.ancestors().find(has_store) {
            Some(project_dir) => Self::open(project_dir),
            None => Err(Error::NoStore {
                dir: cwd,
                above: true,
            }),
        }
    }

    /// Makes `project_dir/.felt` and its `.gitignore`, where they are missing, and opens it.
    pub fn init(project_dir: &Path) -> Result<Self> {
        let dir = project_dir.join(DIR_NAME);
        if !dir.is_symlink() && stand_ins::stand_in(&absolute(project_dir)?)?.is_none() {
            std::fs::create_dir_all(&dir).at(&dir)?;
        }
        let store = Self::open(project_dir)?;
        ignore::create(&store.root)?;
        Ok(store)
    }

    /// Keeps the cache in `dir`, or keeps none. The default is `$XDG_CACHE_HOME/felt` or `~/.cache/felt`.
    #[must_use]
    pub fn with_cache_dir(self, dir: Option<&Path>) -> Self {
        let enclosing = self
            .enclosing
            .map(|outer| Arc::new(Arc::unwrap_or_clone(outer).with_cache_dir(dir)));
        Self {
            cache_dir: dir.map(Path::to_owned),
            enclosing,
            ..self
        }
    }

    /// Opens this store's cache of `subject`. No stamp may be taken before `started`.
    pub(crate) fn cache(&self, subject: &str, started: Timestamp) -> Option<Cache> {
        Some(Cache::open(
            self.cache_dir.as_ref()?,
            &self.root,
            subject,
            started,
        ))
    }

    /// The `.felt` path, absolute but with symlinks unresolved.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The directory that holds `.felt`.
    pub fn project_dir(&self) -> &Path {
        self.dir.parent().unwrap_or(&self.dir)
    }

    /// The real directory of the store, with symlinks resolved.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The store that this one is a view of.
    pub fn enclosing(&self) -> Option<&Self> {
        self.enclosing.as_deref()
    }

    /// A view's place in its enclosing store. It is empty for any other store.
    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    /// This view's id for an id of its enclosing store, if the fiber lies in the view.
    pub fn local_id<'a>(&self, outer_id: &'a str) -> Option<&'a str> {
        crate::resolve::in_view(outer_id, &self.prefix)
    }

    /// The enclosing store's id for an id of this view.
    pub fn outer_id(&self, id: &str) -> String {
        let is_own_fiber =
            id == id::basename(&self.prefix) && self.root.join(format!("{id}.md")).is_file();
        if is_own_fiber {
            self.prefix.clone()
        } else {
            id::join(&self.prefix, id)
        }
    }
}

/// `path` from the root and without `..`. Symlinks are resolved only if that takes it.
fn absolute(path: &Path) -> Result<PathBuf> {
    let climbs = path.components().any(|part| part == Component::ParentDir);
    if climbs {
        path.canonicalize()
    } else {
        std::path::absolute(path)
    }
    .at(path)
}

fn holds_a_fiber(dir: &Path) -> bool {
    dir.read_dir().into_iter().flatten().flatten().any(|entry| {
        let own_file = Path::new(&entry.file_name()).with_added_extension("md");
        entry
            .path()
            .extension()
            .is_some_and(|extension| extension == "md")
            || entry.path().join(own_file).is_file()
    })
}
