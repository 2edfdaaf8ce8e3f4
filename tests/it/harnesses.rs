//! Our command lines, on the real harnesses in real tmux.

use config::Registry;
use e2e::{MockModel, Sandbox, wait_for, wait_until};
use harness::{Harness, Launch, PromptFile, Remark, Session, Started};
use jiff::Timestamp;
use serde_json::json;

const AWKWARD: &str = "it's \"quoted\" $(touch injected) `touch injected` é\\n";

struct Rig {
    mock: MockModel,
    sandbox: Sandbox,
    agent: config::ResolvedAgent,
}

impl Rig {
    fn new(agent: &str, effort: Option<&str>) -> Self {
        let sandbox = Sandbox::new();
        let turn = |when: &str, file: &str| json!({"when": when, "steps": [{"shell": format!("echo done > {file}")}, {"text": format!("wrote-{file}")}]});
        let turns = [turn("FIRST-RUN", "first"), turn("SECOND-RUN", "second")];
        let mock = sandbox.install_harnesses(json!({"turns": turns}));
        let agent = Registry::load(sandbox.env())
            .unwrap()
            .resolve(Some(agent), effort, false)
            .unwrap();
        Self {
            mock,
            sandbox,
            agent,
        }
    }

    /// Runs a launch in the tmux session `name` until its turn, which writes that file, has ended.
    fn run(&self, name: &str, session: Session<'_>, prompt: &str, shared_host: bool) {
        let path = self.sandbox.write(format!("{name}.prompt"), prompt);
        let prompt = PromptFile {
            path: &path,
            len: prompt.len(),
        };
        let line = harness::command_line(&Launch {
            agent: &self.agent,
            session,
            prompt,
            hooks: None,
            shared_host,
        });
        let script = self
            .sandbox
            .write(format!("{name}.sh"), &format!("{line}\nsleep 600\n"));
        let (project, script) = (self.sandbox.project(), script.to_str().unwrap());
        let cwd = project.to_str().unwrap();
        self.sandbox
            .tmux([
                "new-session",
                "-d",
                "-s",
                name,
                "-c",
                cwd,
                "bash",
                "-l",
                script,
            ])
            .ok();
        wait_until("the turn ends", || {
            self.sandbox.screen(name).contains(&format!("wrote-{name}"))
        });
        assert_eq!(self.sandbox.read(project.join(name)), "done\n");
    }

    fn end(&self, name: &str) {
        let pane = format!("={name}:");
        let group = self
            .sandbox
            .tmux(["display", "-p", "-t", &pane, "#{pane_pid}"])
            .ok();
        let group = nix::unistd::Pid::from_raw(group.trim().parse().unwrap());
        self.sandbox
            .tmux(["new-session", "-d", "-s", "keeps-the-server", "sleep 600"])
            .ok();
        nix::sys::signal::killpg(group, nix::sys::signal::SIGKILL).unwrap();
        wait_until("the session ends", || {
            !self.sandbox.tmux_sessions().contains(&name.to_owned())
        });
    }
}

/// Launches, finds the session, kills the agent, and resumes it with a second prompt.
fn launch_and_resume(agent: &str, effort: Option<&str>, shared_host: bool) -> Rig {
    let rig = Rig::new(agent, effort);
    let (harness, paths) = (Harness::of(&rig.agent), rig.sandbox.paths());
    let (at, minted) = (Timestamp::now(), harness.mint_session_id());
    let prompt = format!("You are a worker.\nFiber: a/task\n{AWKWARD}\nFIRST-RUN\n");
    rig.run(
        "first",
        Session::Fresh(minted.as_deref()),
        &prompt,
        shared_host,
    );
    assert!(rig.mock.has_seen(AWKWARD));
    assert!(!rig.sandbox.project().join("injected").exists());

    let (cwd, prompt_path) = (
        rig.sandbox.project(),
        rig.sandbox.root().join("first.prompt"),
    );
    let started = Started {
        cwd: &cwd,
        at,
        fiber_id: "a/task",
        prompt_path: &prompt_path,
    };
    let learn = |started| harness.learn_session_id(&paths, &started);
    let id = wait_for("the session has an id", || {
        minted.clone().or_else(|| learn(started))
    });
    let neighbour = Started {
        fiber_id: "a/tas",
        prompt_path: "/other.prompt".as_ref(),
        ..started
    };
    assert_eq!(learn(neighbour), None);
    assert_eq!(
        learn(Started {
            at: Timestamp::now(),
            ..started
        }),
        None,
        "a successor took it"
    );
    if harness != Harness::OpenCode {
        wait_until("the transcript has the reply", || {
            let file = harness.transcript(&paths, &id);
            file.is_some_and(|file| rig.sandbox.read(file).contains("wrote-first"))
        });
    }

    wait_until("the transcript reads as a conversation", || {
        let file = match Harness::export_transcript(&paths, &id) {
            Some((_, text)) => rig.sandbox.write("exported.jsonl", &text),
            None => harness.transcript(&paths, &id).unwrap(),
        };
        let dialogue = harness.dialogue(&file).unwrap();
        matches!(
            &dialogue.remarks[..],
            [Remark::User { text: asked }, Remark::Tool { input, output: Some(_), failed: false, .. }, Remark::Agent { text }]
                if asked.contains("FIRST-RUN") && input.contains("first") && text == "wrote-first"
        )
    });

    rig.end("first");
    assert!(harness.last_written(&paths, &id) > Some(at));
    assert_eq!(harness.last_written(&paths, "no-such-session"), None);
    rig.run(
        "second",
        Session::Resume(&id),
        "Carry on.\nSECOND-RUN\n",
        shared_host,
    );
    let requests = rig.mock.requests();
    let remembers =
        |request: String| request.contains("SECOND-RUN") && request.contains("FIRST-RUN");
    assert!(requests.iter().map(ToString::to_string).any(remembers));
    rig
}

fn assert_resumed_with(rig: &Rig, pointer: &str, expected: &str) {
    let mut requests = rig.mock.requests();
    requests.retain(|request| request.to_string().contains("SECOND-RUN"));
    assert!(requests.iter().any(|request| {
        request
            .pointer(pointer)
            .is_some_and(|value| value == expected)
    }));
}

#[test]
fn claude_code_launches_and_resumes() {
    let rig = launch_and_resume("mock-claude", Some("low"), true);
    assert_resumed_with(&rig, "/output_config/effort", "low");
}

#[test]
fn codex_launches_and_resumes() {
    let rig = launch_and_resume("mock-codex", Some("high"), false);
    assert_resumed_with(&rig, "/reasoning/effort", "high");
}

#[test]
fn codex_stays_in_its_pane_under_its_default_settings() {
    let rig = Rig::new("mock-codex", None);
    let config = rig.sandbox.read("home/.codex/config.toml");
    let default = config.replace(", daemon_auto_start = false", "");
    assert_ne!(default, config);
    rig.sandbox.write("home/.codex/config.toml", &default);
    rig.run("first", Session::Fresh(None), "FIRST-RUN", false);
    assert!(
        !rig.sandbox.paths().codex_socket.is_symlink(),
        "it started a shared server"
    );
}

#[test]
fn claude_code_takes_a_prompt_too_long_for_an_argument() {
    let rig = Rig::new("mock-claude", None);
    let prompt = format!("{}FIRST-RUN", "filler words\n".repeat(15_000));
    rig.run("first", Session::Fresh(None), &prompt, false);
    assert!(rig.mock.has_seen(&prompt));
}

#[test]
fn pi_launches_and_resumes() {
    let rig = launch_and_resume("mock-pi", Some("high"), false);
    assert_resumed_with(&rig, "/reasoning_effort", "high");
}

#[test]
fn pi_reads_its_prompt_from_the_file_on_a_shared_host() {
    launch_and_resume("mock-pi", None, true);
}

#[test]
fn opencode_launches_and_resumes() {
    let rig = launch_and_resume("mock-opencode", None, false);
    assert_resumed_with(&rig, "/model", "mock-model");
}
