//! Codex, in its terminal interface.

use std::ops::ControlFlow::{Break, Continue};
use std::path::{Path, PathBuf};

use config::program::RUN_VARIABLE;
use config::{Env, Paths};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use lifecycle::{Activity, Phase, Reset};
use rusqlite::{Connection, OpenFlags};
use serde::Deserialize;
use serde_json::Value;

use crate::command::Command;
use crate::lines::entries_backwards;
use crate::meter::Use;
use crate::state::{Dialogs, activity, bottom_lines, failure};
use crate::transcript::{entries, has_suffix};
use crate::{Launch, Reading, Started, Subject, Tokens};

pub(crate) const DIALOGS: Dialogs = &[
    ("Trust this folder?", "asks whether to trust this folder"),
    ("Sign in with ChatGPT", "asks you to log in"),
    ("Hooks need review", "asks you to review its hooks"),
    ("Try new model", "asks whether to switch to a newer model"),
    ("Update available", "asks whether to update itself"),
    (
        "Would you like to run the following command?",
        "asks permission to run a command",
    ),
    (
        "Would you like to make the following edits?",
        "asks permission to edit files",
    ),
    (
        "Would you like to grant these permissions?",
        "asks for more permissions",
    ),
    (
        "Do you want to approve network access",
        "asks permission to use the network",
    ),
];

/// The setting that holds `shuttle mcp`. It is added to the user's own servers.
pub(crate) const MCP_SERVER: &str = "mcp_servers.shuttle";

/// Codex runs each command in a login shell, whose profile may set a `PATH` without our `shuttle`.
/// Only then is it told to use the worker's own environment, which came from a login shell too.
const KEEP_SHUTTLE_ON_PATH: &str = r#"$([ "$("${SHELL:-sh}" -lc 'command -v shuttle' </dev/null 2>/dev/null)" = "$(command -v shuttle)" ] || echo -c allow_login_shell=false)"#;

pub(crate) fn command_line(launch: &Launch<'_>) -> String {
    let agent = launch.agent;
    // A JSON string is also a TOML one.
    let setting =
        |key, value: &Option<String>| Some(format!("{key}={}", Value::from(value.as_deref()?)));
    // Left alone, Codex runs its turns in a shared server, where they outlive the pane and see
    // another worker's environment. It refuses the flag twice, or beside `--remote`.
    let has_flag = |flag| launch.user_words().any(|word| word == flag);
    let user_chose_server = has_flag("--no-daemon") || has_flag("--remote");
    // An MCP server gets only the variables that are named for it.
    let variables = Value::from_iter(Env::setting_names().chain([RUN_VARIABLE]));
    let tools = format!(r#"{MCP_SERVER}={{command="shuttle",args=["mcp"],env_vars={variables}}}"#);
    let has_tools = launch.hooks.is_some() && !has_flag("--remote");
    Command::new(launch)
        .flag("--no-daemon", !user_chose_server)
        .flag(KEEP_SHUTTLE_ON_PATH, !user_chose_server)
        .option("-c", has_tools.then_some(&*tools))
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
    let days = likely_days(paths, started.at);
    started.session_among(days.iter().flat_map(|day| entries(day)), "/payload")
}

/// A directory has the date in the worker's own zone, which need not be ours, and a dialog may hold
/// back the session for days after the launch.
fn likely_days(paths: &Paths, launched_at: Timestamp) -> Vec<PathBuf> {
    let around = |at| {
        let date = TimeZone::UTC.to_datetime(at).date();
        [-1, 0, 1].map(|offset| date.saturating_add(offset.days()))
    };
    let days = std::collections::BTreeSet::from_iter(
        [launched_at, Timestamp::now()].into_iter().flat_map(around),
    );
    let dir = |day: jiff::civil::Date| {
        paths
            .codex_sessions
            .join(day.strftime("%Y/%m/%d").to_string())
    };
    days.into_iter().map(dir).collect()
}

#[derive(Deserialize)]
struct Line {
    timestamp: Timestamp,
    payload: Entry,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    r#type: String,
    name: Value,
    error: Value,
    info: Value,
    rate_limits: Value,
}

/// The transcript shows each turn's start and end, but no request for approval.
pub(crate) fn read_state(paths: &Paths, subject: &Subject<'_>) -> Reading {
    let session = subject
        .session
        .map(str::to_owned)
        .or_else(|| learn_session_id(paths, &subject.started));
    let file = session.as_ref().and_then(|id| transcript(paths, id));
    let since = subject.started.at;
    Reading {
        activity: file
            .as_ref()
            .and_then(|file| last_activity(file, since))
            .unwrap_or_default(),
        session,
        sources: file.map_or_else(|| likely_days(paths, since), |file| vec![file]),
        wants_screen: true,
    }
}

/// What the session whose transcript this is was last seen to do.
pub fn codex_activity(transcript: &Path) -> Activity {
    last_activity(transcript, Timestamp::UNIX_EPOCH).unwrap_or_default()
}

/// The `CODEX_HOME` that holds a transcript.
pub fn codex_home(transcript: &Path) -> Option<&Path> {
    transcript.ancestors().nth(5)
}

/// The marks of the messages that wait in a thread's queue, which outlasts its process.
pub fn queued_marks(transcript: &Path, thread: &str) -> Vec<String> {
    let is_queue = |file: &PathBuf| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with("queue_") && name.ends_with(".sqlite")
    };
    let read = || {
        let file = entries(codex_home(transcript)?).find(is_queue)?;
        let queue = Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_ONLY).ok()?;
        let texts = "
            SELECT group_concat(atom, ' ') FROM queued_items, json_tree(payload_json)
            WHERE thread_id = ? AND key = 'text'";
        (queue.query_row(texts, [thread], |row| row.get::<_, String>(0))).ok()
    };
    crate::inbox::marks(&read().unwrap_or_default()).collect()
}

fn last_activity(transcript: &Path, since: Timestamp) -> Option<Activity> {
    entries_backwards(transcript, r#""payload""#, |Line { timestamp, payload }| {
        let found = |phase, detail| Break(activity(phase, detail, Some(timestamp)));
        match payload.r#type.as_str() {
            _ if timestamp < since => Break(Activity::default()),
            "task_complete" if !payload.error.is_null() => {
                let words = payload.error["message"].as_str().unwrap_or_default();
                let mut failed = failure(
                    &payload.error["codex_error_info"].to_string(),
                    words,
                    timestamp,
                );
                if failed.phase == Phase::Limited {
                    failed.reset = last_reset(transcript);
                }
                Break(failed)
            }
            "task_complete" | "turn_aborted" => found(Phase::Waiting, None),
            "function_call" if payload.name == "request_user_input" => {
                found(Phase::Attention, Some("has a question"))
            }
            "task_started"
            | "function_call"
            | "function_call_output"
            | "custom_tool_call"
            | "custom_tool_call_output" => found(Phase::Working, None),
            _ => Continue(()),
        }
    })
}

/// Whether a turn is running. After `/new` that is in a transcript other than the recorded one.
pub(crate) fn is_busy_on(screen: &str) -> bool {
    bottom_lines(screen)
        .take(12)
        .any(|line| line.contains("esc to interrupt)"))
}

/// The counts are running totals, and one may be repeated, so each new total adds its last request.
pub(crate) fn use_in(line: &[u8]) -> Option<Use> {
    const COUNTS: [&str; 4] = [
        "/input_tokens",
        "/output_tokens",
        "/cached_input_tokens",
        "/cache_write_input_tokens",
    ];
    let Line { timestamp, payload } = serde_json::from_slice(line).ok()?;
    let total =
        (payload.info.get("total_token_usage")).filter(|_| payload.r#type == "token_count")?;
    let tokens = Tokens::at(&payload.info["last_token_usage"], COUNTS);
    // Codex counts cached input as input too.
    let cached = tokens.cache_read.saturating_add(tokens.cache_write);
    Some(Use {
        at: timestamp,
        id: Some(total.to_string()),
        tokens: Tokens {
            input: tokens.input.saturating_sub(cached),
            ..tokens
        },
    })
}

/// A refused turn can be tried again once every window that is full has reset.
pub(crate) fn last_reset(transcript: &Path) -> Reset {
    let reset = |window: &Value| {
        let is_full = window["used_percent"].as_f64()? >= 100.0;
        Timestamp::from_second(window["resets_at"].as_i64().filter(|_| is_full)?).ok()
    };
    let found = entries_backwards(
        transcript,
        r#""rate_limits""#,
        |Line { payload, .. }| match payload.rate_limits {
            Value::Null => Continue(()),
            limits => Break(reset(&limits["primary"]).max(reset(&limits["secondary"]))),
        },
    );
    found.flatten().map_or(Reset::Unknown, Reset::At)
}
