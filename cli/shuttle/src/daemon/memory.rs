//! Giving memory back. glibc keeps what a scan of the stores has freed, in an arena for each thread.

#![allow(
    unsafe_code,
    reason = "the allocator's settings have no safe interface"
)]

use std::time::Duration;

use nix::libc;

const TRIM_EVERY: Duration = Duration::from_secs(10);

/// Has memory returned as it is freed. Call it before any thread starts.
pub(super) fn free_eagerly() {
    let settings = [
        (libc::M_MMAP_THRESHOLD, 64 << 10),
        (libc::M_MXFAST, 0),
        (libc::M_TOP_PAD, 0),
        (libc::M_TRIM_THRESHOLD, 8 << 10),
    ];
    for (setting, value) in settings {
        // SAFETY: it takes no pointer, and no other thread is allocating.
        unsafe { libc::mallopt(setting, value) };
    }
}

pub(super) fn trimmer() -> runtime::Child {
    runtime::Child::task("memory", |_| async {
        loop {
            tokio::time::sleep(TRIM_EVERY).await;
            // SAFETY: it takes no pointer, and holds the allocator's own locks.
            unsafe { libc::malloc_trim(0) };
        }
    })
}
