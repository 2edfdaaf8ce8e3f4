//! A task that changes hosts runs on one at a time.

use serde_json::json;

use super::hosts::{Host, is_running};

#[test]
fn a_move_stops_the_old_worker_before_the_new_one_starts() {
    let (a, b) = Host::pair();
    a.add("task", "active");
    let old = a.started("task", 1);
    a.copy_to(&b, "task");
    b.shuttle(["move", "task", "c"]).fails_with("no host \"c\"");
    b.shuttle(["move", "task", "b", "--project-dir", "."])
        .fails_with("whole path");

    let said = b.shuttle(["move", "task", "b"]).ok();
    assert_eq!(
        said.trim(),
        "Moved task to b, and stopped its worker (on a)"
    );
    assert!(!a.is_alive(old.pid));
    a.wait_for_hold("task", "awaits_sync");
    a.wait_for_reason("task", "felt sync --push");
    assert!(b.starts("task").is_empty());

    a.copy_to(&b, "task");
    let new = b.started("task", 1);
    a.wait_for_row("b", "task", is_running);

    b.copy_to(&a, "task");
    b.shuttle(["move", "task", "a"]).ok();
    assert!(!b.is_alive(new.pid));
    b.copy_to(&a, "task");
    a.started("task", 2);
    assert_eq!((a.starts("task").len(), b.starts("task").len()), (2, 1));
}

#[test]
fn a_host_changed_on_the_new_side_waits_for_the_old_and_does_not_repeat_its_work() {
    let (a, b) = Host::pair();
    let uid = a.add("task", "open");
    let unsynced = a
        .fiber_text("task")
        .replace("status: open", "status: active");
    a.shuttle(["resume", "task"]).ok();
    let worker = a.started("task", 1);
    b.wait_for_row("a", "task", is_running);

    b.write(
        b.fiber_path("task"),
        &unsynced.replace("host: a", "host: b"),
    );
    b.wait_for_reason("task", "It has a worker on a");
    b.shuttle(["resume", "task"]).ok();
    let forced = b.post("/dispatch", json!({"fiber_id": uid, "force": true}));
    assert_eq!(forced.status, 422, "{}", forced.text);

    a.tell(&worker, "shuttle close task; exit");
    b.wait_for_hold("task", "copy_behind");
    assert!(b.starts("task").is_empty());
}

#[test]
fn a_host_changed_on_the_old_side_waits_for_its_worker() {
    let (a, b) = Host::pair();
    a.add("task", "open");
    let unsynced = a
        .fiber_text("task")
        .replace("status: open", "status: active");
    a.shuttle(["resume", "task"]).ok();
    let worker = a.started("task", 1);
    b.wait_for_row("a", "task", is_running);

    a.edit_by_hand("task", "host: a", "host: b");
    e2e::wait_until("a gives up the card", || b.row("a", "task").is_none());
    b.write(
        b.fiber_path("task"),
        &unsynced.replace("host: a", "host: b"),
    );
    b.wait_for_hold("task", "running_elsewhere");

    a.tell(&worker, "exit");
    b.wait_for_hold("task", "copy_behind");
    e2e::wait_until("a concludes the run", || {
        a.fiber_text("task").contains("handed_off_at")
    });
    assert!(b.starts("task").is_empty());
    a.copy_to(&b, "task");
    b.started("task", 1);
    assert_eq!(a.starts("task").len(), 1);
}

#[test]
fn a_task_installed_for_another_host_starts_there_once_it_arrives() {
    let (a, b) = Host::pair();
    a.add_fiber("task");
    let dir = b.write("home/work/README", "").with_file_name("");
    let install = "install task --host b --model puppet --project-dir ~/work";
    a.shuttle(install.split(' ')).ok();
    a.wait_for_hold("task", "awaits_sync");
    a.shuttle(["pause", "task"]).fails_with("felt sync");
    a.copy_to(&b, "task");
    b.tell(&b.started("task", 1), "echo here > proof");
    e2e::wait_until("it works there", || dir.join("proof").exists());
}

#[test]
fn a_verb_that_overruled_a_silent_host_still_does_after_a_restart() {
    let (mut a, mut b) = Host::pair();
    b.add("task", "open");
    let text = b.fiber_text("task").replace("host: b", "host: a");
    let saved = |host: &Host, name: &str| {
        std::fs::read_to_string(host.paths().data_dir.join(name)).unwrap_or_default()
    };
    e2e::wait_until("the claim is saved", || {
        saved(&a, "peers/b.json").contains("task.md")
    });

    // Nobody had missed the host when this verb was given.
    a.daemon.take().unwrap().terminate();
    b.daemon = None;
    a.write(a.fiber_path("task"), &text);
    a.shuttle(["resume", "task"]).ok();
    a.daemon = Some(a.start_daemon());
    a.post("/quarantine/release", json!({})).ok();
    e2e::wait_until("the silence is saved", || {
        saved(&a, "peers-silent.json").contains("\"b\"")
    });
    a.wait_for_hold("task", "owner_unheard");
    assert!(a.starts("task").is_empty());

    a.daemon.take().unwrap().terminate();
    a.shuttle(["resume", "task"]).ok();
    a.daemon = Some(a.start_daemon());
    a.post("/quarantine/release", json!({})).ok();
    a.started("task", 1);
}
