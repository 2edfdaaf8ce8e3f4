//! What hosts say to each other, in postcard's encoding. A variant is known by its place, so add
//! new ones at the end.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::copy::{Row, Tip};
use super::{Amendment, Member, SignedRoster, Term};
use crate::keys::{Admission, PublicKey};
use crate::ladder::Rung;
use crate::{
    Address, Attachment, Code, Decision, Envelope, MessageId, Operation, Proposal, Result,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Frame {
    /// The admissions keep out what was said before either host left and came back.
    Items {
        from: Admission,
        to: Admission,
        items: Vec<Item>,
    },
    /// These items came by this rung, and are on disk.
    Stored { rung: Rung, ids: Vec<MessageId> },
    /// Opens a link, by giving back the other end's random bytes.
    Hello {
        answer: [u8; 16],
        challenge: [u8; 16],
    },
    /// The way from a link's other end to each host that it can pass a parcel on to.
    Reach(Vec<Vec<PublicKey>>),
    /// A parcel that only `to` can open, and the hosts that have passed it on.
    Relay {
        to: PublicKey,
        visited: Vec<PublicKey>,
        sealed: Vec<u8>,
    },
}

/// A frame for one host, which fits in a parcel even when that is wrapped for a relay.
#[derive(Clone, Debug)]
pub struct Batch {
    pub to: Member,
    pub rung: Rung,
    pub frame: Frame,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub(super) id: MessageId,
    /// Its place in the sender's outbox.
    pub(super) n: i64,
    /// Empty where order does not matter.
    pub(super) lane: String,
    /// The lane's last item that had no receipt when this one was made, and its expiry.
    pub(super) after: Option<(MessageId, Timestamp)>,
    pub(super) expires_at: Timestamp,
    pub(super) payload: Payload,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Payload {
    Message(Box<Envelope>),
    /// The second receipt: the message was delivered or, with a reason, never will be.
    Outcome {
        message: MessageId,
        failure: Option<String>,
    },
    /// In the outbox it has no bytes, which are read when it is sent.
    Piece {
        message: MessageId,
        attachment: Attachment,
        start: u32,
        bytes: Vec<u8>,
    },
    /// The sender's agents, in JSON.
    Presence(String),
    /// With the hosts that it came through before its sender, as has an amendment.
    Roster(SignedRoster, BTreeSet<PublicKey>),
    Amendment(Amendment, BTreeSet<PublicKey>),
    Proposal(Term, Box<Proposal>),
    Ruling(Term, Ruling),
    /// The sender has missed part of the log, and has it as far as this, if at all.
    Behind(Term, Option<Tip>),
    /// Stands in for a message whose address the receiver has found to lead nowhere.
    Misaddressed {
        message: MessageId,
        reason: String,
    },
    /// The sender will take the office that it was offered in this term.
    Acceptance(Term),
    /// Asks for nothing but its receipt.
    Probe,
    /// A connector's event for these mailboxes, with its facts in JSON.
    Event {
        envelope: Box<Envelope>,
        facts: String,
        mailboxes: Vec<String>,
    },
    /// An event was settled, with this reply in JSON or with none.
    Settled {
        message: MessageId,
        reply: Option<String>,
    },
    /// Gives a message back to the host that sent it, since its fiber is now there.
    Moved {
        message: MessageId,
        to: Address,
    },
    /// A roster that owes its term to a revoked host, for the home to answer.
    Usurped(SignedRoster),
}

/// What only the home may say.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Ruling {
    Decision(Box<Decision>),
    Refusal {
        proposal: MessageId,
        code: String,
        message: String,
    },
    CopyBegins,
    CopyPart(Vec<Row>),
    /// The first `history` of its parts are entries, decisions and posts, and the rest rooms and claims.
    CopyEnds {
        history: i64,
        parts: i64,
    },
    /// Asks how far the receiver has the log.
    RollCall,
    /// A decision that the receiver has said that it lacks.
    Missed(Box<Decision>),
    CaughtUp(Tip),
    /// The receiver is to be the next home.
    Offer,
}

impl Batch {
    /// The items that it carries.
    pub fn ids(&self) -> Vec<MessageId> {
        match &self.frame {
            Frame::Items { items, .. } => items.iter().map(|item| item.id.clone()).collect(),
            _ => Vec::new(),
        }
    }
}

impl Frame {
    pub fn encode(&self) -> Vec<u8> {
        encode(self)
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes(bytes).ok()
    }
}

impl Item {
    /// Where it is going, if it is a direct message or an event.
    pub(crate) fn recipient(&self) -> Option<&Address> {
        match &self.payload {
            Payload::Message(envelope) | Payload::Event { envelope, .. } => Some(&envelope.to),
            _ => None,
        }
    }

    /// Notes what its address means on this host, or why it means nothing.
    pub(crate) fn readdress(&mut self, found: Result<Address>) {
        if let Payload::Message(envelope) | Payload::Event { envelope, .. } = &mut self.payload {
            match found {
                Ok(to) => envelope.to = to,
                Err(error) => {
                    let (message, reason) = (envelope.id.clone(), error.to_string());
                    self.payload = Payload::Misaddressed { message, reason };
                }
            }
        }
    }
}

pub(super) fn post_in(proposal: &Proposal) -> Option<&Envelope> {
    match &proposal.operation {
        Operation::Post(envelope) => Some(envelope),
        _ => None,
    }
}

impl Payload {
    pub(super) fn envelope(&self) -> Option<&Envelope> {
        match self {
            Self::Message(envelope) | Self::Event { envelope, .. } => Some(envelope),
            Self::Proposal(_, proposal) => post_in(proposal),
            Self::Ruling(_, Ruling::Decision(decision) | Ruling::Missed(decision)) => {
                post_in(&decision.proposal)
            }
            _ => None,
        }
    }

    pub(super) fn kind(&self) -> &'static str {
        match self {
            Self::Message(_) | Self::Misaddressed { .. } | Self::Piece { .. } => "message",
            Self::Event { .. } | Self::Settled { .. } => "event",
            Self::Outcome { .. } | Self::Moved { .. } => "receipt",
            Self::Probe => "probe",
            Self::Proposal(..) => "proposal",
            Self::Ruling(..) => "log",
            Self::Presence(_) => "presence",
            Self::Amendment(..) | Self::Acceptance(_) => "amendment",
            Self::Roster(..) | Self::Usurped(_) | Self::Behind(..) => "roster",
        }
    }

    pub(super) fn lane(&self) -> String {
        match self {
            Self::Message(envelope) => format!("{} {}", envelope.from, envelope.to),
            Self::Outcome { .. } | Self::Presence(_) | Self::Probe => String::new(),
            Self::Event { .. } | Self::Settled { .. } => "events".to_owned(),
            Self::Moved { .. } => "moved".to_owned(),
            // A roster, a copy and the decisions that follow them each rest on what came before.
            _ => "log".to_owned(),
        }
    }
}

pub(super) fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(value).expect("a frame is plain data")
}

/// For what this ledger has itself stored.
pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|error| {
        Code::Storage.because(format!("the ledger holds a damaged item ({error})"))
    })
}
