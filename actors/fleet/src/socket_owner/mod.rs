//! Which user owns one end of a local TCP connection, according to Linux.

#[cfg(target_os = "linux")]
mod netlink;
mod proc_net;

use std::io;
use std::net::SocketAddr;

pub(crate) use proc_net::check_readable;

/// ESTABLISHED, FIN_WAIT1, FIN_WAIT2, CLOSE_WAIT, LAST_ACK and CLOSING. A client may half-close as
/// soon as it has sent. The other states have no owner, and may show uid 0.
const OWNED_STATES: [u8; 6] = [0x01, 0x04, 0x05, 0x08, 0x09, 0x0B];

/// One socket, as the kernel describes it.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Row {
    local: SocketAddr,
    remote: SocketAddr,
    state: u8,
    pub(crate) uid: u32,
    pub(crate) inode: u64,
}

impl Row {
    /// The uid, if this is the socket asked about and a process holds it.
    fn owner(&self, local: SocketAddr, remote: SocketAddr) -> Option<u32> {
        let is_same = plain(self.local) == plain(local) && plain(self.remote) == plain(remote);
        (is_same && OWNED_STATES.contains(&self.state) && self.inode != 0).then_some(self.uid)
    }
}

/// The address with `::ffff:a.b.c.d` reduced to IPv4.
fn plain(address: SocketAddr) -> SocketAddr {
    SocketAddr::new(address.ip().to_canonical(), address.port())
}

/// The owner of the socket that is bound to `local` and connected to `remote`.
///
/// A loopback connection has two sockets, so pass the *other* party's address as `local`.
pub(crate) fn owner(local: SocketAddr, remote: SocketAddr) -> io::Result<Option<u32>> {
    Ok(find(local, remote)?.map(|row| row.uid))
}

/// That socket, if a process holds it.
pub(crate) fn find(local: SocketAddr, remote: SocketAddr) -> io::Result<Option<Row>> {
    // One hash lookup, however many sockets the host has. Some kernels and sandboxes lack it.
    #[cfg(target_os = "linux")]
    if let Ok(row) = netlink::find(plain(local), plain(remote)) {
        return Ok(row.owner(local, remote).map(|_| row));
    }
    proc_net::find(local, remote)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::net::{Shutdown, TcpListener, TcpStream};

    use super::*;

    #[test]
    fn real_sockets_are_owned_until_they_are_closed() {
        let me = Some(nix::unistd::geteuid().as_raw());
        let mut routes = vec![("127.0.0.1", "127.0.0.1")];
        if TcpListener::bind("[::1]:0").is_ok() {
            routes.extend([("::1", "::1"), ("127.0.0.1", "::ffff:127.0.0.1")]);
        }
        for (bound, dialled) in routes {
            let listener = TcpListener::bind((bound, 0)).unwrap();
            let server = listener.local_addr().unwrap();
            let client = TcpStream::connect((dialled, server.port())).unwrap();
            let (_accepted, peer) = listener.accept().unwrap();
            let both_ways = || {
                [
                    owner(peer, server).unwrap(),
                    proc_net::find(peer, server).unwrap().map(|row| row.uid),
                ]
            };

            assert_eq!(both_ways(), [me; 2], "{dialled}");
            if let Ok(row) = netlink::find(server, peer) {
                assert_eq!(row.owner(server, peer), me, "{dialled}, the server's end");
            }
            client.shutdown(Shutdown::Write).unwrap();
            assert_eq!(both_ways(), [me; 2], "{dialled}, half closed");
            drop(client);
            assert_eq!(both_ways(), [None; 2], "{dialled}, closed");
        }
    }

    #[test]
    fn a_listener_does_not_stand_in_for_a_missing_connection() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        assert_eq!(owner(address, address).unwrap(), None);
    }
}
