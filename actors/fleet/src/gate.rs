//! The actor that every connection must pass before a byte of it is read.

use std::net::SocketAddr;
use std::time::Duration;

use runtime::{Actor, ActorRef, Child, Failure, Handle, Reply, Tasks};

use crate::{GatePolicy, socket_owner};

const PATIENCE: Duration = Duration::from_secs(5);

/// The far end of an accepted connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Peer {
    Tcp {
        client: SocketAddr,
        server: SocketAddr,
    },
    /// Only this user and root can enter the socket's directory.
    Unix,
}

/// What is known of an admitted connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(tag = "transport", rename_all = "lowercase")]
pub enum PeerFacts {
    Tcp {
        /// The user at the far end, where the gate looks that up.
        uid: Option<u32>,
    },
    Unix,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PeerRefused {
    #[error("this daemon belongs to another user, and uid {0} may not use it")]
    Stranger(u32),
    #[error("no local process owns this connection")]
    NoOwner,
    #[error("the owner of this connection cannot be looked up: {0}")]
    Unknown(String),
    #[error(
        "`tailscale serve --tcp` leads to this daemon's port and hides who is calling; turn it off, and use `tailscale serve --bg PORT`"
    )]
    ServedRaw,
    #[error(
        "a fault in remotes.json hides its tailscale_socket, so callers from the tailnet cannot be told from local ones; mend that file"
    )]
    SocketHidden,
    #[error("the daemon's gate is restarting; try again")]
    GateDown,
}

/// The gate's address. While no actor answers there, nobody is admitted.
#[derive(Clone, Debug, Default)]
pub struct PeerGate(Handle<Admit>);

impl PeerGate {
    /// The actor, for a supervisor to run.
    pub fn child(&self, policy: GatePolicy) -> Child {
        Child::actor("gate", &self.0, move |tasks| {
            (Gatekeeper { policy, tasks }, ())
        })
    }

    /// Judges a connection. The answer holds for as long as it stays open.
    pub async fn admit(&self, peer: Peer) -> Result<PeerFacts, PeerRefused> {
        let verdict = self
            .0
            .call(PATIENCE, |verdict| Admit { peer, verdict })
            .await;
        verdict.unwrap_or(Err(PeerRefused::GateDown))
    }
}

struct Admit {
    peer: Peer,
    verdict: Reply<Result<PeerFacts, PeerRefused>>,
}

struct Gatekeeper {
    policy: GatePolicy,
    tasks: Tasks<Admit>,
}

impl Actor for Gatekeeper {
    type Msg = Admit;
    type State = ();
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<Admit>, (): ()) -> Result<(), Failure> {
        Ok(())
    }

    async fn handle(
        &self,
        _: ActorRef<Admit>,
        Admit { peer, verdict }: Admit,
        (): &mut (),
    ) -> Result<(), Failure> {
        // Without netlink a lookup reads every socket on the host, so none waits for another.
        let (policy, tasks) = (self.policy, self.tasks.clone());
        self.tasks.spawn(async move {
            verdict
                .send(tasks.blocking(move || judge(policy, peer)).await)
                .ok();
        });
        Ok(())
    }
}

fn judge(policy: GatePolicy, peer: Peer) -> Result<PeerFacts, PeerRefused> {
    let Peer::Tcp { client, server } = peer else {
        return Ok(PeerFacts::Unix);
    };
    if policy == GatePolicy::Open {
        return Ok(PeerFacts::Tcp { uid: None });
    }
    match socket_owner::owner(client, server) {
        Ok(Some(uid)) if policy.admits(uid) => Ok(PeerFacts::Tcp { uid: Some(uid) }),
        Ok(Some(uid)) => Err(PeerRefused::Stranger(uid)),
        Ok(None) => Err(PeerRefused::NoOwner),
        Err(error) => Err(PeerRefused::Unknown(error.to_string())),
    }
}
