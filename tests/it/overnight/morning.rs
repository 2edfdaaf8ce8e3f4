use e2e::{Sandbox, wait_for, wait_until};
use serde_json::{Value, json};

use super::{install, report, shuttle};

fn told(sandbox: &Sandbox, count: usize) -> Vec<String> {
    wait_for(&format!("{count} notices have come"), || {
        let line = |line: &str| {
            let notice: Value = line.parse().ok()?;
            Some(
                ["fiber", "event", "code"]
                    .map(|key| notice[key].as_str().unwrap())
                    .join(" "),
            )
        };
        let lines: Vec<_> = sandbox.read("home/told").lines().filter_map(line).collect();
        (lines.len() >= count).then_some(lines)
    })
}

#[test]
fn the_night_is_told_as_it_happens_and_summed_up_in_the_morning() {
    let sandbox = Sandbox::with_puppet();
    sandbox
        .shuttle(["limits", "notify_command", "cat >> told"])
        .ok();
    shuttle(&sandbox, "limits idle_after 0s").ok();
    let daemon = sandbox.start_daemon();
    wait_until("the notifier is ready", || {
        sandbox.paths().data_dir.join("notified.json").exists()
    });
    install(&sandbox, "done");
    sandbox.tell(&sandbox.started("done", 1), "exit 1");
    sandbox.tell(
        &sandbox.started("done", 2),
        "shuttle set-outcome done --outcome '$(touch hit)'; shuttle close done; exit",
    );
    told(&sandbox, 1);
    install(&sandbox, "asks");
    sandbox.tell(
        &sandbox.started("asks", 1),
        &report(json!({"phase": "attention", "message": "which port?"})),
    );
    told(&sandbox, 2);

    daemon.terminate();
    let _daemon = sandbox.start_daemon();
    sandbox.write_task("broken", "active", "budget: plenty");
    assert_eq!(
        told(&sandbox, 3),
        [
            "done finished review",
            "asks needs_decision attention",
            "broken failed invalid"
        ]
    );
    assert!(!sandbox.root().join("home/hit").exists());

    wait_until("the worker has been heard again", || {
        shuttle(&sandbox, "digest").ok().contains("which port?")
    });
    let digest = shuttle(&sandbox, "digest").ok();
    for part in [
        "Finished\n  done  Awaits review: $(touch hit)\n\nNeeds a decision\n  asks  It needs you (which port?).\n\nFailed\n  broken  Its shuttle block",
        "  done    Its worker crashed once.",
        "3 runs. Workers now: 1.",
    ] {
        assert!(digest.contains(part), "{digest}");
    }
    let later = sandbox
        .get(&format!(
            "/digest?since_ms={}",
            jiff::Timestamp::now().as_millisecond() + 1000
        ))
        .ok();
    assert_eq!(
        (&later["finished"], &later["needs_decision"][0]["code"]),
        (&json!([]), &json!("review"))
    );
    shuttle(&sandbox, "digest --since 18:00").fails_with("such as 12h");
}

#[test]
fn the_digest_has_a_roles_runs_after_they_are_accepted() {
    let sandbox = Sandbox::with_puppet();
    let _daemon = sandbox.start_daemon();
    sandbox.add_fiber("role");
    let repeat = [
        "repeat",
        "role",
        "-s",
        "0 0 29 2 *",
        "--project-dir=.",
        "-mpuppet",
    ];
    sandbox.shuttle(repeat).ok();
    let digest = || shuttle(&sandbox, "digest").ok();
    for (run, earlier, then) in [
        (1, "", "Accepted: night-1"),
        (
            2,
            "Accepted: One run.",
            "Accepted: 2 runs. The last: night-2",
        ),
    ] {
        shuttle(&sandbox, "dispatch role --ad-hoc").ok();
        let work =
            format!("shuttle set-outcome role --outcome night-{run}; shuttle close role; exit");
        sandbox.tell(&sandbox.started("role", run), &work);
        wait_until("the run is over, and awaits review", || {
            let digest = digest();
            digest.contains("Awaits review") && digest.contains("Workers now: 0")
        });
        let before = digest();
        assert!(
            before.contains(earlier) && before.contains("Accepted") == (run > 1),
            "{before}"
        );
        shuttle(&sandbox, "accept role").ok();
        wait_until(then, || digest().contains(then));
    }
    shuttle(&sandbox, "pause role").ok();
    assert!(digest().contains("Accepted: 2 runs"));
}

#[test]
fn usage_is_summed_by_day_agent_and_fiber_and_priced_only_as_the_user_says() {
    let sandbox = Sandbox::with_puppet();
    let tokens = |input: u64| json!({"input": input, "output": 1000, "cache_read": 2_000_000, "cache_write": 0});
    let run = |fiber: &str, agent: &str, ended: &str| {
        let ended_at = ended.parse::<jiff::Timestamp>().unwrap().as_millisecond();
        json!({"run": ended, "fiber": fiber, "uid": fiber, "host": "h", "agent": agent, "harness": "x", "surface": "cli", "resumed": false,
            "started_at": ended_at - 3_600_000, "ended_at": ended_at, "ending": "closed", "tokens": tokens(500_000)})
    };
    let mut overnight = run("a", "claude-opus", "2026-01-02T00:30:00Z");
    overnight["days"] = json!({"2026-01-01": tokens(500_000)});
    let ledger = format!(
        "{overnight}\n{}\n",
        run("b", "codex-sol", "2026-01-02T09:00:00Z")
    );
    sandbox.write(sandbox.paths().data_dir.join("runs.jsonl"), &ledger);
    assert!(
        !shuttle(&sandbox, "usage --since 2026-01-01")
            .ok()
            .contains("COST")
    );

    shuttle(
        &sandbox,
        r#"limits prices {"input":4,"output":20,"cache_read":0.5} --for claude-opus"#,
    )
    .ok();
    assert_eq!(
        shuttle(&sandbox, "usage --since 2026-01-01").ok(),
        "DAY          TOKENS  INPUT  OUTPUT  CACHE  TIME  RUNS  COST\n\
         2026-01-01   2.50M   500k   1000    2.00M  0s    0     3.02\n\
         2026-01-02   2.50M   500k   1000    2.00M  2h    2     0.00+\n\n\
         AGENT        TOKENS  INPUT  OUTPUT  CACHE  TIME  RUNS  COST\n\
         claude-opus  2.50M   500k   1000    2.00M  1h    1     3.02\n\
         codex-sol    2.50M   500k   1000    2.00M  1h    1\n\n\
         FIBER        TOKENS  INPUT  OUTPUT  CACHE  TIME  RUNS  COST\n\
         a            2.50M   500k   1000    2.00M  1h    1     3.02\n\
         b            2.50M   500k   1000    2.00M  1h    1\n\n\
         Total        5.00M   1.00M  2000    4.00M  2h    2     3.02+\n"
    );
}
