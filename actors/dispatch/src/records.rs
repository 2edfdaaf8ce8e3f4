//! The records in the data directory: a file for each task that this host has run or been told of.
//!
//! The daemon and the CLI both write them. Whoever starts or ends a worker holds its record's lock
//! throughout, and takes the fiber's lock only after it.
//!
//! A record that holds a run or a worktree also has an empty file in `busy/`, made before it is
//! written and removed after. So a listing of those need not read the rest. Nothing that starts,
//! stops or deletes goes by these marks.

use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use fiber::format::{Format, Unusable};
use fiber::fs::FileLock;
use fiber::fs::create_private_dir;
use lifecycle::{Key, Record};

use crate::Error;
use crate::history::History;

const FORMAT: Format = Format(1);
/// Longer than any one launch or stop.
const LOCK_TIMEOUT: Duration = Duration::from_secs(25);
const MARKS: &str = "busy";
/// Among the marks, once a daemon has seen to it that none is missing.
const ALL_MARKED: &str = "all-marked";

pub(crate) fn is_busy(record: &Record) -> bool {
    record.run.is_some() || record.checkout().is_some()
}

fn put_mark(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), create_private_dir)?;
    let mut options = std::fs::OpenOptions::new();
    options.append(true).create(true).mode(0o600);
    options.open(path).map(drop)
}

#[derive(Clone, Debug)]
pub(crate) struct Records {
    pub(crate) dir: PathBuf,
    pub(crate) history: History,
}

impl Records {
    pub(crate) fn new(history: History) -> Self {
        Self {
            dir: history.paths.data_dir.join("records"),
            history,
        }
    }

    fn file(&self, key: &Key) -> PathBuf {
        self.dir.join(format!("{key}.json"))
    }

    /// Where the record of a task that has gone is kept, in case an old commit brings the task back.
    fn shelved(&self, key: &Key) -> PathBuf {
        self.dir.join("gone").join(format!("{key}.json"))
    }

    /// Whether the record was last written that long ago.
    pub(crate) fn is_older_than(&self, key: &Key, age: Duration) -> bool {
        let written = self.file(key).metadata().and_then(|file| file.modified());
        written.is_ok_and(|at| at.elapsed().is_ok_and(|elapsed| elapsed > age))
    }

    /// Takes the record out of [`Self::keys`]. It can still be read, and the next write brings it back.
    pub(crate) fn shelve(&self, locked: LockedRecord) -> Result<(), Error> {
        let shelved = self.shelved(&locked.key);
        create_private_dir(shelved.parent().unwrap_or(&self.dir))
            .and_then(|()| std::fs::rename(&locked.path, &shelved))
            .and_then(|()| std::fs::remove_file(locked.path.with_extension("lock")))
            .map_err(Error::io("put away", &locked.path))
    }

    pub(crate) fn key_of(path: &Path) -> Option<Key> {
        path.file_name()?
            .to_str()?
            .strip_suffix(".json")?
            .to_owned()
            .try_into()
            .ok()
    }

    pub(crate) fn keys(&self) -> Result<Vec<Key>, Error> {
        Self::keys_in(&self.dir, Self::key_of)
    }

    /// At least the keys of the records that are [busy](is_busy).
    pub(crate) fn busy_keys(&self) -> Result<Vec<Key>, Error> {
        let marks = self.dir.join(MARKS);
        match marks.join(ALL_MARKED).exists() {
            true => Self::keys_in(&marks, |mark| {
                mark.file_name()?.to_str()?.to_owned().try_into().ok()
            }),
            false => self.keys(),
        }
    }

    /// Puts back the marks that a power cut or a copy has lost. `busy` must leave none out.
    pub(crate) fn mark_all<'a>(&self, mut busy: impl Iterator<Item = &'a Key>) -> io::Result<()> {
        busy.try_for_each(|key| put_mark(&self.mark(key)))?;
        put_mark(&self.dir.join(MARKS).join(ALL_MARKED))
    }

    fn mark(&self, key: &Key) -> PathBuf {
        self.dir.join(MARKS).join(key.as_str())
    }

    fn keys_in(dir: &Path, key_of: fn(&Path) -> Option<Key>) -> Result<Vec<Key>, Error> {
        match std::fs::read_dir(dir) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            entries => entries
                .and_then(|entries| {
                    entries
                        .filter_map(|entry| entry.map(|entry| key_of(&entry.path())).transpose())
                        .collect()
                })
                .map_err(Error::io("list", dir)),
        }
    }

    /// The task's record, which is blank if there is no file.
    pub(crate) fn read(&self, key: &Key) -> Result<Record, Error> {
        let current = Self::read_at(self.file(key)).transpose();
        let found = current.or_else(|| Self::read_at(self.shelved(key)).transpose());
        found.unwrap_or_else(|| Ok(Record::default()))
    }

    fn read_at(path: PathBuf) -> Result<Option<Record>, Error> {
        let bytes = match std::fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            other => other.map_err(Error::io("read", &path))?,
        };
        FORMAT
            .parse(&bytes)
            .map(Some)
            .map_err(|unusable| match unusable {
                Unusable::Newer(newer) => Error::Newer(newer.at(&path)),
                Unusable::Damaged(cause) => Error::DamagedRecord { path, cause },
            })
    }

    pub(crate) fn lock(&self, key: &Key) -> Result<LockedRecord, Error> {
        let path = self.file(key);
        let lock_path = path.with_extension("lock");
        let lock = create_private_dir(&self.dir)
            .and_then(|()| FileLock::acquire_with_mode(&lock_path, LOCK_TIMEOUT, 0o600))
            .map_err(Error::io("lock", &lock_path))?;
        let record = self.read(key)?;
        Ok(LockedRecord {
            key: key.clone(),
            saved: record.clone(),
            record,
            path,
            mark: self.mark(key),
            history: self.history.clone(),
            _lock: lock,
        })
    }
}

pub(crate) struct LockedRecord {
    pub(crate) key: Key,
    pub(crate) record: Record,
    saved: Record,
    path: PathBuf,
    mark: PathBuf,
    history: History,
    _lock: FileLock,
}

impl LockedRecord {
    /// Makes the record durable, if it has changed.
    pub(crate) fn save(&mut self) -> Result<(), Error> {
        if self.record != self.saved {
            let busy = [&self.saved, &self.record].map(is_busy);
            if busy == [false, true] {
                put_mark(&self.mark).map_err(Error::io("write", &self.mark))?;
            }
            self.history
                .note_change(&self.key, &self.saved, &self.record);
            serde_json::to_vec_pretty(&FORMAT.stamp(&self.record))
                .map_err(io::Error::other)
                .and_then(|bytes| fiber::fs::replace(&self.path, &bytes, 0o600))
                .map_err(Error::io("write", &self.path))?;
            self.saved = self.record.clone();
            if busy == [true, false] {
                // One that stays only costs a reading.
                std::fs::remove_file(&self.mark).ok();
            }
        }
        Ok(())
    }
}
