//! What has been done and checked, and what has failed.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::sync::Mutex;
use std::time::Instant;

use clap::ValueEnum;

use runtime::lock;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub(crate) enum Check {
    RunsOnce,
    WorkerKept,
    WriteKept,
    MessageKept,
    MessageOnce,
    MessageOrder,
    FileWhole,
    DaemonKept,
    Recovery,
    Memory,
    Descriptors,
    Watches,
}

impl Check {
    /// What holds, and what is counted.
    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::RunsOnce => ("No task runs twice", "runs"),
            Self::WorkerKept => ("No worker ends without cause", "ends"),
            Self::WriteKept => ("No acknowledged write is lost", "writes"),
            Self::MessageKept => ("No acknowledged message is lost", "deliveries"),
            Self::MessageOnce => ("No message comes twice", "deliveries"),
            Self::MessageOrder => ("One sender's messages keep their order", "deliveries"),
            Self::FileWhole => ("No file is damaged", "readings"),
            Self::DaemonKept => ("No daemon ends by itself", "looks"),
            Self::Recovery => ("Everything recovers unaided", "rounds"),
            Self::Memory => ("Memory stays flat", "daemons"),
            Self::Descriptors => ("Descriptors stay flat", "daemons"),
            Self::Watches => ("File watches stay flat", "daemons"),
        }
    }
}

pub(crate) struct Report {
    began: Instant,
    done: Mutex<BTreeMap<String, usize>>,
    passed: Mutex<BTreeMap<Check, usize>>,
    failed: Mutex<BTreeSet<(Check, String)>>,
}

impl Report {
    pub(crate) fn new() -> Self {
        Self {
            began: Instant::now(),
            done: Mutex::default(),
            passed: Mutex::default(),
            failed: Mutex::default(),
        }
    }

    pub(crate) fn say(&self, line: impl Display) {
        let seconds = self.began.elapsed().as_secs();
        println!("{:2}:{:02}  {line}", seconds / 60, seconds % 60);
    }

    /// Counts a fault or a piece of work.
    pub(crate) fn count(&self, what: impl Into<String>) {
        *lock(&self.done).entry(what.into()).or_default() += 1;
    }

    pub(crate) fn pass(&self, check: Check, count: usize) {
        *lock(&self.passed).entry(check).or_default() += count;
    }

    pub(crate) fn fail(&self, check: Check, what: String) {
        if lock(&self.failed).insert((check, what.clone())) {
            self.say(format_args!("FAILED: {what}"));
        }
    }

    pub(crate) fn judge(&self, check: Check, fault: Option<String>) {
        match fault {
            Some(what) => self.fail(check, what),
            None => self.pass(check, 1),
        }
    }

    pub(crate) fn has_failed(&self) -> bool {
        !lock(&self.failed).is_empty()
    }

    /// Prints the counts. A check that looked at nothing has not held.
    pub(crate) fn conclude(&self) -> bool {
        println!("\n| Done | Count |\n|---|---|");
        for (what, count) in lock(&self.done).iter() {
            println!("| {what} | {count} |");
        }
        println!("\n| Check | Passed | Failed | |\n|---|---|---|---|");
        let (passed, failed, mut all_held) = (lock(&self.passed), lock(&self.failed), true);
        for check in Check::value_variants() {
            let ((claim, unit), passes) = (check.words(), passed.get(check).unwrap_or(&0));
            let failures = failed.iter().filter(|(which, _)| which == check).count();
            let verdict = match (passes, failures) {
                (_, 1..) => "FAILED",
                (0, 0) => "NOT SEEN",
                _ => "held",
            };
            all_held &= verdict == "held";
            println!("| {claim} | {passes} {unit} | {failures} | {verdict} |");
        }
        all_held
    }
}
