//! pi.

use std::path::PathBuf;

use config::Paths;

use crate::command::Command;
use crate::transcript::{entries, has_suffix};
use crate::{Launch, Started};

/// The prompt never goes by stdin, which would make pi answer once and exit.
pub(crate) fn command_line(launch: &Launch<'_>) -> String {
    let agent = launch.agent;
    let (model, thinking) = match (&agent.model, &agent.effort) {
        (Some(model), Some(effort)) => (Some(format!("{model}:{effort}")), None),
        (model, effort) => (model.clone(), effort.as_deref()),
    };
    let command = Command::new(launch)
        .option("--provider", agent.provider.as_deref())
        .option("--model", model.as_deref())
        .option("--thinking", thinking)
        .extra_flags()
        .option("--session", launch.resumed());
    match launch.prompt_fits_argument() {
        true => command.prompt_as_argument(),
        false => command.last_argument(&format!("@{}", launch.prompt.path.display())),
    }
}

/// Transcripts are `--<directory>--/<time>_<id>.jsonl`.
pub(crate) fn transcript(paths: &Paths, session_id: &str) -> Option<PathBuf> {
    let suffix = format!("_{session_id}.jsonl");
    entries(&paths.pi_sessions)
        .flat_map(|project| entries(&project))
        .find(|file| has_suffix(file, &suffix))
}

pub(crate) fn learn_session_id(paths: &Paths, started: &Started<'_>) -> Option<String> {
    let cwd = started.cwd.canonicalize().ok()?;
    let name = cwd
        .to_str()?
        .trim_start_matches('/')
        .replace(['/', '\\', ':'], "-");
    started.session_among(entries(&paths.pi_sessions.join(format!("--{name}--"))), "")
}
