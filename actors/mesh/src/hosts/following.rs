//! Finds the fibers that have mail waiting here and are now another member's.

use std::collections::HashSet;
use std::time::Duration;

use dispatch::Overview;
use lifecycle::{Key, Task};
use runtime::Failure;

use crate::{Address, Ledger, Mesh};

/// Gathers a burst of mail or of edits.
const REST: Duration = Duration::from_millis(250);

impl Mesh {
    pub(super) async fn follow_fibers(self) -> Result<(), Failure> {
        let mut overviews = self.control().subscribe();
        let mut memberships = self.hosts().membership.subscribe();
        loop {
            let waiting = HashSet::from_iter(self.read(Ledger::fibers_with_mail).await?);
            let overview = overviews.borrow_and_update().clone();
            for (key, to) in self.moved(&overview, &waiting) {
                self.write(move |ledger, now| ledger.follow_fiber(key.as_str(), &to, now))
                    .await?;
            }
            drop(overview);
            tokio::select! {
                () = self.hosts().has_fiber_mail.notified() => {}
                changed = overviews.changed(), if !waiting.is_empty() => changed?,
                changed = memberships.changed() => changed?,
            }
            tokio::time::sleep(REST).await;
        }
    }

    /// A worker that is still here may have been handed the mail, so that waits until it has ended.
    fn moved(&self, overview: &Overview, waiting: &HashSet<String>) -> Vec<(Key, Address)> {
        let Some(membership) = self.membership().filter(|_| !waiting.is_empty()) else {
            return Vec::new();
        };
        let is_free = |task: &&Task| {
            task.has_uid
                && !overview.workers.contains_key(&task.key)
                && !overview.index.duplicates().contains_key(&task.key)
        };
        let tasks = overview.index.entries().iter().map(|entry| &*entry.task);
        let mut moved = Vec::new();
        for task in tasks.filter(is_free) {
            let Some(owner) = task.host().and_then(|host| membership.peer(host)) else {
                continue;
            };
            // Mail may have come before the fiber had a uid.
            let keys = [task.key.clone(), Key::of_path(&task.path)].into_iter();
            let keys = keys.filter(|key| waiting.contains(key.as_str()));
            moved.extend(keys.map(|key| (key, Address::fiber(task.key.as_str(), &owner.name))));
        }
        moved
    }
}
