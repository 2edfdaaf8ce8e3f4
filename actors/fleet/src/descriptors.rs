//! How many connections a listener may hold, so that no flood takes the descriptors that workers need.

use std::sync::LazyLock;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Enough for every listener's most, and below what macOS allows a process.
const WANTED: u64 = 8192;

/// How many descriptors this process may have open.
pub fn limit() -> u64 {
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}

/// Lifts the usual soft limit of 256 or 1,024, as far as the hard limit lets it.
pub fn raise_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    let wanted = maximum.unwrap_or(WANTED).min(WANTED);
    let current = Some(wanted.max(limit()));
    setrlimit(Resource::Nofile, Rlimit { current, maximum }).ok();
}

/// `most`, or a fifth of the descriptors if that is fewer. There are three listeners.
pub fn share(most: usize) -> usize {
    // A listener that restarts while the limit is lowered from outside would keep no seats at all.
    static AT_START: LazyLock<u64> = LazyLock::new(limit);
    usize::try_from(*AT_START / 5).map_or(most, |fifth| fifth.min(most))
}
