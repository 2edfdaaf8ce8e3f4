//! Searches the kernel's tables of every TCP socket.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::net::{IpAddr, SocketAddr};

use super::Row;

const IPV4_TABLE: &str = "/proc/net/tcp";
const IPV6_TABLE: &str = "/proc/net/tcp6";

pub(crate) fn check_readable() -> io::Result<()> {
    File::open(IPV4_TABLE).map(drop)
}

pub(super) fn find(local: SocketAddr, remote: SocketAddr) -> io::Result<Option<Row>> {
    if let Some(row) = search(BufReader::new(File::open(IPV4_TABLE)?), local, remote)? {
        return Ok(Some(row));
    }
    // An IPv6 socket that dials an IPv4 address is listed only here.
    match File::open(IPV6_TABLE) {
        Ok(table) => search(BufReader::new(table), local, remote),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

/// Stops at the first match, as the kernel makes the table while it is read.
fn search(table: impl BufRead, local: SocketAddr, remote: SocketAddr) -> io::Result<Option<Row>> {
    for line in table.lines() {
        if let Some(row) = parse(&line?).filter(|row| row.owner(local, remote).is_some()) {
            return Ok(Some(row));
        }
    }
    Ok(None)
}

fn parse(line: &str) -> Option<Row> {
    let fields: Vec<_> = line.split_ascii_whitespace().collect();
    let [_, local, remote, state, _, _, _, uid, _, inode, ..] = fields[..] else {
        return None;
    };
    Some(Row {
        local: endpoint(local)?,
        remote: endpoint(remote)?,
        state: u8::from_str_radix(state, 16).ok()?,
        uid: uid.parse().ok()?,
        inode: inode.parse().ok()?,
    })
}

/// The address is printed as 32-bit words, each in the CPU's byte order.
fn endpoint(text: &str) -> Option<SocketAddr> {
    let (words, port) = text.split_once(':')?;
    let word = |index: usize| {
        let digits = words.get(index * 8..index * 8 + 8)?;
        u32::from_str_radix(digits, 16).ok().map(u32::to_ne_bytes)
    };
    let ip = match words.len() {
        8 => IpAddr::from(word(0)?),
        32 => IpAddr::from(
            *[word(0)?, word(1)?, word(2)?, word(3)?]
                .as_flattened()
                .first_chunk::<16>()?,
        ),
        _ => return None,
    };
    Some(SocketAddr::new(ip, u16::from_str_radix(port, 16).ok()?))
}

#[cfg(all(test, target_endian = "little"))]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const V4: &str = "0100007F";
    const V6: &str = "00000000000000000000000001000000";
    const MAPPED: &str = "0000000000000000FFFF00000100007F";

    /// The client's owner, in a table that also holds the daemon's end of the same connection.
    fn client_owner(ip: &str, printed: &str, state: u8, inode: u32) -> Option<u32> {
        let table = format!(
            "  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode\n\
             0: {printed}:0FA0 {printed}:C350 01 0:0 0:0 0 1000 0 77 1\n\
             1: {printed}:C350 {printed}:0FA1 01 0:0 0:0 0 1000 0 78 1\n\
             2: {printed}:C350 {printed}:0FA0 {state:02X} 0:0 0:0 0 1001 0 {inode} 1\n"
        );
        let ip: IpAddr = ip.parse().unwrap();
        let row = search(table.as_bytes(), (ip, 50000).into(), (ip, 4000).into());
        row.unwrap().map(|row| row.uid)
    }

    #[test]
    fn the_clients_own_row_decides_in_every_address_family() {
        assert_eq!(client_owner("127.0.0.1", V4, 1, 9), Some(1001));
        assert_eq!(client_owner("::1", V6, 1, 9), Some(1001));
        assert_eq!(client_owner("127.0.0.1", MAPPED, 1, 9), Some(1001));
        assert_eq!(client_owner("::ffff:127.0.0.1", V4, 1, 9), Some(1001));
        assert_eq!(client_owner("127.0.0.2", V4, 1, 9), None);
        assert_eq!(client_owner("127.0.0.1", V6, 1, 9), None);
    }

    #[test]
    fn a_row_that_no_process_holds_has_no_owner() {
        let trusted: Vec<_> = (0..=13)
            .filter(|&state| client_owner("127.0.0.1", V4, state, 9).is_some())
            .collect();
        assert_eq!(trusted, [1, 4, 5, 8, 9, 11]);
        assert_eq!(client_owner("127.0.0.1", V4, 1, 0), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_printed_address_reads_back(octets: [u8; 16], port: u16) {
            let words = octets.as_chunks().0.iter().map(|&word| format!("{:08X}", u32::from_ne_bytes(word)));
            let printed = format!("{}:{port:04X}", words.collect::<String>());
            prop_assert_eq!(endpoint(&printed), Some((octets, port).into()));
        }
    }
}
