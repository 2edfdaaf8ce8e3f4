//! Every command in the skills, taken from their files and run as written.

use e2e::{Sandbox, wait_until};
use serde_json::{Value, json};

use super::{felt, put_on_path, source_dir};

fn text(skill: &str) -> String {
    std::fs::read_to_string(source_dir().join(format!("skills/{skill}/SKILL.md"))).unwrap()
}

fn shell_blocks(skill: &str) -> Vec<String> {
    let text = text(skill);
    let blocks = text.split("```sh\n").skip(1);
    blocks
        .map(|rest| rest.split_once("```").unwrap().0.to_owned())
        .collect()
}

#[track_caller]
fn bash(sandbox: &Sandbox, script: &str) -> String {
    sandbox.run("bash", ["-exc", script]).ok()
}

/// A project whose branch tracks a remote, and which has the one fiber.
fn project(id: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    put_on_path(&sandbox, &["felt", "shuttle"]);
    let script = format!(
        "git init -q --bare -b main ../remote; git init -q -b main; git remote add origin ../remote
         felt init; felt add {id} Example -s open; git add .felt; git commit -qm Start; git push -qu origin main"
    );
    bash(&sandbox, &script);
    sandbox
}

fn show(sandbox: &Sandbox, id: &str) -> Value {
    felt(sandbox, &format!("show {id} -j")).json()
}

fn last_pushed(sandbox: &Sandbox) -> String {
    sandbox
        .run("git", ["-C", "../remote", "log", "-1", "--format=%s"])
        .ok()
}

#[test]
fn the_felt_skill_runs_from_top_to_bottom() {
    let sandbox = project("auth");
    let output = bash(&sandbox, &shell_blocks("felt").concat());
    assert!(
        output.contains("\"path\"") && output.contains("Check OK"),
        "{output}"
    );
    assert_eq!(show(&sandbox, "auth/fix-login")["status"], "closed");
    assert_eq!(
        show(&sandbox, "cookie-scope")["id"],
        "auth/fix-login/cookie-scope"
    );
    assert!(last_pushed(&sandbox).contains("login loop"));
}

#[test]
fn the_shuttle_skill_hands_off_finishes_asks_and_arms() {
    let blocks: [String; 10] = shell_blocks("shuttle")
        .try_into()
        .expect("give each block a part below");
    let [
        catch_up,
        outcome,
        commit,
        hand_off,
        finish,
        ask,
        draft,
        arm,
        repeat,
        answer,
    ] = blocks;
    let sandbox = project("fix-login");
    let runs = [
        [&*catch_up, &outcome, &commit, &hand_off].concat(),
        [&*catch_up, &finish].concat(),
        [&*catch_up, &ask].concat(),
    ];
    for (count, script) in runs.iter().enumerate() {
        sandbox.write(format!("run-{}", count + 1), script);
    }
    let worker = sandbox.write_program(
        "worker",
        r#"if [[ $SHUTTLE_FIBER_PATH == */fix-login.md ]]; then
             echo >> ../runs; run=../run-$(($(wc -l < ../runs)))
             GIT_PAGER=cat bash -ex $run && echo done > $run.ok
           fi
           sleep 600"#,
    );
    sandbox.add_agent(json!({"id": "worker", "cli": "script", "wrapper": worker, "default": true}));
    let _daemon = sandbox.start_daemon();
    bash(&sandbox, "shuttle install fix-login --project-dir .");

    wait_until("the second worker has finished", || {
        !sandbox.read("run-2.ok").is_empty()
    });
    assert_eq!(last_pushed(&sandbox), "Close fix-login\n");
    let closed = show(&sandbox, "fix-login");
    assert_eq!(
        (&closed["status"], &closed["tempered"]),
        (&json!("closed"), &Value::Null)
    );

    bash(&sandbox, &draft);
    assert_eq!(show(&sandbox, "fast-search")["status"], "open");
    assert!(sandbox.fiber_text("fast-search").contains("`make bench`"));
    assert!(bash(&sandbox, &(arm + &repeat)).contains("triage"));
    assert_eq!(show(&sandbox, "triage")["shuttle"]["kind"], "standing");

    // The script's turn has no end that the daemon could see.
    bash(&sandbox, "shuttle pause fix-login; shuttle close fix-login");
    bash(&sandbox, &answer);
    wait_until("the third worker has asked", || {
        !sandbox.read("run-3.ok").is_empty()
    });
    let blocked = show(&sandbox, "fix-login");
    assert_eq!(blocked["status"], "closed");
    assert!(blocked["outcome"].as_str().unwrap().starts_with("Blocked:"));
}

#[test]
fn commands_named_in_the_prose_exist() {
    let sandbox = Sandbox::new();
    let prose = text("felt") + &text("shuttle");
    let spans = prose
        .lines()
        .filter(|line| !line.starts_with("```"))
        .flat_map(|line| line.split('`').skip(1).step_by(2));
    let mut count = 0;
    for span in spans {
        if let [program @ ("felt" | "shuttle"), verb, flags @ ..] =
            &*span.split(' ').collect::<Vec<_>>()
        {
            let help = sandbox.run(program, [verb, "--help"]).ok();
            assert!(flags.iter().all(|flag| help.contains(flag)), "{span}");
            count += 1;
        }
    }
    assert!(count > 0);
}
