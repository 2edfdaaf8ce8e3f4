//! From what someone typed to a fiber.

mod ids;
mod rules;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

pub(crate) use ids::Ids;
pub(crate) use rules::{Hit, Miss, Names, Resolver, Rule, in_view};

use crate::error::{At, Error, Result, refuse};
use crate::{Editor, Fiber, Store, id};

/// The fiber that a query reached.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Resolved {
    /// Its id, in `enclosing` if that is set.
    pub id: String,
    /// Its file, with symlinks resolved.
    pub path: PathBuf,
    /// Whether it was reached by completing the query, or by its last segment alone.
    pub guess: bool,
    /// The enclosing store, if the fiber lies outside the view that was asked.
    pub enclosing: Option<Store>,
}

impl Resolved {
    /// Reads the fiber.
    pub fn read(&self) -> Result<Fiber> {
        Fiber::read(&self.path, &self.id)
    }

    /// Locks the fiber and reads it.
    pub fn edit(&self) -> Result<Editor> {
        Editor::open_as(&self.path, &self.id)
    }

    /// Refuses a guess, for an action that would do harm to the wrong fiber.
    pub fn certain(self, query: &str) -> Result<Self> {
        if self.guess {
            refuse!(
                "\"{query}\" is not a fiber's id; if you meant {}, give that in full",
                self.id
            );
        }
        Ok(self)
    }
}

impl Store {
    /// Finds the fiber that `query` names: an id, a ULID, or enough of an id to be unique.
    ///
    /// The fiber whose directory holds `cwd` is searched first, then its ancestors. An exact id
    /// takes a few `stat` calls; anything else walks the store.
    pub fn resolve(&self, query: &str, cwd: &Path) -> Result<Resolved> {
        let cleaned = id::clean(query);
        if id::is_ulid(&cleaned)
            && let Some(resolved) = self.resolve_uid(&cleaned)?
        {
            return Ok(resolved);
        }
        let (local, outer) = (OnDisk::new(self), self.enclosing().map(OnDisk::new));
        let enclosing = outer
            .as_ref()
            .map(|outer| (self.prefix(), outer as &dyn Names));
        let resolver = Resolver {
            local: &local,
            enclosing,
            for_links: false,
        };
        let query = query.trim().to_owned();
        match resolver.resolve(&cleaned, &self.scope_of(cwd)) {
            Ok(hit) => self.resolved(&hit.id, hit.outside, hit.rule.is_guess()),
            Err(Miss::Stray(path)) => Err(Error::Stray { path }),
            Err(Miss::Ambiguous(candidates)) => Err(Error::Ambiguous {
                query,
                candidates: candidates.to_vec(),
            }),
            Err(Miss::Nothing) => {
                let mut sharing = [Some(&local), outer.as_ref()]
                    .into_iter()
                    .flatten()
                    .map(|names| names.all().with_tail(&cleaned));
                if let Some(candidates) = sharing.find(|candidates| candidates.len() > 1) {
                    let mut candidates = candidates.to_vec();
                    candidates.sort();
                    return Err(Error::Ambiguous { query, candidates });
                }
                Err(Error::NotFound {
                    similar: similar(local.all(), &cleaned),
                    query,
                })
            }
        }
    }

    /// The fiber with exactly this id, here or outside this view. It never walks the store.
    pub fn find(&self, id: &str) -> Option<Resolved> {
        let has = |store| OnDisk::new(store).contains(id);
        let is_outside = || self.local_id(id).is_none() && self.enclosing().is_some_and(has);
        let is_inside = has(self);
        let is_there = id == id::clean(id) && (is_inside || is_outside());
        is_there.then(|| self.resolved(id, !is_inside, false).ok())?
    }

    fn resolved(&self, id: &str, outside: bool, guess: bool) -> Result<Resolved> {
        let enclosing = self.enclosing().filter(|_| outside);
        let file = enclosing.unwrap_or(self).file_of(id);
        let file = file.ok_or_else(|| Error::NotFound {
            query: id.to_owned(),
            similar: Vec::new(),
        })?;
        Ok(Resolved {
            id: id.to_owned(),
            path: file.canonicalize().at(&file)?,
            guess,
            enclosing: enclosing.cloned(),
        })
    }

    fn resolve_uid(&self, uid: &str) -> Result<Option<Resolved>> {
        let index = self.enclosing().unwrap_or(self).index();
        let fibers = index.entries.iter().map(|entry| &entry.fiber);
        let mut holders: Vec<&Fiber> = fibers
            .filter(|fiber| {
                fiber
                    .uid
                    .as_ref()
                    .is_some_and(|held| held.eq_ignore_ascii_case(uid))
            })
            .collect();
        // One file may be reached under two ids, through a symlink.
        let mut seen = std::collections::HashSet::new();
        holders.retain(|fiber| seen.insert(fiber.path.clone()));
        match &holders[..] {
            [] => Ok(None),
            [only] => match in_view(&only.id, self.prefix()) {
                Some(local) => self.resolved(local, false, false).map(Some),
                None => self.resolved(&only.id, true, false).map(Some),
            },
            _ => {
                let mut candidates: Vec<String> =
                    holders.into_iter().map(|fiber| fiber.id.clone()).collect();
                candidates.sort();
                Err(Error::Ambiguous {
                    query: uid.to_owned(),
                    candidates,
                })
            }
        }
    }
}

/// The few ids that are a slip of the fingers away from `query`.
fn similar(ids: &Ids, query: &str) -> Vec<String> {
    let wanted = id::basename(query).to_lowercase();
    let tolerance = (wanted.len() / 4).clamp(1, 3);
    let close = ids
        .iter()
        .filter(|id| id::basename(id).len().abs_diff(wanted.len()) <= tolerance);
    let mut close: Vec<(usize, &str)> = close
        .map(|id| {
            (
                strsim::osa_distance(&wanted, &id::basename(id).to_lowercase()),
                id,
            )
        })
        .filter(|(distance, _)| *distance <= tolerance)
        .collect();
    close.sort_unstable();
    close
        .into_iter()
        .take(3)
        .map(|(_, id)| id.to_owned())
        .collect()
}

/// A store's ids, looked up one at a time until a rule needs them all.
pub(crate) struct OnDisk<'a> {
    store: &'a Store,
    all: OnceLock<Ids>,
}

impl<'a> OnDisk<'a> {
    pub(crate) fn new(store: &'a Store) -> Self {
        Self {
            store,
            all: OnceLock::new(),
        }
    }
}

impl Names for OnDisk<'_> {
    fn contains(&self, id: &str) -> bool {
        if let Some(all) = self.all.get() {
            return all.contains(id);
        }
        // Where the file system ignores case, the real path shows the name's own.
        let is_other_case =
            |file: &Path, real: &Path| real != file && real.as_os_str().eq_ignore_ascii_case(file);
        self.store.file_of(id).is_some_and(|file| {
            file.canonicalize()
                .is_ok_and(|real| !is_other_case(&file, &real))
        })
    }

    fn stray_at(&self, id: &str) -> Option<PathBuf> {
        self.store.stray_at(id)
    }

    fn all(&self) -> &Ids {
        self.all
            .get_or_init(|| self.store.ids().into_iter().collect())
    }
}
