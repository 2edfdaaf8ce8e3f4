//! Asks the kernel about one socket, in the format of sock_diag(7).

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::AsRawFd;

use nix::libc::{AF_INET, AF_INET6, IPPROTO_TCP, NLM_F_REQUEST};
use nix::sys::socket::{
    self, AddressFamily, MsgFlags, NetlinkAddr, SockFlag, SockProtocol, SockType,
};

use super::Row;

const SOCK_DIAG_BY_FAMILY: u16 = 20;
/// A `nlmsghdr` and an `inet_diag_req_v2`.
const REQUEST_LEN: u32 = 16 + 56;

pub(super) fn find(local: SocketAddr, remote: SocketAddr) -> io::Result<Row> {
    // The kernel answers during the send, so there is never a reason to wait.
    let flags = SockFlag::SOCK_CLOEXEC | SockFlag::SOCK_NONBLOCK;
    let link = socket::socket(
        AddressFamily::Netlink,
        SockType::Datagram,
        flags,
        SockProtocol::NetlinkSockDiag,
    )?;
    // A socket connected to the kernel takes messages from nobody else.
    socket::connect(link.as_raw_fd(), &NetlinkAddr::new(0, 0))?;
    socket::send(link.as_raw_fd(), &request(local, remote), MsgFlags::empty())?;
    let mut reply = [0; 1024];
    let length = socket::recv(link.as_raw_fd(), &mut reply, MsgFlags::empty())?;
    parse(&reply[..length]).ok_or_else(|| io::ErrorKind::NotFound.into())
}

fn request(local: SocketAddr, remote: SocketAddr) -> Vec<u8> {
    let family = if local.is_ipv4() { AF_INET } else { AF_INET6 };
    let (sequence_and_sender, every_state, any_interface, no_cookie) =
        ([0; 8], [0xFF; 4], [0; 4], [0xFF; 8]);
    let fields: [&[u8]; 12] = [
        &REQUEST_LEN.to_ne_bytes(),
        &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
        &(NLM_F_REQUEST as u16).to_ne_bytes(),
        &sequence_and_sender,
        &[family as u8, IPPROTO_TCP as u8, 0, 0],
        &every_state,
        &local.port().to_be_bytes(),
        &remote.port().to_be_bytes(),
        &padded(local.ip()),
        &padded(remote.ip()),
        &any_interface,
        &no_cookie,
    ];
    fields.concat()
}

fn padded(ip: IpAddr) -> [u8; 16] {
    match ip {
        IpAddr::V4(ip) => (u128::from(ip.to_bits()) << 96).to_be_bytes(),
        IpAddr::V6(ip) => ip.octets(),
    }
}

/// Reads an `inet_diag_msg` after its `nlmsghdr`. Any other message is an error.
fn parse(reply: &[u8]) -> Option<Row> {
    let (header, message) = reply.split_at_checked(16)?;
    if u16::from_ne_bytes(field(header, 4)?) != SOCK_DIAG_BY_FAMILY {
        return None;
    }
    let [family, state] = field(message, 0)?;
    let endpoint = |port_at, ip_at| {
        let ip = match i32::from(family) {
            AF_INET => IpAddr::from(field::<4>(message, ip_at)?),
            _ => IpAddr::from(field::<16>(message, ip_at)?),
        };
        Some(SocketAddr::new(
            ip,
            u16::from_be_bytes(field(message, port_at)?),
        ))
    };
    Some(Row {
        local: endpoint(4, 8)?,
        remote: endpoint(6, 24)?,
        state,
        uid: u32::from_ne_bytes(field(message, 64)?),
        inode: u32::from_ne_bytes(field(message, 68)?).into(),
    })
}

fn field<const N: usize>(bytes: &[u8], at: usize) -> Option<[u8; N]> {
    bytes.get(at..)?.first_chunk().copied()
}
