//! Moving fibers, and the references to them.

mod journal;
mod migrate;
mod relink;
mod symlinks;

use std::path::{Path, PathBuf};

pub(crate) use migrate::LEGACY_DEPENDS_ON;
pub use migrate::Migration;

use self::journal::{Journal, Plan, Rename, is_pending};
use crate::error::{Result, refuse};
use crate::lock::is_leftover;
use crate::store::ROLES;
use crate::{Resolved, Store, id};

/// A finished move.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Moved {
    /// The fiber's old id.
    pub from: String,
    /// Its new id.
    pub to: String,
    /// The enclosing store, whose ids those are, if either lies outside the view.
    pub enclosing: Option<Store>,
    /// The fibers whose references were changed to keep them true: local ones first, then by id.
    pub rewritten: Vec<Rewritten>,
    /// The files that could not be read, whose references may now be stale.
    pub unread: Vec<PathBuf>,
    /// The real paths of the old and the new directory, and of the files that were rewritten.
    pub touched: Vec<PathBuf>,
}

impl Moved {
    /// What was done, in a line.
    pub fn headline(&self) -> String {
        let Self { from, to, .. } = self;
        match id::parent(to) {
            "" => format!("Promoted {from} to {to}"),
            parent => format!("Nested {from} under {parent} as {to}"),
        }
    }
}

/// A fiber whose references a move changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rewritten {
    /// Its id after the move.
    pub id: String,
    /// The enclosing store, if the id is one of its.
    pub enclosing: Option<Store>,
}

/// A fiber or directory, by its id in the outermost store.
struct Spot {
    id: String,
    is_outside: bool,
}

impl Store {
    /// Moves the fiber `child`, with all that its directory holds, into `parent`. Both are resolved
    /// from `cwd`, and a guess is refused; `parent` may also be a plain directory.
    ///
    /// Links and inputs that would stop reaching their fiber are rewritten, and so are symlinks that
    /// would dangle. If the move is interrupted, the next one in this store finishes it first, and so
    /// repeating it is safe.
    pub fn nest(&self, child: &str, parent: &str, cwd: &Path) -> Result<Moved> {
        self.relocate(child, Some(parent), cwd)
    }

    /// Moves the fiber `child` to the top of the store that holds it, as [`nest`](Self::nest) would.
    pub fn unnest(&self, child: &str, cwd: &Path) -> Result<Moved> {
        self.relocate(child, None, cwd)
    }

    /// The enclosing store, or else this one.
    pub(crate) fn outermost(&self) -> &Self {
        self.enclosing().unwrap_or(self)
    }

    fn relocate(&self, child: &str, parent: Option<&str>, cwd: &Path) -> Result<Moved> {
        let request = [self.prefix(), child, parent.unwrap_or_default()]
            .map(id::clean)
            .join("\n");
        let journal = Journal::open(self.outermost())?;
        let resumed = journal.resume()?;
        if let Some(plan) = resumed.as_ref().filter(|plan| plan.request == request) {
            return Ok(self.describe(plan));
        }

        let found = self.resolve(child, cwd)?.certain(child)?;
        let child = self.spot(&found);
        let parent = match parent {
            Some(parent) => self.parent_spot(parent, cwd)?,
            None => Spot {
                id: if child.is_outside { "" } else { self.prefix() }.to_owned(),
                is_outside: child.is_outside,
            },
        };
        let rename = Rename {
            to: id::join(&parent.id, id::basename(&child.id)),
            from: child.id,
            is_file: false,
        };
        if let Some(plan) = resumed.filter(|plan| {
            rename.from == rename.to && plan.renames.iter().any(|done| done.to == rename.to)
        }) {
            return Ok(self.describe(&plan));
        }
        let crosses = child.is_outside || parent.is_outside;
        self.refuse_unsound(&rename, crosses)?;
        let (local, outer) = (self.index(), self.enclosing().map(Self::index));
        let rewrites = relink::after_move(&local, outer.as_ref(), &rename)?;
        let whole = outer.as_ref().unwrap_or(&local);
        let old_dir = self.outermost().dir_of(&rename.from).canonicalize();
        let plan = Plan {
            request,
            crosses,
            repoints: symlinks::after_move(whole, std::slice::from_ref(&rename)),
            renames: vec![rename],
            rewrites,
        };
        journal.carry_out(&plan)?;
        let unread = whole
            .unreadable
            .iter()
            .map(|failed| failed.file.path.clone());
        let mut moved = self.describe(&plan);
        let unlisted = whole.walk.errors.iter().filter_map(|error| match error {
            crate::Error::Io { path, .. } => Some(path.clone()),
            _ => None,
        });
        moved.unread.extend(unread.chain(unlisted));
        moved.touched.extend(old_dir);
        Ok(moved)
    }

    fn spot(&self, found: &Resolved) -> Spot {
        let is_outside = found.enclosing.is_some();
        Spot {
            id: id::join(if is_outside { "" } else { self.prefix() }, &found.id),
            is_outside,
        }
    }

    fn parent_spot(&self, query: &str, cwd: &Path) -> Result<Spot> {
        let spelled = id::clean(query);
        let is_dir_of = |store: &Self| {
            let dir = store.dir_of(&spelled);
            !spelled.is_empty()
                && !id::is_hidden(&spelled)
                && dir.is_dir()
                && !is_leftover(&dir)
                && !store.is_behind_a_circular_link(&dir)
        };
        if spelled == ROLES || is_dir_of(self) {
            return Ok(Spot {
                id: id::join(self.prefix(), &spelled),
                is_outside: false,
            });
        }
        match self
            .resolve(query, cwd)
            .and_then(|found| found.certain(query))
        {
            Ok(found) if found.enclosing.is_some() || spelled != self.prefix() => {
                Ok(self.spot(&found))
            }
            _ if self.enclosing().is_some_and(is_dir_of) => Ok(Spot {
                is_outside: id::below(&spelled, self.prefix()).is_none(),
                id: spelled,
            }),
            found => found.map(|found| self.spot(&found)),
        }
    }

    /// An outer id as a message gives it.
    fn shown<'a>(&self, outer_id: &'a str, crosses: bool) -> &'a str {
        id::below(outer_id, self.prefix())
            .filter(|_| !crosses)
            .unwrap_or(outer_id)
    }

    fn refuse_unsound(&self, Rename { from, to, .. }: &Rename, crosses: bool) -> Result<()> {
        let top = self.outermost();
        let (child, parent) = (
            self.shown(from, crosses),
            self.shown(id::parent(to), crosses),
        );
        let (dir, destination) = (top.dir_of(from), top.dir_of(to));
        if top
            .file_of(from)
            .is_none_or(|file| file.parent() != Some(&dir))
        {
            refuse!(
                "{child} is an entry point: a file at the root of its store, with no directory to move"
            );
        } else if self.root().starts_with(&dir) {
            refuse!(
                "{child} holds this project's view of the store, whose link a move would break"
            );
        } else if from == to
            && (id::parent(to).is_empty() || !crosses && id::parent(to) == self.prefix())
        {
            refuse!("{child} is already at the top of the store");
        } else if from == to {
            refuse!("{child} is already under {parent}");
        } else if id::parent(to) == from {
            refuse!("cannot nest {child} under itself");
        } else if id::below(to, from).is_some() {
            refuse!("cannot nest {child} under its own descendant {parent}");
        } else if destination.symlink_metadata().is_ok() && !is_leftover(&destination)
            || top.file_of(to).is_some()
            || top.stray_at(to).is_some()
        {
            refuse!(
                "{} already exists; move or remove it first",
                self.shown(to, crosses)
            );
        }
        Ok(())
    }

    fn describe(&self, plan: &Plan) -> Moved {
        let place = |outer_id: &str| match self.local_id(outer_id).filter(|_| !plan.crosses) {
            Some(local) => Rewritten {
                id: local.to_owned(),
                enclosing: None,
            },
            None => Rewritten {
                id: outer_id.to_owned(),
                enclosing: self.enclosing().cloned(),
            },
        };
        let mut rewritten: Vec<_> = plan
            .rewrites
            .iter()
            .map(|rewrite| place(&rewrite.id))
            .collect();
        rewritten
            .sort_by(|a, b| (a.enclosing.is_some(), &a.id).cmp(&(b.enclosing.is_some(), &b.id)));
        let (from, to) = plan
            .renames
            .first()
            .map_or(("", ""), |rename| (&rename.from, &rename.to));
        let Rewritten {
            id: from,
            enclosing,
        } = place(from);
        let top = self.outermost();
        let dirs = plan.renames.iter().map(|rename| top.dir_of(&rename.to));
        let files = (plan.rewrites.iter()).filter_map(|rewrite| top.file_of(&rewrite.id));
        Moved {
            touched: (dirs.chain(files))
                .filter_map(|path| path.canonicalize().ok())
                .collect(),
            from,
            to: place(to).id,
            enclosing,
            rewritten,
            unread: Vec::new(),
        }
    }

    /// Whether a move or a migration in this store was interrupted, and has yet to be finished.
    pub fn has_unfinished_move(&self) -> bool {
        is_pending(self.outermost())
    }
}
