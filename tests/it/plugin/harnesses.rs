//! The plugin in the real harnesses, on the mock model.

use e2e::{MockModel, Sandbox, wait_until};
use serde_json::{Value, json};

use super::{COPY, copy_source, felt, put_on_path};

const SESSION_TEXT: &str = "Felt Workflow Context";
const SKILL_DESCRIPTION: &str = "Work as an unattended shuttle worker";

/// `steps` are what the model does as a worker.
fn rig(steps: Value) -> (Sandbox, MockModel) {
    let mut sandbox = Sandbox::new();
    put_on_path(&sandbox, &["felt", "shuttle"]);
    let mock =
        sandbox.install_harnesses(json!({"turns": [{"when": "Fiber: task", "steps": steps}]}));
    let config = sandbox
        .read("home/.codex/config.toml")
        .replace("plugins = false", "remote_plugin = false");
    sandbox.write("home/.codex/config.toml", &config);
    // With plugins on, Codex looks for its maker's catalogue. That must go no further than the mock.
    for name in ["HTTPS_PROXY", "https_proxy"] {
        sandbox.set_env(name, mock.url());
    }
    sandbox.set_env("NO_PROXY", "127.0.0.1");
    (sandbox, mock)
}

fn status(sandbox: &Sandbox, harness: &str) -> Value {
    let receipt: Value = serde_json::from_str(&felt(sandbox, "setup receipt -j").stdout).unwrap();
    let mut rows = receipt["installs"].as_array().unwrap().iter();
    rows.find(|row| row["place"] == harness).unwrap()["status"].clone()
}

/// Leaves one harness on the `PATH`, as asking the others is slow.
fn keep_only(sandbox: &Sandbox, harness: &str) {
    for other in ["claude", "codex", "pi"]
        .into_iter()
        .filter(|other| *other != harness)
    {
        sandbox.write_program(other, "echo '[]'");
    }
}

/// Installs an older plugin, refreshes it, has a worker close a task with it, and uninstalls.
fn install_work_and_remove(
    harness: &str,
    flags: &str,
    list: &[&str],
    steps: Value,
) -> (Sandbox, MockModel) {
    let (sandbox, mock) = rig(steps);
    keep_only(&sandbox, harness);
    let is_listed = || sandbox.run(harness, list).ok().contains("felt");
    copy_source(&sandbox);
    let skill = "project/mine/skills/shuttle/SKILL.md";
    sandbox.write(
        skill,
        &sandbox
            .read(skill)
            .replace(SKILL_DESCRIPTION, "An older skill"),
    );
    felt(&sandbox, &format!("setup {harness} --source mine {flags}")).ok();
    assert_eq!(status(&sandbox, harness), "stale");
    felt(&sandbox, "setup refresh").ok();
    assert_eq!(
        felt(&sandbox, &format!("setup {harness}")).exits(0).stderr,
        ""
    );
    assert_eq!(status(&sandbox, harness), "current");
    assert!(is_listed());

    let daemon = sandbox.start_daemon();
    sandbox.add_task("task", &format!("mock-{harness}"));
    wait_until("the worker closes its task", || {
        sandbox.fiber_text("task").contains("status: closed")
    });
    assert!(mock.has_seen(SESSION_TEXT));
    assert!(mock.has_seen(SKILL_DESCRIPTION));
    assert!(!mock.has_seen("An older skill"));
    let events = sandbox.read("home/.shuttle/events.jsonl");
    assert_eq!(events.matches("session_start").count(), 1, "{events}");
    daemon.kill();

    assert!(
        felt(&sandbox, "uninstall")
            .ok()
            .contains(&format!("Removed the plugin from {harness}"))
    );
    assert!(!is_listed());
    assert!(!sandbox.root().join(COPY).exists());
    assert!(
        felt(&sandbox, &format!("setup {harness} --uninstall"))
            .ok()
            .contains("not installed")
    );
    (sandbox, mock)
}

#[test]
fn a_claude_code_worker_is_refused_nothing_and_can_load_the_skill() {
    let steps = json!([
        {"shell": "touch before-any-skill"},
        {"tool": "Skill", "input": {"skill": "felt:shuttle"}},
        {"shell": "shuttle close task"},
    ]);
    let (sandbox, mock) = install_work_and_remove("claude", "", &["plugin", "list"], steps);
    assert!(sandbox.project().join("before-any-skill").exists());
    assert!(mock.has_seen("End in one of three ways"));
}

#[test]
fn claude_code_without_the_skill_tool_is_refused_only_once() {
    let (sandbox, mock) = rig(json!([{"shell": "touch first"}, {"shell": "touch second"}]));
    felt(&sandbox, "setup claude").ok();
    let flags = "-p --permission-mode dontAsk --allowedTools Bash --disallowedTools Skill --";
    sandbox
        .run("claude", flags.split(' ').chain(["Fiber: task"]))
        .ok();
    assert!(mock.has_seen("with the Skill tool"));
    assert!(!sandbox.project().join("first").exists());
    assert!(sandbox.project().join("second").exists());
}

#[test]
fn a_codex_worker_gets_the_plugin_and_its_hooks_stay_trusted() {
    // Codex tells the model only a skill's name and where it is.
    let steps = json!([
        {"shell": "cat ~/.codex/plugins/cache/felt-builtin/felt/*/skills/shuttle/SKILL.md"},
        {"shell": "shuttle close task"},
    ]);
    let (_sandbox, mock) =
        install_work_and_remove("codex", "--trust-hooks", &["plugin", "list"], steps);
    assert!(mock.has_seen("felt:shuttle"));
}

#[test]
fn codex_hooks_are_trusted_only_when_asked() {
    let (mut sandbox, _mock) = rig(json!([]));
    keep_only(&sandbox, "codex");
    let config = sandbox.read("home/.codex/config.toml")
        + "\n# Mine\n[hooks.state.mine]\ntrusted_hash = \"kept\"\n";
    sandbox.write("home/.codex/config.toml", &config);
    assert!(
        felt(&sandbox, "setup codex")
            .exits(0)
            .stderr
            .contains("--trust-hooks")
    );
    assert_eq!(status(&sandbox, "codex"), "untrusted");

    std::fs::remove_dir_all(sandbox.root().join(COPY)).unwrap();
    felt(&sandbox, "setup codex").ok();
    sandbox.set_env("XDG_DATA_HOME", sandbox.root().join("moved"));
    felt(&sandbox, "setup codex --trust-hooks").ok();
    assert_eq!(status(&sandbox, "codex"), "current");
    std::fs::remove_dir_all(sandbox.root().join("moved")).unwrap();
    felt(&sandbox, "setup codex --uninstall").ok();
    let after = sandbox.read("home/.codex/config.toml");
    assert!(config.lines().all(|line| after.contains(line)), "{after}");
    assert!(!after.contains("marketplaces"), "{after}");
}

#[test]
fn a_pi_worker_gets_the_plugin_and_its_edits_stamp_a_fiber() {
    let old = "---\nname: Old\ncreated-at: 2020-01-01T00:00:00Z\n---\n";
    let steps = json!([
        {"tool": "write", "input": {"path": ".felt/old/old.md", "content": old}},
        {"shell": "shuttle close task"},
    ]);
    let (sandbox, _mock) = install_work_and_remove("pi", "", &["list"], steps);
    assert!(sandbox.fiber_text("old").contains("updated-at"));
}

#[test]
fn a_users_own_sessions_are_recorded_with_their_commits() {
    for (harness, flags) in [
        (
            "claude",
            "-p --permission-mode dontAsk --allowedTools Bash --",
        ),
        ("codex", "exec -s danger-full-access --"),
        ("pi", "-p --model mock/mock-model"),
    ] {
        let (sandbox, _mock) = rig(json!([{"shell": "git commit --allow-empty -m Recorded"}]));
        std::fs::remove_dir(sandbox.project().join(".felt")).unwrap();
        sandbox.paths().create_data_dir().unwrap();
        sandbox.run("git", ["init"]).ok();
        let trust = (harness == "codex").then_some("--trust-hooks");
        sandbox
            .felt(["setup", harness].into_iter().chain(trust))
            .ok();
        sandbox
            .run(harness, flags.split(' ').chain(["Fiber: task"]))
            .ok();
        assert!(
            sandbox
                .read("home/.shuttle/events.jsonl")
                .contains("post_tool_use"),
            "{harness}"
        );
        assert!(
            sandbox
                .read("home/.shuttle/commits.jsonl")
                .contains("Recorded"),
            "{harness}"
        );
    }
}
