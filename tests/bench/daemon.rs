//! How soon the daemon acts, against a bare launch in tmux, and what it costs when idle.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use e2e::{Daemon, Sandbox, wait_until};
use nix::sys::signal::{Signal, kill};
use nix::sys::stat::Mode;
use nix::unistd::{Pid, mkfifo};
use serde_json::json;

use crate::store::{Spec, read_floor};
use crate::table::{Floor, heading, median, row, time};

pub(crate) const RUNS: usize = 21;
const BURST: usize = 50;
const CHAIN: usize = 1000;
const QUIET_WORKERS: usize = 30;
/// Left between samples, so that one's tail is not timed as part of the next.
const GAP: Duration = Duration::from_millis(100);

/// A host whose default agent reports its first action down one pipe, then obeys another.
pub(crate) struct Rig {
    pub(crate) sandbox: Sandbox,
    drafts: Vec<String>,
    starts: BufReader<File>,
    orders: File,
}

impl Rig {
    pub(crate) fn new(spec: &Spec) -> Self {
        let sandbox = Sandbox::new();
        let pipe = |name: &str| {
            let path = sandbox.project().join(name);
            mkfifo(&path, Mode::S_IRWXU).expect("make a pipe");
            File::options()
                .read(true)
                .write(true)
                .open(path)
                .expect("open a pipe")
        };
        let (starts, orders) = (BufReader::new(pipe("starts")), pipe("orders"));
        sandbox.write_program(
            "agent",
            r#"echo $$ > starts; read -r order < orders; eval "$order""#,
        );
        sandbox.add_agent(json!({"id": "bench", "cli": "agent", "default": true}));
        sandbox.write(sandbox.paths().host_config, r#"{"max_workers": 100}"#);
        sandbox
            .tmux(["new-session", "-d", "-s", "keeps-the-server", "cat"])
            .ok();
        let drafts = spec.write(&sandbox).drafts;
        Self {
            sandbox,
            drafts,
            starts,
            orders,
        }
    }

    /// The time from the start of `cause` to the first action of the last of `count` agents.
    fn until_started(
        &mut self,
        count: usize,
        cause: impl FnOnce(&mut Self),
    ) -> (Duration, Vec<Pid>) {
        std::thread::sleep(GAP);
        let began = Instant::now();
        cause(self);
        let lines = (&mut self.starts).lines().take(count);
        let pids = lines
            .map(|line| Pid::from_raw(line.expect("read the pipe").parse().expect("a pid")))
            .collect();
        (began.elapsed(), pids)
    }

    pub(crate) fn launch_bare(&mut self, count: usize) -> Duration {
        let (took, pids) = self.until_started(count, |rig| {
            for _ in 0..count {
                time(rig.sandbox.command("tmux").args([
                    "new-session",
                    "-d",
                    "bash",
                    "-lc",
                    "agent",
                ]));
            }
        });
        pids.into_iter()
            .for_each(|pid| kill(pid, Signal::SIGKILL).expect("end an agent"));
        took
    }

    /// The drafts that were used least recently: `count`, or as many as a small store has.
    fn take(&mut self, count: usize) -> Vec<String> {
        let taken: Vec<_> = self.drafts.iter().take(count).cloned().collect();
        self.drafts.rotate_left(taken.len());
        taken
    }

    fn arm_by_hand(&self, ids: &[String]) {
        for id in ids {
            let armed = self
                .sandbox
                .fiber_text(id)
                .replacen("status: open", "status: active", 1);
            std::fs::write(self.sandbox.fiber_path(id), armed).expect("arm a fiber");
        }
    }

    /// Starts them, reads the board once, and says how many they are.
    pub(crate) fn fill_with_quiet_workers(&mut self) -> usize {
        let ids = self.take(QUIET_WORKERS);
        self.until_started(ids.len(), |rig| rig.arm_by_hand(&ids));
        wait_until("the daemon has them all", || {
            self.sandbox.get("/state").ok()["claimed_count"] == ids.len()
        });
        self.sandbox.get("/fibers/composite").ok();
        ids.len()
    }

    fn pause(&self, ids: &[String]) {
        ids.iter()
            .for_each(|id| drop(self.sandbox.shuttle(["pause", id]).ok()));
    }
}

pub(crate) fn measure_reactions(spec: &Spec) {
    let mut rig = Rig::new(spec);
    heading(&format!("The daemon ({spec}; medians of {RUNS})"));
    measure_start(&rig);
    let _daemon = rig.sandbox.start_daemon();
    std::thread::sleep(Duration::from_secs(1) * (1 + spec.fibers as u32 / 10_000));

    let [
        mut bare,
        mut armed,
        mut edited,
        mut handed_off,
        mut crashed,
        mut revived,
        mut unwatched,
    ] = [const { Vec::new() }; 7];
    for _ in 0..RUNS {
        let ids = rig.take(2);
        let id = &ids[0];
        bare.push(rig.launch_bare(1));
        armed.push(
            rig.until_started(1, |rig| {
                time(rig.sandbox.command("shuttle").args(["resume", id]));
            })
            .0,
        );
        let (took, pids) = rig.until_started(1, |rig| {
            writeln!(rig.orders, "shuttle handoff {id}").expect("give an order")
        });
        handed_off.push(took);
        crashed.push(
            rig.until_started(1, |_| {
                kill(pids[0], Signal::SIGKILL).expect("crash an agent")
            })
            .0,
        );
        rig.pause(&ids[..1]);
        let (took, pids) = rig.until_started(1, |rig| rig.arm_by_hand(&ids[1..]));
        edited.push(took);
        unwatched.push(crash_as_watcher_dies(&mut rig, &ids[1], pids[0]));
        rig.pause(&ids[1..]);
    }
    for _ in 0..5 {
        // Restarts in quick succession back off, as they should.
        std::thread::sleep(Duration::from_millis(1500));
        let began = Instant::now();
        rig.sandbox
            .post("/tree/kill", json!({"path": "dispatch/dispatcher"}))
            .ok();
        rig.sandbox.post("/quarantine/release", json!({})).ok();
        revived.push(began.elapsed());
    }
    let floor = Floor {
        letter: "T",
        time: median(bare),
    }
    .announce("a bare launch in tmux");
    floor.report(
        "`shuttle resume` → the agent runs",
        median(armed),
        Some(10.0),
    );
    floor.report(
        "Arming by a file edit → the agent runs",
        median(edited),
        Some(10.0),
    );
    floor.report("Handoff → successor", median(handed_off), Some(10.0));
    floor.report("Crash → restart", median(crashed), Some(10.0));
    floor.report(
        "A watcher is killed as its worker crashes → restart",
        median(unwatched),
        Some(10.0),
    );
    floor.report(
        "The dispatcher is killed → it serves again",
        median(revived),
        Some(10.0),
    );
    floor.report(
        "A file edit → a WebSocket client has it",
        median(edits_streamed(&rig, &rig.sandbox)),
        Some(6.0),
    );

    let after_acceptance = median(links_followed(&mut rig));
    floor.report(
        &format!("Accepting one of {CHAIN} chained fibers → the next runs"),
        after_acceptance,
        Some(10.0),
    );

    let ids = rig.take(BURST);
    let floor = Floor {
        letter: "B",
        time: rig.launch_bare(ids.len()),
    }
    .announce(&format!("{} bare launches", ids.len()));
    let (took, _) = rig.until_started(ids.len(), |rig| rig.arm_by_hand(&ids));
    floor.report(
        &format!("{} fibers armed at once → all run", ids.len()),
        took,
        Some(3.0),
    );
}

/// All wait in one line. Near its head every other link is a draft, which is accepted by hand.
fn links_followed(rig: &mut Rig) -> Vec<Duration> {
    let id = |n: usize| format!("chain/link{n}");
    let is_gate = |n: usize| n < 2 * RUNS && n.is_multiple_of(2);
    for n in 0..CHAIN {
        let before = n.checked_sub(1).map(id).unwrap_or_default();
        let status = if is_gate(n) { "open" } else { "active" };
        let (uid, host) = (ulid::Ulid::generate(), e2e::HOST);
        let block = format!("shuttle: {{kind: oneshot, host: {host}, wait_for: accepted}}");
        let text = format!(
            "---\nid: {uid}\nname: Link\nstatus: {status}\ndepends_on: {before}\n{block}\n---\n"
        );
        rig.sandbox.write(rig.sandbox.fiber_path(&id(n)), &text);
    }
    wait_until("the daemon has the chain", || {
        rig.sandbox.get("/plan").ok()["tasks"]
            .as_array()
            .map(Vec::len)
            == Some(CHAIN - RUNS)
    });
    let follow = |run: usize| {
        let gate = id(2 * run);
        let accepted = (rig.sandbox.fiber_text(&gate)).replacen(
            "status: open",
            "status: closed\ntempered: true",
            1,
        );
        let accept = |rig: &mut Rig| {
            std::fs::write(rig.sandbox.fiber_path(&gate), accepted).expect("accept a fiber")
        };
        let (took, _) = rig.until_started(1, accept);
        rig.pause(&[id(2 * run + 1)]);
        took
    };
    let times = (0..RUNS).map(follow).collect();
    std::fs::remove_dir_all(rig.sandbox.project().join(".felt/chain")).expect("remove the chain");
    wait_until("the chain is gone", || {
        rig.sandbox.get("/plan").ok()["tasks"][0].is_null()
    });
    times
}

fn crash_as_watcher_dies(rig: &mut Rig, id: &str, agent: Pid) -> Duration {
    let watcher = format!(
        "dispatch/watchers/{}",
        rig.sandbox.shuttle(["session-name", id]).ok().trim()
    );
    let kill_both = |rig: &mut Rig| {
        rig.sandbox
            .post("/tree/kill", json!({"path": watcher}))
            .ok();
        kill(agent, Signal::SIGKILL).expect("crash an agent");
    };
    rig.until_started(1, kill_both).0
}

fn measure_start(rig: &Rig) {
    let sandbox = &rig.sandbox;
    let start = |_| {
        let read = time(&mut read_floor(sandbox));
        let began = Instant::now();
        let daemon = sandbox.spawn_daemon();
        while TcpStream::connect(("127.0.0.1", sandbox.port())).is_err()
            || sandbox.get("/fibers?shuttle=true").status != 200
        {
            assert!(
                began.elapsed() < Duration::from_secs(120),
                "the daemon never served its feed"
            );
            std::thread::sleep(Duration::from_millis(2));
        }
        let took = began.elapsed();
        daemon.terminate();
        (read, took)
    };
    let (reads, starts) = (0..7).map(start).unzip();
    let floor = Floor {
        letter: "R",
        time: median(reads),
    }
    .announce("ripgrep reads every fiber");
    floor.report("Start → the full feed answers", median(starts), Some(4.0));
}

/// How long edits on the rig's host take to reach a client of `board`.
pub(crate) fn edits_streamed(rig: &Rig, board: &Sandbox) -> Vec<Duration> {
    let url = format!("{}/api/v1/stream", board.url().replacen("http", "ws", 1));
    let (mut socket, _) = tungstenite::connect(url).expect("open the stream");
    socket.read().expect("read the snapshot");
    let edit = |run: usize| {
        let (id, mark) = (
            rig.drafts[run % rig.drafts.len()].as_str(),
            format!("edit{}x", fastrand::u32(..)),
        );
        let text = rig
            .sandbox
            .fiber_text(id)
            .replacen("name: ", &format!("name: {mark} "), 1);
        std::thread::sleep(GAP);
        let began = Instant::now();
        std::fs::write(rig.sandbox.fiber_path(id), text).expect("edit a fiber");
        while !socket
            .read()
            .expect("read the stream")
            .to_text()
            .is_ok_and(|text| text.contains(&mark))
        {}
        began.elapsed()
    };
    (0..RUNS).map(edit).collect()
}

pub(crate) fn measure_idle(spec: &Spec) {
    let mut rig = Rig::new(spec);
    let daemon = rig.sandbox.start_daemon();
    let workers = rig.fill_with_quiet_workers();
    std::thread::sleep(Duration::from_secs(5));

    heading(&format!(
        "The daemon at rest ({spec}; {workers} quiet workers, for a minute)"
    ));
    let pid = daemon.pid().to_string();
    let before = cpu_seconds(&rig.sandbox, &pid);
    std::thread::sleep(Duration::from_secs(60));
    let cpu = cpu_seconds(&rig.sandbox, &pid) - before;
    let memory = resident_mib(&rig.sandbox, &daemon);
    row(
        "Resident memory",
        &format!("{memory:.1} MiB"),
        "",
        "32 MiB",
        Some(memory <= 32.0),
    );
    row(
        "CPU",
        &format!("{cpu:.2} s a minute"),
        "",
        "0.1 s",
        Some(cpu <= 0.1),
    );
}

pub(crate) fn resident_mib(sandbox: &Sandbox, daemon: &Daemon) -> f64 {
    let kib = sandbox.run("ps", ["-o", "rss=", "-p", &daemon.pid().to_string()]);
    kib.ok().trim().parse::<f64>().expect("a size") / 1024.0
}

/// With that of the programs that it has run, on Linux.
fn cpu_seconds(sandbox: &Sandbox, pid: &str) -> f64 {
    let number = |text: &str| text.trim().parse::<f64>().expect("a number");
    if cfg!(target_os = "linux") {
        sandbox
            .read(format!("/proc/{pid}/stat"))
            .split(' ')
            .skip(13)
            .take(4)
            .map(number)
            .sum::<f64>()
            / 100.0
    } else {
        sandbox
            .run("ps", ["-o", "time=", "-p", pid])
            .ok()
            .split(':')
            .map(number)
            .fold(0.0, |sum, part| sum * 60.0 + part)
    }
}
