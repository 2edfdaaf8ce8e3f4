//! `agents`, `host` and `resolve-dir`.

use e2e::Sandbox;
use serde_json::json;

use super::shuttle;

#[test]
fn agents_are_listed_resolved_and_overridden() {
    let sandbox = Sandbox::bare();
    sandbox.add_agent(json!({"id": "broken", "cli": 7}));
    let listing = shuttle(&sandbox, "agents").exits(0);
    assert!(listing.stdout.contains("the default") && listing.stderr.contains(r#"bad "cli""#));
    assert_eq!(
        shuttle(&sandbox, "agents --source user -j")
            .json()
            .as_array()
            .unwrap()
            .len(),
        1
    );

    shuttle(&sandbox, "agents effort codex high").ok();
    assert_eq!(
        shuttle(&sandbox, "agents resolve codex -j").json()["effort"],
        "high"
    );
    assert_eq!(
        shuttle(&sandbox, "-j agents resolve codex --effort max").json()["effort"],
        "max"
    );
    assert_eq!(
        shuttle(&sandbox, "agents -j effort codex --reset").json()["default_effort"],
        "low"
    );
    shuttle(&sandbox, "agents resolve codex --chrome").fails_with("chrome");

    shuttle(&sandbox, "agents init").fails_with("--force");
    shuttle(&sandbox, "agents init --force").ok();
    assert_eq!(
        shuttle(&sandbox, "agents --source builtin -j").json(),
        json!([])
    );
    sandbox.write(sandbox.paths().agents, "{");
    shuttle(&sandbox, "agents").fails_with("agents.json: not valid JSON");
}

#[test]
fn the_host_is_shown_and_set() {
    let mut sandbox = Sandbox::bare();
    let paths = sandbox.paths();
    let expected = json!({
        "id": e2e::HOST, "class": "single-user", "class_source": "default",
        "listen": format!("tcp://127.0.0.1:{}", sandbox.port()), "listen_source": "class-default",
        "file": paths.host_config, "data_dir": paths.data_dir,
    });
    assert_eq!(shuttle(&sandbox, "host -j").json(), expected);
    shuttle(&sandbox, "host check-owner").ok();
    shuttle(&sandbox, "host class shared").fails_with("shared-multi-user");
    assert_eq!(
        shuttle(&sandbox, "host class exposed -j").json()["class_source"],
        "file"
    );

    shuttle(&sandbox, "host seed").ok();
    sandbox.set_env("SHUTTLE_HOST", "");
    assert_eq!(shuttle(&sandbox, "host -j").json()["id"], e2e::HOST);
}

#[test]
fn a_directory_is_expanded_and_must_exist() {
    let sandbox = Sandbox::bare();
    assert_eq!(
        shuttle(&sandbox, "resolve-dir $HOME/").ok().trim(),
        sandbox.env().home().to_str().unwrap()
    );
    shuttle(&sandbox, "resolve-dir ~/nowhere").fails_with("not a directory");
}
