use runtime::{Supervisor, Tree};
use tokio::time::{Instant, timeout};

use crate::probe::{Flaw, Lab, Order, SECOND, last_failure};

#[tokio::test(start_paused = true)]
async fn children_stop_one_at_a_time_in_reverse_and_that_is_no_failure() {
    let lab = Lab::default();
    lab.flaw("c", Flaw::StopsIn(SECOND));
    let inner = lab.family(Supervisor::one_for_one("inner"), "bc");
    let tree = lab
        .start(
            lab.family(Supervisor::one_for_one("root"), "a")
                .child(inner)
                .child(lab.child("d")),
        )
        .await;
    tree.shutdown().await;
    assert_eq!(lab.log().await, "-d -c -b -a");
    assert!(timeout(SECOND, tree.failed()).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_child_that_misses_its_deadline_is_killed() {
    let lab = Lab::default();
    let root = lab
        .family(Supervisor::one_for_one("root"), "a")
        .child(lab.child("b").shutdown(2 * SECOND));
    let tree = lab.start(root).await;
    lab.tell("b", Order::Hang).await;
    let asked_at = Instant::now();
    tree.shutdown().await;
    assert_eq!(asked_at.elapsed(), 2 * SECOND);
    assert_eq!(lab.log().await, "-a");
    assert_eq!(last_failure(&tree, "b"), "killed: it did not stop in time");
}

#[tokio::test(start_paused = true)]
async fn a_restart_that_hangs_holds_up_neither_siblings_nor_shutdown() {
    let lab = Lab::default();
    let tree = lab
        .start(lab.family(Supervisor::one_for_one("root"), "ab"))
        .await;
    lab.flaw("a", Flaw::StartsIn(3600 * SECOND));
    lab.tell("a", Order::Fail).await;
    assert_eq!(lab.tell("b", Order::Fail).await, "+b");
    timeout(6 * SECOND, tree.shutdown()).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn killing_a_supervisor_kills_its_children_and_restarts_them_all() {
    let lab = Lab::default();
    let inner = lab.family(Supervisor::one_for_one("inner"), "ab");
    let tree = lab
        .start(Supervisor::one_for_one("root").child(inner))
        .await;
    tree.kill("inner").unwrap();
    assert_eq!(lab.log().await, "+a +b");
    assert_eq!(last_failure(&tree, "inner"), "killed");
}

#[tokio::test(start_paused = true)]
async fn dropping_the_tree_leaves_no_actor_behind() {
    let lab = Lab::default();
    drop(
        Tree::start(lab.family(Supervisor::one_for_one("root"), "a"))
            .await
            .unwrap(),
    );
    lab.log().await;
    assert!(!lab.handle("a").cast(Order::Quit));
    assert_eq!(
        tokio::runtime::Handle::current()
            .metrics()
            .num_alive_tasks(),
        0
    );
}
