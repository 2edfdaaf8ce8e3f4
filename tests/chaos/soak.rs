//! The run as a whole: the hosts, the work that never stops, and the rounds of faults.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use e2e::{Cable, wait_until};
use fastrand::Rng;
use runtime::lock;

use crate::faults::Dealer;
use crate::gauges::Gauges;
use crate::host::Host;
use crate::messages::Mail;
use crate::report::{Check, Report};
use crate::tasks::Tasks;
use crate::{Args, edits, files, recovery, sabotage};

/// The first is the mesh's home.
const HOSTS: [&str; 3] = ["a", "b", "c"];
/// The mean pause between two pieces of one kind of work, on one host.
const PACE_MS: u64 = 700;

pub(crate) struct Soak {
    pub(crate) report: Report,
    pub(crate) tasks: Tasks,
    pub(crate) mail: Mail,
    /// Each with the hosts at its near and far ends.
    pub(crate) cables: Vec<([usize; 2], Cable)>,
    pub(crate) hosts: [Host; 3],
    pub(crate) patience: Duration,
    pub(crate) out: PathBuf,
    is_resting: AtomicBool,
}

pub(crate) fn run(args: &Args) -> ExitCode {
    let seed = args.seed.unwrap_or_else(|| fastrand::u64(..1_000_000));
    let (workers, minutes) = (args.workers, args.minutes);
    println!("Seed {seed}, {workers} workers, {minutes} minutes");
    let soak = Soak::start(args, seed);
    let length = Duration::from_secs_f64(minutes * 60.0);
    let (finished, finish) = channel::<()>();
    std::thread::scope(|scope| {
        let soak = &soak;
        scope.spawn(move || {
            let limit = length + soak.patience * 8;
            if finish.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) {
                let what = "the soak is stuck on a command that never ended".to_owned();
                soak.report.fail(Check::Recovery, what);
                soak.save();
                soak.conclude(seed);
                std::process::exit(1);
            }
        });
        soak.guard(|| soak.play(args, length, Rng::with_seed(seed)));
        drop(finished);
    });
    if soak.report.has_failed() {
        soak.save();
    }
    soak.conclude(seed)
}

impl Soak {
    fn start(args: &Args, seed: u64) -> Self {
        let own = std::env::current_exe().expect("find this program");
        let parent = args.out.as_deref().or(own.parent());
        let dir = tempfile::Builder::new()
            .prefix(&format!("chaos-{seed}-"))
            .tempdir_in(parent.expect("a program has a directory"));
        let out = dir.expect("make a directory for the evidence").keep();
        let evidence = out.join("evidence");
        std::fs::create_dir(&evidence).expect("make a directory for the evidence");

        let report = Report::new();
        let hosts = HOSTS.map(|name| Host::new(name, &evidence));
        let ends = (0..3).flat_map(|near| [1, 2].map(|step| [near, (near + step) % 3]));
        let cables: Vec<_> = ends.map(|it| (it, Cable::to(&hosts[it[1]]))).collect();
        for (n, host) in hosts.iter().enumerate() {
            let own = cables.iter().filter(|([near, _], _)| *near == n);
            host.list_remotes(own.map(|([_, far], cable)| (HOSTS[*far].into(), cable.url())));
            *lock(&host.daemon) = Some(host.start_daemon());
        }
        for host in &hosts[1..] {
            wait_until("a host joins the mesh", || {
                host.shuttle(["mesh", "join", HOSTS[0]]).code == Some(0)
            });
        }
        Self {
            report,
            tasks: Tasks::new(evidence, args.workers.into()),
            mail: Mail::new(&hosts),
            cables,
            hosts,
            patience: Duration::from_secs(args.patience),
            out,
            is_resting: AtomicBool::new(false),
        }
    }

    fn play(&self, args: &Args, length: Duration, mut rng: Rng) {
        type Work = fn(&Soak, usize, &mut Rng);
        let kinds: [Work; 3] = [crate::tasks::tend, edits::edit, crate::messages::send];
        let mut gauges = Gauges::default();
        std::thread::scope(|scope| {
            for (work, host) in kinds.iter().flat_map(|it| [0, 1, 2].map(|n| (it, n))) {
                let mut rng = rng.fork();
                scope.spawn(move || {
                    while !self.is_resting.load(SeqCst) {
                        self.guard(|| work(self, host, &mut rng));
                        std::thread::sleep(Duration::from_millis(rng.u64(..2 * PACE_MS)));
                    }
                });
            }
            self.guard(|| self.deal_rounds(args, length, rng.fork(), &mut gauges));
            self.is_resting.store(true, SeqCst);
        });
        if self.report.has_failed() {
            return;
        }
        if args.sabotage {
            sabotage::break_everything(self);
            recovery::await_rest(self, Duration::ZERO);
            sabotage::await_restart(self);
        } else {
            recovery::await_rest(self, self.patience);
        }
        gauges.judge(self);
        self.tasks.judge_all(self);
        if !self.report.has_failed() || args.sabotage {
            files::check_at_rest(self);
        }
    }

    fn deal_rounds(&self, args: &Args, length: Duration, rng: Rng, gauges: &mut Gauges) {
        let mut dealer = Dealer::new(rng, &args.only);
        let elder = self.hosts[dealer.elder].name;
        self.report.say(format_args!("{elder}'s daemon is spared"));
        recovery::await_recovery(self);
        let began = Instant::now();
        loop {
            // The first deck warms everything up, and is the measure for the rest.
            if began.elapsed() < length / 3 || !dealer.has_dealt_all() {
                gauges.note_early(self);
            }
            let has_more = !args.sabotage && !dealer.has_dealt_all();
            if self.report.has_failed() || began.elapsed() >= length && !has_more {
                return;
            }
            if !args.sabotage {
                dealer.play_round(self);
            }
            recovery::await_recovery(self);
            files::check(self);
        }
    }

    /// The rig panics when a program does not do what it must, which ends the run like any failure.
    fn guard(&self, work: impl FnOnce()) {
        if catch_unwind(AssertUnwindSafe(work)).is_err() {
            let what = "the soak could not go on; see the panic above".to_owned();
            self.report.fail(Check::Recovery, what);
        }
    }

    fn save(&self) {
        self.hosts.iter().for_each(|host| host.save(&self.out));
        self.mail.save(&self.out);
    }

    fn conclude(&self, seed: u64) -> ExitCode {
        if self.report.conclude() {
            std::fs::remove_dir_all(&self.out).ok();
            println!("\nSeed {seed}: everything held");
            return ExitCode::SUCCESS;
        }
        println!(
            "\nSeed {seed} failed. Start from the first FAILED line above, and look in {}:\n  \
             evidence/TASK.runs, .history   what each task's workers saw\n  \
             HOST/data/shuttle.log          the daemon's log, beside its records and ledger\n  \
             HOST/*.json, HOST/project      its last answers, and its store",
            self.out.display()
        );
        ExitCode::FAILURE
    }
}
