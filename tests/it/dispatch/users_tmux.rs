//! Workers in a tmux server that its user has set up in their own way.

use e2e::{Sandbox, wait_until};
use tungstenite::Message;

const FUSSY: &str = "\
set -g base-index 1
set -g pane-base-index 1
set -g default-command 'sleep 600'
set -g destroy-unattached on
set -s exit-unattached on
set-hook -g after-new-session new-window
set -g an-option-of-long-ago on
";

#[test]
fn a_worker_lives_takes_keys_and_leaves_its_output_whatever_tmux_conf_says() {
    let sandbox = Sandbox::with_puppet();
    sandbox.write("home/.tmux.conf", FUSSY);
    let _daemon = sandbox.start_daemon();
    sandbox.add_task("docs", "puppet");
    let worker = sandbox.started("docs", 1);
    sandbox.wait_for_reason("docs", "Running");
    sandbox.tell(&worker, "echo last-$((6 * 7)); exit 3");
    sandbox.started("docs", 2);
    sandbox.wait_for_reason("docs", "last-42");
}

#[test]
fn a_session_restored_as_a_bare_shell_is_no_worker_and_is_kept() {
    let sandbox = Sandbox::with_puppet();
    let restorers: [&[&str]; 2] = [&[], &["cat 'pane_contents/pane-1'; exec bash"]];
    for (id, command) in ["docs", "code"].into_iter().zip(restorers) {
        sandbox.write_task(id, "active", "");
        let name = sandbox.shuttle(["session-name", id]).ok();
        let new = ["new-session", "-d", "-s", name.trim()];
        sandbox.tmux([&new, command].concat()).ok();
        wait_until("the shell is at its prompt", || {
            sandbox.screen(name.trim()).contains(['$', '#'])
        });
    }
    sandbox.shuttle(["up", "--no-open"]).ok();
    sandbox.started("docs", 1);
    sandbox.started("code", 1);
    assert_eq!(sandbox.tmux_sessions().len(), 4);
}

#[test]
fn the_boards_keys_reach_a_pane_that_was_left_in_copy_mode() {
    let sandbox = Sandbox::with_puppet();
    let _daemon = sandbox.start_daemon();
    sandbox.add_task("docs", "puppet");
    let worker = sandbox.started("docs", 1);
    sandbox.wait_for_reason("docs", "Running");
    sandbox.tmux(["copy-mode", "-t", &worker.pane]).ok();
    let port = sandbox.port();
    let url = format!("ws://127.0.0.1:{port}/api/v1/terminal?fiber_id=docs");
    let (mut socket, _) = tungstenite::connect(url).unwrap();
    let take = Message::text(r#"{"type": "keyboard", "taken": true}"#);
    socket.send(take).unwrap();
    socket.send(Message::binary(&b"touch typed\r"[..])).unwrap();
    wait_until("the line is run", || {
        sandbox.project().join("typed").exists()
    });
}

#[test]
fn a_socket_path_that_is_too_long_is_named() {
    let mut sandbox = Sandbox::new();
    let long = sandbox.write(format!("{}/file", "x".repeat(120)), "");
    sandbox.set_env("TMUX_TMPDIR", long.with_file_name(""));
    let said = sandbox.shuttle(["doctor"]).stdout;
    assert!(said.contains("set TMUX_TMPDIR to a shorter"), "{said}");
}
