//! The records in the data directory: a file for each task that this host has run or been told of.
//!
//! The daemon and the CLI both write them. Whoever starts or ends a worker holds its record's lock
//! throughout, and takes the fiber's lock only after it.

use std::io;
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
        match std::fs::read_dir(&self.dir) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            entries => entries
                .and_then(|entries| {
                    entries
                        .filter_map(|entry| {
                            entry.map(|entry| Self::key_of(&entry.path())).transpose()
                        })
                        .collect()
                })
                .map_err(Error::io("list", &self.dir)),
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
    history: History,
    _lock: FileLock,
}

impl LockedRecord {
    /// Makes the record durable, if it has changed.
    pub(crate) fn save(&mut self) -> Result<(), Error> {
        if self.record != self.saved {
            self.history
                .note_change(&self.key, &self.saved, &self.record);
            serde_json::to_vec_pretty(&FORMAT.stamp(&self.record))
                .map_err(io::Error::other)
                .and_then(|bytes| fiber::fs::replace(&self.path, &bytes, 0o600))
                .map_err(Error::io("write", &self.path))?;
            self.saved = self.record.clone();
        }
        Ok(())
    }
}
