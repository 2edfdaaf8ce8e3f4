//! Rooms, their members and their posts.
//!
//! A post is pushed to each member. A project's default channels are open to the whole project
//! without joining, and are pushed only to those who do join.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Ledger;
use super::messages::patience;
use super::sql::Millis;
use crate::address::project_of_room;
use crate::{
    Address, Caller, Code, Decision, Envelope, Error, OPERATOR, Operation, Policy, Proposal,
    Result, room_name,
};

const MEMBER_LIMIT: usize = 64;
const PAGE_LIMIT: u32 = 500;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Room {
    pub name: String,
    pub policy: Policy,
    #[schema(value_type = String)]
    pub created_at: Timestamp,
    pub last_seq: i64,
    pub members: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RoomPage {
    pub room: Room,
    /// Oldest first.
    pub posts: Vec<Envelope>,
}

pub(super) fn is_operator(address: &str) -> bool {
    address.split('@').next() == Some(OPERATOR)
}

fn not_member(room: &str) -> Error {
    Code::NotMember.because(format!("you are not in #{room}; join it first"))
}

impl Ledger {
    pub fn room(&self, name: &str) -> Result<Option<Room>> {
        let found = self.row(
            "SELECT policy, created_at, last_seq FROM rooms WHERE name = ?",
            [name],
        )?;
        let Some((policy, Millis(created_at), last_seq)) = found else {
            return Ok(None);
        };
        Ok(Some(Room {
            name: name.to_owned(),
            policy,
            created_at,
            last_seq,
            members: self.members(name)?,
        }))
    }

    /// A default channel is there before anyone has used it.
    fn existing_room(&self, name: &str, now: Timestamp) -> Result<Room> {
        let unused = || Room {
            name: name.to_owned(),
            policy: Policy::Open,
            created_at: now,
            last_seq: 0,
            members: Vec::new(),
        };
        let room = self
            .room(name)?
            .or_else(|| project_of_room(name).map(|_| unused()));
        room.ok_or_else(|| {
            Code::NoRoute.because(format!("there is no room #{name}; create it first"))
        })
    }

    pub fn rooms(&self) -> Result<Vec<Room>> {
        let names: Vec<String> = self.values("SELECT name FROM rooms ORDER BY name", ())?;
        names
            .iter()
            .filter_map(|name| self.room(name).transpose())
            .collect()
    }

    pub(super) fn members(&self, room: &str) -> Result<Vec<String>> {
        self.values(
            "SELECT member FROM members WHERE room = ? ORDER BY member",
            [room],
        )
    }

    fn local_members(&self, room: &str) -> Result<Vec<String>> {
        let mut members = self.members(room)?;
        members.retain(|member| self.local_name(member).is_some());
        Ok(members)
    }

    pub(super) fn is_member(&self, room: &str, address: &str) -> Result<bool> {
        Ok(self
            .value::<bool>(
                "SELECT 1 FROM members WHERE room = ? AND member = ?",
                [room, address],
            )?
            .is_some())
    }

    pub fn rooms_of(&self, address: &str) -> Result<Vec<String>> {
        self.values(
            "SELECT room FROM members WHERE member = ? ORDER BY room",
            [address],
        )
    }

    /// The room, if someone in `project` may read it and post in it.
    pub(super) fn open_room(
        &self,
        name: &str,
        address: &str,
        project: &str,
        now: Timestamp,
    ) -> Result<Room> {
        let room = self.existing_room(name, now)?;
        let is_inside = is_operator(address)
            || project_of_room(name) == Some(project)
            || room.members.iter().any(|member| member == address);
        if is_inside {
            Ok(room)
        } else {
            Err(not_member(name))
        }
    }

    /// The posts that follow `after`, or else the newest.
    pub fn read_room(
        &self,
        caller: &Caller,
        room: &str,
        after: Option<i64>,
        limit: u32,
        now: Timestamp,
    ) -> Result<RoomPage> {
        let room = self.open_room(
            &caller.room(room),
            &self.address(&caller.name),
            &caller.project,
            now,
        )?;
        let limit = limit.min(PAGE_LIMIT);
        let after = after.unwrap_or(room.last_seq - i64::from(limit)).max(0);
        let sql = "SELECT envelope FROM messages INDEXED BY posts WHERE recipient = ? AND class = 'room' AND seq > ? ORDER BY seq LIMIT ?";
        let posts = self.documents(sql, (format!("#{}", room.name), after, limit))?;
        Ok(RoomPage { room, posts })
    }

    pub(super) fn judge_room(&self, proposal: &Proposal) -> Result<()> {
        let Proposal {
            by,
            project,
            operation,
            ..
        } = proposal;
        let (never, has_space) = (
            Timestamp::UNIX_EPOCH,
            |room: &Room, member: &String| match room.members.len() < MEMBER_LIMIT
                || room.members.contains(member)
            {
                true => Ok(()),
                false => Err(Code::RoomFull.because(format!(
                    "#{} has {MEMBER_LIMIT} members, which is the most; one has to leave first",
                    room.name
                ))),
            },
        );
        match operation {
            Operation::Create { room, .. } => match self.existing_room(&room_name(room)?, never) {
                Ok(_) => Err(Code::RoomExists.because(format!(
                    "#{room} exists already; join it, or choose another name"
                ))),
                Err(error) if error.code == Code::NoRoute => Ok(()),
                Err(error) => Err(error),
            },
            Operation::Join { room } => {
                let room = self.existing_room(room, never)?;
                if room.policy == Policy::Invite && !is_operator(by) && !room.members.contains(by) {
                    return Err(Code::InviteOnly.because(format!(
                        "#{} is by invitation; ask a member to bring you in",
                        room.name
                    )));
                }
                has_space(&room, by)
            }
            Operation::Invite { room, member } => {
                has_space(&self.open_room(room, by, project, never)?, member)
            }
            Operation::Leave { room } => self.open_room(room, by, project, never).map(drop),
            Operation::Remove { .. } if !is_operator(by) => {
                Err(Code::NotOwner.because("only the operator can remove someone from a room"))
            }
            Operation::Remove { room, member } if !self.is_member(room, member)? => {
                Err(Code::NotMember.because(format!("{member} is not in #{room}")))
            }
            Operation::Post(envelope) => match &envelope.to {
                Address::Room(room) => envelope
                    .content
                    .check()
                    .and(self.open_room(room, by, project, never).map(drop)),
                other => Err(Code::InvalidAddress.because(format!("{other} is not a room"))),
            },
            _ => Ok(()),
        }
    }

    pub(super) fn apply_to_rooms(&mut self, decision: &Decision, now: Timestamp) -> Result<()> {
        let Proposal { by, operation, .. } = &decision.proposal;
        let admit = |room: &str, policy, member: &str| {
            self.ensure_room(room, policy, decision.at)?;
            self.run(
                "INSERT OR IGNORE INTO members VALUES (?, ?)",
                [room, member],
            )
            .map(drop)
        };
        let remove = |room: &str, member: &str| {
            self.run(
                "DELETE FROM members WHERE room = ? AND member = ?",
                [room, member],
            )
            .map(drop)
        };
        match operation {
            Operation::Create { room, policy } => admit(room, *policy, by),
            Operation::Join { room } => admit(room, Policy::Open, by),
            Operation::Invite { room, member } => admit(room, Policy::Open, member),
            Operation::Leave { room } => remove(room, by),
            Operation::Remove { room, member } => remove(room, member),
            Operation::Rename { to } => self
                .run(
                    "UPDATE OR REPLACE members SET member = ?2 WHERE member = ?1",
                    [by, to],
                )
                .map(drop),
            Operation::Post(envelope) => {
                self.append_post(Envelope::clone(envelope), decision.at, now)
            }
            _ => Ok(()),
        }
    }

    fn ensure_room(&self, name: &str, policy: Policy, at: Timestamp) -> Result<()> {
        self.run(
            "INSERT OR IGNORE INTO rooms (name, policy, created_at) VALUES (?, ?, ?)",
            (name, policy, Millis(at)),
        )
        .map(drop)
    }

    pub(super) fn append_post(
        &mut self,
        mut envelope: Envelope,
        decided_at: Timestamp,
        now: Timestamp,
    ) -> Result<()> {
        let Address::Room(room) = &envelope.to else {
            return Ok(());
        };
        self.ensure_room(room, Policy::Open, decided_at)?;
        let sql = "UPDATE rooms SET last_seq = last_seq + 1 WHERE name = ? RETURNING last_seq";
        envelope.seq = self.value(sql, [room])?.unwrap_or_default();
        self.place_post(envelope, true, now)
    }

    /// Stores a post under its number. One that is here already, from an earlier home, only gets the number.
    pub(super) fn place_post(
        &mut self,
        envelope: Envelope,
        is_pushed: bool,
        now: Timestamp,
    ) -> Result<()> {
        let Address::Room(room) = &envelope.to else {
            return Ok(());
        };
        if self.contains(&envelope.id)? {
            let sql = "UPDATE messages SET seq = ?1, envelope = json_set(envelope, '$.seq', ?1) WHERE id = ?2 AND recipient = ?3";
            return self
                .run(sql, (envelope.seq, &envelope.id, envelope.to.to_string()))
                .map(drop);
        }
        let mut members = self.local_members(room)?;
        // People read a room where it is shown.
        members.retain(|member| is_pushed && *member != envelope.from && !is_operator(member));
        let n = self.store(&envelope, &members, now)?;
        // It may have waited long for the home, or for this host.
        let sql = "UPDATE deliveries SET due_at = ?1 WHERE message = ?2 AND due_at < ?1";
        self.run(sql, (Millis(now + patience(&envelope.to)), n))
            .map(drop)
    }
}
