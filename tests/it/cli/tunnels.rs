//! The files that `tunnels install` writes. The system tests run them.

use e2e::Sandbox;
use serde_json::{Value, json};

use super::shuttle;

const UNITS: &str = "home/.config/systemd/user";

/// A hub with a plain tunnel to `a` and a shared one to `b`, on which nothing can be started.
fn hub(system: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_program("uname", &format!("echo {system}"));
    sandbox.write_program("launchctl", r#"echo "$1 ${2##*/}" >> "$HOME/calls""#);
    for name in ["autossh", "ssh", "systemctl"] {
        sandbox.write_program(name, "exit 1");
    }
    shuttle(
        &sandbox,
        "remotes add a --port 4001 --remote-socket /s/d.sock",
    )
    .ok();
    shuttle(&sandbox, "remotes add b --ssh me@login --multiplex").ok();
    shuttle(&sandbox, "remotes add c --url https://c.example").ok();
    sandbox
}

fn names(sandbox: &Sandbox, dir: &str) -> Vec<String> {
    let entries = std::fs::read_dir(sandbox.root().join(dir))
        .into_iter()
        .flatten();
    let mut names =
        Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

#[test]
fn nothing_is_written_by_a_dry_run_or_a_refusal() {
    let sandbox = hub("Linux");
    shuttle(&sandbox, "tunnels install").fails_with("--write-only");
    shuttle(&sandbox, "tunnels install --write-only a c").fails_with("\"c\" is not");
    shuttle(&sandbox, "tunnels install --dry-run").ok();
    assert_eq!(names(&sandbox, UNITS), [""; 0]);
    shuttle(&sandbox, "tunnels install --write-only b").ok();
    assert_eq!(names(&sandbox, UNITS), ["shuttle-tunnel-b.service"]);
}

#[test]
fn a_port_is_opened_only_on_a_host_declared_to_have_one_user() {
    for system in ["Linux", "Darwin"] {
        let sandbox = hub(system);
        let opens = |near_end: &str| {
            let dry = shuttle(&sandbox, "tunnels install --dry-run a").exits(0);
            let forward = format!("{near_end}:/s/d.sock");
            assert!(dry.stdout.contains(&forward), "{}", dry.stdout);
            dry.stderr
        };
        assert!(opens("/sock/tunnel-a.sock").contains("ends in a private socket"));
        shuttle(&sandbox, "host class shared-multi-user").ok();
        opens("/sock/tunnel-a.sock");
        shuttle(&sandbox, "host class single-user").ok();
        assert_eq!(opens("127.0.0.1:4001"), "");
    }
}

#[test]
fn a_port_is_dialled_until_a_socket_stands_in_for_it() {
    let (hub, mut far) = (hub("Linux"), Sandbox::new());
    far.set_env("SHUTTLE_HOST", "a");
    let entry = json!([{"name": "a", "port": far.port()}]);
    hub.write(hub.paths().remotes, &entry.to_string());
    let _daemon = hub.start_daemon();
    let on_port = far.start_daemon();
    assert_eq!(hub.get("/config?origin=a").ok()["host"], "a");
    drop(on_port);
    let is_warned = || {
        shuttle(&hub, "doctor")
            .stdout
            .contains("any user here can control a")
    };
    assert!(is_warned());

    // The far daemon plays the tunnel's part.
    let socket = hub.paths().data_dir.join("sock/tunnel-a.sock");
    far.set_env("SHUTTLE_LISTEN", format!("unix://{}", socket.display()));
    far.shuttle(["daemon", "start", "--background"]).ok();
    assert_eq!(hub.get("/config?origin=a").ok()["host"], "a");
    assert!(!is_warned());
    far.shuttle(["daemon", "stop"]).ok();

    std::os::unix::net::UnixListener::bind(&socket).ok();
    assert!(
        hub.get("/config?origin=a")
            .text
            .contains("tunnel is not open")
    );
    shuttle(&hub, "host class single-user").ok();
    shuttle(&hub, "tunnels install --write-only").ok();
    assert!(!socket.exists());
}

#[test]
fn only_our_own_jobs_are_pruned_or_replaced() {
    let mut sandbox = hub("Linux");
    sandbox.write(
        format!("{UNITS}/shuttle-tunnel-mine.service"),
        "[Service]\n",
    );
    shuttle(&sandbox, "tunnels install --write-only").ok();
    shuttle(&sandbox, "remotes rm a").ok();
    shuttle(&sandbox, "tunnels install --write-only").ok();
    let left = ["shuttle-tunnel-b.service", "shuttle-tunnel-mine.service"];
    assert_eq!(names(&sandbox, UNITS), left);

    sandbox.set_env("SHUTTLE_REMOTES_FILE", sandbox.root().join("other.json"));
    shuttle(&sandbox, "tunnels install --write-only").ok();
    shuttle(&sandbox, "remotes add mine --port 4002").ok();
    shuttle(&sandbox, "tunnels install --write-only").fails_with("another job's file");
    assert_eq!(names(&sandbox, UNITS), left);
}

#[cfg(target_os = "linux")]
#[test]
fn systemd_accepts_the_units_whatever_the_paths() {
    let mut sandbox = hub("Linux");
    sandbox.set_env("SSH_AUTH_SOCK", r#"/a b/%h $HOME "q" \"#);
    sandbox.set_env("XDG_RUNTIME_DIR", sandbox.root().join("tmp"));
    let flags = [
        "--write-only",
        "--unit-dir",
        "units",
        "--log-dir",
        "100% $logs",
        "-j",
    ];
    let files = sandbox
        .shuttle(["tunnels", "install"].into_iter().chain(flags))
        .json();
    let files = files["files"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(Value::as_str);
    let verified = sandbox.run(
        "systemd-analyze",
        ["--user", "verify"].into_iter().chain(files),
    );
    assert_eq!(verified.exits(0).stderr, "");
    assert_eq!(names(&sandbox, "project/units").len(), 2);
}

#[test]
fn on_macos_launch_agents_are_loaded_and_pruned() {
    let sandbox = hub("Darwin");
    let autossh = "/a <b> & c/autossh";
    sandbox
        .shuttle(["tunnels", "install", "a", "--autossh-path", autossh])
        .ok();
    let plist = sandbox
        .root()
        .join("home/Library/LaunchAgents/io.shuttle.shuttle-tunnel-a.plist");
    let job: Value = plist::from_file(&plist).unwrap();
    let words = job["ProgramArguments"].as_array().unwrap();
    assert_eq!(
        (&words[0], words.last()),
        (&json!(autossh), Some(&json!("a")))
    );
    assert_eq!(job["EnvironmentVariables"]["AUTOSSH_GATETIME"], "0");

    shuttle(&sandbox, "remotes rm a").ok();
    shuttle(&sandbox, "tunnels install").ok();
    assert_eq!(
        names(&sandbox, "home/Library/LaunchAgents"),
        ["io.shuttle.shuttle-tunnel-b.plist"]
    );
    assert_eq!(
        sandbox
            .read("home/calls")
            .matches("bootout io.shuttle.shuttle-tunnel-a")
            .count(),
        2
    );
}

/// systemd's TERM also reaches the processes that a unit starts as it stops.
#[test]
fn a_shared_tunnel_is_cancelled_though_the_ssh_that_does_so_gets_term() {
    let sandbox = hub("Darwin");
    let ssh = r#"case "$*" in
        -G*) echo controlpath /master ;;
        *"-S /master -O forward"*) kill -TERM $PPID ;;
        *"-S /master -O cancel"*) kill -TERM $$; echo > ~/cancelled ;;
        esac"#;
    sandbox.write_program("ssh", ssh);
    shuttle(&sandbox, "tunnels install --write-only b").ok();
    let file = "home/Library/LaunchAgents/io.shuttle.shuttle-tunnel-b.plist";
    let job: Value = plist::from_file(sandbox.root().join(file)).unwrap();
    let words: Vec<String> = serde_json::from_value(job["ProgramArguments"].clone()).unwrap();
    sandbox.write_program("sleep", "true");
    sandbox.run(&words[0], &words[1..]).ok();
    assert_eq!(sandbox.read("home/cancelled"), "\n");
}
