//! Who may reach this daemon.
//!
//! [`PeerGate`] judges each connection by the user behind it, and [`check_request`] judges each
//! request by the web page behind it. The crate knows nothing of fibers or routes.

mod gate;
mod policy;
mod request;
mod socket_owner;
mod unix_socket;

pub use gate::{Peer, PeerGate, PeerRefused};
pub use policy::{GatePolicy, OwnerError, PolicyError, check_owner};
pub use request::{RequestRefused, Resource, check_request};
pub use unix_socket::{SocketError, bind_unix_socket};
