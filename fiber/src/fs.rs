//! File plumbing: atomic replacement, advisory locks, and bytes to text.

use std::borrow::Cow;
use std::fs::{DirBuilder, File, OpenOptions, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

/// Makes `dir` and its parents, each for its owner alone. One that exists is left as it is.
pub fn create_private_dir(dir: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir)
}

/// Replaces the file at `path` so that a reader, or a crash, sees all the old bytes or all the new.
///
/// An existing file keeps its mode, and a new one gets `mode_if_new`. A symlink stays, and its
/// target is replaced. The directory must exist.
pub fn replace(path: &Path, bytes: &[u8], mode_if_new: u32) -> io::Result<()> {
    Staged::write(path, bytes, mode_if_new)?.replace()
}

/// Makes names that match `.*.tmp`, which a store's `.gitignore` covers.
pub(crate) fn temporary() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".").suffix(".tmp");
    builder
}

/// New contents that are on disk beside their destination, and are removed if dropped.
pub(crate) struct Staged {
    file: NamedTempFile,
    destination: PathBuf,
}

impl Staged {
    pub(crate) fn write(path: &Path, bytes: &[u8], mode_if_new: u32) -> io::Result<Self> {
        let destination = real_path(path)?;
        let dir = destination.parent().unwrap_or(Path::new("/"));
        // `tempfile_in` would hide the system's code for a failure, which `is_shortage` needs.
        let mut options = OpenOptions::new();
        options.read(true).write(true).create_new(true).mode(0o600);
        let mut file = temporary().make_in(dir, |path| options.open(path))?;
        let mode = match destination.metadata() {
            Ok(old) => {
                // Only root may give a file away, and only root needs to.
                let _ = std::os::unix::fs::fchown(file.as_file(), Some(old.uid()), Some(old.gid()));
                old.mode() & 0o7777
            }
            Err(_) => mode_if_new,
        };
        file.as_file()
            .set_permissions(Permissions::from_mode(mode))?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        Ok(Self { file, destination })
    }

    pub(crate) fn metadata(&self) -> io::Result<std::fs::Metadata> {
        self.file.as_file().metadata()
    }

    /// Puts the file in place, unless something is already there.
    pub(crate) fn create(self) -> io::Result<()> {
        self.file.persist_noclobber(&self.destination)?;
        Ok(())
    }

    pub(crate) fn replace(self) -> io::Result<()> {
        self.file.persist(&self.destination)?;
        Ok(())
    }
}

/// Whether something is there that `is_ours` does not own to. A file that cannot be read is not ours.
pub fn is_foreign(file: &Path, is_ours: impl FnOnce(&str) -> bool) -> bool {
    match std::fs::read_to_string(file) {
        Ok(text) => !is_ours(&text),
        Err(error) => error.kind() != io::ErrorKind::NotFound || file.is_symlink(),
    }
}

/// Resolves the symlinks in `path`, or in its directory's path if the file is missing.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    match path.canonicalize() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let path = std::path::absolute(path)?;
            match (path.parent(), path.file_name()) {
                (Some(dir), Some(name)) => Ok(dir.canonicalize()?.join(name)),
                _ => Err(error),
            }
        }
        other => other,
    }
}

/// An exclusive `flock`, released on drop or when the process ends.
#[derive(Debug)]
pub struct FileLock {
    file: File,
}

impl FileLock {
    /// Locks `lock_path`, creating it with mode 0644 if needed.
    ///
    /// Fails with [`io::ErrorKind::TimedOut`] if it is still held after `timeout`. A zero timeout
    /// tries once.
    pub fn acquire(lock_path: &Path, timeout: Duration) -> io::Result<Self> {
        Self::acquire_with_mode(lock_path, timeout, 0o644)
    }

    /// Like [`acquire`](Self::acquire), with the mode that a new lock file gets.
    pub fn acquire_with_mode(lock_path: &Path, timeout: Duration, mode: u32) -> io::Result<Self> {
        let started = Instant::now();
        let mut pause = Duration::from_micros(100);
        let mut options = OpenOptions::new();
        options.read(true).write(true).create(true).mode(mode);
        loop {
            // A lock file that another user left can still be locked, though not written.
            let file = options
                .open(lock_path)
                .or_else(|error| match error.kind() {
                    io::ErrorKind::PermissionDenied => File::open(lock_path).map_err(|_| error),
                    _ => Err(error),
                })?;
            match file.try_lock() {
                Ok(()) if is_at(&file, lock_path)? => return Ok(Self { file }),
                // The last holder deleted the file, so this lock would exclude nobody.
                Ok(()) => continue,
                Err(TryLockError::WouldBlock) => {}
                Err(TryLockError::Error(error)) => return Err(error),
            }
            let left = timeout.saturating_sub(started.elapsed());
            if left.is_zero() {
                let message = format!("another process holds the lock {}", lock_path.display());
                return Err(io::Error::new(io::ErrorKind::TimedOut, message));
            }
            std::thread::sleep(pause.min(left));
            pause = (pause * 3 / 2).min(Duration::from_millis(25));
        }
    }

    /// The locked file, for a holder that records something in it.
    pub fn file(&self) -> &File {
        &self.file
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        // Closing is not enough while a child, forked by another thread, has yet to exec.
        let _ = self.file.unlock();
    }
}

fn is_at(file: &File, path: &Path) -> io::Result<bool> {
    let held = file.metadata()?;
    match path.metadata() {
        Ok(named) => Ok((named.dev(), named.ino()) == (held.dev(), held.ino())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        Err(error) => Err(error),
    }
}

/// Whether the system was short of something, so that the error says nothing about the file.
pub fn is_shortage(error: &io::Error) -> bool {
    use rustix::io::Errno;
    matches!(
        Errno::from_io_error(error),
        Some(Errno::MFILE | Errno::NFILE | Errno::NOMEM)
    )
}

/// Decodes a file by its byte order mark, as UTF-8 if it has none, and drops the mark.
///
/// Malformed text fails with [`io::ErrorKind::InvalidData`], naming the encoding.
pub fn decode(bytes: &[u8]) -> io::Result<Cow<'_, str>> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text),
        (_, encoding, true) => Err(io::Error::new(
            io::ErrorKind::InvalidData,
            format!("not valid {}; save the file as UTF-8", encoding.name()),
        )),
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    #[test]
    fn a_file_that_cannot_be_staged_fails_with_the_systems_code() {
        let error = super::replace("/proc/self/new".as_ref(), b"", 0o600).unwrap_err();
        assert!(error.raw_os_error().is_some(), "{error:?}");
    }
}
