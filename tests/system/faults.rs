//! Faults that need a namespace of their own, and the proof that the soak's checks can fail.

use std::process::{Child, Command, Stdio};

use e2e::{Adapter, Run, Sandbox, binary, wait_until};
use serde_json::json;

/// Nobody serves this file system, so whatever touches it waits for ever.
const DEAD_MOUNT: &str =
    "exec 7<>/dev/fuse; mount -i -t fuse -o fd=7,rootmode=40000,user_id=0,group_id=0 dead ../dead";

/// A daemon in user and mount namespaces of its own. Dropping it kills it.
struct Confined(Child);

impl Confined {
    /// `script` runs there first.
    fn start(sandbox: &Sandbox, script: &str) -> Self {
        let mut unshare = sandbox.command("unshare");
        unshare.args(["--map-root-user", "--mount", "sh", "-ec"]);
        unshare.arg(format!("{script}; exec \"$0\" daemon start"));
        let child = unshare.arg(binary("shuttle")).stderr(Stdio::null()).spawn();
        let daemon = Self(child.unwrap());
        wait_until("the daemon serves", || {
            let answer = sandbox.request("GET", "/api/v1/state", &[], "");
            answer.is_ok_and(|answer| answer.status == 200)
        });
        daemon
    }
}

impl Drop for Confined {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

#[test]
fn a_store_on_a_dead_mount_holds_up_no_other() {
    let sandbox = Sandbox::with_puppet();
    let dead = sandbox.root().join("dead");
    std::fs::create_dir(&dead).unwrap();
    let stores = json!([sandbox.project(), dead]);
    sandbox.write(sandbox.paths().stores, &stores.to_string());
    let _daemon = Confined::start(&sandbox, DEAD_MOUNT);

    let problems = sandbox.get("/state").ok()["poll_health"]["problems"].to_string();
    assert!(problems.contains("dead is slow to answer"), "{problems}");
    sandbox.write_task("docs", "active", "");
    sandbox.started("docs", 1);
}

#[test]
fn a_project_on_a_dead_mount_takes_no_slot_and_its_agents_stop_nothing() {
    let sandbox = Sandbox::with_puppet();
    let dead = sandbox.root().join("dead");
    std::fs::create_dir(&dead).unwrap();
    sandbox.write(sandbox.paths().host_config, r#"{"max_workers": 1}"#);
    let _daemon = Confined::start(&sandbox, DEAD_MOUNT);

    let block = format!("project_dir: {}", dead.display());
    sandbox.write_task("stuck", "active", &block);
    sandbox.wait_for_reason("stuck", "does not answer");
    let _agents = ["1", "2", "3", "4"].map(|session| {
        let mut agent = Adapter::connect(&sandbox.paths().agent_socket()).unwrap();
        let answer = agent.register(json!({"session_id": session, "cwd": dead}));
        assert_eq!(answer["t"], "registered");
        agent
    });
    sandbox.write_task("docs", "active", "");
    sandbox.started("docs", 1);
    sandbox.get("/fibers?shuttle=true").ok();
}

#[test]
fn watches_that_were_refused_at_boot_are_set_once_they_can_be() {
    let sandbox = Sandbox::with_puppet();
    let limit = "/proc/sys/user/max_inotify_instances";
    let daemon = Confined::start(&sandbox, &format!("echo 0 > {limit}"));
    let degraded = || sandbox.get("/state").ok()["poll_health"]["degraded"].take();
    wait_until("it says so", || degraded() != json!([]));

    let (pid, raise) = (daemon.0.id().to_string(), format!("echo 64 > {limit}"));
    let inside = [
        "--user",
        "--preserve-credentials",
        "--target",
        &pid,
        "sh",
        "-c",
        &raise,
    ];
    sandbox.run("nsenter", inside).ok();
    wait_until(
        "the store, the settings and the records are watched",
        || {
            let listing = sandbox.run("ls", ["-l", &format!("/proc/{pid}/fd")]).stdout;
            listing.matches("inotify").count() >= 3 && degraded() == json!([])
        },
    );
}

#[test]
fn each_of_the_soaks_checks_fails_when_what_it_guards_is_broken() {
    let out = tempfile::tempdir().unwrap();
    let mut soak = Command::new(env!("CARGO_BIN_EXE_chaos"));
    soak.env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("HOME", out.path())
        .env("E2E_BIN_DIR", binary("shuttle").parent().unwrap());
    soak.args("--sabotage --minutes 0 --workers 12 --out".split(' '));
    let said = Run::of(soak.arg(out.path())).exits(1).stdout;
    let checks = said.split_once("| Check |").unwrap().1.lines().skip(2);
    let checks: Vec<_> = checks.take_while(|line| !line.is_empty()).collect();
    assert_eq!(checks.len(), 12, "{said}");
    assert!(checks.iter().all(|it| it.ends_with("| FAILED |")), "{said}");
    assert!(!said.contains("panic"), "{said}");
}
