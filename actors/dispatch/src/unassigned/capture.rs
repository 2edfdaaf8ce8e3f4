//! Starting a session that makes its own task.

use std::path::{Path, PathBuf};

use fiber::Store;
use harness::{Harness, Session};
use lifecycle::{Axes, Block, CapturePrompt, Place, Run, Surface, Thread, VerbError};
use stores::Index;

use super::key;
use crate::{Error, Site, resolve_project_dir};

impl Site {
    /// Starts an agent on a user's words. `axes` is how it runs, and how its task will.
    pub fn capture(&self, index: &Index, mut axes: Axes, request: &str) -> Result<Run, Error> {
        let cwd = resolve_project_dir(self.env(), axes.project_dir.as_deref().unwrap_or_default())?;
        axes.project_dir = Some(cwd.to_string_lossy().into_owned());
        let block = axes.over(&Block::default());
        let agent = block
            .resolve_agent(&self.settings.agents)
            .map_err(|fault| VerbError::Invalid(vec![fault]))?;
        axes.agent.get_or_insert_with(|| agent.id.clone());
        let store = store_for(index, &cwd).ok_or(Error::NoStore)?;
        let prompt = |tmux_session| {
            let prompt = CapturePrompt {
                store: &store,
                host: &self.settings.host_id,
                daemon: &self.settings.host.listen,
                axes: &axes,
                tmux_session,
                user_message: request,
            };
            prompt.to_string()
        };

        let lock = self.lock_unassigned()?;
        self.sweep_unassigned(&lock);
        let name = format!("capture-{:08x}", ulid::Ulid::generate().random() as u32);
        let run = if block.surface == Surface::App {
            self.check_app_server(&agent)?;
            let place = Place::Thread(Thread {
                socket: self.paths.codex_socket.clone(),
                is_prompted: false,
            });
            let run = self.unassigned_run(&name, &agent, &cwd, None, place);
            self.start_unassigned_thread(&self.run_dir(&key(), &run), run, &agent, &prompt(None))?
        } else {
            let id = Harness::of(&agent).mint_session_id();
            let session = Session::Fresh(id.as_deref());
            self.start_unassigned(&name, &agent, &cwd, session, &prompt(Some(&name)))?
        };
        tracing::info!(session = run.place_name(), "started a capture");
        Ok(run)
    }
}

/// The project's own store if the daemon would see a task there, and otherwise its first.
fn store_for(index: &Index, project_dir: &Path) -> Option<PathBuf> {
    let own = Store::discover(project_dir).ok();
    own.filter(|store| index.watches(store.root()))
        .map(|store| store.project_dir().to_owned())
        .or_else(|| index.dirs().first().cloned())
}
