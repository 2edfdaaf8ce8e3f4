//! The one outbox, and each item's way down the ladder.

use jiff::Timestamp;

use super::frames::{Payload, decode, encode};
use super::ways::Peer;
use super::{Batch, Frame, Item, Leg, TRANSIT};
use crate::ladder::{Outcome, Progress, Rung, Step};
use crate::ledger::sql::{Json, Millis};
use crate::{Ledger, MessageId, Result};

/// Items looked at for one host in one commit, so that a local sender never waits long behind them.
const POLL_LIMIT: u32 = 256;
/// What may be on its way to one host. More would only queue, and miss its deadline there.
const WINDOW_ITEMS: usize = 1024;
const WINDOW_BYTES: usize = 2 << 20;
const BATCH_BYTES: usize = 384 * 1024;

impl Ledger {
    /// Queues a payload for a host, behind the pieces of its attachments.
    pub(super) fn post_to(&mut self, host: &str, payload: Payload, now: Timestamp) -> Result<()> {
        let lane = payload.lane();
        if let Some(envelope) = payload.envelope() {
            self.post_pieces(host, &lane, envelope, now)?;
        }
        self.enqueue(host, lane, payload, now)
    }

    pub(super) fn enqueue(
        &mut self,
        host: &str,
        lane: String,
        payload: Payload,
        now: Timestamp,
    ) -> Result<()> {
        let sql = "SELECT id, expires_at FROM outbox WHERE host = ? AND lane = ? AND lane != '' ORDER BY n DESC LIMIT 1";
        let after = self.row(sql, [host, &lane])?;
        let sql = "SELECT seq + 1 FROM sqlite_sequence WHERE name = 'outbox'";
        let n = self.value(sql, ())?.unwrap_or(1);
        let item = Item {
            id: MessageId::from_key(&format!("item {} {n} {}", self.host, now.as_nanosecond())),
            n,
            lane,
            after: after.map(|(id, Millis(expires_at))| (id, expires_at)),
            expires_at: now + TRANSIT,
            payload,
        };
        self.run(
            "INSERT INTO outbox VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                n,
                &item.id,
                host,
                &item.lane,
                item.payload.kind(),
                item.payload.envelope().map(|envelope| &envelope.id),
                Millis(item.expires_at),
                Millis(now),
                Json(Progress::default()),
            ),
        )?;
        self.run("INSERT INTO outbox_items VALUES (?, ?)", (n, encode(&item)))?;
        self.sweep_by(Some(item.expires_at));
        self.hosts.peers.get_mut(host).map(Peer::stir);
        Ok(())
    }

    /// Tries all that is waiting again, at once and from the top of the ladder. Returns how much that is.
    pub fn reconcile(&mut self) -> Result<usize> {
        self.hosts.peers.values_mut().for_each(Peer::start_over);
        self.run(
            "UPDATE outbox SET due_at = 0, progress = ?",
            [Json(Progress::default())],
        )
    }

    /// When to call [`poll_outbox`](Self::poll_outbox) next, if ever.
    pub fn next_poll(&self) -> Option<Timestamp> {
        let peers = self.hosts.peers.values().filter_map(|peer| peer.due);
        peers.chain(self.hosts.adoption_due).min()
    }

    pub(crate) fn is_poll_due(&self, now: Timestamp) -> bool {
        self.next_poll()
            .is_some_and(|due| due <= now || Some(now) < self.hosts.polled_at)
    }

    /// After a failure, which may have undone what the last poll wrote.
    pub(crate) fn postpone_poll(&mut self, time: Timestamp) {
        self.hosts.is_on_time = false;
        self.hosts.adoption_due = self.hosts.adoption_due.map(|due| due.max(time));
        for peer in self.hosts.peers.values_mut() {
            peer.due = peer.due.and(Some(time));
        }
    }

    /// Notes an attempt for each item that is due, and puts them among the news in batches.
    /// It also takes the next step with a copy that is being put in place.
    pub fn poll_outbox(&mut self, now: Timestamp) -> Result<()> {
        self.follow_clock(now)?;
        if self.hosts.adoption_due.is_some_and(|due| due <= now) && !self.adopt_more(now)? {
            self.hosts.adoption_due = None;
        }
        let Some(membership) = self.membership() else {
            return Ok(());
        };
        for member in membership.peers() {
            let due = self.hosts.peers.get(&member.name).and_then(|peer| peer.due);
            if due.is_some_and(|due| due <= now) {
                let batches = self.with_peer(&member.name, |ledger, peer| {
                    ledger.take_due(&member.name, peer, now)
                })?;
                let batches = batches.into_iter().map(|(rung, _, items)| Batch {
                    to: member.clone(),
                    rung,
                    frame: Frame::Items {
                        from: membership.own.admission,
                        to: member.admission,
                        items,
                    },
                });
                self.hosts.news.batches.extend(batches);
            }
        }
        Ok(())
    }

    /// Once the clock has been set back, the ladder must see every item again, or each would wait that much longer.
    fn follow_clock(&mut self, now: Timestamp) -> Result<()> {
        let is_set_back = Some(now) < self.hosts.polled_at.replace(now);
        if is_set_back || !self.hosts.is_on_time {
            self.hosts.peers.values_mut().for_each(Peer::start_over);
            self.run(
                "UPDATE outbox SET due_at = ?1 WHERE due_at > ?1",
                [Millis(now)],
            )?;
            self.hosts.is_on_time = true;
        }
        Ok(())
    }

    /// Each batch has its rung and its size.
    fn take_due(
        &mut self,
        host: &str,
        peer: &mut Peer,
        now: Timestamp,
    ) -> Result<Vec<(Rung, usize, Vec<Item>)>> {
        peer.flying.retain(|_, (_, until)| *until > now);
        let mut load: usize = peer.flying.values().map(|(size, _)| size).sum();
        let mut batches: Vec<(Rung, usize, Vec<Item>)> = Vec::new();
        let sql = "SELECT n, progress FROM outbox INDEXED BY outbox_due WHERE host = ? AND due_at <= ? ORDER BY due_at, n LIMIT ?";
        let room = WINDOW_ITEMS.saturating_sub(peer.flying.len()) as u32;
        let due =
            self.rows::<(i64, Json<Progress>)>(sql, (host, Millis(now), room.min(POLL_LIMIT)))?;
        for (n, Json(mut progress)) in due {
            if load >= WINDOW_BYTES {
                break;
            }
            peer.is_answering &= !peer.route.is_late(&progress, now);
            let (overdue, mut rungs) = (unanswered(&progress), Vec::new());
            let due = loop {
                match peer.route.next(&mut progress, now) {
                    Step::Send(rung) => rungs.push(rung),
                    Step::Wait(time) => break Some(time),
                    Step::Stranded => break None,
                }
            };
            // Rounded up, since an item that is looked at early would be looked at again and again.
            let millis = due.map(|due| due.as_millisecond() + 1);
            let sql = "UPDATE outbox SET due_at = ?, progress = ? WHERE n = ?";
            self.run(sql, (millis, Json(&progress), n))?;
            for rung in rungs {
                let (item, size) = self.load_item(n)?;
                if let Some(envelope) = item.payload.envelope() {
                    let note = overdue.map(|rung| format!("no receipt came by {rung}"));
                    self.note_step(&envelope.id, host, Leg::Sent, rung, note, now)?;
                }
                load += size;
                (peer.flying).insert(item.id.clone(), (size, due.unwrap_or(now)));
                match batches.iter_mut().rfind(|(of, ..)| *of == rung) {
                    Some((_, total, items)) if *total + size <= BATCH_BYTES => {
                        *total += size;
                        items.push(item);
                    }
                    _ => batches.push((rung, size, vec![item])),
                }
            }
        }
        let sql = "SELECT due_at FROM outbox INDEXED BY outbox_due WHERE host = ? AND due_at IS NOT NULL ORDER BY due_at LIMIT 1";
        peer.due = match load >= WINDOW_BYTES || peer.flying.len() >= WINDOW_ITEMS {
            true => peer.flying.values().map(|(_, until)| *until).min(),
            false => self.value(sql, [host])?.map(|Millis(due)| due),
        };
        Ok(batches)
    }

    fn load_item(&self, n: i64) -> Result<(Item, usize)> {
        let bytes: Option<Vec<u8>> =
            self.value("SELECT item FROM outbox_items WHERE n = ?", [n])?;
        let bytes = bytes.unwrap_or_default();
        let mut item: Item = decode(&bytes)?;
        let size = bytes.len() + self.fill_piece(&mut item.payload);
        Ok((item, size))
    }

    /// A carrier has taken a batch, or has refused it for this reason.
    pub fn carried(
        &mut self,
        host: &str,
        rung: Rung,
        ids: &[MessageId],
        refusal: Option<&str>,
        now: Timestamp,
    ) -> Result<()> {
        if !self.hosts.peers.contains_key(host) {
            return Ok(());
        }
        self.with_peer(host, |ledger, peer| {
            for id in ids {
                peer.flying.remove(id);
                let Some(reason) = refusal else { continue };
                let sql = "SELECT subject, progress FROM outbox WHERE id = ?";
                let found = ledger.row::<(Option<MessageId>, _)>(sql, [id])?;
                let Some((subject, Json(mut progress))) = found else {
                    continue;
                };
                peer.route.refused(&mut progress, rung, now);
                let sql = "UPDATE outbox SET due_at = ?, progress = ? WHERE id = ?";
                ledger.run(sql, (Millis(now), Json(progress), id))?;
                if let Some(subject) = subject {
                    let reason = Some(reason.to_owned());
                    ledger.note_step(&subject, host, Leg::Refused, rung, reason, now)?;
                }
            }
            peer.stir();
            Ok(())
        })
    }

    /// The first receipt, which alone takes an item out of the outbox before it expires.
    pub(super) fn retire(
        &mut self,
        host: &str,
        rung: Rung,
        ids: &[MessageId],
        now: Timestamp,
    ) -> Result<()> {
        self.with_peer(host, |ledger, peer| {
            for id in ids {
                peer.flying.remove(id);
                let sql = "DELETE FROM outbox WHERE id = ? AND host = ? RETURNING kind, subject, progress";
                let found = ledger.row::<(String, Option<MessageId>, _)>(sql, (id, host))?;
                let Some((kind, subject, Json(progress))) = found else {
                    continue;
                };
                peer.is_answering = true;
                peer.route.delivered(&progress, rung, now);
                ledger.hosts.news.has_settled |= kind == "amendment";
                if let Some(subject) = &subject {
                    ledger.note_step(subject, host, Leg::Stored, rung, None, now)?;
                }
                if let Some(subject) = subject.filter(|_| kind == "message") {
                    // The wait there, and then the second receipt's way back.
                    ledger.await_outcome(&subject, now + TRANSIT * 2)?;
                }
            }
            peer.stir();
            Ok(())
        })?;
        self.top_up(host, now)
    }
}

/// The rung of the latest attempt, if a carrier took it.
fn unanswered(progress: &Progress) -> Option<Rung> {
    let attempts = progress.attempts().iter();
    let (rung, last) = attempts.max_by_key(|(_, attempt)| attempt.at)?;
    (last.outcome != Outcome::Refused).then_some(*rung)
}
