//! From an event, polled or pushed, to the ledger.

use jiff::Timestamp;
use mesh::{Address, BODY_LIMIT, ChannelEvent, ChannelFacts, Code, Ingested, Ledger, MessageId};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};

use super::health::Duty;
use super::instance::{Instance, MEMORY};
use super::pace::{BURST, Cadence};
use super::starts;
use crate::connector::{Connector, Event};
use crate::{Fault, Intake, Rejection, Webhook};

const CURSOR: &str = "cursor";
const CUT: &str = "\n[the rest was cut]";

/// A thread that we are part of.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Thread {
    /// The fiber that it is about, if a notice began it. Any other goes to the connector's target.
    pub(super) about: Option<Address>,
}

impl Thread {
    fn key(id: &str) -> String {
        format!("thread/{id}")
    }

    pub(super) fn keep(
        &self,
        id: &str,
        ledger: &mut Ledger,
        name: &str,
        now: Timestamp,
    ) -> mesh::Result<()> {
        ledger.keep_note(name, &Self::key(id), self, Some(MEMORY), now)
    }
}

/// What the ledger holds as an event's reply route.
#[derive(Serialize, Deserialize)]
pub(super) struct Way {
    pub(super) route: Value,
    pub(super) thread: Thread,
}

#[derive(Serialize, Deserialize)]
struct Bookmark {
    /// A cursor means nothing to another account, or to a connector that was removed and added again.
    owner: Value,
    cursor: Value,
}

/// All that storing an event needs, so that it can be done on the ledger's thread.
struct Arrival {
    event: Event,
    to: Address,
    instructions: Option<String>,
    may_start: bool,
}

impl Arrival {
    fn store(
        self,
        ledger: &mut Ledger,
        name: &str,
        now: Timestamp,
    ) -> mesh::Result<Option<Ingested>> {
        let mut event = self.event;
        let known = event
            .thread
            .as_ref()
            .map(|id| ledger.note(name, &Thread::key(id)));
        let known: Option<Thread> = known.transpose()?.flatten();
        let Some(thread) = known.or(event.is_addressed.then(Thread::default)) else {
            return Ok(None);
        };
        if event.content.len() > BODY_LIMIT {
            let end = event.content.floor_char_boundary(BODY_LIMIT - CUT.len());
            event.content.replace_range(end.., CUT);
        }
        let to = thread.about.clone().unwrap_or(self.to);
        let way = event.route.map(|route| Way {
            route,
            thread: thread.clone(),
        });
        let facts = ChannelFacts {
            connector: name.to_owned(),
            event_key: event.key,
            conversation: event.conversation,
            user: event.user,
            trigger: event.trigger,
            takes_replies: way.is_some(),
            reply_route: json!(way),
            instructions: self.instructions,
        };
        let queued = ChannelEvent {
            to: to.clone(),
            content: event.content,
            facts,
        };
        let ingested = ledger.ingest(&MessageId::generate(), queued, now)?;
        if let Ingested::Queued(id) = &ingested {
            if let Some(id) = &event.thread {
                thread.keep(id, ledger, name, now)?;
            }
            if self.may_start {
                starts::request(&to, id, ledger, name, now)?;
            }
        }
        Ok(Some(ingested))
    }
}

impl Instance {
    /// The one place where the list of senders is enforced. Only a signed webhook has no list.
    fn admits(&self, event: &Event) -> bool {
        let is_listed = self.settings.allow.is_empty()
            || (event.sender.iter()).any(|sender| self.settings.allows(sender));
        if !is_listed && event.is_addressed {
            let user = event.user.iter().filter(|it| !event.sender.contains(it));
            let names = Vec::from_iter(user.chain(&event.sender).map(String::as_str));
            self.health.refused(names.join(", "));
        }
        is_listed
    }

    /// A bare name means this host's, whoever else has it.
    async fn target(&self) -> mesh::Result<Address> {
        let (mut to, here) = (self.settings.to.parse::<Address>()?, self.mesh.host());
        if let Address::Agent { host, .. } | Address::Fiber { host, .. } = &mut to {
            host.get_or_insert_with(|| here.to_owned());
        }
        self.mesh.resolve(to).await
    }

    /// Commits the events with whatever `alongside` writes, which goes first.
    async fn store(
        &self,
        events: Vec<Event>,
        alongside: impl FnOnce(&mut Ledger, &str, Timestamp) -> mesh::Result<()> + Send + 'static,
    ) -> mesh::Result<Vec<Ingested>> {
        let mut arrivals = Vec::new();
        if !events.is_empty() {
            let to = self.target().await?;
            arrivals.extend(events.into_iter().map(|event| Arrival {
                event,
                to: to.clone(),
                instructions: self.settings.instructions.clone(),
                may_start: self.settings.start,
            }));
        }
        let storing = self.ledger(move |ledger, name, now| {
            alongside(ledger, name, now)?;
            let stored = arrivals.into_iter().map(|it| it.store(ledger, name, now));
            stored.filter_map(Result::transpose).collect()
        });
        let stored: Vec<Ingested> = storing.await?;
        if stored.iter().any(|it| matches!(it, Ingested::Queued(_))) {
            self.health.received();
            self.has_start.notify_one();
        }
        Ok(stored)
    }

    pub(super) async fn receive(
        &self,
        webhook: &Webhook<'_>,
    ) -> Result<Option<Ingested>, Rejection> {
        let connector = self.connector.as_deref();
        let connector = connector.filter(|connector| connector.intake() == Intake::Webhook);
        let event = connector
            .ok_or(Rejection::Unknown)?
            .receive(webhook)
            .await?;
        if self.settings.paused {
            return Err(Rejection::Paused);
        }
        let Some(event) = event.filter(|event| self.admits(event)) else {
            return Ok(None);
        };
        // Listed senders are people, and Kaneo would not send a refused event again.
        let to = self
            .settings
            .allow
            .is_empty()
            .then(|| self.settings.to.clone());
        let spend = move |ledger: &mut Ledger, name: &str, now| {
            to.map_or(Ok(()), |to| ledger.spend_rate(name, &to, now))
        };
        match self.store(vec![event], spend).await {
            Ok(mut stored) => {
                self.health.recovered(Duty::Storing);
                Ok(stored.pop())
            }
            Err(error) if error.code == Code::RateLimited => Err(Rejection::RateLimited),
            Err(error) if error.code == Code::InvalidRequest => {
                Err(Rejection::Malformed(error.message))
            }
            Err(error) => {
                self.health.failed(Duty::Storing, error.message);
                Err(Rejection::Failed)
            }
        }
    }

    /// Moves `cursor` on only once that is committed, and says whether there is a backlog.
    async fn poll(
        &self,
        connector: &dyn Connector,
        owner: &Value,
        cursor: &mut Value,
        start: i64,
    ) -> Result<bool, Fault> {
        let mut batch = connector.poll(cursor.clone(), start).await?;
        (batch.events).retain(|event| self.admits(event) && !event.content.trim().is_empty());
        if !batch.events.is_empty() || batch.cursor != *cursor {
            let bookmark = Bookmark {
                owner: owner.clone(),
                cursor: batch.cursor.clone(),
            };
            let keep = move |ledger: &mut Ledger, name: &str, now| {
                ledger.keep_note(name, CURSOR, &bookmark, None, now)
            };
            self.store(batch.events, keep).await?;
            *cursor = batch.cursor;
        }
        Ok(batch.has_more)
    }

    pub(super) async fn keep_polling(
        &self,
        connector: &dyn Connector,
        account: &str,
    ) -> Result<(), Fault> {
        if connector.intake() == Intake::Webhook {
            return Ok(());
        }
        let (added_at, account) = (
            self.settings.added_at,
            connector.account_id().unwrap_or(account),
        );
        let owner = json!([self.settings.kind, added_at, account]);
        let bookmark: Option<Bookmark> = self.ledger(|it, name, _| it.note(name, CURSOR)).await?;
        // An account that has taken another's place begins when it did so.
        let start = match bookmark.as_ref().is_some_and(|it| it.owner[1] == added_at) {
            true => self.settings.saved_at,
            false => added_at,
        };
        let bookmark = bookmark.filter(|bookmark| bookmark.owner == owner);
        let mut cursor = bookmark.map(|it| it.cursor).unwrap_or_default();
        let (mut cadence, mut failures) = (Cadence::new(Instant::now()), 0);
        let mut facts = self.health.subscribe();
        loop {
            self.health.unthrottled().await;
            let began = Instant::now();
            cadence.polled(began);
            let has_more = match self.poll(connector, &owner, &mut cursor, start).await {
                Ok(has_more) => has_more,
                Err(fault) => {
                    failures += 1;
                    sleep_until(self.health.setback(Duty::Intake, fault, failures)?).await;
                    continue;
                }
            };
            failures = 0;
            self.health.polled();
            // A post during the wait brings the next poll forward.
            loop {
                let due = match has_more || connector.intake() == Intake::LongPoll {
                    true => began + BURST,
                    false => cadence.next_poll(facts.borrow_and_update().activity),
                };
                tokio::select! {
                    () = sleep_until(due) => break,
                    _ = facts.changed() => {}
                }
            }
        }
    }
}
