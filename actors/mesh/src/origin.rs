//! Finding out who is calling.

use std::path::PathBuf;

use dispatch::ProcessId;
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};

use crate::router::store_around;
use crate::{Caller, Identity, Mesh, Result, Via};

/// How far above a caller its agent may be.
pub(crate) const PARENT_LIMIT: usize = 16;

/// Where a request comes from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    /// The calling process, then its ancestors.
    pub lineage: Vec<ProcessId>,
    /// The thread or session that it says it speaks for. This only chooses among an ancestor's own.
    pub thread: Option<String>,
    pub cwd: Option<PathBuf>,
}

impl Origin {
    /// The agent of the nearest process that has any. `sessions_in` gives the likeliest first.
    fn agent(&self, sessions_in: impl Fn(&ProcessId) -> Vec<Identity>) -> Option<Identity> {
        let sessions = self
            .lineage
            .iter()
            .map(sessions_in)
            .find(|sessions| !sessions.is_empty())?;
        let named = sessions
            .iter()
            .find(|identity| Some(&identity.session.id) == self.thread.as_ref());
        named
            .or(sessions.iter().find(|identity| !identity.session.is_thread))
            .cloned()
    }
}

pub(crate) type StrangerHook = Box<dyn Fn(Origin) -> BoxFuture<'static, ()> + Send + Sync>;

impl Mesh {
    /// Sets what to do about a caller who is not on the roster: register it, if it is an agent.
    /// The call waits for the hook, and then looks again. Only the first hook is kept.
    pub fn on_stranger<F: Future<Output = ()> + Send + 'static>(
        &self,
        hook: impl Fn(Origin) -> F + Send + Sync + 'static,
    ) {
        self.0
            .stranger_hook
            .get_or_init(|| Box::new(move |origin| Box::pin(hook(origin))));
    }

    /// The agent that a request comes from, or else the operator.
    pub async fn identify(&self, origin: &Origin) -> Result<Caller> {
        if let Some(caller) = self.present_caller(origin) {
            return Ok(caller);
        }
        if let Some(hook) = self.0.stranger_hook.get() {
            hook(origin.clone()).await;
            if let Some(caller) = self.present_caller(origin) {
                return Ok(caller);
            }
        }
        // Its adapter may not be back yet from a restart of the daemon.
        let sought = origin.clone();
        let known = self.read(move |ledger| {
            Ok(sought.agent(|process| ledger.identities_in(process).unwrap_or_default()))
        });
        let config = self.config();
        Ok(match known.await? {
            Some(identity) => self.router().caller(&identity, self.host(), &config),
            None => {
                let store = origin.cwd.as_deref().and_then(store_around);
                Caller::operator().in_project(&config.projects.name_of(store.as_deref()))
            }
        })
    }

    fn present_caller(&self, origin: &Origin) -> Option<Caller> {
        let (config, router) = (self.config(), self.router());
        let identity = origin.agent(|process| {
            let mut found: Vec<_> = router
                .present
                .values()
                .filter(|presence| presence.identity.session.process == *process)
                .collect();
            found.sort_by_key(|presence| {
                (
                    presence.adapters.contains_key(&Via::Native),
                    presence.arrival,
                )
            });
            found
                .iter()
                .rev()
                .map(|presence| presence.identity.clone())
                .collect()
        })?;
        Some(router.caller(&identity, self.host(), &config))
    }
}
