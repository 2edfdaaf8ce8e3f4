//! Agents that do what a test says: through the real `shuttle mcp`, and over the real `agent.sock`.

mod adapter;
mod mcp;

use std::fs::File;
use std::path::{Path, PathBuf};

use harness::quote;
use serde_json::{Value, json};

pub use self::adapter::Adapter;
pub use self::mcp::Mcp;
use crate::{Puppet, Sandbox, binary, wait_for, wait_until};

/// A process of its own that is on the roster, with the tools of an [`Mcp`]. Dropping it kills it.
pub struct ScriptedAgent {
    mcp: Mcp,
    history: PathBuf,
}

impl std::ops::Deref for ScriptedAgent {
    type Target = Mcp;

    fn deref(&self) -> &Mcp {
        &self.mcp
    }
}

impl std::ops::DerefMut for ScriptedAgent {
    fn deref_mut(&mut self) -> &mut Mcp {
        &mut self.mcp
    }
}

impl ScriptedAgent {
    pub fn history_file(&self) -> &Path {
        &self.history
    }

    /// The envelopes that its session has been given, in order, over all its lives.
    pub fn history(&self) -> Vec<String> {
        let lines = std::fs::read_to_string(&self.history).unwrap_or_default();
        let text = |line| {
            Some(
                serde_json::from_str::<Value>(line).ok()?["text"]
                    .as_str()?
                    .to_owned(),
            )
        };
        lines.lines().filter_map(text).collect()
    }

    /// How often `words` stand in its history, as JSON writes them. It is quicker than reading that.
    pub fn count(&self, words: &str) -> usize {
        let lines = std::fs::read_to_string(&self.history).unwrap_or_default();
        lines.matches(words).count()
    }

    /// The first line of each body in its history.
    pub fn bodies(&self) -> Vec<String> {
        self.history()
            .iter()
            .map(|text| text.lines().nth(1).unwrap_or_default().to_owned())
            .collect()
    }

    /// Waits for an envelope that contains `words`.
    #[track_caller]
    pub fn received(&self, words: &str) -> String {
        wait_for(&format!("an agent has received {words:?}"), || {
            self.history().into_iter().find(|text| text.contains(words))
        })
    }

    /// Waits until the daemon has it on the roster.
    #[track_caller]
    pub fn joined(mut self) -> Self {
        wait_until("an agent has joined", || {
            let name = self
                .address()
                .split('@')
                .next()
                .unwrap_or_default()
                .to_owned();
            let agents = self.json("list_agents", json!({}));
            agents
                .as_array()
                .expect("a list")
                .iter()
                .any(|agent| agent["name"] == name)
        });
        self
    }
}

impl Sandbox {
    /// `shuttle mcp` as a child of the test: the operator, unless the test has registered itself.
    pub fn mcp(&self) -> Mcp {
        let mut command = self.command("shuttle");
        command.arg("mcp");
        Mcp::spawn(command)
    }

    /// An agent with this name, on the roster. Asking again for the name resumes its session.
    #[track_caller]
    pub fn scripted(&self, name: &str) -> ScriptedAgent {
        self.spawn_scripted(json!({"session_id": name, "name": name}))
            .joined()
    }

    /// Starts an agent that registers with these fields, `session_id` among them, whenever a daemon is there.
    pub fn spawn_scripted(&self, register: Value) -> ScriptedAgent {
        let (history, [program, args @ ..]) = self.scripted_command(&register);
        let mut command = self.command(program);
        command.args(args);
        ScriptedAgent {
            mcp: Mcp::spawn(command),
            history,
        }
    }

    /// Runs an agent in a worker's pane, so that it is that task's worker, and ends with it.
    #[track_caller]
    pub fn scripted_worker(&self, puppet: &Puppet, name: &str) -> ScriptedAgent {
        let (history, words) = self.scripted_command(&json!({"session_id": name, "name": name}));
        let [input, output] = ["in", "out"].map(|end| history.with_extension(end));
        self.run("mkfifo", [&input, &output]).ok();
        let [from, to] = [&input, &output].map(|path| quote(&path.to_string_lossy()));
        self.tell(
            puppet,
            &format!(
                "{} < {from} > {to} &",
                words.map(|word| quote(&word)).join(" ")
            ),
        );
        let input = File::options()
            .write(true)
            .open(input)
            .expect("open a pipe");
        let output = File::open(output).expect("open a pipe");
        ScriptedAgent {
            mcp: Mcp::open(None, Box::new(input), Box::new(output)),
            history,
        }
        .joined()
    }

    fn scripted_command(&self, register: &Value) -> (PathBuf, [String; 4]) {
        let session = register["session_id"].as_str().expect("a session_id");
        let history = self.root().join(format!("history-{session}.jsonl"));
        // It is built with this program, which is beside it or in `deps`.
        let own = std::env::current_exe().expect("a test knows its own path");
        let program = own
            .ancestors()
            .skip(1)
            .take(2)
            .map(|dir| dir.join("scripted-agent"))
            .find(|path| path.is_file());
        let paths = [
            program.expect("scripted-agent is built"),
            binary("shuttle"),
            history.clone(),
        ];
        let [program, shuttle, file] = paths.map(|path| path.to_string_lossy().into_owned());
        (history, [program, shuttle, file, register.to_string()])
    }
}
