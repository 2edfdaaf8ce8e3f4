//! The direct link: a WebSocket between two members, which carries sealed parcels both ways,
//! whichever of them dialled. It also passes parcels on for others.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use futures_util::{Sink, SinkExt, Stream, StreamExt};
use tokio::sync::{Notify, mpsc, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::packing::next_load;
use super::switchboard::Outbound;
use crate::keys::PublicKey;
use crate::ladder::Rung;
use crate::seal::{MAX_SEALED, Standing};
use crate::{Code, Error, Frame, Mesh, Result};

/// The most that one message on a link holds.
pub const LINK_MESSAGE_LIMIT: usize = MAX_SEALED;

/// After this much silence the other end is asked for a sign of life, and sooner if it owes an answer.
const QUIET: Duration = Duration::from_secs(20);
const QUIET_AFTER_SENDING: Duration = Duration::from_secs(5);
const ANSWER_TIME: Duration = Duration::from_secs(15);
/// Gathers the changes that one host's coming or going sets off.
const SETTLING: Duration = Duration::from_millis(100);
/// A host that has just left is still owed the receipt that says so.
pub(super) const FAREWELL: Duration = Duration::from_secs(1);
const QUEUE: usize = 4096;
/// Frames that are read ahead of the commit, so that several share one.
const READ_AHEAD: usize = 64;
/// Frames that are taken off the queue together.
const GATHER: usize = 64;

/// A parcel starts with a zero, so none is taken for one of these.
const PING: u8 = 1;
const PONG: u8 = 2;
pub(super) const REFUSED: u8 = 3;

pub(super) fn broken(why: impl Into<String>) -> Error {
    Code::Unavailable.because(why)
}

pub(super) async fn say(to: &mut (impl Sink<Vec<u8>> + Unpin), bytes: Vec<u8>) -> Result<()> {
    to.send(bytes).await.map_err(|_| broken("the link broke"))
}

pub(super) async fn hear(from: &mut (impl Stream<Item = Vec<u8>> + Unpin)) -> Result<Vec<u8>> {
    match from.next().await {
        Some(bytes) if bytes.first() == Some(&REFUSED) => {
            let reason = String::from_utf8_lossy(&bytes[1..bytes.len().min(300)]);
            Err(broken(format!("it turned this host away: {reason}")))
        }
        bytes => bytes.ok_or_else(|| broken("it closed the link")),
    }
}

/// Takes a link off the switchboard, however it ends.
struct Plugged<'a>(&'a Mesh, u64);

impl Drop for Plugged<'_> {
    fn drop(&mut self) {
        (self.0.hosts().switchboard).send_modify(|board| board.unplug(self.1));
    }
}

impl Mesh {
    pub(super) async fn run_link(
        &self,
        peer: PublicKey,
        to: impl Sink<Vec<u8>> + Unpin,
        from: impl Stream<Item = Vec<u8>> + Unpin,
    ) -> Error {
        let ((queue, outbound), mut serial) = (mpsc::channel(QUEUE), 0);
        (self.hosts().switchboard).send_modify(|board| serial = board.plug(peer, queue.clone()));
        let _plugged = Plugged(self, serial);
        let pulse = Pulse {
            heard: watch::Sender::default(),
            has_sent: Notify::new(),
            must_ping: Notify::new(),
            must_pong: Notify::new(),
        };
        let parted = async {
            let mut memberships = self.hosts().membership.subscribe();
            let is_gone = |it: &Option<std::sync::Arc<crate::Membership>>| {
                (it.as_ref()).is_none_or(|it| it.standing(&peer) != Standing::Member)
            };
            memberships.wait_for(is_gone).await.map(drop).ok();
            sleep(FAREWELL).await;
        };
        tokio::select! {
            Err(error) = self.read_link(peer, from, &pulse) => error,
            Err(error) = self.write_link(peer, to, outbound, &pulse) => error,
            () = self.offer_reach(peer, queue) => broken("the daemon is stopping"),
            () = pulse.stops() => broken("it fell silent"),
            () = parted => broken("it is no longer in the mesh"),
        }
    }

    async fn read_link(
        &self,
        peer: PublicKey,
        mut from: impl Stream<Item = Vec<u8>> + Unpin,
        pulse: &Pulse,
    ) -> Result<()> {
        let mut commits = VecDeque::new();
        loop {
            let bytes = hear(&mut from).await?;
            pulse.heard.send_replace(());
            if let [] | [_] = bytes[..] {
                if bytes == [PING] {
                    pulse.must_pong.notify_one();
                }
                continue;
            }
            let (sender, frames) = self.open(bytes).await?;
            if sender != peer {
                return Err(broken("another member spoke on its link"));
            }
            for frame in frames {
                match frame {
                    Frame::Reach(ways) => self.hosts().switchboard.send_modify(|board| {
                        board.reach.0.insert(peer, ways);
                    }),
                    Frame::Relay { to, sealed, .. } if to == self.in_mesh()?.own.key => {
                        // What a stranger had relayed here is no fault of the link's.
                        if let Ok((sender, frames)) = self.open(sealed).await {
                            for frame in frames {
                                commits.push_back(self.take(sender, Rung::Relay, frame).await?);
                            }
                        }
                    }
                    Frame::Relay {
                        to,
                        visited,
                        sealed,
                    } => self.pass_on(to, visited, sealed)?,
                    frame => commits.push_back(self.take(peer, Rung::Direct, frame).await?),
                }
            }
            // A commit that fails sends no receipt, which is all that the sender needs to know.
            while let Some(commit) = (commits.len() > READ_AHEAD)
                .then(|| commits.pop_front())
                .flatten()
            {
                commit.await.ok();
            }
        }
    }

    fn pass_on(&self, to: PublicKey, mut visited: Vec<PublicKey>, sealed: Vec<u8>) -> Result<()> {
        let membership = self.in_mesh()?;
        let is_member = |host: &PublicKey| membership.standing(host) == Standing::Member;
        let is_proper = is_member(&to) && !visited.is_empty() && visited.iter().all(is_member);
        let board = self.hosts().switchboard.borrow();
        let line = board.relay(&to, &visited).filter(|_| is_proper);
        visited.push(membership.own.key);
        let frame = Frame::Relay {
            to,
            visited,
            sealed,
        };
        if line.is_none_or(|line| line.queue.try_send(Outbound::Frame(frame)).is_err()) {
            self.count_dropped("unrelayed");
        }
        Ok(())
    }

    async fn write_link(
        &self,
        peer: PublicKey,
        mut to: impl Sink<Vec<u8>> + Unpin,
        mut outbound: mpsc::Receiver<Outbound>,
        pulse: &Pulse,
    ) -> Result<()> {
        let (mut gathered, mut frames) = (Vec::new(), VecDeque::new());
        loop {
            let bytes = tokio::select! {
                biased;
                () = pulse.must_pong.notified() => vec![PONG],
                () = pulse.must_ping.notified() => vec![PING],
                () = std::future::ready(()), if !frames.is_empty() => {
                    self.seal(peer, next_load(&mut frames, Vec::len)).await?
                }
                1.. = outbound.recv_many(&mut gathered, GATHER) => {
                    frames = self.encode_all(std::mem::take(&mut gathered), pulse).await?;
                    continue;
                }
            };
            say(&mut to, bytes).await?;
        }
    }

    /// Those for a host beyond the link are sealed for it together.
    async fn encode_all(&self, all: Vec<Outbound>, pulse: &Pulse) -> Result<VecDeque<Vec<u8>>> {
        let (mut frames, mut beyond) = (Vec::new(), BTreeMap::<_, VecDeque<_>>::new());
        for outbound in all {
            match outbound {
                Outbound::Frame(frame) => frames.push(frame),
                Outbound::Beyond(to, frame) => {
                    beyond.entry(to).or_default().push_back(frame.encode())
                }
            }
        }
        for (to, mut waiting) in beyond {
            while !waiting.is_empty() {
                frames.push(Frame::Relay {
                    to,
                    visited: vec![self.in_mesh()?.own.key],
                    sealed: self.seal(to, next_load(&mut waiting, Vec::len)).await?,
                });
            }
        }
        if (frames.iter()).any(|it| matches!(it, Frame::Items { .. } | Frame::Relay { .. })) {
            pulse.has_sent.notify_one();
        }
        Ok(frames.iter().map(Frame::encode).collect())
    }

    /// Tells the other end whom it can reach through this host, whenever that changes.
    async fn offer_reach(&self, peer: PublicKey, queue: mpsc::Sender<Outbound>) {
        let (mut switchboard, mut offered) = (self.hosts().switchboard.subscribe(), None);
        loop {
            let offer = switchboard.borrow_and_update().reach.offer_to(&peer);
            if offered.replace(offer.clone()).as_ref() != Some(&offer) {
                queue.send(Outbound::Frame(Frame::Reach(offer))).await.ok();
            }
            if switchboard.changed().await.is_err() {
                return;
            }
            sleep(SETTLING).await;
        }
    }
}

/// Whether the other end is still there. A tunnel can die without closing its socket.
struct Pulse {
    heard: watch::Sender<()>,
    has_sent: Notify,
    must_ping: Notify,
    must_pong: Notify,
}

impl Pulse {
    async fn stops(&self) {
        let mut heard = self.heard.subscribe();
        let mut ask_at = Instant::now() + QUIET;
        loop {
            tokio::select! {
                _ = heard.changed() => ask_at = Instant::now() + QUIET,
                () = self.has_sent.notified() => ask_at = ask_at.min(Instant::now() + QUIET_AFTER_SENDING),
                () = sleep_until(ask_at) => {
                    self.must_ping.notify_one();
                    if timeout(ANSWER_TIME, heard.changed()).await.is_err() {
                        return;
                    }
                    ask_at = Instant::now() + QUIET;
                }
            }
        }
    }
}
