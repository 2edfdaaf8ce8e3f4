//! OpenCode.

use crate::Launch;
use crate::command::Command;

pub(crate) fn command_line(launch: &Launch<'_>) -> String {
    let agent = launch.agent;
    let model = agent.model.as_ref().map(|model| match &agent.provider {
        Some(provider) => format!("{provider}/{model}"),
        None => model.clone(),
    });
    Command::new(launch)
        .option("--model", model.as_deref())
        .extra_flags()
        .raw(Some("--prompt"))
        .prompt_as_argument()
}
