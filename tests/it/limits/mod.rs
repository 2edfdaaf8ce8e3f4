//! Input past a limit is refused by name, through each way in, by programs whose memory and CPU time are capped.

mod connections;
mod fibers;
mod messages;

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use e2e::Sandbox;

/// 512 MiB of data and a minute of CPU time for each process. Neither depends on the machine's load.
const CAPS: &str = "-d 524288 -t 60";

fn capped() -> Sandbox {
    let mut sandbox = Sandbox::with_puppet();
    sandbox.set_caps(CAPS);
    sandbox
}

/// A connection to a port of the sandbox's daemon, on which `bytes` have been sent.
fn open(port: u16, bytes: &str) -> TcpStream {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    stream
        .set_read_timeout(Some(Duration::from_secs(120)))
        .unwrap();
    stream.write_all(bytes.as_bytes()).ok();
    stream
}

/// All that is said until the daemon closes the connection, which it must.
#[track_caller]
fn last_words(mut stream: impl Read) -> String {
    let mut bytes = Vec::new();
    if let Err(error) = stream.read_to_end(&mut bytes) {
        assert_eq!(error.kind(), std::io::ErrorKind::ConnectionReset);
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

#[track_caller]
fn assert_says(text: &str, words: &str) {
    assert!(text.contains(words), "no {words:?} in {text:.600}");
}
