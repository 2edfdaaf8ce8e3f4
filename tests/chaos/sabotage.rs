//! Doing by hand what a faulty product would, so that each check is seen to notice.

use std::io::Write;

use e2e::{Adapter, wait_for, wait_until};
use nix::sys::signal::Signal;
use serde_json::json;

use crate::host::{AGENT, Host};
use crate::recovery;
use crate::soak::Soak;
use crate::tasks::{Stage, Task};

pub(crate) fn break_everything(soak: &Soak) {
    let [a, b, c] = &soak.hosts;
    let is_running = |task: &Task| task.stage == Stage::Armed && !task.is_thread;
    let (task, run) = wait_for("a task has a worker", || {
        let mut tasks = soak.tasks.list(is_running).into_iter();
        tasks.find_map(|task| Some((task.clone(), task.live_run()?)))
    });
    let (host, file) = (
        &soak.hosts[task.host],
        soak.hosts[task.host].fiber_path(&task.id),
    );
    let second = host.command(AGENT).env("SHUTTLE_FIBER_PATH", file).status();
    second.expect("start a second worker");
    run.worker.signal(Signal::SIGKILL);
    host.felt(["edit", &task.id, "--body", "An older body"])
        .ok();

    bloat(a);
    b.write(b.paths().data_dir.join("torn.json"), r#"{"version": 1, "#);
    repeat_the_first_message(soak);
    b.shuttle(["mesh", "pause"]).ok();
    (soak.mail).send(soak, 0, "agent@b", &soak.mail.histories[1..2]);

    let daemon = c.daemon_process().expect("a daemon");
    daemon.signal(Signal::SIGKILL);
    wait_until("the daemon has gone", || !daemon.is_alive());
    recovery::demand_rest(soak);
    wait_until("the daemon is back", || c.has_served());
}

/// Gives a daemon cards to remember, folders to watch and connections to keep.
fn bloat(host: &Host) {
    let outcome = "x".repeat(200_000);
    for n in 0..100 {
        let text = format!("---\nname: Ballast\noutcome: {outcome}\nshuttle:\n  host: away\n---\n");
        host.write(host.fiber_path(&format!("ballast-{n}")), &text);
    }
    for n in 0..40 {
        let mut adapter = Adapter::connect(&host.paths().agent_socket()).expect("connect");
        adapter.register(json!({"session_id": format!("ballast-{n}")}));
        std::thread::spawn(move || while adapter.delivery().is_some() {});
    }
    wait_until("the daemon has the cards", || {
        let state = host.ask("/state");
        state["document_cache"]["entries"].as_u64() > Some(100)
    });
}

fn repeat_the_first_message(soak: &Soak) {
    let history = &soak.mail.histories[2];
    for _ in 0..2 {
        (soak.mail).send(soak, 0, "agent@c", std::slice::from_ref(history));
    }
    wait_until("they have come", || !soak.mail.is_due(soak, history));
    let text = std::fs::read_to_string(history).expect("read a history");
    let first = text.lines().find(|line| line.contains("word a/agent@c"));
    let file = std::fs::File::options().append(true).open(history);
    let line = format!("{}\n", first.expect("a message"));
    let written = file.and_then(|mut file| file.write_all(line.as_bytes()));
    written.expect("write a history");
}
