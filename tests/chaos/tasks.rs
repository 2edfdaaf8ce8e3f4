//! Keeping each host's tasks coming and going, and judging each by its workers' evidence.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use fastrand::Rng;
use runtime::lock;
use serde_json::json;

use crate::evidence::{self, Event, Evidence, Run};
use crate::host::{AGENT, Host};
use crate::report::Check;
use crate::soak::Soak;
use crate::{edits, worker};

/// A task is closed once it has had this many runs, as five short ones would rightly park it.
const MOST_RUNS: usize = 3;
/// A thread's script is finite.
const THREAD_LIFE: Duration = Duration::from_secs(45);
/// How long a closed task is left for a second run to show, before it is deleted.
const AFTERLIFE: Duration = Duration::from_secs(15);
/// Reading every task's evidence at each turn would cost more than the daemons do.
const SWEEP: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub(crate) struct Task {
    pub(crate) id: String,
    pub(crate) host: usize,
    pub(crate) is_thread: bool,
    pub(crate) stage: Stage,
    pub(crate) evidence: Evidence,
    /// Those whose writing was acknowledged.
    pub(crate) tags: Vec<String>,
    /// Edits and sends that are under way.
    pub(crate) users: usize,
    since: Instant,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stage {
    Wanted,
    Armed,
    /// It gets no more messages, and is closed once it has them all.
    Retiring,
    Closed,
}

impl Task {
    pub(crate) fn live_run(&self) -> Option<Run> {
        let last = evidence::runs(&self.evidence.events()).pop();
        last.filter(|run| run.worker.is_alive())
    }

    pub(crate) fn body(&self) -> String {
        format!("The work of {}.\n", self.id).repeat(200)
    }
}

pub(crate) struct Tasks {
    all: Mutex<BTreeMap<String, Task>>,
    evidence: PathBuf,
    pub(crate) workers: usize,
    serial: AtomicUsize,
    swept: Mutex<[Instant; 3]>,
}

impl Tasks {
    pub(crate) fn new(evidence: PathBuf, workers: usize) -> Self {
        Self {
            all: Mutex::default(),
            evidence,
            workers,
            serial: AtomicUsize::new(0),
            swept: Mutex::new([Instant::now(); 3]),
        }
    }

    pub(crate) fn list(&self, is_wanted: impl Fn(&Task) -> bool) -> Vec<Task> {
        let all = lock(&self.all);
        all.values().filter(|it| is_wanted(it)).cloned().collect()
    }

    /// Runs `work` on one, which is neither closed for want of mail nor deleted meanwhile.
    pub(crate) fn with_one<T>(
        &self,
        rng: &mut Rng,
        is_wanted: impl Fn(&Task) -> bool,
        work: impl FnOnce(&Task) -> T,
    ) -> Option<T> {
        let task = {
            let mut all = lock(&self.all);
            let wanted: Vec<_> = all.values_mut().filter(|it| is_wanted(it)).collect();
            let task = rng.choice(wanted)?;
            task.users += 1;
            task.clone()
        };
        let result = work(&task);
        self.update(&task.id, |task| task.users -= 1);
        Some(result)
    }

    pub(crate) fn update(&self, id: &str, change: impl FnOnce(&mut Task)) {
        lock(&self.all).get_mut(id).map(change);
    }

    fn advance(&self, id: &str, stage: Stage) {
        self.update(id, |task| {
            (task.stage, task.since) = (stage, Instant::now())
        });
    }

    /// Tops the host up to its share, of which one is a thread.
    fn want_enough(&self, host: usize) {
        let open = self.list(|task| task.host == host && task.stage != Stage::Closed);
        let mut has_thread = open.iter().any(|task| task.is_thread);
        for _ in open.len()..(self.workers + host) / 3 {
            let id = format!("task-{}", self.serial.fetch_add(1, SeqCst));
            let task = Task {
                host,
                is_thread: !std::mem::replace(&mut has_thread, true),
                stage: Stage::Wanted,
                evidence: Evidence::of(&self.evidence, &id),
                tags: Vec::new(),
                users: 0,
                since: Instant::now(),
                id: id.clone(),
            };
            lock(&self.all).insert(id, task);
        }
    }

    pub(crate) fn judge_all(&self, soak: &Soak) {
        for task in self.list(|task| task.stage != Stage::Wanted) {
            judge_finally(soak, &task);
        }
    }
}

/// Now and then, has one of a host's tasks closed or handed off.
pub(crate) fn order(soak: &Soak, n: usize, rng: &mut Rng) {
    if soak.is_resting() {
        return;
    }
    let (host, tasks) = (&soak.hosts[n], &soak.tasks);
    let is_armed = |task: &Task| task.host == n && task.stage == Stage::Armed && !task.is_thread;
    if let Some(task) = rng.choice(tasks.list(is_armed)) {
        match (rng.u8(..8), &evidence::runs(&task.evidence.events())[..]) {
            (0, [_, ..]) => tasks.advance(&task.id, Stage::Retiring),
            (1, [run]) => {
                lock(&host.doomed).insert(run.worker.pid);
                run.worker.signal(worker::HAND_OFF);
                soak.report.count("handoffs ordered");
            }
            _ => {}
        }
    }
}

/// Makes the tasks that a host lacks, and moves the others along.
pub(crate) fn tend(soak: &Soak, n: usize, _: &mut Rng) {
    let (host, tasks) = (&soak.hosts[n], &soak.tasks);
    tasks.want_enough(n);
    for task in tasks.list(|task| task.host == n && task.stage == Stage::Wanted) {
        if !create(soak, host, &task) {
            break;
        }
    }
    let is_sweep = lock(&tasks.swept)[n].elapsed() >= SWEEP;
    if is_sweep {
        lock(&tasks.swept)[n] = Instant::now();
    }
    for task in tasks.list(|task| task.host == n && (is_sweep || task.stage == Stage::Retiring)) {
        move_on(soak, &task);
    }
}

fn create(soak: &Soak, host: &Host, task: &Task) -> bool {
    let block = match task.is_thread {
        true => {
            json!({"agent": "mock-codex", "surface": "app", "kind": "oneshot", "project_dir": host.project()})
        }
        false => json!({"agent": AGENT, "kind": "oneshot", "project_dir": host.project()}),
    };
    let fiber = json!({"id": task.id, "name": task.id, "body": task.body(), "frontmatter": {"shuttle": block}});
    // A request that got no answer may have been carried out.
    let is_made = host.acknowledges("/fiber/create", &fiber) || host.fiber_path(&task.id).exists();
    if is_made {
        soak.tasks.advance(&task.id, Stage::Armed);
        soak.report.count("tasks made");
    }
    is_made
}

pub(crate) fn is_spent(task: &Task, events: &[Event]) -> bool {
    evidence::runs(events).len() >= MOST_RUNS
        || task.is_thread && task.since.elapsed() > THREAD_LIFE
}

fn move_on(soak: &Soak, task: &Task) {
    let (host, events) = (&soak.hosts[task.host], judge_runs(soak, task).0);
    match task.stage {
        Stage::Armed if is_spent(task, &events) => soak.tasks.advance(&task.id, Stage::Retiring),
        // A worker may be killed between closing its task and saying so.
        Stage::Retiring if host.fiber_text(&task.id).contains("\nstatus: closed\n") => {
            soak.tasks.advance(&task.id, Stage::Closed);
            soak.report.count("tasks closed");
        }
        Stage::Retiring if task.users == 0 && !soak.mail.is_due(soak, &task.evidence.history()) => {
            if let Some(run) = task.live_run() {
                lock(&host.doomed).insert(run.worker.pid);
                run.worker.signal(worker::CLOSE);
            }
        }
        Stage::Closed if task.users == 0 && task.since.elapsed() > AFTERLIFE => {
            judge_finally(soak, task);
            lock(&soak.tasks.all).remove(&task.id);
            soak.mail.forget(&task.evidence.history());
            if !soak.report.has_failed() {
                let file = host.fiber_path(&task.id);
                std::fs::remove_dir_all(file.parent().expect("a fiber has a folder")).ok();
            }
        }
        _ => {}
    }
}

/// Also returns how many of its runs have ended.
fn judge_runs(soak: &Soak, task: &Task) -> (Vec<Event>, usize) {
    let (host, events) = (&soak.hosts[task.host], task.evidence.events());
    let name = format!("{} on {}", task.id, host.name);
    if let Some(how) = evidence::second_run(&events) {
        soak.report.fail(Check::RunsOnce, format!("{name} {how}"));
    }
    let mut ended = evidence::runs(&events);
    ended.retain(|run| !run.worker.is_alive());
    for Run { worker, server } in &ended {
        let doomed = lock(&host.doomed);
        if !doomed.contains(&worker.pid) && !doomed.contains(server) {
            let what = format!("{name} lost its worker, process {}", worker.pid);
            soak.report.fail(Check::WorkerKept, what);
        }
    }
    (events, ended.len())
}

fn judge_finally(soak: &Soak, task: &Task) {
    let (events, ends) = judge_runs(soak, task);
    let runs = evidence::runs(&events).len();
    soak.report.pass(Check::RunsOnce, runs);
    soak.report.pass(Check::WorkerKept, ends);
    if task.is_thread {
        (0..runs).for_each(|_| soak.report.count("runs in an App Server"));
    }
    edits::judge(soak, task);
}
