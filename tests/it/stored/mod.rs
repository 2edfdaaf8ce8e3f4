//! What is on disk outlives a release: a newer one's is left alone, and an older one's is opened.

mod fixtures;
mod newer;
mod snapshot;
