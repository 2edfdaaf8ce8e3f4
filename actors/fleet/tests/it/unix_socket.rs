use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::Path;

use fleet::{SocketError, bind_unix_socket};

fn scratch() -> tempfile::TempDir {
    // macOS's own temporary directory is too long for a socket's path.
    let directory = tempfile::tempdir_in("/tmp").unwrap();
    make_directory(directory.path(), 0o700);
    directory
}

fn make_directory(path: &Path, mode: u32) {
    fs::create_dir_all(path).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().mode() & 0o777
}

#[test]
fn a_socket_is_private_and_replaced_only_once_it_is_dead() {
    let scratch = scratch();
    let path = scratch.path().join("data/sock/daemon.sock");
    let listener = bind_unix_socket(&path).unwrap();
    assert_eq!((mode(&path), mode(path.parent().unwrap())), (0o600, 0o700));
    assert!(matches!(
        bind_unix_socket(&path),
        Err(SocketError::InUse(_))
    ));
    drop(listener);
    bind_unix_socket(&path).unwrap();
}

#[test]
fn a_file_in_the_way_is_kept() {
    let scratch = scratch();
    let path = scratch.path().join("daemon.sock");
    fs::write(&path, "notes").unwrap();
    assert!(matches!(
        bind_unix_socket(&path),
        Err(SocketError::NotASocket(_))
    ));
    assert_eq!(fs::read_to_string(path).unwrap(), "notes");
}

#[test]
fn a_loose_or_linked_socket_directory_is_refused_and_left_alone() {
    let scratch = scratch();
    let at = |name| scratch.path().join(name);
    make_directory(&at("loose"), 0o750);
    assert!(matches!(
        bind_unix_socket(&at("loose/s")),
        Err(SocketError::WrongMode(_, 0o750))
    ));
    assert_eq!(mode(&at("loose")), 0o750);

    make_directory(&at("real"), 0o700);
    symlink("real", at("link")).unwrap();
    assert!(matches!(
        bind_unix_socket(&at("link/s")),
        Err(SocketError::NotADirectory(_))
    ));
}

#[test]
fn every_directory_on_the_physical_path_is_checked() {
    let scratch = scratch();
    let at = |name| scratch.path().join(name);
    make_directory(&at("open/inner"), 0o700);
    make_directory(&at("open"), 0o775);
    make_directory(&at("safe"), 0o755);
    symlink("../open/inner", at("safe/link")).unwrap();
    let refusal = bind_unix_socket(&at("safe/link/sock/s"));
    assert!(matches!(refusal, Err(SocketError::WritableByOthers(path)) if path.ends_with("open")));

    make_directory(&at("open"), 0o1777);
    bind_unix_socket(&at("safe/link/sock/s")).unwrap();

    symlink("loop", at("loop")).unwrap();
    assert!(matches!(
        bind_unix_socket(&at("loop/sock/s")),
        Err(SocketError::SymlinkLoop(_))
    ));
}
