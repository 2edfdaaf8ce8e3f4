//! Binding a Unix socket where no other user can reach it, or swap it for their own.

use std::fs::{self, DirBuilder, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Component, Path, PathBuf};

use nix::unistd::geteuid;

const MAX_SYMLINKS: usize = 40;
pub(crate) const WRITABLE_BY_OTHERS: u32 = 0o022;
const STICKY: u32 = 0o1000;

#[derive(Debug, thiserror::Error)]
pub enum SocketError {
    #[error(
        "{0} belongs to another user, who could replace the daemon's socket; move the socket with \"listen\" in host.json"
    )]
    ForeignOwner(PathBuf),
    #[error(
        "other users can write to {0}, and so replace the daemon's socket; run `chmod go-w` on it"
    )]
    WritableByOthers(PathBuf),
    #[error(
        "{0} must be a real directory to hold the daemon's socket; move it away, or move the socket with \"listen\" in host.json"
    )]
    NotADirectory(PathBuf),
    #[error(
        "the socket's directory {0} has mode {1:o}; check what is in it, then run `chmod 700` on it"
    )]
    WrongMode(PathBuf, u32),
    #[error("{0} leads through more than {MAX_SYMLINKS} symlinks; mend the loop")]
    SymlinkLoop(PathBuf),
    #[error("a daemon already listens on {0}; stop it with `shuttle daemon stop`")]
    InUse(PathBuf),
    #[error("{0} is in the way of the daemon's socket; move it away")]
    NotASocket(PathBuf),
    #[error("cannot set up the daemon's socket at {0}: {1}")]
    Io(PathBuf, io::Error),
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> SocketError {
    move |error| SocketError::Io(path.to_owned(), error)
}

/// Binds the absolute `path`, making missing directories. Unsafe ones are refused, never repaired:
/// somebody may already have used them.
pub fn bind_unix_socket(path: &Path) -> Result<UnixListener, SocketError> {
    prepare_directory(path)?;
    remove_if_stale(path)?;
    let listener = UnixListener::bind(path).map_err(at(path))?;
    fs::set_permissions(path, Permissions::from_mode(0o600)).map_err(at(path))?;
    Ok(listener)
}

/// Makes sure that no other user can reach or replace a socket at `path`.
pub(crate) fn prepare_directory(path: &Path) -> Result<(), SocketError> {
    let directory = path.parent().unwrap_or(path);
    let mut links_left = MAX_SYMLINKS;
    walk(
        &mut PathBuf::new(),
        directory.parent().unwrap_or(directory),
        &mut links_left,
    )?;
    check_private(directory)
}

/// Moves `here` along `path` as the kernel would, checking everything that it passes.
fn walk(here: &mut PathBuf, path: &Path, links_left: &mut usize) -> Result<(), SocketError> {
    for component in path.components() {
        match component {
            Component::CurDir => continue,
            Component::ParentDir => {
                here.pop();
                continue;
            }
            _ => here.push(component),
        }
        let entry = inspect_or_create(here)?;
        // A link's owner matters too: in a sticky directory, its owner can replace it.
        if entry.uid() != geteuid().as_raw() && entry.uid() != 0 {
            return Err(SocketError::ForeignOwner(here.clone()));
        }
        if entry.is_symlink() {
            *links_left = links_left
                .checked_sub(1)
                .ok_or_else(|| SocketError::SymlinkLoop(here.clone()))?;
            let target = fs::read_link(&*here).map_err(at(here))?;
            here.pop();
            walk(here, &target, links_left)?;
        } else if !entry.is_dir() {
            return Err(SocketError::NotADirectory(here.clone()));
        } else if entry.mode() & WRITABLE_BY_OTHERS != 0 && entry.mode() & STICKY == 0 {
            return Err(SocketError::WritableByOthers(here.clone()));
        }
    }
    Ok(())
}

fn inspect_or_create(path: &Path) -> Result<Metadata, SocketError> {
    if fs::symlink_metadata(path).is_err_and(|error| error.kind() == ErrorKind::NotFound) {
        match DirBuilder::new().mode(0o700).create(path) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(at(path)(error)),
            _ => {}
        }
    }
    fs::symlink_metadata(path).map_err(at(path))
}

fn check_private(directory: &Path) -> Result<(), SocketError> {
    let entry = inspect_or_create(directory)?;
    // A new directory inherits set-group-id, which grants nothing.
    let mode = entry.mode() & 0o777;
    if !entry.is_dir() {
        Err(SocketError::NotADirectory(directory.to_owned()))
    } else if entry.uid() != geteuid().as_raw() {
        Err(SocketError::ForeignOwner(directory.to_owned()))
    } else if mode != 0o700 {
        Err(SocketError::WrongMode(directory.to_owned(), mode))
    } else {
        Ok(())
    }
}

fn remove_if_stale(path: &Path) -> Result<(), SocketError> {
    match fs::symlink_metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) => Err(at(path)(error)),
        Ok(entry) if !entry.file_type().is_socket() => {
            Err(SocketError::NotASocket(path.to_owned()))
        }
        Ok(_) => match UnixStream::connect(path) {
            Ok(_) => Err(SocketError::InUse(path.to_owned())),
            Err(error) if error.kind() == ErrorKind::ConnectionRefused => {
                fs::remove_file(path).map_err(at(path))
            }
            Err(error) => Err(at(path)(error)),
        },
    }
}
