//! Each route, each queue and a message's way, as people see them. Times are in milliseconds.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::ladder::Rung;
use crate::ledger::sql::{Json, Millis};
use crate::{Code, Ledger, MessageId, Result};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct HostQueue {
    /// The rung on which a message would be relied on to arrive. Null while none is open, or the host is away.
    pub route: Option<Rung>,
    pub rungs: Vec<RungState>,
    /// Items that it has yet to store, by kind: message, event, receipt, proposal, log, presence, probe, roster or amendment.
    pub outbox: BTreeMap<String, u32>,
    /// Items from it that wait for an earlier one.
    pub held: u32,
    /// When it last sent anything but a keep-alive, since this daemon started.
    pub heard_at: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct RungState {
    pub rung: Rung,
    pub is_open: bool,
    /// It has missed a deadline or refused a parcel, and has not made two timely deliveries since.
    pub is_doubted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Leg {
    Sent,
    /// The carrier did not take it.
    Refused,
    /// The other host has it on disk.
    Stored,
    /// It came here from the other host.
    Arrived,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct TraceStep {
    pub at: i64,
    pub host: String,
    pub leg: Leg,
    pub rung: Rung,
    pub note: Option<String>,
}

/// What this host knows of a message's way.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Trace {
    #[schema(value_type = String)]
    pub id: MessageId,
    pub from: String,
    pub to: String,
    pub created_at: i64,
    pub steps: Vec<TraceStep>,
    /// The hosts that have yet to store it.
    pub awaited: Vec<String>,
    /// `undecided` or `refused` for a post that the home has not accepted, and otherwise the
    /// state of the recipient with whom it has come least far.
    pub state: String,
    pub reason: Option<String>,
}

impl Ledger {
    pub(super) fn note_step(
        &self,
        subject: &MessageId,
        host: &str,
        leg: Leg,
        rung: Rung,
        note: Option<String>,
        now: Timestamp,
    ) -> Result<()> {
        let step = TraceStep {
            at: now.as_millisecond(),
            host: host.to_owned(),
            leg,
            rung,
            note,
        };
        let sql = "INSERT INTO attempts VALUES (NULL, ?, ?, ?)";
        self.run(sql, (subject, Millis(now), Json(step))).map(drop)
    }

    pub fn trace(&self, id: &MessageId) -> Result<Trace> {
        let sql = "SELECT proposal -> '$.operation.post', refusal ->> '$.message' FROM proposals
            WHERE id = ? AND proposal -> '$.operation.post' IS NOT NULL";
        let (envelope, state, reason) = match self.row::<(_, Option<String>)>(sql, [id])? {
            Some((Json(post), None)) => (post, "undecided", None),
            Some((Json(post), reason)) => (post, "refused", reason),
            None => {
                let record = self.record(id)?;
                let least = record.deliveries.into_iter().min_by_key(|it| it.state);
                let state = least.as_ref().map_or("delivered", |it| it.state.as_str());
                (record.envelope, state, least.and_then(|it| it.reason))
            }
        };
        Ok(Trace {
            steps: self.documents(
                "SELECT step FROM attempts WHERE subject = ? ORDER BY n",
                [id],
            )?,
            awaited: self.values("SELECT DISTINCT host FROM outbox WHERE subject = ?", [id])?,
            id: envelope.id,
            from: envelope.from,
            to: envelope.to.to_string(),
            created_at: envelope.created_at.as_millisecond(),
            state: state.to_owned(),
            reason,
        })
    }

    pub fn queue_for(&self, host: &str) -> Result<HostQueue> {
        let unused = self.load_peer(host)?;
        let peer = self.hosts.peers.get(host).unwrap_or(&unused);
        let state = |rung| RungState {
            rung,
            is_open: peer.open.contains_key(&rung),
            is_doubted: peer.route.is_doubted(rung),
        };
        let sql = "SELECT kind, count(*) FROM outbox WHERE host = ? GROUP BY kind";
        let held = self.value("SELECT count(*) FROM held WHERE host = ?", [host])?;
        Ok(HostQueue {
            route: peer.route.current().filter(|_| !peer.is_away()),
            rungs: Rung::ALL.map(state).into(),
            outbox: self.rows(sql, [host])?.into_iter().collect(),
            held: held.unwrap_or(0),
            heard_at: peer.heard_at.map(Timestamp::as_millisecond),
        })
    }

    /// How many proposals wait for the home.
    pub fn undecided(&self) -> Result<u32> {
        let sql = "SELECT count(*) FROM proposals WHERE refusal IS NULL";
        Ok(self.value(sql, ())?.unwrap_or(0))
    }

    /// How many parcels and items were ever dropped for each reason.
    pub fn dropped(&self) -> Result<BTreeMap<String, u64>> {
        let counts = self.rows::<(String, i64)>("SELECT reason, count FROM dropped", ())?;
        let unsigned = |(reason, count): (String, i64)| (reason, count.unsigned_abs());
        Ok(counts.into_iter().map(unsigned).collect())
    }

    pub(crate) fn add_dropped(&self, counts: BTreeMap<impl AsRef<str>, u64>) -> Result<()> {
        let sql =
            "INSERT INTO dropped VALUES (?1, ?2) ON CONFLICT DO UPDATE SET count = count + ?2";
        (counts.iter()).try_for_each(|(reason, count)| {
            self.run(sql, (reason.as_ref(), *count as i64)).map(drop)
        })
    }

    /// Refuses while leaving would lose something. Word of this host's own agents does not count.
    pub fn check_outbox_is_empty(&self) -> Result<()> {
        let sql = "SELECT count(*) || ' for ' || host FROM outbox WHERE kind NOT IN ('presence', 'probe', 'roster') GROUP BY host";
        let mut waiting: Vec<String> = self.values(sql, ())?;
        waiting.extend(
            Some(self.undecided()?)
                .filter(|n| *n > 0)
                .map(|n| format!("{n} undecided")),
        );
        match waiting.is_empty() {
            true => Ok(()),
            false => Err(Code::OutboxNotEmpty.because(format!(
                "the outbox still holds items ({}); wait for them to go, or give them up with --force",
                waiting.join(", ")
            ))),
        }
    }
}
