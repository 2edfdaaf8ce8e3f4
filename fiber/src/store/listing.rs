//! The names in a directory, read or remembered. Reading them is half the cost of a walk.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, Stat};

use super::Stamp;
use crate::cache::Cache;

const DIRECTORY: OFlags = OFlags::RDONLY
    .union(OFlags::DIRECTORY)
    .union(OFlags::CLOEXEC);
/// An entry's kind is written as its place here, plus one. Any other kind is left out.
const KINDS: [FileType; 4] = [
    FileType::RegularFile,
    FileType::Directory,
    FileType::Symlink,
    FileType::Unknown,
];

/// The directory at which a walk, or its part in a mount, starts. Paths are looked up from it.
pub(super) struct Base<'a> {
    fd: OwnedFd,
    path: &'a Path,
    device: Stat,
    cache: Option<&'a Cache>,
}

/// The entries that are not hidden, sorted: for each, its kind, its name and a zero byte.
pub(super) struct Listing<'a>(Cow<'a, [u8]>);

impl Listing<'_> {
    pub(super) fn entries(&self) -> impl Iterator<Item = (&OsStr, FileType)> + Clone {
        self.0.split(|byte| *byte == 0).filter_map(|entry| {
            let (kind, name) = entry.split_first()?;
            Some((OsStr::from_bytes(name), *KINDS.get(usize::from(*kind) - 1)?))
        })
    }
}

impl<'a> Base<'a> {
    pub(super) fn open(path: &'a Path, cache: Option<&'a Cache>) -> io::Result<Self> {
        let fd = rustix::fs::open(path, DIRECTORY, Mode::empty())?;
        Ok(Self {
            device: rustix::fs::fstat(&fd)?,
            cache: cache.filter(|_| stamps_directories(&fd)),
            fd,
            path,
        })
    }

    fn relative<'p>(&self, path: &'p Path) -> &'p OsStr {
        match &path.as_os_str().as_bytes()[self.path.as_os_str().len()..] {
            [] => OsStr::new("."),
            [b'/', rest @ ..] | rest => OsStr::from_bytes(rest),
        }
    }

    /// The status of `path`, which is the base or lies below it, without following a last symlink.
    pub(super) fn stat(&self, path: &Path) -> io::Result<Stat> {
        Ok(rustix::fs::statat(
            &self.fd,
            self.relative(path),
            AtFlags::SYMLINK_NOFOLLOW,
        )?)
    }

    pub(super) fn list(&self, path: &Path) -> io::Result<Listing<'a>> {
        let stat = self.cache.map(|_| self.stat(path)).transpose()?;
        let stamp = stat
            .filter(|stat| stat.st_dev == self.device.st_dev)
            .map(|stat| Stamp::from_stat(&stat));
        let cache = self.cache.zip(stamp);
        if let Some(known) = cache.and_then(|(cache, stamp)| cache.get(path, stamp)) {
            return Ok(Listing(known.into()));
        }
        let dir = Dir::new(rustix::fs::openat(
            &self.fd,
            self.relative(path),
            DIRECTORY,
            Mode::empty(),
        )?)?;
        let mut entries = Vec::new();
        for entry in dir {
            entries.extend(
                Some(entry?).filter(|entry| !entry.file_name().to_bytes().starts_with(b".")),
            );
        }
        entries.sort_unstable_by(|a, b| a.file_name().cmp(b.file_name()));
        let mut bytes = Vec::with_capacity(entries.len() * 32);
        for entry in entries {
            if let Some((code, _)) = (1..)
                .zip(KINDS)
                .find(|(_, kind)| *kind == entry.file_type())
            {
                bytes.push(code);
                bytes.extend(entry.file_name().to_bytes_with_nul());
            }
        }
        cache.inspect(|(cache, stamp)| cache.put(path, *stamp, &bytes));
        Ok(Listing(bytes.into()))
    }
}

/// Whether the file system is known to stamp a directory whenever its entries change. FAT, and many
/// network and FUSE file systems, do not.
#[cfg(target_os = "linux")]
fn stamps_directories(dir: &OwnedFd) -> bool {
    const EXT: u32 = 0xef53;
    const XFS: u32 = 0x5846_5342;
    const BTRFS: u32 = 0x9123_683e;
    const ZFS: u32 = 0x2fc1_2fc1;
    const F2FS: u32 = 0xf2f5_2010;
    const TMPFS: u32 = 0x0102_1994;
    const OVERLAY: u32 = 0x794c_7630;
    rustix::fs::fstatfs(dir).is_ok_and(|system| {
        [EXT, XFS, BTRFS, ZFS, F2FS, TMPFS, OVERLAY].contains(&(system.f_type as u32))
    })
}

#[cfg(not(target_os = "linux"))]
fn stamps_directories(_: &OwnedFd) -> bool {
    false
}
