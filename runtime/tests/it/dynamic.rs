use std::collections::BTreeSet;

use runtime::{Backoff, Child, Restart, State, Supervisor, Tree, TreeView};
use tokio::sync::watch;

use crate::probe::{Flaw, Lab, Order, SECOND};

type Keys = watch::Sender<BTreeSet<&'static str>>;

fn pool(lab: &Lab, keys: &[&'static str]) -> (Keys, Supervisor) {
    let (keys, watched) = watch::channel(keys.iter().copied().collect());
    let lab = lab.clone();
    (
        keys,
        Supervisor::dynamic("pool", watched, move |key| {
            lab.child(key).restart(Restart::Transient)
        }),
    )
}

fn root(pool: Supervisor) -> Supervisor {
    Supervisor::one_for_one("root").child(pool)
}

#[tokio::test(start_paused = true)]
async fn children_follow_the_set_and_are_rebuilt_from_it() {
    let lab = Lab::default();
    let (keys, pool) = pool(&lab, &["a", "b"]);
    let tree = lab.start(root(pool)).await;
    keys.send_replace(["b"].into());
    assert_eq!(lab.log().await, "-a");
    keys.send_replace(["b", "/srv/c"].into());
    assert_eq!(lab.log().await, "+/srv/c");
    tree.kill("pool//srv/c").unwrap();
    assert_eq!(lab.log().await, "+/srv/c");
    tree.kill("pool").unwrap();
    assert_eq!(lab.log().await, "+/srv/c +b");
    assert_eq!(tree.snapshot().find("pool").unwrap().children.len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_finished_child_stays_stopped_until_its_key_returns() {
    let lab = Lab::default();
    let (keys, pool) = pool(&lab, &["a"]);
    let _tree = lab.start(root(pool)).await;
    assert_eq!(lab.tell("a", Order::Quit).await, "-a");
    keys.send_replace(["a", "b"].into());
    assert_eq!(lab.log().await, "+b");
    keys.send_replace(["b"].into());
    assert_eq!(lab.log().await, "");
    keys.send_replace(["a", "b"].into());
    assert_eq!(lab.log().await, "+a");
}

#[tokio::test(start_paused = true)]
async fn a_returning_key_waits_for_its_old_child_and_nobody_else_does() {
    let lab = Lab::default();
    lab.flaw("a", Flaw::StopsIn(SECOND));
    let (keys, pool) = pool(&lab, &["a"]);
    let _tree = lab.start(root(pool)).await;
    keys.send_replace([].into());
    lab.log().await;
    keys.send_replace(["a", "b"].into());
    assert_eq!(lab.log_after(2 * SECOND).await, "+b -a +a");
}

#[tokio::test(start_paused = true)]
async fn a_hopeless_child_backs_off_for_ever_and_disturbs_nobody() {
    let lab = Lab::default();
    lab.flaw("a", Flaw::FailsToStart);
    let (keys, pool) = pool(&lab, &["a", "b"]);
    let backoff = Backoff {
        max: 60 * SECOND,
        ..Backoff::default()
    };
    let tree = lab
        .start(root(pool.never_escalate().backoff(backoff)))
        .await;
    lab.log_after(3600 * SECOND).await;
    assert_eq!(lab.log_after(180 * SECOND).await, "!a !a !a");
    assert_eq!(
        tree.snapshot().find("pool/a").unwrap().state,
        State::Waiting
    );
    assert_eq!(tree.snapshot().find("pool").unwrap().restarts, 0);
    keys.send_replace(["b"].into());
    assert_eq!(lab.log_after(180 * SECOND).await, "");
}

#[tokio::test(start_paused = true)]
async fn children_stop_side_by_side() {
    let lab = Lab::default();
    lab.flaw("a", Flaw::StopsIn(SECOND));
    lab.flaw("b", Flaw::StopsIn(SECOND));
    let (_keys, pool) = pool(&lab, &["a", "b"]);
    let tree = lab.start(root(pool)).await;
    let asked_at = tokio::time::Instant::now();
    tree.shutdown().await;
    assert_eq!(asked_at.elapsed(), SECOND);
}

#[tokio::test(start_paused = true)]
async fn a_starting_child_may_touch_its_supervisor() {
    let (keys, watched) = watch::channel(BTreeSet::from([0]));
    let view = TreeView::default();
    let own_view = view.clone();
    let pool = Supervisor::dynamic("pool", watched, move |&key: &u8| {
        keys.send_modify(|keys| keys.extend([1]));
        let (keys, view) = (keys.clone(), own_view.clone());
        Child::task(key.to_string(), move |_| {
            assert!(
                view.snapshot()
                    .unwrap()
                    .find(&format!("pool/{key}"))
                    .is_some()
            );
            keys.send_modify(|keys| keys.extend([2]));
            std::future::pending()
        })
    });
    let tree = Tree::start_with_view(root(pool), view).await.unwrap();
    Lab::default().log().await;
    let children = tree.snapshot().children.remove(0).children;
    let states: Vec<_> = children
        .iter()
        .map(|child| (child.state, child.restarts))
        .collect();
    assert_eq!(states, [(State::Running, 0); 3]);
}
