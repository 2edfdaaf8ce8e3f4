//! `events.jsonl`, and the way from a hook to it and to its run's state.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use config::program::RUN_VARIABLE;
use fiber::fs::FileLock;
use fiber::fs::create_private_dir;
use harness::{EventKind, Harness, Payload};
use jiff::Timestamp;
use lifecycle::{Key, Phase, Run};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::History;
use crate::Tmux;
use crate::records::Records;
use crate::run_dir::{KEY_VARIABLE, RUN_FILES, RunDir};

const TOOL_INPUT_LIMIT: usize = 8 << 10;
/// How far apart, in time and in lines, two reports of one event may be.
const TWIN_MILLISECONDS: u64 = 5000;
const TWIN_LINES: usize = 64;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Event {
    #[serde(default)]
    id: String,
    pub(super) timestamp: i64,
    #[serde(rename = "type")]
    pub(super) kind: EventKind,
    #[serde(default)]
    pub(super) session_id: String,
    #[serde(default)]
    pub(super) cwd: String,
    #[serde(default)]
    pub(super) tmux_session: Option<String>,
    #[serde(default)]
    harness: String,
    #[serde(default)]
    origin_name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) uid: Option<String>,
    /// It came by the launch's own hook or from the daemon, not from an installed plugin.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    launched: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    machine: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) tool: Option<String>,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub(super) tool_input: Value,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) files: Vec<String>,
}

/// What tells an event from its neighbours.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Likeness {
    timestamp: i64,
    #[serde(rename = "type")]
    kind: EventKind,
    session_id: String,
    #[serde(default)]
    launched: bool,
    tool: Option<String>,
}

impl History {
    /// The run that this process was started by, if it is still its task's.
    fn own_run(&self) -> Option<(Key, Run)> {
        let mut key = Key::try_from(self.env.get(KEY_VARIABLE)?.to_owned()).ok()?;
        if key == crate::unassigned::key() {
            let dir = RunDir::new(&self.paths, &key, self.env.get(RUN_VARIABLE)?);
            match dir.claimed_by() {
                Some(task) => key = task,
                None => return Some((key, dir.unassigned_run()?)),
            }
        }
        let run = Records::new(self.clone()).read(&key).ok()?.run?;
        (self.env.get(RUN_VARIABLE) == Some(&run.token)).then_some((key, run))
    }

    pub(super) fn own_tmux_session(&self) -> Option<String> {
        if let Some((_, run)) = self.own_run() {
            return run.tmux_session().map(str::to_owned);
        }
        Some(Tmux::new(&self.env).own_pane().ok()??.session)
    }

    /// Hooks leave no trace on a machine where shuttle has never run.
    pub(super) fn may_record_in(&self, ledger: &Path, variable: &str) -> bool {
        let is_made = |dir| self.env.get(variable).is_some() && create_private_dir(dir).is_ok();
        self.env.get("SHUTTLE_EVENTS") != Some("off")
            && ledger
                .parent()
                .is_some_and(|dir| dir.is_dir() || is_made(dir))
    }

    fn may_record_events(&self) -> bool {
        self.may_record_in(&self.paths.events, "SHUTTLE_EVENTS_FILE")
    }

    fn event(&self, kind: EventKind, session: Option<&str>, run: Option<(&Key, &Run)>) -> Event {
        let timestamp = Timestamp::now().as_millisecond();
        let of_run = run.map(|(_, run)| run.session_uuid.as_ref().unwrap_or(&run.token).as_str());
        let session_id = session.or(of_run).unwrap_or_default().to_owned();
        let cwd = run.map_or_else(
            || std::env::current_dir().unwrap_or_default(),
            |(_, run)| run.cwd.clone(),
        );
        Event {
            id: format!("{session_id}-{timestamp}-{}", std::process::id()),
            timestamp,
            kind,
            session_id,
            cwd: cwd.to_string_lossy().into_owned(),
            tmux_session: match run {
                Some((_, run)) => run.tmux_session().map(str::to_owned),
                None => self.own_tmux_session(),
            }
            .or(Some(String::new())),
            harness: run
                .map(|(_, run)| Harness::from_name(&run.harness).name().to_owned())
                .unwrap_or_default(),
            origin_name: self.host(),
            uid: run.and_then(|(key, _)| key.ulid()).map(str::to_owned),
            launched: false,
            machine: false,
            tool: None,
            tool_input: Value::Null,
            files: Vec::new(),
        }
    }

    /// Takes in a hook's payload. `is_launched` says that it is from the hook that the launch set up.
    pub fn hear(&self, payload: &Payload, is_launched: bool) -> io::Result<()> {
        let own = self.own_run();
        let Some(kind) = payload
            .kind()
            .filter(|_| own.is_some() || payload.session_id.is_some())
        else {
            return Ok(());
        };
        let run = own.as_ref().map(|(key, run)| (key, run));
        let dir = run.map(|(key, run)| RunDir::new(&self.paths, key, &run.token));
        let is_launch_prompt = kind == EventKind::UserPromptSubmit
            && dir.as_ref().is_some_and(|dir| !dir.heard().is_prompted);
        // First, or a plugin's hook could find the run prompted, and record this prompt as a person's.
        let recorded = self.record_payload(payload, kind, run, is_launched, is_launch_prompt);
        if let Some(((_, run), dir)) = run.zip(dir) {
            // An agent that the worker starts has the run's variables too, and must not speak for it.
            let speaks_for_run = match Harness::from_name(&run.harness) {
                Harness::Program => payload.transcript_path.is_none(),
                _ => is_launched,
            };
            if speaks_for_run {
                self.add_to_heard(&dir, payload)?;
            }
        }
        recorded?;
        match is_launched && kind == EventKind::PostToolUse && self.may_record_events() {
            true => self.hear_commit(payload),
            false => Ok(()),
        }
    }

    fn record_payload(
        &self,
        payload: &Payload,
        kind: EventKind,
        run: Option<(&Key, &Run)>,
        is_launched: bool,
        is_launch_prompt: bool,
    ) -> io::Result<()> {
        if !self.may_record_events() {
            return Ok(());
        }
        let blank = self.event(kind, payload.session_id.as_deref(), run);
        let sender = payload
            .sender()
            .filter(|_| !is_launched)
            .or(run.is_none().then_some(Harness::Claude));
        self.record_once(&Event {
            cwd: payload
                .cwd
                .as_ref()
                .map_or(blank.cwd.clone(), |cwd| cwd.to_string_lossy().into_owned()),
            harness: sender.map_or(blank.harness.clone(), |sender| sender.name().to_owned()),
            launched: is_launched,
            machine: payload.machine.unwrap_or(is_launch_prompt),
            tool: payload.tool_name.clone(),
            tool_input: shrunk(&payload.tool_input),
            ..blank
        })
    }

    /// Not synced: the run would not outlive a power cut either.
    fn add_to_heard(&self, dir: &RunDir, payload: &Payload) -> io::Result<()> {
        let _lock =
            FileLock::acquire_with_mode(&dir.file("heard.lock"), Duration::from_secs(5), 0o600)?;
        let mut heard: harness::Heard = RUN_FILES.read(&dir.heard_file())?.unwrap_or_default();
        heard.add(payload, Timestamp::now());
        heard.pid = self.env.get("CLAUDE_PID").and_then(|pid| pid.parse().ok());
        let staged = dir.file("heard.new");
        std::fs::write(&staged, RUN_FILES.to_json(&heard)?)?;
        std::fs::rename(staged, dir.heard_file())
    }

    /// In a worker, the launch's hook and an installed plugin may both report an event. Whichever of
    /// the two wrote a like event lately keeps the pen, so repeats are neither lost nor doubled.
    fn record_once(&self, event: &Event) -> io::Result<()> {
        let recent = if event.uid.is_some() { TWIN_LINES } else { 0 };
        self.event_ledger()
            .append_unless(event, recent, |other: Likeness| {
                other.launched != event.launched
                    && (other.kind, &other.session_id) == (event.kind, &event.session_id)
                    && (other.tool == event.tool || other.tool.is_none() || event.tool.is_none())
                    && other.timestamp.abs_diff(event.timestamp) < TWIN_MILLISECONDS
            })
    }

    /// Records what the daemon has seen of a worker that has no hooks of ours.
    pub(crate) fn note_phase(&self, key: &Key, run: &Run, phase: Phase) {
        let Some(kind) = EventKind::of(phase).filter(|_| self.may_record_events()) else {
            return;
        };
        let event = Event {
            launched: true,
            ..self.event(kind, None, Some((key, run)))
        };
        if let Err(error) = self.record_once(&event) {
            tracing::warn!("cannot add to {}: {error}", self.paths.events.display());
        }
    }

    /// Records that the caller has files for its user, and returns the session that they are from.
    pub fn send_files(&self, session: Option<&str>, files: &[PathBuf]) -> io::Result<String> {
        let own = self.own_run();
        let session = session.or(self.env.caller_session());
        if session.is_none() && own.is_none() {
            return Err(io::Error::other(
                "this is not inside an agent's session; name one with --session",
            ));
        }
        if !self.may_record_events() {
            return Err(io::Error::other(
                "events are not recorded here; run `shuttle up` once, and leave SHUTTLE_EVENTS unset",
            ));
        }
        let event = Event {
            files: files
                .iter()
                .map(|file| file.to_string_lossy().into_owned())
                .collect(),
            ..self.event(
                EventKind::FileSent,
                session,
                own.as_ref().map(|(key, run)| (key, run)),
            )
        };
        self.event_ledger().append(&event)?;
        Ok(event.session_id)
    }
}

/// A large input keeps only the paths that it names.
fn shrunk(input: &Value) -> Value {
    if input.to_string().len() <= TOOL_INPUT_LIMIT {
        return input.clone();
    }
    let is_path = |(key, value): &(&String, &Value)| {
        (key.to_lowercase().ends_with("path") || *key == "files")
            && value.to_string().len() <= TOOL_INPUT_LIMIT
    };
    let paths = input.as_object().into_iter().flatten().filter(is_path);
    let mut kept: Map<_, _> = paths
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect();
    kept.insert("truncated".to_owned(), true.into());
    kept.into()
}
