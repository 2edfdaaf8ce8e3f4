use runtime::{CallError, Supervisor, Tree};

use crate::probe::{Flaw, Lab, Order, SECOND};

#[tokio::test(start_paused = true)]
async fn a_call_waits_for_its_actor_to_exist_and_a_cast_does_not() {
    let lab = Lab::default();
    let a = lab.handle("a");
    assert!(!a.cast(Order::Quit));
    assert_eq!(a.call(SECOND, Order::Ping).await, Err(CallError::Down));
    let root = lab.family(Supervisor::one_for_one("root"), "a");
    let (answer, _tree) = tokio::join!(a.call(SECOND, Order::Ping), Tree::start(root));
    assert_eq!(answer, Ok(()));
}

#[tokio::test(start_paused = true)]
async fn a_call_ends_when_the_actor_hangs_or_dies_and_works_after_the_restart() {
    let lab = Lab::default();
    let tree = lab
        .start(lab.family(Supervisor::one_for_one("root"), "a"))
        .await;
    let a = lab.handle("a");
    a.cast(Order::Hang);
    assert_eq!(
        a.call(SECOND, Order::Ping).await,
        Err(CallError::TimedOut(SECOND))
    );
    let (answer, _) = tokio::join!(a.call(SECOND, Order::Ping), async { tree.kill("a") });
    assert_eq!(answer, Err(CallError::Dropped));
    assert_eq!(a.call(SECOND, Order::Ping).await, Ok(()));
}

#[tokio::test(start_paused = true)]
async fn a_cast_during_pre_start_is_kept() {
    let lab = Lab::default();
    let _tree = lab
        .start(lab.family(Supervisor::one_for_one("root"), "a"))
        .await;
    lab.flaw("a", Flaw::StartsIn(SECOND));
    lab.tell("a", Order::Fail).await;
    lab.tell("a", Order::Note("kept")).await;
    assert_eq!(lab.log_after(SECOND).await, "+a kept");
}
