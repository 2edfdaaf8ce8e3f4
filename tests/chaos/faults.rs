//! The faults, and the dealing of them. A round's come together, and are lifted in any order.

use std::fs::File;
use std::io::Write;
use std::time::{Duration, Instant};

use clap::ValueEnum;
use e2e::Run;
use fastrand::Rng;
use nix::sys::signal::Signal;
use runtime::lock;
use serde_json::json;

use crate::app_server::AppServer;
use crate::host::Host;
use crate::isolation::set_limit;
use crate::process::Process;
use crate::soak::Soak;
use crate::tasks::{Stage, Task};

pub(crate) const FILLER: &str = "filler";
const EACH_ROUND: usize = 4;
/// Hosts stay within the hour of each other that a mesh allows.
const SKEW: i64 = 25 * 60;
const SHARED_JUMP: i64 = 6 * 60 * 60;

/// In the order of dealing, so that none needs a process that an earlier one has stopped.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub(crate) enum Fault {
    KillActors,
    JumpClock,
    CutLinks,
    FillDisk,
    ExhaustWatches,
    ExhaustDescriptors,
    KillWorkers,
    KillTmux,
    KillAppServer,
    KillDaemon,
    FreezeWorkers,
    FreezeTmux,
    FreezeAppServer,
    FreezeDaemon,
}

/// Ends a fault. It brings back only what a service manager or an administrator would.
type Lift<'a> = Box<dyn FnOnce() + 'a>;

pub(crate) struct Dealer {
    rng: Rng,
    kinds: Vec<Fault>,
    deck: Vec<Fault>,
    dealt: usize,
    /// The host whose daemon lasts the whole run, so that a leak has time to show.
    pub(crate) elder: usize,
    /// Each daemon's kills since it was last stopped on purpose.
    kills: [u8; 3],
    shared_jump: i64,
    skews: [i64; 3],
}

impl Dealer {
    pub(crate) fn new(mut rng: Rng, only: &[Fault]) -> Self {
        let kinds = if only.is_empty() {
            Fault::value_variants()
        } else {
            only
        };
        Self {
            elder: rng.usize(..3),
            rng,
            kinds: kinds.to_vec(),
            deck: Vec::new(),
            dealt: 0,
            kills: [0; 3],
            shared_jump: 0,
            skews: [0; 3],
        }
    }

    pub(crate) fn has_dealt_all(&self) -> bool {
        self.dealt >= self.kinds.len()
    }

    pub(crate) fn play_round(&mut self, soak: &Soak) {
        if self.deck.is_empty() {
            self.deck = self.kinds.clone();
            self.rng.shuffle(&mut self.deck);
        }
        let mut hand = (self.deck).split_off(self.deck.len().saturating_sub(EACH_ROUND));
        hand.sort();
        self.dealt += hand.len();
        // Faults that meet on one host find more than they do apart.
        let favourite = self.rng.usize(..3);
        let (mut lifts, mut told) = (Vec::new(), Vec::new());
        for fault in &hand {
            let mut n = [favourite, self.rng.usize(..3)][self.rng.usize(..2)];
            if *fault == Fault::KillDaemon && n == self.elder {
                n = (n + self.rng.usize(1..3)) % 3;
            }
            let mut rng = self.rng.fork();
            let name = fault.to_possible_value().expect("a fault has a name");
            let (detail, lift) = self.inflict(*fault, soak, n, &mut rng);
            told.push(format!(
                "{} {}{detail}",
                name.get_name(),
                soak.hosts[n].name
            ));
            soak.report.count(format!("fault: {}", name.get_name()));
            lifts.push(lift);
        }
        // One in five outlasts the product's timeouts.
        let seconds = [self.rng.u64(20..35), self.rng.u64(2..8)][self.rng.usize(..5).min(1)];
        let line = told.join("; ");
        soak.report.say(format_args!("for {seconds} s: {line}"));
        wait(soak, Duration::from_secs(seconds));
        self.rng.shuffle(&mut lifts);
        for lift in lifts {
            lift();
            wait(soak, Duration::from_millis(self.rng.u64(..1500)));
        }
    }

    fn inflict<'a>(
        &mut self,
        fault: Fault,
        soak: &'a Soak,
        n: usize,
        rng: &mut Rng,
    ) -> (String, Lift<'a>) {
        let host = &soak.hosts[n];
        let nothing = || Box::new(|| {});
        let lift: Lift<'a> = match fault {
            Fault::KillActors => return (kill_actors(soak, host, rng), nothing()),
            Fault::JumpClock => return (self.jump_clock(soak, n, rng), nothing()),
            Fault::CutLinks => cut_links(soak, n, rng),
            Fault::FillDisk => fill_disk(host),
            Fault::ExhaustWatches => exhaust_watches(rng),
            Fault::ExhaustDescriptors => exhaust_descriptors(host, rng),
            Fault::KillWorkers => {
                kill(host, some_workers(soak, n, rng));
                nothing()
            }
            Fault::KillTmux => {
                kill(host, host.tmux_server());
                nothing()
            }
            Fault::KillAppServer => {
                let server = lock(&host.app_server).take();
                lock(&host.doomed).extend(server.as_ref().map(AppServer::pid));
                Box::new(|| *lock(&host.app_server) = Some(AppServer::start(host)))
            }
            Fault::KillDaemon => return self.kill_daemon(host, n),
            Fault::FreezeWorkers => freeze(some_workers(soak, n, rng)),
            Fault::FreezeTmux => freeze(Vec::from_iter(host.tmux_server())),
            Fault::FreezeAppServer => {
                let signal = |it| lock(&host.app_server).iter().for_each(|app| app.signal(it));
                signal(Signal::SIGSTOP);
                Box::new(move || signal(Signal::SIGCONT))
            }
            Fault::FreezeDaemon => freeze(Vec::from_iter(host.daemon_process())),
        };
        (String::new(), lift)
    }

    /// A third kill in a row would be a crash loop, which rightly waits for a person.
    fn kill_daemon<'a>(&mut self, host: &'a Host, n: usize) -> (String, Lift<'a>) {
        let daemon = lock(&host.daemon).take().expect("a daemon");
        self.kills[n] = (self.kills[n] + 1) % 3;
        let signal = match self.kills[n] {
            0 => Signal::SIGTERM,
            _ => Signal::SIGKILL,
        };
        daemon.signal(signal);
        let lift = move || {
            daemon.wait();
            host.restart_daemon();
        };
        (format!(" ({signal})"), Box::new(lift))
    }

    /// One host's, or every host's by much more. Clocks stay where they are put.
    fn jump_clock(&mut self, soak: &Soak, n: usize, rng: &mut Rng) -> String {
        match rng.u8(..3) {
            0 => self.shared_jump = rng.i64(-SHARED_JUMP..SHARED_JUMP),
            _ => self.skews[n] = rng.i64(-SKEW..SKEW),
        }
        let offsets = self.skews.map(|skew| skew + self.shared_jump);
        for (host, offset) in soak.hosts.iter().zip(offsets) {
            host.set_clock(offset);
        }
        format!(" (now {offsets:?} s out)")
    }
}

/// Meanwhile, it takes whatever space is freed on a disk that is to be full.
fn wait(soak: &Soak, time: Duration) {
    let until = Instant::now() + time;
    while Instant::now() < until {
        soak.hosts.iter().for_each(top_up);
        std::thread::sleep(Duration::from_millis(250));
    }
}

fn fill_disk(host: &Host) -> Lift<'_> {
    let filler = host.disk().join(FILLER);
    File::create(&filler).expect("make the filler");
    top_up(host);
    Box::new(|| std::fs::remove_file(filler).expect("remove the filler"))
}

fn top_up(host: &Host) {
    static BLOCK: [u8; 1 << 16] = [0; 1 << 16];
    if let Ok(mut filler) = File::options().append(true).open(host.disk().join(FILLER)) {
        while filler.write_all(&BLOCK).is_ok() {}
    }
}

/// Too few to make a supervisor give up. Each level of the tree is as likely as its branches.
fn kill_actors(soak: &Soak, host: &Host, rng: &mut Rng) -> String {
    let tree = host.ask("/tree");
    let mut paths = Vec::new();
    for _ in 0..5 {
        let mut node = &tree;
        while let Some(child) = node["children"].as_array().and_then(|it| rng.choice(it)) {
            node = child;
            if rng.u8(..4) == 0 {
                break;
            }
        }
        paths.extend(node["path"].as_str());
    }
    // The listener would not be there for the rest.
    paths.sort_by_key(|path| path.starts_with("api"));
    for path in &paths {
        if host.acknowledges("/tree/kill", &json!({"path": path})) {
            soak.report.count("actors killed");
        }
    }
    format!(" ({})", paths.join(", "))
}

/// From one other host, which leaves a relay, or from both.
fn cut_links<'a>(soak: &'a Soak, n: usize, rng: &mut Rng) -> Lift<'a> {
    let spared = (n + rng.usize(..3)) % 3;
    let is_cut = |ends: &[usize; 2]| ends.contains(&n) && (spared == n || !ends.contains(&spared));
    let cables = soak.cables.iter().filter(|(ends, _)| is_cut(ends));
    let cables: Vec<_> = cables.map(|(_, cable)| cable).collect();
    cables.iter().for_each(|cable| cable.cut());
    Box::new(move || cables.iter().for_each(|cable| cable.mend()))
}

/// The hosts share a user, so all three go without.
fn exhaust_watches<'a>(rng: &mut Rng) -> Lift<'a> {
    let limits = &["max_inotify_watches", "max_inotify_instances"][..rng.usize(1..=2)];
    let old: Vec<_> = limits.iter().map(|it| (it, set_limit(it, "0"))).collect();
    Box::new(move || old.iter().for_each(|(it, old)| drop(set_limit(it, old))))
}

/// None is left, or so few that work fails half done.
fn exhaust_descriptors<'a>(host: &'a Host, rng: &mut Rng) -> Lift<'a> {
    let daemon = host.daemon_process().expect("a daemon");
    let is_free = |fd: &usize| std::fs::read_link(format!("/proc/{}/fd/{fd}", daemon.pid)).is_err();
    let limit = (0..).filter(is_free).nth(rng.usize(..4)).unwrap_or(0);
    let prlimit = |pid: u32, args: &[&str]| {
        let mut command = std::process::Command::new("prlimit");
        Run::of(command.arg(format!("--pid={pid}")).args(args)).stdout
    };
    let old = prlimit(daemon.pid, &["--nofile", "--noheadings", "--output=SOFT"]);
    prlimit(daemon.pid, &[&format!("--nofile={limit}:")]);
    Box::new(move || {
        // A tmux server that began meanwhile has inherited the limit. It may be frozen.
        let servers = host.run("pgrep", ["^tmux"]).stdout;
        for pid in servers.lines().flat_map(str::parse).chain([daemon.pid]) {
            prlimit(pid, &[&format!("--nofile={}:", old.trim())]);
        }
    })
}

fn some_workers(soak: &Soak, n: usize, rng: &mut Rng) -> Vec<Process> {
    let is_in_tmux = |task: &Task| task.host == n && task.stage == Stage::Armed && !task.is_thread;
    let tasks = rng.choose_multiple(soak.tasks.list(is_in_tmux), 5);
    let runs = tasks.iter().filter_map(Task::live_run);
    runs.map(|run| run.worker).collect()
}

fn kill(host: &Host, processes: impl IntoIterator<Item = Process>) {
    for process in processes {
        lock(&host.doomed).insert(process.pid);
        process.signal(Signal::SIGKILL);
    }
}

fn freeze<'a>(processes: Vec<Process>) -> Lift<'a> {
    processes.iter().for_each(|it| it.signal(Signal::SIGSTOP));
    Box::new(move || processes.iter().for_each(|it| it.signal(Signal::SIGCONT)))
}
