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
    let mut waiter = Waiter::new(soak, soak.patience);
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
    for host in &soak.hosts {
        waiter.until(Check::Recovery, || ailments(host));
    }
    let mut idle = of_hosts(soak, idle_actors);
    waiter.until(Check::Recovery, || {
        let still = of_hosts(soak, idle_actors);
        idle.retain(|actor| still.contains(actor));
        idle.clone()
    });
    waiter.finish("well");
}

/// With the work stopped, every message arrives, closed tasks go, and nothing is left on its way.
pub(crate) fn await_rest(soak: &Soak) {
    let mut waiter = Waiter::new(soak, soak.patience);
    waiter.until(Check::Recovery, || {
        let is_passing = |task: &Task| !task.is_thread && (task.users > 0 || !is_settled(task));
        let complaint = |task: &Task| format!("{} has not come to rest", task.id);
        let tasks = soak.tasks.list(|_| true);
        tasks
            .iter()
            .filter(|task| is_passing(task))
            .map(complaint)
            .collect()
    });
    waiter.until_all_has_come();
}

/// The last part of that, with no time allowed.
pub(crate) fn demand_rest(soak: &Soak) {
    Waiter::new(soak, Duration::ZERO).until_all_has_come();
}

struct Waiter<'a> {
    soak: &'a Soak,
    began: Instant,
    /// How long to wait while the complaints get no fewer. A loaded machine is slow, but gets on.
    patience: Duration,
    /// The longest wait, and what it was for in the end.
    slowest: (Duration, String),
}

impl<'a> Waiter<'a> {
    fn new(soak: &'a Soak, patience: Duration) -> Self {
        Self {
            soak,
            began: Instant::now(),
            patience,
            slowest: Default::default(),
        }
    }

    fn until(&mut self, check: Check, mut complaints: impl FnMut() -> Vec<String>) {
        let began = Instant::now();
        let (mut fewest, mut since) = (usize::MAX, began);
        loop {
            let complaints = complaints();
            let Some(first) = complaints.first() else {
                return;
            };
            if began.elapsed() > self.slowest.0 {
                self.slowest = (began.elapsed(), first.clone());
            }
            if complaints.len() < fewest {
                (fewest, since) = (complaints.len(), Instant::now());
            }
            if since.elapsed() >= self.patience {
                self.patience = Duration::ZERO;
                let worst = complaints.into_iter().take(5);
                return worst.for_each(|what| self.soak.report.fail(check, what));
            }
            std::thread::sleep(POLL);
        }
    }

    fn until_all_has_come(mut self) {
        let soak = self.soak;
        self.until(Check::Recovery, || of_hosts(soak, not_serving));
        self.until(Check::MessageKept, || {
            soak.mail.missing(soak, Instant::now())
        });
        self.until(Check::Recovery, || of_hosts(soak, backlog));
        self.finish("at rest");
    }

    fn finish(self, state: &str) {
        if !self.soak.report.has_failed() {
            self.soak.report.pass(Check::Recovery, 1);
            let (seconds, (_, slowest)) = (self.began.elapsed().as_secs(), self.slowest);
            let why = if seconds < 10 { "" } else { &slowest };
            let line = format!("{state} after {seconds} s  {why:.90}");
            self.soak.report.say(line.trim_end());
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
fn ailments(host: &Host) -> Vec<String> {
    let (state, mesh) = (host.ask("/state"), host.ask("/mesh/hosts"));
    let health = &state["poll_health"];
    let lists = [
        &state["blocked"],
        &state["pending_launch"],
        &health["problems"],
        &health["degraded"],
    ];
    let unwell = lists.into_iter().filter(|list| **list != json!([]));
    let mut ailments: Vec<_> = unwell
        .map(|list| format!("{}'s /state has {list}", host.name))
        .collect();
    // The route itself may be a relay, for as long as a loaded machine makes receipts late.
    let rungs = items(&mesh["hosts"]).flat_map(|peer| items(&peer["rungs"]));
    let links = rungs.filter(|it| it["rung"] == "direct" && it["is_open"] == true);
    if links.count() != 2 {
        ailments.push(format!("{} lacks a direct link", host.name));
    }
    ailments
}

fn idle_actors(_: &Soak, host: &Host) -> Vec<String> {
    let (tree, mut ailments) = (host.ask("/tree"), Vec::new());
    let mut actors = vec![&tree];
    while let Some(actor) = actors.pop() {
        actors.extend(items(&actor["children"]));
        if actor["state"] != "running" && actor["state"] != "stopped" {
            ailments.push(format!("the actor {} is not running", actor["path"]));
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
