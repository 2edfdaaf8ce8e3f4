//! Claude Code.

use std::path::PathBuf;

use config::Paths;

use crate::command::Command;
use crate::transcript::entries;
use crate::{Launch, Session};

/// The prompt always goes by stdin, where it has no size limit, cannot be taken for an option or a
/// subcommand, and still leaves the session interactive. A resume repeats every flag, because the
/// session remembers neither effort nor permission mode.
pub(crate) fn command_line(launch: &Launch<'_>) -> String {
    let agent = launch.agent;
    let new_id = match launch.session {
        Session::Fresh(id) => id,
        Session::Resume(_) => None,
    };
    // With no screen, nobody could answer the questions that `auto` still asks.
    let extra_flags = agent
        .extra_flags
        .as_ref()
        .map(|flags| match agent.headless {
            true => flags.replace(
                "--permission-mode auto",
                "--permission-mode bypassPermissions",
            ),
            false => flags.clone(),
        });
    Command::new(launch)
        .option("--session-id", new_id)
        .flag("-p", agent.headless)
        .option("--provider", agent.provider.as_deref())
        .option("--model", agent.model.as_deref())
        .option("--effort", agent.effort.as_deref())
        .flag("--chrome", agent.chrome)
        .raw(extra_flags.as_deref())
        .option("--resume", launch.resumed())
        .prompt_on_stdin()
}

pub(crate) fn transcript(paths: &Paths, session_id: &str) -> Option<PathBuf> {
    entries(&paths.claude_projects)
        .map(|project| project.join(format!("{session_id}.jsonl")))
        .find(|file| file.is_file())
}
