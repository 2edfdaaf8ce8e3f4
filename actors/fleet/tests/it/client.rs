use std::time::Duration;

use config::{Env, PeerUrl};
use fleet::{Dialer, Limits, RequestError};
use stores::{LiveSettings, Settings};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixListener;

const ENDLESS: &str = "HTTP/1.1 200 OK\r\n\r\n";

/// Asks a peer that sends `head`, then `filler` for ever, or else nothing more.
async fn ask(
    head: &'static str,
    filler: &'static str,
    time: Duration,
) -> Result<Vec<u8>, RequestError> {
    let home = tempfile::tempdir_in("/tmp").unwrap();
    let socket = home.path().join("peer.sock");
    let listener = UnixListener::bind(&socket).unwrap();
    tokio::spawn(async move {
        let (mut stream, _) = listener.accept().await.unwrap();
        stream.read_u8().await.unwrap();
        stream.write_all(head.as_bytes()).await.unwrap();
        while !filler.is_empty() && stream.write_all(filler.as_bytes()).await.is_ok() {}
        std::future::pending::<()>().await;
    });
    let settings = Settings::load(Env::with_home(&home)).unwrap();
    let limits = Limits {
        time,
        reply_bytes: 1000,
    };
    let dialer = Dialer::new(LiveSettings::new(settings));
    let reply = dialer.get(&PeerUrl::Unix(socket), "/", limits).await;
    reply.map(|reply| reply.into_body().into())
}

#[tokio::test]
async fn a_malformed_endless_or_stalled_reply_is_an_error() {
    let (long, short) = (Duration::from_secs(90), Duration::from_millis(50));
    let good = ask("HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok", "", long).await;
    assert_eq!(good.unwrap(), b"ok");
    let endless = ask(ENDLESS, "more and more", long).await;
    assert!(matches!(endless, Err(RequestError::TooLarge(1000))));
    let stalled = ask(ENDLESS, "", short).await;
    assert!(matches!(stalled, Err(RequestError::Timeout(_))));
    let malformed = ask("SSH-2.0-OpenSSH\r\n", "", long).await;
    assert!(matches!(malformed, Err(RequestError::Broken(_))));
}
