//! The verbs that reach a live worker.

use e2e::{Run, Sandbox, binary, wait_until};
use serde_json::json;

use super::{add_idler, await_worker, shuttle};

#[test]
fn a_worker_can_be_listed_read_joined_and_stopped() {
    let sandbox = Sandbox::new();
    add_idler(&sandbox);
    assert_eq!(shuttle(&sandbox, "ps -j").json(), json!([]));
    let daemon = sandbox.start_daemon();
    sandbox.add_task("task", "idler");
    let session = await_worker(&sandbox, "task");
    daemon.kill();

    assert_eq!(shuttle(&sandbox, "session-name task").ok().trim(), session);
    sandbox
        .tmux(["new-session", "-d", "-s", "zombie-shuttle", "sleep 600"])
        .ok();
    let listed = json!([{"session": session, "fiber_id": "task"}, {"session": "zombie-shuttle"}]);
    assert_eq!(shuttle(&sandbox, "ps -j").json(), listed);
    assert!(!shuttle(&sandbox, "status").ok().contains("zombie"));
    assert!(
        shuttle(&sandbox, "status --include-orphans")
            .ok()
            .contains("zombie")
    );
    let has_spoken = || {
        shuttle(&sandbox, "logs task")
            .stdout
            .contains("hello from task")
    };
    wait_until("the worker speaks", has_spoken);

    // A second tmux server stands in for the user's terminal.
    let program = binary("shuttle");
    let terminal = [
        "-L",
        "terminal",
        "new-session",
        "-d",
        program.to_str().unwrap(),
        "attach",
        "task",
    ];
    sandbox.tmux(terminal).ok();
    wait_until("the terminal shows the worker", || {
        sandbox
            .tmux(["-L", "terminal", "capture-pane", "-p"])
            .stdout
            .contains("hello from task")
    });

    shuttle(&sandbox, "forget task").fails_with("already has a worker");
    assert_eq!(
        shuttle(&sandbox, "pause task").ok(),
        "Paused task, and stopped its worker\n"
    );
    assert_eq!(sandbox.tmux_sessions(), ["zombie-shuttle"]);
    shuttle(&sandbox, "attach task").fails_with("no live worker");
    assert!(has_spoken(), "the output outlives the worker");
}

#[test]
fn dispatch_carries_a_message_and_prints_the_daemons_answer() {
    let sandbox = Sandbox::new();
    sandbox.script_agent(
        "echo",
        r#"printf %s "$PROMPT" > prompt.tmp; mv prompt.tmp prompt; sleep 600"#,
    );
    sandbox.add_fiber("role");
    shuttle(&sandbox, "pin role --project-dir . -m echo").ok();
    shuttle(&sandbox, "dispatch role").fails_with("no daemon is running");
    let _daemon = sandbox.start_daemon();
    let refused = shuttle(&sandbox, "dispatch role").exits(1);
    assert!(
        refused.stdout.contains(r#""dispatched": false"#) && refused.stderr.contains("--ad-hoc")
    );

    let mut command = sandbox.command("shuttle");
    command.args(["dispatch", "role", "--ad-hoc", "--message-file", "-"]);
    assert_eq!(
        Run::with_stdin(&mut command, "it's $urgent\n").json()["dispatched"],
        true
    );
    wait_until("the message arrives", || {
        sandbox.read("project/prompt").ends_with("it's $urgent\n")
    });
    shuttle(&sandbox, "dispatch role").fails_with("already has a worker");
}
