//! Whether the far end of a connection is one of tailscaled's descriptors.

use std::io;
use std::net::SocketAddr;
use std::path::Path;

use tokio::net::UnixStream;

use crate::{PeerRefused, socket_owner};

#[derive(Clone, Copy, Debug)]
pub(super) struct Process {
    uid: u32,
    pid: Option<i32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Holds {
    Yes,
    No,
    /// The system is not Linux, or does not show us that process.
    Perhaps,
}

impl Process {
    /// The process that listens on a socket. The kernel answers for it, however busy it is.
    pub(super) async fn at(socket: &Path) -> Option<Self> {
        let listener = UnixStream::connect(socket).await.ok()?.peer_cred().ok()?;
        Some(Self {
            uid: listener.uid(),
            pid: listener.pid(),
        })
    }

    pub(super) fn holds(
        self,
        client: SocketAddr,
        server: SocketAddr,
    ) -> Result<Holds, PeerRefused> {
        let Ok(socket) = socket_owner::find(client, server) else {
            return Ok(Holds::Perhaps);
        };
        let socket = socket.ok_or(PeerRefused::NoOwner)?;
        if socket.uid != self.uid {
            return Ok(Holds::No);
        }
        match self.pid.map(|pid| has_socket(pid, socket.inode)) {
            Some(Ok(true)) => Ok(Holds::Yes),
            // One that it closed during the search would be missing too.
            Some(Ok(false)) => match socket_owner::find(client, server) {
                Ok(Some(still)) if still.inode == socket.inode => Ok(Holds::No),
                _ => Err(PeerRefused::NoOwner),
            },
            Some(Err(_)) | None => Ok(Holds::Perhaps),
        }
    }
}

fn has_socket(pid: i32, inode: u64) -> io::Result<bool> {
    let wanted = format!("socket:[{inode}]");
    for entry in std::fs::read_dir(format!("/proc/{pid}/fd"))? {
        match entry?.path().read_link() {
            Ok(target) if target == Path::new(&wanted) => return Ok(true),
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
    Ok(false)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn a_process_that_cannot_be_seen_may_hold_its_own_users_connections() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = listener.local_addr().unwrap();
        let stream = TcpStream::connect(server).unwrap();
        let (_accepted, client) = listener.accept().unwrap();
        let holds = |uid, pid| Process { uid, pid }.holds(client, server);
        let me = nix::unistd::geteuid().as_raw();
        let own = Some(std::process::id().cast_signed());

        assert_eq!(holds(me, own), Ok(Holds::Yes));
        // The kernel gives 0 for a process in another namespace.
        assert_eq!(holds(me, Some(0)), Ok(Holds::Perhaps));
        assert_eq!(holds(me + 1, Some(0)), Ok(Holds::No));
        drop(stream);
        assert_eq!(holds(me, own), Err(PeerRefused::NoOwner));
    }
}
