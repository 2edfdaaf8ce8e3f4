//! The environment variables, as a value.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::Paths;

/// Settings that name a file or directory, and so must not depend on a worker's own directory.
const PATH_SETTINGS: [&str; 20] = [
    "SHUTTLE_DATA_DIR",
    "SHUTTLE_HOST_CONFIG_FILE",
    "SHUTTLE_STORES_FILE",
    "SHUTTLE_PROJECTS_FILE",
    "SHUTTLE_AGENTS_FILE",
    "SHUTTLE_REMOTES_FILE",
    "SHUTTLE_MESH_FILE",
    "SHUTTLE_CONNECTORS_FILE",
    "SHUTTLE_HOST_FILE",
    "SHUTTLE_EVENTS_FILE",
    "SHUTTLE_SESSIONS_FILE",
    "SHUTTLE_COMMITS_FILE",
    "SHUTTLE_HEARTBEAT_FILE",
    "SHUTTLE_LOG",
    "SHUTTLE_TAILSCALE",
    "SHUTTLE_CLAUDE_PROJECTS_DIR",
    "SHUTTLE_CODEX_SESSIONS_DIR",
    "SHUTTLE_PI_SESSIONS_DIR",
    "SHUTTLE_TRANSCRIPT_CACHE_DIR",
    "SHUTTLE_CODEX_SOCKET",
];

const PLAIN_SETTINGS: [&str; 8] = [
    "SHUTTLE_HOST",
    "SHUTTLE_STORES",
    "SHUTTLE_PROJECTS",
    "SHUTTLE_LISTEN",
    "SHUTTLE_PORT",
    "SHUTTLE_DAEMON_URL",
    "SHUTTLE_EVENTS",
    "SHUTTLE_EVENTS_MAX_BYTES",
];

/// Where harnesses put a session's id for the commands that it runs, in order of precedence.
const SESSION_IDS: [&str; 4] = [
    "CODEX_THREAD_ID",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_SESSION_ID",
    "PI_SESSION_ID",
];

/// Other signs of running inside an agent's session.
const SESSION_SIGNS: [&str; 3] = ["AI_AGENT", "CLAUDECODE", "CLAUDE_CODE_MESSAGING_SOCKET"];

/// A set of environment variables: the process's own, or one built by a test.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Env {
    vars: BTreeMap<String, String>,
}

impl Env {
    /// Captures the process's variables. Those that are not Unicode are left out.
    pub fn from_process() -> Self {
        let env: Self = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .collect();
        match env.get("HOME") {
            Some(_) => env,
            // Service managers and cron may leave it out; the user database still knows.
            None => env.with("HOME", std::env::home_dir().unwrap_or_default()),
        }
    }

    /// An environment with nothing but `HOME`.
    pub fn with_home(home: impl AsRef<Path>) -> Self {
        Self::default().with("HOME", home)
    }

    /// This environment with one variable set.
    #[must_use]
    pub fn with(mut self, name: &str, value: impl AsRef<Path>) -> Self {
        let value = value.as_ref().to_string_lossy().into_owned();
        self.vars.insert(name.to_owned(), value);
        self
    }

    /// A variable's value, trimmed. A blank one counts as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        let value = self.vars.get(name)?.trim();
        (!value.is_empty()).then_some(value)
    }

    /// Every variable, as it was set.
    pub fn vars(&self) -> impl Iterator<Item = (&str, &str)> {
        self.vars
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub fn home(&self) -> &Path {
        Path::new(self.get("HOME").unwrap_or("/"))
    }

    /// Replaces a leading `~` or `~/` with the home directory, and changes nothing else.
    pub fn expand_home(&self, path: &str) -> PathBuf {
        match path.strip_prefix('~') {
            Some("") => self.home().to_owned(),
            Some(rest) if rest.starts_with('/') => self.home().join(rest.trim_start_matches('/')),
            _ => PathBuf::from(path),
        }
    }

    /// A variable that names a file or directory, as an absolute path.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.get(name).map(|value| self.absolute(value))
    }

    pub(crate) fn absolute(&self, path: &str) -> PathBuf {
        let path = self.expand_home(path);
        std::path::absolute(&path).unwrap_or(path)
    }

    pub fn paths(&self) -> Paths {
        Paths::new(self)
    }

    /// The settings that lead a worker's `shuttle` commands to this daemon and its files.
    ///
    /// `None` means that the worker must unset the variable: a pane inherits from whoever started
    /// the tmux server, which may have been another daemon, or an agent that ran `shuttle up`.
    pub fn worker_settings(&self) -> Vec<(&'static str, Option<String>)> {
        let text = |path: PathBuf| path.to_string_lossy().into_owned();
        let paths = PATH_SETTINGS.map(|name| (name, self.path(name).map(text)));
        let plain = PLAIN_SETTINGS.map(|name| (name, self.get(name).map(str::to_owned)));
        let session = SESSION_IDS
            .into_iter()
            .chain(SESSION_SIGNS)
            .map(|name| (name, None));
        paths.into_iter().chain(plain).chain(session).collect()
    }

    /// The names of shuttle's own settings.
    pub fn setting_names() -> impl Iterator<Item = &'static str> {
        PATH_SETTINGS.into_iter().chain(PLAIN_SETTINGS)
    }

    /// The id of the agent session that this process runs inside, if any.
    pub fn caller_session(&self) -> Option<&str> {
        let pi = (self.get("AI_AGENT") == Some("pi")).then_some("PI_SESSION_ID");
        pi.into_iter()
            .chain(SESSION_IDS)
            .find_map(|name| self.get(name))
    }
}

impl<N: Into<String>, V: Into<String>> FromIterator<(N, V)> for Env {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(vars: I) -> Self {
        let vars = vars
            .into_iter()
            .map(|(name, value)| (name.into(), value.into()));
        Self {
            vars: vars.collect(),
        }
    }
}

/// Shows names only, since values include API keys and this may reach a log.
impl std::fmt::Debug for Env {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(self.vars.keys()).finish()
    }
}
