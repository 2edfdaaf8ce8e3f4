//! A worker that does what the test types into its terminal, and a log of every start.

use std::path::PathBuf;

use harness::quote;

use crate::{HOST, Sandbox, wait_for, wait_until};

/// One start of the `puppet` agent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Puppet {
    pub pid: i32,
    pub pane: String,
}

impl Sandbox {
    /// A sandbox with the agent `puppet`, which logs its start and then runs each line that it reads.
    pub fn with_puppet() -> Self {
        let sandbox = Self::new();
        let log = quote(&sandbox.root().join("starts").to_string_lossy());
        let script = format!(
            r#"echo "$$ $TMUX_PANE $FIBER" >> {log}; while read -r line; do eval "$line"; done"#
        );
        sandbox.script_agent("puppet", &script);
        sandbox
    }

    /// Writes a oneshot's file by hand. `block` is further lines for its block, not indented.
    pub fn write_task(&self, id: &str, status: &str, block: &str) -> PathBuf {
        let defaults = [
            ("kind", "oneshot".to_owned()),
            ("host", HOST.to_owned()),
            ("project_dir", self.project().display().to_string()),
            ("agent", "puppet".to_owned()),
        ];
        let defaults = defaults
            .iter()
            .filter(|(key, _)| !block.lines().any(|line| line.starts_with(key)))
            .map(|(key, value)| format!("{key}: {value}"));
        let lines: String = defaults
            .chain(block.lines().map(str::to_owned))
            .map(|line| format!("  {line}\n"))
            .collect();
        let uid = ulid::Ulid::generate();
        self.write(
            self.fiber_path(id),
            &format!("---\nid: {uid}\nname: {id}\nstatus: {status}\nshuttle:\n{lines}---\n"),
        )
    }

    /// Replaces text in a fiber, as an editor would, with no verb and no lock.
    #[track_caller]
    pub fn edit_by_hand(&self, id: &str, old: &str, new: &str) {
        let text = self.fiber_text(id);
        assert!(text.contains(old), "{id} has no {old:?}:\n{text}");
        self.write(self.fiber_path(id), &text.replacen(old, new, 1));
    }

    /// Every puppet that has been started for a fiber, in order.
    pub fn starts(&self, id: &str) -> Vec<Puppet> {
        let parse = |line: &str| {
            let (pid, rest) = line.split_once(' ')?;
            let (pane, fiber) = rest.split_once(' ')?;
            (fiber == id).then(|| Puppet {
                pid: pid.parse().expect("a pid"),
                pane: pane.to_owned(),
            })
        };
        self.read("starts").lines().filter_map(parse).collect()
    }

    /// Waits for the fiber's `nth` puppet, counting from one.
    #[track_caller]
    pub fn started(&self, id: &str, nth: usize) -> Puppet {
        wait_for(&format!("{id} has started {nth} times"), || {
            self.starts(id).get(nth - 1).cloned()
        })
    }

    #[track_caller]
    pub fn tell(&self, puppet: &Puppet, line: &str) {
        self.tmux(["send-keys", "-t", &puppet.pane, "-l", &format!("{line}\n")])
            .ok();
    }

    /// Waits until `shuttle status` gives a reason that contains `words`, and returns all of it.
    #[track_caller]
    pub fn wait_for_reason(&self, id: &str, words: &str) -> String {
        wait_for(&format!("the status of {id} says {words:?}"), || {
            Some(self.shuttle(["status", id]).stdout).filter(|status| status.contains(words))
        })
    }

    #[track_caller]
    pub fn wait_for_death(&self, pid: i32) {
        wait_until(&format!("process {pid} has ended"), || !self.is_alive(pid));
    }

    /// Whether the process exists and is no zombie.
    pub fn is_alive(&self, pid: i32) -> bool {
        dispatch::ProcessId::of(pid).is_some()
    }
}
