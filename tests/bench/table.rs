//! Timing, and the rows that report it.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

pub(crate) fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

/// How long a command takes to its exit. Its output goes nowhere.
pub(crate) fn time(command: &mut Command) -> Duration {
    let began = Instant::now();
    let status = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .status()
        .expect("run a command");
    let took = began.elapsed();
    assert!(
        matches!(status.code(), Some(0 | 1)),
        "{command:?} failed: {status}"
    );
    took
}

pub(crate) fn millis(time: Duration) -> String {
    format!("{:.1} ms", time.as_secs_f64() * 1000.0)
}

pub(crate) fn heading(title: &str) {
    println!("\n{title}\n\n| Measure | Measured | Ratio | Target | |\n|---|---|---|---|---|");
}

pub(crate) fn row(name: &str, measured: &str, ratio: &str, target: &str, is_met: Option<bool>) {
    let verdict = is_met.map_or("", |is_met| if is_met { "met" } else { "MISSED" });
    println!("| {name} | {measured} | {ratio} | {target} | {verdict} |");
}

/// The least that the machine needs for a kind of work.
#[derive(Clone, Copy)]
pub(crate) struct Floor {
    pub(crate) letter: &'static str,
    pub(crate) time: Duration,
}

impl Floor {
    pub(crate) fn announce(self, what: &str) -> Self {
        row(
            &format!("Floor {}: {what}", self.letter),
            &millis(self.time),
            "",
            "",
            None,
        );
        self
    }

    pub(crate) fn report(self, name: &str, time: Duration, target: Option<f64>) {
        let (ratio, letter) = (time.div_duration_f64(self.time), self.letter);
        let wanted = target
            .map(|target| format!("{target} {letter}"))
            .unwrap_or_default();
        row(
            name,
            &millis(time),
            &format!("{ratio:.2} {letter}"),
            &wanted,
            target.map(|target| ratio <= target),
        );
    }
}
