//! `daemon install` under a real systemd user manager, which gets a control group and a `/run` of its own.

use std::path::PathBuf;
use std::process::{Child, Stdio};

use e2e::{Sandbox, wait_for, wait_until};

const START_MANAGER: &str = r#"
    echo $$ > "$0/cgroup.procs"
    exec unshare --mount --cgroup sh -c '
        mount -t cgroup2 none /sys/fs/cgroup && mount -t tmpfs none /run && mkdir -p /run/systemd/system &&
        exec /lib/systemd/systemd --user'
"#;

pub(crate) struct Manager {
    process: Child,
    cgroup: PathBuf,
}

impl Manager {
    pub(crate) fn start(sandbox: &mut Sandbox) -> Self {
        let runtime_dir = sandbox.root().join("run");
        sandbox
            .run("mkdir", ["-m", "700", runtime_dir.to_str().unwrap()])
            .ok();
        sandbox.set_env("XDG_RUNTIME_DIR", runtime_dir);
        let mounts = sandbox
            .run("findmnt", ["-nt", "cgroup2", "-o", "TARGET"])
            .ok();
        let cgroup =
            PathBuf::from(mounts.lines().next().unwrap()).join(sandbox.root().file_name().unwrap());
        std::fs::create_dir(&cgroup).unwrap();
        // Only the unit under test is loaded, and none of the machine's own.
        sandbox.write("units/default.target", "[Unit]\n");
        sandbox.write("units/basic.target", "[Unit]\n");
        let units = [
            sandbox.env().home().join(".config/systemd/user"),
            sandbox.root().join("units"),
        ];
        let mut shell = sandbox.command("sh");
        shell
            .env("SYSTEMD_UNIT_PATH", std::env::join_paths(units).unwrap())
            .args(["-c", START_MANAGER])
            .arg(&cgroup);
        let manager = Self {
            process: shell.stdout(Stdio::null()).spawn().unwrap(),
            cgroup,
        };
        wait_until("the manager answers", || {
            sandbox
                .run("systemctl", ["--user", "show-environment"])
                .code
                == Some(0)
        });
        manager
    }
}

impl Drop for Manager {
    fn drop(&mut self) {
        let _ = std::fs::write(self.cgroup.join("cgroup.kill"), "1");
        let _ = self.process.kill();
        let _ = self.process.wait();
        wait_until("the control group is removed", || {
            let mut remove = std::process::Command::new("find");
            let _ = remove
                .arg(&self.cgroup)
                .args(["-type", "d", "-delete"])
                .output();
            !self.cgroup.exists()
        });
    }
}

#[test]
fn workers_outlive_a_restart_and_the_removal_of_the_unit() {
    let mut sandbox = Sandbox::with_puppet();
    let _manager = Manager::start(&mut sandbox);
    let daemon_pid = || {
        serde_json::from_str::<serde_json::Value>(&sandbox.shuttle(["version"]).stdout)
            .ok()
            .filter(|version| version["ready"] == true)?["pid"]
            .as_i64()
    };

    sandbox.shuttle(["daemon", "install"]).ok();
    let first = wait_for("systemd has started the daemon", daemon_pid);
    sandbox.add_task("docs", "puppet");
    let worker = sandbox.started("docs", 1);
    assert!(
        sandbox
            .read(format!("/proc/{}/cgroup", worker.pid))
            .contains("shuttle-daemon.service")
    );

    sandbox
        .run("systemctl", ["--user", "restart", "shuttle-daemon"])
        .ok();
    let second = wait_for("systemd has started another", || {
        daemon_pid().filter(|pid| *pid != first)
    });
    assert_eq!(sandbox.get("/state").ok()["claimed_count"], 1);

    sandbox.shuttle(["daemon", "uninstall"]).ok();
    sandbox.wait_for_death(second as i32);
    assert!(sandbox.is_alive(worker.pid));
    assert_eq!(sandbox.starts("docs"), [worker]);
}
