//! What the tree looks like, kept where it can be read without asking any actor.

use std::{
    fmt,
    sync::{Arc, Mutex, MutexGuard, Weak},
    time::{SystemTime, UNIX_EPOCH},
};

use serde::{Deserialize, Serialize};

use crate::{Strategy, life::Life};

/// One actor and everything below it. `Display` draws it as a tree.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    /// Its name among its siblings.
    pub name: String,
    /// The names from below the root down to it, joined by `/`. The root's path is empty.
    pub path: String,
    /// A supervisor's strategy; none for a worker.
    pub strategy: Option<Strategy>,
    /// What it is doing.
    pub state: State,
    /// How often it has been started again since its supervisor started.
    pub restarts: u64,
    /// Its latest abnormal exit.
    pub last_failure: Option<LastFailure>,
    /// Its children, in starting order.
    pub children: Vec<Snapshot>,
}

/// Where a child is in its life.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// Due to start, after a backoff or an earlier sibling.
    Waiting,
    /// In `pre_start`, or starting its own children.
    Starting,
    /// Taking messages.
    Running,
    /// Asked to stop.
    Stopping,
    /// Ended, and not due to start again.
    Stopped,
}

/// An abnormal exit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastFailure {
    /// The error, the panic's message, or `killed`.
    pub reason: String,
    /// When, in milliseconds since the Unix epoch.
    pub at_ms: u64,
}

impl Snapshot {
    /// The actor at `path`, such as `dispatch/dispatcher`.
    pub fn find(&self, path: &str) -> Option<&Snapshot> {
        if self.path == path {
            return Some(self);
        }
        self.children.iter().find_map(|child| child.find(path))
    }

    fn draw(&self, f: &mut fmt::Formatter<'_>, indent: &str) -> fmt::Result {
        let strategy = match self.strategy {
            None => "",
            Some(Strategy::OneForOne) => " (one for one)",
            Some(Strategy::RestForOne) => " (rest for one)",
            Some(Strategy::OneForAll) => " (one for all)",
            Some(Strategy::Dynamic) => " (dynamic)",
        };
        let state = format!("{:?}", self.state).to_lowercase();
        write!(f, "{}{strategy}: {state}", self.name.escape_debug())?;
        match self.restarts {
            0 => {}
            1 => write!(f, ", 1 restart")?,
            restarts => write!(f, ", {restarts} restarts")?,
        }
        if let Some(failure) = &self.last_failure {
            write!(f, ", last failure: {:?}", failure.reason)?;
        }
        writeln!(f)?;
        for (index, child) in self.children.iter().enumerate() {
            let is_last = index + 1 == self.children.len();
            let (branch, below) = if is_last {
                ("└─ ", "   ")
            } else {
                ("├─ ", "│  ")
            };
            write!(f, "{indent}{branch}")?;
            child.draw(f, &format!("{indent}{below}"))?;
        }
        Ok(())
    }
}

impl fmt::Display for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.draw(f, "")
    }
}

/// A child's place in the tree, which lasts across its restarts.
pub(crate) struct Node {
    pub(crate) name: String,
    pub(crate) path: String,
    strategy: Option<Strategy>,
    status: Mutex<Status>,
}

/// No code of the user's ever runs while this is locked.
pub(crate) struct Status {
    pub(crate) state: State,
    pub(crate) starts: u64,
    pub(crate) life: Weak<Life>,
    pub(crate) children: Vec<Arc<Node>>,
    last_failure: Option<LastFailure>,
}

impl Node {
    pub(crate) fn new(parent: Option<&Node>, name: &str, strategy: Option<Strategy>) -> Arc<Self> {
        let path = match parent {
            None => String::new(),
            Some(root) if root.path.is_empty() => name.to_owned(),
            Some(parent) => format!("{}/{name}", parent.path),
        };
        let status = Mutex::new(Status {
            state: State::Waiting,
            starts: 0,
            life: Weak::new(),
            children: Vec::new(),
            last_failure: None,
        });
        Arc::new(Self {
            name: name.to_owned(),
            path,
            strategy,
            status,
        })
    }

    pub(crate) fn status(&self) -> MutexGuard<'_, Status> {
        crate::lock(&self.status)
    }

    pub(crate) fn record_failure(&self, reason: &str) {
        let since_epoch = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default();
        let at_ms = since_epoch.as_millis().try_into().unwrap_or(u64::MAX);
        self.status().last_failure = Some(LastFailure {
            reason: reason.to_owned(),
            at_ms,
        });
    }

    /// Compares whole paths, since a name may itself hold a slash.
    pub(crate) fn find(self: &Arc<Self>, path: &str) -> Option<Arc<Node>> {
        if self.path == path {
            return Some(self.clone());
        }
        self.status()
            .children
            .iter()
            .find_map(|child| child.find(path))
    }

    pub(crate) fn snapshot(&self) -> Snapshot {
        let status = self.status();
        Snapshot {
            name: self.name.clone(),
            path: self.path.clone(),
            strategy: self.strategy,
            state: status.state,
            restarts: status.starts.saturating_sub(1),
            last_failure: status.last_failure.clone(),
            children: status
                .children
                .iter()
                .map(|child| child.snapshot())
                .collect(),
        }
    }
}
