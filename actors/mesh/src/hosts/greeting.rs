//! Opening a direct link: dialling, answering, and each end's proof of its key.

use std::pin::pin;
use std::time::Duration;

use config::PeerUrl;
use fleet::Fleet;
use futures_util::{Sink, SinkExt, Stream, StreamExt};
use runtime::Failure;
use tokio::time::{Instant, sleep, timeout};
use tokio_tungstenite::tungstenite::Message;

use super::link::{FAREWELL, LINK_MESSAGE_LIMIT, REFUSED, broken, hear, say};
use crate::keys::{PublicKey, random};
use crate::{Code, Error, Frame, Mesh, Result};

const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

impl Mesh {
    /// Serves a link that another host has opened, until it ends. It believes nobody but by their key.
    pub async fn serve_link(&self, to: impl Sink<Vec<u8>>, from: impl Stream<Item = Vec<u8>>) {
        let (mut to, mut from) = (pin!(to), pin!(from));
        let greet = async {
            let challenge = random();
            say(&mut to, [&[0], &challenge[..]].concat()).await?;
            let (peer, answer) = self.hello(hear(&mut from).await?, challenge).await?;
            let hello = Frame::Hello { answer, challenge };
            say(&mut to, self.seal(peer, vec![hello.encode()]).await?).await?;
            Result::<_>::Ok(peer)
        };
        match timeout(HANDSHAKE_TIME, greet).await {
            Ok(Ok(peer)) => {
                let why = self.run_link(peer, to, from).await;
                tracing::debug!("a link ended: {why}");
            }
            Ok(Err(error)) if error.code == Code::NotAdmitted => {
                let refusal = [&[REFUSED], error.message.as_bytes()].concat();
                timeout(FAREWELL, say(&mut to, refusal)).await.ok();
            }
            _ => {}
        }
    }

    /// The host that has answered our challenge, and its own.
    async fn hello(&self, sealed: Vec<u8>, asked: [u8; 16]) -> Result<(PublicKey, [u8; 16])> {
        match self.open(sealed).await? {
            (peer, frames)
                if let [Frame::Hello { answer, challenge }] = frames[..]
                    && answer == asked =>
            {
                Ok((peer, challenge))
            }
            _ => Err(Code::NotAdmitted.because("the greeting was not made for this link")),
        }
    }

    /// Dials a member whenever there is no link to it and a place to try: its API, or its ingress.
    pub(super) async fn keep_link(self, host: String, fleet: Fleet) -> Result<(), Failure> {
        let mut switchboard = self.hosts().switchboard.subscribe();
        let (mut fleet_members, mut pause) = (fleet.subscribe(), FIRST_PAUSE);
        while let Some(peer) = self.membership().and_then(|it| it.peer(&host).cloned()) {
            let began = Instant::now();
            let is_unlinked = switchboard.wait_for(|board| board.line(&peer.key).is_none());
            is_unlinked.await.map(drop)?;
            let api = fleet.member(&host).map(|it| (it.url, "/api/v1/mesh/link"));
            let ingress = peer
                .url
                .and_then(|url| Some((url.parse().ok()?, "/mesh/link")));
            let mut failures = Vec::new();
            for (url, path) in api.into_iter().chain(ingress) {
                let error = self.dial(&fleet, peer.key, &url, path).await;
                failures.push(format!("{url}: {}", error.message));
            }
            let has_address = !failures.is_empty();
            let trouble = match has_address {
                true => failures.join("; "),
                false => "it is not in this host's fleet and has no ingress, so only it can dial"
                    .to_owned(),
            };
            self.hosts().troubles().links.insert(host.clone(), trouble);
            pause = match began.elapsed() > 2 * LONGEST_PAUSE {
                true => FIRST_PAUSE,
                false => LONGEST_PAUSE.min(2 * pause),
            };
            tokio::select! {
                () = sleep(pause), if has_address => {}
                () = self.hosts().redial.notified() => {}
                changed = fleet_members.changed() => changed?,
            }
        }
        std::future::pending().await
    }

    /// Returns why the link has ended, or never began.
    async fn dial(&self, fleet: &Fleet, peer: PublicKey, url: &PeerUrl, path: &str) -> Error {
        let greet = async {
            let socket = fleet
                .dialer()
                .websocket(url, path, LINK_MESSAGE_LIMIT)
                .await;
            let socket = socket.map_err(broken)?;
            let socket =
                socket.ok_or_else(|| broken("it is in no mesh, or takes no links here"))?;
            let (to, from) = socket.split();
            let mut to = Box::pin(to.with(|bytes: Vec<u8>| {
                std::future::ready(Ok::<_, Failure>(Message::binary(bytes)))
            }));
            let mut from = Box::pin(from.scan((), |(), message| {
                std::future::ready(message.ok().map(|it| Vec::from(it.into_data())))
            }));
            let answer = hear(&mut from).await?.last_chunk().copied();
            let (answer, challenge) = (answer.unwrap_or_default(), random());
            let hello = Frame::Hello { answer, challenge };
            say(&mut to, self.seal(peer, vec![hello.encode()]).await?).await?;
            match self.hello(hear(&mut from).await?, challenge).await? {
                (answerer, _) if answerer == peer => Ok((to, from)),
                _ => Err(broken("another member answered")),
            }
        };
        match timeout(HANDSHAKE_TIME, greet).await {
            Ok(Ok((to, from))) => self.run_link(peer, to, from).await,
            Ok(Err(error)) => error,
            Err(_) => broken(format!("no answer within {HANDSHAKE_TIME:?}")),
        }
    }
}
