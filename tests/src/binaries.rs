//! Finding the programs under test, and making sure that they match the source.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use fiber::fs::FileLock;

pub fn workspace_root() -> &'static Path {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR"));
    tests.parent().expect("tests/ is inside the workspace")
}

/// The path of `felt` or `shuttle`: in `E2E_BIN_DIR` if that is set, else freshly built.
pub fn binary(name: &str) -> PathBuf {
    static DIR: LazyLock<PathBuf> =
        LazyLock::new(|| std::env::var_os("E2E_BIN_DIR").map_or_else(build, PathBuf::from));
    DIR.join(name)
}

/// Builds the programs beside this test's own executable, once for all the processes of a run.
fn build() -> PathBuf {
    let test = std::env::current_exe().expect("a test knows its own path");
    let dir = test
        .ancestors()
        .nth(2)
        .expect("tests run from <profile>/deps");
    let _lock = FileLock::acquire(&dir.join("e2e.lock"), Duration::MAX).expect("lock the build");
    let stamp = dir.join("e2e.built");
    let run = std::env::var("NEXTEST_RUN_ID").ok();
    if run.is_some() && std::fs::read_to_string(&stamp).ok() == run {
        return dir.to_owned();
    }
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(workspace_root());
    cargo.args(["build", "--quiet", "-p", "*-cli"]);
    cargo.args(dir.ends_with("release").then_some("--release"));
    // Build scripts watch these, so this package's values would make cargo rebuild them.
    for (name, _) in std::env::vars() {
        if name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(name);
        }
    }
    crate::Run::of(&mut cargo).ok();
    std::fs::write(stamp, run.unwrap_or_default()).expect("record the build");
    dir.to_owned()
}

/// A program on the `PATH` that the tests were started with.
pub fn find_program(name: &str) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|dir| dir.join(name))
        .find(|path| path.is_file())
}
