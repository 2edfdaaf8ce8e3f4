//! Claude Code.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use config::Paths;
use jiff::Timestamp;
use lifecycle::{Activity, Phase, Reset};
use serde::Deserialize;
use serde_json::Value;

use crate::command::Command;
use crate::lines::entries_backwards;
use crate::meter::Use;
use crate::state::{Dialogs, activity, failure};
use crate::transcript::{entries, has_suffix, use_in_reply};
use crate::{EventKind, Launch, Reading, Session, Subject};

/// A plugin, because a second `--settings` would displace the user's own.
pub(crate) const HOOK_FILES: &[(&str, &str)] = &[
    (
        "plugin/.claude-plugin/plugin.json",
        r#"{"name": "shuttle-worker"}"#,
    ),
    (
        "plugin/hooks/hooks.json",
        include_str!("../hooks/claude.json"),
    ),
    (
        "plugin/.mcp.json",
        r#"{"mcpServers": {"shuttle": {"command": "shuttle", "args": ["mcp"]}}}"#,
    ),
];

pub(crate) const DIALOGS: Dialogs = &[
    ("Trust this folder?", "asks whether to trust this folder"),
    (
        "Trust this repository?",
        "asks whether to trust this repository",
    ),
    ("Select login method", "asks you to log in"),
    (
        "Choose the text style",
        "asks you to finish its first-time setup",
    ),
    (
        "Detected a custom API key",
        "asks whether to use an API key",
    ),
    (
        "running in Bypass Permissions mode",
        "asks you to accept bypass permissions mode",
    ),
    (
        "MCP server found in this project",
        "asks whether to use the project's MCP server",
    ),
    ("Resume from summary", "asks how to resume its session"),
];

/// In bypass mode every message is otherwise held for review. The flag would outrank the user's own
/// choice, so the worker's shell, which knows where the settings are, looks for one first.
const ACCEPT_MESSAGES: &str = r#"$(command grep -qs '"crossSessionInbound"' "${CLAUDE_CONFIG_DIR:-$HOME/.claude}/settings.json" {.,"$(git rev-parse --git-common-dir 2>/dev/null)/.."}/.claude/settings{,.local}.json || echo --settings '{"crossSessionInbound":"accept"}')"#;

/// Whether the agent may bring settings that [`ACCEPT_MESSAGES`] would displace or overlook.
fn may_have_own_settings(launch: &Launch<'_>) -> bool {
    let is_claude =
        |word: &str| word.trim_matches(['\'', '"']).rsplit('/').next() == Some("claude");
    let is_setting = |word| matches!(word, "--settings" | "CLAUDE_CONFIG_DIR" | "HOME");
    !launch.agent.wrapper.split_whitespace().any(is_claude) || launch.user_words().any(is_setting)
}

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
    // With no prompt, its user is there.
    let is_worker = launch.hooks.is_some() && launch.has_prompt();
    Command::new(launch)
        .option("--session-id", new_id)
        .option("--plugin-dir", launch.hook_path("plugin").as_deref())
        .flag(ACCEPT_MESSAGES, is_worker && !may_have_own_settings(launch))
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

/// The file that each process keeps about itself.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    session_id: String,
    started_at: i64,
    status: Option<String>,
    status_updated_at: Option<i64>,
    prompted_at: Option<i64>,
    waiting_for: Option<String>,
    messaging_socket_path: Option<PathBuf>,
}

impl Status {
    fn read(file: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(file).ok()?).ok()
    }
}

/// What a running Claude Code says of itself.
pub struct Listing {
    pub session: String,
    pub socket: Option<PathBuf>,
    pub activity: Activity,
}

impl Listing {
    /// The file for a process. A wrapper may have moved the settings, and a transcript shows where to.
    pub fn file(paths: &Paths, transcript: Option<&Path>, pid: u32) -> PathBuf {
        status_dir(paths, transcript).join(format!("{pid}.json"))
    }

    pub fn read(file: &Path) -> Option<Self> {
        let status = Status::read(file)?;
        let phase = match status.status.as_deref() {
            Some("busy") => Phase::Working,
            Some("waiting") => Phase::Attention,
            Some("idle") => Phase::Waiting,
            _ => Phase::Unknown,
        };
        let at = (status.status_updated_at).and_then(|at| Timestamp::from_millisecond(at).ok());
        Some(Self {
            session: status.session_id,
            socket: status.messaging_socket_path,
            activity: activity(phase, None, at),
        })
    }
}

fn status_dir(paths: &Paths, transcript: Option<&Path>) -> PathBuf {
    let settings = transcript.and_then(|file| file.ancestors().nth(3));
    settings.map_or_else(|| paths.claude_sessions.clone(), |dir| dir.join("sessions"))
}

/// The status file decides. Hooks miss an interrupt and a dialog's answer, and `Stop` also fires for
/// a turn that another hook then continues, so they only add the reasons.
pub(crate) fn read_state(paths: &Paths, subject: &Subject<'_>) -> Reading {
    let heard = subject.heard;
    let (source, status) = find_status(paths, subject);
    let is_prompted = heard.is_prompted
        || status
            .as_ref()
            .is_some_and(|status| status.prompted_at.is_some());
    // It is idle before its first turn too, and for a moment after it has taken a prompt.
    let has_answered = status
        .as_ref()
        .is_some_and(|status| match status.prompted_at {
            Some(prompted_at) => status.status_updated_at >= Some(prompted_at),
            None => heard.kind == Some(EventKind::Stop),
        });
    let said = heard.activity.clone();
    let has_failed = heard.kind == Some(EventKind::Stop) && said.phase != Phase::Waiting;
    let changed_at = status
        .as_ref()
        .and_then(|status| Timestamp::from_millisecond(status.status_updated_at?).ok());
    let at = changed_at.max(said.at);
    let is_hook_newer =
        said.at.map(Timestamp::as_millisecond) > changed_at.map(Timestamp::as_millisecond);
    let mut activity = match status.as_ref().and_then(|status| status.status.as_deref()) {
        Some("busy") => activity(Phase::Working, None, at),
        _ if has_failed => said,
        Some("waiting") if said.phase == Phase::Attention => said,
        Some("waiting") => {
            let what = status
                .as_ref()
                .and_then(|status| status.waiting_for.as_deref());
            activity(
                Phase::Attention,
                Some(what.unwrap_or("is showing a dialog")),
                at,
            )
        }
        Some("idle") if said.phase == Phase::Working && is_hook_newer => said,
        Some("idle") if has_answered && heard.kind != Some(EventKind::SessionEnd) => {
            activity(Phase::Waiting, None, at)
        }
        _ if said.phase == Phase::Waiting => Activity::default(),
        _ => said,
    };
    let mut sources = vec![source];
    let limit = || limit_in(heard.transcript.as_ref()?, subject.started.at);
    if activity.phase == Phase::Limited {
        activity.reset = limit().map_or(Reset::Unknown, |limit| limit.reset);
        sources.extend(heard.transcript.clone());
    } else if status.is_none() && heard.is_prompted {
        // With no screen it exits at a limit, and does not wait for the hook that says so.
        let is_current =
            |limit: &Activity| activity.phase != Phase::Working || limit.at >= activity.at;
        activity = limit().filter(is_current).unwrap_or(activity);
    }
    Reading {
        activity,
        session: subject.session.map(str::to_owned),
        sources,
        wants_screen: !is_prompted,
    }
}

/// The status, and the file that holds it or else the directory where that will appear.
fn find_status(paths: &Paths, subject: &Subject<'_>) -> (PathBuf, Option<Status>) {
    let transcript = subject.heard.transcript.as_deref();
    let dir = status_dir(paths, transcript);
    // A killed process leaves its file, and a resume has the same session id.
    let is_this_run = |status: &Status| {
        !subject.is_resumed || status.started_at >= subject.started.at.as_millisecond()
    };
    let read = |file: &Path| {
        Status::read(file)
            .filter(|status| Some(&*status.session_id) == subject.session && is_this_run(status))
    };
    if let Some(pid) = subject.heard.pid {
        let file = Listing::file(paths, transcript, pid);
        let status = read(&file);
        return (file, status);
    }
    let files = entries(&dir).filter(|file| has_suffix(file, ".json"));
    let found = files.filter_map(|file| Some((read(&file)?, file)));
    match found.min_by_key(|(status, _)| status.started_at) {
        Some((status, file)) => (file, Some(status)),
        None => (dir, None),
    }
}

pub(crate) const COUNTS: [&str; 4] = [
    "/input_tokens",
    "/output_tokens",
    "/cache_read_input_tokens",
    "/cache_creation_input_tokens",
];

/// A reply is written as a line for each of its blocks, and the last has the final count.
pub(crate) fn use_in(line: &[u8]) -> Option<Use> {
    use_in_reply(line, COUNTS)
}

pub(crate) fn subagents(transcript: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let files = entries(&transcript.with_extension("").join("subagents"));
    files.filter(|file| has_suffix(file, ".jsonl"))
}

/// The usage limit that this run's last reply met, if any. The hook gives its reset only in words, and this to the second.
fn limit_in(transcript: &Path, since: Timestamp) -> Option<Activity> {
    let last_reply = entries_backwards(transcript, r#""type":"assistant""#, |line: Value| {
        ControlFlow::Break(line)
    })?;
    let at: Timestamp = last_reply["timestamp"].as_str()?.parse().ok()?;
    let words = last_reply["message"]["content"][0]["text"].as_str();
    let failed = failure(last_reply["error"].as_str()?, words.unwrap_or_default(), at);
    let places = [
        "/apiErrorParams/rate_limit_info/resetsAt",
        "/quotaLimits/resetsAt",
    ];
    let reset = places
        .iter()
        .find_map(|place| Timestamp::from_second(last_reply.pointer(place)?.as_i64()?).ok())
        .map_or(Reset::Unknown, Reset::At);
    (failed.phase == Phase::Limited && at >= since).then_some(Activity { reset, ..failed })
}

pub(crate) fn web_link(transcript: &Path) -> Option<String> {
    entries_backwards(transcript, r#""bridge_status""#, |line: Value| {
        match line["url"].as_str().filter(|url| {
            line["subtype"] == "bridge_status" && url.starts_with("https://claude.ai/")
        }) {
            Some(url) => ControlFlow::Break(url.to_owned()),
            None => ControlFlow::Continue(()),
        }
    })
}
