//! The description of a supervisor.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use futures_util::future::BoxFuture;
use tokio::sync::watch;

use crate::{
    Backoff, Child, Handle, Strategy,
    policy::Intensity,
    supervising::{ChildId, Event},
};

/// Makes the task that tells one run of a dynamic supervisor which children to have.
type Follower = Arc<dyn Fn(Handle<Event>) -> BoxFuture<'static, ()> + Send + Sync>;

/// A supervisor: its children, its strategy, and how much failure it bears.
///
/// By default it allows 10 restarts in 10 s, with [`Backoff::default`]. One more, and it stops
/// its children and fails, which is its own supervisor's to handle.
#[derive(Clone)]
pub struct Supervisor {
    pub(crate) name: String,
    pub(crate) strategy: Strategy,
    pub(crate) intensity: Option<Intensity>,
    pub(crate) backoff: Backoff,
    pub(crate) children: Vec<Child>,
    pub(crate) follower: Option<Follower>,
}

impl Supervisor {
    fn new(name: String, strategy: Strategy) -> Self {
        Self {
            name,
            strategy,
            intensity: Some(Intensity::new(10, Duration::from_secs(10))),
            backoff: Backoff::default(),
            children: Vec::new(),
            follower: None,
        }
    }

    /// Restarts only the child that ended.
    pub fn one_for_one(name: impl Into<String>) -> Self {
        Self::new(name.into(), Strategy::OneForOne)
    }

    /// Restarts the child that ended, and those after it.
    pub fn rest_for_one(name: impl Into<String>) -> Self {
        Self::new(name.into(), Strategy::RestForOne)
    }

    /// Restarts every child when one ends.
    pub fn one_for_all(name: impl Into<String>) -> Self {
        Self::new(name.into(), Strategy::OneForAll)
    }

    /// Keeps one child for each key in a watched set. Give each key's child its own name.
    ///
    /// Children start and stop side by side, so a slow one holds up nothing, not even the start of
    /// the tree. A child that ends for good stays stopped until its key leaves the set and returns.
    /// A watch channel shows only its latest value: to be sure of a new child, use a new key.
    /// A child waits for a departing one of the same name to end.
    pub fn dynamic<K: Ord + Clone + Send + Sync + 'static>(
        name: impl Into<String>,
        keys: watch::Receiver<BTreeSet<K>>,
        child_for: impl Fn(&K) -> Child + Send + Sync + 'static,
    ) -> Self {
        Self::dynamic_from(name, keys, BTreeSet::clone, child_for)
    }

    /// Like [`dynamic`](Self::dynamic), with the keys picked out of any watched value.
    pub fn dynamic_from<T: Send + Sync + 'static, K: Ord + Send + Sync + 'static>(
        name: impl Into<String>,
        source: watch::Receiver<T>,
        keys_of: impl Fn(&T) -> BTreeSet<K> + Send + Sync + 'static,
        child_for: impl Fn(&K) -> Child + Send + Sync + 'static,
    ) -> Self {
        let recipe = Arc::new((keys_of, child_for));
        let follower: Follower = Arc::new(move |supervisor| {
            let (source, recipe) = (source.clone(), recipe.clone());
            Box::pin(async move { follow(source, &recipe.0, &recipe.1, supervisor).await })
        });
        Self {
            follower: Some(follower),
            ..Self::new(name.into(), Strategy::Dynamic)
        }
    }

    /// Adds a child. Children start in this order and stop in the reverse.
    #[must_use]
    pub fn child(mut self, child: impl Into<Child>) -> Self {
        self.children.push(child.into());
        self
    }

    /// Gives up after more than `restarts` restarts within `period`.
    #[must_use]
    pub fn intensity(mut self, restarts: usize, period: Duration) -> Self {
        self.intensity = Some(Intensity::new(restarts, period));
        self
    }

    /// Never gives up: a child that keeps failing, even at its first start, backs off for ever.
    #[must_use]
    pub fn never_escalate(mut self) -> Self {
        self.intensity = None;
        self
    }

    /// Sets the waits between a child's restarts.
    #[must_use]
    pub fn backoff(mut self, backoff: Backoff) -> Self {
        self.backoff = backoff;
        self
    }
}

async fn follow<T, K: Ord>(
    mut source: watch::Receiver<T>,
    keys_of: impl Fn(&T) -> BTreeSet<K>,
    child_for: impl Fn(&K) -> Child,
    supervisor: Handle<Event>,
) {
    let mut known = BTreeMap::<K, ChildId>::new();
    loop {
        // The borrow ends here, so `child_for` is free to write to the channel.
        let keys = keys_of(&source.borrow_and_update());
        let gone = known.extract_if(.., |key, _| !keys.contains(key));
        let removed: BTreeSet<_> = gone.map(|(_, id)| id).collect();
        let mut added = Vec::new();
        for key in keys {
            known.entry(key).or_insert_with_key(|key| {
                let id = ChildId::next();
                added.push((id, child_for(key)));
                id
            });
        }
        if !(removed.is_empty() && added.is_empty()) {
            supervisor.cast(Event::Membership { removed, added });
        }
        if source.changed().await.is_err() {
            return;
        }
    }
}
