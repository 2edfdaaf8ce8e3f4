//! The commands of docs/getting-started.md, as they are written, with the real Claude Code.

use std::os::unix::fs::symlink;

use e2e::{Sandbox, binary, wait_until, workspace_root};
use serde_json::{Value, json};

/// The default agent keeps its name, and takes the flags that the mock model needs.
fn make_claude_the_default(sandbox: &Sandbox) {
    let agents = sandbox.paths().agents;
    let records: Vec<Value> = serde_json::from_str(&sandbox.read(&agents)).unwrap();
    let is_claude = |record: &Value| record["cli"] == "claude";
    let mut claude = records.into_iter().find(is_claude).unwrap();
    claude["id"] = "claude-opus".into();
    claude["default"] = true.into();
    sandbox.write(agents, &json!([claude]).to_string());
}

#[test]
fn a_new_user_can_follow_the_page() {
    let sandbox = Sandbox::bare();
    for name in ["felt", "shuttle"] {
        symlink(binary(name), sandbox.root().join("bin").join(name)).unwrap();
    }
    sandbox.run("git", ["init", "-q"]).ok();
    let finish = |id: &str, work: &str| json!([{"shell": format!("{work} && felt edit {id} -o Done. && shuttle close {id}")}]);
    let _mock = sandbox.install_harnesses(json!({"turns": [
        {"when": "Fiber: greeting", "steps": [{"text": "In which language?"}]},
        {"when": "Make it French", "steps": finish("greeting", "echo Bonjour > greeting.txt")},
        {"when": "Fiber: farewell", "steps": finish("farewell", "sed s/Bonjour/Adieu/ greeting.txt > farewell.txt")},
        {"when": "Fiber: tidy", "steps": finish("tidy", "felt check")},
    ]}));
    make_claude_the_default(&sandbox);
    let await_review = |id: &str| {
        wait_until(&format!("{id} awaits review"), || {
            sandbox.fiber_text(id).contains("status: closed") && sandbox.tmux_sessions().is_empty()
        });
    };

    let page = std::fs::read_to_string(workspace_root().join("docs/getting-started.md")).unwrap();
    let mut blocks = page.split("```sh\n").skip(1);
    let mut follow = |expected: &str| {
        let (commands, _) = blocks.next().unwrap().split_once("```").unwrap();
        let said = sandbox.run("bash", ["-ec", commands]).ok();
        assert!(said.contains(expected), "{commands}said:\n{said}");
    };

    follow("The board is at");
    follow("greeting");
    wait_until("the worker has answered", || {
        let screen = sandbox.shuttle(["logs", "greeting"]).stdout;
        screen.contains("In which language?")
    });
    follow("Queued for");
    follow("Waiting for greeting");
    await_review("greeting");
    assert!(!sandbox.project().join("farewell.txt").exists());
    follow("Done.");
    await_review("farewell");
    assert_eq!(sandbox.read("project/farewell.txt"), "Adieu\n");
    follow("tidy");
    await_review("tidy");
    follow("farewell");
    follow("Stopped the daemon");
    assert_eq!(blocks.next(), None);
}
