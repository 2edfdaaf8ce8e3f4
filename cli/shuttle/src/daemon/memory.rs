//! Giving memory back. glibc keeps what a scan of the stores has freed, in an arena for each thread.

#![allow(
    unsafe_code,
    reason = "the allocator's settings have no safe interface"
)]

use std::time::Duration;

use nix::libc;

const TRIM_EVERY: Duration = Duration::from_secs(10);

/// Has large buffers unmapped, and small ones merged, as they are freed. Call it before any thread starts.
pub(super) fn free_eagerly() {
    // SAFETY: they take no pointer, and no other thread is allocating.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 64 << 10);
        libc::mallopt(libc::M_MXFAST, 0);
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
