//! Which file is which fiber.

use std::path::{Path, PathBuf};

use super::{DIR_NAME, Store};
use crate::document::{self, Document};
use crate::{Key, id};

impl Store {
    /// Which fiber a file below the [`root`](Self::root) would be. It does no I/O, so it cannot know
    /// that a bare file lacks frontmatter, or that a directory is a mount.
    pub fn id_of(&self, path: &Path) -> Option<String> {
        fiber_id(&self.dir_id(path)?)
    }

    /// A path below the root, spelled as ids are.
    pub(crate) fn dir_id(&self, path: &Path) -> Option<String> {
        Some(id::nfc(&path.strip_prefix(&self.root).ok()?.to_string_lossy()).into_owned())
    }

    /// The file of the fiber with exactly this id, if there is one. Its own name may be a symlink.
    pub(crate) fn file_of(&self, id: &str) -> Option<PathBuf> {
        if id.is_empty() || id::is_hidden(id) {
            return None;
        }
        let (parent, name) = (id::parent(id), format!("{}.md", id::basename(id)));
        let dir = self.dir_of(parent);
        if self.is_behind_a_circular_link(&dir) {
            return None;
        }
        let bare = spelled_on_disk(&dir, &name);
        if (parent.is_empty() || dir.is_symlink())
            && bare.is_file()
            && !document::lacks_frontmatter(&bare)
        {
            return Some(bare);
        }
        let own_dir = spelled_on_disk(&dir, id::basename(id));
        Some(spelled_on_disk(&own_dir, &name))
            .filter(|file| file.is_file() && !own_dir.is_symlink())
    }

    /// Whether a link that sits at the real path `place` leads to a directory around itself or the store.
    pub(super) fn is_circular(&self, place: &Path, target: &Path) -> bool {
        place.starts_with(target) || self.root.starts_with(target)
    }

    /// Whether the way to `dir` takes a link that no walk follows, so that nothing there has an id.
    pub(crate) fn is_behind_a_circular_link(&self, dir: &Path) -> bool {
        let way = dir.ancestors().take_while(|step| *step != self.root);
        way.filter(|step| step.is_symlink()).any(|link| {
            let place = link.parent().and_then(|dir| dir.canonicalize().ok());
            place
                .zip(link.canonicalize().ok())
                .is_some_and(|(place, target)| self.is_circular(&place, &target))
        })
    }

    /// The directory that `id` names, whether or not it exists.
    pub(crate) fn dir_of(&self, id: &str) -> PathBuf {
        let segments = id.split('/').filter(|segment| !segment.is_empty());
        segments.fold(self.root.clone(), |dir, segment| {
            spelled_on_disk(&dir, segment)
        })
    }

    /// The markdown file named for `id` in its parent's directory, whether or not it exists.
    pub(crate) fn loose_file(&self, id: &str) -> PathBuf {
        spelled_on_disk(
            &self.dir_of(id::parent(id)),
            &format!("{}.md", id::basename(id)),
        )
    }

    /// The stray file that would be the fiber `id` if it had a directory of its own.
    pub(crate) fn stray_at(&self, id: &str) -> Option<PathBuf> {
        let (parent, name) = (id::parent(id), id::basename(id));
        if parent.is_empty() || id::basename(parent) == name || id::is_hidden(id) {
            return None;
        }
        Some(self.loose_file(id)).filter(|path| is_stray(path))
    }

    /// The nearest fiber whose directory holds `cwd`, or the root.
    pub(crate) fn scope_of(&self, cwd: &Path) -> String {
        let inside = cwd
            .canonicalize()
            .ok()
            .and_then(|cwd| self.dir_id(&cwd))
            .unwrap_or_default();
        id::chain(&inside)
            .find(|id| self.file_of(id).is_some())
            .unwrap_or_default()
            .to_owned()
    }
}

/// The file of the fiber that `path` is, or that it lies directly beside, in the last store on its path.
pub fn owner_of(path: &Path) -> Option<PathBuf> {
    let dir = path
        .ancestors()
        .skip(1)
        .find(|dir| dir.ends_with(DIR_NAME))?;
    let store = Store::open(dir.parent()?).ok()?;
    let relative = id::clean(&path.strip_prefix(dir).ok()?.to_string_lossy());
    let bare = relative.strip_suffix(".md").and_then(|id| {
        store
            .file_of(id)
            .filter(|file| *file == store.loose_file(id))
    });
    let dir_id = id::parent(&relative);
    bare.or_else(|| {
        store
            .file_of(dir_id)
            .filter(|file| file.parent() == Some(&store.dir_of(dir_id)))
    })
}

/// `dir/name`, under the spelling that an accented name has on disk.
fn spelled_on_disk(dir: &Path, name: &str) -> PathBuf {
    let path = dir.join(name);
    if name.is_ascii() || path.exists() {
        return path;
    }
    let mut entries = dir.read_dir().into_iter().flatten().flatten();
    let same = entries.find(|entry| id::nfc(&entry.file_name().to_string_lossy()) == name);
    same.map_or(path, |entry| entry.path())
}

/// The id of the fiber in a file, given that file's path within its store.
fn fiber_id(relative: &str) -> Option<String> {
    let stem = relative
        .strip_suffix(".md")
        .filter(|_| !id::is_hidden(relative))?;
    match id::parent(stem) {
        "" => Some(stem.to_owned()),
        dir => (id::basename(dir) == id::basename(stem)).then(|| dir.to_owned()),
    }
}

/// The id of the fiber in a file, in the last store on its path.
pub(crate) fn id_by_path(path: &Path) -> Option<String> {
    let root = path.ancestors().find(|dir| dir.ends_with(DIR_NAME))?;
    fiber_id(&id::nfc(&path.strip_prefix(root).ok()?.to_string_lossy()))
}

/// Whether a file that is not in a fiber's place has a fiber's frontmatter all the same.
pub(crate) fn is_stray(path: &Path) -> bool {
    if document::lacks_frontmatter(path) {
        return false;
    }
    let Ok((bytes, _)) = document::read(path) else {
        return false;
    };
    let Ok(frontmatter) = Document::split(&bytes).and_then(|document| document.frontmatter())
    else {
        return false;
    };
    let telling = Key::ALL
        .into_iter()
        .filter(|key| !matches!(key, Key::Name | Key::Description));
    let has = |key| frontmatter.find(key).is_some();
    has(Key::Name.yaml()) && telling.map(Key::yaml).chain(["created", "closed"]).any(has)
}
