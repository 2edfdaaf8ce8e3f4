use std::fs::File;

use e2e::{Run, Sandbox, wait_until};
use serde_json::json;

use super::{assert_says, capped};

/// Writes a task past each limit, and gives its id with the words that name the limit.
fn write_outsized(sandbox: &Sandbox) -> [(&'static str, &'static str); 4] {
    let with = |id: &str, more: &str| {
        sandbox.write_task(id, "active", "");
        sandbox.edit_by_hand(id, "status:", &format!("{more}\nstatus:"));
    };
    let level = |n: usize| {
        format!(
            "a{}: &a{} [{}]\n",
            n + 1,
            n + 1,
            format!("*a{n},").repeat(9)
        )
    };
    with("wide", &format!("a: {}", "x".repeat(1 << 20)));
    with("deep", &format!("a: {}", "[".repeat(500_000)));
    with(
        "bomb",
        &format!("a0: &a0 x\n{}", (0..30).map(level).collect::<String>()),
    );
    // Far more than the cap on memory, and no disk, as it is a hole.
    let huge = File::options()
        .write(true)
        .open(sandbox.write_task("huge", "active", ""));
    huge.unwrap().set_len(8 << 30).unwrap();
    [
        ("wide", "limit of 1 MiB"),
        ("deep", "limit of 128"),
        ("bomb", "aliases expand past the limit"),
        ("huge", "limit of 16 MiB"),
    ]
}

#[test]
fn an_outsized_fiber_is_refused_by_each_verb_and_the_rest_of_the_store_works() {
    let sandbox = capped();
    sandbox.add_fiber("sound");
    let outsized = write_outsized(&sandbox);
    let check = sandbox.felt(["check"]).exits(1).stdout;
    for (id, limit) in outsized {
        assert_says(&check, limit);
        sandbox.felt(["show", id]).fails_with(limit);
        sandbox.felt(["edit", id, "-o", "Done"]).fails_with(limit);
        sandbox.shuttle(["pause", id]).fails_with(limit);
    }
    assert_says(&sandbox.felt(["ls", "-s", "all"]).ok(), "sound");
    sandbox.felt(["ls", "--body", "word"]).ok();
}

#[test]
fn an_outsized_fiber_is_refused_by_the_daemon_which_runs_the_others() {
    let sandbox = capped();
    let outsized = write_outsized(&sandbox);
    let _daemon = sandbox.start_daemon();
    sandbox.shuttle(["daemon", "release"]).ok();
    sandbox.write_task("sound", "active", "");
    sandbox.started("sound", 1);
    for (id, limit) in outsized {
        let edit = sandbox.post("/felt-edit", json!({"fiber_id": id, "name": "Other"}));
        assert_says(&edit.text, limit);
        assert_eq!(sandbox.starts(id), []);
    }
}

#[test]
fn no_edit_takes_a_fiber_past_a_limit() {
    let sandbox = capped();
    sandbox.write_task("task", "open", "");
    let _daemon = sandbox.start_daemon();
    wait_until("it is read", || {
        sandbox.get("/fibers").text.contains("task")
    });
    let (before, long) = (sandbox.fiber_text("task"), "x".repeat(1 << 20));
    let set_outcome = || {
        let mut command = sandbox.command("shuttle");
        command.args(["set-outcome", "task"]);
        command
    };
    Run::with_stdin(&mut set_outcome(), &long).fails_with("limit of 1 MiB");
    Run::of(set_outcome().stdin(File::open("/dev/zero").unwrap())).fails_with("limit of 16 MiB");
    let edit = sandbox.post(
        "/felt-edit",
        json!({"fiber_id": "task", "set": {"a": long}}),
    );
    assert_says(&edit.text, "limit of 1 MiB");
    let body = "x".repeat(8_000_000);
    let edit = sandbox.post("/felt-edit", json!({"fiber_id": "task", "body": body}));
    assert_eq!(edit.status, 413);
    assert_says(&edit.text, "8 MB");
    assert!(sandbox.fiber_text("task") == before);
}
