//! What was learnt from a store's files, kept between runs outside the store.
//!
//! A cache file is a checksum and then rows: a key, a length and a value. A key is a hash of a path
//! and its stamp, so a changed file finds no row. Any failure here only costs time.

use std::io::{self, BufWriter, Seek, Write};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use foldhash::HashMap;
use jiff::Timestamp;
use xxhash_rust::xxh3::{Xxh3, xxh3_64, xxh3_128_with_seed};

use crate::Stamp;

/// A smaller store is read about as fast as its cache.
const MIN_ROWS: usize = 32;
const UNTOUCHED_FOR: Duration = Duration::from_secs(30 * 24 * 3600);
const SECOND: i64 = 1_000_000_000;
const EXTENSION: &str = "cache";
const CHECKSUM: usize = size_of::<u64>();
const ROW_HEAD: usize = size_of::<u128>() + size_of::<u32>();

pub(crate) fn default_dir() -> Option<PathBuf> {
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

pub(crate) struct Cache {
    path: PathBuf,
    /// A time before any of this run's stamps was taken.
    started: i64,
    bytes: Vec<u8>,
    rows: Vec<Row>,
    places: HashMap<u128, usize>,
    new_rows: Mutex<Vec<Vec<u8>>>,
    /// What the new rows took to work out, in small files.
    new_cost: AtomicUsize,
}

struct Row {
    bytes: Range<usize>,
    used: AtomicBool,
}

impl Cache {
    /// Opens the cache of `subject` for the store at `root`. No stamp may be taken before `started`.
    pub(crate) fn open(dir: &Path, root: &Path, subject: &str, started: Timestamp) -> Self {
        let path = dir.join(format!(
            "{:016x}-{subject}.{EXTENSION}",
            xxh3_64(root.as_os_str().as_bytes())
        ));
        let bytes = std::fs::read(&path).unwrap_or_default();
        let (rows, places) = parse(&bytes).unwrap_or_default();
        let started = started.as_nanosecond().try_into().unwrap_or_default();
        Self {
            path,
            started,
            bytes,
            rows,
            places,
            new_rows: Mutex::default(),
            new_cost: AtomicUsize::new(0),
        }
    }

    pub(crate) fn get(&self, path: &Path, stamp: Stamp) -> Option<&[u8]> {
        let row = &self.rows[*self.places.get(&key(path, stamp))?];
        row.used.store(true, Relaxed);
        Some(&self.bytes[row.bytes.start + ROW_HEAD..row.bytes.end])
    }

    /// Offers a value that was worked out after `stamp` was taken.
    pub(crate) fn put(&self, path: &Path, stamp: Stamp, value: &[u8]) {
        if let Ok(length) = u32::try_from(value.len())
            && has_settled(stamp, self.started)
        {
            let row = [
                &key(path, stamp).to_le_bytes()[..],
                &length.to_le_bytes(),
                value,
            ]
            .concat();
            self.new_rows
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .push(row);
            self.new_cost
                .fetch_add(1 + stamp.size as usize / 16_384, Relaxed);
        }
    }

    /// Keeps the rows that this run used or made, once going without costs as much as writing them.
    pub(crate) fn save(&self) {
        let used = self.rows.iter().filter(|row| row.used.load(Relaxed));
        let new_rows = self.new_rows.lock().unwrap_or_else(PoisonError::into_inner);
        let (kept, cost) = (used.clone().count(), self.new_cost.load(Relaxed));
        let is_due = cost + (self.rows.len() - kept) / 16 > kept / 256;
        if is_due && kept + new_rows.len() >= MIN_ROWS {
            let rows = used
                .map(|row| &self.bytes[row.bytes.clone()])
                .chain(new_rows.iter().map(Vec::as_slice));
            let _ = write(&self.path, rows);
        }
    }
}

fn key(
    path: &Path,
    Stamp {
        inode,
        size,
        mtime,
        ctime,
    }: Stamp,
) -> u128 {
    let stamp = [
        inode.to_le_bytes(),
        size.to_le_bytes(),
        mtime.to_le_bytes(),
        ctime.to_le_bytes(),
    ];
    xxh3_128_with_seed(stamp.as_flattened(), xxh3_64(path.as_os_str().as_bytes()))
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

/// The checksum covers this crate's sources too, so no other version's rows are ever believed.
fn checksummer() -> Xxh3 {
    let mut hasher = Xxh3::new();
    hasher.update(env!("FIBER_FINGERPRINT").as_bytes());
    hasher
}

fn parse(bytes: &[u8]) -> Option<(Vec<Row>, HashMap<u128, usize>)> {
    let (checksum, mut rest) = bytes.split_first_chunk::<CHECKSUM>()?;
    let mut hasher = checksummer();
    hasher.update(rest);
    if hasher.digest().to_le_bytes() != *checksum {
        return None;
    }
    let (mut rows, mut keys) = (Vec::new(), Vec::new());
    while let Some((key, after)) = rest.split_first_chunk() {
        let start = bytes.len() - rest.len();
        let (length, after) = after.split_first_chunk()?;
        rest = after.get(u32::from_le_bytes(*length) as usize..)?;
        keys.push(u128::from_le_bytes(*key));
        rows.push(Row {
            bytes: start..bytes.len() - rest.len(),
            used: AtomicBool::new(false),
        });
    }
    Some((rows, keys.into_iter().zip(0..).collect()))
}

/// The checksum makes `fsync` needless.
fn write<'a>(path: &Path, rows: impl Iterator<Item = &'a [u8]>) -> io::Result<()> {
    let dir = path.parent().ok_or(io::ErrorKind::NotFound)?;
    crate::fs::create_private_dir(dir)?;
    let temporary = tempfile::Builder::new()
        .suffix(&format!(".{EXTENSION}"))
        .tempfile_in(dir)?;
    let (mut file, mut hasher) = (
        BufWriter::with_capacity(256 << 10, temporary),
        checksummer(),
    );
    file.write_all(&[0; CHECKSUM])?;
    for row in rows {
        hasher.update(row);
        file.write_all(row)?;
    }
    file.rewind()?;
    file.write_all(&hasher.digest().to_le_bytes())?;
    file.into_inner()?.persist(path)?;
    remove_forgotten(dir)
}

/// Clears away what belongs to stores that are gone, or idle.
fn remove_forgotten(dir: &Path) -> io::Result<()> {
    for entry in dir.read_dir()?.flatten() {
        if entry
            .path()
            .extension()
            .is_some_and(|extension| extension == EXTENSION)
            && entry
                .metadata()?
                .modified()?
                .elapsed()
                .is_ok_and(|age| age > UNTOUCHED_FOR)
        {
            std::fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_not_cached_within_a_tick_of_its_last_change() {
        let now = 1000 * SECOND + SECOND / 2;
        let settled = |mtime, ctime| {
            has_settled(
                Stamp {
                    mtime,
                    ctime,
                    ..Stamp::default()
                },
                now,
            )
        };
        assert!(settled(now - SECOND, now - SECOND));
        assert!(
            !settled(0, now - SECOND / 100),
            "an old mtime can be set by hand"
        );
        assert!(!settled(0, now + SECOND), "a server's clock may run ahead");
        assert!(!settled(999 * SECOND, 999 * SECOND), "a coarse clock");
    }
}
