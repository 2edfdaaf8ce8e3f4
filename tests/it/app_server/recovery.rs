//! Killing the daemon or the App Server starts no second conversation, and loses none.

use e2e::wait_until;
use serde_json::json;

use super::relay::Relay;
use super::rig::{HOLD, PROMPT, Rig, shell};

#[test]
fn a_turn_outlives_the_daemon() {
    let (mut rig, thread) = Rig::running(&[shell(PROMPT, HOLD)]);
    rig.await_file("pid");
    rig.daemon = None;
    rig.start_daemon();
    rig.await_phase("working");
    rig.sandbox.write("project/go", "");
    rig.await_phase("waiting");
    assert_eq!(rig.await_thread(), thread);
    assert_eq!((rig.conversations().len(), rig.prompts()), (1, 1));
}

#[test]
fn a_turn_that_the_server_took_down_is_resumed_in_the_same_thread() {
    let (mut rig, thread) = Rig::running(&[shell(PROMPT, HOLD)]);
    rig.await_file("pid");
    rig.server = None;
    wait_until("the thread is out of reach", || {
        rig.worker()["launch_error"].is_string()
    });
    assert_eq!(rig.status()["reason_code"], "liveness_unknown");
    assert_eq!(rig.post("/dispatch", json!({})).status, 409);

    rig.sandbox.write("project/go", "");
    rig.start_server();
    wait_until("the resumed turn ends", || {
        rig.sandbox
            .shuttle(["logs", "task"])
            .stdout
            .ends_with("finished\n")
    });
    assert!(rig.mock.has_seen("Mode: resume"));
    assert_eq!(rig.await_thread(), thread);
    assert_eq!((rig.conversations().len(), rig.prompts()), (1, 2));
}

#[test]
fn an_unloaded_thread_gets_its_settings_back() {
    let (mut rig, thread) = Rig::running(&[shell("wind-up", "shuttle close task")]);
    rig.await_phase("waiting");
    (rig.daemon, rig.server) = (None, None);
    rig.start_server();
    rig.shuttle("reply task wind-up");
    wait_until("the worker closes its task", || {
        rig.status()["status"] == "closed"
    });
    assert_eq!(rig.status()["thread_id"], thread);
    rig.start_daemon();
    wait_until("the thread is released", || {
        rig.status()["last_ending"] == "closed"
    });
    assert_eq!((rig.conversations().len(), rig.prompts()), (1, 1));
}

#[test]
fn a_thread_is_forgotten_only_if_its_server_does_not_answer() {
    let (mut rig, _) = Rig::running(&[]);
    rig.await_phase("waiting");
    (rig.sandbox.shuttle(["forget", "task"])).fails_with("already");

    (rig.daemon, rig.server) = (None, None);
    std::fs::remove_file(rig.server_socket()).ok();
    let mute = std::os::unix::net::UnixListener::bind(rig.server_socket()).unwrap();
    std::thread::spawn(move || mute.incoming().for_each(drop));
    rig.shuttle("forget task");
    assert!(rig.status()["last_ending"].is_string());
}

#[test]
fn a_stop_waits_for_a_server_that_is_down() {
    let (mut rig, _) = Rig::running(&[shell(PROMPT, HOLD)]);
    let pid = rig.await_file("pid");
    rig.server = None;
    assert!(rig.shuttle("pause task").contains("may still be running"));
    rig.start_server();
    wait_until("the thread is released", || {
        rig.status()["last_ending"] == "stopped"
    });
    rig.await_exit(&pid);
}

#[test]
fn a_turn_that_was_taken_down_is_found_though_someone_else_loaded_the_thread() {
    let (mut rig, thread) = Rig::running(&[shell(PROMPT, HOLD)]);
    rig.await_file("pid");
    (rig.daemon, rig.server) = (None, None);
    rig.start_server();
    assert!(rig.shuttle("logs task").contains("ended in mid-turn"));
    rig.start_daemon();
    wait_until("the thread is resumed", || {
        rig.mock.has_seen("Mode: resume")
    });
    assert_eq!(rig.await_thread(), thread);
}

#[test]
fn a_launch_with_no_answer_keeps_its_thread_until_the_server_can_say() {
    let mut rig = Rig::idle(&[shell(PROMPT, HOLD)]);
    let relay = Relay::insert(&mut rig);
    rig.start_server();
    rig.start_daemon();
    relay.stall_at("turn/start", true);
    let server = rig.server.take();
    let reply = std::thread::scope(|scope| {
        let reply = scope.spawn(|| rig.post("/dispatch", json!({"force": true})));
        rig.await_file("pid");
        drop(server);
        reply.join().unwrap()
    });
    assert_eq!(reply.status, 502);
    rig.start_server();
    wait_until("the thread is resumed", || {
        rig.mock.has_seen("Mode: resume")
    });
    assert_eq!(reply.json()["session_uuid"], rig.await_thread());
    assert_eq!(rig.conversations().len(), 1);
}

/// Kills the daemon as it sends `method` in a launch, which is a resume if `prompts` is 2.
fn kill_the_daemon_at(method: &'static str, reaches_server: bool, prompts: usize) {
    let mut rig = Rig::idle(&[]);
    let relay = Relay::insert(&mut rig);
    rig.start_server();
    rig.start_daemon();
    if prompts == 2 {
        rig.shuttle("resume task");
        rig.await_phase("waiting");
        rig.shuttle("pause task");
    }
    relay.stall_at(method, reaches_server);
    rig.shuttle("resume task");
    wait_until("the launch stalls", || relay.has_stalled());
    rig.daemon = None;
    rig.start_daemon();
    let thread = rig.await_thread();
    wait_until("the turn ends", || {
        rig.prompts() >= prompts && rig.worker()["phase"] == "waiting"
    });
    assert_eq!((rig.conversations().len(), rig.prompts()), (1, prompts));
    assert!(rig.sandbox.fiber_text("task").contains(&thread));
}

#[test]
fn a_launch_survives_a_kill_as_the_thread_is_made() {
    kill_the_daemon_at("thread/start", true, 1);
}

#[test]
fn a_launch_survives_a_kill_before_the_prompt() {
    kill_the_daemon_at("turn/start", false, 1);
}

#[test]
fn a_launch_survives_a_kill_after_the_prompt() {
    kill_the_daemon_at("turn/start", true, 1);
}

#[test]
fn a_resume_survives_a_kill_before_the_prompt() {
    kill_the_daemon_at("turn/start", false, 2);
}

#[test]
fn a_resume_survives_a_kill_after_the_prompt() {
    kill_the_daemon_at("turn/start", true, 2);
}
