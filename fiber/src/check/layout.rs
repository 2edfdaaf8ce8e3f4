//! Files in the wrong place.

use std::collections::{BTreeMap, HashSet};

use super::{Issue, Level};
use crate::git::{self, Git};
use crate::{Index, Store, id};

pub(super) fn misplaced(index: &Index) -> Vec<Issue> {
    let error = |id: &str, message: String| Issue::new(Level::Error, id, "", message);
    let mut issues = Vec::new();
    let flat: Vec<String> = index
        .flat_files()
        .iter()
        .map(|file| format!("{}.md", file.id))
        .collect();
    if !flat.is_empty() {
        issues.push(error(
            "",
            format!(
                "only one bare file may lie at the root, not {}; run `felt migrate`",
                flat.join(", ")
            ),
        ));
    }
    issues.extend(index.walk.shadowed.iter().map(|file| {
        let (id, name) = (&file.id, id::basename(&file.id));
        error(id, format!("both {id}.md and {id}/{name}.md exist, and the first hides the second; merge or rename them"))
    }));
    issues.extend(index.strays().into_iter().map(|(id, _)| {
        error(id, format!("the stray file .felt/{id}.md needs a directory of its own to be a fiber; run `felt migrate`"))
    }));
    if index.store().has_unfinished_move() {
        issues.push(error(
            "",
            "a move was interrupted; run it again, or `felt migrate`, to finish it".to_owned(),
        ));
    }
    issues
}

/// A directory's id, and names in it that differ only in case.
type Clash = (String, Vec<String>);

pub(super) fn case_clashes(index: &Index, in_git: Vec<Clash>) -> Vec<Issue> {
    let issue = |(id, names): &Clash| {
        let message = format!(
            "{} differ only in case, so macOS would take them for one; rename or merge them",
            names.join(" and ")
        );
        Issue::new(Level::Error, id, "", message)
    };
    index
        .walk
        .case_clashes
        .iter()
        .chain(&in_git)
        .map(issue)
        .collect()
}

/// Where the file system ignores case, only git's index still has both names.
pub(super) fn clashes_in_git(store: &Store) -> Vec<Clash> {
    let listed =
        git::git_dir(store.root()).and_then(|_| Git(store.root()).read(&["ls-files", "-z"]).ok());
    let listed = listed.unwrap_or_default();
    let has_case = |path: &str| id::may_clash(path.as_bytes());
    let all = || {
        listed
            .split('\0')
            .filter(|path| !id::is_hidden(path))
            .flat_map(id::chain)
            .filter(|path| !path.is_empty())
    };
    if !has_case(&listed) {
        return Vec::new();
    }
    let suspects: HashSet<&str> = all()
        .filter(|path| has_case(id::basename(path)))
        .map(id::parent)
        .collect();
    let mut dirs: BTreeMap<&str, HashSet<&str>> = BTreeMap::new();
    for path in all().filter(|path| suspects.contains(id::parent(path))) {
        dirs.entry(id::parent(path))
            .or_default()
            .insert(id::basename(path));
    }
    let clashes = |(dir, names): (&str, HashSet<&str>)| {
        id::case_clashes(names.into_iter().map(str::to_owned))
            .map(|names| (id::nfc(dir).into_owned(), names))
            .collect::<Vec<_>>()
    };
    dirs.into_iter().flat_map(clashes).collect()
}
