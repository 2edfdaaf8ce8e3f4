//! The whole product at once: the real Claude Code in tmux, with Chromium watching the board.

use std::process::Stdio;

use e2e::{Sandbox, wait_until, workspace_root};
use serde_json::json;

#[test]
fn claude_code_hands_off_and_its_successor_closes_while_the_card_crosses_the_board() {
    let sandbox = Sandbox::new();
    let after = |cue: &str, work: &str| json!({"shell": format!("until [ -e ../{cue} ]; do sleep 0.05; done; {work}")});
    let _mock = sandbox.install_harnesses(json!({"turns": [
        {"when": "Fiber: greeting", "steps": [
            after("seen-running", "echo hello > greeting.txt; felt edit greeting -o 'Written, but not checked.'"),
            {"shell": "shuttle handoff greeting"},
        ]},
        {"when": "Previous session:", "steps": [
            after("seen-handoff", r#"felt edit greeting -o "The file says $(cat greeting.txt).""#),
            {"shell": "shuttle close greeting"},
        ]},
    ]}));
    let _daemon = sandbox.start_daemon();
    sandbox.felt(["add", "greeting", "Write a greeting"]).ok();
    sandbox
        .shuttle([
            "install",
            "greeting",
            "--disabled",
            "--project-dir",
            ".",
            "-m",
            "mock-claude",
        ])
        .ok();

    let browser_tests = workspace_root().join("tests/browser");
    let mut browser = sandbox.command(browser_tests.join("node_modules/.bin/playwright"));
    browser
        .args(["test", "--config", "crossing.config.ts", "--output"])
        .arg(sandbox.root().join("browser"));
    browser.envs(std::env::vars_os().filter(|(name, _)| name == "PATH" || name == "CHROMIUM"));
    browser
        .env("BOARD_URL", sandbox.url())
        .env("CUES", sandbox.root());
    let mut browser = browser
        .current_dir(browser_tests)
        .stdout(Stdio::inherit())
        .spawn()
        .expect("`make test` installs Playwright");
    wait_until("the browser shows the draft", || {
        sandbox.root().join("seen-draft").exists()
    });

    sandbox.shuttle(["resume", "greeting"]).ok();

    assert!(browser.wait().unwrap().success());
    assert_eq!(sandbox.read("project/greeting.txt"), "hello\n");
    wait_until("the second worker has been ended", || {
        sandbox.tmux_sessions().is_empty()
    });
    assert_eq!(
        sandbox
            .read(sandbox.paths().log)
            .matches("started a worker")
            .count(),
        2
    );
}
