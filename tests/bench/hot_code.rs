//! Lists the functions that a daemon runs to boot, launch workers and serve a board.

use std::collections::BTreeSet;
use std::path::Path;

use e2e::{binary, wait_until};

use crate::daemon::{Rig, edits_streamed};
use crate::store::Spec;

const DROP: &str = "drop_in_place";

/// The program must have its symbols.
pub(crate) fn list(spec: &Spec, file: &Path) {
    let mut rig = Rig::new(spec);
    let mut callgrind = rig.sandbox.command("valgrind");
    callgrind
        .args([
            "--log-file=valgrind.log",
            "--tool=callgrind",
            "--demangle=no",
        ])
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
    let lines: String = names
        .iter()
        .flat_map(|name| [name.as_str(), "\n"])
        .collect();
    std::fs::write(file, lines).expect("write the list");
}

/// The start of a Rust function's symbol, without the hash that another build would change.
fn pattern(symbol: &str) -> Option<String> {
    if symbol.starts_with("_R") {
        // The standard library's own.
        return Some("_R".into());
    }
    let (name, _hash) = symbol.strip_prefix("_ZN")?.rsplit_once("17h")?;
    Some(match name.split_once(DROP) {
        // They are too many and too small to name, so a module stands for its types.
        Some((_, dropped)) => {
            let module: Vec<_> = dropped.split("..").take(2).collect();
            format!("_ZN4core3ptr*{DROP}{}", module.join(".."))
        }
        None => format!("_ZN{name}"),
    })
}
