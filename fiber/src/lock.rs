//! The lock that every writer of a fiber takes: `flock` on `<real path>.lock`.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::Stamp;
use crate::error::{At, Error, Result};
use crate::fs::{FileLock, real_path};

const PATIENCE: Duration = Duration::from_secs(5);
const MAX_WAITS: usize = 24;

#[derive(Debug)]
pub(crate) struct FiberLock {
    /// The fiber file, with symlinks resolved.
    pub path: PathBuf,
    sidecar: PathBuf,
    _held: FileLock,
}

impl FiberLock {
    pub(crate) fn acquire(path: &Path) -> Result<Self> {
        let path = real_path(path).at(path)?;
        let sidecar = path.with_added_extension("lock");
        let mut last_seen = Stamp::of(&path).ok();
        for _ in 0..MAX_WAITS {
            match FileLock::acquire(&sidecar, PATIENCE) {
                Ok(held) => {
                    return Ok(Self {
                        path,
                        sidecar,
                        _held: held,
                    });
                }
                Err(error) if error.kind() == ErrorKind::TimedOut => {}
                Err(error) => return Err(error).at(&sidecar),
            }
            // If the file has changed, the lock is not stuck: the queue for it is only long.
            if std::mem::replace(&mut last_seen, Stamp::of(&path).ok()) == last_seen {
                break;
            }
        }
        Err(Error::Locked { path })
    }

    /// Deletes the sidecar, for a fiber that is gone. Those who wait for it notice, and start again.
    pub(crate) fn discard(self) {
        let _ = std::fs::remove_file(&self.sidecar);
    }
}

/// Whether `dir` holds sidecars and nothing else, as git leaves it on taking its fibers away.
pub(crate) fn is_leftover(dir: &Path) -> bool {
    let mut entries = dir.read_dir().into_iter().flatten().flatten().peekable();
    !dir.is_symlink()
        && entries.peek().is_some()
        && entries.all(|entry| is_sidecar(&entry.path()) || is_leftover(&entry.path()))
}

/// Removes a [leftover](is_leftover) directory, sparing whatever else has come into it since.
pub(crate) fn sweep(dir: &Path) {
    for entry in dir.read_dir().into_iter().flatten().flatten() {
        let path = entry.path();
        if is_sidecar(&path) {
            let _ = std::fs::remove_file(path);
        } else if is_leftover(&path) {
            sweep(&path);
        }
    }
    let _ = std::fs::remove_dir(dir);
}

fn is_sidecar(path: &Path) -> bool {
    path.to_string_lossy().ends_with(".md.lock") && path.is_file()
}
