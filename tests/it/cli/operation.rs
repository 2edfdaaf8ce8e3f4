//! Keeping the daemon up, and `doctor`.

use e2e::{Sandbox, wait_for, wait_until};
use serde_json::{Value, json};

const AWKWARD: &str = r#"/opt/a b/100%h/"q"/<x>&$HOME\n"#;

fn finding<'a>(report: &'a Value, check: &str) -> &'a Value {
    let mut findings = report["findings"].as_array().unwrap().iter();
    findings
        .rfind(|finding| finding["check"] == check)
        .unwrap_or_else(|| panic!("no {check} in {report:#}"))
}

fn doctor(sandbox: &Sandbox) -> Value {
    let run = sandbox.shuttle(["doctor", "-j"]);
    let report: Value = serde_json::from_str(&run.stdout).unwrap();
    assert_eq!(
        run.code,
        Some(i32::from(report["status"] != "healthy")),
        "{report:#}"
    );
    report
}

#[cfg(target_os = "linux")]
#[test]
fn systemd_accepts_the_unit_whatever_the_settings_hold() {
    let sandbox = Sandbox::new();
    let log = sandbox.root().join("100% a log");
    let unit = sandbox
        .shuttle([
            "daemon",
            "install",
            "--print",
            "--path",
            AWKWARD,
            "--log",
            log.to_str().unwrap(),
        ])
        .ok();
    assert!(
        unit.contains(r#"Environment="PATH=/opt/a b/100%%h/\"q\"/<x>&$HOME\\n""#),
        "{unit}"
    );
    assert!(unit.contains("\nKillMode=process\n") && unit.contains("\nRestart=always\n"));

    let file = sandbox.write("shuttle-daemon.service", &unit);
    let verdict = sandbox.run("systemd-analyze", ["verify", file.to_str().unwrap()]);
    assert_eq!(
        (verdict.code, verdict.stderr.contains("shuttle-daemon")),
        (Some(0), false),
        "{}",
        verdict.stderr
    );
}

#[test]
fn install_refuses_what_it_cannot_honour_and_writes_nothing() {
    let sandbox = Sandbox::bare();
    sandbox.write_program("uname", "echo Linux");
    sandbox.write_program("systemctl", "echo 'Failed to connect to bus' >&2; exit 1");
    let install = |flags: &[&str]| sandbox.shuttle([&["daemon", "install"], flags].concat());
    install(&[]).fails_with("no store");
    install(&["--stores", "."]).fails_with("--keep-alive");
    install(&[
        "--stores",
        ".",
        "--path",
        "/bin\nExecStartPre=/bin/false",
        "--print",
    ])
    .fails_with("control character");
    install(&["--stores", ".", "--label", "../elsewhere"]).fails_with("label");
    assert!(!sandbox.env().home().join(".config/systemd").exists());
}

#[test]
fn on_macos_a_launch_agent_is_written_loaded_and_removed() {
    let sandbox = Sandbox::new();
    sandbox.write_program("uname", "echo Darwin");
    sandbox.write_program("launchctl", r#"echo "$1" >> "$HOME/launchctl-calls""#);
    sandbox
        .shuttle(["daemon", "install", "--ssh-auth-sock", AWKWARD])
        .ok();

    let plist = sandbox
        .env()
        .home()
        .join("Library/LaunchAgents/io.shuttle.daemon.plist");
    let job: Value = plist::from_file(&plist).unwrap();
    assert_eq!(
        job["ProgramArguments"],
        json!([e2e::binary("shuttle"), "daemon", "start", "--force"])
    );
    assert_eq!(
        (&job["KeepAlive"], &job["AbandonProcessGroup"]),
        (&json!(true), &json!(true))
    );
    let variables = &job["EnvironmentVariables"];
    assert_eq!(
        (&variables["SSH_AUTH_SOCK"], &variables["PATH"]),
        (&json!(AWKWARD), &json!(sandbox.env().get("PATH")))
    );

    for _ in 0..2 {
        sandbox.shuttle(["daemon", "uninstall"]).ok();
    }
    assert!(!plist.exists());
    assert_eq!(
        sandbox.read("home/launchctl-calls"),
        "bootout\nbootstrap\nbootout\n"
    );

    let daemon = |verb, label| sandbox.shuttle(["daemon", verb, "--label", label]);
    for text in [&b"<plist/>"[..], b"bplist00\xd1"] {
        let other = plist.with_file_name("backup.plist");
        std::fs::write(&other, text).unwrap();
        for verb in ["install", "uninstall"] {
            daemon(verb, "backup").fails_with("not the daemon's job");
        }
        assert_eq!(std::fs::read(other).unwrap(), text);
    }
    for verb in ["install", "install", "uninstall"] {
        daemon(verb, "second").ok();
    }
}

#[test]
fn with_no_service_manager_a_keeper_restarts_the_daemon_until_it_is_stopped() {
    let sandbox = Sandbox::with_puppet();
    sandbox.shuttle(["daemon", "start", "--keep-alive"]).ok();
    sandbox.add_task("docs", "puppet");
    let worker = sandbox.started("docs", 1);
    let pid = || {
        serde_json::from_str::<Value>(&sandbox.shuttle(["version"]).stdout).ok()?["pid"].as_i64()
    };
    let first = pid().unwrap();

    sandbox.run("kill", ["-KILL", &first.to_string()]).ok();
    let second = wait_for("another daemon answers", || {
        pid().filter(|pid| *pid != first)
    });
    sandbox.wait_for_reason("docs", "Running");
    assert_eq!(sandbox.starts("docs"), [worker]);

    let keeper = sandbox
        .run("ps", ["-o", "ppid=", "-p", &second.to_string()])
        .ok();
    sandbox.shuttle(["daemon", "stop"]).ok();
    sandbox.wait_for_death(keeper.trim().parse().unwrap());
    assert_eq!(pid(), None);
}

#[test]
fn a_full_log_is_rotated() {
    let sandbox = Sandbox::new();
    let log = sandbox.write(sandbox.paths().log, "");
    std::fs::File::options()
        .write(true)
        .open(&log)
        .unwrap()
        .set_len(65 << 20)
        .unwrap();
    let _daemon = sandbox.start_daemon();
    wait_until("the log starts afresh", || {
        log.metadata().unwrap().len() < 1 << 20 && sandbox.read(&log).contains("ready")
    });
    assert_eq!(
        log.with_added_extension("1").metadata().unwrap().len(),
        65 << 20
    );
}

#[test]
fn doctor_leads_from_nothing_to_healthy() {
    let sandbox = Sandbox::bare();
    let report = doctor(&sandbox);
    assert_eq!(
        (&report["status"], &report["daemon"]["status"]),
        (&json!("missing"), &json!("missing"))
    );
    assert!(report["repair"].as_str().unwrap().contains("shuttle up"));

    sandbox.shuttle(["up", "--no-open"]).ok();
    let report = doctor(&sandbox);
    assert_eq!(
        (&report["status"], &report["daemon"]["contract_ok"]),
        (&json!("healthy"), &json!(true))
    );
    assert!(
        sandbox
            .shuttle(["doctor"])
            .ok()
            .contains("shuttle daemon install")
    );
}

#[test]
fn doctor_names_each_fault_with_its_remedy() {
    let sandbox = Sandbox::with_puppet();
    let _daemon = sandbox.start_daemon();
    let says = |check: &str, status: &str, words: &str| {
        let report = doctor(&sandbox);
        let found = finding(&report, check);
        assert!(
            found["status"] == status && found.to_string().contains(words),
            "{found}"
        );
    };
    sandbox.add_agent(json!({"id": "ghost", "cli": "no-such-program"}));
    sandbox.write_task("docs", "open", "agent: ghost");
    says("agents", "partial", "install it");

    sandbox.write(sandbox.paths().stores, r#"["/no/such/store"]"#);
    says("stores", "partial", "stores.json");

    sandbox.write_program("who", "echo 'nobody pts/3 2026-01-01 10:00'");
    sandbox.write(sandbox.paths().host_config, r#"{"class": "single-user"}"#);
    says("host", "mismatch", "host class shared-multi-user");

    let shared = json!({"class": "shared-multi-user", "listen": format!("tcp://127.0.0.1:{}", sandbox.port())});
    sandbox.write(sandbox.paths().host_config, &shared.to_string());
    says("daemon", "mismatch", "start --force");

    sandbox.write(sandbox.paths().host_config, "{");
    says("host", "mismatch", "host.json");
}

#[test]
fn doctor_names_a_program_that_is_too_old() {
    let sandbox = Sandbox::new();
    sandbox.write(
        sandbox.paths().mesh_config,
        r#"{"syncthing": {"folder": "~/sync"}}"#,
    );
    sandbox.write_task("docs", "open", "agent: codex");
    for (name, printed, status, remedy) in [
        ("git", "git version 2.34.1", "healthy", "git to 2.38"),
        ("tmux", "tmux 3.0a", "partial", "tmux to 3.1"),
        ("codex", "codex-cli 0.99.0", "partial", "codex to 0.156"),
        (
            "syncthing",
            "syncthing v1.9.0",
            "healthy",
            "syncthing to 1.12",
        ),
    ] {
        sandbox.write_program(name, &format!("echo {printed}"));
        let report = doctor(&sandbox);
        let found = finding(&report, name);
        assert!(
            found["status"] == status && found["remedy"].to_string().contains(remedy),
            "{found}"
        );
    }
}
