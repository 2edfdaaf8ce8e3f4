//! Gathering what a worker's prompt has to say.

use std::path::Path;

use fiber::Store;
use harness::Harness;
use lifecycle::{PreviousSession, Prompt, Run};

use super::Cleared;
use crate::Site;

impl Site {
    pub(super) fn prompt(
        &self,
        cleared: &Cleared<'_>,
        run: &Run,
        collaboration: Option<&serde_json::Value>,
        feedback: Option<&str>,
    ) -> String {
        let Cleared {
            task,
            block,
            launch,
            agent,
            cwd,
            ..
        } = cleared;
        let local_id = id_seen_from(cwd, &task.path);
        let previous = block
            .runtime
            .session_uuid
            .as_ref()
            .filter(|_| !run.is_resumed)
            .map(|id| {
                let found = Harness::find_transcript(&self.paths, id);
                PreviousSession {
                    id: id.clone(),
                    harness: found
                        .as_ref()
                        .map_or(Harness::of(agent), |(harness, _)| *harness)
                        .name()
                        .to_owned(),
                    transcript: found
                        .map(|(_, path)| path)
                        .filter(|_| !task.markers().is_clean()),
                }
            });
        let prompt = Prompt {
            fiber_id: local_id.as_deref().unwrap_or(&task.id),
            store: &task.store,
            needs_store_flag: local_id.is_none(),
            kind: block.kind(),
            surface: block.surface,
            is_headless: agent.headless,
            run_id: run.run_id.as_deref(),
            is_resumed: run.is_resumed,
            previous,
            collaboration: collaboration.map(ToString::to_string),
            worktree: cleared
                .checkout
                .as_ref()
                .map(|checkout| (checkout, &*task.path)),
            feedback,
            user_message: launch
                .user_message
                .as_deref()
                .filter(|message| !message.is_empty()),
        };
        prompt.to_string()
    }
}

/// The fiber's id in the store around `cwd`, if it is in that store.
pub(crate) fn id_seen_from(cwd: &Path, fiber: &Path) -> Option<String> {
    Store::discover(cwd).ok()?.id_of(fiber)
}
