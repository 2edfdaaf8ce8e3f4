//! Asking every peer for something that its link does not carry, such as its history.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures_util::future::join_all;
use hyper::body::Bytes;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Map, Value};

use super::poll::success;
use super::{Link, Links, Transport};
use crate::Limits;

const LIMITS: Limits = Limits {
    time: Duration::from_secs(5),
    reply_bytes: 16 << 20,
};
/// How many of one peer's answers are kept, for when it gives none.
const KEPT: usize = 8;
const STALE_AFTER: SignedDuration = SignedDuration::from_mins(10);

/// The path that was asked, when, and the answer. The newest is first.
pub(super) type Answers = Mutex<VecDeque<(Arc<str>, Timestamp, Bytes)>>;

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
    /// Gets `path` from every peer at once. One that is stale is not waited for, and one that is
    /// polled is spared the same question within `spare_for`.
    pub async fn ask_all(&self, path: &str, spare_for: SignedDuration) -> Vec<Answer> {
        let peers = self.peers();
        join_all(peers.values().map(|link| self.ask(link, path, spare_for))).await
    }

    async fn ask(&self, link: &Link, path: &str, spare_for: SignedDuration) -> Answer {
        let answers = || {
            link.line
                .answers
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
        };
        let kept = answers()
            .iter()
            .find(|(asked, ..)| **asked == *path)
            .cloned();
        let is_spared = link.health.transport == Some(Transport::Polled)
            && (kept.as_ref())
                .is_some_and(|(_, at, _)| Timestamp::now().duration_since(*at) < spare_for);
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
                let reply = self
                    .0
                    .fleet
                    .dialer()
                    .get(&link.member.url, path, LIMITS)
                    .await;
                match async { parse(success(reply)?).await }.await {
                    Ok((bytes, body)) => {
                        let (now, mut answers) = (Timestamp::now(), answers());
                        answers.retain(|(asked, ..)| **asked != *path);
                        answers.push_front((path.into(), now, bytes));
                        answers.truncate(KEPT);
                        return answer(Some(now), body, None);
                    }
                    Err(error) => Some(error),
                }
            }
        };
        match kept {
            Some((_, at, bytes)) => {
                answer(Some(at), parse(bytes).await.unwrap_or_default().1, error)
            }
            None => answer(None, Map::new(), error),
        }
    }
}

async fn parse(bytes: Bytes) -> Result<(Bytes, Map<String, Value>), String> {
    let parsing = tokio::task::spawn_blocking(|| {
        let body = serde_json::from_slice(&bytes).map_err(|_| "it sent no JSON object")?;
        Ok((bytes, body))
    });
    parsing.await.map_err(|error| error.to_string())?
}
