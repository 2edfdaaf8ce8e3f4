//! What it means for the hosts to be well again, and waiting for that.

use std::time::{Duration, Instant};

use runtime::lock;
use serde_json::{Value, json};

use crate::host::Host;
use crate::report::Check;
use crate::soak::Soak;
use crate::tasks::{self, Stage, Task};

const POLL: Duration = Duration::from_millis(700);
/// A task of each host's, which is never armed, and whose name shows how new a board's news is.
const PROBE: &str = "probe";

/// Waits while the work goes on, so each condition need only have held once, in its turn.
pub(crate) fn await_recovery(soak: &Soak) {
    let began = Instant::now();
    let mut waiter = Waiter::new(soak, began, soak.patience);
    waiter.until(Check::Recovery, || of_hosts(soak, not_serving));
    let mark = probe(soak);
    waiter.until(Check::Recovery, || {
        let open = soak.tasks.list(|task| task.stage != Stage::Closed).len();
        Vec::from_iter((open < soak.tasks.workers * 3 / 4).then(|| "tasks are few".to_owned()))
    });
    let mut unsettled = soak.tasks.list(|task| task.stage != Stage::Closed);
    waiter.until(Check::Recovery, || {
        let current = soak.tasks.list(|task| task.stage != Stage::Closed);
        let is_unsettled = |now: &Task| unsettled.iter().any(|it| it.id == now.id);
        let current = current.into_iter().filter(is_unsettled);
        unsettled = current.filter(|task| !is_settled(task)).collect();
        let name = |task: &Task| format!("{} on {}", task.id, soak.hosts[task.host].name);
        let complaint = |task| format!("{} has no worker, or has not closed", name(task));
        unsettled.iter().map(complaint).collect()
    });
    waiter.until(Check::MessageKept, || soak.mail.missing(soak, began));
    waiter.until(Check::Recovery, || {
        of_hosts(soak, |_, host| behind(soak, host, &mark))
    });
    waiter.until(Check::Recovery, || of_hosts(soak, ailments));
    waiter.finish();
}

/// With the work stopped, every message arrives and nothing is left on its way.
pub(crate) fn await_rest(soak: &Soak, patience: Duration) {
    let began = Instant::now();
    let mut waiter = Waiter::new(soak, began, patience);
    waiter.until(Check::Recovery, || of_hosts(soak, not_serving));
    waiter.until(Check::MessageKept, || soak.mail.missing(soak, began));
    waiter.until(Check::Recovery, || of_hosts(soak, backlog));
    waiter.until(Check::Recovery, || of_hosts(soak, ailments));
    waiter.finish();
}

struct Waiter<'a> {
    soak: &'a Soak,
    began: Instant,
    patience: Duration,
    /// The last thing that was waited for.
    slowest: Option<String>,
}

impl<'a> Waiter<'a> {
    fn new(soak: &'a Soak, began: Instant, patience: Duration) -> Self {
        Self {
            soak,
            began,
            patience,
            slowest: None,
        }
    }

    fn until(&mut self, check: Check, mut complaints: impl FnMut() -> Vec<String>) {
        loop {
            let complaints = complaints();
            let Some(first) = complaints.first() else {
                return;
            };
            self.slowest = Some(first.clone());
            if self.began.elapsed() > self.patience {
                let worst = complaints.into_iter().take(5);
                return worst.for_each(|what| self.soak.report.fail(check, what));
            }
            std::thread::sleep(POLL);
        }
    }

    fn finish(self) {
        if !self.soak.report.has_failed() {
            self.soak.report.pass(Check::Recovery, 1);
            let seconds = self.began.elapsed().as_secs();
            let last = self.slowest.map(|it| format!(" (until then, {it:.90})"));
            let last = last.unwrap_or_default();
            (self.soak.report).say(format_args!("well after {seconds} s{last}"));
        }
    }
}

fn of_hosts(soak: &Soak, complaints: impl Fn(&Soak, &Host) -> Vec<String>) -> Vec<String> {
    let each = soak.hosts.iter().flat_map(|host| {
        let complaints = complaints(soak, host).into_iter();
        complaints.map(|what| format!("on {}, {what}", host.name))
    });
    each.collect()
}

/// A daemon may refuse to start while a fault lasts. One that has served must not end.
fn not_serving(soak: &Soak, host: &Host) -> Vec<String> {
    let has_ended = host.daemon_process().is_none();
    let fault = format!("the daemon of {} ended by itself", host.name);
    let fault = (has_ended && host.has_served()).then_some(fault);
    soak.report.judge(Check::DaemonKept, fault);
    if has_ended {
        *lock(&host.daemon) = None;
        host.restart_daemon();
        soak.report.count("daemons that could not start at first");
    }
    let is_ready = host.ask("/version")["ready"] == true;
    Vec::from_iter((!is_ready).then(|| "the daemon does not serve".to_owned()))
}

/// It has a worker, and runs to spare for the next round.
fn is_settled(task: &Task) -> bool {
    task.stage == Stage::Armed
        && task.live_run().is_some()
        && !tasks::is_spent(task, &task.evidence.events())
}

/// Changes a file in each store behind its daemon's back.
fn probe(soak: &Soak) -> String {
    let mark = ulid::Ulid::generate().to_string();
    for host in &soak.hosts {
        let block = format!("kind: oneshot\n  host: {}", host.name);
        let text = format!("---\nname: {mark}\nstatus: open\nshuttle:\n  {block}\n---\n");
        host.write(host.fiber_path(&format!("{PROBE}-{}", host.name)), &text);
    }
    mark
}

fn behind(soak: &Soak, host: &Host, mark: &str) -> Vec<String> {
    let board = host.ask("/fibers/composite");
    let shows = |other: &&Host| {
        let is_probe = |row: &Value| row["origin"] == other.name && row["fiber"]["name"] == mark;
        board["origins"][other.name]["stale"] != true && items(&board["fibers"]).any(is_probe)
    };
    let unseen = soak.hosts.iter().filter(|other| !shows(other));
    let complaint = |other: &Host| format!("the board lacks a change made on {}", other.name);
    unseen.map(complaint).collect()
}

/// What the daemon itself says is wrong.
fn ailments(_: &Soak, host: &Host) -> Vec<String> {
    let (state, mesh) = (host.ask("/state"), host.ask("/mesh/hosts"));
    let health = &state["poll_health"];
    let lists = [
        &state["blocked"],
        &state["pending_launch"],
        &health["problems"],
        &health["degraded"],
    ];
    let unwell = lists.into_iter().filter(|list| **list != json!([]));
    let mut ailments: Vec<_> = unwell.map(|list| format!("/state has {list}")).collect();
    let links = items(&mesh["hosts"]).filter(|peer| peer["route"] == "direct");
    if links.count() != 2 {
        ailments.push("the mesh lacks a direct link".to_owned());
    }
    let tree = host.ask("/tree");
    let mut actors = vec![&tree];
    while let Some(actor) = actors.pop() {
        actors.extend(items(&actor["children"]));
        if actor["state"] != "running" && actor["state"] != "stopped" {
            ailments.push(format!("the actor {} is {}", actor["path"], actor["state"]));
        }
    }
    ailments
}

fn backlog(_: &Soak, host: &Host) -> Vec<String> {
    let mesh = host.ask("/mesh/hosts");
    let is_idle = |peer: &Value| peer["outbox"] == json!({}) && peer["held"] == 0;
    let is_clear = mesh["undecided"] == 0 && items(&mesh["hosts"]).all(is_idle);
    Vec::from_iter((!is_clear).then(|| format!("the mesh has a backlog: {mesh}")))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
