//! What must hold of each parser that we wrote, whatever its input.
//!
//! `make fuzz` gives each to libFuzzer. The ordinary tests run each on its folder in `seeds/`, which
//! is also where an input that broke one is kept.

mod fibers;
mod messages;
mod workers;

/// The check of this name, which panics if its property fails.
pub(crate) fn named(name: &str) -> fn(&[u8]) {
    match name {
        "addresses" => messages::addresses,
        "control_mode" => workers::control_mode,
        "envelopes" => messages::envelopes,
        "frames" => messages::frames,
        "frontmatter" => fibers::frontmatter,
        "links" => fibers::links,
        "requests" => messages::requests,
        "schedules" => workers::schedules,
        "splicing" => fibers::splicing,
        "spool" => messages::spool,
        _ => panic!("{name} is no parser; each folder in seeds/ names one"),
    }
}
