use std::io::Read;
use std::path::Path;

use fiber::git::{self, Operation};
use fiber::{Draft, Editor, Fiber, Result};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::session;
use crate::Context;
use crate::system::claude_dir;

/// An agent's edits stamp a fiber at most this often, which keeps diffs quiet.
const STAMP_EVERY: SignedDuration = SignedDuration::from_hours(1);

/// Answer a coding agent's hook, whose JSON comes on standard input
///
/// session gives the agent the text of `felt session`. pretool holds Claude Code back until it has
/// loaded the felt skill. posttool stamps updated-at on a fiber that the agent has edited.
///
/// A hook never fails: on bad input, or for a name that it does not know, it does nothing.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  felt hook session")]
pub(crate) struct Args {
    /// session, pretool or posttool
    name: String,

    /// For pretool: deny one call of a session at most, lest one that cannot load skills be stranded
    #[arg(long)]
    once: bool,

    /// A newer plugin may pass more than this version knows of.
    #[arg(hide = true, allow_hyphen_values = true)]
    ignored: Vec<String>,
}

pub(crate) fn run(args: Args, context: &mut Context) -> Result<()> {
    let answer = match args.name.as_str() {
        "session" => Some(
            json!({ "hookEventName": "SessionStart", "additionalContext": session::text(context, |_| {}) }),
        ),
        "pretool" => payload().and_then(|payload| before_tool(&payload, args.once)),
        "posttool" => payload().and_then(|payload| after_tool(&payload)).and(None),
        _ => payload().and(None),
    };
    if let Some(answer) = answer {
        context.out.json(&json!({ "hookSpecificOutput": answer }));
    }
    Ok(())
}

fn payload() -> Option<Value> {
    let mut bytes = Vec::new();
    std::io::stdin()
        .take(64 << 20)
        .read_to_end(&mut bytes)
        .ok()?;
    serde_json::from_slice(&bytes).ok()
}

fn text<'a>(payload: &'a Value, pointer: &str) -> Option<&'a str> {
    payload
        .pointer(pointer)?
        .as_str()
        .filter(|text| !text.is_empty())
}

/// Denies Claude Code its tools until it has loaded the skill, which a marker file records.
fn before_tool(payload: &Value, once: bool) -> Option<Value> {
    let (session, cwd) = (text(payload, "/session_id")?, text(payload, "/cwd")?);
    if !Path::new(cwd).join(".felt").exists() {
        return None;
    }
    let marker = std::env::temp_dir().join(format!("felt-reminded-{}", session.replace('/', "_")));
    let mark = || std::fs::File::create_new(&marker).is_ok();
    let remember = || {
        mark();
        None
    };
    if text(payload, "/tool_name") == Some("Skill") {
        let skill = text(payload, "/tool_input/skill")?;
        return (matches!(skill, "felt" | "felt:felt") || skill.starts_with("felt@"))
            .then(remember)?;
    }
    let transcripts = claude_dir().ok()?.join("projects");
    if !text(payload, "/transcript_path")
        .is_some_and(|path| Path::new(path).starts_with(transcripts))
    {
        return remember();
    }
    // Where no marker could ever be written, a denial would never end.
    let can_be_lifted = || tempfile::tempfile().is_ok() && marker.try_exists().is_ok();
    let denies = if once {
        mark()
    } else {
        !marker.exists() && can_be_lifted()
    };
    denies.then(|| {
        json!({
            "hookEventName": "PreToolUse",
            "permissionDecision": "deny",
            "permissionDecisionReason": "This project uses felt. Load the `felt` skill first, with the Skill tool, and then try again.",
        })
    })
}

/// Stamps the fiber that an edited file is, or belongs to.
fn after_tool(payload: &Value) -> Option<()> {
    text(payload, "/tool_name")
        .filter(|tool| ["edit", "write", "multiedit"].contains(&&*tool.to_lowercase()))?;
    let edited = Path::new(text(payload, "/cwd").unwrap_or("."))
        .join(text(payload, "/tool_input/file_path")?);
    let path = fiber::owner_of(&edited)?;
    let is_due = |fiber: &Fiber| {
        fiber
            .recency()
            .is_none_or(|time| time.timestamp <= Timestamp::now() - STAMP_EVERY)
    };
    let is_git_busy = || {
        git::operation_in_progress(&path).is_some_and(|operation| operation != Operation::Checkout)
    };
    if !is_due(&Fiber::read(&path, "").ok()?) || is_git_busy() {
        return None;
    }
    let stamp = |draft: &mut Draft| {
        if is_due(draft.fiber()) {
            draft.touch()
        } else {
            Ok(())
        }
    };
    Editor::update(&path, "", stamp).ok().map(drop)
}
