//! Listening to one of our own daemons, on a WebSocket.

use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use http::{Request, StatusCode};
use hyper::body::Bytes;
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};

use super::feed::FEED_LIMIT;
use super::link::{FEED_TIMEOUT, Listener};
use super::{LinkMessage, Transport};

/// Enough for TLS through a relay.
const LEAST_HANDSHAKE_TIME: Duration = Duration::from_secs(5);
const LONGEST_QUIET: Duration = Duration::from_secs(20);
/// A peer that says more in a second waits for the next.
const MESSAGES_PER_SECOND: u32 = 200;

type Socket = WebSocketStream<TokioIo<Upgraded>>;

/// Nothing, if the peer answers but has no such route.
pub(super) async fn open(listener: &Listener) -> Result<Option<Socket>, String> {
    let request = Request::get("/api/v1/link")
        .header("connection", "upgrade")
        .header("upgrade", "websocket")
        .header("sec-websocket-version", "13")
        .header("sec-websocket-key", generate_key())
        .body(Bytes::new())
        .map_err(|error| error.to_string())?;
    let handshake = async {
        let reply = listener.dialer().send(&listener.member.url, request).await;
        match reply.map_err(|error| error.to_string())? {
            reply if reply.status() == StatusCode::SWITCHING_PROTOCOLS => hyper::upgrade::on(reply)
                .await
                .map(Some)
                .map_err(|error| error.to_string()),
            reply if reply.status().is_server_error() => Err(format!(
                "it is starting, or is down behind its proxy ({})",
                reply.status()
            )),
            _ => Ok(None),
        }
    };
    let patience = listener.member.polling.timeout().max(LEAST_HANDSHAKE_TIME);
    let upgraded = timeout(patience, handshake).await;
    let Some(upgraded) = upgraded.map_err(|_| format!("no answer within {patience:?}"))?? else {
        return Ok(None);
    };
    let config = WebSocketConfig::default()
        .read_buffer_size(8 << 10)
        .max_frame_size(Some(FEED_LIMIT))
        .max_message_size(Some(FEED_LIMIT));
    let socket = Socket::from_raw_socket(TokioIo::new(upgraded), Role::Client, Some(config));
    Ok(Some(socket.await))
}

/// Ends only by failing. The snapshot answers `ticket`, which was taken before connecting.
pub(super) async fn listen(
    listener: &Listener,
    mut socket: Socket,
    ticket: u64,
) -> Result<(), String> {
    let patience = listener.member.polling.stale_after();
    let quiet = (patience / 2).min(LONGEST_QUIET);
    let (mut asked, mut has_snapshot) = (listener.asked(), false);
    if *asked.borrow() != ticket {
        asked.mark_changed();
    }
    let (mut speak_at, mut deadline) = (
        Instant::now() + quiet,
        Instant::now() + patience.max(FEED_TIMEOUT),
    );
    let (mut second, mut count) = (Instant::now(), 0);
    loop {
        let incoming = tokio::select! {
            incoming = socket.next() => Some(incoming),
            () = sleep_until(speak_at) => None,
            _ = asked.changed() => None,
            () = sleep_until(deadline) => return Err(format!("no word for {patience:?}")),
        };
        let text = match incoming {
            None => {
                let number = asked.borrow_and_update().to_string();
                let sent = timeout(patience, socket.send(Message::text(number))).await;
                sent.ok()
                    .and_then(Result::ok)
                    .ok_or("it stopped listening")?;
                speak_at = Instant::now() + quiet;
                continue;
            }
            Some(Some(Ok(Message::Text(text)))) => text,
            Some(None | Some(Ok(Message::Close(_)))) => return Err("it closed the link".to_owned()),
            Some(Some(Err(error))) => return Err(format!("the link broke: {error}")),
            Some(Some(Ok(_))) => Default::default(),
        };
        count += 1;
        if count == MESSAGES_PER_SECOND {
            sleep_until(second + Duration::from_secs(1)).await;
            (second, count) = (Instant::now(), 0);
        }
        if text.is_empty() {
            continue;
        }
        let heard = listener.hear(Transport::Stream, move |host, feed| {
            let message: LinkMessage<'_> = serde_json::from_str(&text)
                .map_err(|error| format!("it sent nonsense: {error}"))?;
            if !has_snapshot && message.host.is_none() {
                return Err("it did not begin with a snapshot".to_owned());
            }
            let seen = message.seen;
            let feed = message.has_news().then(|| feed.after(host, message));
            Ok((feed.transpose()?, seen))
        });
        listener.answer(heard.await?.unwrap_or(ticket));
        (has_snapshot, deadline) = (true, Instant::now() + patience);
    }
}
