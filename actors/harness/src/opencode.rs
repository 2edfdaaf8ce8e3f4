//! OpenCode. Its history is an SQLite database, so a session has no transcript file.

use config::Paths;
use jiff::Timestamp;
use rusqlite::{Connection, OpenFlags};

use crate::command::Command;
use crate::{Launch, Started};

pub(crate) fn command_line(launch: &Launch<'_>) -> String {
    let agent = launch.agent;
    let model = agent.model.as_ref().map(|model| match &agent.provider {
        Some(provider) => format!("{provider}/{model}"),
        None => model.clone(),
    });
    Command::new(launch)
        .option("--model", model.as_deref())
        .extra_flags()
        // On a resume the full interface ignores `--prompt`, and would sit idle.
        .option("--mini --session", launch.resumed())
        .raw(Some("--prompt"))
        .prompt_as_argument()
}

pub(crate) fn learn_session_id(paths: &Paths, started: &Started<'_>) -> Option<String> {
    let history = open_history(paths)?;
    let first_parts = "
        SELECT id, directory,
            (SELECT data FROM part WHERE session_id = session.id ORDER BY time_created, id LIMIT 1)
        FROM session WHERE parent_id IS NULL AND time_created >= ? ORDER BY time_created";
    let mut query = history.prepare(first_parts).ok()?;
    let sessions = query.query_map([started.at.as_millisecond()], |row| {
        <(String, String, String)>::try_from(row)
    });
    let ours =
        |(_, dir, part): &(_, String, String)| started.is_cwd(dir) && started.is_prompt(part);
    sessions.ok()?.flatten().find(ours).map(|(id, ..)| id)
}

pub(crate) fn last_written(paths: &Paths, session_id: &str) -> Option<Timestamp> {
    let newest = "SELECT max(time_updated) FROM part WHERE session_id = ?";
    let time = open_history(paths)?.query_row(newest, [session_id], |row| row.get(0));
    Timestamp::from_millisecond(time.ok()?).ok()
}

fn open_history(paths: &Paths) -> Option<Connection> {
    let file = paths.opencode_data.join("opencode.db");
    Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_ONLY).ok()
}
