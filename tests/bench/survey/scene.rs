//! A host of one size with its daemon running, and what a step costs there.

use std::time::{Duration, Instant};

use e2e::{Daemon, HOST, Run, Sandbox, ScriptedAgent};
use jiff::Timestamp;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use serde_json::{Value, json};

use super::cases::Case;
use super::past::{self, DAY, MESSAGES_A_DAY};
use crate::daemon::resident_mib;
use crate::messages;
use crate::store::Spec;

/// The daemon is at rest once it has used no CPU for this long, or after a boot, for that long.
const REST: Duration = Duration::from_millis(4);
const REST_AFTER_BOOT: Duration = Duration::from_millis(300);

#[derive(Clone, Copy, Default)]
pub(super) struct Cost {
    pub(super) clock: Duration,
    /// The CPU time of the command, and of the programs that it ran.
    pub(super) command: Duration,
    /// The daemon's, until it is at rest again.
    pub(super) daemon: Duration,
}

impl Cost {
    pub(super) fn cpu(self) -> Duration {
        self.command + self.daemon
    }
}

pub(super) struct Scene {
    /// Up to the daemon's first answer, but with the CPU time of all that follows.
    pub(super) start: Cost,
    pub(super) resident_mib: f64,
    names: Vec<(&'static str, String)>,
    count: usize,
    /// What the last step gave.
    out: String,
    caller: ScriptedAgent,
    _sink: ScriptedAgent,
    daemon: Daemon,
    pub(super) sandbox: Sandbox,
}

impl Scene {
    pub(super) fn new(spec: &Spec, days: i64, boots: usize) -> Self {
        let sandbox = Sandbox::with_puppet();
        let limits = json!({"per_second": 1_000_000, "burst": 1_000_000, "retention_days": 400});
        sandbox.write(
            sandbox.paths().mesh_config,
            &json!({"limits": limits}).to_string(),
        );
        let now = Timestamp::now().as_millisecond();
        let subject = past::write(&sandbox, days, now);
        let message = fill_ledger(&sandbox, days as usize * MESSAGES_A_DAY);
        let ids = spec.write(&sandbox).ids;
        let is_plain =
            |id: &&String| id.contains('/') && !sandbox.fiber_text(id).contains("shuttle:");
        let note = ids.iter().rfind(is_plain).expect("a nested note").clone();
        let (parent, leaf) = note.rsplit_once('/').expect("a parent");
        write_fiber(&sandbox, "subject", &subject.uid, "closed oneshot");
        // One pack is written several times sooner than as many loose objects.
        sandbox.sh(
            "felt init; git -c core.bigFileThreshold=1 -c core.compression=0 add -A; git -c core.fsync=none commit -qm Notes
            git clone -q --bare --shared . ../origin; git remote add origin ../origin; git push -qu origin main",
        );
        let names = vec![
            ("$root", sandbox.root().display().to_string()),
            ("$project", sandbox.project().display().to_string()),
            (
                "$noteuid",
                sandbox
                    .felt(["show", &note, "--field", "id"])
                    .ok()
                    .trim()
                    .to_owned(),
            ),
            ("$note", note.clone()),
            ("$parent", parent.to_owned()),
            ("$leaf", leaf.to_owned()),
            ("$uid", subject.uid),
            ("$session", subject.session),
            ("$sha", subject.sha),
            ("$message", message),
            ("$yesterday", (now - DAY).to_string()),
            ("$now", now.to_string()),
        ];

        let (mut daemon, mut start) = boot(&sandbox);
        for _ in 1..boots {
            daemon.terminate();
            let cost;
            (daemon, cost) = boot(&sandbox);
            start = std::cmp::min_by_key(start, cost, |cost| cost.cpu());
        }
        let resident_mib = resident_mib(&sandbox, &daemon);
        sandbox.shuttle(["daemon", "release"]).ok();
        sandbox.write_task("worker", "active", "");
        sandbox.started("worker", 1);
        Self {
            caller: sandbox.scripted("caller"),
            _sink: sandbox.scripted("sink"),
            count: 0,
            out: String::new(),
            start,
            resident_mib,
            names,
            daemon,
            sandbox,
        }
    }

    /// The cheapest of some runs, since a busy machine only ever adds to the cost.
    pub(super) fn measure(&mut self, case: &Case, runs: usize) -> Result<Cost, String> {
        let mut costs = Vec::new();
        // The first run may fill a cache, so there is always a second.
        while costs.len() < runs.max(2) {
            self.count += 1;
            for step in &case.preparations {
                // One is refused if what it would do is so already.
                self.perform(step).ok();
            }
            let (daemon, command) = (at_rest(&self.daemon, REST), cpu_of_children());
            let began = Instant::now();
            match self.perform(case.step.trim_start_matches('!')) {
                Err(why) if !case.step.starts_with('!') => return Err(why),
                _ => costs.push(Cost {
                    clock: began.elapsed(),
                    command: cpu_of_children() - command,
                    daemon: at_rest(&self.daemon, REST) - daemon,
                }),
            }
        }
        Ok(costs
            .into_iter()
            .min_by_key(|cost| cost.cpu())
            .expect("a run"))
    }

    fn expanded(&self, step: &str) -> String {
        let mut step = step.to_owned();
        while let Some(start) = step.find("$out") {
            let end = step[start..]
                .find([',', '}', '"'])
                .map_or(step.len(), |end| start + end);
            let out: Value = serde_json::from_str(&self.out).unwrap_or_default();
            let value = out
                .pointer(&step[start + "$out".len()..end])
                .unwrap_or_default();
            step.replace_range(
                start..end,
                &value.as_str().map_or(value.to_string(), str::to_owned),
            );
        }
        let named = (self.names.iter()).fold(step, |step, (name, value)| step.replace(name, value));
        named.replace("$n", &self.count.to_string())
    }

    fn perform(&mut self, step: &str) -> Result<(), String> {
        let step = self.expanded(step);
        let (kind, rest) = step.split_once(' ').expect("a step has two words");
        let (name, body) = rest.split_once(' ').unwrap_or((rest, ""));
        let (sandbox, path) = (&self.sandbox, format!("/api/v1{name}"));
        self.out = match kind {
            "write" => write_fiber(sandbox, "scratch", "01K00000000000000000000000", rest),
            "MCP" => (self.caller).try_call(name, serde_json::from_str(body).expect("JSON"))?,
            "WS" => tungstenite::client::connect_with_config(
                sandbox.url().replacen("http", "ws", 1) + &path,
                Some(
                    tungstenite::protocol::WebSocketConfig::default()
                        .max_frame_size(None)
                        .max_message_size(None),
                ),
                0,
            )
            .and_then(|(mut socket, _)| socket.read())
            .map(|_| String::new())
            .map_err(|error| error.to_string())?,
            "GET" | "POST" => {
                let headers = [("content-type", "application/json")];
                match sandbox.request(kind, &path, &headers, body) {
                    Ok(reply) if reply.status < 300 => reply.text,
                    Ok(reply) => return Err(format!("{} {}", reply.status, reply.text)),
                    Err(error) => return Err(error.to_string()),
                }
            }
            program => {
                let (words, input) = rest.split_once(" <<< ").unwrap_or((rest, ""));
                let words = shlex::split(words).expect("closed quotes");
                match Run::with_stdin(sandbox.command(program).args(words), input) {
                    run if run.code == Some(0) => run.stdout,
                    run => return Err(run.stderr + &run.stdout),
                }
            }
        };
        Ok(())
    }
}

fn boot(sandbox: &Sandbox) -> (Daemon, Cost) {
    let began = Instant::now();
    let daemon = sandbox.start_daemon();
    let cost = Cost {
        clock: began.elapsed(),
        daemon: at_rest(&daemon, REST_AFTER_BOOT),
        ..Cost::default()
    };
    (daemon, cost)
}

/// `state` is a status, and a kind of task or `none`.
fn write_fiber(sandbox: &Sandbox, id: &str, uid: &str, state: &str) -> String {
    let project = sandbox.project();
    let (status, block) = match state.split_once(' ').expect("a status and a kind") {
        (status, "none") => (status, String::new()),
        (status, kind) => (
            status,
            format!(
                "shuttle:\n  kind: {kind}\n  host: {HOST}\n  agent: puppet\n  project_dir: {}\n",
                project.display()
            ),
        ),
    };
    let text =
        format!("---\nid: {uid}\nname: {id}\nstatus: {status}\n{block}---\nSee [[worker]].\n");
    sandbox.write(sandbox.fiber_path(id), &text);
    text
}

/// Stores about `count` messages, and returns the id of one to `caller`.
fn fill_ledger(sandbox: &Sandbox, count: usize) -> String {
    let daemon = sandbox.start_daemon();
    let (caller, mut sink) = (sandbox.scripted("caller"), sandbox.scripted("sink"));
    let finding =
        json!({"target": "loader", "severity": "low", "title": "It is slow", "ref": "notes.md"});
    sink.call("mesh_bank_finding", finding);
    sink.call("create_room", json!({"name": "log"}));
    (0..messages::PAGE).for_each(|_| drop(sink.send("#log", messages::BODY)));
    let message = sink.send("caller", "The last.");
    caller.received("The last.");
    daemon.terminate();
    messages::fill(sandbox, count);
    message
}

/// The daemon's CPU time, once that has stood still for `rest`.
fn at_rest(daemon: &Daemon, rest: Duration) -> Duration {
    loop {
        let before = cpu_time(daemon);
        std::thread::sleep(rest);
        if cpu_time(daemon) - before < rest / 50 {
            return cpu_time(daemon);
        }
    }
}

#[cfg(target_os = "linux")]
fn cpu_time(daemon: &Daemon) -> Duration {
    let clock =
        nix::time::clock_getcpuclockid(nix::unistd::Pid::from_raw(daemon.pid().cast_signed()));
    clock
        .and_then(|clock| clock.now())
        .expect("read the daemon's clock")
        .into()
}

/// Only Linux lets one process read another's clock.
#[cfg(not(target_os = "linux"))]
fn cpu_time(_: &Daemon) -> Duration {
    Duration::ZERO
}

fn cpu_of_children() -> Duration {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN).expect("read the usage");
    Duration::from_micros((usage.user_time() + usage.system_time()).num_microseconds() as u64)
}
