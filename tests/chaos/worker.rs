//! The agent of every task. It holds the task's lock, takes its messages, and sleeps until told to end.

use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::Duration;

use e2e::Adapter;
use nix::sys::signal::{SigSet, Signal};
use serde_json::json;

use crate::evidence::{Event, Evidence, Run};
use crate::process::Process;

pub(crate) const HAND_OFF: Signal = Signal::SIGUSR1;
pub(crate) const CLOSE: Signal = Signal::SIGUSR2;
/// Holds an App Server's pid, in its commands.
pub(crate) const APP_SERVER: &str = "CHAOS_APP_SERVER";
const RECONNECT: Duration = Duration::from_secs(1);

pub(crate) fn work(evidence: &Path, shuttle: &Path) -> ExitCode {
    let orders = SigSet::from_iter([HAND_OFF, CLOSE]);
    orders.thread_block().expect("hold back the orders");
    let fiber = std::env::var("SHUTTLE_FIBER_PATH").expect("a worker has a fiber");
    let task = Path::new(&fiber).file_stem().expect("a fiber has a name");
    let evidence = Evidence::of(evidence, &task.to_string_lossy());

    let lock = evidence.open();
    if lock.try_lock().is_err() {
        evidence.add(Event::Overlapped);
        return ExitCode::FAILURE;
    }
    let worker = Process::of(std::process::id()).expect("find this process");
    let server = std::env::var(APP_SERVER).unwrap_or_else(|_| {
        // A thread's messages go to Codex, and not to its commands.
        let history = evidence.history();
        let register = json!({"session_id": uuid::Uuid::new_v4().to_string()});
        std::thread::spawn(move || Adapter::take_deliveries(&history, &register, RECONNECT));
        let tmux = std::env::var("TMUX").expect("a worker has a server");
        tmux.split(',').nth(1).unwrap_or_default().to_owned()
    });
    let server = server.parse().expect("a server's pid");
    evidence.add(Event::Began(Run { worker, server }));

    loop {
        let order = orders.wait().expect("wait for an order");
        let verb = if order == CLOSE { "close" } else { "handoff" };
        let status = Command::new(shuttle).arg(verb).arg(task).status();
        if status.is_ok_and(|status| status.success()) {
            if order == CLOSE {
                evidence.add(Event::Closed);
            }
            return ExitCode::SUCCESS;
        }
    }
}
