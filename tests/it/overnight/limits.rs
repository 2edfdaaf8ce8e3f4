use e2e::{Sandbox, wait_until};
use mesh::{Client, Request, Summary};
use serde_json::json;

use super::{install, report, shuttle};

#[test]
fn limits_are_set_from_the_command_line_and_the_api_and_bad_ones_are_refused() {
    let sandbox = Sandbox::with_puppet();
    let file = sandbox.write(sandbox.paths().host_config, r#"{"class": "single-user"}"#);
    let _daemon = sandbox.start_daemon();
    shuttle(&sandbox, "limits max_workers_per_project 3").ok();
    shuttle(&sandbox, "limits max-workers-per-project 1 --for .").ok();
    install(&sandbox, "a");
    sandbox.started("a", 1);
    install(&sandbox, "b");
    sandbox.wait_for_reason("b", "max_workers_per_project is 1");

    let before = sandbox.read(&file);
    for (words, error) in [
        ("hours 9-5", "is not hours such as"),
        ("daily_budget 5M", "is not tokens, time or runs"),
        ("stall_after 30", "is not a length of time"),
        ("max_worker 3", "there is no limit"),
        ("max_workers_per_agent 1 --for pupet", "there is no agent"),
        (
            r#"prices {"input":1} --for puppet"#,
            "price for a million tokens",
        ),
    ] {
        shuttle(&sandbox, &format!("limits {words}")).fails_with(error);
    }
    assert_eq!(
        sandbox
            .post("/limits", json!({"limits": {"max_in_review": -1}}))
            .status,
        400
    );
    assert_eq!(sandbox.read(&file), before);

    let change = json!({"limits": {"max_workers_per_project": null, "daily_budget": {"runs": 9}}});
    let limits = sandbox.post("/limits", change).ok()["limits"].take();
    assert_eq!(limits["daily_budget"], "9 runs");
    assert_eq!(limits, shuttle(&sandbox, "limits -j").json());
    assert!(sandbox.read(&file).contains("single-user"));
    sandbox.started("b", 1);
}

#[test]
fn the_api_adds_no_shell_syntax_to_the_notify_command_and_keeps_what_is_there() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.start_daemon();
    let own = "cat >> told";
    sandbox.shuttle(["limits", "notify_command", own]).ok();
    for (command, status) in [
        (own, 200),
        ("a; b", 400),
        ("$(a)", 400),
        ("-x", 400),
        ("~/bin/tell me", 200),
        (own, 400),
    ] {
        let keys = json!({"notify_command": command});
        for answer in [
            sandbox.post("/limits", json!({"limits": keys})),
            sandbox.post("/config/host", json!({"text": keys.to_string()})),
        ] {
            assert_eq!(answer.status, status, "{command}: {}", answer.text);
            assert_eq!(answer.text.contains("shell syntax"), status == 400);
        }
    }
    assert!(
        sandbox
            .read(sandbox.paths().host_config)
            .contains("tell me")
    );
}

#[test]
fn a_daily_budget_that_cannot_be_read_is_not_taken_for_none() {
    let sandbox = Sandbox::with_puppet();
    let _daemon = sandbox.start_daemon();
    sandbox.write(sandbox.paths().host_config, r#"{"daily_budget": "$20"}"#);
    wait_until("the daemon has seen it", || {
        sandbox.get("/state").ok().to_string().contains("$20")
    });
    sandbox.write_task("a", "active", "");
    wait_until("it is held", || {
        sandbox.get("/plan").ok()["tasks"][0]["reason_code"] == "limits_unreadable"
    });
    sandbox.write(sandbox.paths().host_config, "{}");
    sandbox.started("a", 1);
}

#[test]
fn what_was_used_is_kept_across_a_restart() {
    let sandbox = Sandbox::with_puppet();
    shuttle(&sandbox, "limits daily_budget 2runs").ok();
    let daemon = sandbox.start_daemon();
    install(&sandbox, "slow --budget 1s");
    sandbox.wait_for_reason("slow", "its budget of 1s is spent");
    daemon.kill();
    let _daemon = sandbox.start_daemon();
    install(&sandbox, "quick");
    sandbox.tell(&sandbox.started("quick", 1), "shuttle handoff quick");
    sandbox.wait_for_reason("quick", "daily_budget of 2 runs is spent");
    shuttle(&sandbox, "dispatch quick").fails_with("daily_budget");
    assert!(
        shuttle(&sandbox, "usage")
            .ok()
            .contains("2 runs, of a daily_budget of 2 runs.")
    );
    assert_eq!(sandbox.tmux_sessions(), [""; 0]);
}

#[test]
fn idle_and_limited_workers_let_the_queue_move_and_are_not_killed() {
    let sandbox = Sandbox::with_puppet();
    sandbox.write(
        sandbox.paths().host_config,
        r#"{"max_workers": 1, "max_idle_workers": 2, "idle_after": "0s", "stall_after": "1s"}"#,
    );
    let _daemon = sandbox.start_daemon();
    install(&sandbox, "a");
    let idle = sandbox.started("a", 1);
    install(&sandbox, "b");
    sandbox.wait_for_reason("b", "max_workers");
    sandbox.tell(&idle, &report(json!({"phase": "waiting"})));

    let busy = sandbox.started("b", 1);
    sandbox.tell(&busy, &report(json!({"phase": "working"})));
    sandbox.wait_for_reason("b", "silent for 1s");
    assert!(sandbox.is_alive(busy.pid));
    let soon = jiff::Timestamp::now().as_second() + 2;
    let limited = report(json!({"phase": "limited", "resets_at": 0}))
        .replace(":0", r#":'$(($(date +%s) + 2))'"#);
    sandbox.tell(&busy, &limited);
    sandbox.started("b", 2);
    assert!(jiff::Timestamp::now().as_second() > soon && sandbox.is_alive(idle.pid));
    assert_eq!(
        sandbox.get("/runs?uid=b").ok()["records"][0]["ending"],
        "limited"
    );
}

#[test]
fn a_worker_near_its_budget_is_asked_to_hand_off_unless_there_is_room_again() {
    let sandbox = Sandbox::with_puppet();
    shuttle(&sandbox, "limits idle_after 0s").ok();
    let _daemon = sandbox.start_daemon();
    install(&sandbox, "a");
    let puppet = sandbox.started("a", 1);
    // An idle worker's clock stands still, so a budget can be set just above it.
    sandbox.tell(
        &puppet,
        &format!("sleep 0.2; {}", report(json!({"phase": "waiting"}))),
    );
    let used = e2e::wait_for("it is idle", || {
        let row = sandbox.get("/fibers?shuttle=true").ok()["fibers"][0].clone();
        row["runtime"]["idle_since"]
            .as_i64()
            .and(row["card"]["used"]["time_ms"].as_i64())
    });
    let queued = || {
        Client::ask::<Summary>(sandbox.env(), &Request::Summary)
            .unwrap()
            .counts
            .queued
    };
    // The request would otherwise be typed into the puppet's terminal, and never be seen to wait.
    let pause = |is_paused| {
        Client::ask::<serde_json::Value>(sandbox.env(), &Request::SetPaused { is_paused }).unwrap()
    };
    pause(true);
    let low = format!("set-rules a --budget {}ms", used + used / 20);
    shuttle(&sandbox, &low).ok();
    wait_until("it is asked", || queued() == 1);
    shuttle(&sandbox, "set-rules a --budget 1h").ok();
    wait_until("that is taken back", || queued() == 0);
    shuttle(&sandbox, &low).ok();
    let worker = sandbox.scripted_worker(&puppet, "worker");
    pause(false);
    worker.received("is nearly spent");
}
