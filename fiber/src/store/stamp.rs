//! Telling that a file has changed without reading it.

use std::io;
use std::path::Path;

use rustix::fs::Stat;

/// What `stat` says of a file. If the stamp differs, the file has changed.
///
/// The reverse holds once the file is older than a tick of its file system's clock.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize,
)]
pub struct Stamp {
    /// The inode number.
    pub inode: u64,
    /// The size in bytes.
    pub size: u64,
    /// When the contents last changed, in nanoseconds since the Unix epoch.
    pub mtime: i64,
    /// When the inode last changed, likewise. No program can set it.
    pub ctime: i64,
}

impl Stamp {
    /// The stamp of the file at `path`, following symlinks.
    pub fn of(path: &Path) -> io::Result<Self> {
        Ok(Self::from_stat(&rustix::fs::stat(path)?))
    }

    #[allow(
        clippy::unnecessary_cast,
        reason = "the types of `stat` differ between systems"
    )]
    pub(crate) fn from_stat(stat: &Stat) -> Self {
        let nanos =
            |seconds: i64, nanos: i64| seconds.saturating_mul(1_000_000_000).saturating_add(nanos);
        Self {
            inode: stat.st_ino as u64,
            size: stat.st_size as u64,
            mtime: nanos(stat.st_mtime as i64, stat.st_mtime_nsec as i64),
            ctime: nanos(stat.st_ctime as i64, stat.st_ctime_nsec as i64),
        }
    }
}
