//! The settings in force, and the actor that keeps them current.

use std::path::PathBuf;
use std::sync::Arc;

use config::{
    ConnectorsFile, DirList, Env, FileError, HostConfig, HostError, MeshConfig, Registry, Remotes,
};
use runtime::Child;
use tokio::sync::{Notify, watch};

use crate::{Pace, Watch};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    pub env: Env,
    pub host_id: String,
    pub host: HostConfig,
    /// The directories that hold a `.felt`.
    pub stores: Vec<PathBuf>,
    pub agents: Arc<Registry>,
    pub remotes: Arc<Remotes>,
    pub mesh: Arc<MeshConfig>,
    pub connectors: Arc<ConnectorsFile>,
    /// Files that cannot be used as they stand. The last good reading of each stays in force.
    pub problems: Vec<String>,
}

/// A setting that has no safe stand-in.
#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    #[error(transparent)]
    Host(#[from] HostError),
    #[error(transparent)]
    HostId(#[from] FileError),
}

impl Settings {
    pub fn load(env: Env) -> Result<Self, SettingsError> {
        let mut problems = Vec::new();
        let remotes = usable_remotes(&env, &mut problems)
            .unwrap_or_else(|| Arc::new(Remotes::unreadable(&env)));
        let mut note = |error: &FileError| problems.push(error.to_string());
        let settings = Self {
            host_id: config::host_id(&env)?,
            host: HostConfig::load(&env)?,
            stores: DirList::Stores
                .load(&env)
                .inspect_err(&mut note)
                .unwrap_or_default(),
            // The built-in agents are no stand-in: the file may name another default.
            agents: Arc::new(
                Registry::load(&env)
                    .inspect_err(&mut note)
                    .unwrap_or_else(Registry::unreadable),
            ),
            mesh: Arc::new(
                MeshConfig::load(&env)
                    .inspect_err(&mut note)
                    .unwrap_or_else(|_| MeshConfig::unreadable()),
            ),
            connectors: Arc::new(
                ConnectorsFile::load(&env)
                    .inspect_err(&mut note)
                    .unwrap_or_default(),
            ),
            remotes,
            problems,
            env,
        };
        Ok(settings.with_strangers_noted())
    }

    /// A cap or a price under a misspelt name would silently apply to nothing.
    fn with_strangers_noted(mut self) -> Self {
        let file = self.env.paths().host_config;
        let named = self.host.limits.named_agents();
        let strangers = named.filter(|name| self.agents.find(name).is_none());
        self.problems.extend(strangers.map(|name| {
            format!(
                "{}: there is no agent {name:?}; `shuttle agents` lists them",
                file.display()
            )
        }));
        self
    }

    /// The files as they are now. The host id, class and listener stay as they were at boot.
    fn reloaded(&self) -> Self {
        let mut next = Self {
            problems: Vec::new(),
            ..self.clone()
        };
        match HostConfig::load(&self.env) {
            Ok(host) => {
                next.host.limits = host.limits;
                next.host.admission = host.admission;
            }
            Err(error) => {
                if !is_half_written(&self.env.paths().host_config) {
                    next.host.limits.unreadable = Some(error.to_string());
                }
                next.problems.push(error.to_string());
            }
        }
        match DirList::Stores.load(&self.env) {
            Ok(stores) => next.stores = stores,
            Err(error) => next.problems.push(error.to_string()),
        }
        match Registry::load(&self.env) {
            Ok(agents) => next.agents = Arc::new(agents),
            Err(error) => next.problems.push(error.to_string()),
        }
        match MeshConfig::load(&self.env) {
            Ok(mesh) => next.mesh = Arc::new(mesh),
            Err(error) => next.problems.push(error.to_string()),
        }
        match ConnectorsFile::load(&self.env) {
            Ok(connectors) => next.connectors = Arc::new(connectors),
            Err(error) => next.problems.push(error.to_string()),
        }
        if let Some(remotes) = usable_remotes(&self.env, &mut next.problems) {
            next.remotes = remotes;
        }
        next.with_strangers_noted()
    }
}

fn usable_remotes(env: &Env, problems: &mut Vec<String>) -> Option<Arc<Remotes>> {
    let (remotes, faults) = match Remotes::load_leniently(env) {
        Ok((remotes, faults)) => (Some(Arc::new(remotes)), faults),
        Err(fault) => (None, vec![fault]),
    };
    problems.extend(faults.iter().map(ToString::to_string));
    remotes
}

/// The daemon's settings, published to whoever holds a clone.
#[derive(Clone)]
pub struct LiveSettings(watch::Sender<Arc<Settings>>);

impl LiveSettings {
    pub fn new(settings: Settings) -> Self {
        Self(watch::Sender::new(Arc::new(settings)))
    }

    pub fn current(&self) -> Arc<Settings> {
        self.0.borrow().clone()
    }

    pub fn subscribe(&self) -> watch::Receiver<Arc<Settings>> {
        self.0.subscribe()
    }

    /// Reads the files again now, for a caller that has just written one. It blocks.
    pub fn reload(&self) {
        self.0.send_if_modified(|settings| {
            let next = settings.reloaded();
            let has_changed = next != **settings;
            if has_changed {
                next.problems
                    .iter()
                    .for_each(|problem| tracing::warn!("{problem}"));
                *settings = Arc::new(next);
            }
            has_changed
        });
    }

    /// The `settings` branch of the tree.
    pub fn child(&self) -> Child {
        let live = self.clone();
        Child::task("settings", move |tasks| {
            let live = live.clone();
            async move {
                let changed = Arc::new(Notify::new());
                let mut watch = live.watch(changed.clone());
                loop {
                    watch.mend();
                    watch.take();
                    let live = live.clone();
                    tasks.blocking(move || live.reload()).await;
                    tokio::time::timeout(Pace::default().wary, changed.notified())
                        .await
                        .ok();
                }
            }
        })
    }

    fn watch(&self, changed: Arc<Notify>) -> Watch {
        let paths = self.current().env.paths();
        let mut files = Vec::new();
        for file in [
            paths.host_config,
            paths.stores,
            paths.agents,
            paths.remotes,
            paths.mesh_config,
            paths.connectors,
        ] {
            // Only a directory that exists can be watched. Failing that, the timer finds the file.
            let Some((dir, name)) = file.parent().zip(file.file_name()) else {
                continue;
            };
            std::fs::create_dir_all(dir).ok();
            // A dotfile manager leaves a link, and either end of it may change.
            files.extend(dir.canonicalize().map(|dir| dir.join(name)));
            files.extend(file.canonicalize());
        }
        let wanted = files.clone();
        let mut watch = Watch::new(
            move |path| wanted.iter().any(|file| file == path),
            move || changed.notify_one(),
        );
        files
            .iter()
            .filter_map(|file| file.parent())
            .for_each(|dir| watch.add(dir));
        watch
    }
}

/// Whether a JSON file stops short. Any other fault in it may be a limit that the user meant to set.
fn is_half_written(path: &std::path::Path) -> bool {
    let bytes = std::fs::read(path).unwrap_or_default();
    serde_json::from_slice::<serde::de::IgnoredAny>(&bytes).is_err_and(|error| error.is_eof())
}
