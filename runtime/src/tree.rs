//! The root of a tree, as `main` holds it.

use std::sync::{Arc, OnceLock};

use crate::{
    Child, Snapshot, Supervisor,
    life::{Exit, Life},
    snapshot::Node,
};

/// A running supervision tree. Dropping it kills every actor; [`shutdown`](Self::shutdown) is orderly.
pub struct Tree {
    root: Arc<Life>,
    view: TreeView,
}

/// A way to look at a tree and kill its actors, which never queues behind one.
///
/// Like a [`Handle`](crate::Handle) it can be made first, and given to the tree's own actors.
#[derive(Clone, Default)]
pub struct TreeView(Arc<OnceLock<Arc<Node>>>);

/// The root could not start, gave up or was killed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
pub struct TreeFailed {
    /// The chain of failures, from the root down to the first cause.
    pub reason: String,
}

/// Why nothing was killed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum KillError {
    /// The path names nothing below the root.
    #[error("no actor has the path {0:?}")]
    Unknown(String),
    /// The actor has ended, or is waiting to be restarted.
    #[error("the actor {0:?} is not running")]
    NotRunning(String),
}

impl Tree {
    /// Starts every child, depth first, and returns once all have started.
    ///
    /// If one cannot start, those before it are stopped again.
    pub async fn start(root: Supervisor) -> Result<Self, TreeFailed> {
        Self::start_with_view(root, TreeView::default()).await
    }

    /// Like [`start`](Self::start), and shows the tree in `view`, which must be new.
    pub async fn start_with_view(root: Supervisor, view: TreeView) -> Result<Self, TreeFailed> {
        let root = Child::from(root);
        let node = Node::new(None, &root.name, root.strategy);
        if view.0.set(node.clone()).is_err() {
            return Err(TreeFailed {
                reason: "this view already shows another tree".into(),
            });
        }
        let tree = Self {
            root: Life::begin(&root, &node, None),
            view,
        };
        if tree.root.started().await {
            Ok(tree)
        } else {
            Err(tree.failed().await)
        }
    }

    /// A view that other tasks can keep.
    pub fn view(&self) -> TreeView {
        self.view.clone()
    }

    /// The state of every actor.
    pub fn snapshot(&self) -> Snapshot {
        self.root.node.snapshot()
    }

    /// See [`TreeView::kill`].
    pub fn kill(&self, path: &str) -> Result<(), KillError> {
        self.view.kill(path)
    }

    /// Resolves when the root has ended without being asked to, and everything below it is gone.
    pub async fn failed(&self) -> TreeFailed {
        match self.root.ended().await {
            Exit::Abnormal(reason) if !self.root.was_asked_to_stop() => TreeFailed { reason },
            _ => std::future::pending().await,
        }
    }

    /// Stops every actor, last started first, killing any that misses its deadline.
    pub async fn shutdown(&self) {
        self.root.stop();
        self.root.ended().await;
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        self.root.kill();
    }
}

impl TreeView {
    /// The state of every actor, or nothing before the tree is started.
    pub fn snapshot(&self) -> Option<Snapshot> {
        self.0.get().map(|root| root.snapshot())
    }

    /// Kills the actor at `path`, such as `dispatch/dispatcher`, and everything below it.
    ///
    /// Its supervisor sees an abnormal exit. The root itself cannot be killed.
    pub fn kill(&self, path: &str) -> Result<(), KillError> {
        let root = self.0.get().filter(|_| !path.is_empty());
        let node = root.and_then(|root| root.find(path));
        let node = node.ok_or_else(|| KillError::Unknown(path.to_owned()))?;
        let life = node.status().life.upgrade();
        match life {
            Some(life) if life.kill() => Ok(()),
            _ => Err(KillError::NotRunning(path.to_owned())),
        }
    }
}
