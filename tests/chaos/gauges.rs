//! What each daemon holds, as the kernel tells it: at rest, early in the run and at its end.

use std::time::Duration;

use crate::host::Host;
use crate::report::Check;
use crate::soak::Soak;

/// Each gauge's check and unit, and how far it may rise: by a share in hundredths, and then by so much.
const GAUGES: [(Check, &str, usize, usize); 3] = [
    (Check::Memory, "KiB", 20, 4096),
    (Check::Descriptors, "descriptors", 0, 16),
    (Check::Watches, "watches", 0, 16),
];

/// For each host, each gauge.
pub(crate) struct Gauges([[usize; 3]; 3]);

impl Gauges {
    /// The median of several readings, as a thread's task may be coming or going.
    pub(crate) fn read(soak: &Soak) -> Self {
        let of_host = |host: &Host| host.daemon_process().and_then(|daemon| read(daemon.pid));
        let readings = [(); 9].map(|()| {
            std::thread::sleep(Duration::from_millis(300));
            soak.hosts
                .each_ref()
                .map(|it| of_host(it).unwrap_or_default())
        });
        let median = |host: usize, gauge: usize| {
            let mut values = readings.map(|reading| reading[host][gauge]);
            values.sort_unstable();
            values[values.len() / 2]
        };
        Self([0, 1, 2].map(|host| [0, 1, 2].map(|gauge| median(host, gauge))))
    }

    /// The hosts have the same work, so the highest is the measure for a daemon that was young then.
    pub(crate) fn judge(&self, soak: &Soak, early: &Self) {
        for (gauge, (check, unit, share, slack)) in GAUGES.into_iter().enumerate() {
            let [then, now] = [early, self].map(|it| it.0.map(|host| host[gauge]));
            let measure = then.into_iter().max().unwrap_or_default();
            let most = measure + measure * share / 100 + slack;
            (soak.report).say(format_args!(
                "the daemons held {then:?} {unit}, and hold {now:?}"
            ));
            for (host, held) in soak.hosts.iter().zip(now) {
                let fault = format!("{}'s daemon holds over {most} {unit}", host.name);
                soak.report.judge(check, (held > most).then_some(fault));
            }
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
