//! The ledger, parcels, settings and threads' settings have theirs beside their other tests.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use e2e::{Run, Sandbox, wait_until};
use serde_json::json;

const NEWER: &str = r#"{"version":99,"v":99,"run":"of another shape"}"#;
const UPGRADE: &str = "version 99 of its format, and this one reads only version 1; upgrade";

/// A file of a later release, which is checked to be untouched when this is dropped.
struct Planted(PathBuf, &'static str);

impl Drop for Planted {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(std::fs::read_to_string(&self.0).unwrap(), self.1);
        }
    }
}

fn plant(sandbox: &Sandbox, in_data_dir: impl AsRef<Path>) -> Planted {
    Planted(
        sandbox.write(sandbox.paths().data_dir.join(in_data_dir), NEWER),
        NEWER,
    )
}

#[track_caller]
fn wait_for_warning(sandbox: &Sandbox, file: &Planted) {
    let is_it = |line: &str| line.contains(file.0.to_str().unwrap()) && line.contains(UPGRADE);
    wait_until("the log says to upgrade", || {
        sandbox.read(sandbox.paths().log).lines().any(is_it)
    });
}

fn only_entry(dir: PathBuf) -> PathBuf {
    dir.read_dir().unwrap().next().unwrap().unwrap().path()
}

#[test]
fn no_daemon_starts_on_a_newer_heartbeat_or_on_newer_claims_of_peers() {
    for file in ["heartbeat.json", "peers/b.json", "peers-silent.json"] {
        let sandbox = Sandbox::new();
        let planted = plant(&sandbox, file);
        assert_eq!(sandbox.spawn_daemon().wait().code(), Some(1));
        wait_for_warning(&sandbox, &planted);
    }
}

#[test]
fn a_newer_record_holds_its_own_task() {
    let sandbox = Sandbox::with_puppet();
    let _daemon = sandbox.start_daemon();
    sandbox.write_task("task", "open", "");
    let uid = sandbox.fiber_text("task")["---\nid: ".len()..][..26].to_owned();
    let _record = plant(&sandbox, format!("records/{uid}.json"));
    sandbox.edit_by_hand("task", "status: open", "status: active");
    sandbox.wait_for_reason("task", UPGRADE);
    sandbox.shuttle(["dispatch", "task"]).fails_with(UPGRADE);
    sandbox.write_task("other", "active", "");
    sandbox.started("other", 1);
    assert_eq!(sandbox.starts("task"), []);
}

#[test]
fn newer_files_of_runs_are_left_alone_and_a_newer_count_is_made_again() {
    let sandbox = Sandbox::with_puppet();
    let _daemon = sandbox.start_daemon();
    sandbox.write_task("task", "active", "");
    let worker = sandbox.started("task", 1);
    let run = only_entry(only_entry(sandbox.paths().data_dir.join("runs")));
    let _heard = plant(&sandbox, run.join("heard.json"));
    sandbox.write(run.join("meter.json"), NEWER);
    sandbox.tell(
        &worker,
        r#"shuttle hook event <<<'{"phase": "waiting"}'; shuttle close task; exit"#,
    );
    let runs = || sandbox.get("/runs?fiber_id=task").text;
    wait_until("the run has ended", || {
        runs().contains(r#""ending":"closed""#)
    });

    let history = sandbox.paths().data_dir.join("runs.jsonl");
    let line = sandbox.read(&history);
    let later = line
        .replace(r#"{"version":1,"#, r#"{"version":99,"#)
        .replace("closed", "crashed");
    sandbox.write(&history, &(line + &later));
    assert!(runs().contains("closed") && !runs().contains("crashed"));

    // A capture clears away the folders of those before it that it finds no run in.
    let _unclaimed = plant(&sandbox, "runs/unassigned/token/run.json");
    let capture = json!({"prompt": "Work", "project_dir": sandbox.project(), "agent": "puppet"});
    sandbox.post("/capture", capture).ok();
}

#[test]
fn newer_files_of_the_mesh_and_the_notifier_are_named_and_left_alone() {
    let sandbox = Sandbox::new();
    sandbox.shuttle(["limits", "notify_command", "true"]).ok();
    let [spooled, presence, notified] = [
        "mesh/spool/1-a.json",
        "mesh/present/1.json",
        "notified.json",
    ]
    .map(|file| plant(&sandbox, file));
    let text = "shuttle-host-key/99 of another shape\n";
    let key = Planted(
        sandbox.write(sandbox.paths().data_dir.join("host.key"), text),
        text,
    );
    std::fs::set_permissions(&key.0, PermissionsExt::from_mode(0o600)).unwrap();
    let _daemon = sandbox.start_daemon();
    wait_for_warning(&sandbox, &spooled);
    wait_for_warning(&sandbox, &presence);
    wait_until("the notifier says why it is down", || {
        sandbox.get("/tree").text.contains(UPGRADE)
    });
    drop(notified);
    let ingress = sandbox.open_ingress();
    ingress.wait();
    sandbox
        .shuttle(["mesh", "invite", "--url", &ingress.url()])
        .fails_with(UPGRADE);

    let pid = std::process::id();
    let _own = plant(&sandbox, format!("mesh/present/{pid}.json"));
    let report =
        json!({"pid": pid, "harness": "pi", "session": "s", "cwd": "/", "phase": "waiting"});
    Run::with_stdin(
        sandbox.command("shuttle").args(["mesh", "announce"]),
        &report.to_string(),
    )
    .fails_with(UPGRADE);
}

#[test]
fn nothing_is_handed_to_an_agent_whose_note_is_newer() {
    let sandbox = Sandbox::with_puppet();
    let daemon = sandbox.start_daemon();
    sandbox.write_task("task", "active", "");
    sandbox.started("task", 1);
    let run = only_entry(only_entry(sandbox.paths().data_dir.join("runs")));
    daemon.kill();
    let (cli, token) = (
        harness::Harness::Program.cli(),
        run.file_name().unwrap().display(),
    );
    let note = plant(&sandbox, format!("mesh/handed/{cli}-{token}.json"));
    let _daemon = sandbox.start_daemon();
    sandbox.mcp().send("fiber:task", "hello");
    wait_for_warning(&sandbox, &note);
    assert_eq!(sandbox.get("/mesh/status").ok()["queued"], 1);
}

#[test]
fn a_connectors_newer_credentials_are_not_replaced() {
    let sandbox = Sandbox::new();
    sandbox.write("secret", e2e::services::SECRET);
    let _credentials = plant(&sandbox, "connectors/it.json");
    let add = "connector add webhook it --to ann --secret-file ../secret";
    sandbox.shuttle(add.split(' ')).fails_with(UPGRADE);
}

#[test]
fn felt_leaves_a_newer_plan_of_a_move_redirection_or_list_of_links_alone() {
    let sandbox = Sandbox::new();
    sandbox.add_fiber("a");
    sandbox.add_fiber("b");
    let _plan = plant(&sandbox, sandbox.project().join(".felt/.move.tmp"));
    sandbox.felt(["nest", "a", "b"]).fails_with(UPGRADE);
    assert!(sandbox.fiber_path("a").exists());

    let git = "git init -q && git add .felt/a && git commit -qm A && git worktree add -q ../linked";
    sandbox.run("bash", ["-c", git]).ok();
    let _stores = plant(
        &sandbox,
        sandbox
            .project()
            .join(".git/worktrees/linked/felt-stores.json"),
    );
    Run::of(
        sandbox
            .command("felt")
            .arg("ls")
            .current_dir(sandbox.root().join("linked")),
    )
    .fails_with(UPGRADE);

    let link = |target| sandbox.felt(["setup", "skills", "--target", target]);
    link("../one").ok();
    let record = sandbox
        .run("find", ["../home", "-name", "skill-targets.json"])
        .ok();
    let _links = plant(&sandbox, sandbox.project().join(record.trim()));
    link("../two").fails_with(UPGRADE);
}
