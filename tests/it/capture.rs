//! Sessions that come before their task, and words for a task's worker.

use e2e::{Sandbox, wait_for, wait_until};
use serde_json::{Value, json};

/// As a capture, it runs the first four commands of its prompt and waits for a file to hand off.
const CAPTURER: &str = r#"
if [ -n "$FIBER" ]; then echo "$FIBER" >> workers; exec sleep 600; fi
printf %s "$PROMPT" > prompt
step() { eval "$(sed -n "s/^$1\. [^\`]*\`\([^\`]*\)\`.*/\1/p" <<<"$PROMPT" | sed 's/SLUG\|\bID\b/idea/')"; }
step 1 && step 2 && step 3 && step 3 && step 4 && echo "$SHUTTLE_RUN" > claimed
echo '{"hook_event_name": "Stop"}' | shuttle hook event
until [ -e go ]; do sleep 0.05; done
shuttle handoff idea
sleep 600"#;

fn await_line(sandbox: &Sandbox, name: &str) -> String {
    wait_for(&format!("{name} is written"), || {
        Some(sandbox.read(format!("project/{name}"))).filter(|text| text.ends_with('\n'))
    })
}

fn worker(sandbox: &Sandbox) -> Value {
    sandbox.get("/state").ok()["eligible"][0].clone()
}

fn add_draft(sandbox: &Sandbox, id: &str) {
    sandbox.add_fiber(id);
    sandbox
        .shuttle([
            "install",
            id,
            "--project-dir",
            ".",
            "-m",
            "agent",
            "--disabled",
        ])
        .ok();
}

fn add_session(sandbox: &Sandbox, name: &str) {
    sandbox
        .tmux(["new-session", "-d", "-s", name, "sleep 600"])
        .ok();
}

#[test]
fn a_capture_makes_its_task_works_on_it_and_hands_it_off() {
    let sandbox = Sandbox::new();
    sandbox.script_agent("agent", CAPTURER);
    let _daemon = sandbox.start_daemon();
    let words = "Mend $(the) 'roof'";
    let request = json!({"prompt": words, "project_dir": sandbox.project(), "agent": "agent"});
    for (key, bad, status) in [
        ("prompt", " ", 400),
        ("agent", "nobody", 422),
        ("project_dir", "/no/such", 422),
        ("surface", "app", 422),
    ] {
        let mut request = request.clone();
        request[key] = bad.into();
        assert_eq!(sandbox.post("/capture", request).status, status, "{key}");
    }
    assert!(sandbox.tmux_sessions().is_empty());

    let captured = sandbox.post("/capture", request).ok();
    let name = captured["tmux_session"].as_str().unwrap();
    assert!(
        name.starts_with("capture-") && name.len() == 16,
        "{captured}"
    );
    await_line(&sandbox, "claimed");
    assert!(
        sandbox
            .read("project/prompt")
            .ends_with(&format!("From User:\n{words}"))
    );
    let session = sandbox.shuttle(["session-name", "idea"]).ok();
    assert_eq!(sandbox.tmux_sessions(), [session.trim()]);
    wait_until("its hooks speak for the task", || {
        worker(&sandbox)["phase"] == "waiting"
    });
    let again = sandbox
        .post("/claim", json!({"fiber_id": "idea", "tmux_session": name}))
        .ok();
    assert_eq!(again["tmux_session"], session.trim());
    assert_eq!(sandbox.read("project/workers"), "");

    sandbox.write("project/go", "");
    assert_eq!(await_line(&sandbox, "workers"), "idea\n");
    assert_eq!(
        sandbox.get("/runs").ok()["records"][0]["ending"],
        "handed_off"
    );
    let kept = sandbox.run(
        "grep",
        ["-rlF", words, sandbox.paths().data_dir.to_str().unwrap()],
    );
    assert_eq!(kept.stdout, "", "the user's words outlived the run");
}

#[test]
fn a_session_of_the_users_own_is_claimed_once_and_stopped_by_pause() {
    let sandbox = Sandbox::new();
    sandbox.script_agent("agent", "sleep 600");
    ["task", "other", "done"]
        .iter()
        .for_each(|id| add_draft(&sandbox, id));
    sandbox.shuttle(["close", "done"]).ok();
    ["mine", "second", "some-shuttle"]
        .iter()
        .for_each(|name| add_session(&sandbox, name));
    let daemon = sandbox.start_daemon();
    sandbox
        .shuttle(["claim", "task"])
        .fails_with("not inside tmux");

    let claim = [
        "claim",
        "task",
        "--tmux-session",
        "mine",
        "--session",
        "abc",
        "-j",
    ];
    let claimed = sandbox.shuttle(claim).json();
    let session = claimed["tmux_session"].as_str().unwrap();
    for (id, name, status, reason) in [
        ("nothing", "second", 404, "not_found"),
        ("done", "second", 422, "closed"),
        ("other", "sec", 422, "session_not_found"),
        ("task", "second", 409, "already_running"),
        ("other", session, 409, "already_running"),
        ("other", "some-shuttle", 409, "already_running"),
    ] {
        let reply = sandbox.post("/claim", json!({"fiber_id": id, "tmux_session": name}));
        assert_eq!(
            (reply.status, &reply.json()["reason"]),
            (status, &json!(reason)),
            "{id} {name}"
        );
    }
    let text = sandbox.fiber_text("task");
    assert!(
        text.contains("status: open") && text.contains("session_uuid: abc"),
        "{text}"
    );
    assert_eq!(sandbox.get("/sessions").ok()["records"][0]["kind"], "claim");

    daemon.kill();
    let _daemon = sandbox.start_daemon();
    assert_eq!(worker(&sandbox)["tmux_session"], session);
    assert!(
        sandbox
            .shuttle(["pause", "task"])
            .ok()
            .contains("stopped its worker")
    );
    assert_eq!(sandbox.tmux_sessions(), ["second", "some-shuttle"]);
}

#[test]
fn a_claim_that_never_reached_its_fiber_is_finished_by_repeating_it() {
    let sandbox = Sandbox::new();
    sandbox.script_agent("agent", "sleep 600");
    add_draft(&sandbox, "task");
    add_session(&sandbox, "mine");
    let _daemon = sandbox.start_daemon();
    let unclaimed = sandbox.fiber_text("task");
    let claim = [
        "claim",
        "task",
        "--tmux-session",
        "mine",
        "--session",
        "abc",
    ];
    sandbox.shuttle(claim).ok();
    let claimed = sandbox.fiber_text("task");

    sandbox.write(sandbox.fiber_path("task"), &unclaimed);
    sandbox.shuttle(claim).ok();
    let runtime = |text: &str| text.split_once("runtime:").unwrap().1.to_owned();
    assert_eq!(runtime(&sandbox.fiber_text("task")), runtime(&claimed));
}

#[test]
fn of_a_claim_and_a_launch_only_one_happens() {
    let sandbox = Sandbox::new();
    sandbox.script_agent("agent", "sleep 600");
    let _daemon = sandbox.start_daemon();
    for round in 0..6 {
        let id = format!("task{round}");
        add_draft(&sandbox, &id);
        add_session(&sandbox, &id);
        let (claim, launch) = std::thread::scope(|scope| {
            let claim =
                scope.spawn(|| sandbox.post("/claim", json!({"fiber_id": id, "tmux_session": id})));
            let launch = sandbox.post("/dispatch", json!({"fiber_id": id, "force": true}));
            (claim.join().unwrap().status, launch.status)
        });
        assert!(
            matches!((claim, launch), (200, 409) | (409, 200)),
            "{claim} {launch}"
        );
        let sessions = sandbox.tmux_sessions();
        let workers = sessions
            .iter()
            .filter(|name| name.starts_with(&format!("{id}-")));
        assert_eq!((workers.count(), sessions.contains(&id)), (1, claim == 409));
    }
}

#[test]
fn words_start_a_worker_or_are_left_for_the_one_that_runs() {
    let sandbox = Sandbox::new();
    sandbox.script_agent("agent", r#"printf '%s\n' "$PROMPT" > prompt; cat"#);
    add_draft(&sandbox, "task");
    sandbox.shuttle(["close", "task"]).ok();
    let _daemon = sandbox.start_daemon();
    let deliver = |text| {
        sandbox.post(
            "/deliver",
            json!({"fiber_id": "task", "text": text, "from": "mail"}),
        )
    };
    assert_eq!(deliver("").status, 400);

    let started = deliver("first words").ok();
    assert_eq!(
        (&started["delivered"], &started["delivery"]),
        (&json!(true), &json!("dispatch"))
    );
    wait_until("the words arrive", || {
        sandbox.read("project/prompt").ends_with("first words\n")
    });

    sandbox.shuttle(["pause", "task", "--no-kill"]).ok();
    let left = deliver("second words").ok();
    assert_eq!(
        (&left["delivered"], &left["receipt"]["status"]),
        (&json!(true), &json!("queued"))
    );
    let kept = &sandbox.get("/fiber/messages?fiber_id=task").ok()["messages"][0]["envelope"];
    assert_eq!(
        (&kept["content"]["body"], &kept["content"]["label"]),
        (&json!("second words"), &json!("mail"))
    );
    assert!(sandbox.fiber_text("task").contains("status: open"));
}

#[test]
fn a_users_own_pane_claims_a_task_and_hands_it_off() {
    let sandbox = Sandbox::new();
    sandbox.script_agent("agent", r#"echo "$FIBER" >> workers; sleep 600"#);
    add_draft(&sandbox, "task");
    let _daemon = sandbox.start_daemon();
    add_session(&sandbox, "mine");
    let shuttle = e2e::binary("shuttle");
    let script = r#""$0" claim task && "$0" resume task && "$0" handoff task; sleep 600"#;
    sandbox
        .tmux([
            "split-window",
            "-t",
            "mine",
            "bash",
            "-c",
            script,
            shuttle.to_str().unwrap(),
        ])
        .ok();
    assert_eq!(await_line(&sandbox, "workers"), "task\n");
    assert_eq!(
        sandbox.get("/runs").ok()["records"][0]["ending"],
        "handed_off"
    );
    assert_eq!(sandbox.tmux_sessions().len(), 1);
}

#[test]
fn each_harness_claims_the_task_that_it_captured() {
    for harness in ["claude", "codex", "pi", "opencode"] {
        let sandbox = Sandbox::new();
        let order = format!(
            "felt add idea Idea -s open && shuttle install idea --disabled --project-dir . -m mock-{harness} \
             && shuttle claim idea && shuttle resume idea"
        );
        let steps = json!([{"shell": order}, {"text": "finished"}]);
        let _mock = sandbox.install_harnesses(
            json!({"turns": [{"when": "You are a shuttle capture", "steps": steps}]}),
        );
        let _daemon = sandbox.start_daemon();
        let request = json!({"prompt": "An idea", "project_dir": sandbox.project(), "agent": format!("mock-{harness}")});
        sandbox.post("/capture", request).ok();
        wait_until(
            &format!("{harness} waits as the worker, in a known session"),
            || {
                let worker = worker(&sandbox);
                worker["phase"] == "waiting" && worker["session_uuid"].is_string()
            },
        );
        assert!(sandbox.fiber_text("idea").contains("status: active"));
        assert_eq!(sandbox.get("/sessions").ok()["records"][0]["kind"], "claim");
        sandbox.shuttle(["pause", "idea"]).ok();
        assert!(sandbox.tmux_sessions().is_empty());
    }
}
