//! All that a task has changed, by file and line.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use diffy::patch_set::{FileOperation, ParseOptions, PatchSet};
use lifecycle::{Checkout, Task};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::history::CommitRow;
use crate::worktree::{Git, fields, literal};
use crate::{Error, Site};

/// Past these, a file is listed without its lines.
const MOST_LINES_IN_FILE: u64 = 5_000;
const MOST_LINES: u64 = 20_000;
const MOST_FILES: usize = 500;
const MOST_LINE_CHARS: usize = 2_000;
/// No program that the repository names is run, and a file over 1 MiB counts as binary.
const DIFF: &str = "-c core.bigFileThreshold=1m -c diff.suppressBlankEmpty=false diff-tree -r -M --no-ext-diff --no-textconv";

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Diff {
    pub files: Vec<FileDiff>,
    /// Paths of its worktree that have changed since its last commit. They are not in `files`.
    pub uncommitted: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct FileDiff {
    pub path: String,
    /// Its path before a rename.
    pub old_path: Option<String>,
    pub change: FileChange,
    /// For a task without a worktree, whose files are given commit by commit.
    pub commit: Option<String>,
    pub insertions: u64,
    pub deletions: u64,
    /// Why it has no hunks, though its contents changed.
    pub omitted: Option<Omission>,
    pub hunks: Vec<DiffHunk>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum FileChange {
    Added,
    Deleted,
    Modified,
    Renamed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Omission {
    Binary,
    TooLarge,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct DiffHunk {
    /// The function or section that it is in.
    pub heading: String,
    pub lines: Vec<DiffLine>,
}

/// A line that was added has no `old` number, and one that was removed has no `new` one.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct DiffLine {
    pub old: Option<u32>,
    pub new: Option<u32>,
    pub text: String,
}

impl Site {
    /// What accepting a worktree would bring in that nobody has accepted yet, or else the task's commits.
    pub fn diff(&self, task: &Task) -> Result<Diff, Error> {
        if let Some(checkout) = self
            .records
            .read(&task.key)?
            .worktree
            .and_then(|tree| tree.checkout)
        {
            let git = Git::new(self.env(), &checkout.repository);
            let mut diff = Diff::default();
            let (onto, tip) = ends(git, &checkout)?;
            let base = git.foundation(&onto, &tip, &checkout.reviewed)?;
            diff.add(
                git.on_index(&self.no_index()),
                [&base, &tip],
                &checkout.stores,
                None,
            )?;
            diff.uncommitted = self.uncommitted(&checkout)?;
            return Ok(diff);
        }
        self.diff_of_commits(&self.records.history.commits_of(task))
    }

    /// Commit by commit, leaving out any that is gone.
    pub fn diff_of_commits(&self, rows: &[CommitRow]) -> Result<Diff, Error> {
        let (mut diff, no_index) = (Diff::default(), self.no_index());
        for row in rows {
            let git = Git::new(self.env(), Path::new(&row.repo)).on_index(&no_index);
            // It may have been rewritten, or its repository removed.
            if !git.has_repository()? {
                continue;
            }
            let Some(commit) = git.commit(&row.sha)? else {
                continue;
            };
            let parent = match git.commit(&format!("{commit}^"))? {
                Some(parent) => parent,
                None => git.run(&["hash-object", "-t", "tree", "/dev/null"])?,
            };
            diff.add(git, [&parent, &commit], &[], Some(&commit))?;
        }
        Ok(diff)
    }

    /// `diff-tree` would load the index, which lists every file of the repository.
    fn no_index(&self) -> PathBuf {
        self.paths.data_dir.join("no-index")
    }
}

fn ends(git: Git<'_>, checkout: &Checkout) -> Result<(String, String), Error> {
    Ok(match checkout.merged.clone() {
        Some(merged) => (merged.onto, merged.tip),
        None => (git.tip(&checkout.target)?, git.tip(&checkout.branch)?),
    })
}

impl Diff {
    fn add(
        &mut self,
        git: Git<'_>,
        ends: [&str; 2],
        hidden: &[PathBuf],
        commit: Option<&str>,
    ) -> Result<(), Error> {
        let compare = |format: &[&str], paths: &[String]| {
            let args = DIFF
                .split(' ')
                .chain(format.iter().copied())
                .chain(ends)
                .chain(["--"]);
            git.run(
                &args
                    .chain(paths.iter().map(String::as_str))
                    .collect::<Vec<_>>(),
            )
        };
        let exclude = |path: &PathBuf| format!(":(top,literal,exclude){}", path.display());
        let excluded: Vec<_> = hidden.iter().map(exclude).collect();
        let mut files = list(
            &compare(&["-z", "--name-status"], &excluded)?,
            &compare(&["-z", "--numstat"], &excluded)?,
        );

        let size = |file: &FileDiff| file.insertions + file.deletions;
        let mut spent: u64 = self
            .files
            .iter()
            .filter(|file| file.omitted.is_none())
            .map(size)
            .sum();
        let mut shown = Vec::new();
        for file in files
            .iter_mut()
            .filter(|file| file.omitted.is_none() && size(file) > 0)
        {
            if size(file) > MOST_LINES_IN_FILE
                || spent + size(file) > MOST_LINES
                || shown.len() >= MOST_FILES
            {
                file.omitted = Some(Omission::TooLarge);
            } else {
                spent += size(file);
                shown.extend(file.old_path.iter().chain([&file.path]).map(literal));
            }
        }
        let mut hunks = match shown.is_empty() {
            true => HashMap::new(),
            false => hunks_by_path(&(compare(&["--patch"], &shown)? + "\n"))?,
        };
        self.files.extend(files.into_iter().map(|file| FileDiff {
            hunks: hunks.remove(&file.path).unwrap_or_default(),
            commit: commit.map(str::to_owned),
            ..file
        }));
        Ok(())
    }

    /// How a line of a file reads, if the diff shows it. `None` if the file is not in it.
    pub(super) fn quote(
        &self,
        path: &str,
        line: Option<u32>,
        is_on_old_side: bool,
    ) -> Option<Option<&str>> {
        let mut files = self
            .files
            .iter()
            .rev()
            .filter(|file| file.path == path)
            .peekable();
        files.peek()?;
        let mut lines = files
            .flat_map(|file| &file.hunks)
            .flat_map(|hunk| &hunk.lines);
        let found = lines.find(|shown| {
            line.is_some() && line == if is_on_old_side { shown.old } else { shown.new }
        });
        Some(found.map(|line| line.text.as_str()))
    }
}

/// The files, from git's two listings of them.
fn list(statuses: &str, counts: &str) -> Vec<FileDiff> {
    let (mut statuses, mut counts) = (fields(statuses), fields(counts));
    let next = || {
        let change = match statuses.next()?.as_bytes() {
            b"A" => FileChange::Added,
            b"D" => FileChange::Deleted,
            [b'R', ..] => FileChange::Renamed,
            _ => FileChange::Modified,
        };
        let mut numbers = counts.next()?.split('\t').map(|count| count.parse().ok());
        let (insertions, deletions) = (numbers.next()?, numbers.next()?);
        let old_path = match change {
            FileChange::Renamed => counts.nth(1).and(statuses.next()),
            _ => None,
        };
        Some(FileDiff {
            path: statuses.next()?.to_owned(),
            old_path: old_path.map(str::to_owned),
            change,
            commit: None,
            insertions: insertions.unwrap_or(0),
            deletions: deletions.unwrap_or(0),
            omitted: insertions.is_none().then_some(Omission::Binary),
            hunks: Vec::new(),
        })
    };
    std::iter::from_fn(next).collect()
}

fn hunks_by_path(patch: &str) -> Result<HashMap<String, Vec<DiffHunk>>, Error> {
    let mut found: HashMap<_, Vec<_>> = HashMap::new();
    for file in PatchSet::parse_bytes(patch.as_bytes(), ParseOptions::gitdiff()) {
        let file =
            file.map_err(|error| Error::Worktree(format!("git's diff cannot be read: {error}")))?;
        let path = match file.operation() {
            FileOperation::Rename { to, .. } | FileOperation::Copy { to, .. } => &to[..],
            FileOperation::Create(path)
            | FileOperation::Delete(path)
            | FileOperation::Modify { modified: path, .. } => {
                path.get("a/".len()..).unwrap_or_default()
            }
        };
        let hunks = file
            .patch()
            .as_text()
            .into_iter()
            .flat_map(|text| text.hunks());
        found
            .entry(String::from_utf8_lossy(path).into_owned())
            .or_default()
            .extend(hunks.map(numbered));
    }
    Ok(found)
}

fn numbered(hunk: &diffy::Hunk<'_, [u8]>) -> DiffHunk {
    let text = |bytes: &[u8]| -> String {
        let line = String::from_utf8_lossy(bytes);
        let line = line.trim_end_matches(['\r', '\n']);
        match line.char_indices().nth(MOST_LINE_CHARS) {
            Some((cut, _)) => format!("{}…", &line[..cut]),
            None => line.to_owned(),
        }
    };
    let from = |range: diffy::HunkRange| u32::try_from(range.start()).unwrap_or_default()..;
    let (mut old, mut new) = (from(hunk.old_range()), from(hunk.new_range()));
    let lines = hunk.lines().iter().map(|line| {
        let (old, new, bytes) = match line {
            diffy::Line::Context(bytes) => (old.next(), new.next(), bytes),
            diffy::Line::Delete(bytes) => (old.next(), None, bytes),
            diffy::Line::Insert(bytes) => (None, new.next(), bytes),
        };
        DiffLine {
            old,
            new,
            text: text(bytes),
        }
    });
    DiffHunk {
        heading: hunk.function_context().map(text).unwrap_or_default(),
        lines: lines.collect(),
    }
}
