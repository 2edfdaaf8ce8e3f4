//! What it takes to get a message to a running agent: who is there, its thread, and its pane.

use std::path::PathBuf;

use harness::Heard;
use harness::inbox::Screen;
use lifecycle::{Key, Liveness, Node, Pane, Place, Process, Run, Task};

use crate::process::Processes;
use crate::run_dir::RunDir;
use crate::{Error, LiveWorker, Site, Tmux, TmuxError, unassigned};

/// This machine, for a caller that has no [`Site`].
pub fn this_node() -> Node {
    Processes::of_this_system().node()
}

/// The sessions that shuttle has started and that are no task's worker.
pub struct Unassigned {
    /// Nothing here tells whether a thread is still open.
    pub sessions: Vec<LiveWorker>,
    /// Apart from an exit, only a change at one of these paths changes the list.
    pub sources: Vec<PathBuf>,
}

impl Site {
    pub fn node(&self) -> &Node {
        &self.node
    }

    /// What a run's hooks have said.
    pub fn heard(&self, key: &Key, run: &Run) -> Heard {
        self.run_dir(key, run).heard()
    }

    /// Whether the run was started with nothing to do.
    pub fn is_promptless(&self, key: &Key, run: &Run) -> bool {
        let prompt = self.run_dir(key, run).prompt();
        prompt.metadata().map_or(true, |file| file.len() == 0)
    }

    /// A path among the run's own files.
    pub fn run_file(&self, key: &Key, run: &Run, name: &str) -> PathBuf {
        self.run_dir(key, run).file(name)
    }

    pub fn unassigned(&self) -> Unassigned {
        let key = unassigned::key();
        let parent = RunDir::new(&self.paths, &key, "");
        let (mut sessions, mut sources) = (Vec::new(), vec![parent.path().to_owned()]);
        for dir in unassigned::run_dirs(&self.paths) {
            if dir.claimed_by().is_some() || dir.exit_status().is_some() {
                continue;
            }
            sources.push(dir.path().to_owned());
            let Some(mut run) = dir.unassigned_run().filter(|run| run.node == self.node) else {
                continue;
            };
            if let Place::Pane(pane) = &mut run.place {
                pane.process = self.script_of(&dir, &run.token);
                if pane.process.is_none() {
                    continue;
                }
            }
            let reading = self.read_state(&key, &run);
            sources.extend(reading.sources);
            run.session_uuid = reading.session;
            sessions.push(LiveWorker {
                key: key.clone(),
                run,
                liveness: Liveness::Alive,
                activity: reading.activity,
                tokens: 0,
            });
        }
        Unassigned { sessions, sources }
    }

    fn script_of(&self, dir: &RunDir, token: &str) -> Option<Process> {
        let claim = std::fs::read_to_string(dir.file("claim")).ok()?;
        let (pid, pane_id) = crate::run_dir::parse_claim(&claim)?;
        let started = self.started(pid).ok()??;
        self.processes.is_marked(pid, token).ok()?.then(|| Process {
            pid,
            started,
            pane_id: pane_id.to_owned(),
        })
    }

    /// [`Site::reply`], for a caller that has the run and not its task.
    pub fn reply_to_run(&self, key: &Key, run: &Run, text: &str, id: &str) -> Result<(), Error> {
        let store = run.store.as_path().into();
        let task = Task {
            key: key.clone(),
            ..Task::blank(run.fiber_id.clone(), run.path.clone(), store)
        };
        self.reply(&task, text, Some(id)).map(drop)
    }
}

/// The keys and screen of a worker's pane.
pub struct Keyboard<'a> {
    tmux: Tmux<'a>,
    process: &'a Process,
}

impl<'a> Keyboard<'a> {
    pub fn of(site: &'a Site, pane: &'a Pane) -> Option<Self> {
        Some(Self {
            tmux: Tmux::holding(site.env(), pane),
            process: pane.process.as_ref()?,
        })
    }

    /// `None` while keys would go to tmux itself, as in copy mode, or to other panes too.
    pub fn screen(&self) -> Result<Option<Screen>, TmuxError> {
        let shown = self.run(|pane| {
            let facts = "#{pane_in_mode}#{pane_dead}#{pane_synchronized} #{cursor_y}";
            format!("display-message -p -t {pane} '{facts}' ; capture-pane -p -e -t {pane}")
        })?;
        let screen = (shown.strip_prefix("000 ")).and_then(|rest| rest.split_once('\n'));
        Ok(screen.map(|(row, styled)| Screen::new(styled, row.parse().ok())))
    }

    /// Pastes a file's text, so that it is in no command line.
    pub fn paste(&self, file: &std::path::Path) -> Result<(), TmuxError> {
        let buffer = format!("shuttle-{}", self.process.pid);
        let file = harness::quote(&file.to_string_lossy().replace('#', "##"));
        let paste = |pane: &str| {
            format!("load-buffer -b {buffer} {file} ; paste-buffer -p -d -b {buffer} -t {pane}")
        };
        self.run(paste).map(drop)
    }

    pub fn press_enter(&self) -> Result<(), TmuxError> {
        self.run(|pane| format!("send-keys -t {pane} Enter"))
            .map(drop)
    }

    fn run(&self, commands: impl FnOnce(&str) -> String) -> Result<String, TmuxError> {
        (self.tmux).on_pane(self.process.pid, &self.process.pane_id, commands)
    }
}
