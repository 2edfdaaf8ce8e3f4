//! The command-line verbs, against the time that ripgrep needs to read the store.

use std::ffi::OsStr;
use std::path::Path;
use std::time::Duration;

use e2e::Sandbox;

use crate::store::{Spec, read_floor};
use crate::table::{Floor, heading, median, time};

const RUNS: usize = 15;

pub(crate) fn measure(spec: &Spec, peer: Option<&Path>) {
    let sandbox = Sandbox::new();
    let store = spec.write(&sandbox);
    let later = &store.ids[store.ids.len() / 2..];
    let id = later
        .iter()
        .find(|id| id.contains('/'))
        .unwrap_or(&later[0])
        .as_str();
    let leaf = id.rsplit('/').next().unwrap_or(id);
    let rows: [(&str, &[&str], Option<f64>); 17] = [
        ("felt", &["ls"], Some(1.1)),
        ("felt", &["tree"], Some(1.1)),
        ("felt", &["session"], Some(1.1)),
        ("felt", &["ls", "-s", "all", "-j"], Some(1.4)),
        ("felt", &["show", id], Some(1.7)),
        ("felt", &["ls", "--body", "jackknife"], Some(1.7)),
        ("felt", &["check"], Some(3.3)),
        ("felt", &["find", "shear"], None),
        ("felt", &["show", "-j", leaf], None),
        ("felt", &["show", "-j", id], None),
        ("felt", &["show", "--field", "name", id], None),
        ("felt", &["hook", "posttool"], None),
        ("shuttle", &["ls"], Some(1.1)),
        ("shuttle", &["ls", "-s", "all", "-j"], Some(1.4)),
        ("shuttle", &["status"], Some(1.1)),
        ("shuttle", &["hook", "event"], None),
        ("felt", &["edit", id, "-o", "measured"], None),
    ];
    heading(&format!(
        "The command line ({spec}; medians of {RUNS}, each run beside one of the floor)"
    ));
    Floor {
        letter: "R",
        time: median((0..RUNS).map(|_| time(&mut read_floor(&sandbox))).collect()),
    }
    .announce("ripgrep reads every fiber");
    for (program, args, target) in rows {
        let name = format!(
            "`{program} {}`",
            args.join(" ").replace(id, "ID").replace(leaf, "LEAF")
        );
        let (floor, took) = beside_floor(&sandbox, program, args, || {});
        floor.report(&name, took, target);
        if let Some(peer) = peer.filter(|_| program == "felt") {
            let (floor, took) = beside_floor(&sandbox, peer, args, || {});
            floor.report(&format!("{name}, peer"), took, None);
        }
    }
    let drop_cache = || drop(std::fs::remove_dir_all(sandbox.env().home().join(".cache")));
    for (args, target) in [(&["ls"][..], 2.2), (&["show", id], 3.4), (&["check"], 6.6)] {
        let (floor, took) = beside_floor(&sandbox, "felt", args, drop_cache);
        floor.report(
            &format!("`felt {}`, cold cache", args[0]),
            took,
            Some(target),
        );
    }
}

fn beside_floor(
    sandbox: &Sandbox,
    program: impl AsRef<OsStr>,
    args: &[&str],
    prepare: impl Fn(),
) -> (Floor, Duration) {
    let pair = |_| {
        prepare();
        (
            time(&mut read_floor(sandbox)),
            time(sandbox.command(&program).args(args)),
        )
    };
    let (floors, times) = (0..RUNS).map(pair).unzip();
    (
        Floor {
            letter: "R",
            time: median(floors),
        },
        median(times),
    )
}
