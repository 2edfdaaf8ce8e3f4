//! Tab completion. The shell runs felt itself for each completion, so ids are always current.

use std::ffi::OsStr;

use clap_complete::{ArgValueCompleter, CompleteEnv, CompletionCandidate};
use fiber::id;

use crate::{Context, Globals};

/// The variable by which a shell asks a program for completions.
pub(crate) const VARIABLE: &str = "FELT_COMPLETE";

/// If a shell is asking for completions of `command`, answers and exits.
pub fn answer_the_shell(command: fn() -> clap::Command) {
    CompleteEnv::with_factory(command).var(VARIABLE).complete();
}

/// Completes an argument that is a fiber's id, one segment at a time.
pub fn fiber_ids() -> ArgValueCompleter {
    ArgValueCompleter::new(|typed: &OsStr| {
        let mut words =
            std::env::args_os().skip_while(|word| word != "-C" && word != "--directory");
        let globals = Globals {
            directory: words.nth(1).map(Into::into),
            ..Globals::default()
        };
        let Ok(store) = Context::new(globals).store() else {
            return Vec::new();
        };
        let ids = store.ids();
        let ids = ids
            .iter()
            .map(String::as_str)
            .filter(|id| !id.contains(char::is_control));
        candidates(ids, &id::nfc(&typed.to_string_lossy()))
            .into_iter()
            .map(CompletionCandidate::new)
            .collect()
    })
}

/// The next segment of each id that starts with `typed`; failing that, the ids whose last segment does.
fn candidates<'a>(ids: impl Iterator<Item = &'a str> + Clone, typed: &str) -> Vec<&'a str> {
    let next_segment = |id: &'a str| {
        let rest = id.strip_prefix(typed)?;
        Some(
            rest.find('/')
                .map_or(id, |slash| &id[..=typed.len() + slash]),
        )
    };
    let mut found: Vec<&str> = ids.clone().filter_map(next_segment).collect();
    found.sort_unstable();
    found.dedup();
    match found[..] {
        [] => ids
            .filter(|id| id::basename(id).starts_with(typed))
            .collect(),
        // The shell would put a space after a lone directory, so go on into it.
        [only] if only.ends_with('/') => candidates(ids, only),
        _ => found,
    }
}
