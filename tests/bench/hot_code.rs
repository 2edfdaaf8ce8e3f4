//! Lists the functions that a daemon runs to boot, launch workers and serve a board.

use std::collections::BTreeSet;
use std::path::Path;

use e2e::{binary, wait_until};

use crate::daemon::{Rig, edits_streamed};
use crate::store::Spec;

/// The program must have its symbols.
pub(crate) fn list(spec: &Spec, file: &Path) {
    let mut rig = Rig::new(spec);
    let mut callgrind = rig.sandbox.command("valgrind");
    callgrind
        .args(["--quiet", "--tool=callgrind", "--demangle=no"])
        .args(["--compress-strings=no", "--callgrind-out-file=calls.%p"])
        .arg(binary("shuttle"))
        .args(["daemon", "start"]);
    let mut daemon = callgrind.spawn().expect("run valgrind");
    wait_until("the daemon is ready", || rig.sandbox.daemon_is_ready());
    rig.fill_with_quiet_workers();
    edits_streamed(&rig, &rig.sandbox);
    let heartbeat = || rig.sandbox.read(rig.sandbox.paths().heartbeat);
    for _ in 0..2 {
        let last = heartbeat();
        wait_until("the daemon's timers have run", || heartbeat() != last);
    }
    rig.sandbox.shuttle(["daemon", "stop"]).ok();
    daemon.wait().expect("wait for valgrind");

    let calls = rig.sandbox.read(format!("project/calls.{}", daemon.id()));
    let names: BTreeSet<_> = (calls.lines())
        .filter_map(|line| pattern(line.strip_prefix("fn=")?))
        .collect();
    assert!(names.len() > 1, "the program has no symbols");
    let lines: String = names.iter().flat_map(|name| [name, "\n"]).collect();
    std::fs::write(file, lines).expect("write the list");
}

/// The start of a Rust function's symbol, without the hash that another build would change.
fn pattern(symbol: &str) -> Option<&str> {
    if symbol.starts_with("_R") {
        // The standard library's own.
        Some("_R")
    } else if symbol.contains("drop_in_place") {
        // They are too many and too small to name.
        Some("_ZN4core3ptr*drop_in_place")
    } else {
        let (name, _hash) = symbol.rsplit_once("17h")?;
        name.starts_with("_ZN").then_some(name)
    }
}
