//! Counts the parcels that never reach the ledger.

use std::time::Duration;

use runtime::Failure;

use crate::Mesh;

/// Anyone can have a parcel dropped, and must not get a write to disk for each.
const REST: Duration = Duration::from_secs(60);

impl Mesh {
    pub(super) fn count_dropped(&self, reason: &str) {
        *(self.hosts().troubles().dropped.entry(reason.to_owned())).or_default() += 1;
        self.hosts().has_dropped.notify_one();
    }

    pub(super) async fn store_dropped(self) -> Result<(), Failure> {
        loop {
            self.hosts().has_dropped.notified().await;
            let mesh = self.clone();
            let storing = self.write(move |ledger, _| {
                let counts = std::mem::take(&mut mesh.hosts().troubles().dropped);
                ledger.add_dropped(counts)
            });
            storing.await?;
            tokio::time::sleep(REST).await;
        }
    }
}
