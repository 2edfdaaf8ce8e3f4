//! Who may reach this daemon, and how it finds and reaches the others.
//!
//! [`PeerGate`] judges each connection by the user behind it, and [`check_request`] judges each
//! request by the web page behind it. [`Fleet`] publishes the other hosts, and its [`Dialer`]
//! connects to them. [`Links`] follows their cards. [`tunnels`] and [`recovery`] look after hosts
//! that only ssh reaches. The crate serves no route and starts no worker.

mod caller;
mod client;
pub mod descriptors;
mod dial;
mod discovery;
mod forwarder;
mod gate;
mod links;
mod members;
mod policy;
pub mod recovery;
pub mod remotes;
mod request;
pub mod service;
mod socket_owner;
mod ssh;
mod tailnet;
pub mod tunnels;
mod unix_socket;

pub use caller::{Caller, Trust, Welcome};
pub use client::{Limits, RequestError};
pub use dial::{Dialer, Duplex, PeerStream, Route, TailnetDial, tls};
pub use discovery::{Answers, Discovery, DiscoveryState, Found, Rejected, Round, Via};
pub use forwarder::{Arrival, Forwarder};
pub use gate::{Peer, PeerFacts, PeerGate, PeerRefused};
pub use links::{
    About, Answer, Health, Link, LinkMessage, Links, PeerFeed, PeerRow, Peers, Topic, Transport,
};
pub use members::{Fleet, Members};
pub use policy::{GatePolicy, OwnerError, PolicyError, check_owner, check_socket_owner};
pub use request::{RequestRefused, Resource, check_request, is_relayed};
pub use ssh::{Ssh, SshError};
pub use tailnet::Tailnet;
pub use unix_socket::{SocketError, bind_unix_socket};
