//! Parsed fibers kept between runs, in one file for each store.
//!
//! The file is a checksum and then rows: a key, a length and a record. A key is a hash of a fiber
//! file's path and stamp, so a changed file finds no row. Any failure here only costs time.

use std::collections::HashMap;
use std::fs::DirBuilder;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use jiff::Timestamp;
use rayon::prelude::*;
use xxhash_rust::xxh3::{Xxh3, xxh3_64, xxh3_128_with_seed};

use super::{Entry, record};
use crate::{FiberFile, Stamp};

/// A smaller store is read about as fast as its cache.
const MIN_FIBERS: usize = 32;
const UNUSED_FOR: Duration = Duration::from_secs(30 * 24 * 3600);
const SECOND: i64 = 1_000_000_000;

pub(super) fn default_dir() -> Option<PathBuf> {
    let dir = |name| {
        std::env::var_os(name)
            .map(PathBuf::from)
            .filter(|dir| dir.is_absolute())
    };
    Some(
        dir("XDG_CACHE_HOME")
            .or_else(|| Some(dir("HOME")?.join(".cache")))?
            .join("felt"),
    )
}

#[derive(Default)]
pub(super) struct Cache {
    path: Option<PathBuf>,
    bytes: Vec<u8>,
    rows: HashMap<u128, Range<usize>>,
    misses: AtomicUsize,
}

impl Cache {
    pub(super) fn open(dir: Option<&Path>, root: &Path) -> Self {
        let Some(dir) = dir else {
            return Self::default();
        };
        let path = dir.join(format!(
            "{:016x}.index",
            xxh3_64(root.as_os_str().as_bytes())
        ));
        let bytes = std::fs::read(&path).unwrap_or_default();
        Self {
            rows: rows(&bytes).unwrap_or_default(),
            path: Some(path),
            bytes,
            misses: AtomicUsize::new(0),
        }
    }

    pub(super) fn get(&self, file: &FiberFile) -> Option<Entry> {
        let entry = self
            .rows
            .get(&key(file))
            .and_then(|row| record::decode(&self.bytes[row.clone()]));
        if entry.is_none() {
            self.misses.fetch_add(1, Relaxed);
        }
        entry
    }

    /// Writes the cache anew, once parsing the changed files costs about as much as that does.
    pub(super) fn refresh(&self, entries: &[Entry], walk_started: Timestamp) {
        let Some(path) = self
            .path
            .as_ref()
            .filter(|_| self.misses.load(Relaxed) > 0 && entries.len() >= MIN_FIBERS)
        else {
            return;
        };
        let now = i64::try_from(walk_started.as_nanosecond()).unwrap_or_default();
        let settled = || {
            entries
                .par_iter()
                .filter(|entry| has_settled(entry.file.stamp, now))
        };
        let cost = |entry: &Entry| 1 + entry.file.stamp.size as usize / 16_384;
        let missed: usize = settled()
            .filter(|entry| !self.rows.contains_key(&key(&entry.file)))
            .map(cost)
            .sum();
        if missed > entries.len() / 256 {
            let _ = write(path, settled().fold(Vec::new, push_row));
        }
    }
}

fn key(file: &FiberFile) -> u128 {
    let Stamp {
        inode,
        size,
        mtime,
        ctime,
    } = file.stamp;
    let stamp = [
        inode.to_le_bytes(),
        size.to_le_bytes(),
        mtime.to_le_bytes(),
        ctime.to_le_bytes(),
    ];
    xxh3_128_with_seed(
        stamp.as_flattened(),
        xxh3_64(file.path.as_os_str().as_bytes()),
    )
}

/// Whether a further write would be sure to change the stamp. One in the same tick of the file
/// system's clock would not, and whole seconds suggest a clock that ticks only every second or two.
fn has_settled(stamp: Stamp, now: i64) -> bool {
    let tick = if stamp.ctime % SECOND == 0 {
        3 * SECOND
    } else {
        SECOND / 10
    };
    now.saturating_sub(stamp.ctime) > tick && now.abs_diff(stamp.mtime) > tick.unsigned_abs()
}

fn checksum<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> [u8; 8] {
    let mut hasher = Xxh3::new();
    hasher.update(env!("FIBER_FINGERPRINT").as_bytes());
    parts.into_iter().for_each(|part| hasher.update(part));
    hasher.digest().to_le_bytes()
}

fn rows(bytes: &[u8]) -> Option<HashMap<u128, Range<usize>>> {
    let (_, mut rest) = bytes
        .split_first_chunk()
        .filter(|(sum, rest)| **sum == checksum([*rest]))?;
    let mut rows = HashMap::with_capacity(bytes.len() / 256);
    while let Some((key, after)) = rest.split_first_chunk() {
        let (length, after) = after.split_first_chunk()?;
        let start = bytes.len() - after.len();
        rest = after.get(u32::from_le_bytes(*length) as usize..)?;
        rows.insert(u128::from_le_bytes(*key), start..bytes.len() - rest.len());
    }
    Some(rows)
}

fn push_row(mut rows: Vec<u8>, entry: &Entry) -> Vec<u8> {
    if let Some(record) = record::encode(entry)
        && let Ok(length) = u32::try_from(record.len())
    {
        rows.extend(key(&entry.file).to_le_bytes());
        rows.extend(length.to_le_bytes());
        rows.extend(record);
    }
    rows
}

/// The checksum makes `fsync` needless. The rows are only encoded once there is somewhere to put them.
fn write(path: &Path, rows: impl ParallelIterator<Item = Vec<u8>>) -> io::Result<()> {
    let dir = path.parent().ok_or(io::ErrorKind::NotFound)?;
    DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    let mut file = BufWriter::new(tempfile::NamedTempFile::new_in(dir)?);
    let rows: Vec<Vec<u8>> = rows.collect();
    file.write_all(&checksum(rows.iter().map(Vec::as_slice)))?;
    rows.iter().try_for_each(|rows| file.write_all(rows))?;
    file.into_inner()?.persist(path)?;
    for entry in dir.read_dir()?.flatten() {
        let is_ours = entry
            .path()
            .extension()
            .is_some_and(|extension| extension == "index")
            || entry.file_name().as_bytes().starts_with(b".tmp");
        if is_ours
            && entry
                .metadata()?
                .modified()?
                .elapsed()
                .is_ok_and(|age| age > UNUSED_FOR)
        {
            std::fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}
