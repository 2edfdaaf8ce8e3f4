//! Starting a worker, so that a crash at any point neither loses it nor lets it start twice.
//!
//! In order: the intent in the record, the markers in the fiber, tmux, the process in the record.
//! [`Site::confirm`] finishes or undoes a launch that stopped part way.

mod confirm;
mod prompt;

use std::path::{Path, PathBuf};

use config::ResolvedAgent;
use harness::{Harness, PromptFile, Session};
use jiff::Timestamp;
use lifecycle::{
    Block, Checkout, Edit, Launch, Pane, Place, Reason, Refusal, RefusalCode, Run, Runtime, Start,
    Surface, Task, Thread,
};

pub(crate) use self::confirm::take_back_markers;
pub(crate) use self::prompt::id_seen_from;
use crate::records::LockedRecord;
use crate::step::lock_unchanged;
use crate::{Error, Site, Tmux, TmuxError, preflight};

/// A tmux server that is exiting with its last session turns one client away, and so does a dead
/// pane that still has the name.
const ATTEMPTS: usize = 4;

/// A launch that has passed its checks.
pub(crate) struct Cleared<'a> {
    task: &'a Task,
    block: &'a Block,
    launch: &'a Launch,
    agent: ResolvedAgent,
    cwd: PathBuf,
    start: Start,
    checkout: Option<Checkout>,
}

impl Site {
    pub(crate) fn clear_for_launch<'a>(
        &self,
        task: &'a Task,
        launch: &'a Launch,
    ) -> Result<Cleared<'a>, Error> {
        let block = task
            .block
            .as_ref()
            .ok_or_else(|| Refusal::new(RefusalCode::NoShuttleBlock, Reason::Unmanaged))?;
        let invalid = |faults| Refusal::new(RefusalCode::ArmRefused, Reason::Invalid(faults));
        if !block.unreadable.is_empty() {
            return Err(invalid(block.unreadable.clone()).into());
        }
        let agent = block
            .resolve_agent(&self.settings.agents)
            .map_err(|fault| invalid(vec![fault]))?;
        let cwd = preflight::working_dir(self.env(), task, block)?;
        match block.surface {
            Surface::App => self.check_app_server(&agent)?,
            Surface::Cli => {
                Tmux::require(self.env())?;
                preflight::check_wrapper(self.env(), &agent, &cwd)?;
            }
        }
        let harness = Harness::of(&agent);
        let last_active = |session: &str| match block.surface {
            Surface::App => self.is_known_thread(task, session).then(Timestamp::now),
            Surface::Cli => harness.last_written(&self.paths, session),
        };
        let start = match launch.start(block, last_active, Timestamp::now())? {
            Start::Resume(session)
                if !harness.can_resume() || !harness::is_session_id(&session) =>
            {
                Start::Fresh
            }
            start => start,
        };
        if let Start::Resume(session) = &start {
            self.refuse_if_in_use(session, &task.key)?;
        }
        Ok(Cleared {
            task,
            block,
            launch,
            agent,
            cwd,
            start,
            checkout: None,
        })
    }

    /// Starts a worker for `task`, provided that its file still reads that way.
    pub(crate) fn launch(
        &self,
        locked: &mut LockedRecord,
        task: &Task,
        launch: &Launch,
    ) -> Result<Run, Error> {
        let mut cleared = self.clear_for_launch(task, launch)?;
        if let Some(checkout) = self.worktree_for(locked, cleared.block)? {
            cleared.cwd = checkout.path.join(&checkout.subdir).components().collect();
            cleared.checkout = Some(checkout);
        }
        // Another daemon began the last run, and its worker may be there under another name.
        if !task.markers().is_clean() && task.markers().latest() > locked.record.known_marker {
            self.refuse_if_in_tmux(locked, task)?;
        }
        let mut attempt = 1;
        loop {
            match self.try_launch(locked, &cleared) {
                Err(Error::Tmux(TmuxError::Duplicate(_))) if attempt < ATTEMPTS => {
                    self.refuse_if_in_tmux(locked, task)?;
                    Tmux::new(self.env()).rename_shell(&task.session_name())?;
                }
                Err(Error::Tmux(TmuxError::Absent(_))) if attempt < ATTEMPTS => {}
                other => return other,
            }
            attempt += 1;
        }
    }

    fn try_launch(&self, locked: &mut LockedRecord, cleared: &Cleared<'_>) -> Result<Run, Error> {
        match cleared.block.surface {
            Surface::Cli => self.start_pane(locked, cleared)?,
            Surface::App => {
                let run = self.record_intent(locked, cleared)?;
                self.start_thread(locked, &run)?;
            }
        }
        let run = locked.record.run.clone().ok_or(Error::Stale)?;
        tracing::info!(
            fiber = run.fiber_id,
            session = run.place_name(),
            resumed = run.is_resumed,
            "started a worker"
        );
        Ok(run)
    }

    fn start_pane(&self, locked: &mut LockedRecord, cleared: &Cleared<'_>) -> Result<(), Error> {
        let started = self.record_intent(locked, cleared).and_then(|run| {
            let script = self.run_dir(&locked.key, &run).script();
            Ok(Tmux::new(self.env()).new_session(run.place_name(), &run.cwd, &script)?)
        });
        match started {
            Ok(pane) => self.record_pane(locked, pane)?,
            // tmux may have started the script all the same, or may do so later.
            Err(error) => {
                self.confirm(locked)?;
                locked.record.run.as_ref().ok_or(error)?;
            }
        }
        Ok(())
    }

    fn record_intent(
        &self,
        locked: &mut LockedRecord,
        cleared: &Cleared<'_>,
    ) -> Result<Run, Error> {
        let Cleared {
            task,
            block,
            launch,
            agent,
            cwd,
            start,
            ..
        } = cleared;
        let fiber = lock_unchanged(task)?;
        let session = match start {
            Start::Resume(session) => Some(session.clone()),
            Start::Fresh => Harness::of(agent).mint_session_id(),
        };
        let runtime = launch.runtime(
            block,
            &locked.record,
            &self.settings.host_id,
            session,
            Timestamp::now(),
        );
        let place = match block.surface {
            Surface::Cli => Place::Pane(Pane {
                socket: Tmux::new(self.env()).expected_socket(),
                session: task.session_name(),
                process: None,
            }),
            Surface::App => Place::Thread(Thread {
                socket: self.paths.codex_socket.clone(),
                is_prompted: false,
            }),
        };
        let run = Run {
            is_resumed: *start != Start::Fresh,
            displaced: Some(block.runtime.clone()),
            ..self.new_run(task, &runtime, agent, cwd, place)
        };

        let dir = self.run_dir(&locked.key, &run);
        let feedback = locked.record.review.feedback.as_deref();
        let prompt = self.prompt(
            cleared,
            &run,
            fiber.fiber().extras.get("collaboration"),
            feedback,
        );
        if block.surface == Surface::App {
            self.prepare_thread(&dir, &run, agent, &prompt)?;
        } else {
            let command_line = harness::command_line(&harness::Launch {
                agent,
                session: match start {
                    Start::Resume(session) => Session::Resume(session),
                    Start::Fresh => Session::Fresh(run.session_uuid.as_deref()),
                },
                prompt: PromptFile {
                    path: &dir.prompt(),
                    len: prompt.len(),
                },
                hooks: Some(&dir.hooks()),
                shared_host: self.settings.host.class.is_shared(),
            });
            dir.prepare(self.env(), &run, &prompt, &command_line)
                .map_err(Error::io("write", &dir.script()))?;
        }

        locked.record.run = Some(run.clone());
        locked.save()?;
        fiber.commit(&Edit::launch_keys(&runtime))?;
        Ok(run)
    }

    pub(crate) fn new_run(
        &self,
        task: &Task,
        runtime: &Runtime,
        agent: &ResolvedAgent,
        cwd: &Path,
        place: Place,
    ) -> Run {
        let token = ulid::Ulid::generate().to_string();
        let run = Run::new(
            token,
            task,
            runtime,
            self.node.clone(),
            place,
            Timestamp::now(),
        );
        Run {
            cwd: cwd.to_owned(),
            agent: agent.id.clone(),
            harness: agent.cli.clone(),
            ..run
        }
    }
}
