//! A fiber's sessions, from the ledgers.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use dispatch::history::{Availability, CommitRow, History, Receipt, RunRow, SessionRow, Window};
use harness::Harness;
use jiff::Timestamp;
use lifecycle::Key;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Args, address};
use crate::client::route;
use crate::context::Context;
use crate::output;

/// The fiber that the sessions belong to, and how it was found.
#[derive(Serialize)]
struct Owner {
    query: Option<String>,
    commit: Option<String>,
    session: Option<String>,
    fiber: String,
    uid: Key,
    status: Option<String>,
    tempered: Option<bool>,
}

#[derive(Serialize)]
struct Session {
    /// The newest of `events`.
    #[serde(flatten)]
    row: SessionRow,
    address: String,
    stale: bool,
    events: Vec<SessionRow>,
    runs: Vec<RunRow>,
    transcript: Receipt,
    #[serde(skip_serializing_if = "Option::is_none")]
    local_path: Option<PathBuf>,
}

pub(super) fn run(args: &Args, context: &Context) -> Result<()> {
    let history = History::new(context.env.clone());
    let owner = find_owner(args, context, &history)?;
    let mut sessions = sessions_of(&owner.uid, args, context, &history)?;
    let default_dir = || {
        context
            .env
            .paths()
            .transcript_cache
            .join(owner.uid.as_str())
    };
    let manifest = args.materialize.then(|| {
        let dir = std::path::absolute(args.dir.clone().unwrap_or_else(default_dir))?;
        materialize(context, &dir, &owner, &mut sessions)
            .with_context(|| format!("cannot copy the transcripts to {}", dir.display()))
    });
    let manifest = manifest.transpose()?;
    let mut text = table(&owner, &sessions);
    if let Some(manifest) = &manifest {
        text = format!("{text}\n\nManifest: {}", manifest.display());
    }
    match owner.session.is_some() || manifest.is_some() {
        true => context.show(
            &json!({"owner": owner, "manifest": manifest, "sessions": sessions}),
            text,
        ),
        false => context.show(&sessions, text),
    }
}

fn find_owner(args: &Args, context: &Context, history: &History) -> Result<Owner> {
    let commit = args
        .commit
        .as_ref()
        .map(|prefix| session_of_commit(prefix, context, history))
        .transpose()?;
    let (commit, session) = commit.unzip();
    let query = session
        .as_ref()
        .or(args.query.as_ref())
        .context("name a fiber or a session")?;
    let on_other_host = || {
        let rows = context.remote_records::<SessionRow>("/sessions/composite");
        rows.into_iter()
            .map(|(row, _)| row)
            .rfind(|row| row.session == *query)
    };
    // That takes every host's whole ledger, and most ids could be a session's.
    let may_be_session =
        || harness::is_session_id(query) && context.read_task(query, false).is_err();
    let row = (history.session(query)).or_else(|| may_be_session().then(on_other_host)?);
    if let (Some(commit), None) = (&commit, &row) {
        bail!("commit {commit} was made by session {query}, which was no fiber's worker");
    }
    let uid = row.as_ref().and_then(|row| row.uid.as_deref());
    let task = context.read_task(
        uid.or(row.as_ref().map(|row| &*row.fiber)).unwrap_or(query),
        row.is_none(),
    );
    let (fiber, uid, task) = match task {
        Ok(task) => (task.id.clone(), task.key.clone(), Some(task)),
        // History outlives a fiber.
        Err(error) => {
            let key = Key::of_uid(uid.unwrap_or(query));
            let last = history
                .sessions(Window::default(), Some(&key))
                .pop()
                .or_else(|| Some(remote_sessions(context, &key).pop()?.0))
                .ok_or(error)?;
            (last.fiber, key, None)
        }
    };
    Ok(Owner {
        query: args.query.clone(),
        commit,
        session: row.map(|row| row.session),
        fiber,
        uid,
        status: task
            .as_ref()
            .and_then(|task| Some(task.status.as_ref()?.as_str().to_owned())),
        tempered: task.and_then(|task| task.verdict),
    })
}

/// The commit's whole id, and the session that made it.
fn session_of_commit(
    prefix: &str,
    context: &Context,
    history: &History,
) -> Result<(String, String)> {
    let mut commits = history.commits_by_prefix(prefix);
    if commits.is_empty() {
        let theirs = context
            .remote_records::<CommitRow>("/commits/composite")
            .into_iter();
        commits.extend(theirs.map(|(row, _)| row));
        commits.retain(|row| row.sha.starts_with(&prefix.to_ascii_lowercase()));
    }
    let Some(commit) = commits.first() else {
        bail!("no agent is recorded as making a commit {prefix:?}");
    };
    if let Some(other) = commits.iter().find(|other| other.sha != commit.sha) {
        bail!(
            "{prefix:?} begins both {} and {}; give more of it",
            commit.sha,
            other.sha
        );
    }
    let session = commit
        .session
        .clone()
        .with_context(|| format!("commit {} was recorded with no session", commit.sha))?;
    Ok((commit.sha.clone(), session))
}

fn remote_sessions(context: &Context, key: &Key) -> Vec<(SessionRow, bool)> {
    context.remote_records(&route("/sessions/composite", &[("uid", key.as_str())]))
}

fn sessions_of(
    key: &Key,
    args: &Args,
    context: &Context,
    history: &History,
) -> Result<Vec<Session>> {
    let (rows, runs) = (
        history.sessions(Window::default(), Some(key)),
        history.runs(Window::default(), Some(key)),
    );
    let own = rows.into_iter().map(|row| (row, false));
    let mut rows: Vec<_> = own.chain(remote_sessions(context, key)).collect();
    rows.sort_by_key(|(row, _)| row.at);
    let mut sessions: Vec<Session> = Vec::new();
    for (row, stale) in rows {
        if let Some(known) = sessions
            .iter_mut()
            .find(|known| known.row.session == row.session)
        {
            known.events.push(row.clone());
            known.row = row;
            continue;
        }
        let host = row.host.clone().unwrap_or_else(|| history.host());
        let harness = Harness::from_name(row.harness.as_deref().unwrap_or_default());
        if args.admits(&host, harness) {
            sessions.push(Session {
                address: address(&host, harness, &row.session),
                stale,
                events: vec![row.clone()],
                runs: runs
                    .iter()
                    .filter(|run| run.session.as_ref() == Some(&row.session))
                    .cloned()
                    .collect(),
                transcript: context.receipt(&row.session, Some(&host))?,
                local_path: None,
                row,
            });
        }
    }
    Ok(sessions)
}

/// Returns the manifest's path.
fn materialize(
    context: &Context,
    dir: &Path,
    owner: &Owner,
    sessions: &mut [Session],
) -> Result<PathBuf> {
    let manifest = dir.join("manifest.json");
    let is_manifest = |text: &str| {
        let found: Value = serde_json::from_str(text).unwrap_or_default();
        found.get("owner").and(found.get("sessions")).is_some()
    };
    if fiber::fs::is_foreign(&manifest, is_manifest) {
        bail!(
            "{} is not a list of sessions, and would be overwritten; name another --dir",
            manifest.display()
        );
    }
    fiber::fs::create_private_dir(dir)?;
    for session in sessions.iter_mut() {
        let Some(source) = context.local_transcript(&mut session.transcript)? else {
            continue;
        };
        let (mut bytes, length) = (
            Vec::new(),
            session.transcript.byte_count.unwrap_or(u64::MAX),
        );
        std::fs::File::open(&source)?
            .take(length)
            .read_to_end(&mut bytes)?;
        let copy = dir.join(format!("{}.jsonl", session.row.session));
        // The directory may be the harness's own, where a copy would cut a growing file short.
        if fiber::fs::real_path(&source).ok() != fiber::fs::real_path(&copy).ok() {
            fiber::fs::replace(&copy, &bytes, 0o600)?;
        }
        session.local_path = Some(copy);
    }
    let text = format!("{:#}\n", json!({"owner": owner, "sessions": sessions}));
    fiber::fs::replace(&manifest, text.as_bytes(), 0o600)?;
    Ok(manifest)
}

fn table(owner: &Owner, sessions: &[Session]) -> String {
    if sessions.is_empty() {
        return format!("{} has had no session.", owner.fiber);
    }
    let row = |session: &Session| {
        let began = session
            .events
            .first()
            .and_then(|first| Timestamp::from_millisecond(first.at).ok());
        let tokens = session
            .runs
            .iter()
            .filter_map(|run| run.tokens)
            .reduce(std::ops::Add::add);
        let ending = session
            .runs
            .last()
            .filter(|last| Some(&last.run) == session.row.run.as_ref());
        [
            Some(session.row.session.clone()),
            began.map(output::when),
            session.row.agent.clone().or(session.row.harness.clone()),
            ending.and_then(|run| Some(json!(run.ending).as_str()?.replace('_', " "))),
            tokens.map(|tokens| tokens.total().to_string()),
            (session.transcript.source_path.clone()).map(|path| {
                match session.transcript.availability {
                    Availability::AvailableRemote => format!("{}:{path}", session.transcript.host),
                    _ => path,
                }
            }),
        ]
        .map(|cell| cell.unwrap_or("-".to_owned()))
    };
    let header = [
        "SESSION",
        "BEGAN",
        "AGENT",
        "ENDING",
        "TOKENS",
        "TRANSCRIPT",
    ];
    let table = output::headed(header, sessions.iter().map(row));
    format!("Sessions of {}:\n{table}", owner.fiber)
}
