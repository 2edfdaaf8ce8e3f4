//! What each daemon holds, as the kernel tells it: early in the run, and at its end.

use std::time::Duration;

use crate::report::Check;
use crate::soak::Soak;

/// Each gauge's check and unit, and how far it may rise: by a share in hundredths, and then by so much.
const GAUGES: [(Check, &str, usize, usize); 3] = [
    (Check::Memory, "KiB", 20, 4096),
    (Check::Descriptors, "descriptors", 0, 12),
    (Check::Watches, "watches", 0, 24),
];

/// The most that each daemon has held while it was well.
#[derive(Default)]
pub(crate) struct Gauges([[usize; 3]; 3]);

impl Gauges {
    pub(crate) fn note_early(&mut self, soak: &Soak) {
        combine(&mut self.0, soak, usize::max);
    }

    /// A passing rise is no leak, so the least of several readings counts.
    pub(crate) fn judge(&self, soak: &Soak) {
        let mut last = [[usize::MAX; 3]; 3];
        for _ in 0..5 {
            combine(&mut last, soak, usize::min);
            std::thread::sleep(Duration::from_millis(500));
        }
        for ((host, early), last) in soak.hosts.iter().zip(self.0).zip(last) {
            for (((check, unit, share, slack), early), last) in GAUGES.iter().zip(early).zip(last) {
                let name = host.name;
                let line = format!("{name}'s daemon held {early} {unit} early on, and {last} now");
                if last > early + early * share / 100 + slack {
                    soak.report.fail(*check, line);
                } else {
                    soak.report.say(line);
                    soak.report.pass(*check, 1);
                }
            }
        }
    }
}

fn combine(known: &mut [[usize; 3]; 3], soak: &Soak, choose: fn(usize, usize) -> usize) {
    for (host, known) in soak.hosts.iter().zip(known) {
        let reading = host.daemon_process().and_then(|daemon| read(daemon.pid));
        for (known, now) in known.iter_mut().zip(reading.into_iter().flatten()) {
            *known = choose(*known, now);
        }
    }
}

fn read(pid: u32) -> Option<[usize; 3]> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let memory = status.split_once("RssAnon:")?.1.split_whitespace().next()?;
    let (mut descriptors, mut watches) = (0, 0);
    for entry in std::fs::read_dir(format!("/proc/{pid}/fdinfo")).ok()? {
        let info = std::fs::read_to_string(entry.ok()?.path()).unwrap_or_default();
        descriptors += 1;
        watches += info.matches("inotify wd:").count();
    }
    Some([memory.parse().ok()?, descriptors, watches])
}
