//! What a busy host leaves behind: ledgers, records, transcripts, commits and messages.

use std::fmt::Write;

use e2e::{HOST, Run, Sandbox};
use jiff::Timestamp;
use serde_json::json;
use ulid::Ulid;

pub(super) const DAY: i64 = 86_400_000;
const RUNS_A_DAY: i64 = 50;
const RUNS_A_TASK: i64 = 5;
const EVENTS_A_RUN: i64 = 40;
pub(super) const MESSAGES_A_DAY: usize = 200;
/// The size at which the ledger of events is rotated. One older file is kept.
const EVENTS_FILE: usize = 64 << 20;
/// The task that the cases ask about, counted from the newest. Its runs were three days ago.
const SUBJECT: i64 = 3 * RUNS_A_DAY / RUNS_A_TASK;

/// The names by which the cases reach the subject's history.
pub(super) struct Subject {
    pub(super) uid: String,
    pub(super) session: String,
    pub(super) sha: String,
}

fn session_of(run: i64) -> String {
    format!("00000000-0000-4000-8000-{run:012}")
}

/// Writes `days` of history up to `now`, and commits it in the project's repository.
pub(super) fn write(sandbox: &Sandbox, days: i64, now: i64) -> Subject {
    let (paths, project, count) = (sandbox.paths(), sandbox.project(), days * RUNS_A_DAY);
    let start_of = |run: i64| now - (run + 1) * (DAY / RUNS_A_DAY);
    let uid_of = |task: i64| Ulid::from_parts(start_of((task + 1) * RUNS_A_TASK) as u64, 1);
    let shas = commit(sandbox, (0..count).rev().map(start_of));
    let (records, transcripts) = (
        paths.data_dir.join("records"),
        paths.claude_projects.join("-project"),
    );
    paths.create_data_dir().expect("make the data directory");
    for dir in [&records, &transcripts] {
        std::fs::create_dir_all(dir).expect("make a directory");
    }
    let (cwd, sent) = (project.display(), sandbox.write("sent.txt", "Results\n"));
    let [mut sessions, mut runs, mut commits, mut events] = [const { String::new() }; 4];
    for run in (0..count).rev() {
        let (task, at, session) = (run / RUNS_A_TASK, start_of(run), session_of(run));
        let (uid, end) = (uid_of(task).to_string(), at + 20 * 60_000);
        let fiber = if task == SUBJECT {
            "subject".to_owned()
        } else {
            format!("task-{task}")
        };
        let tmux = format!("{fiber}-{uid}-shuttle");
        let shared = format!(
            r#""fiber":"{fiber}","uid":"{uid}","session":"{session}","run":"run{run}","host":"{HOST}","agent":"puppet","harness":"claude""#
        );
        let tokens = r#"{"input":900,"output":4000,"cache_read":250000,"cache_write":20000}"#;
        let _ = writeln!(
            sessions,
            r#"{{{shared},"tmux":"{tmux}","at":{at},"kind":"dispatch"}}"#
        );
        let _ = writeln!(
            runs,
            r#"{{{shared},"surface":"cli","resumed":false,"started_at":{at},"ended_at":{end},"ending":"handed_off","exit_status":0,"tokens":{tokens}}}"#
        );
        let _ = writeln!(
            commits,
            r#"{{"at":{end},"kind":"commit","sha":"{}","subject":"Work","repo":"{cwd}","files":1,"insertions":1,"deletions":1,"session":"{session}","tmux":"{tmux}","cwd":"{cwd}"}}"#,
            shas[run as usize]
        );
        for step in 0..EVENTS_A_RUN {
            let what = match EVENTS_A_RUN - step {
                1 => r#""stop""#.to_owned(),
                2 => format!(r#""file_sent","files":[{}]"#, json!(sent)),
                _ => r#""pre_tool_use","tool":"Bash","toolInput":{"command":"cargo nextest run --workspace"}"#.to_owned(),
            };
            let at = at + step * 25_000;
            let _ = writeln!(
                events,
                r#"{{"id":"{session}-{at}","timestamp":{at},"type":{what},"sessionId":"{session}","cwd":"{cwd}","tmuxSession":"{tmux}","harness":"claude","originName":"{HOST}","uid":"{uid}"}}"#
            );
        }
        if events.len() >= EVENTS_FILE {
            put(
                paths.events.with_added_extension("1"),
                std::mem::take(&mut events),
            );
        }
        let time = Timestamp::from_millisecond(at).expect("a time");
        let said = json!({"type": "user", "timestamp": time, "cwd": project, "message": {"role": "user", "content": "Carry on."}});
        put(
            transcripts.join(format!("{session}.jsonl")),
            format!("{said}\n").repeat(20),
        );
        if run % RUNS_A_TASK == 0 {
            let last = json!({"token": format!("run{run}"), "dispatched_at": time, "ended_at": time, "ending": "closed",
                "agent": "puppet", "harness": "claude", "session_uuid": session, "exit": {"status": 0, "output": ""}});
            put(
                records.join(format!("{uid}.json")),
                json!({"version": 1, "last": last}).to_string(),
            );
        }
    }
    put(paths.data_dir.join("runs.jsonl"), runs);
    put(paths.sessions, sessions);
    put(paths.commits, commits);
    put(paths.events, events);
    let run = SUBJECT * RUNS_A_TASK;
    Subject {
        uid: uid_of(SUBJECT).to_string(),
        session: session_of(run),
        sha: shas[run as usize].clone(),
    }
}

fn put(path: std::path::PathBuf, text: String) {
    std::fs::write(path, text).expect("write some history");
}

/// Makes a commit at each time, and returns them, newest first.
fn commit(sandbox: &Sandbox, times: impl Iterator<Item = i64>) -> Vec<String> {
    let commit = |at: i64| {
        let seconds = at / 1000;
        format!(
            "commit refs/heads/main\ncommitter Test <test@example.com> {seconds} +0000\ndata 4\nWork\n\
            M 644 inline list.txt\ndata <<END\n{at}\nEND\n\n"
        )
    };
    sandbox.sh("git init -q -b main; git config gc.auto 0");
    let stream: String = times.map(commit).collect();
    Run::with_stdin(
        sandbox.command("git").args(["fast-import", "--quiet"]),
        &stream,
    )
    .ok();
    let shas = sandbox.sh("git reset -q --hard; git rev-list main");
    shas.lines().map(str::to_owned).collect()
}
