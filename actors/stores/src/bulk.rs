//! Parallel work on a whole store, by threads that end with it.
//!
//! A thread that stays keeps a scatter of freed memory for itself: megabytes for each core.

use std::path::Path;

use fiber::{Entry, Mounts, Store};
use rayon::prelude::*;

/// Runs `work`, and any rayon in it, on threads of its own if it `is_bulk`.
pub(crate) fn run<T: Send>(is_bulk: bool, work: impl FnOnce() -> T + Send) -> T {
    match is_bulk.then(|| rayon::ThreadPoolBuilder::new().build()) {
        Some(Ok(pool)) => pool.install(work),
        _ => work(),
    }
}

/// What `convert` makes of each readable fiber outside the mounts. It is also given the store's root.
pub fn own_fibers<T: Send>(
    store: &Store,
    convert: impl Fn(Entry, &Path) -> Option<T> + Sync,
) -> Vec<T> {
    run(true, || {
        let entries = store.index_with(Mounts::Skip).entries.into_par_iter();
        entries
            .filter_map(|entry| convert(entry, store.root()))
            .collect()
    })
}
