//! Actors: consumers that are not local processes, and that show a token in place of a pid.
//!
//! A role is a name that actors share. Its mail goes to whichever of them claims it first.

use std::collections::HashSet;
use std::iter::once;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::Ledger;
use super::sql::{Json, Millis};
use crate::address::check_name;
use crate::envelope::digest_hex;
use crate::{Caller, Code, DeliveryState, Envelope, MessageId, Result};

const TOKEN_LIFE: SignedDuration = SignedDuration::from_hours(8);
const ROLE_LIMIT: usize = 16;
const PAGE: usize = 25;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Actor {
    pub name: String,
    pub address: String,
    pub roles: Vec<String>,
    /// When its token stops working. Its mail still waits for the next.
    pub expires_at: Timestamp,
    /// Whether it may write to any address, and not only answer what it has claimed.
    pub may_send: bool,
}

/// The oldest of each, oldest first.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ActorMail {
    pub messages: Vec<Envelope>,
    /// What it has claimed and not acknowledged.
    pub claimed: Vec<Envelope>,
}

impl Ledger {
    /// Makes `token` the actor's only one. Without `roles`, it keeps those that it has.
    pub fn admit_actor(
        &mut self,
        name: &str,
        roles: &[String],
        may_send: bool,
        token: &str,
        now: Timestamp,
    ) -> Result<Actor> {
        if roles.len() > ROLE_LIMIT {
            return Err(
                Code::InvalidRequest.because(format!("an actor has {ROLE_LIMIT} roles at most"))
            );
        }
        self.check_open_to_actors(name, "SELECT 1 FROM actor_roles WHERE role = ?", "a role")?;
        let sql = "INSERT INTO actors VALUES (?1, ?2, ?3, ?4) ON CONFLICT (name) DO UPDATE SET token_digest = ?2, expires_at = ?3, may_send = ?4";
        let expires_at = now + TOKEN_LIFE;
        self.run(sql, (name, digest_hex(token), Millis(expires_at), may_send))?;
        if !roles.is_empty() {
            self.run("DELETE FROM actor_roles WHERE actor = ?", [name])?;
        }
        for role in roles {
            self.check_open_to_actors(role, "SELECT 1 FROM actors WHERE name = ?", "an actor")?;
            let sql = "INSERT OR IGNORE INTO actor_roles VALUES (?, ?)";
            self.run(sql, (role, name))?;
        }
        self.actor((name.to_owned(), Millis(expires_at), may_send))
    }

    /// An agent that has ended keeps its names too, since it may be resumed. `rival_sql` finds a `rival`.
    fn check_open_to_actors(&self, name: &str, rival_sql: &str, rival: &str) -> Result<()> {
        check_name(name)?;
        let is_agent = self.current_name(name)?.is_some() && !self.is_actors_name(name)?;
        let holder = if is_agent {
            "an agent"
        } else if self.value::<i64>(rival_sql, [name])?.is_some() {
            rival
        } else if !self.is_actors_name(name)?
            && self.agents_elsewhere()?.iter().any(|it| it.name == name)
        {
            "an agent on another host"
        } else {
            return Ok(());
        };
        Err(Code::NameTaken.because(format!("{name} is the name of {holder}; choose another")))
    }

    /// Whether it is an actor's name or role.
    pub(super) fn is_actors_name(&self, name: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM actors WHERE name = ?1 UNION ALL SELECT 1 FROM actor_roles WHERE role = ?1";
        Ok(self.value::<i64>(sql, [name])?.is_some())
    }

    /// Ends its token, and frees its name.
    pub fn revoke_actor(&mut self, name: &str) -> Result<()> {
        match self.run("DELETE FROM actors WHERE name = ?", [name])? {
            0 => Err(Code::NotFound.because(format!(
                "no actor is named {name:?}; `shuttle mesh actor` lists them"
            ))),
            _ => Ok(()),
        }
    }

    pub fn actors(&self) -> Result<Vec<Actor>> {
        let rows = self.rows(
            "SELECT name, expires_at, may_send FROM actors ORDER BY name",
            (),
        )?;
        rows.into_iter().map(|row| self.actor(row)).collect()
    }

    fn actor(&self, (name, Millis(expires_at), may_send): (String, Millis, bool)) -> Result<Actor> {
        let sql = "SELECT role FROM actor_roles WHERE actor = ? ORDER BY role";
        Ok(Actor {
            roles: self.values(sql, [&name])?,
            address: self.address(&name),
            name,
            expires_at,
            may_send,
        })
    }

    /// The actor whose token this is, while it is good.
    pub fn bearer(&self, token: &str, now: Timestamp) -> Result<Option<Actor>> {
        let sql = "SELECT name, expires_at, may_send FROM actors WHERE token_digest = ? AND expires_at > ?";
        let row = self.row(sql, (digest_hex(token), Millis(now)))?;
        row.map(|row| self.actor(row)).transpose()
    }

    fn mailboxes_of(&self, actor: &Actor) -> Vec<String> {
        let names = once(&actor.name).chain(&actor.roles);
        names.map(|name| self.address(name)).collect()
    }

    pub fn actor_mail(&self, actor: &Actor) -> Result<ActorMail> {
        // A post may wait for both its name and its role.
        let sql = "SELECT message FROM actor_claims AS own WHERE actor = ?
            AND EXISTS (SELECT 1 FROM deliveries WHERE message = own.message AND state = 'queued')";
        let taken: HashSet<i64> = self.values(sql, [&actor.name])?.into_iter().collect();
        let mut waiting = self.waiting(&self.mailboxes_of(actor), &taken, PAGE)?;
        waiting.dedup_by_key(|it| it.n);
        let sql = "SELECT envelope FROM actor_claims JOIN deliveries USING (message, mailbox) JOIN messages ON n = message
            WHERE actor = ? AND state = 'delivered' ORDER BY n LIMIT ?";
        Ok(ActorMail {
            messages: waiting.into_iter().map(|it| it.envelope).collect(),
            claimed: self.documents(sql, (&actor.name, PAGE as i64))?,
        })
    }

    /// Succeeds once for a message, whoever asks. From then on it neither expires nor comes again.
    pub fn claim_message(
        &mut self,
        actor: &Actor,
        id: &MessageId,
        now: Timestamp,
    ) -> Result<Envelope> {
        let n = self.value("SELECT n FROM messages WHERE id = ?", [id])?;
        let mailboxes = self.mailboxes_of(actor);
        let mut slots = n.map_or(Ok(Vec::new()), |n| self.slots(n))?;
        slots.retain(|slot| mailboxes.contains(&slot.mailbox));
        if slots.is_empty() {
            return Err(Code::NotFound.because(format!("{} has no message {id}", actor.name)));
        }
        let sql = "INSERT OR IGNORE INTO actor_claims VALUES (?, ?, ?)";
        for slot in slots {
            if slot.state == DeliveryState::Queued
                && self.run(sql, (slot.n, &slot.mailbox, &actor.name))? > 0
            {
                self.advance(&slot, DeliveryState::Delivered, None, None, now)?;
                return self.envelope_at(slot.n);
            }
        }
        Err(Code::ClaimLost.because(format!(
            "{id} has been claimed already, or no longer waits; do not act on it"
        )))
    }

    /// A message that the actor has claimed, or still could.
    pub fn actors_message(&self, actor: &Actor, id: &MessageId) -> Result<Envelope> {
        if let Some(claimed) = self.claimed_by(actor, id)? {
            return Ok(claimed);
        }
        let sql = "SELECT envelope FROM messages JOIN deliveries ON message = n
            WHERE id = ? AND state = 'queued' AND mailbox IN (SELECT value FROM json_each(?))";
        let waiting = self.document(sql, (id, Json(self.mailboxes_of(actor))))?;
        waiting.ok_or_else(|| Code::NotFound.because(format!("{} has no message {id}", actor.name)))
    }

    pub fn claimed_by(&self, actor: &Actor, id: &MessageId) -> Result<Option<Envelope>> {
        let sql = "SELECT envelope FROM actor_claims JOIN messages ON n = message WHERE actor = ? AND id = ?";
        self.document(sql, (&actor.name, id))
    }

    /// Settles what the actor has claimed. Says whether that had been done before.
    pub fn acknowledge_claim(
        &mut self,
        actor: &Actor,
        id: &MessageId,
        now: Timestamp,
    ) -> Result<bool> {
        let sql = "SELECT mailbox FROM actor_claims JOIN messages ON n = message WHERE actor = ? AND id = ?";
        let mailbox: Option<String> = self.value(sql, (&actor.name, id))?;
        let name = mailbox.as_deref().and_then(|it| self.local_name(it));
        let name = name.ok_or_else(|| {
            Code::NotFound.because(format!(
                "{} has no claim on {id}; claim it first",
                actor.name
            ))
        })?;
        let settlement = self.mark_handled(&Caller::named(name), id, now)?;
        Ok(settlement.is_duplicate)
    }
}
