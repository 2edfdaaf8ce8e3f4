//! Finding what is broken in a store.

mod layout;
mod references;

use std::fmt;

use serde::Serialize;

use crate::moves::LEGACY_DEPENDS_ON;
use crate::{Entry, Flaw, Index, Status, Store};

/// How much an [`Issue`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// Something is broken.
    Error,
    /// It works, in a way that may surprise.
    Info,
    /// It works for now, or only in felt.
    Warning,
}

/// One thing that is wrong. It displays as the line that `felt check` prints.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Issue {
    /// The fiber or directory, or `.` for the store.
    pub fiber_id: String,
    /// Where in it, such as `body` or `frontmatter.due`, or nothing.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub path: String,
    /// How much it matters.
    pub level: Level,
    /// What is wrong, and what to do.
    pub message: String,
}

impl Issue {
    fn new(level: Level, fiber_id: &str, path: impl Into<String>, message: impl ToString) -> Self {
        let fiber_id = if fiber_id.is_empty() { "." } else { fiber_id }.to_owned();
        Self {
            fiber_id,
            path: path.into(),
            level,
            message: message.to_string(),
        }
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Error => "ERROR",
            Self::Info => "INFO",
            Self::Warning => "WARNING",
        })
    }
}

impl fmt::Display for Issue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let space = if self.path.is_empty() { "" } else { " " };
        write!(
            f,
            "{}: {}{space}{}: {}",
            self.level, self.fiber_id, self.path, self.message
        )
    }
}

impl Store {
    /// Every issue in the store: unreadable files, then fields and references, the layout, clashes of
    /// case, and legacy forms. Each group is sorted.
    pub fn check(&self) -> Vec<Issue> {
        std::thread::scope(|scope| {
            let tracked = scope.spawn(|| layout::clashes_in_git(self));
            let index = self.index();
            let fields = index.entries.iter().flat_map(fields);
            let groups = [
                unreadable(&index),
                fields.chain(references::check(&index)).collect(),
                layout::misplaced(&index),
                layout::case_clashes(&index, tracked.join().unwrap_or_default()),
                index.entries.iter().flat_map(legacy).collect(),
            ];
            let sorted = |mut group: Vec<Issue>| {
                group.sort();
                group.dedup();
                group
            };
            groups.into_iter().flat_map(sorted).collect()
        })
    }
}

fn unreadable(index: &Index) -> Vec<Issue> {
    let files = index.unreadable.iter().map(|failed| {
        let (id, path) = (&failed.file.id, failed.file.path.to_string_lossy());
        match failed.error.is_evicted() {
            true => Issue::new(
                Level::Warning,
                id,
                path,
                "iCloud has evicted this file; download it",
            ),
            false => Issue::new(Level::Error, id, path, failed.error.cause()),
        }
    });
    files
        .chain(
            index
                .walk
                .errors
                .iter()
                .map(|error| Issue::new(Level::Error, "", "", error)),
        )
        .collect()
}

fn fields(entry: &Entry) -> Vec<Issue> {
    let mut issues = Vec::new();
    let mut report = |level, key: &str, message: &dyn fmt::Display| {
        issues.push(Issue::new(
            level,
            entry.id(),
            format!("frontmatter.{key}"),
            message,
        ));
    };
    if entry.fiber.name.is_empty() {
        report(
            Level::Error,
            "name",
            &"the name is empty; set one with `felt edit --name`",
        );
    }
    if let Some(Status::Other(status)) = &entry.fiber.status
        && let Err(unknown) = status.parse::<Status>()
    {
        report(Level::Warning, "status", &unknown);
    }
    for flaw in &entry.fiber.flaws {
        match flaw {
            Flaw::UnreadableTime(key, _) => report(Level::Error, key.yaml(), flaw),
            Flaw::UnquotedColon(key)
            | Flaw::CutByComment(key, _)
            | Flaw::TakenForMarkup(key, _) => report(Level::Warning, key.yaml(), flaw),
            Flaw::LegacyTitle => {}
        }
    }
    issues
}

fn legacy(entry: &Entry) -> impl Iterator<Item = Issue> {
    let issue =
        |path, message: &dyn fmt::Display| Issue::new(Level::Error, entry.id(), path, message);
    let title = entry
        .fiber
        .flaws
        .contains(&Flaw::LegacyTitle)
        .then(|| issue("frontmatter", &Flaw::LegacyTitle));
    let depends_on = entry.fiber.extras.contains_key(LEGACY_DEPENDS_ON);
    let depends_on = depends_on.then(|| {
        issue(
            "frontmatter",
            &"legacy key \"depends-on\" is not read; run `felt migrate`",
        )
    });
    let anchor = entry.anchor.as_ref().filter(|_| entry.has_legacy_anchor());
    let anchor = anchor.map(|label| {
        issue(
            "body",
            &format_args!("legacy MyST anchor \"({label})=\"; run `felt migrate`"),
        )
    });
    [title, depends_on, anchor].into_iter().flatten()
}
