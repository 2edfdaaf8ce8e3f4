//! The agent plugin, and the verbs that install it and felt: `setup`, `uninstall` and `update`.

mod harnesses;
mod hooks;
mod setup;
mod skills;
mod update;

use std::os::unix::fs::symlink;
use std::path::PathBuf;

use e2e::{Run, Sandbox, binary, workspace_root};

/// The copy that `setup` makes, from the sandbox's root.
const COPY: &str = "home/.local/share/felt/plugin";

fn source_dir() -> PathBuf {
    workspace_root().join("cli/plugin")
}

/// Runs `felt` with the words of `line`.
#[track_caller]
fn felt(sandbox: &Sandbox, line: &str) -> Run {
    sandbox.felt(line.split_whitespace())
}

fn put_on_path(sandbox: &Sandbox, programs: &[&str]) {
    for name in programs {
        symlink(binary(name), sandbox.root().join("bin").join(name)).unwrap();
    }
}

/// A sandbox on whose `PATH` there is no coding agent at all.
fn without_harnesses() -> Sandbox {
    let mut sandbox = Sandbox::new();
    let bin = sandbox.root().join("bin");
    for name in ["claude", "codex", "pi"] {
        std::fs::remove_file(bin.join(name)).unwrap();
    }
    for name in ["cat", "cp", "curl", "sh"] {
        symlink(e2e::find_program(name).unwrap(), bin.join(name)).unwrap();
    }
    sandbox.set_env("PATH", bin);
    sandbox
}

/// Copies the plugin's source to `project/mine`, for a test to change.
fn copy_source(sandbox: &Sandbox) {
    sandbox
        .run("cp", ["-R", source_dir().to_str().unwrap(), "mine"])
        .ok();
}
