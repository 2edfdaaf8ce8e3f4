//! A thread that claims its task, and words delivered to one.

use e2e::wait_until;
use serde_json::json;

use super::rig::{HOLD, PROMPT, Rig, shell};

#[test]
fn a_captured_thread_claims_its_task_takes_words_and_hands_off() {
    let order = "felt add idea Idea -s open \
        && shuttle install idea --disabled --project-dir . -m mock-codex --surface app \
        && shuttle claim idea && shuttle claim idea && shuttle resume idea && echo yes > claimed";
    let rig = Rig::ready(&[
        shell("You are a shuttle capture", order),
        shell("wrap it up", "shuttle handoff idea"),
        shell(PROMPT, "echo yes > successor"),
    ]);
    let sandbox = &rig.sandbox;
    let request = json!({"prompt": "An idea", "project_dir": sandbox.project(), "agent": "mock-codex", "surface": "app"});
    let captured = sandbox.post("/capture", request).ok();
    let thread = &captured["thread_id"];
    assert!(
        thread.is_string() && captured["tmux_session"].is_null(),
        "{captured}"
    );
    rig.await_file("claimed");
    rig.await_phase("waiting");
    assert_eq!(&rig.worker()["thread_id"], thread);
    assert_eq!(rig.conversations().len(), 1);

    let claim = |id| rig.post("/claim", json!({"surface": "app", "session_uuid": id}));
    assert_eq!(claim(thread.clone()).status, 409);
    let unknown = json!("01900000-0000-7000-8000-000000000000");
    assert_eq!(claim(unknown).json()["reason"], "session_not_found");

    let delivered = sandbox
        .post(
            "/deliver",
            json!({"fiber_id": "idea", "text": "wrap it up"}),
        )
        .ok();
    assert_eq!(
        (&delivered["delivered"], &delivered["receipt"]["status"]),
        (&json!(true), &json!("accepted"))
    );
    rig.await_file("successor");
    wait_until("a fresh thread has the task", || {
        let now = &rig.worker()["thread_id"];
        now.is_string() && now != thread
    });
    assert!(rig.shuttle("pause idea").contains("stopped its worker"));
    assert_eq!(rig.conversations().len(), 2);
}

#[test]
fn a_capture_that_is_claimed_after_an_unload_has_its_settings() {
    let mut rig = Rig::ready(&[
        shell("You are a shuttle capture", "echo $SHUTTLE_RUN > before"),
        shell("carry on", "echo $SHUTTLE_RUN > after"),
    ]);
    let request = json!({"prompt": "An idea", "project_dir": rig.sandbox.project(), "agent": "mock-codex", "surface": "app"});
    let captured = rig.sandbox.post("/capture", request).ok();
    let token = rig.await_file("before");
    wait_until("its turn is over", || {
        let is_over = |file| rig.sandbox.read(file).contains("task_complete");
        rig.conversations().into_iter().any(is_over)
    });
    rig.server = None;
    rig.start_server();

    rig.sandbox.add_fiber("idea");
    rig.shuttle("install idea --disabled --project-dir . -m mock-codex --surface app");
    let claim =
        json!({"fiber_id": "idea", "surface": "app", "session_uuid": captured["thread_id"]});
    rig.sandbox.post("/claim", claim).ok();
    rig.sandbox.shuttle(["reply", "idea", "carry on"]).ok();
    assert_eq!(rig.await_file("after"), token);
}

#[test]
fn uninstalling_everything_stops_a_thread_that_has_claimed_nothing() {
    let rig = Rig::ready(&[shell("You are a shuttle capture", HOLD)]);
    let sandbox = &rig.sandbox;
    sandbox.write_program("uname", "echo Linux");
    sandbox.write_program("systemctl", "true");
    let request = json!({"prompt": "An idea", "project_dir": sandbox.project(), "agent": "mock-codex", "surface": "app"});
    let captured = sandbox.post("/capture", request).ok();
    let (thread, pid) = (
        captured["thread_id"].as_str().unwrap(),
        rig.await_file("pid"),
    );

    (sandbox.shuttle(["uninstall", "--everything"])).fails_with(thread);
    assert!(
        rig.shuttle("uninstall --everything --force")
            .contains(thread)
    );
    rig.await_exit(&pid);
    assert!(!rig.shuttle("uninstall --everything").contains(thread));
}
