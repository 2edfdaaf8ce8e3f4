//! Starting, strategies, restart types and intensity, as Erlang's `supervisor` documents them.

use std::time::Duration;

use proptest::{prelude::*, test_runner::RngSeed};
use runtime::{Backoff, Child, KillError, Restart, Snapshot, State, Supervisor, Tree};

use crate::probe::{Flaw, Lab, Order, SECOND, last_failure};

#[tokio::test(start_paused = true)]
async fn children_start_one_at_a_time_depth_first() {
    let lab = Lab::default();
    lab.flaw("a", Flaw::StartsIn(2 * SECOND));
    lab.flaw("b", Flaw::StartsIn(SECOND));
    let inner = lab.family(Supervisor::one_for_one("inner"), "bc");
    let root = lab
        .family(Supervisor::one_for_one("root"), "a")
        .child(inner)
        .child(lab.child("d"));
    let _tree = Tree::start(root).await.unwrap();
    assert_eq!(lab.log().await, "+a +b +c +d");
}

#[tokio::test(start_paused = true)]
async fn a_failed_start_stops_the_earlier_children_and_names_the_cause() {
    let lab = Lab::default();
    lab.flaw("c", Flaw::FailsToStart);
    let inner = lab.family(Supervisor::one_for_one("inner"), "bcd");
    let failure = Tree::start(
        lab.family(Supervisor::one_for_one("root"), "a")
            .child(inner),
    )
    .await;
    assert_eq!(
        failure.err().unwrap().reason,
        "inner could not start: c could not start: no luck"
    );
    assert_eq!(lab.log().await, "+a +b !c -b -a");
}

#[tokio::test(start_paused = true)]
async fn a_panicking_factory_and_twin_names_are_failed_starts() {
    let broken = Child::task("a", |_| -> std::future::Pending<_> {
        panic!("no {}", "parts")
    });
    let failure = Tree::start(Supervisor::one_for_one("root").child(broken)).await;
    assert_eq!(
        failure.err().unwrap().reason,
        "a could not start: panicked: no parts"
    );

    let failure = Tree::start(Lab::default().family(Supervisor::one_for_one("root"), "aa")).await;
    assert_eq!(failure.err().unwrap().reason, "two children are named a");
}

#[tokio::test(start_paused = true)]
async fn each_strategy_restarts_its_share_of_the_family() {
    for (supervisor, expected) in [
        (Supervisor::one_for_one("root"), "+b"),
        (Supervisor::rest_for_one("root"), "-d -c +b +c +d"),
        (Supervisor::one_for_all("root"), "-d -c -a +a +b +c +d"),
    ] {
        let lab = Lab::default();
        let _tree = lab.start(lab.family(supervisor, "abcd")).await;
        assert_eq!(lab.tell("b", Order::Fail).await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn the_restart_type_says_which_exits_restart() {
    for (restart, after_normal, after_abnormal) in [
        (Restart::Permanent, "-a +a", "+a"),
        (Restart::Transient, "-a", "+a"),
        (Restart::Temporary, "-a", ""),
    ] {
        for (order, expected) in [
            (Some(Order::Quit), after_normal),
            (Some(Order::Fail), after_abnormal),
            (Some(Order::Panic), after_abnormal),
            (None, after_abnormal),
        ] {
            let lab = Lab::default();
            let tree = lab
                .start(Supervisor::one_for_one("root").child(lab.child("a").restart(restart)))
                .await;
            match order {
                Some(order) => assert!(lab.handle("a").cast(order)),
                None => tree.kill("a").unwrap(),
            }
            assert_eq!(lab.log().await, expected, "{restart:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_temporary_child_neither_causes_nor_joins_a_restart() {
    let lab = Lab::default();
    let temporary = |name| lab.child(name).restart(Restart::Temporary);
    let root = lab
        .family(Supervisor::one_for_all("root"), "a")
        .child(temporary("b"))
        .child(temporary("c"));
    let tree = lab.start(root).await;
    assert_eq!(lab.tell("b", Order::Fail).await, "");
    assert_eq!(lab.tell("a", Order::Fail).await, "-c +a");
    assert_eq!(tree.snapshot().find("c").unwrap().state, State::Stopped);
    assert_eq!(tree.kill("c"), Err(KillError::NotRunning("c".into())));
}

#[tokio::test(start_paused = true)]
async fn one_restart_too_many_stops_the_family_and_escalates() {
    let lab = Lab::default();
    let inner = lab
        .family(Supervisor::one_for_one("inner"), "abc")
        .intensity(2, 5 * SECOND);
    let tree = lab
        .start(
            Supervisor::one_for_one("root")
                .intensity(0, SECOND)
                .child(inner),
        )
        .await;
    assert_eq!(lab.tell("a", Order::Fail).await, "+a");
    assert_eq!(lab.tell("b", Order::Fail).await, "+b");
    assert_eq!(lab.tell("b", Order::Fail).await, "-c -a");
    assert_eq!(
        tree.failed().await.reason,
        "gave up after 0 restarts within 1s; inner: gave up after 2 restarts within 5s; b: told to fail"
    );
}

#[tokio::test(start_paused = true)]
async fn restarts_outside_the_period_are_forgotten() {
    let lab = Lab::default();
    let _tree = lab
        .start(
            lab.family(Supervisor::one_for_one("root"), "a")
                .intensity(1, 5 * SECOND),
        )
        .await;
    for _ in 0..3 {
        assert_eq!(lab.tell("a", Order::Fail).await, "+a");
        lab.log_after(6 * SECOND).await;
    }
}

#[tokio::test(start_paused = true)]
async fn failed_restarts_count_and_an_escalation_is_restarted_afresh() {
    let lab = Lab::default();
    let inner = lab
        .family(Supervisor::one_for_one("inner"), "ab")
        .intensity(2, SECOND);
    let backoff = Backoff {
        first: SECOND,
        ..Backoff::default()
    };
    let tree = lab
        .start(
            Supervisor::one_for_one("root")
                .backoff(backoff)
                .child(inner),
        )
        .await;
    lab.flaw("b", Flaw::FailsToStart);
    assert_eq!(lab.tell("b", Order::Fail).await, "!b !b -a +a !b -a");
    lab.mend("b");
    assert_eq!(lab.log_after(2 * SECOND).await, "+a +b");
    assert_eq!(last_failure(&tree, "inner"), "b could not start: no luck");
}

#[tokio::test(start_paused = true)]
async fn the_first_restart_is_immediate_and_later_ones_back_off() {
    let lab = Lab::default();
    let backoff = Backoff {
        first: SECOND,
        max: 4 * SECOND,
        reset_after: 60 * SECOND,
    };
    let tree = lab
        .start(
            Supervisor::one_for_one("root")
                .backoff(backoff)
                .child(lab.child("a")),
        )
        .await;
    let mut waits = Vec::new();
    for healthy_seconds in [0, 0, 0, 0, 0, 60, 0] {
        tokio::time::sleep(healthy_seconds * SECOND).await;
        let killed_at = tokio::time::Instant::now();
        tree.kill("a").unwrap();
        lab.log().await;
        lab.handle("a")
            .call(10 * SECOND, Order::Ping)
            .await
            .unwrap();
        waits.push(killed_at.elapsed().as_secs());
    }
    assert_eq!(waits, [0, 1, 2, 4, 4, 0, 1]);
}

#[tokio::test(start_paused = true)]
async fn later_children_stay_down_while_an_earlier_one_backs_off() {
    let lab = Lab::default();
    let backoff = Backoff {
        first: SECOND,
        ..Backoff::default()
    };
    let tree = lab
        .start(
            lab.family(Supervisor::rest_for_one("root"), "ab")
                .backoff(backoff),
        )
        .await;
    lab.tell("a", Order::Fail).await;
    assert_eq!(lab.tell("a", Order::Fail).await, "-b");
    assert_eq!(tree.snapshot().find("b").unwrap().state, State::Waiting);
    assert_eq!(lab.log_after(SECOND).await, "+a +b");
}

#[tokio::test(start_paused = true)]
async fn the_snapshot_shows_restarts_and_failures_while_an_actor_hangs() {
    let lab = Lab::default();
    let inner = lab.family(Supervisor::rest_for_one("inner"), "ab");
    let tree = lab
        .start(
            Supervisor::one_for_one("root")
                .child(inner)
                .child(lab.child("c")),
        )
        .await;
    lab.tell("b", Order::Panic).await;
    lab.tell("c", Order::Hang).await;
    let snapshot = tree.snapshot();
    let expected = "\
root (one for one): running
├─ inner (rest for one): running
│  ├─ a: running
│  └─ b: running, 1 restart, last failure: \"panicked: told to\"
└─ c: running
";
    assert_eq!(snapshot.to_string(), expected);
    let json = serde_json::to_string(&snapshot).unwrap();
    assert_eq!(serde_json::from_str::<Snapshot>(&json).unwrap(), snapshot);
    assert_eq!(tree.kill("b"), Err(KillError::Unknown("b".into())));
    assert_eq!(tree.kill(""), Err(KillError::Unknown(String::new())));
}

const PATHS: [&str; 8] = [
    "all",
    "all/a",
    "all/b",
    "all/rest",
    "all/rest/c",
    "all/rest/d",
    "all/rest/e",
    "f",
];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(200) })]

    #[test]
    fn the_tree_heals_after_any_series_of_kills(kills in prop::collection::vec((0..PATHS.len(), 0..30u64), 0..25)) {
        let tokio = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        tokio.block_on(async {
            let lab = Lab::default();
            lab.flaw("b", Flaw::StartsIn(Duration::from_millis(10)));
            lab.flaw("d", Flaw::StopsIn(Duration::from_millis(10)));
            let rest = lab.family(Supervisor::rest_for_one("rest"), "cde");
            let all = lab.family(Supervisor::one_for_all("all"), "ab").child(rest);
            let tree = lab.start(lab.family(Supervisor::one_for_one("root").never_escalate().child(all), "f")).await;
            for (path, pause) in kills {
                tree.kill(PATHS[path]).ok();
                tokio::time::sleep(Duration::from_millis(pause)).await;
            }
            lab.log_after(SECOND).await;
            for path in PATHS {
                assert_eq!(tree.snapshot().find(path).unwrap().state, State::Running, "{path}");
            }
            tree.shutdown().await;
            assert_eq!(lab.log().await, "-f -e -d -c -b -a");
        });
    }
}
