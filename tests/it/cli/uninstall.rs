//! `shuttle uninstall --everything`.

use e2e::Sandbox;
use serde_json::json;

use super::shuttle;

#[test]
fn nothing_is_left_running_or_in_an_agent_and_no_work_is_lost() {
    let sandbox = Sandbox::with_puppet();
    let _mock = sandbox.install_harnesses(json!({}));
    sandbox.write_program("uname", "echo Linux");
    for name in ["systemctl", "autossh", "ssh"] {
        sandbox.write_program(name, "true");
    }
    sandbox.init_repository();
    sandbox.felt(["setup", "claude"]).ok();
    sandbox.felt(["setup", "skills"]).ok();
    for line in [
        "mesh setup claude codex pi opencode",
        "daemon install",
        "daemon start --keep-alive",
    ] {
        shuttle(&sandbox, line).ok();
    }
    sandbox.add_worktree_task("job", &[]);
    let worker = sandbox.started("job", 1);
    sandbox.ask(&worker, "echo draft > unsaved");
    let tree = sandbox.worktree("job");
    shuttle(&sandbox, "remotes add far --ssh far").ok();
    shuttle(&sandbox, "tunnels install").ok();
    let added = "cd; find .config/systemd .claude/skills .pi/agent/extensions .config/opencode/plugins ! -type d; \
        grep -l -e '\"mcp\"' -e felt@ .codex/config.toml .claude/settings.json || true; grep -c '\"mcp\"' .claude.json || true";
    assert_eq!(
        sandbox.sh(added).lines().count(),
        9,
        "{}",
        sandbox.sh(added)
    );

    shuttle(&sandbox, "uninstall").fails_with("FIBER");
    shuttle(&sandbox, "uninstall --everything").fails_with("still running: job");
    assert!(sandbox.daemon_is_ready());
    let fiber = sandbox.fiber_text("job");
    for _ in 0..2 {
        let said = shuttle(&sandbox, "uninstall --everything --force").ok();
        assert!(said.contains("Kept the worktree"), "{said}");
    }
    assert_eq!(sandbox.sh(added), "0");
    assert!(!sandbox.daemon_is_ready() && !sandbox.is_alive(worker.pid));
    assert_eq!(sandbox.tmux_sessions(), [""; 0]);
    assert!(
        sandbox
            .fiber_text("job")
            .starts_with(fiber.trim_end_matches("---\n").trim_end())
    );
    assert_eq!(sandbox.read(tree.join("unsaved")), "draft\n");
}

#[test]
fn a_record_that_may_hide_a_worker_is_refused_before_anything_is_stopped() {
    let sandbox = Sandbox::with_puppet();
    let _daemon = sandbox.start_daemon();
    sandbox.write(sandbox.paths().data_dir.join("records/torn.json"), "{");
    for line in ["uninstall --everything", "uninstall --everything --force"] {
        shuttle(&sandbox, line).fails_with("torn.json is damaged");
    }
    assert!(sandbox.daemon_is_ready());
}
