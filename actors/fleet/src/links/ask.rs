//! Asking every peer for something that its link does not carry, such as its history.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::future::join_all;
use hyper::body::Bytes;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Map, Value};
use tokio::task::spawn_blocking;

use super::feed::save;
use super::poll::success;
use super::{Link, Links, Transport};
use crate::Limits;

const LIMITS: Limits = Limits {
    time: Duration::from_secs(20),
    reply_bytes: 16 << 20,
};
/// How many of one peer's answers are kept in memory, for when it gives none.
const KEPT: usize = 8;
const STALE_AFTER: SignedDuration = SignedDuration::from_mins(10);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    State,
    /// One that is asked for whole is also kept on disk.
    History,
}

impl Topic {
    /// How long an upstream daemon is spared the same question. It reads a history from disk.
    fn pace(self) -> SignedDuration {
        match self {
            Self::State => SignedDuration::from_secs(5),
            Self::History => SignedDuration::from_mins(1),
        }
    }
}

type Kept = (Timestamp, Bytes);

#[derive(Default)]
pub(super) struct Answers {
    /// By the path that was asked. The newest is first.
    kept: Mutex<VecDeque<(Arc<str>, Kept)>>,
    /// Its last answer came too late, so the next is not waited for.
    is_late: AtomicBool,
}

impl Answers {
    fn lock(&self) -> MutexGuard<'_, VecDeque<(Arc<str>, Kept)>> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn get(&self, path: &str) -> Option<Kept> {
        let kept = self.lock();
        let (_, kept) = kept.iter().find(|(asked, _)| **asked == *path)?;
        Some(kept.clone())
    }

    fn put(&self, path: &str, answer: Kept) {
        let mut kept = self.lock();
        kept.retain(|(asked, _)| **asked != *path);
        kept.push_front((path.into(), answer));
        kept.truncate(KEPT);
    }
}

pub struct Answer {
    pub link: Link,
    /// The last that it gave, which is empty if there was none.
    pub body: Map<String, Value>,
    pub at: Option<Timestamp>,
    /// Why it gave none this time.
    pub error: Option<String>,
}

impl Answer {
    pub fn is_stale(&self) -> bool {
        let is_old = |at| Timestamp::now().duration_since(at) > STALE_AFTER;
        self.link.health.is_stale() || self.at.is_none_or(is_old)
    }
}

impl Links {
    /// Gets `path` from every peer at once. One that is stale, or was late last time, is not waited for.
    pub async fn ask_all(&self, path: &str, topic: Topic) -> Vec<Answer> {
        let peers = self.peers();
        join_all(peers.values().map(|link| self.ask(link, path, topic))).await
    }

    async fn ask(&self, link: &Link, path: &str, topic: Topic) -> Answer {
        let (answers, patience) = (&link.line.answers, link.member.polling.timeout());
        let file = (topic == Topic::History && !path.contains('?')).then(|| {
            let dir = self.0.dir.with_file_name("peer-histories");
            dir.join(&link.member.name)
                .join(path.replace('/', "-").trim_start_matches('-'))
        });
        let is_recent = |(at, _): Kept| Timestamp::now().duration_since(at) < topic.pace();
        let is_spared = link.health.transport == Some(Transport::Polled)
            && answers.get(path).is_some_and(is_recent);
        let answer = |at, body, error| Answer {
            link: link.clone(),
            body,
            at,
            error,
        };
        let error = match () {
            () if link.health.is_stale() => link.health.last_error.clone(),
            () if is_spared => None,
            () => {
                let is_late = answers.is_late.load(Ordering::Relaxed);
                // It runs on by itself, so that a late answer serves the next reader.
                let fetch = self
                    .clone()
                    .fetch(link.clone(), path.to_owned(), file.clone());
                let wait = if is_late { Duration::ZERO } else { patience };
                match tokio::time::timeout(wait, tokio::spawn(fetch)).await {
                    Ok(Ok(Ok(body))) => return answer(Some(Timestamp::now()), body, None),
                    Ok(Ok(Err(error))) => Some(error),
                    _ => {
                        answers.is_late.fetch_or(!is_late, Ordering::Relaxed);
                        Some(format!("it takes more than {patience:?} to answer"))
                    }
                }
            }
        };
        let kept = match answers.get(path) {
            None => spawn_blocking(|| load(file?)).await.ok().flatten(),
            kept => kept,
        };
        match kept {
            Some((at, bytes)) => answer(Some(at), parse(bytes).await.unwrap_or_default().1, error),
            None => answer(None, Map::new(), error),
        }
    }

    async fn fetch(
        self,
        link: Link,
        path: String,
        file: Option<PathBuf>,
    ) -> Result<Map<String, Value>, String> {
        let (answers, patience) = (&link.line.answers, link.member.polling.timeout());
        let limits = Limits {
            time: patience.max(LIMITS.time),
            ..LIMITS
        };
        let began = tokio::time::Instant::now();
        let reply = self
            .0
            .fleet
            .dialer()
            .get(&link.member.url, &path, limits)
            .await;
        answers
            .is_late
            .store(began.elapsed() > patience, Ordering::Relaxed);
        let (bytes, body) = parse(success(reply)?).await?;
        let is_news = answers.get(&path).is_none_or(|(_, old)| old != bytes);
        answers.put(&path, (Timestamp::now(), bytes.clone()));
        if let Some(file) = file.filter(|_| is_news) {
            spawn_blocking(move || {
                if let Err(error) = save(&file, &bytes) {
                    tracing::warn!("cannot save a peer's history: {error}");
                }
            });
        }
        Ok(body)
    }
}

fn load(file: PathBuf) -> Option<Kept> {
    let at = file.metadata().ok()?.modified().ok()?.try_into().ok()?;
    Some((at, std::fs::read(file).ok()?.into()))
}

async fn parse(bytes: Bytes) -> Result<(Bytes, Map<String, Value>), String> {
    let parsing = spawn_blocking(|| {
        let body = serde_json::from_slice(&bytes).map_err(|_| "it sent no JSON object")?;
        Ok((bytes, body))
    });
    parsing.await.map_err(|error| error.to_string())?
}
