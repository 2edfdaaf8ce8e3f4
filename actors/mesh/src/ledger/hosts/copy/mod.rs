//! How a member comes to have the home's rooms and fleet state. One whose log is the start of the
//! home's is sent what it lacks. Any other, such as a joiner, is sent the whole copy.
//!
//! Both ends work a page at a time, so that no message waits long behind either.

mod adoption;
mod aftermath;
mod feed;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::frames::Payload;
use crate::{Claim, Decision, Envelope, Ledger, Result, Room};

/// The most rows in a part, and about the most that one commit takes in.
const PART_ROWS: usize = 256;
const ASK_AGAIN: SignedDuration = SignedDuration::from_hours(1);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Row {
    Room(Room),
    Claim(Claim),
    /// Its project, kind and target, and the entry in JSON.
    Entry([String; 4]),
    Decision(Box<Decision>),
    Post(Box<Envelope>),
    /// A decision that came behind the copy, and is yet to be applied.
    Later(Box<Decision>),
}

impl Row {
    /// The bytes of its attachments.
    fn attached(&self) -> usize {
        match self {
            Self::Post(post) => attached_to(post),
            _ => 0,
        }
    }
}

fn attached_to(post: &Envelope) -> usize {
    let sizes = post.content.attachments.iter().map(|file| file.size);
    sizes
        .fold(0, u64::saturating_add)
        .min(crate::ATTACHMENT_BYTES_LIMIT) as usize
}

/// The end of a log: its position, and what tells the decision there from another home's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Tip {
    position: i64,
    mark: Option<String>,
}

impl Ledger {
    fn tip_at(&self, position: i64) -> Result<Tip> {
        let sql = "SELECT proposal || json_extract(decision, '$.epoch', '$.at') FROM log WHERE position = ?";
        let mark = self.value(sql, [position])?;
        Ok(Tip { position, mark })
    }

    /// Nothing, if this host's log is not one to build on.
    pub(super) fn own_tip(&self) -> Result<Option<Tip>> {
        let membership = self.in_mesh()?;
        let is_sound = membership.copied.is_some() && !membership.is_tainted;
        is_sound.then(|| self.tip_at(self.position()?)).transpose()
    }

    /// Asks the home for what this host lacks.
    pub(super) fn fall_behind(&mut self, now: Timestamp) -> Result<()> {
        self.edit_membership(|it| it.is_behind = true)?;
        self.hosts.asked_at = None;
        self.ask_again(self.in_mesh()?.roster.home_name(), now)
    }

    /// Unless it has asked lately.
    pub(super) fn ask_again(&mut self, home: &str, now: Timestamp) -> Result<()> {
        if (self.hosts.asked_at).is_some_and(|at| now.duration_since(at).abs() < ASK_AGAIN) {
            return Ok(());
        }
        self.hosts.asked_at = Some(now);
        let behind = Payload::Behind(self.in_mesh()?.roster.term, self.own_tip()?);
        self.post_to(home, behind, now)
    }

    /// This host has all that the home has decided.
    pub(super) fn catch_up(&mut self, now: Timestamp) -> Result<()> {
        self.edit_membership(|it| {
            (it.copied, it.is_behind, it.is_tainted) = (Some(it.roster.term), false, false);
        })?;
        self.hosts.asked_at = None;
        self.resubmit(now)?;
        self.accept_office(now)
    }
}
