//! Sessions that come before their task: the prompt of a capture, and who may claim a task.

use std::fmt;
use std::path::Path;

use config::Listen;
use fiber::shell_word;
use jiff::Timestamp;
use serde_json::json;

use crate::{Axes, Launch, Reason, Record, Refusal, RefusalCode, Surface, Task, admit};

/// The first message of a session that turns its user's words into a task, and then works on it.
pub struct CapturePrompt<'a> {
    pub store: &'a Path,
    pub host: &'a str,
    pub daemon: &'a Listen,
    /// What the new task's block is to say.
    pub axes: &'a Axes,
    /// Absent in a thread.
    pub tmux_session: Option<&'a str>,
    pub user_message: &'a str,
}

impl CapturePrompt<'_> {
    fn write_facts(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let axes = self.axes;
        let mut block = json!({
            "kind": "oneshot",
            "host": self.host,
            "project_dir": axes.project_dir,
            "agent": axes.agent,
            "effort": axes.effort,
            "chrome": axes.chrome.filter(|chrome| *chrome),
            "surface": axes.surface,
        });
        if let Some(keys) = block.as_object_mut() {
            keys.retain(|_, value| !value.is_null());
        }
        let claim = match self.tmux_session {
            Some(session) => json!({"fiber_id": "ID", "tmux_session": session}),
            None => json!({"fiber_id": "ID", "surface": "app", "session_uuid": "$CODEX_THREAD_ID"}),
        };
        let url = match self.daemon {
            Listen::Tcp(port) => format!("http://127.0.0.1:{port}/api/v1/claim"),
            socket => format!("http://localhost/api/v1/claim, over {socket}"),
        };
        writeln!(
            f,
            "Felt store: {}\nProject dir: {}\nBlock: {block}\nClaim URL: {url}\nClaim body: {claim}",
            self.store.display(),
            axes.project_dir.as_deref().unwrap_or_default(),
        )
    }

    fn write_method(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let axes = self.axes;
        let store = shell_word(&self.store.to_string_lossy());
        let values = [
            ("--project-dir", axes.project_dir.as_deref()),
            ("--model", axes.agent.as_deref()),
            ("--effort", axes.effort.as_deref()),
            ("--surface", axes.surface.map(Surface::as_str)),
        ];
        let flags: String = values
            .into_iter()
            .filter_map(|(flag, value)| Some(format!(" {flag} {}", shell_word(value?))))
            .chain((axes.chrome == Some(true)).then(|| " --chrome".to_owned()))
            .collect();
        writeln!(
            f,
            "Keep to this order, or a second worker will be started for the same task. ID is what step 1 prints.\n\
             1. Write the request down as a draft, with its goal and when it is done: `felt -C {store} add SLUG \"TITLE\" -s open -b \"BODY\"`.\n\
             2. Give it the block: `shuttle -C {store} install ID --disabled{flags}`.\n\
             3. Become its worker: `shuttle -C {store} claim ID`. If that is refused, stop and say why.\n\
             4. Arm it: `shuttle -C {store} resume ID`.\n\
             5. Do the work. Then say where things stand with `felt -C {store} edit ID -o \"...\"`, \
             leave notes under \"## Status\" in the fiber's file, and commit.\n\
             6. If work remains, run `shuttle -C {store} handoff ID`. If it is finished or blocked, run `shuttle -C {store} close ID`.\n\
             Never set `tempered`: the verdict is the user's."
        )
    }
}

impl fmt::Display for CapturePrompt<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "You are a shuttle capture: make a task of the request below, then be its worker. \
             Load the felt and shuttle skills, if you have them.\n"
        )?;
        self.write_facts(f)?;
        writeln!(f)?;
        self.write_method(f)?;
        write!(f, "\nFrom User:\n{}", self.user_message)
    }
}

/// Whether a session on `surface` may become the task's worker, if it has none.
pub fn admit_claim(
    task: &Task,
    surface: Surface,
    host: &str,
    now: Timestamp,
) -> Result<(), Refusal> {
    admit(task, &Record::default(), &Launch::of_claim(), host, now)?;
    match task.block.as_ref().map(|block| block.surface) {
        _ if task.is_closed() => Err(Refusal::new(RefusalCode::Closed, Reason::Closed)),
        Some(own) if own != surface => Err(Refusal::new(
            RefusalCode::WrongSurface,
            format_args!(
                "It runs on the {} surface; change that with `shuttle set-agent --surface {}`.",
                own.as_str(),
                surface.as_str()
            ),
        )),
        _ => Ok(()),
    }
}

impl Launch {
    /// A claim begins a run whatever the task's status or schedule.
    pub fn of_claim() -> Self {
        Self {
            ad_hoc: true,
            ..Self::default()
        }
    }
}
