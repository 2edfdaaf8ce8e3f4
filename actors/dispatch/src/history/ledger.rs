//! A file of JSON lines that only grows, until it is renamed to `<name>.1`.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::ops::ControlFlow::{self, Break, Continue};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use fiber::format::Format;
use fiber::fs::FileLock;
use harness::lines_backwards;
use memchr::memmem::Finder;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::names::{line_at, line_starts};

const LOCK_TIMEOUT: Duration = Duration::from_secs(2);
/// Lines are in order of time but for changes of the clock, so a search goes this far past its window.
const LINES_OUT_OF_ORDER: usize = 2000;

/// A span of epoch milliseconds, with both ends included.
#[derive(Clone, Copy, Debug, Default)]
pub struct Window {
    pub since: Option<i64>,
    pub until: Option<i64>,
}

impl Window {
    pub(super) fn contains(self, at: i64) -> bool {
        self.since.is_none_or(|since| since <= at) && self.until.is_none_or(|until| at <= until)
    }
}

/// The rows of a ledger that can be found by name. A ledger has one index, and so one such type.
pub(super) trait Named: DeserializeOwned {
    /// If any are given, a line with none of them has no names, and need not be parsed.
    const WORDS: &[&str] = &[];

    fn names(&self) -> Vec<String>;
}

pub(super) struct Ledger {
    path: PathBuf,
    /// What the paths of its files' indexes begin with.
    index: PathBuf,
    /// The key of a line's time.
    time_key: &'static str,
    limit: u64,
    format: Option<Format>,
}

impl Ledger {
    pub(super) fn new(path: &Path, index: PathBuf, time_key: &'static str, limit: u64) -> Self {
        Self {
            path: path.to_owned(),
            index,
            time_key,
            limit,
            format: None,
        }
    }

    /// Has searches pass over the lines of later versions.
    pub(super) fn in_format(self, format: Format) -> Self {
        let format = Some(format);
        Self { format, ..self }
    }

    fn sibling(&self, suffix: &str) -> PathBuf {
        self.path.with_added_extension(suffix)
    }

    pub(super) fn append(&self, row: &impl Serialize) -> io::Result<()> {
        self.append_unless(row, 0, |_: ()| false)
    }

    /// Appends, unless one of the last `recent` lines is a twin. The directory must exist.
    pub(super) fn append_unless<T: DeserializeOwned>(
        &self,
        row: &impl Serialize,
        recent: usize,
        is_twin: impl Fn(T) -> bool,
    ) -> io::Result<()> {
        // A stuck holder must not cost the line. One write in append mode is safe without the lock.
        let lock = FileLock::acquire_with_mode(&self.sibling("lock"), LOCK_TIMEOUT, 0o600).ok();
        let mut left = recent;
        let has_twin = self.lines(|line| match left.checked_sub(1) {
            None => Break(false),
            Some(_) if serde_json::from_slice(line).is_ok_and(&is_twin) => Break(true),
            Some(fewer) => {
                left = fewer;
                Continue(())
            }
        });
        if has_twin == Some(true) {
            return Ok(());
        }
        if lock.is_some()
            && self
                .path
                .metadata()
                .is_ok_and(|file| file.len() >= self.limit)
        {
            std::fs::rename(&self.path, self.sibling("1"))?;
        }
        let mut file = OpenOptions::new()
            .read(true)
            .append(true)
            .create(true)
            .mode(0o600)
            .open(&self.path)?;
        let mut last = [b'\n'];
        if let Some(end) = file.metadata()?.len().checked_sub(1) {
            file.read_exact_at(&mut last, end)?;
        }
        // A line that a crash cut short must not swallow this one.
        let mut bytes = if last == [b'\n'] {
            Vec::new()
        } else {
            vec![b'\n']
        };
        serde_json::to_writer(&mut bytes, row)?;
        bytes.push(b'\n');
        file.write_all(&bytes)
    }

    /// Newest first.
    fn files(&self) -> Vec<File> {
        let files = [File::open(&self.path), File::open(self.sibling("1"))];
        let mut files: Vec<_> = files.into_iter().flatten().collect();
        // A rotation between the two opens gives the same file twice.
        files.dedup_by_key(|file| file.metadata().ok().map(|file| file.ino()));
        files
    }

    fn lines<T>(&self, mut visit: impl FnMut(&[u8]) -> ControlFlow<T>) -> Option<T> {
        (self.files().iter()).find_map(|file| lines_backwards(file, &mut visit))
    }

    /// Makes a row of a line that contains any of `words`, unless the line is bad or too new.
    fn parser<R: DeserializeOwned>(&self, words: &[&str]) -> impl Fn(&[u8]) -> Option<R> {
        static VERSION_KEY: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new("{\"version\":"));
        let words: Vec<_> = words.iter().map(Finder::new).collect();
        move |line| {
            let version = || number_after(&VERSION_KEY, line).unwrap_or_default();
            let is_readable = |format: Format| format.check(version().unsigned_abs()).is_ok();
            let is_wanted = words.is_empty() || words.iter().any(|word| word.find(line).is_some());
            (is_wanted && self.format.is_none_or(is_readable))
                .then(|| serde_json::from_slice(line).ok())?
        }
    }

    /// At least the rows that have one of `names`, newest first. Each is read when it is asked for.
    pub(super) fn named<R: Named>(&self, names: &[&str]) -> impl Iterator<Item = R> {
        let rows_in = move |(age, file): (usize, File)| {
            let parse = self.parser::<R>(R::WORDS);
            let names_in = |line: &[u8]| parse(line).map(|row| row.names()).unwrap_or_default();
            let index = self.index.with_extension(format!("{age}.index"));
            let starts = line_starts(&file, &index, names_in, names).into_iter();
            starts
                .rev()
                .filter_map(move |start| parse(&line_at(&file, start).ok()?))
        };
        self.files().into_iter().enumerate().flat_map(rows_in)
    }

    /// The same, oldest first.
    pub(super) fn rows_named<R: Named>(&self, names: &[&str]) -> Vec<R> {
        let mut rows: Vec<_> = self.named(names).collect();
        rows.reverse();
        rows
    }

    /// Visits, newest first, the rows in a window that contain any of `words`. Bad lines are skipped.
    ///
    /// The words, and a glance at the time, spare most lines from being parsed.
    pub(super) fn search<R: DeserializeOwned, T>(
        &self,
        window: Window,
        words: &[&str],
        mut visit: impl FnMut(R) -> ControlFlow<T>,
    ) -> Option<T> {
        let time_key = format!("\"{}\":", self.time_key);
        let time_key = Finder::new(&time_key);
        let parse = self.parser(words);
        let mut too_old = 0;
        let found = self.lines(|line| {
            if window.since.or(window.until).is_some() {
                let Some(at) = number_after(&time_key, line) else {
                    return Continue(());
                };
                too_old = if window.since.is_some_and(|since| at < since) {
                    too_old + 1
                } else {
                    0
                };
                if too_old > LINES_OUT_OF_ORDER {
                    return Break(None);
                }
                if too_old > 0 || window.until.is_some_and(|until| at > until) {
                    return Continue(());
                }
            }
            parse(line).map_or(Continue(()), |row| visit(row).map_break(Some))
        });
        found.flatten()
    }

    /// The rows that [`Self::search`] visits, oldest first.
    pub(super) fn rows<R: DeserializeOwned>(&self, window: Window, words: &[&str]) -> Vec<R> {
        let mut rows = Vec::new();
        self.search(window, words, |row| {
            rows.push(row);
            Continue::<()>(())
        });
        rows.reverse();
        rows
    }
}

fn number_after(key: &Finder<'_>, line: &[u8]) -> Option<i64> {
    let rest = line[key.find(line)? + key.needle().len()..].trim_ascii_start();
    let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
    std::str::from_utf8(&rest[..digits]).ok()?.parse().ok()
}
