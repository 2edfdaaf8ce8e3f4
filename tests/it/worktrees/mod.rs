//! Worktrees and the review loop, on real git.

mod accepting;
mod cleaning;
mod making;
mod reviewing;
mod users_git;

use e2e::{Daemon, Sandbox, wait_for};

fn repository() -> (Daemon, Sandbox) {
    let sandbox = Sandbox::with_puppet();
    sandbox.init_repository();
    (sandbox.start_daemon(), sandbox)
}

/// A command that notes its pid in `name`, and runs until the file `go` appears.
fn held(sandbox: &Sandbox, name: &str) -> String {
    let root = sandbox.root().display();
    format!("echo $$ >> {root}/{name}; until [ -e {root}/go ]; do sleep 0.05; done")
}

/// The pid of the `nth` run of a [`held`] command.
#[track_caller]
fn held_pid(sandbox: &Sandbox, name: &str, nth: usize) -> i32 {
    wait_for(&format!("{name} has begun {nth} times"), || {
        sandbox.read(name).lines().nth(nth - 1)?.parse().ok()
    })
}
