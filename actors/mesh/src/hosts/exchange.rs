//! Between the ledger and the rungs: which are open, what goes out by them, and what comes in.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use jiff::{SignedDuration, Timestamp};
use lifecycle::Key;
use runtime::Failure;
use tokio::sync::watch;

use super::packing::next_load;
use super::switchboard::Outbound;
use crate::carriers::{Arrival, Verdict, Wanted};
use crate::keys::PublicKey;
use crate::ladder::Rung;
use crate::requests::blocking;
use crate::seal::{Parcel, Refusal};
use crate::{Address, Batch, Code, Event, Frame, Item, Member, Mesh, MessageId, Result, Ways};

/// As long as a carrier keeps one.
const PARCEL_LIFE: SignedDuration = SignedDuration::from_hours(7 * 24);
/// Past this, sealing or opening would hold up the tasks that share its thread.
const LARGE: usize = 16 * 1024;
/// Parcels for one host that a carrier may be taking at once. Later frames gather for the next.
const AT_ONCE: usize = 4;

/// What is leaving for one host by one carrier.
struct Dock {
    to: Member,
    /// Each encoded frame, and the items in it.
    waiting: VecDeque<(Vec<u8>, Vec<MessageId>)>,
    under_way: usize,
}

async fn by_size<T: Send + 'static>(
    size: usize,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    match size > LARGE {
        true => blocking(work).await,
        false => work(),
    }
}

impl Mesh {
    pub(super) async fn seal(&self, to: PublicKey, frames: Vec<Vec<u8>>) -> Result<Vec<u8>> {
        let (membership, key) = (self.in_mesh()?, self.host_key()?.clone());
        by_size(frames.iter().map(Vec::len).sum(), move || {
            let parcel = Parcel {
                mesh: membership.roster.mesh,
                sender: key.public(),
                recipient: to,
                expires: Timestamp::now() + PARCEL_LIFE,
                frames,
            };
            let sealed = parcel.seal(&key);
            sealed.map_err(|error| Code::BodyTooLarge.because(error.to_string()))
        })
        .await
    }

    /// A parcel's sender and frames. One that is refused is counted, and gives `NotAdmitted`.
    pub(super) async fn open(&self, sealed: Vec<u8>) -> Result<(PublicKey, Vec<Frame>)> {
        let (mesh, membership, key) = (self.clone(), self.in_mesh()?, self.host_key()?.clone());
        by_size(sealed.len(), move || {
            let (id, standing) = (membership.roster.mesh, |it: &_| membership.standing(it));
            let opened = Parcel::open(&sealed, &key, id, standing, Timestamp::now());
            let decoded = opened.and_then(|parcel| {
                let frames = parcel.frames.iter().map(|bytes| Frame::decode(bytes));
                let frames: Option<_> = frames.collect();
                Ok((parcel.sender, frames.ok_or(Refusal::Malformed)?))
            });
            decoded.map_err(|refusal| {
                mesh.count_dropped(serde_json::json!(refusal).as_str().unwrap_or_default());
                Code::NotAdmitted.because(format!("a parcel was refused: {refusal}"))
            })
        })
        .await
    }

    /// Hands a batch to its rung. It never waits.
    pub(super) fn dispatch(&self, batch: Batch) {
        if batch.rung.holds_parcels() {
            self.hosts().for_carriers.send(batch).ok();
            return;
        }
        let (ids, Batch { to, rung, frame }) = (batch.ids(), batch);
        let switchboard = self.hosts().switchboard.borrow();
        let (line, outbound) = match rung {
            Rung::Direct => (switchboard.line(&to.key), Outbound::Frame(frame)),
            _ => (
                switchboard.relay(&to.key, &[]),
                Outbound::Beyond(to.key, frame),
            ),
        };
        if line.is_none_or(|line| line.queue.try_send(outbound).is_err()) {
            self.carried(
                to.name,
                rung,
                ids,
                Some("the link is closed or full".to_owned()),
            );
        }
    }

    fn carried(&self, host: String, rung: Rung, ids: Vec<MessageId>, refusal: Option<String>) {
        if !ids.is_empty() {
            drop(self.write(move |it, now| it.carried(&host, rung, &ids, refusal.as_deref(), now)));
        }
    }

    /// Queues a frame for the ledger. The inner future completes after the commit.
    pub(super) async fn take(
        &self,
        sender: PublicKey,
        rung: Rung,
        mut frame: Frame,
    ) -> Result<impl Future<Output = Result<()>> + Send + use<>> {
        if let Frame::Items { items, .. } = &mut frame {
            self.readdress(items).await?;
        }
        Ok(self.write(move |ledger, now| ledger.receive(&sender, rung, frame, now)))
    }

    /// Finds the fibers that messages name, which the ledger cannot.
    async fn readdress(&self, items: &mut [Item]) -> Result<()> {
        let mut known: HashMap<Address, Result<Address>> = HashMap::new();
        for item in items {
            let Some(to) = item.recipient().cloned() else {
                continue;
            };
            if !known.contains_key(&to) {
                let found = match (self.resolve(to.clone()).await, &to) {
                    (Err(error), _) if error.code != Code::NoRoute => return Err(error),
                    // The store's sync may not have brought it here yet.
                    (Err(_), Address::Fiber { fiber, .. })
                        if Key::of_uid(fiber).ulid().is_some() =>
                    {
                        Ok(Address::fiber(Key::of_uid(fiber).as_str(), self.host()))
                    }
                    // It is stored, and then follows the fiber as does any that was waiting.
                    (Ok(ref moved @ Address::Fiber { ref fiber, .. }), _)
                        if self.reaches(moved) && Key::of_uid(fiber).ulid().is_some() =>
                    {
                        Ok(Address::fiber(fiber, self.host()))
                    }
                    (Ok(moved), _) if !moved.is_on(self.host()) => {
                        Err(Code::NoRoute.because(format!("it is now {moved}; write to it there")))
                    }
                    (found, _) => found,
                };
                known.insert(to.clone(), found);
            }
            item.readdress(known[&to].clone());
        }
        Ok(())
    }

    /// Serves the carriers, in both directions.
    pub(super) async fn exchange(self) -> Result<(), Failure> {
        let mut departures = self.hosts().departures.clone().lock_owned().await;
        let mut arrivals = self.hosts().arrivals.clone().lock_owned().await;
        let (mut sending, mut taking) = (FuturesUnordered::new(), FuturesUnordered::new());
        let mut docks = BTreeMap::new();
        loop {
            let way = tokio::select! {
                Some(batch) = departures.recv() => {
                    let (way, ids) = ((batch.to.admission, batch.rung), batch.ids());
                    let dock = docks.entry(way).or_insert(Dock {
                        to: batch.to,
                        waiting: VecDeque::new(),
                        under_way: 0,
                    });
                    dock.waiting.push_back((batch.frame.encode(), ids));
                    way
                }
                Some(way) = sending.next() => {
                    docks.entry(way).and_modify(|dock: &mut Dock| dock.under_way -= 1);
                    way
                }
                Some(arrival) = arrivals.recv() => {
                    taking.push(self.take_arrival(arrival));
                    continue;
                }
                Some(()) = taking.next() => continue,
            };
            let Some(dock) = docks.get_mut(&way) else {
                continue;
            };
            if dock.under_way < AT_ONCE && !dock.waiting.is_empty() {
                dock.under_way += 1;
                let load = next_load(&mut dock.waiting, |(frame, _)| frame.len());
                let sent = self.send_by_carrier(dock.to.clone(), way.1, load);
                sending.push(sent.map(move |()| way));
            } else if dock.under_way == 0 {
                docks.remove(&way);
            }
        }
    }

    async fn send_by_carrier(&self, to: Member, rung: Rung, load: Vec<(Vec<u8>, Vec<MessageId>)>) {
        let (frames, ids): (Vec<_>, Vec<_>) = load.into_iter().unzip();
        let send = async {
            let mailbox = self.in_mesh()?.roster.mesh.mailbox(&to.key);
            let parcel = self.seal(to.key, frames).await?;
            let sent = self.hosts().carriers.send(rung, mailbox, parcel).await;
            sent.map_err(|trouble| Code::Unavailable.because(trouble.0))
        };
        let refusal = send.await.err().map(|error| error.message);
        self.carried(to.name, rung, ids.concat(), refusal);
    }

    async fn take_arrival(&self, mut arrival: Arrival) {
        let (rung, parcel) = (arrival.rung, std::mem::take(&mut arrival.parcel));
        let take = async {
            let (sender, frames) = self.open(parcel).await?;
            let mut commits = Vec::new();
            for frame in frames {
                commits.push(self.take(sender, rung, frame).await?);
            }
            futures_util::future::try_join_all(commits).await?;
            Result::<()>::Ok(())
        };
        match take.await {
            Ok(()) => arrival.settle(Verdict::Committed),
            Err(error) if error.code == Code::NotAdmitted => {
                arrival.settle(Verdict::Bad(error.message))
            }
            Err(error) => tracing::warn!("a parcel stays on {rung}: {error}"),
        }
    }

    /// Keeps the carriers that the settings ask for, and the ledger told of the open rungs.
    pub(super) async fn keep_ways(
        self,
        wanted: watch::Sender<BTreeSet<Wanted>>,
    ) -> Result<(), Failure> {
        let (hosts, mut settings) = (self.hosts(), self.control().settings().subscribe());
        let (mut memberships, mut switchboard, mut lanes) = (
            hosts.membership.subscribe(),
            hosts.switchboard.subscribe(),
            hosts.carriers.watch(),
        );
        loop {
            let mut ways = Ways::new();
            if let Some(it) = self.membership() {
                let all = Wanted::all(&self.config(), it.roster.mesh, it.own.key);
                wanted.send_if_modified(|old| std::mem::replace(old, all) != *old);
                let (links, lanes) = (switchboard.borrow(), lanes.borrow());
                for peer in it.peers() {
                    let serial = |rung| match rung {
                        Rung::Direct => links.line(&peer.key).map(|line| line.serial),
                        Rung::Relay => links.relay(&peer.key, &[]).map(|line| line.serial),
                        _ => lanes.is_healthy(rung).then_some(0),
                    };
                    let open = Rung::ALL.map(|rung| Some((rung, serial(rung)?)));
                    ways.insert(
                        peer.name.clone(),
                        BTreeMap::from_iter(open.into_iter().flatten()),
                    );
                }
            }
            let is_new = hosts.ways.send_replace(ways.clone()) != ways;
            self.write(move |ledger, now| ledger.set_ways(&ways, now))
                .await?;
            if is_new {
                self.tell(Event::HostsChanged);
            }
            tokio::select! {
                changed = memberships.changed() => changed?,
                changed = switchboard.changed() => changed?,
                changed = lanes.changed() => changed?,
                changed = settings.changed() => changed?,
            }
        }
    }
}
