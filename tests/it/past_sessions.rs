//! Opening a past conversation, a terminal tab and a folder dialog.

use e2e::{Sandbox, wait_for, wait_until};
use serde_json::json;

#[test]
fn a_past_conversation_opens_in_each_harness_and_keeps_workers_out() {
    let sandbox = Sandbox::new();
    let turn = json!({"when": "You are a shuttle worker", "steps": [{"text": "pelican crossing"}]});
    let _mock = sandbox.install_harnesses(json!({"turns": [turn]}));
    let _daemon = sandbox.start_daemon();
    let resume = |id: &str| sandbox.post("/sessions/resume", json!({"session": id}));
    for id in ["0badc0de", "../x", "a; b"] {
        assert_eq!(resume(id).status, 422);
    }
    for harness in ["claude", "codex", "pi", "opencode"] {
        sandbox.add_task(harness, &format!("mock-{harness}"));
        let id = wait_for("the worker has answered", || {
            let worker = &sandbox.get("/state").ok()["eligible"][0];
            let id = worker["session_uuid"].as_str().map(str::to_owned);
            id.filter(|_| worker["phase"] == "waiting")
        });
        assert_eq!(resume(&id).status, 409);
        sandbox.shuttle(["pause", harness]).ok();

        let name = format!("resume-{id}");
        for _ in 0..2 {
            assert_eq!(resume(&id).ok()["tmux_session"], name);
        }
        wait_until(&format!("{harness} shows the conversation"), || {
            sandbox.screen(&name).contains("pelican crossing")
        });
        let launch = json!({"fiber_id": harness, "force": true, "resume_mode": "previous"});
        assert_eq!(
            sandbox.post("/dispatch", launch.clone()).json()["reason"],
            "session_open_in_resume"
        );
        sandbox.shuttle(["resume", harness]).ok();
        wait_until("the daemon's own launch is refused", || {
            sandbox.get("/state").ok()["blocked"][0]["message"]
                .to_string()
                .contains(&name)
        });
        assert_eq!(sandbox.tmux_sessions(), [name.as_str()]);
        sandbox.shuttle(["pause", harness]).ok();

        // Nor may it go on in a conversation that another task has claimed.
        let heir = format!("{harness}-heir");
        sandbox.add_fiber(&heir);
        let install = ["install", &heir, "--project-dir", ".", "--disabled"];
        sandbox.shuttle(install).ok();
        let claim = ["claim", &heir, "--tmux-session", &name, "--session", &id];
        sandbox.shuttle(claim).ok();
        let refusal = sandbox.post("/dispatch", launch).json().to_string();
        assert!(
            refusal.contains(&format!("the worker of {heir}")),
            "{refusal}"
        );
        sandbox.shuttle(["pause", &heir]).ok();

        let delivered = sandbox
            .post("/deliver", json!({"fiber_id": harness, "text": "Go on"}))
            .ok();
        assert_eq!(
            (&delivered["delivery"], &delivered["session_uuid"]),
            (&json!("resume"), &json!(id))
        );
        sandbox.shuttle(["pause", harness]).ok();
    }
}

#[test]
fn attach_opens_a_tab_or_gives_the_command() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.start_daemon();
    sandbox
        .tmux(["new-session", "-d", "-s", "it's mine", "sleep 600"])
        .ok();
    let attach = |name| sandbox.post("/attach", json!({"tmux_session": name}));
    sandbox.write_program("kitten", r#"printf '%s\n' "$@" > ~/asked"#);
    let refused = attach("it's mine");
    let reason = refused.json()["reason"].as_str().unwrap().to_owned();
    assert_eq!(refused.status, 502);
    assert!(
        reason.ends_with(r"'attach-session' '-t' '=it'\''s mine'"),
        "{reason}"
    );

    sandbox.write("home/.config/kitty/kitty.conf", "listen_on unix:~/kitty\n");
    let socket = sandbox.root().join("home/kitty-123");
    let _kitty = std::os::unix::net::UnixListener::bind(&socket).unwrap();
    assert_eq!(attach("it's").status, 502);
    assert_eq!(
        attach("it's mine").ok(),
        json!({"attached": true, "session": "it's mine"})
    );
    let asked = sandbox.read("home/asked");
    let head = format!("@\n--to\nunix:{}\nlaunch\n--type=tab\n", socket.display());
    assert!(
        asked.starts_with(&head) && asked.ends_with("-t\n=it's mine\n"),
        "{asked}"
    );
}

#[test]
fn a_folder_dialog_gives_its_choice_or_a_cancellation() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("DISPLAY", "none");
    sandbox.write_program("osascript", "echo '/a folder/'");
    let _daemon = sandbox.start_daemon();
    let choose = || sandbox.post("/choose-folder", json!({})).ok();
    assert_eq!(choose(), json!({"ok": true, "path": "/a folder"}));
    sandbox.write_program("osascript", "exit 1");
    assert_eq!(choose(), json!({"ok": false, "cancelled": true}));
}
