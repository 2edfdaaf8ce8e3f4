//! One link's life: connecting, listening, backing off, and saving what it has heard.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use config::Member;
use jiff::Timestamp;
use runtime::{Backoff, Child, Tasks};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use super::{Known, Line, Links, PeerFeed, Transport, feed_file, poll, socket};
use crate::Dialer;

/// How long a peer may take over its whole feed.
pub(super) const FEED_TIMEOUT: Duration = Duration::from_secs(20);
const FIRST_RETRY: Duration = Duration::from_millis(100);
/// The least time between two writes of a feed, and between two that change its claims.
const SAVE_PACE: Duration = Duration::from_secs(60);
const CLAIMS_SAVE_PACE: Duration = Duration::from_secs(2);

pub(super) fn child(links: Links, name: String) -> Child {
    Child::task(name.clone(), move |tasks| {
        let (links, name) = (links.clone(), name.clone());
        async move {
            let member = links.0.fleet.member(&name).ok_or("it has left the fleet")?;
            let Known { feed, line, .. } = links.change(|roll| roll.host(&name).clone());
            let listener = Listener {
                feed: watch::Sender::new(feed),
                heard: watch::Sender::new(Instant::now()),
                links,
                member,
                line,
                tasks,
            };
            match tokio::join!(listener.save(), listener.keep_up(), listener.mind_silence()).0 {}
        }
    })
}

pub(super) struct Listener {
    links: Links,
    pub(super) member: Member,
    line: Arc<Line>,
    feed: watch::Sender<Arc<PeerFeed>>,
    heard: watch::Sender<Instant>,
    tasks: Tasks<Infallible>,
}

/// Nothing keeps the feed current any more.
impl Drop for Listener {
    fn drop(&mut self) {
        self.update(mark_stale);
    }
}

fn mark_stale(known: &mut Known) {
    known.health.stale_since.get_or_insert_with(Timestamp::now);
}

impl Listener {
    pub(super) fn dialer(&self) -> &Dialer {
        self.links.0.fleet.dialer()
    }

    /// Counts the requests to catch up.
    pub(super) fn asked(&self) -> watch::Receiver<u64> {
        self.line.asked.subscribe()
    }

    pub(super) fn answer(&self, ticket: u64) {
        let ticket = ticket.min(*self.line.asked.borrow());
        (self.line.answered).send_modify(|answered| *answered = ticket.max(*answered));
    }

    fn update<T>(&self, work: impl FnOnce(&mut Known) -> T) -> T {
        self.links.change(|roll| work(roll.host(&self.member.name)))
    }

    /// Takes in what the peer sent. `read` gives the new feed, if there is one, off the serving threads.
    pub(super) async fn hear<T: Send + 'static>(
        &self,
        transport: Transport,
        read: impl FnOnce(&str, &PeerFeed) -> Result<(Option<PeerFeed>, T), String> + Send + 'static,
    ) -> Result<T, String> {
        let (name, old) = (self.member.name.clone(), self.feed.borrow().clone());
        let (feed, rest) = self.tasks.blocking(move || read(&name, &old)).await?;
        if let Some(feed) = feed {
            self.feed.send_replace(feed.into());
        }
        self.heard.send_replace(Instant::now());
        let was_stale = self.update(|known| {
            known.feed = self.feed.borrow().clone();
            let health = &mut known.health;
            (health.transport, health.heard_at) = (Some(transport), Some(Timestamp::now()));
            (health.failures, health.last_error) = (0, None);
            health.stale_since.take().is_some()
        });
        if was_stale {
            tracing::info!(?transport, "linked");
        }
        Ok(rest)
    }

    async fn keep_up(&self) -> Infallible {
        let (mut asked, mut streak) = (self.asked(), 0);
        let backoff = Backoff {
            first: FIRST_RETRY,
            max: self.member.polling.interval().max(FIRST_RETRY),
            ..Backoff::default()
        };
        loop {
            let (ticket, began) = (*asked.borrow_and_update(), Instant::now());
            let ending = match socket::open(self).await {
                Ok(Some(socket)) => socket::listen(self, socket, ticket).await,
                Ok(None) => poll::listen(self).await,
                Err(error) => Err(error),
            };
            let Err(error) = ending else { continue };
            self.fail(error);
            self.answer(ticket);
            let has_lasted = *self.heard.borrow() > began + backoff.max;
            streak = if has_lasted { 1 } else { streak + 1 };
            // Hosts that lost a peer together must not all come back to it together.
            let pause = backoff.delay(streak).mul_f64(0.5 + fastrand::f64());
            tokio::select! {
                () = sleep(pause) => {}
                _ = asked.changed() => {}
            }
        }
    }

    fn fail(&self, error: String) {
        // It may quote the peer.
        let error: String = error.chars().take(300).collect();
        let is_news = self.update(|known| {
            // One missed poll says little, where a closed socket says that changes are being missed.
            if known.health.transport != Some(Transport::Polled) {
                mark_stale(known);
            }
            known.health.failures = known.health.failures.saturating_add(1);
            known.health.last_error.replace(error.clone()).is_none()
        });
        if is_news {
            tracing::info!(?error, "out of reach");
        }
    }

    async fn mind_silence(&self) -> Infallible {
        let (mut heard, patience) = (self.heard.subscribe(), self.member.polling.stale_after());
        loop {
            heard.mark_unchanged();
            if tokio::time::timeout(patience, heard.changed())
                .await
                .is_err()
            {
                self.update(|known| {
                    mark_stale(known);
                    (known.health.last_error)
                        .get_or_insert_with(|| format!("no word for {patience:?}"));
                });
                heard.changed().await.ok();
            }
        }
    }

    async fn save(&self) -> Infallible {
        let mut feeds = self.feed.subscribe();
        let mut saved: Option<(Instant, Arc<PeerFeed>)> = None;
        loop {
            feeds.changed().await.ok();
            while let Some((at, saved)) = &saved {
                let is_urgent = !Arc::ptr_eq(&feeds.borrow_and_update().claims, &saved.claims);
                tokio::select! {
                    () = sleep_until(*at + if is_urgent { CLAIMS_SAVE_PACE } else { SAVE_PACE }) => break,
                    _ = feeds.changed() => {}
                }
            }
            let (feed, name) = (feeds.borrow_and_update().clone(), self.member.name.clone());
            saved = Some((Instant::now(), feed.clone()));
            let (file, heard_at) = (
                feed_file(&self.links.0.dir, &name),
                self.update(|known| known.health.heard_at),
            );
            if let Err(error) = self
                .tasks
                .blocking(move || feed.save(&name, heard_at, &file))
                .await
            {
                tracing::warn!("cannot save the peer's feed: {error}");
            }
        }
    }
}
