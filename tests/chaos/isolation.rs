//! The soak's own user, process, mount and network namespaces, which no fault can leave.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use e2e::Run;

const INSIDE: &str = "CHAOS_ISOLATED";

/// Starts this program again inside them, and returns only there. When it ends, the kernel ends
/// all that it started.
pub(crate) fn enter() {
    if is_inside() {
        return;
    }
    // The shell stays, as the first process, to reap orphans. With no shared memory to be had,
    // libfaketime takes no lock that a killed process could keep.
    let script = r#"PATH=$PATH:/usr/sbin:/sbin ip link set lo up &&
        mount -t tmpfs -o ro none /dev/shm && "$0" "$@"; exit"#;
    let error = Command::new("unshare")
        .args(["--map-root-user", "--net", "--pid", "--mount-proc"])
        .args(["--kill-child", "sh", "-c", script])
        .arg(std::env::current_exe().expect("find this program"))
        .args(std::env::args_os().skip(1))
        .env(INSIDE, "1")
        .exec();
    panic!("cannot run unshare: {error}. The soak needs Linux, with util-linux");
}

/// The machine's own user namespace maps every user, and ours only one.
fn is_inside() -> bool {
    let map = std::fs::read_to_string("/proc/self/uid_map").unwrap_or_default();
    let maps_one_user = map.split_whitespace().skip(2).eq(["1"]);
    std::env::var_os(INSIDE).is_some() && maps_one_user && std::os::unix::process::parent_id() == 1
}

/// Sets one of the user namespace's own limits, and returns what it was.
pub(crate) fn set_limit(name: &str, value: &str) -> String {
    assert!(is_inside(), "these would be the machine's limits");
    let path = Path::new("/proc/sys/user").join(name);
    let old = std::fs::read_to_string(&path).expect("read a limit");
    std::fs::write(&path, value).expect("set a limit");
    old
}

pub(crate) fn mount(options: &[&str], source: impl AsRef<Path>, target: &Path) {
    assert!(is_inside(), "these would be the machine's mounts");
    std::fs::create_dir_all(target).expect("make a mount point");
    let mut mount = Command::new("mount");
    Run::of(mount.args(options).arg(source.as_ref()).arg(target)).ok();
}

pub(crate) fn unmount(target: &Path) {
    let _ = Command::new("umount").arg("--lazy").arg(target).output();
}
