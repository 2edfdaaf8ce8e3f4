//! Codex, in its terminal interface.

use std::path::PathBuf;

use config::Paths;
use jiff::ToSpan;
use jiff::tz::TimeZone;
use serde_json::Value;

use crate::command::Command;
use crate::transcript::{entries, has_suffix};
use crate::{Launch, Started};

pub(crate) fn command_line(launch: &Launch<'_>) -> String {
    let agent = launch.agent;
    // A JSON string is also a TOML one.
    let setting =
        |key, value: &Option<String>| Some(format!("{key}={}", Value::from(value.as_deref()?)));
    // Left alone, Codex runs its turns in a shared server, where they outlive the pane and see
    // another worker's environment. It refuses the flag twice, or beside `--remote`.
    let user_text = [Some(&agent.wrapper), agent.extra_flags.as_ref()];
    let user_chose_server = (user_text.into_iter().flatten())
        .flat_map(|text| text.split([' ', '\t', '=']))
        .any(|word| word == "--no-daemon" || word == "--remote");
    Command::new(launch)
        .flag("--no-daemon", !user_chose_server)
        .option("-c", setting("model_provider", &agent.provider).as_deref())
        .option("--model", agent.model.as_deref())
        .option(
            "-c",
            setting("model_reasoning_effort", &agent.effort).as_deref(),
        )
        .extra_flags()
        .option("resume", launch.resumed())
        .raw(Some("--"))
        .prompt_as_argument()
}

/// Transcripts are `YYYY/MM/DD/rollout-<time>-<id>.jsonl`.
pub(crate) fn transcript(paths: &Paths, session_id: &str) -> Option<PathBuf> {
    let suffix = format!("-{session_id}.jsonl");
    entries(&paths.codex_sessions)
        .flat_map(|year| entries(&year))
        .flat_map(|month| entries(&month))
        .flat_map(|day| entries(&day))
        .find(|file| has_suffix(file, &suffix))
}

pub(crate) fn learn_session_id(paths: &Paths, started: &Started<'_>) -> Option<String> {
    // The directory has the date in the worker's own zone, which need not be ours.
    let today = TimeZone::UTC.to_datetime(started.at).date();
    let files = [-1, 0, 1].into_iter().flat_map(|offset| {
        let day = today.saturating_add(offset.days()).strftime("%Y/%m/%d");
        entries(&paths.codex_sessions.join(day.to_string()))
    });
    started.session_among(files, "/payload")
}
