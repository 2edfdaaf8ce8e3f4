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
use crate::{Args, edits, files, messages, recovery, sabotage, tasks};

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

    /// No edit, message or order is given, and the hosts come to a steady state.
    pub(crate) fn is_resting(&self) -> bool {
        self.is_resting.load(SeqCst)
    }

    fn play(&self, args: &Args, length: Duration, mut rng: Rng) {
        let is_over = &AtomicBool::new(false);
        std::thread::scope(|scope| {
            for n in 0..HOSTS.len() {
                for work in [tasks::tend, tasks::order, edits::edit, messages::send] {
                    let mut rng = rng.fork();
                    scope.spawn(move || {
                        while !is_over.load(SeqCst) {
                            self.guard(|| work(self, n, &mut rng));
                            std::thread::sleep(Duration::from_millis(rng.u64(..2 * PACE_MS)));
                        }
                    });
                }
            }
            self.guard(|| self.deal_and_measure(args, length, rng.fork()));
            is_over.store(true, SeqCst);
        });
        self.tasks.judge_all(self);
        if !self.report.has_failed() || args.sabotage {
            files::check_at_rest(self);
        }
    }

    /// The first third warms everything up, and is the measure for the rest.
    fn deal_and_measure(&self, args: &Args, length: Duration, rng: Rng) {
        let mut dealer = Dealer::new(rng, &args.only);
        let elder = self.hosts[dealer.elder].name;
        self.report.say(format_args!("{elder}'s daemon is spared"));
        recovery::await_recovery(self);
        let began = Instant::now();
        let mut deal_until = |is_done: &dyn Fn(&Dealer) -> bool| {
            while !self.report.has_failed() && !args.sabotage && !is_done(&dealer) {
                self.is_resting.store(false, SeqCst);
                dealer.play_round(self);
                recovery::await_recovery(self);
                files::check(self);
            }
            if !self.report.has_failed() {
                self.is_resting.store(true, SeqCst);
                recovery::await_rest(self);
            }
        };
        deal_until(&|_| began.elapsed() >= length / 3);
        let early = Gauges::read(self);
        if args.sabotage {
            sabotage::break_everything(self);
        } else {
            deal_until(&|dealer| began.elapsed() >= length && dealer.has_dealt_all());
        }
        if !self.report.has_failed() || args.sabotage {
            Gauges::read(self).judge(self, &early);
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
