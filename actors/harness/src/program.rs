//! Any other program.

use crate::Launch;
use crate::command::Command;

pub(crate) fn command_line(launch: &Launch<'_>) -> String {
    Command::new(launch)
        .option("--provider", launch.agent.provider.as_deref())
        .option("--model", launch.agent.model.as_deref())
        .extra_flags()
        .prompt_as_argument()
}
