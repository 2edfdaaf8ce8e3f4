//! A member's side of a whole copy. Its own stays until the last part has come, and is then replaced
//! over as many commits as that takes, with no more need of the home.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{PART_ROWS, Row};
use crate::ledger::hosts::frames::{Ruling, decode, encode};
use crate::ledger::hosts::{Term, is_own_fault};
use crate::ledger::sql::{Json, Millis};
use crate::seal::CLOCK_SLACK;
use crate::{Class, Decision, Ledger, Result};

const STEP: u32 = PART_ROWS as u32;

#[derive(Serialize, Deserialize)]
struct Adoption {
    term: Term,
    home: String,
    is_first: bool,
    stage: Stage,
    /// The home has said something since that could not be kept for afterwards.
    has_missed: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Stage {
    /// The old log and entries go.
    Clearing,
    /// Posts lose their numbers. One that the home does not have stays, outside its room's order.
    Unnumbering {
        after: i64,
    },
    Filling,
}

impl Ledger {
    pub(in crate::ledger::hosts) fn stage(&self, rows: &[Row]) -> Result<()> {
        self.run("INSERT INTO copy_parts VALUES (NULL, ?)", [encode(&rows)])
            .map(drop)
    }

    fn adoption(&self) -> Result<Option<Adoption>> {
        self.document("SELECT record FROM adoption", ())
    }

    fn save_adoption(&self, adoption: &Adoption) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO adoption VALUES (1, ?)";
        self.run(sql, [Json(adoption)]).map(drop)
    }

    pub(in crate::ledger::hosts) fn is_adopting(&self) -> Result<bool> {
        Ok(self.hosts.adoption_due.is_some() && self.adoption()?.is_some())
    }

    /// Keeps a ruling until the copy that it follows is in place.
    pub(in crate::ledger::hosts) fn defer(&mut self, term: Term, ruling: Ruling) -> Result<()> {
        match (self.adoption()?, ruling) {
            (Some(adoption), Ruling::Decision(decision)) if adoption.term == term => {
                self.stage(&[Row::Later(decision)])
            }
            (Some(adoption), _) => self.save_adoption(&Adoption {
                has_missed: true,
                ..adoption
            }),
            (None, _) => Ok(()),
        }
    }

    /// Takes the home's rooms and claims at once, and begins on its history.
    pub(in crate::ledger::hosts) fn adopt(
        &mut self,
        history: i64,
        count: i64,
        now: Timestamp,
    ) -> Result<()> {
        let parts: Vec<i64> = self.values("SELECT n FROM copy_parts ORDER BY n", ())?;
        if parts.len() as i64 != count {
            return self.fall_behind(now);
        }
        let membership = self.in_mesh()?;
        let mut adoption = Adoption {
            term: membership.roster.term,
            home: membership.roster.home_name().to_owned(),
            is_first: membership.copied.is_none(),
            stage: Stage::Clearing,
            has_missed: false,
        };
        let (rooms, claims) = (self.rooms()?, self.claims()?);
        (self.db).execute_batch("DELETE FROM members; DELETE FROM rooms; DELETE FROM claims")?;
        for n in parts.into_iter().skip(history as usize) {
            self.insert_part(&mut adoption, n, now)?;
        }
        let clashes = match adoption.is_first {
            true => self.carry_over(rooms, claims, now)?,
            false => membership.clashes.clone(),
        };
        self.edit_membership(|it| (it.is_behind, it.clashes) = (true, clashes))?;
        self.save_adoption(&adoption)?;
        self.hosts.adoption_due = Some(Timestamp::MIN);
        self.adopt_more(now).map(drop)
    }

    /// For a host that is about to decide for itself.
    pub(in crate::ledger::hosts) fn finish_adoption(&mut self, now: Timestamp) -> Result<()> {
        while self.adopt_more(now)? {}
        Ok(())
    }

    /// Does one commit's worth. False if there was nothing left to do.
    pub(in crate::ledger::hosts) fn adopt_more(&mut self, now: Timestamp) -> Result<bool> {
        let Some(mut adoption) = self.adoption()? else {
            return Ok(false);
        };
        let mut rows = 0;
        while rows < PART_ROWS {
            rows += match adoption.stage {
                Stage::Clearing => self.clear_some(&mut adoption)?,
                Stage::Unnumbering { after } => self.unnumber_some(&mut adoption, after)?,
                Stage::Filling => {
                    match self.value("SELECT n FROM copy_parts ORDER BY n LIMIT 1", ())? {
                        Some(n) => self.insert_part(&mut adoption, n, now)?,
                        None => match self.review_some(&adoption, now)? {
                            0 => return self.end_adoption(&adoption, now).map(|()| true),
                            reviewed => reviewed,
                        },
                    }
                }
            };
        }
        self.save_adoption(&adoption).map(|()| true)
    }

    fn clear_some(&self, adoption: &mut Adoption) -> Result<usize> {
        let sql = "INSERT OR REPLACE INTO former_log SELECT * FROM (SELECT position, decision FROM log ORDER BY position LIMIT ?)
            WHERE decision ->> '$.proposal.by' GLOB '*@' || ?";
        self.run(sql, (STEP, &self.host))?;
        let log = "DELETE FROM log WHERE position IN (SELECT position FROM log ORDER BY position LIMIT ?)";
        let entries = "DELETE FROM fleet_entries WHERE n IN (SELECT n FROM fleet_entries LIMIT ?)";
        let rows = self.run(log, [STEP])? + self.run(entries, [STEP])?;
        if rows == 0 {
            adoption.stage = Stage::Unnumbering { after: 0 };
        }
        Ok(rows)
    }

    fn unnumber_some(&self, adoption: &mut Adoption, after: i64) -> Result<usize> {
        let sql = "SELECT n FROM messages WHERE n > ? ORDER BY n LIMIT ?";
        let places: Vec<i64> = self.values(sql, (after, STEP))?;
        let last = places.last().copied();
        let sql =
            "UPDATE messages NOT INDEXED SET seq = 0, envelope = json_set(envelope, '$.seq', 0)
            WHERE n > ? AND n <= ? AND class = 'room' AND seq > 0";
        self.run(sql, (after, last.unwrap_or(after)))?;
        adoption.stage = match last.filter(|_| places.len() == PART_ROWS) {
            Some(after) => Stage::Unnumbering { after },
            None => Stage::Filling,
        };
        Ok(places.len())
    }

    /// Returns its weight, which a few long posts make as great as many rows do.
    fn insert_part(&mut self, adoption: &mut Adoption, n: i64, now: Timestamp) -> Result<usize> {
        let sql = "DELETE FROM copy_parts WHERE n = ? RETURNING rows";
        let bytes: Vec<u8> = self.value(sql, [n])?.unwrap_or_default();
        let rows: Vec<Row> = decode(&bytes)?;
        let weight =
            rows.len().max(bytes.len() / 512) + rows.iter().map(Row::attached).sum::<usize>() / 512;
        for row in rows {
            match self.atomically(|ledger| ledger.insert_row(adoption, row, now)) {
                Err(error) if !is_own_fault(&error) => self.count_dropped("invalid"),
                done => done?,
            }
        }
        Ok(weight.max(1))
    }

    fn insert_row(&mut self, adoption: &mut Adoption, row: Row, now: Timestamp) -> Result<()> {
        match row {
            Row::Room(room) => {
                let values = (
                    &room.name,
                    room.policy,
                    Millis(room.created_at),
                    room.last_seq,
                );
                self.run("INSERT OR REPLACE INTO rooms VALUES (?, ?, ?, ?)", values)?;
                for member in &room.members {
                    self.run(
                        "INSERT OR IGNORE INTO members VALUES (?, ?)",
                        [&room.name, member],
                    )?;
                }
            }
            Row::Claim(it) => {
                let values = (
                    it.project,
                    it.target,
                    it.holder,
                    it.scope,
                    Millis(it.claimed_at),
                );
                self.run(
                    "INSERT OR REPLACE INTO claims VALUES (?, ?, ?, ?, ?)",
                    values,
                )?;
            }
            Row::Entry(values) => {
                self.run(
                    "INSERT INTO fleet_entries VALUES (NULL, ?, ?, ?, ?)",
                    values,
                )?;
            }
            Row::Decision(it) => {
                let values = (it.position, &it.proposal.id, Json(&it));
                self.run("INSERT OR REPLACE INTO log VALUES (?, ?, ?)", values)?;
            }
            Row::Post(post) => {
                // One that is past this host's retention may have been delivered and forgotten.
                // Its age is by its sender's clock, which may be ahead.
                let age = now.duration_since(post.created_at) + CLOCK_SLACK;
                let is_missed = !adoption.is_first && age < self.retention(Class::Room);
                self.assemble(&adoption.home, &post)?;
                self.place_post(*post, is_missed, now)?;
            }
            Row::Later(decision) => {
                adoption.has_missed |= !self.take_decision(&adoption.home, &decision, now)?;
            }
        }
        Ok(())
    }

    /// Looks at the last of what this host's agents had in the old log.
    fn review_some(&mut self, adoption: &Adoption, now: Timestamp) -> Result<usize> {
        let sql = "DELETE FROM former_log WHERE position IN (SELECT position FROM former_log ORDER BY position DESC LIMIT ?) RETURNING decision";
        let mut own: Vec<Decision> = self.documents(sql, [STEP])?;
        own.sort_by_key(|decision| decision.position);
        let count = own.len();
        let again = match adoption.is_first {
            true => super::aftermath::findings(own),
            false => self.void(own, now)?,
        };
        self.put_first(&again, now).map(|()| count)
    }

    fn end_adoption(&mut self, adoption: &Adoption, now: Timestamp) -> Result<()> {
        self.run("DELETE FROM adoption", ())?;
        let is_of_this_term = adoption.term == self.in_mesh()?.roster.term;
        if is_of_this_term && !adoption.has_missed {
            return self.catch_up(now);
        }
        self.edit_membership(|it| {
            it.copied = Some(adoption.term);
            it.is_tainted &= !is_of_this_term;
        })?;
        self.fall_behind(now)
    }
}
