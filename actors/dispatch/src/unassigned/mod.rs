//! Sessions that are no task's worker: a capture until its claim, and a past session opened again.
//!
//! Each has a run directory like a worker's, under a key of their own, and no record. A claim moves
//! the directory to its task and leaves a link, as the session's script and hooks know the old path.

mod capture;
mod claim;
mod reopen;

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use config::{Paths, ResolvedAgent};
use fiber::fs::create_private_dir;
use harness::{PromptFile, Session};
use lifecycle::{Key, Pane, Place, Run, Runtime, Task};

pub use claim::Claimant;

use crate::records::LockedRecord;
use crate::run_dir::{RUN_FILES, RunDir};
use crate::{Error, Site, Tmux, TmuxError, preflight};

const RUN_FILE: &str = "run.json";
/// Nothing tells of a thread's end, so what an unclaimed one was given is kept this long.
const THREAD_KEPT: Duration = Duration::from_hours(7 * 24);

/// No fiber has it, as theirs are ULIDs and digests.
pub(crate) fn key() -> Key {
    Key::try_from("unassigned".to_owned()).expect("it has only letters")
}

impl RunDir {
    /// The session's run, until it is claimed.
    pub(crate) fn unassigned_run(&self) -> Option<Run> {
        RUN_FILES.read(&self.file(RUN_FILE)).ok()?
    }

    /// The task that has claimed the session.
    pub(crate) fn claimed_by(&self) -> Option<Key> {
        let moved = std::fs::read_link(self.path()).ok()?;
        let name = moved.parent()?.file_name()?.to_str()?;
        name.to_owned().try_into().ok()
    }

    pub(crate) fn save_unassigned(&self, run: &Run) -> Result<(), Error> {
        let file = self.file(RUN_FILE);
        RUN_FILES
            .to_json(run)
            .and_then(|json| fiber::fs::replace(&file, &json, 0o600))
            .map_err(Error::io("write", &file))
    }

    fn hand_over(&self, to: &Self) -> io::Result<()> {
        to.path().parent().map_or(Ok(()), create_private_dir)?;
        std::fs::rename(self.path(), to.path())?;
        std::os::unix::fs::symlink(to.path(), self.path())?;
        std::fs::remove_file(to.file(RUN_FILE))
    }
}

pub(crate) fn run_dirs(paths: &Paths) -> Vec<RunDir> {
    let parent = RunDir::new(paths, &key(), "");
    let entries = std::fs::read_dir(parent.path()).into_iter().flatten();
    let tokens = entries.flatten().map(|entry| entry.file_name());
    tokens
        .map(|token| RunDir::new(paths, &key(), &token.to_string_lossy()))
        .collect()
}

impl Site {
    /// Held while a session is started or claimed. It is taken before any task's record.
    fn lock_unassigned(&self) -> Result<LockedRecord, Error> {
        self.records.lock(&key())
    }

    fn unassigned_run(
        &self,
        name: &str,
        agent: &ResolvedAgent,
        cwd: &Path,
        session_uuid: Option<String>,
        place: Place,
    ) -> Run {
        let no_task = Task::blank(name.to_owned(), PathBuf::new(), cwd.into());
        let runtime = Runtime {
            session_uuid,
            ..Runtime::default()
        };
        self.new_run(&no_task, &runtime, agent, cwd, place)
    }

    /// Starts an agent in the tmux session `name`, which ends with it.
    fn start_unassigned(
        &self,
        name: &str,
        agent: &ResolvedAgent,
        cwd: &Path,
        session: Session<'_>,
        prompt: &str,
    ) -> Result<Run, Error> {
        Tmux::require(self.env())?;
        preflight::check_wrapper(self.env(), agent, cwd)?;
        let tmux = Tmux::new(self.env());
        let place = Place::Pane(Pane {
            socket: tmux.expected_socket(),
            session: name.to_owned(),
            process: None,
        });
        let session_uuid = match session {
            Session::Fresh(id) => id,
            Session::Resume(id) => Some(id),
        };
        let run = self.unassigned_run(name, agent, cwd, session_uuid.map(str::to_owned), place);
        let dir = self.run_dir(&key(), &run);
        let command_line = harness::command_line(&harness::Launch {
            agent,
            session,
            prompt: PromptFile {
                path: &dir.prompt(),
                len: prompt.len(),
            },
            hooks: Some(&dir.hooks()),
            shared_host: self.settings.host.class.is_shared(),
        });
        dir.prepare(self.env(), &run, prompt, &command_line)
            .map_err(Error::io("write", &dir.script()))?;
        dir.save_unassigned(&run)?;
        let start = || tmux.new_passing_session(name, cwd, &dir.script());
        match start() {
            // A server that is exiting with its last session turns one client away.
            Err(TmuxError::Absent(_)) => start()?,
            started => started?,
        };
        Ok(run)
    }

    /// Removes what ended sessions have left, as a prompt holds its user's words.
    fn sweep_unassigned(&self, _: &LockedRecord) {
        let panes = Tmux::new(self.env()).panes();
        let has_ended = |run: &Run| match (run.tmux_session(), &panes) {
            _ if run.node.name != self.node.name => false,
            (Some(session), Ok(panes)) => panes.iter().all(|pane| pane.session != session),
            (Some(_), Err(_)) => false,
            (None, _) => run.dispatched_at + THREAD_KEPT < jiff::Timestamp::now(),
        };
        for dir in run_dirs(&self.paths) {
            let is_over = match dir.claimed_by() {
                Some(_) => !dir.prompt().exists(),
                None => (RUN_FILES.read(&dir.file(RUN_FILE)))
                    .is_ok_and(|run| run.as_ref().is_none_or(has_ended)),
            };
            if is_over {
                dir.discard();
            }
        }
    }

    /// The recorded run that `is_wanted`, of whichever task.
    fn recorded_run(&self, is_wanted: impl Fn(&Run) -> bool) -> Result<Option<(Key, Run)>, Error> {
        let read = |key: Key| Some((key.clone(), self.records.read(&key).ok()?.run?));
        let mut runs = self.records.keys()?.into_iter().filter_map(read);
        Ok(runs.find(|(_, run)| is_wanted(run)))
    }
}
