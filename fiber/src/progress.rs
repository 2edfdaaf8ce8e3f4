//! How far long work has come, for a program that has a terminal to show it on.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

/// Shows what is being done, and how many of its steps are, until the result is dropped.
pub type Display = fn(what: &'static str, done: Arc<AtomicUsize>, steps: usize) -> Box<dyn Sync>;

static DISPLAY: OnceLock<Display> = OnceLock::new();

/// Has this process's stages shown from now on. git then shows its own on standard error.
pub fn show_with(display: Display) {
    DISPLAY.get_or_init(|| display);
}

pub(crate) fn is_shown() -> bool {
    DISPLAY.get().is_some()
}

/// A piece of work that is under way until it is dropped. Stages do not nest.
pub struct Stage(Option<(Arc<AtomicUsize>, Box<dyn Sync>)>);

impl Stage {
    /// `steps` is 0 where they cannot be counted.
    pub fn begin(what: &'static str, steps: usize) -> Self {
        Self(DISPLAY.get().map(|display| {
            let done = Arc::<AtomicUsize>::default();
            (done.clone(), display(what, done, steps))
        }))
    }

    /// Counts a step.
    pub fn advance(&self) {
        if let Some((done, _)) = &self.0 {
            done.fetch_add(1, Relaxed);
        }
    }
}

/// `items`, as the steps of a stage that lasts as long as the iterator.
pub fn counted<I: ExactSizeIterator>(
    what: &'static str,
    items: impl IntoIterator<IntoIter = I>,
) -> impl Iterator<Item = I::Item> {
    let items = items.into_iter();
    let stage = Stage::begin(what, items.len());
    items.inspect(move |_| stage.advance())
}
