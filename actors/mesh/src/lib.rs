//! Messages, rooms and claims among agents. It knows nothing of routes or of outside chat services.
//!
//! The [`Ledger`] holds the truth and the rules. [`Mesh`] is the handle through which the daemon
//! uses it, and an adapter gets an agent's messages from an [`Inbox`].

mod actors;
pub mod adapters;
mod address;
mod agents;
mod caller;
pub mod carriers;
mod envelope;
mod error;
mod event;
mod files;
mod handle;
mod hosts;
mod inbox;
mod keeper;
pub mod keys;
pub mod ladder;
mod ledger;
mod origin;
mod people;
mod reaper;
pub mod render;
mod requests;
mod router;
pub mod seal;
mod socket;
mod tools;
pub mod upstream;
mod words;

pub use actors::{ActorDraft, ActorToken};
pub use address::{Address, DEFAULT_CHANNELS, OPERATOR, SYSTEM, room_name};
pub use agents::Registration;
pub use caller::Caller;
pub use dispatch::ProcessId;
pub use envelope::{
    Attachment, BODY_LIMIT, Class, Content, DeliveryState, Draft, Envelope, MessageId, MessageType,
    Receipt,
};
pub use error::{Code, Error, Result};
pub use event::Event;
pub use files::{ATTACHMENT_BYTES_LIMIT, ATTACHMENT_COUNT_LIMIT, Files, Upload};
pub use handle::{Mesh, Summary, pause_marker};
pub use hosts::*;
pub use inbox::{Delivery, Inbox};
pub use ledger::*;
pub use origin::Origin;
pub use router::{Agent, Status, Via};
pub use socket::{Client, EncodedFile, Request, Spooled};
pub use tools::{INSTRUCTIONS, TOOLS, Tool, ToolCall, ToolResult};
