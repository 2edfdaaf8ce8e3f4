//! A new user's first commands.

use e2e::{Run, Sandbox, wait_until};
use serde_json::json;

use super::{add_idler, await_worker, shuttle};

#[test]
fn up_sets_up_a_project_once_and_lets_its_tasks_run() {
    let mut sandbox = Sandbox::bare();
    add_idler(&sandbox);
    sandbox.set_env(
        "BROWSER",
        sandbox.write_program("browser", r#"echo "$1" > ~/opened"#),
    );
    sandbox.run("git", ["init", "-q"]).ok();
    let nested = sandbox.write("project/src/main.c", "").with_file_name("");

    let said = Run::of(sandbox.command("shuttle").current_dir(nested).arg("up")).ok();
    assert!(
        said.contains(&sandbox.url()) && said.contains("shuttle install"),
        "{said}"
    );
    wait_until("the browser opens", || {
        sandbox.read("home/opened").trim() == sandbox.url()
    });
    assert_eq!(
        sandbox.get("/state").ok()["felt_stores"],
        json!([sandbox.project()])
    );
    assert_eq!(sandbox.request("GET", "/", &[], "").unwrap().status, 200);
    sandbox.add_task("task", "idler");
    await_worker(&sandbox, "task");

    assert_eq!(
        shuttle(&sandbox, "up --no-open").ok(),
        format!("The board is at {}\n", sandbox.url())
    );
}

#[test]
fn up_releases_what_a_first_start_would_hold() {
    let sandbox = Sandbox::bare();
    add_idler(&sandbox);
    sandbox.add_task("task", "idler");
    shuttle(&sandbox, "up").ok();
    await_worker(&sandbox, "task");
}

#[test]
fn workers_do_not_pass_for_the_agent_that_ran_up() {
    let mut sandbox = Sandbox::new();
    sandbox.script_agent(
        "telling",
        r#"echo "[$CODEX_THREAD_ID$CLAUDECODE]" > told; sleep 600"#,
    );
    sandbox.set_env("CODEX_THREAD_ID", "outer");
    sandbox.set_env("CLAUDECODE", "1");
    shuttle(&sandbox, "up").ok();
    sandbox.add_task("task", "telling");
    wait_until("the worker tells", || {
        sandbox.read("project/told").ends_with('\n')
    });
    assert_eq!(sandbox.read("project/told"), "[]\n");
}

#[test]
fn a_daemon_that_a_worker_started_outlives_that_worker() {
    let sandbox = Sandbox::with_puppet();
    shuttle(&sandbox, "up").ok();
    sandbox.add_task("task", "puppet");
    let worker = sandbox.started("task", 1);
    shuttle(&sandbox, "daemon stop").ok();
    sandbox.tell(&worker, "shuttle up; echo done > up");
    wait_until("the worker has run it", || {
        !sandbox.read("project/up").is_empty()
    });
    shuttle(&sandbox, "pause task").ok();
    shuttle(&sandbox, "daemon status").ok();
}

#[test]
fn up_adds_a_second_project_to_the_running_daemon() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.start_daemon();
    assert_eq!(
        shuttle(&sandbox, "up -C ../tmp -j").json()["started"],
        false
    );
    let both = json!([sandbox.project(), sandbox.root().join("tmp")]);
    wait_until("the daemon has both stores", || {
        sandbox.get("/state").ok()["felt_stores"] == both
    });
}

#[test]
fn up_makes_nothing_while_the_settings_are_broken() {
    let sandbox = Sandbox::bare();
    sandbox.write(sandbox.paths().stores, "[\"/a\",]");
    shuttle(&sandbox, "up").fails_with("stores.json: not valid JSON");
    assert!(!sandbox.project().join(".felt").exists());
}
