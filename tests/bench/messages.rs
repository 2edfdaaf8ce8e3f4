//! What a message costs on one host, from an agent's `shuttle mcp` to another's adapter.

use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use e2e::{Adapter, Mcp, Sandbox};
use rusqlite::Connection;
use serde_json::json;

use crate::table::{Floor, heading, median, row};

pub(crate) const RUNS: usize = 301;
pub(crate) const SENDERS: usize = 50;
pub(crate) const PAGE: usize = 200;
pub(crate) const BODY: &str =
    "The parser is merged. I am on the formatter next; tell me if you touch its tests.";
/// The most that a figure may grow by and still count as the same.
const NOISE: f64 = 1.5;

fn timed(mut work: impl FnMut()) -> Duration {
    let once = |_| {
        let began = Instant::now();
        work();
        began.elapsed()
    };
    median((0..RUNS).map(once).collect())
}

pub(crate) fn micros(time: Duration) -> String {
    format!("{} µs", time.as_micros())
}

pub(crate) fn one_commit(sandbox: &Sandbox) -> Duration {
    let db = Connection::open(sandbox.root().join("floor.db")).expect("open a database");
    db.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE t (body)")
        .expect("set it up");
    let mut insert = db.prepare("INSERT INTO t VALUES (?)").expect("prepare");
    timed(|| assert_eq!(insert.execute([BODY]), Ok(1)))
}

/// Registers `sink`, which acknowledges everything and tells when it came, until the daemon stops.
pub(crate) fn sink(sandbox: &Sandbox) -> Receiver<Instant> {
    let mut adapter = Adapter::connect(&sandbox.paths().agent_socket()).expect("reach the daemon");
    assert_eq!(
        adapter.register(json!({"session_id": "sink", "name": "sink"}))["agent"],
        "sink"
    );
    let (arrived, arrivals) = channel();
    std::thread::spawn(move || {
        while let Some(delivery) = adapter.delivery() {
            arrived.send(Instant::now()).ok();
            adapter.ack(&delivery);
        }
    });
    arrivals
}

fn latency(sender: &mut Mcp, arrivals: &Receiver<Instant>) -> Duration {
    until_delivered(arrivals, RUNS, || drop(sender.send("sink", BODY)))
}

pub(crate) fn until_delivered(
    arrivals: &Receiver<Instant>,
    runs: usize,
    mut send: impl FnMut(),
) -> Duration {
    let once = |_| {
        let began = Instant::now();
        send();
        arrivals.recv().expect("a delivery") - began
    };
    median((0..runs).map(once).collect())
}

/// The time for each delivery while all of `senders` send `each` times.
pub(crate) fn cost_in_a_crowd<S: Send>(
    arrivals: &Receiver<Instant>,
    senders: &mut [S],
    each: usize,
    send: impl Fn(&mut S) + Sync,
) -> Duration {
    let (began, count) = (Instant::now(), senders.len() * each);
    std::thread::scope(|scope| {
        for sender in senders {
            scope.spawn(|| (0..each).for_each(|_| send(sender)));
        }
    });
    let last = arrivals.iter().nth(count - 1).expect("every delivery");
    (last - began).div_f64(count as f64)
}

fn newest_page(reader: &mut Mcp) -> Duration {
    timed(|| drop(reader.call("read_room", json!({"room": "log", "limit": PAGE}))))
}

/// Copies a post and a delivered message until the ledger holds `count` more, and any finding for every twentieth.
/// The daemon must be down.
pub(crate) fn fill(sandbox: &Sandbox, count: usize) {
    let db = Connection::open(sandbox.paths().mesh_dir.join("ledger.db")).expect("open the ledger");
    let copies = |class: &str, first: usize| {
        format!(
            "WITH RECURSIVE copies (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM copies WHERE i < {count} / 2)
            INSERT INTO messages SELECT NULL, printf('tx_%032x', {first} + i), sender, recipient, class, type, seq + i, stored_at, envelope
            FROM (SELECT * FROM messages WHERE class = '{class}' ORDER BY n DESC LIMIT 1), copies;"
        )
    };
    let sql = format!(
        "PRAGMA cache_size = -500000; BEGIN; {} {}
        INSERT OR IGNORE INTO deliveries (message, mailbox, state, updated_at) SELECT n, recipient, 'delivered', stored_at FROM messages WHERE class = 'dm';
        INSERT INTO log SELECT NULL, id, envelope FROM messages WHERE recipient = '#log' AND seq > {PAGE};
        INSERT INTO fleet_entries SELECT NULL, project, kind, target || messages.n, entry FROM fleet_entries, messages WHERE messages.n % 20 = 0;
        UPDATE rooms SET last_seq = last_seq + {count} / 2 WHERE name = 'log'; COMMIT",
        copies("dm", 0),
        copies("room", count),
    );
    db.execute_batch(&sql).expect("fill the ledger");
}

pub(crate) fn without_rate_limits() -> Sandbox {
    let sandbox = Sandbox::new();
    let limits = json!({"limits": {"per_second": 1_000_000, "burst": 1_000_000}});
    sandbox.write(sandbox.paths().mesh_config, &limits.to_string());
    sandbox
}

pub(crate) fn measure(stored: usize) {
    let sandbox = without_rate_limits();
    let daemon = sandbox.start_daemon();
    heading(&format!("Messages (medians of {RUNS})"));
    let floor = Floor {
        letter: "C",
        time: one_commit(&sandbox),
    };
    row(
        "Floor C: one durable commit in SQLite",
        &micros(floor.time),
        "",
        "",
        None,
    );
    let ratio = |time: Duration| format!("{:.2} C", time.div_duration_f64(floor.time));

    let (arrivals, mut sender) = (sink(&sandbox), sandbox.scripted("sender"));
    let send = latency(&mut sender, &arrivals);
    let is_met = send <= (8 * floor.time).max(Duration::from_millis(2));
    row(
        "MCP `send_message` → the adapter has it",
        &micros(send),
        &ratio(send),
        "8 C, or 2 ms",
        Some(is_met),
    );
    sender.call("create_room", json!({"name": "log"}));
    (0..PAGE).for_each(|_| drop(sender.send("#log", BODY)));
    let read = newest_page(&mut sender);

    let mut senders: Vec<_> = (0..SENDERS)
        .map(|n| sandbox.scripted(&format!("sender-{n}")))
        .collect();
    let each = (stored / SENDERS).clamp(1, RUNS);
    // This program is not optimised, and its JSON would take a sixth of the cores that it measures.
    let call = json!({"name": "send_message", "arguments": {"to": "sink", "message": BODY}});
    let call = call.to_string();
    let cost = cost_in_a_crowd(&arrivals, &mut senders, each, |it| {
        let answer = it.exchange("tools/call", &call);
        assert!(answer.contains(r#""isError":false"#), "{answer}");
    });
    let rate = format!("{:.0} a second", 1.0 / cost.as_secs_f64());
    row(
        &format!("{SENDERS} senders, each message durable and delivered"),
        &rate,
        &ratio(cost),
        "1 C",
        Some(cost <= floor.time),
    );
    drop(senders);

    daemon.terminate();
    fill(&sandbox, stored);
    let _daemon = sandbox.start_daemon();
    let (arrivals, mut sender) = (sink(&sandbox), sender.joined());
    // The stop may have cut off the last acknowledgements.
    while arrivals.recv_timeout(Duration::from_millis(500)).is_ok() {}
    for (what, empty, full) in [
        ("a send", send, latency(&mut sender, &arrivals)),
        ("a room's newest page", read, newest_page(&mut sender)),
    ] {
        let growth = full.div_duration_f64(empty);
        row(
            &format!("{stored} stored: {what}"),
            &micros(full),
            &format!("{growth:.2} × empty"),
            "The same",
            Some(growth <= NOISE),
        );
    }
}
