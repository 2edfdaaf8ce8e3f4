use runtime::{Child, Restart, State, Supervisor, Tasks, Tree};
use tokio::sync::{oneshot, watch};

use crate::probe::{Lab, Order, SECOND, last_failure};

async fn one_actor() -> (Lab, Tree, Tasks<Order>) {
    let lab = Lab::default();
    let inner = lab.family(Supervisor::one_for_one("inner"), "a");
    let tree = lab
        .start(Supervisor::one_for_one("root").child(inner))
        .await;
    let tasks = lab.handle("a").call(SECOND, Order::Lend).await.unwrap();
    (lab, tree, tasks)
}

#[tokio::test(start_paused = true)]
async fn timers_and_watches_send_until_their_actor_dies() {
    let (lab, _tree, tasks) = one_actor().await;
    let (source, changes) = watch::channel(0);
    tasks.send_after(SECOND, Order::Note("once"));
    tasks.send_after(SECOND, Order::Note("cancelled")).cancel();
    tasks.send_after(60 * SECOND, Order::Note("late"));
    tasks.send_every(2 * SECOND, || Order::Note("tick"));
    tasks.send_on_change(changes, || Order::Note("changed"));
    source.send_replace(1);
    assert_eq!(lab.log_after(5 * SECOND).await, "changed once tick tick");

    lab.tell("a", Order::Fail).await;
    source.send_replace(2);
    tasks.send_after(SECOND, Order::Note("from beyond"));
    assert_eq!(lab.log_after(120 * SECOND).await, "");
}

#[tokio::test(start_paused = true)]
async fn a_tasks_panic_or_error_fails_the_actor() {
    let (lab, tree, tasks) = one_actor().await;
    tasks.spawn(async { panic!("in a task") });
    assert_eq!(lab.log().await, "+a");
    assert_eq!(last_failure(&tree, "inner/a"), "panicked: in a task");

    let tasks = lab.handle("a").call(SECOND, Order::Lend).await.unwrap();
    tasks.try_spawn(async { Err("broken pipe".into()) });
    assert_eq!(lab.log().await, "+a");
    assert_eq!(last_failure(&tree, "inner/a"), "broken pipe");
}

#[tokio::test(start_paused = true)]
async fn a_restart_waits_for_the_old_runs_blocking_work() {
    for victim in ["inner/a", "inner"] {
        let (lab, tree, tasks) = one_actor().await;
        let (began, has_begun) = oneshot::channel();
        let (finish, may_finish) = std::sync::mpsc::channel();
        let (own, log) = (tasks.clone(), lab.clone());
        tasks.spawn(async move {
            let write = move || {
                began.send(()).unwrap();
                may_finish.recv().unwrap();
                log.note("written".into());
            };
            own.blocking(write).await;
        });
        has_begun.await.unwrap();
        tree.kill(victim).unwrap();
        // The paused clock stands still during blocking work, so give a hasty restart its chance this way.
        for _ in 0..100 {
            tokio::task::yield_now().await;
        }
        finish.send(()).unwrap();
        assert_eq!(lab.log().await, "written +a");
    }
}

#[tokio::test(start_paused = true)]
async fn a_future_that_returns_ok_is_a_normal_exit() {
    let job = Child::task("job", |_| async { Ok(()) }).restart(Restart::Transient);
    let tree = Lab::default()
        .start(Supervisor::one_for_one("root").child(job))
        .await;
    let job = &tree.snapshot().children[0];
    assert_eq!(
        (job.state, job.restarts, &job.last_failure),
        (State::Stopped, 0, &None)
    );
}
