//! Bringing the forms that old versions wrote up to date.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::journal::{Journal, Plan, Rename, Rewrite};
use super::relink::targets;
use super::symlinks;
use crate::error::{Error, Result};
use crate::progress::counted;
use crate::{Draft, Editor, Entry, Flaw, Index, Store, id};

/// The old spelling of `depends_on`, whose meaning was not kept.
pub(crate) const LEGACY_DEPENDS_ON: &str = "depends-on";
const LONGEST_SLUG: usize = 32;

/// What a migration did, or would do. Each list is sorted.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Migration {
    /// The old and new ids of bare root files that were given directories.
    pub moved: Vec<(String, String)>,
    /// Stray files `<id>.md` that became the fibers `<id>`.
    pub folded: Vec<String>,
    /// Fibers whose `title` became `name`.
    pub retitled: Vec<String>,
    /// Fibers that lost `depends-on`.
    pub lost_depends_on: Vec<String>,
    /// Fibers that lost a `(label)=` line.
    pub lost_anchor: Vec<String>,
    /// What had to be left as it was, and why. The rest was still done.
    pub problems: Vec<Error>,
    /// Whether an interrupted move was finished first.
    pub resumed: bool,
}

impl Store {
    /// Converts every legacy form in the store or, with `dry_run`, only says what that would do.
    pub fn migrate(&self, dry_run: bool) -> Result<Migration> {
        let journal = (!dry_run)
            .then(|| Journal::open(self.outermost()))
            .transpose()?;
        let resumed = journal
            .as_ref()
            .map(Journal::resume)
            .transpose()?
            .flatten()
            .is_some();
        let mut index = self.index();
        let mut migration = Migration {
            resumed,
            ..Migration::default()
        };
        migration.plan_flat_files(&index);
        let strays = migration.plan_strays(&index);
        let new_ids: HashMap<String, String> = migration.moved.iter().cloned().collect();
        let new_id = |entry: &Entry| {
            new_ids
                .get(entry.id())
                .map_or(entry.id(), String::as_str)
                .to_owned()
        };
        let entries = || index.entries.iter().chain(&strays);

        if let Some(journal) = &journal
            && migration.moved.len() + migration.folded.len() > 0
        {
            let outer = |id: &str| id::join(self.prefix(), id);
            let folded = migration.folded.iter().map(|id| (id, id));
            let renames = migration
                .moved
                .iter()
                .map(|(from, to)| (from, to))
                .chain(folded);
            let renames: Vec<Rename> = renames
                .map(|(from, to)| Rename {
                    from: outer(from),
                    to: outer(to),
                    is_file: true,
                })
                .collect();
            let mut rewrites = Vec::new();
            for entry in entries() {
                let follow = |old: &str| {
                    Some((
                        old.to_owned(),
                        new_ids.get(old).filter(|new| *new != old)?.clone(),
                    ))
                };
                let new_targets: BTreeMap<_, _> = targets(entry).filter_map(follow).collect();
                if !new_targets.is_empty() {
                    rewrites.push(Rewrite::rehearse(
                        entry,
                        self.outer_id(&new_id(entry)),
                        new_targets,
                    )?);
                }
            }
            journal.carry_out(&Plan {
                request: String::new(),
                crosses: false,
                repoints: symlinks::after_move(&index, &renames),
                renames,
                rewrites,
            })?;
        }

        let mut entries: Vec<(String, &Entry)> =
            entries().map(|entry| (new_id(entry), entry)).collect();
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        for (id, entry) in counted("Converting fibers", entries) {
            migration.modernise(self, &id, entry, dry_run);
        }
        migration.problems.extend(
            index
                .unreadable
                .drain(..)
                .map(|failed| failed.error)
                .chain(index.walk.errors),
        );
        Ok(migration)
    }
}

impl Migration {
    fn leave(&mut self, file: &str, reason: &str) {
        self.problems.push(Error::Refused(format!(
            "left .felt/{file}.md where it is: {reason}"
        )));
    }

    fn plan_flat_files(&mut self, index: &Index) {
        let store = index.store();
        let names: HashMap<&str, &str> = index
            .entries
            .iter()
            .map(|entry| (entry.id(), entry.fiber.name.as_str()))
            .collect();
        // A view's own fiber is in its right place in the enclosing store.
        let files = index
            .flat_files()
            .into_iter()
            .filter(|file| store.outer_id(&file.id) != store.prefix());
        let (movable, staying): (Vec<_>, Vec<_>) =
            files.partition(|file| file.link.is_none() && names.contains_key(&*file.id));
        let mut taken: HashSet<String> = staying.iter().map(|file| file.id.clone()).collect();
        taken.insert(id::basename(store.prefix()).to_owned());
        for file in staying.iter().filter(|file| file.link.is_some()) {
            self.leave(&file.id, "it is a symlink; move its target by hand");
        }
        // Where the search for each slug's next free number starts.
        let mut numbers: HashMap<String, std::ops::RangeFrom<usize>> = HashMap::new();
        for file in movable {
            let slugs = [names[&*file.id], &file.id, "fiber"].map(short_slug);
            let slug = slugs
                .into_iter()
                .find(|slug| !slug.is_empty())
                .unwrap_or_default();
            let is_free = |id: &String| {
                let dir = store.dir_of(id);
                let is_plain_dir = || {
                    dir.symlink_metadata().is_ok_and(|dir| dir.is_dir())
                        && !dir.join(format!("{id}.md")).exists()
                };
                !taken.contains(id) && (dir.symlink_metadata().is_err() || is_plain_dir())
            };
            let numbered = |number| {
                if number == 1 {
                    slug.clone()
                } else {
                    format!("{slug}-{number}")
                }
            };
            let new = numbers
                .entry(slug.clone())
                .or_insert(1..)
                .map(numbered)
                .find(is_free)
                .unwrap_or_default();
            taken.insert(new.clone());
            self.moved.push((file.id.clone(), new));
        }
        self.moved.sort();
    }

    /// Gives the strays that can be folded, read as the fibers that they will be.
    fn plan_strays(&mut self, index: &Index) -> Vec<Entry> {
        let store = index.store();
        let mut entries = Vec::new();
        for (id, path) in index.strays() {
            let dir = store.dir_of(id);
            if path.is_symlink() || dir.is_symlink() || *path != store.loose_file(id) {
                self.leave(id, "a symlink is involved; move it by hand");
            } else if dir.is_file()
                || dir
                    .join(format!("{}.md", id::basename(id)))
                    .symlink_metadata()
                    .is_ok()
            {
                self.leave(id, &format!("{id} already exists; merge the two by hand"));
            } else {
                match Entry::read_at(path, id) {
                    Ok(entry) => entries.push(entry),
                    Err(error) => self.problems.push(error),
                }
            }
        }
        self.folded = entries.iter().map(|entry| entry.id().to_owned()).collect();
        self.folded.sort();
        entries
    }

    /// Drops the legacy keys and anchor of `entry`, which is now the fiber `id`.
    fn modernise(&mut self, store: &Store, id: &str, entry: &Entry, dry_run: bool) {
        let has_title = entry.fiber.flaws.contains(&Flaw::LegacyTitle);
        let has_depends_on = entry.fiber.extras.contains_key(LEGACY_DEPENDS_ON);
        let has_anchor =
            entry.has_legacy_anchor() || entry.anchor.as_deref() == Some(id::basename(id));
        let change = |draft: &mut Draft| {
            if has_anchor {
                draft.strip_anchor();
            }
            draft.retire_title()?;
            draft.remove(&[LEGACY_DEPENDS_ON])
        };
        if (has_title || has_depends_on || has_anchor)
            && !dry_run
            && let Err(error) = Editor::update(
                &store.file_of(id).unwrap_or_else(|| entry.file.path.clone()),
                id,
                change,
            )
        {
            return self.problems.push(error);
        }
        let lists = [
            (has_title, &mut self.retitled),
            (has_depends_on, &mut self.lost_depends_on),
            (has_anchor, &mut self.lost_anchor),
        ];
        lists
            .into_iter()
            .filter(|(applies, _)| *applies)
            .for_each(|(_, list)| list.push(id.to_owned()));
    }
}

/// A slug, cut at the last hyphen that keeps it short.
fn short_slug(text: &str) -> String {
    let slug = id::slug(text);
    match slug
        .get(..LONGEST_SLUG)
        .filter(|_| slug.len() > LONGEST_SLUG)
    {
        Some(start) => start
            .rsplit_once('-')
            .map_or(start, |(words, _)| words)
            .to_owned(),
        None => slug,
    }
}
