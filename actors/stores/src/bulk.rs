//! Parallel work on a whole store, by threads that end with it.
//!
//! A thread that stays keeps a scatter of freed memory for itself: megabytes for each core.

/// Runs `work`, and any rayon in it, on threads of its own if it `is_bulk`.
pub(crate) fn run<T: Send>(is_bulk: bool, work: impl FnOnce() -> T + Send) -> T {
    match is_bulk.then(|| rayon::ThreadPoolBuilder::new().build()) {
        Some(Ok(pool)) => pool.install(work),
        _ => work(),
    }
}
